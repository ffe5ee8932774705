"""A removed queue works on for its grace period, and must not hold up a rollout meanwhile."""

import pytest

from tests.world import environment, queue


def stack(strategy, queue_name, *names):
    environments = {name: environment(strategy=strategy) for name in names}
    return {"stack": "s", "computeEnvironments": environments, "jobQueues": {queue_name: queue(*names)}}


@pytest.mark.parametrize("closed_by", ["a fault", "hand"])
def test_a_removed_environment_that_takes_no_jobs_gives_up_its_place(make_world, closed_by):
    """The removed queue is full. Its environments waited for the closed one, which waited for the queue."""
    world = make_world(invalid_member_blocks_queue_update=True)
    world.apply(stack("BEST_FIT_PROGRESSIVE", "old", "a", "b", "c"))
    if closed_by == "hand":
        world.batch.update_compute_environment(computeEnvironment="b", state="DISABLED")
    else:
        world.sandbox.invalidate_environment("b")
    world.advance(5)
    assert world.apply(stack("BEST_FIT", "new", "a", "c")).pending == ()
    assert world.members("old") == world.members("new") == sorted(world.environments())
