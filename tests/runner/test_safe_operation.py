"""Guards around a run: checksums, targets, accounts, the lock, stopping, failing and destroying."""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from batchwright.sandbox import AwsError, LostReply
from tests.world import AT_ONCE, ENGINE, ROLE, definition, pipeline, submit_task, wait_then

LOCK = {"Bucket": "locks", "Key": "pipeline.lock"}


def locked(world, **options):
    world.s3.create_bucket(Bucket="locks")
    return pipeline(lock="s3://locks/pipeline.lock", **options)


def test_plan_only_reads(world):
    assert len(world.plan(pipeline()).changes) == 5
    assert world.sandbox.writes() == []


def test_expect_applies_the_reviewed_plan_and_no_other(world):
    world.apply(pipeline())
    checksum = world.plan(pipeline("busybox:2")).checksum
    with pytest.raises(BatchwrightError, match="not the one that was reviewed"):
        world.try_apply(pipeline("busybox:3"), expect=checksum)
    assert world.active() == [1]
    world.submit()  # work comes and goes without changing the plan
    world.apply(pipeline("busybox:2"), expect=checksum)
    assert world.active() == [1, 2]


def test_drift_after_the_review_stops_the_apply(world):
    world.apply(pipeline())

    def review(plan):
        world.batch.update_job_queue(jobQueue="main", priority=9)
        world.advance(60)
        return True

    with pytest.raises(BatchwrightError, match="changed since this plan"):
        world.try_apply(pipeline("busybox:2"), review=review)
    assert world.active() == [1]


def test_a_long_wait_does_not_undo_a_later_deploy(world):
    world.apply(pipeline())
    world.submit(600)
    slow = world.deployment(pipeline("busybox:2", "two"))
    slow_stack = world.file.read_text()

    def deploy_again():
        world.apply(pipeline("busybox:3", "two"), targets=["stateMachines.nightly"])
        world.file.write_text(slow_stack)

    world.sandbox.after_call.append(
        lambda call: (
            "batchwright:retire" in call.params.get("tags", ()) and world.during("DescribeJobs", deploy_again)
        )
    )
    assert "AWS does not hold what this run planned" in slow.apply().failures[0].cause
    assert world.active() == [1, 2, 3]
    assert "align:3" in world.machine_text()


def test_target_changes_only_that_resource_and_what_it_needs(world):
    world.apply(pipeline())
    world.deployment(pipeline("busybox:2", "two"))
    assert world.writes_of(lambda: world.apply(targets=["jobDefinitions.align"])) == ["RegisterJobDefinition"]
    world.apply(targets=["computeEnvironments.spot"])
    assert [change.address for change in world.plan().changes] == ["stateMachines.nightly"]
    with pytest.raises(BatchwrightError, match=r"Did you mean jobDefinitions\.align"):
        world.plan(targets=["jobDefinitions.aling"])


def test_the_wrong_account_is_refused_before_anything_else_is_read(world):
    with pytest.raises(BatchwrightError, match="account 123456789012, which is not in allowedAccounts"):
        world.try_apply(pipeline(allowedAccounts=["999999999999"]))
    assert [call.operation for call in world.sandbox.calls] == ["GetCallerIdentity"]


def test_a_definition_that_step_functions_refuses_stops_the_plan(world):
    stack = pipeline()
    stack["stateMachines"]["nightly"]["definition"]["States"]["First"]["Type"] = "Nap"
    with pytest.raises(BatchwrightError, match=r"Step Functions refuses the definition.*/States/First"):
        world.try_apply(stack)
    assert world.sandbox.writes() == []


def test_a_second_run_is_told_who_holds_the_lock(world):
    refusals = []

    def second_run():
        with pytest.raises(BatchwrightError, match=r"locked: .*process \d+.* it expires at") as refusal:
            world.deployment(lock_wait=timedelta()).apply()
        refusals.append(refusal)

    world.during("RegisterJobDefinition", second_run)
    world.apply(locked(world))
    assert refusals
    assert world.s3.list_objects_v2(Bucket="locks")["KeyCount"] == 0
    world.assert_converged()


def test_the_lock_is_renewed_through_a_long_drain(world):
    world.apply(locked(world))
    world.submit(1800)
    margins = []

    def look(call):
        if call.operation == "DescribeJobs" and world.s3.list_objects_v2(Bucket="locks")["KeyCount"]:
            expires = json.load(world.s3.get_object(**LOCK)["Body"])["expires"]
            margins.append(expires > f"{world.clock.now():%Y-%m-%dT%H:%M:%SZ}")

    world.sandbox.after_call.append(look)
    world.apply(pipeline(user_data="two", lock="s3://locks/pipeline.lock"), wait=3600)
    assert len(margins) > 50
    assert all(margins)


