"""`cancel`, and how a job is named."""

import io

import pytest

from batchwright import BatchwrightError
from batchwright.sandbox import AwsError
from tests.operations.test_iam_policy import assert_allowed
from tests.world import ENGINE, pipeline, queue

TOO_LARGE = {"resourceRequirements": [{"type": "MEMORY", "value": "9999999"}]}


@pytest.fixture
def world(make_world, monkeypatch):
    world = make_world()
    world.apply(pipeline())
    world.drop_the_file(monkeypatch)
    return world


def submit(world, name="work", seconds=3600, too_large=False, **fields):
    overrides = {"command": ["sleep", str(seconds)], **(TOO_LARGE if too_large else {})}
    request = {"jobName": name, "jobQueue": "main", "jobDefinition": "align", "containerOverrides": overrides}
    job = world.batch.submit_job(**request | fields)["jobId"]
    world.advance(3)
    return job


def statuses(world, *jobs):
    return [world.job_status(job) for job in jobs]


def outcomes(ran):
    return [job["outcome"] for job in ran.json["jobs"]]


def test_a_waiting_job_is_cancelled_and_one_that_has_started_is_left(world, cli):
    over, running, waiting = submit(world, seconds=1), submit(world), submit(world, too_large=True)
    ran = cli("cancel", waiting, running, over, waiting, "--yes", "--output", "json")
    assert (ran.status, ran.writes) == (1, ["CancelJobs"])
    assert outcomes(ran) == ["cancelled", "started", "finished"]
    assert statuses(world, over, running, waiting) == ["SUCCEEDED", "RUNNING", "FAILED"]
    ran = cli("cancel", running, "--yes")
    assert (ran.status, ran.writes) == (1, []) and "only --force" in ran.out
    ran = cli("cancel", running, "--yes", "--force")
    assert (ran.status, ran.writes, world.job_status(running)) == (0, ["TerminateJobs"], "FAILED")
    assert "Terminated: 1 job" in ran.out


@pytest.mark.parametrize(("answer", "status"), [("y\n", "FAILED"), ("\n", "RUNNABLE"), (None, "RUNNABLE")])
def test_it_shows_the_jobs_and_asks(world, cli, monkeypatch, answer, status):
    job, typed = submit(world, too_large=True), io.StringIO(answer)
    typed.isatty = lambda: answer is not None
    monkeypatch.setattr("sys.stdin", typed)
    ran = cli("cancel", job)
    assert f"To cancel: 1 job\n  {job}  work  main  RUNNABLE" in ran.out
    assert (ran.status, world.job_status(job)) == (int(status != "FAILED"), status)


def test_a_job_that_starts_while_the_person_reads_is_not_reported_as_cancelled(world):
    head, job = submit(world, too_large=True), submit(world)

    def review(_):
        world.batch.cancel_job(jobId=head, reason="by hand")
        world.advance(3)
        return True

    found = world.deployment().cancel([job], review=review)
    assert (found.ok, found.jobs[0].outcome, world.job_status(job)) == (False, "started", "RUNNING")


def test_a_held_job_ends_only_after_what_it_depends_on(world, cli):
    first = submit(world, seconds=600)
    held = submit(world, dependsOn=[{"jobId": first}])
    ran = cli("cancel", held, "--yes", "--output", "json")
    assert (ran.status, outcomes(ran), world.job_status(held)) == (0, ["accepted"], "PENDING")
    world.advance(700)
    assert statuses(world, first, held) == ["SUCCEEDED", "FAILED"]
    assert world.sandbox.jobs[held].attempts == []


def test_an_array_keeps_its_running_children(world, cli):
    array = submit(world, arrayProperties={"size": 70})
    ran = cli("cancel", array, "--yes")
    assert (
        ran.status == 1 and "64 of its children have started, and only --force ends that. 6 others" in ran.out
    )
    assert statuses(world, f"{array}:0", f"{array}:69") == ["RUNNING", "FAILED"]
    assert outcomes(cli("cancel", array, "--yes", "--force", "--output", "json")) == ["terminated"]


