"""A deploy costs what the stack costs, and leaves others their quota. The benchmark has larger accounts."""

import json
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.busy import SMALLER, Size, fill
from tests.world import (
    AT_ONCE,
    DAY,
    ENGINE,
    ROLE,
    about_aws,
    environment,
    pipeline,
    queue,
    submit_task,
    wait_then,
)

RETENTION = {"keep": 1, "grace": "1d"}
IDLE = Size(0, 0, 0, 0, 2, 0, 1, 0, 0)


def stack(image, user_data="one", retention=RETENTION):
    return pipeline(f"busybox:{image}", user_data, retention=retention)


def deployed(world, size=SMALLER):
    """Revisions 1 and 2 are outside `keep`, and marked."""
    for image in (1, 2, 3):
        world.apply(stack(image))
    fill(world, size)
    return world


def calls_of(world, action):
    world.sandbox.calls.clear()
    action()
    return Counter(call.operation for call in world.sandbox.calls if call.caller == ENGINE and not call.error)


def costs(world):
    def replace_the_environment():
        world.submit(200)
        (left,) = world.apply(stack(4, "two"), wait=300).pending  # Its callers are too costly to look for.
        assert ("left for `batchwright prune`" in left.message, "spot" in world.members()) == (True, False)

    actions = (world.plan, lambda: world.apply(stack(4)), world.deployment().status, replace_the_environment)
    return [calls_of(world, action).total() for action in actions]