# As the first release writes it.
STORED_LOCK = {
    "format": 1,
    "token": "t",
    "holder": "ci@runner",
    "since": "2027-01-01T00:00:00Z",
    "expires": "2027-01-01T00:05:00Z",
}


@pytest.mark.parametrize("way_out", ["expiry", "unlock"])
def test_a_dead_run_s_lock_expires_or_can_be_broken(world, way_out):
    stack = locked(world)
    world.s3.put_object(Body=json.dumps(STORED_LOCK), **LOCK)
    if way_out == "unlock":
        assert world.deployment(stack).unlock() == "ci@runner"
    world.apply(stack)
    assert world.active() == [1]
    assert (f"{world.clock.now():%Y-%m-%dT%H:%M:%SZ}" >= STORED_LOCK["expires"]) == (way_out == "expiry")


def test_a_run_whose_lock_was_broken_stops_writing(world):
    def steal():
        world.s3.put_object(Body=json.dumps(STORED_LOCK), **LOCK)
        world.advance(90)

    world.during("CreateLaunchTemplate", steal)
    result = world.try_apply(locked(world))
    assert "lost its lock" in result.failures[0].cause
    assert len(result.done) == 1
    assert json.load(world.s3.get_object(**LOCK)["Body"]) == STORED_LOCK


def test_a_lost_reply_to_taking_the_lock_is_recognised(world):
    def lose():
        raise LostReply

    world.during("PutObject", lose)
    world.apply(locked(world))
    assert world.s3.list_objects_v2(Bucket="locks")["KeyCount"] == 0


def test_an_object_that_is_not_a_lock_is_never_overwritten_or_deleted(world):
    deployment = world.deployment(locked(world))
    world.s3.put_object(Body=b'{"version": 4}', **LOCK)
    for operation in (deployment.apply, deployment.unlock):
        with pytest.raises(BatchwrightError, match="not a Batchwright lock"):
            operation()
    assert world.s3.get_object(**LOCK)["Body"].read() == b'{"version": 4}'


def test_stopping_says_what_is_left_and_frees_the_lock(world):
    deployment = world.deployment(locked(world))
    world.during("CreateComputeEnvironment", deployment.stop)
    result = deployment.apply()
    assert result.interrupted
    assert result.done[-1].message == "create spot"
    assert {"jobQueues.main", "stateMachines.nightly"} <= {note.address for note in result.pending}
    assert not {"launchTemplates.worker", "jobDefinitions.align"} & {note.address for note in result.pending}
    world.apply()
    world.assert_converged()


def test_a_failed_step_stops_only_its_dependants(world):
    world.apply(pipeline())
    world.sandbox.deny("batch:RegisterJobDefinition")
    edit = pipeline("busybox:2", "two")
    edit["computeEnvironments"]["spot"]["lifecycle"] = {"canary": False}
    result = world.try_apply(edit)
    assert [(failure.place, failure.remedy) for failure in result.failures] == [
        ("jobDefinitions.align", "Allow batch:RegisterJobDefinition for these credentials.")
    ]
    assert [note.address for note in result.pending] == ["stateMachines.nightly"]
    assert world.sandbox.environments["spot"].template_version == 2


def test_a_revision_stays_when_its_machine_could_not_be_repointed(world):
    world.apply(pipeline(retention={"keep": 1, "grace": "0s"}))
    world.sandbox.deny("states:UpdateStateMachine")
    assert not world.try_apply(pipeline("busybox:2", retention={"keep": 1, "grace": "0s"})).ok
    assert world.active() == [1, 2]


def test_a_rollout_whose_queue_cannot_be_moved_is_a_failure(world):
    world.apply(pipeline())
    world.sandbox.deny("batch:UpdateJobQueue")
    assert not world.try_apply(replace=["computeEnvironments.spot"]).ok
    assert world.environments()["spot"]["state"] == "ENABLED"


def test_throttling_slows_a_run_and_does_not_fail_it(world):
    world.sandbox.limit_rate(2)
    world.apply({"stack": "s", "jobDefinitions": {f"job{number}": definition() for number in range(100)}})
    assert any(call.error == "TooManyRequestsException" for call in world.sandbox.calls)
    assert len(world.sandbox.revisions) == 100


def test_a_server_that_keeps_failing_ends_the_run(world):
    def fail(call):
        if call.operation == "CreateJobQueue":
            raise AwsError("ServerException", "oops", 500)

    world.sandbox.before_call.append(fail)
    assert "oops" in world.try_apply(pipeline()).failures[0].cause