def test_blocked_takes_only_what_can_never_start(world, cli):
    running = submit(world)
    blocked = [submit(world, too_large=True) for _ in range(60)]
    blocked.append(submit(world, too_large=True, arrayProperties={"size": 3}))
    behind = submit(world)
    before = len(world.sandbox.calls)
    ran = cli("cancel", "--queue", "main", "--blocked", "--yes")
    assert (ran.status, ran.writes) == (0, ["CancelJobs"] * 2) and "Cancelled: 61 jobs" in ran.out
    assert len(world.sandbox.calls) - before <= 40
    world.advance(5)
    assert set(statuses(world, *blocked)) == {"FAILED"}
    assert statuses(world, running, behind) == ["RUNNING"] * 2


@pytest.mark.parametrize("pause", [{"state": "DISABLED"}, {"computeResources": {"maxvCpus": 0}}])
def test_the_jobs_of_a_paused_queue_are_not_blocked_ones(world, cli, pause):
    world.batch.update_compute_environment(computeEnvironment="spot", **pause)
    world.advance(3)
    job = submit(world)
    ran = cli("cancel", "--queue", "main", "--blocked", "--yes")
    assert (ran.writes, world.job_status(job)) == ([], "RUNNABLE")
    assert "cancelling a job would not free it" in ran.err


def with_first_replies(world, operation, *codes):
    """AWS answers 200, does nothing, and lists each job among the errors."""
    client, left = world.sandbox.client("batch", ENGINE), list(codes)
    send = getattr(client, operation)

    def refuse(**request):
        if not left:
            return send(**request)
        code = left.pop(0)
        errors = [{"job": job, "code": code, "message": f"{code} here"} for job in request["jobs"] if code]
        return {"successful": [] if code else request["jobs"], "errors": errors}

    setattr(client, operation, refuse)


@pytest.mark.parametrize(
    ("codes", "outcome"),
    [
        (["AccessDenied"], "refused"),
        (["ThrottlingException", "ServerException"], "cancelled"),
        ([""], "unconfirmed"),
    ],
)
def test_a_200_is_not_taken_for_the_outcome(world, codes, outcome):
    job = submit(world, too_large=True)
    with_first_replies(world, "cancel_jobs", *codes)
    found = world.deployment().cancel([job])
    assert (found.jobs[0].outcome, found.ok) == (outcome, world.job_status(job) == "FAILED")


def test_a_name_or_a_start_of_the_id_will_do(world, cli):
    done, job = submit(world, "Nightly", seconds=1), submit(world, "Nightly", too_large=True)
    other = submit(world, "nightly", too_large=True)
    assert cli("why", "Nightly", "--output", "json").json["jobId"] == job
    assert cli("why", done[:4], "--output", "json").json["jobId"] == done
    assert cli("logs", done[:13], "--output", "json").json["id"] == done
    assert cli("cancel", "Nightly", "--yes").status == 0
    assert statuses(world, job, other) == ["FAILED", "RUNNABLE"]


def test_namesakes_and_a_shared_start_are_refused(world, cli):
    twins = [submit(world, too_large=True) for _ in range(2)]
    submit(world, twins[0][:6], too_large=True)
    for given, words in (("work", "Several jobs are named work"), (twins[0][:6], "stands for 2 jobs")):
        ran = cli("cancel", twins[1], given, "--yes")
        assert (ran.status, ran.writes) == (1, []) and words in ran.err


def test_with_a_stack_file_a_name_means_the_stack_s_job(world, cli):
    world.batch.create_job_queue(jobQueueName="theirs", **queue("spot"))
    world.advance(2)
    theirs = submit(world, too_large=True, jobQueue="theirs")
    ran = cli("cancel", "work", "--yes", stack=pipeline())
    assert ran.writes == [] and "no job work in the queues of pipeline" in ran.err
    assert cli("cancel", theirs, "--yes").status == 0