def test_plan_apply_status_and_a_rollout_cost_the_same_in_a_larger_account(make_world):
    smaller = costs(deployed(make_world()))
    larger = costs(deployed(make_world(), replace(SMALLER.times_ten(), arrays=2, queued_jobs=3_000)))
    assert [cost <= most for cost, most in zip(smaller, (25, 30, 25, 320), strict=True)] == [True] * 4
    assert [more <= 1.2 * cost for cost, more in zip(smaller, larger, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    "others",
    [
        {"machines": 17},
        {"queues": 25},
        {"rules": 120},
        {"schedules": 120},
        {"queued_jobs": 5_000},
    ],
    ids=str,
)
def test_whatever_makes_the_scan_costly_one_line_leaves_it_to_prune(world, others):
    deployed(world, replace(IDLE, **others))
    world.advance(DAY)
    result = world.apply()
    (warning,) = about_aws(result)
    assert "Left for `batchwright prune`" in warning.cause
    assert "2 old revisions" in warning.cause
    assert (world.active(), len(world.sandbox.calls) <= 100) == ([1, 2, 3], True)


def test_apply_tidies_a_small_account_and_a_busy_one_if_told_to(make_world):
    for size, prune in ((replace(IDLE, machines=10, rules=5), True), (SMALLER, "always")):
        world = deployed(make_world(), size)
        world.advance(DAY)
        assert about_aws(world.apply(prune=prune)) == []
        assert world.active() == [3]


def test_a_deploy_still_names_its_own_work(world):
    deployed(world)
    world.start(), world.submit()
    (kept,) = world.apply(stack(4)).plan.housekeeping
    assert kept.reasons == ("align:3 stays active: 1 unfinished job, 1 running execution",)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_prune_scans_twice_and_reads_nothing_again_that_cannot_have_changed(world, is_marked):
    deployed(world)
    world.advance(DAY)
    world.apply(stack(3 if is_marked else 4, retention=AT_ONCE))
    calls = calls_of(world, world.prune)
    assert len(world.active()) == 1
    machines, versions = SMALLER.machines + 1, SMALLER.machines * 2
    assert (calls["ListPipes"], calls["GetSchedule"]) == (2, SMALLER.schedules)
    assert calls["ListExecutions"] == 2 * machines
    assert calls["DescribeStateMachine"] <= 2 * machines + versions + 3
    assert calls.total() <= 875 + 2 * (SMALLER.queues + 3)  # with two readings of each queue's last jobs


def pin_by_schedule(world):
    request = json.dumps({"JobName": "x", "JobQueue": "main", "JobDefinition": "align:1"})
    world.scheduler.update_schedule(
        Name="theirs7",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": ROLE, "Input": request},
    )


def pin_by_a_version_alone(world):
    for pin, publish in (("align:1", True), ("theirs:1", False)):
        document = json.dumps(wait_then(submit_task(pin)))
        arn = world.machine_arn("theirs7")
        world.stepfunctions.update_state_machine(stateMachineArn=arn, definition=document, publish=publish)


def pin_by_a_job_among_thousands(world):
    world.submit(job_queue="theirs3", job_definition="theirs", told={"SAMPLE": "x", "CHILD": "align:1"})


@pytest.mark.parametrize("pin", [pin_by_schedule, pin_by_a_version_alone, pin_by_a_job_among_thousands])
def test_the_second_scan_finds_what_has_changed_since_the_first(world, pin):
    deployed(world, replace(SMALLER, machines=160))
    world.advance(DAY)
    world.prune(review=lambda plan: pin(world) or True)
    assert world.active() == [1, 3]


def test_a_prune_with_nothing_to_retire_does_not_scan(world):
    world.apply(stack(1))
    fill(world, SMALLER)
    assert not calls_of(world, world.prune).keys() & {
        "ListJobs",
        "ListExecutions",
        "ListRules",
        "ListSchedules",
    }


@pytest.mark.parametrize("region", ["us-east-1", "eu-north-1"])
def test_a_workload_that_polls_executions_is_never_throttled(world, region):
    """Outside the three large regions, AWS allows only two such calls a second."""
    client = world.sandbox.client("stepfunctions", "workload", region)
    deployments = [world.deployment(stack(1), region=region)]
    deployments[0].apply()
    for number in range(300):
        arn = client.create_state_machine(
            name=f"theirs{number}", roleArn=ROLE, definition=json.dumps(wait_then(submit_task("other")))
        )["stateMachineArn"]
        world.advance(1)
    world.deployment(stack(2, retention=AT_ONCE), region=region).apply()
    polled_at = [world.clock.now()]

    def poll(call):
        while call.caller == ENGINE and world.clock.now() - polled_at[0] >= timedelta(seconds=1):
            polled_at[0] += timedelta(seconds=1)
            client.list_executions(stateMachineArn=arn)  # raises if it is throttled

    world.sandbox.before_call.append(poll)
    world.sandbox.calls.clear()
    result = world.deployment(region=region).prune()
    assert "deregister align:1" in [note.message for note in result.done]
    assert Counter(call.caller for call in world.sandbox.calls)["workload"] > 300
    assert [call for call in world.sandbox.calls if call.error] == []


def test_where_no_rate_is_published_a_scan_backs_off_at_the_first_throttles(world):
    deployed(world, replace(IDLE, queued_jobs=6_000))
    world.advance(DAY)
    world.sandbox.limit_rate(3, burst=60)
    world.prune()
    world.sandbox.limit_rate(None)
    throttled = [call for call in world.sandbox.calls if call.error and call.operation.endswith("Jobs")]
    assert (world.active(), 0 < len(throttled) <= 8) == ([3], True)


@pytest.mark.slow
def test_a_scan_of_over_an_hour_says_how_far_it_is_and_completes(world):
    deployed(world, replace(IDLE, machines=2_000))
    world.advance(DAY)
    started = world.clock.now()
    world.prune()
    assert (world.clock.now() - started > timedelta(hours=1), world.active()) == (True, [3])
    told = [event for event in world.events if event.address == "scan"]
    assert any("versions: 1,0" in event.message and "of 2,001, about" in event.message for event in told)
    assert (told[-1].kind, len(told) < 250) == ("resumed", True)


def test_a_quick_scan_says_nothing(world):
    deployed(world, IDLE).prune()
    assert [event for event in world.events if event.address == "scan"] == []


def test_a_queue_that_is_put_back_during_a_long_scan_is_not_closed(world):
    both = stack(3) | {"jobQueues": {"main": queue("spot"), "side": queue("spot")}}
    deployed(world).apply(both)
    world.apply(stack(3))
    world.advance(DAY)
    scans = []

    def put_it_back(call):
        if call.operation == "ListPipes" and scans.append(call) is None and len(scans) == 2:
            world.batch.untag_resource(
                resourceArn=world.queues()["side"]["jobQueueArn"], tagKeys=["batchwright:removed"]
            )
            world.advance(60)

    world.sandbox.after_call.append(put_it_back)
    world.prune()
    assert world.queues()["side"]["state"] == "ENABLED"


@pytest.mark.parametrize(
    ("narrowing", "read", "active"),
    [
        ({"onlyMachines": ["theirs1*"]}, 11, [3]),
        ({"ignoreMachines": ["theirs*"]}, 1, [1, 3]),
        ({"onlyMachines": ["pins*", "theirs1*"], "ignoreMachines": ["theirs1"]}, 11, [1, 3]),
    ],
)
def test_retention_narrows_the_scan_by_machine_name(world, narrowing, read, active):
    deployed(world)
    document = json.dumps(wait_then(submit_task("align:1")))
    world.stepfunctions.create_state_machine(name="pins", roleArn=ROLE, definition=document)
    world.apply(stack(3, retention={**AT_ONCE, **narrowing}), prune=False)
    world.prune()
    listed = {
        call.params["stateMachineArn"] for call in world.sandbox.calls if call.operation == "ListExecutions"
    }
    assert (len(listed - {world.machine_arn()}), world.machine_arn() in listed) == (read, True)
    assert world.active() == active


def test_a_job_from_a_queue_that_no_longer_lists_the_environment_keeps_it(make_world):
    world = deployed(make_world(), SMALLER)
    world.batch.create_job_queue(jobQueueName="guest", **queue("spot"))
    world.advance(5)
    job = world.submit(1000, "guest")
    world.batch.update_job_queue(jobQueue="guest", **queue("theirs"))
    world.advance(5)
    world.apply(stack(3, "two"), wait=2000)
    world.prune()
    assert (world.job_status(job), "spot" in world.environments()) == ("SUCCEEDED", False)


def test_passes_after_the_first_read_only_the_machines_that_move(world):
    def many(image):
        file = stack(image, retention={})
        resting = {"roleArn": ROLE, "definition": wait_then(submit_task("other"))}
        file["stateMachines"] |= {f"moves{number}": file["stateMachines"]["nightly"] for number in range(74)}
        file["stateMachines"] |= {f"rests{number}": resting for number in range(75)}
        return file

    world.apply(many(1))
    world.advance(600)
    calls = calls_of(world, lambda: world.apply(many(2)))
    assert (calls["UpdateStateMachine"], calls["ListTagsForResource"]) == (75, 150)
    assert calls["DescribeStateMachine"] == 150 + 75 + 150  # the last look reads each once more


def test_revisions_gives_the_count_of_jobs_that_it_does_not_name(world):
    world.apply(stack(1))
    for _ in range(60):
        world.submit()
    (revision,) = world.deployment().revisions("align").revisions
    assert next(holder for holder in revision.holders if "like it" in holder).endswith("and 10 like it")
    assert "60 unfinished jobs" in world.plan(stack(2)).housekeeping[0].reasons[0]


def test_other_queues_are_read_after_each_environment_has_closed(world):
    """The idle environment has them read early, while `spot` still takes jobs."""

    def two_environments(user_data):
        document = stack(1, user_data)
        document["computeEnvironments"]["idle"] = environment({"launchTemplateName": "worker"})
        document["jobQueues"]["side"] = queue("idle")
        return document

    def visit():
        world.batch.update_job_queue(jobQueue="guest", **queue("spot"))
        world.advance(3)
        jobs.append(world.submit(3000, "guest"))
        world.batch.update_job_queue(jobQueue="guest", **queue("theirs"))
        world.advance(3)

    world.apply(two_environments("one"))
    fill(world, IDLE)
    world.batch.create_job_queue(jobQueueName="guest", **queue("theirs"))
    jobs = []
    world.submit(200)
    world.during("CreateComputeEnvironment", visit)
    world.apply(two_environments("two"), wait=300)
    world.advance(30)
    assert (world.job_status(jobs[0]), "spot" in world.environments()) == ("RUNNING", True)


def test_a_removed_machine_stays_for_an_execution_that_starts_during_the_last_scan(world):
    def start_after_the_second_read(call):
        if call.caller == ENGINE and call.operation == "ListExecutions":
            reads[call.params["stateMachineArn"]] += 1
            if reads[world.machine_arn()] == 2 and not executions:
                executions.append(world.start())

    deployed(world, replace(IDLE, machines=20))
    world.apply({**stack(3), "stateMachines": {}})
    world.advance(DAY + 60)
    reads, executions = Counter(), []
    world.sandbox.after_call.append(start_after_the_second_read)
    world.prune()
    world.advance(700)
    assert world.execution_status(executions[0]) == "SUCCEEDED"


def test_a_deploy_gives_up_on_a_scan_that_is_slow_though_it_takes_few_calls(world):
    deployed(world, IDLE)
    theirs = world.stepfunctions.create_state_machine(
        name="theirs", roleArn=ROLE, definition=json.dumps(wait_then(submit_task("other")))
    )["stateMachineArn"]
    for seconds in range(1000, 1140):
        changed = json.dumps(wait_then(submit_task("other"), seconds))
        world.stepfunctions.update_state_machine(stateMachineArn=theirs, definition=changed)
        world.stepfunctions.stop_execution(executionArn=world.start("theirs"))
        world.advance(10)
    began = world.clock.now()
    world.plan()
    assert world.clock.now() - began < timedelta(seconds=20)


def test_jobs_that_cannot_be_placed_are_not_said_to_be_on_the_environment(make_world):
    world = make_world(jobs_have_task_arns=False)
    world.apply(stack(1))
    fill(world, replace(IDLE, queued_jobs=2))
    world.submit(20)
    (pending,) = world.apply(stack(1, "two"), wait=60).pending
    assert "may be on spot: AWS does not say where they run" in pending.message
