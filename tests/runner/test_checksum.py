"""`--expect` refuses a change in what would be done to running work, and nothing that moves by itself."""

import pytest

from batchwright import BatchwrightError
from tests.world import ENGINE, pipeline, queue


def edited(lifecycle, **top):
    stack = pipeline(user_data="two", **top)
    stack["computeEnvironments"]["spot"]["lifecycle"] = lifecycle
    return stack


def assert_refused(world, stack, checksum, words):
    before = len(world.sandbox.writes(ENGINE))
    with pytest.raises(BatchwrightError, match=f"differs in .*{words}"):
        world.try_apply(stack, expect=checksum)
    assert len(world.sandbox.writes(ENGINE)) == before


@pytest.mark.parametrize(
    ("reviewed", "applied"),
    [
        ({}, {"rollout": "in-place"}),
        ({}, {"moveForeignQueues": True}),
        ({"rollout": "replace", "canary": "align"}, {"rollout": "replace"}),
        ({"canary": "align"}, {"canary": {"jobDefinition": "align", "timeout": "1m"}}),
    ],
    ids=str,
)
def test_an_edit_of_lifecycle_needs_a_new_review(world, reviewed, applied):
    world.apply(pipeline())
    world.submit()
    assert_refused(world, edited(applied), world.plan(edited(reviewed)).checksum, "`lifecycle`")


def test_another_s_queue_that_would_be_moved_too_needs_a_new_review(world):
    world.apply(pipeline())
    world.submit()
    checksum = world.plan(edited({"moveForeignQueues": True})).checksum
    world.batch.create_job_queue(jobQueueName="theirs", **queue("spot"))
    world.advance(2)
    assert_refused(world, None, checksum, "what AWS holds")


def test_an_edit_of_retention_counts_beyond_what_its_tag_holds(world):
    def ignoring(last):
        return pipeline(retention={"ignoreMachines": [*(f"a-long-name-{n}" for n in range(30)), last]})

    assert_refused(world, ignoring("z*"), world.plan(ignoring("zebra")).checksum, "retention")


def test_jobs_and_the_end_of_a_drain_leave_the_checksum_as_it_is(world):
    world.apply(pipeline())
    world.submit(60)
    world.apply(edited({}))
    third = pipeline(user_data="three")
    third["computeEnvironments"]["spot"]["lifecycle"] = {"moveForeignQueues": True}
    checksums = {world.plan(third).checksum}
    world.advance(100)
    world.prune()
    assert len(world.environments()) == 1
    checksums.add(world.plan().checksum)
    for _ in range(2):
        world.submit()
        checksums.add(world.plan().checksum)
    assert len(checksums) == 1
