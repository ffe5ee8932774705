"""A revision stays ACTIVE while anything may still submit it, and is cleaned up afterwards (P4)."""

import json

import pytest

from batchwright.sandbox import throttled
from tests.world import (
    AT_ONCE,
    ENGINE,
    ROLE,
    definition,
    environment,
    pipeline,
    queue,
    submit_task,
    wait_then,
)

DAY = 86400
QUEUE = "arn:aws:batch:us-east-1:123456789012:job-queue/main"
PIN = "arn:aws:batch:us-east-1:123456789012:job-definition/align:1"
COMPUTED = {
    **submit_task(""),
    "Parameters": {"JobName": "x", "JobQueue": "main", "JobDefinition.$": "$.name"},
}


def stack(image=1, retention=AT_ONCE):
    definitions = {"align": definition(f"image:{image}")} if image else {}
    return {
        "stack": "s",
        "retention": retention,
        "computeEnvironments": {"spot": environment()},
        "jobQueues": {"main": queue("spot")},
        "jobDefinitions": definitions,
    }


def their_machine(world, task, **fields):
    text = json.dumps(wait_then(task))
    return world.stepfunctions.create_state_machine(name="theirs", roleArn=ROLE, definition=text, **fields)[
        "stateMachineArn"
    ]


def repoint(world, pin="other"):
    text = json.dumps(wait_then(submit_task(pin)))
    world.stepfunctions.update_state_machine(stateMachineArn=world.machine_arn("theirs"), definition=text)


def only(task):
    return {"StartAt": "Only", "States": {"Only": {**task, "End": True}}}


def test_an_execution_finishes_on_its_revision_which_goes_afterwards(world):
    for image in range(1, 5):
        world.apply(pipeline(f"image:{image}", retention=AT_ONCE))
    execution = world.start()
    plan = world.plan(pipeline("image:5", retention=AT_ONCE))
    assert [entry.reasons for entry in plan.housekeeping] == [("align:4 stays active: 1 running execution",)]
    world.apply()
    assert world.active() == [4, 5]
    world.advance(700)
    assert world.execution_status(execution) == "SUCCEEDED"
    assert [job.revision.number for job in world.sandbox.jobs.values()] == [4]
    world.apply()
    assert world.active() == [5]


def by_rule(world):
    world.sandbox.client("events").create_event_bus(Name="other")
    world.sandbox.client("events").put_rule(
        Name="r", EventBusName="other", EventPattern='{"source": ["x"]}', State="DISABLED"
    )
    target = {
        "Id": "1",
        "Arn": QUEUE,
        "RoleArn": ROLE,
        "BatchParameters": {"JobDefinition": PIN, "JobName": "x"},
    }
    world.sandbox.client("events").put_targets(Rule="r", EventBusName="other", Targets=[target])
    return lambda: world.sandbox.client("events").remove_targets(Rule="r", EventBusName="other", Ids=["1"])


def by_schedule(world):
    world.scheduler.create_schedule_group(Name="g")
    request = json.dumps({"JobName": "x", "JobQueue": "main", "JobDefinition": "align:1"})
    target = {"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": ROLE, "Input": request}
    world.scheduler.create_schedule(
        Name="s",
        GroupName="g",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target=target,
    )
    return lambda: world.scheduler.delete_schedule(Name="s", GroupName="g")


def by_pipe(world):
    pin = {"BatchJobParameters": {"JobDefinition": PIN, "JobName": "x"}}
    world.pipes.create_pipe(
        Name="p",
        RoleArn=ROLE,
        Source="arn:aws:sqs:us-east-1:123456789012:q",
        Target=QUEUE,
        TargetParameters=pin,
    )
    return lambda: world.pipes.delete_pipe(Name="p")


def by_job(world, **fields):
    world.submit(3600, **fields)
    return lambda: world.advance(3600)


def by_queued_job(world):
    world.batch.create_compute_environment(computeEnvironmentName="off", **environment())
    world.advance(1)
    world.batch.create_job_queue(jobQueueName="theirs", state="ENABLED", **queue("off"))
    world.batch.update_compute_environment(computeEnvironment="off", state="DISABLED")
    world.advance(1)
    job = world.submit(job_queue="theirs")
    return lambda: world.batch.terminate_job(jobId=job, reason="enough")


def by_version(world):
    arn = their_machine(world, submit_task(PIN), publish=True)
    repoint(world)
    return lambda: world.stepfunctions.delete_state_machine_version(stateMachineVersionArn=f"{arn}:1")


def by_execution_of_a_deleted_version(world):
    arn = their_machine(world, submit_task(PIN), publish=True)
    repoint(world)
    world.stepfunctions.start_execution(stateMachineArn=f"{arn}:1")
    world.stepfunctions.delete_state_machine_version(stateMachineVersionArn=f"{arn}:1")
    return lambda: world.advance(700)


