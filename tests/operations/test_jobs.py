"""`jobs`, and a failed array."""

from datetime import timedelta

import pytest

from tests.world import DAY, definition, pipeline, queue

OUT_OF_MEMORY = "OutOfMemoryError: Container killed due to memory usage"


@pytest.fixture
def world(make_world):
    world = make_world()
    stack = pipeline()
    stack["jobQueues"]["other"] = queue("spot")
    world.apply(stack)
    return world


def ids(world, **options):
    return [job.id for job in world.deployment().jobs(**options).jobs]


def fail_some(world, array):
    for index in (0, 1, 2, 7):
        world.sandbox.fail_job(f"{array}:{index}", 137, OUT_OF_MEMORY)
    world.sandbox.fail_job(f"{array}:4", 2)


def test_the_newest_come_first_and_can_be_narrowed(world, cli):
    old, long = world.submit(5), world.submit(9 * DAY)
    world.advance(2 * DAY)
    failed, elsewhere = world.submit(), world.submit(job_queue="other")
    world.sandbox.fail_job(failed, 3)
    assert ids(world) == [elsewhere, failed, long]
    assert ids(world, since=timedelta(days=3)) == [elsewhere, failed, long, old]
    assert ids(world, since=timedelta(hours=1)) == [elsewhere, failed]
    assert (ids(world, failed=True), ids(world, queue="other")) == ([failed], [elsewhere])
    ran = cli("jobs", "--failed")
    assert ran.out.splitlines()[1].split() == f"FAILED 6s {failed} work align:1 main exit code 3".split()
    assert "There are more" in cli("jobs", "--limit", "2").out
    assert "There are more" not in cli("jobs", "--limit", "3").out
    assert "main" in cli("jobs", "--queue", "mian").err


def test_in_another_s_queue_only_the_stack_s_definitions_count(world):
    world.batch.create_job_queue(jobQueueName="theirs", **queue("spot"))
    world.batch.register_job_definition(jobDefinitionName="theirs", **definition())
    world.advance(2)
    ours = world.submit(job_queue="theirs")
    world.submit(job_queue="theirs", job_definition="theirs")
    assert ids(world, queue="theirs") == [ours]


def test_a_failed_array_is_grouped_by_reason(world, cli):
    array = world.submit(60, arrayProperties={"size": 10})
    fail_some(world, array)
    assert ids(world, failed=True) == [array]  # while the others still run
    world.advance(100)
    lines = cli("jobs").out.splitlines()
    assert "5 SUCCEEDED, 5 FAILED" in lines[1]
    assert lines[2:] == [
        f"  4 failed with exit code 137; {OUT_OF_MEMORY}: 0-2, 7",
        "  1 failed with exit code 2: 4",
    ]
    assert world.deployment().why(array).code == "out-of-memory"


def test_run_groups_them_too(world, cli):
    def once_running(call):
        children = [job for job in world.sandbox.jobs.values() if job.parent]
        if children and all(job.status == "RUNNING" for job in children):
            fail_some(world, children[0].parent.id)

    world.sandbox.after_call.append(once_running)
    ran = cli("run", "align", "--queue", "main", "--array-size", "10", "--", "sleep", "60")
    assert ran.status != 0
    assert f"4 failed with exit code 137; {OUT_OF_MEMORY}: 0-2, 7" in ran.err


def test_healthy_arrays_do_not_hide_a_failure(world):
    failed = world.submit()
    world.sandbox.fail_job(failed)
    for _ in range(4):
        world.submit(arrayProperties={"size": 2})
    assert ids(world, failed=True, limit=2) == [failed]