@pytest.mark.parametrize(
    "words",
    [
        (),
        ("--blocked",),
        ("--queue", "main"),
        ("x", "--queue", "main", "--blocked"),
        ("*",),
        ("",),
        ("a b",),
        ("--queue", "main", "--blocked", "--force"),
        ("--queue", "mian", "--blocked"),
    ],
)
def test_bad_input_ends_nothing(world, cli, words):
    submit(world, too_large=True)
    ran = cli("cancel", *words, "--yes")
    assert (ran.status, ran.writes) == (1, []) and ran.err.startswith("error: ")


def test_a_text_is_not_read_letter_by_letter(world):
    with pytest.raises(BatchwrightError, match="as a list"):
        world.deployment().cancel("work")


def test_it_stays_within_its_policy(world):
    running, _ = submit(world), submit(world, too_large=True)
    assert_allowed(world, lambda: world.deployment().cancel(blocked_in="main"), "cancel")
    assert_allowed(world, lambda: world.deployment().cancel([running[:8]], force=True), "cancel")
    assert world.job_status(running) == "FAILED"


@pytest.mark.parametrize("seed", range(4))
def test_a_stale_read_is_not_taken_for_a_cancellation(world, seed):
    first = submit(world)
    held = submit(world, dependsOn=[{"jobId": first}])
    world.advance(seed)

    def review(_):
        world.sandbox.finish_job(first)
        world.advance(1)
        world.sandbox.stale_reads(1, 3)
        return True

    assert world.deployment().cancel([held], review=review).jobs[0].outcome == "started"


def test_a_job_that_someone_makes_room_for_meanwhile_is_spared(world):
    wide = {"resourceRequirements": [{"type": "VCPU", "value": "96"}]}
    job = submit(world, containerOverrides=wide)

    def review(_):
        world.batch.update_compute_environment(computeEnvironment="spot", computeResources={"maxvCpus": 256})
        return True

    assert world.writes_of(lambda: world.deployment().cancel(blocked_in="main", review=review)) == []
    world.advance(60)
    assert world.job_status(job) == "SUCCEEDED"


def test_a_near_miss_is_left_until_aws_confirms_it(world, cli):
    world.batch.update_compute_environment(
        computeEnvironment="spot", computeResources={"instanceTypes": ["m6i.large"]}
    )
    world.advance(3)
    job = submit(world, containerOverrides={"resourceRequirements": [{"type": "MEMORY", "value": "8100"}]})
    ran = cli("cancel", "--queue", "main", "--blocked", "--yes")
    assert ran.writes == [] and "has not confirmed this estimate" in ran.err
    world.advance(600)
    assert (cli("cancel", "--queue", "main", "--blocked", "--yes").status, world.job_status(job)) == (
        0,
        "FAILED",
    )


def test_blocked_fails_if_it_cannot_tell(world, cli):
    submit(world, too_large=True)

    def deny(call):
        if call.operation == "DescribeComputeEnvironments":
            raise AwsError("AccessDeniedException", "no")

    world.sandbox.before_call.append(deny)
    ran = cli("cancel", "--queue", "main", "--blocked", "--yes")
    assert (ran.status, ran.writes) == (1, []) and "DescribeComputeEnvironments was denied" in ran.err


def test_a_name_finds_a_job_that_hangs_behind_many_namesakes(world, cli):
    hung = submit(world, "hourly")
    for _ in range(110):
        submit(world, "hourly", seconds=1)
    healthy = submit(world, "hourly")
    assert cli("cancel", "hourly", "--force", "--yes").writes == []
    world.sandbox.finish_job(healthy)
    assert (cli("cancel", "hourly", "--force", "--yes").status, world.job_status(hung)) == (0, "FAILED")


def test_an_interruption_does_not_hide_that_aws_has_the_request(world):
    job, deployment = submit(world), world.deployment()
    world.during("TerminateJobs", deployment.stop)
    (found,) = deployment.cancel([job], force=True).jobs
    assert (found.outcome, found.detail) == (
        "unconfirmed",
        "AWS may have the request, but this run was interrupted",
    )