@pytest.mark.parametrize(
    ("start", "named"), [("submit", r"1 unfinished job \(work on main\)"), ("start", "1 running execution")]
)
def test_destroy_refuses_running_work_unless_forced(world, start, named):
    world.apply(pipeline(schedulingPolicies={"fair": {"fairsharePolicy": {}}}))
    getattr(world, start)()
    before = len(world.sandbox.writes(ENGINE))
    with pytest.raises(BatchwrightError, match=named):
        world.deployment().destroy()
    assert len(world.sandbox.writes(ENGINE)) == before
    assert world.deployment().destroy(force=True).ok
    box = world.sandbox
    assert not (
        box.machines or box.queues or box.environments or box.templates or box.policies or world.active()
    )
    assert world.writes_of(world.deployment().destroy) == []


def test_destroy_refuses_when_it_cannot_see_the_work(world):
    world.apply(pipeline())
    world.sandbox.deny("batch:ListJobs")
    with pytest.raises(BatchwrightError, match="batch:ListJobs"):
        world.deployment().destroy()
    assert world.queues()["main"]["state"] == "ENABLED"


def test_destroy_keeps_what_another_s_machine_names_and_says_so(world):
    world.apply(pipeline())
    text = json.dumps(wait_then(submit_task("align:1")))
    world.stepfunctions.create_state_machine(name="theirs", roleArn=ROLE, definition=text)
    result = world.deployment().destroy()
    assert not result.ok
    assert any("state machine theirs" in note.message for note in result.pending)
    assert (world.active(), world.queues()["main"]["state"], list(world.sandbox.machines)) == (
        [1],
        "ENABLED",
        ["theirs"],
    )


def test_what_falls_due_during_the_review_is_not_written_without_the_lock(world):
    world.apply(locked(world, retention=AT_ONCE))
    world.submit(60)
    world.apply(locked(world, image="busybox:2", retention=AT_ONCE))

    def review(plan):
        world.advance(100)
        world.s3.put_object(Body=json.dumps(STORED_LOCK), **LOCK)
        return True

    assert world.writes_of(lambda: world.apply(review=review)) == []
    assert world.active() == [1, 2]


def test_the_lease_is_renewed_during_a_scan_that_outlasts_it(world):
    world.apply(locked(world, retention=AT_ONCE))
    is_held = []

    def crawl(call):
        if call.operation.startswith("List") and call.caller == ENGINE:
            world.advance(50)
            if world.s3.list_objects_v2(Bucket="locks")["KeyCount"]:
                expires = json.load(world.s3.get_object(**LOCK)["Body"])["expires"]
                is_held.append(expires > f"{world.clock.now():%Y-%m-%dT%H:%M:%SZ}")

    world.sandbox.after_call.append(crawl)
    world.apply(locked(world, image="busybox:2", retention=AT_ONCE), prune="always")
    assert (len(is_held) > 20, all(is_held), world.active()) == (True, True, [2])


def test_a_broken_lock_stops_the_next_write_although_the_lease_still_runs(world):
    def break_it():
        world.s3.delete_object(**LOCK)
        world.advance(2)

    world.during("CreateLaunchTemplate", break_it)
    assert len(world.try_apply(locked(world)).done) == 1


@pytest.mark.parametrize("busy_at", ["apply", "plan"])
def test_expect_accepts_either_outcome_that_the_plan_announced(world, busy_at):
    world.apply(pipeline())
    if busy_at == "plan":
        world.submit(60)
    plan = world.plan(pipeline(user_data="two"))
    assert "instead" in " ".join(plan.changes[1].reasons)
    world.submit(60) if busy_at == "apply" else world.advance(100)
    applied = world.apply(expect=plan.checksum).plan
    assert {plan.changes[1].action, applied.changes[1].action} == {"update", "replace"}


def test_a_refused_checksum_says_what_differs(world):
    world.apply(pipeline())
    checksum = world.plan(pipeline("busybox:2")).checksum
    with pytest.raises(
        BatchwrightError, match=r"differs in what the file asks for\. .*containerProperties.image"
    ):
        world.try_apply(pipeline("busybox:3"), expect=checksum)
    world.batch.update_job_queue(jobQueue="main", priority=7)
    with pytest.raises(
        BatchwrightError, match=r"which resources change.* update jobQueues.main \(priority\)"
    ):
        world.try_apply(pipeline("busybox:2"), expect=checksum)


@pytest.mark.parametrize("operation", ["plan", "apply", "prune", "status", "outputs", "verify"])
def test_an_operation_after_stop_raises_the_public_error(world, operation):
    deployment = world.deployment(pipeline())
    deployment.stop()
    with pytest.raises(BatchwrightError, match="Interrupted"):
        getattr(deployment, operation)()