def by_redrivable_execution(world):
    their_machine(world, submit_task(PIN))
    world.stepfunctions.stop_execution(executionArn=world.start("theirs"))
    repoint(world)
    world.advance(13 * DAY)
    return lambda: world.advance(DAY + 60)


def by_execution_started_on_the_old_definition(world):
    arn = their_machine(world, submit_task(PIN))
    repoint(world)
    world.stepfunctions.start_execution(stateMachineArn=arn)  # (SF3)
    for _ in range(30):
        world.start("theirs")
    return lambda: world.advance(700)


HOLDERS = {
    "rule other/r": by_rule,
    "schedule g/s": by_schedule,
    "pipe p": by_pipe,
    "1 unfinished job": by_job,
    "1 unfinished job ": lambda world: by_job(world, arrayProperties={"size": 3}),
    " 1 unfinished job": by_queued_job,
    "published version theirs:1": by_version,
    "1 running execution": by_execution_of_a_deleted_version,
    "1 running execution ": by_execution_started_on_the_old_definition,
    "1 redrivable execution": by_redrivable_execution,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_each_holder_keeps_its_revision_until_it_lets_go(make_world, holder):
    world = make_world(page_size_cap=2)
    world.apply(stack(1))
    let_go = HOLDERS[holder](world)
    result = world.apply(stack(2))
    assert [note.message for note in result.kept] == [f"align:1 stays active: {holder.strip()}"]
    assert world.active() == [1, 2]
    let_go()
    world.prune()
    assert world.active() == [2]


JSONATA = {"Type": "Task", "QueryLanguage": "JSONata", "Resource": "arn:aws:states:::batch:submitJob"}
TASKS = {
    "name and revision": submit_task("align:1"),
    "sdk": submit_task(PIN, Resource="arn:aws:states:::aws-sdk:batch:submitJob.waitForTaskToken"),
    "jsonata": {**JSONATA, "Arguments": submit_task(PIN)["Parameters"]},
    "jsonata expression": {**JSONATA, "Arguments": "{% {'JobDefinition': 'align:1', 'JobQueue': 'main'} %}"},
    "map in parallel": {
        "Type": "Parallel",
        "Branches": [only({"Type": "Map", "ItemProcessor": only(submit_task(PIN))})],
    },
    "iterator": {"Type": "Map", "Iterator": only(submit_task(PIN))},
    "pass state": {"Type": "Pass", "Result": {"next": "align:1"}},
    "lambda payload": {
        "Type": "Task",
        "Resource": "arn:aws:states:::lambda:invoke",
        "Parameters": {"Payload": json.dumps([PIN])},
    },
}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_every_way_of_writing_a_pin_holds(world, task):
    world.apply(stack(1))
    their_machine(world, task)
    world.apply(stack(2))
    world.apply(stack(3))
    assert world.active() == [1, 3]


@pytest.mark.parametrize("pin", ["align", "align:10", "realign:1", "align-2:1"])
def test_other_names_and_revisions_do_not_hold(world, pin):
    world.apply(stack(1))
    their_machine(world, submit_task(pin))
    world.apply(stack(2))
    assert world.active() == [2]


@pytest.mark.parametrize(
    "task",
    [
        COMPUTED,
        {
            **JSONATA,
            "Arguments": {"JobDefinition": "{% $states.input.name %}", "JobQueue": "main", "JobName": "x"},
        },
    ],
)
def test_a_computed_name_delays_the_sweep_only_for_executions_older_than_the_mark(world, task):
    world.apply(stack(1))
    their_machine(world, task)
    older = world.start("theirs", input='{"name": "align"}')  # nothing shows which revision it ends up with
    world.apply(stack(2))
    assert "batchwright:retire" in world.revisions()[1]["tags"]
    world.advance(400)
    younger = world.start("theirs", input='{"name": "align:2"}')
    world.advance(300)
    assert (world.execution_status(older), world.execution_status(younger)) == ("SUCCEEDED", "RUNNING")
    world.prune()
    assert world.active() == [2]


def test_an_express_machine_stretches_the_grace_over_its_unlistable_executions(world):
    world.apply(stack(1))
    their_machine(world, submit_task("align", Resource="arn:aws:states:::batch:submitJob"), type="EXPRESS")
    world.apply(stack(2))
    assert world.active() == [1, 2]
    world.advance(400)
    world.prune()
    assert world.active() == [2]


def test_mark_wait_sweep_with_the_defaults(world):
    for image in range(1, 8):
        world.apply(stack(image, retention={}))
    marked = [number for number, item in world.revisions().items() if "batchwright:retire" in item["tags"]]
    assert marked == [1, 2]
    world.advance(2 * DAY - 100)
    assert world.writes_of(world.prune) == []
    world.advance(200)
    assert world.writes_of(lambda: world.prune(dry_run=True)) == []
    assert world.writes_of(lambda: world.apply(prune=False)) == []
    world.prune()
    assert world.active() == [3, 4, 5, 6, 7]


def test_a_holder_clears_the_mark_and_the_grace_starts_again(world):
    retention = {"keep": 1, "grace": "1h"}
    world.apply(stack(1, retention))
    world.apply(stack(2, retention))
    let_go = by_pipe(world)
    world.advance(DAY)
    assert world.writes_of(world.prune) == ["UntagResource"]
    let_go()
    assert world.writes_of(world.prune) == ["TagResource"]
    assert world.active() == [1, 2]


def test_a_holder_that_a_stale_read_hid_is_found_by_the_second_look(world):
    world.apply(stack(1))
    world.sandbox.stale_reads(1.0)
    world.advance(10)
    world.batch.submit_job(
        jobName="x", jobQueue="main", jobDefinition="align", containerOverrides={"command": ["sleep", "99"]}
    )
    world.apply(stack(2))
    world.sandbox.stale_reads(0)
    assert world.active() == [1, 2]


@pytest.mark.parametrize(
    "action",
    [
        *("states:ListStateMachines", "states:DescribeStateMachine", "states:ListStateMachineVersions"),
        *(
            "states:ListExecutions",
            "states:DescribeStateMachineForExecution",
            "batch:ListJobs",
            "batch:DescribeJobs",
        ),
        *("events:ListEventBuses", "events:ListRules", "scheduler:ListSchedules", "pipes:ListPipes"),
    ],
)
def test_a_denied_scan_retires_nothing_and_names_the_permission(world, action):
    world.apply(stack(1))
    world.batch.register_job_definition(jobDefinitionName="other", **definition())
    their_machine(world, submit_task("other"))
    world.start("theirs"), world.submit(job_definition="other")
    world.sandbox.deny(action, caller=ENGINE)
    writes = world.writes_of(lambda: world.apply(stack(2)))
    assert writes == ["RegisterJobDefinition"]
    assert any(f"Allow {action}" in warning.remedy for warning in world.apply().warnings)


def test_retention_can_leave_a_source_unscanned(world):
    retention = {**AT_ONCE, "scan": ["jobs", "stateMachines", "executions"]}
    world.apply(stack(1, retention))
    world.sandbox.deny("pipes:*", "events:*", "scheduler:*", caller=ENGINE)
    world.apply(stack(2, retention))
    assert world.active() == [2]


def test_no_job_or_execution_is_scanned_when_nothing_could_be_retired(world):
    world.apply(stack(1, retention={}))
    world.apply(stack(2, retention={}))
    assert not {call.operation for call in world.sandbox.calls} & {"ListJobs", "ListExecutions"}


def test_a_definition_that_left_the_file_keeps_only_what_is_named(world):
    for image in (1, 2, 3):
        world.apply(stack(image, {"grace": "0s"}))
    their_machine(world, submit_task("align"))
    world.apply(stack(None, {"grace": "0s"}))
    assert world.active() == [3]
    assert world.plan().changes == ()
    repoint(world)
    world.prune()
    assert world.active() == []


@pytest.mark.parametrize("seconds_apart", [0, 0.002, 2])
def test_two_thousand_executions_on_three_definitions_take_few_reads(world, seconds_apart):
    for image in range(1, 8):
        world.apply(stack(image, {"keep": "all"}))
    request = {"stateMachineArn": world.machine_arn("theirs")}
    for revision in (2, 3, 4):
        text = json.dumps(wait_then(submit_task(f"align:{revision}"), seconds=DAY))
        if revision == 2:
            world.stepfunctions.create_state_machine(name="theirs", roleArn=ROLE, definition=text)
        else:
            world.stepfunctions.update_state_machine(definition=text, **request)
        for number in range(667):
            world.advance(1.5 if number == 300 else seconds_apart)
            world.sandbox.call("stepfunctions", "StartExecution", request)
    repoint(world)
    world.apply(stack(7))
    assert world.active() == [2, 3, 4, 7]
    assert sum(call.operation == "DescribeStateMachineForExecution" for call in world.sandbox.calls) <= 40


def test_old_template_versions_go_unless_something_uses_them(world):
    def versions():
        return list(world.sandbox.templates["worker"].versions)

    retention = {"keep": 2, "grace": "1h"}
    world.apply(pipeline(user_data="1", retention=retention))
    pinned = environment({"launchTemplateName": "worker", "version": "1"})
    world.batch.create_compute_environment(computeEnvironmentName="theirs", **pinned)
    world.ec2.create_launch_template_version(
        LaunchTemplateName="worker", LaunchTemplateData={"KeyName": "by-hand"}
    )
    for user_data in "345":
        world.apply(pipeline(user_data=user_data, retention=retention))
    assert versions() == [1, 2, 3, 4, 5]
    world.advance(3700)
    world.sandbox.deny("autoscaling:*", caller=ENGINE)
    assert "autoscaling:DescribeAutoScalingGroups" in world.deployment().prune().failures[0].remedy
    assert versions() == [1, 2, 3, 4, 5]
    world.sandbox.allow_all()
    world.prune()
    assert versions() == [1, 2, 4, 5]
    world.assert_converged()


def test_an_unread_execution_of_a_burst_just_after_an_update_holds_the_revision_before(make_world):
    stragglers = 0
    for seed in range(12):
        world = make_world(old_definition_chance=0.08)
        world.sandbox.reset(seed=seed)
        world.apply(stack(1))
        their_machine(world, submit_task(PIN))
        world.apply(stack(2))
        repoint(world, "align:2")
        for _ in range(20):
            world.stepfunctions.start_execution(stateMachineArn=world.machine_arn("theirs"))
        stragglers += sum(PIN in one.revision.definition for one in world.sandbox.executions.values())
        world.prune()
        world.advance(700)
        assert world.sandbox.casualties == []
    assert stragglers > 5


@pytest.mark.parametrize("targets", [[], ["jobDefinitions.align"]])
def test_a_revision_that_a_head_job_will_submit_stays(world, targets):
    def with_head(image):
        child = [{"name": "CHILD", "value": "${{ jobDefinitions.align.arn }}"}]
        whole = stack(image)
        whole["jobDefinitions"]["head"] = definition("align:2", container={"environment": child})
        return whole

    world.apply(with_head(1))
    if not targets:
        world.submit(job_definition="head")
    world.apply(with_head(2), targets=targets)
    assert world.active() == [1, 2]
    world.advance(3600)
    world.apply(with_head(3))
    assert (world.active(), len(world.active("head"))) == ([3], 1)


def test_what_an_express_machine_named_a_moment_ago_stays_for_its_executions(world):
    def express(name):
        task = submit_task(
            "${{ jobDefinitions." + name + ".arn }}", name, Resource="arn:aws:states:::batch:submitJob"
        )
        machine = {"type": "EXPRESS", "roleArn": ROLE, "definition": wait_then(task, 200)}
        sections = {"jobQueues": {name: queue("spot")}, "jobDefinitions": {name: definition()}}
        return stack() | sections | {"stateMachines": {"nightly": machine}}

    world.apply(express("align"))
    world.apply(express("renamed"), wait=100)
    assert (world.active(), world.queues()["align"]["state"]) == ([1], "ENABLED")
    world.advance(400)
    world.prune()
    assert (world.active(), list(world.queues())) == ([], ["renamed"])


def test_a_deregistration_that_is_throttled_for_long_is_planned_anew(world):
    world.apply(stack(1))
    first = []

    def throttle(call):
        if call.operation == "DeregisterJobDefinition":
            first.append(call.time)
            if (call.time - first[0]).total_seconds() > 60 and not world.sandbox.triggers:
                by_pipe(world)
            if (call.time - first[0]).total_seconds() < 600:
                raise throttled("batch")

    world.sandbox.before_call.append(throttle)
    world.apply(stack(2))
    assert world.sandbox.triggers
    assert world.active() == [1, 2]


def test_a_region_without_pipes_can_still_remove_and_destroy(world):
    world.sandbox.deny("pipes:*", caller=ENGINE)
    world.apply(stack(1))
    result = world.apply(stack(1) | {"jobQueues": {}})
    assert "retention.scan" in result.pending[0].message
    world.apply(stack(1, {"scan": ["jobs"], "grace": "0s"}) | {"jobQueues": {}})
    assert world.queues() == {}
    assert world.deployment().destroy().ok


def test_a_job_that_is_retried_between_two_listings_still_holds_its_revision(world):
    world.apply(stack(1))
    job = world.submit(retryStrategy={"attempts": 10})

    def retry_it(call):
        if call.params.get("jobStatus") == "SUBMITTED":
            world.advance(2)
        if call.params.get("jobStatus") == "RUNNING":
            world.sandbox.fail_job(job)

    world.sandbox.before_call.append(retry_it)
    world.apply(stack(2))
    assert (world.active(), world.sandbox.casualties) == ([1, 2], [])
