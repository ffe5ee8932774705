"""`jobs`, and a failed array."""

from datetime import timedelta

import pytest

from tests.world import DAY, ENGINE, definition, pipeline, queue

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
    row = ran.out.splitlines()[1].split()
    assert row[:6] + row[8:] == f"FAILED 6s {failed} work align:1 main 1 512 exit code 3".split()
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
    assert lines[2:4] == [
        f"  4 failed with exit code 137; {OUT_OF_MEMORY}: 0-2, 7",
        "  1 failed with exit code 2: 4",
    ]
    found = world.deployment().why(array)
    assert found.code == "out-of-memory" and f"retry {array} --region us-east-1 --memory MIB" in found.fix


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


def test_without_a_stack_file_they_are_the_region_s(world, cli, monkeypatch):
    world.batch.create_job_queue(jobQueueName="theirs", **queue("spot"))
    world.batch.register_job_definition(jobDefinitionName="theirs", **definition())
    world.advance(2)
    ours, theirs = world.submit(), world.submit(job_queue="theirs", job_definition="theirs")
    assert ids(world) == [ours]
    world.drop_the_file(monkeypatch)
    assert ids(world) == [theirs, ours]
    assert cli("revisions", "theirs").out.startswith("theirs:1  ACTIVE, current, last job")
    assert "no job definition nope in us-east-1" in cli("revisions", "nope").err


def test_times_sizes_and_vcpu_hours(world, cli):
    container = definition()["containerProperties"]
    ranges = [{"targetNodes": "0:", "container": container}]
    nodes = {"numNodes": 4, "mainNode": 0, "nodeRangeProperties": ranges}
    world.batch.register_job_definition(jobDefinitionName="mpi", type="multinode", nodeProperties=nodes)
    twice = world.submit(3600, retryStrategy={"attempts": 2})
    array = world.submit(1800, arrayProperties={"size": 6})
    running = world.submit(DAY)
    overrides = [{"targetNodes": "0:", "containerOverrides": {"command": ["sleep", "900"]}}]
    mpi = world.submit(
        job_definition="mpi", containerOverrides={}, nodeOverrides={"nodePropertyOverrides": overrides}
    )
    world.advance(1800)
    world.sandbox.fail_job(twice)
    world.advance(5400)
    found = world.deployment().jobs()
    by_id = {job.id: job for job in found.jobs}
    assert [round(by_id[job].vcpu_hours, 1) for job in (twice, array, running, mpi)] == [1.5, 3, 2, 1]
    assert (by_id[mpi].vcpus, by_id[mpi].memory, by_id[running].stopped) == (4, 2048, None)
    assert by_id[mpi].stopped - by_id[mpi].started == timedelta(seconds=900)
    assert {name: round(hours, 1) for name, hours in found.vcpu_hours.items()} == {"align": 6.5, "mpi": 1}
    assert cli("jobs").out.splitlines()[-1].split() == ["1.00", "mpi"]


def test_sagemaker_s_jobs_are_counted_and_said_not_to_be_listed(world, cli):
    """The sandbox has no SageMaker queue, so the client is given one."""
    client = world.sandbox.client("batch", ENGINE)
    describe = client.describe_job_queues

    def with_a_service_queue(**request):
        reply = describe(**request)
        for found in (one for one in reply["jobQueues"] if one["jobQueueName"] == "other"):
            found["serviceEnvironmentOrder"] = [{"order": 1, "serviceEnvironment": "training"}]
        return reply

    def list_service_jobs(jobStatus, **_):
        numbers = range({"RUNNING": 2, "RUNNABLE": 1}.get(jobStatus, 0))
        return {"jobSummaryList": [{"jobId": f"{jobStatus}{n}", "jobName": "train"} for n in numbers]}

    client.describe_job_queues, client.list_service_jobs = with_a_service_queue, list_service_jobs
    status = world.deployment().status()
    assert (status.running_jobs, status.waiting_jobs) == (2, 1)
    (warning,) = world.deployment().jobs().warnings
    assert warning.cause == "The SageMaker jobs of other are not listed"
