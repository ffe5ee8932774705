"""An environment has holders too: whatever calls it by its name or its ARN."""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.mentions import mentions
from batchwright.model.values import Kind
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from tests.busy import Size, fill
from tests.world import (
    DAY,
    ENGINE,
    ROLE,
    about_aws,
    definition,
    environment,
    queue,
    submit_task,
    template,
    wait_then,
)

ARN = "arn:aws:batch:us-east-1:123456789012:compute-environment/pool"
FOLLOWS = "${{ computeEnvironments.pool.name }}"
REPLACING = "BEST_FIT"  # no update can change to this strategy


def stack(strategy="BEST_FIT_PROGRESSIVE", name="pool", **sections):
    return {
        "stack": "s",
        "computeEnvironments": {name: environment(strategy=strategy)},
        "jobQueues": {"main": queue(name)},
        **sections,
    }


def full(strategy):
    environments = {name: environment(strategy=strategy) for name in ("pool", "a", "b")}
    return stack(computeEnvironments=environments, jobQueues={"main": queue(*environments)})


def enabling(name="pool", seconds=600, key="ComputeEnvironment"):
    resource = "arn:aws:states:::aws-sdk:batch:updateComputeEnvironment"
    task = {"Type": "Task", "Resource": resource, "Parameters": {key: name, "State": "ENABLED"}}
    return wait_then(task, seconds)


def machine(document, **fields):
    return {"stateMachines": {"nightly": {"roleArn": ROLE, "definition": document, **fields}}}


def scaling(name):
    request = json.dumps({"ComputeEnvironment": name, "ComputeResources": {"MinvCpus": 4}})
    arn = "arn:aws:scheduler:::aws-sdk:batch:updateComputeEnvironment"
    return {"Arn": arn, "RoleArn": ROLE, "Input": request}


def own_schedule(name):
    return {"schedules": {"warm": {"scheduleExpression": "cron(0 7 * * ? *)", "target": scaling(name)}}}


def their_schedule(world, name="pool", put="create_schedule", **fields):
    getattr(world.scheduler, put)(
        Name="warm",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target=scaling(name),
        **fields,
    )


def their_machine(world, document=None):
    text = json.dumps(document or enabling(ARN))
    world.stepfunctions.create_state_machine(name="theirs", roleArn=ROLE, definition=text)


def their_rule(world):
    target = {"Id": "1", "Arn": world.machine_arn("any"), "Input": json.dumps({"scale": ARN})}
    events = world.sandbox.client("events")
    events.put_rule(Name="dawn", ScheduleExpression="rate(1 day)")
    events.put_targets(Rule="dawn", Targets=[{**target, "RoleArn": ROLE}])


def refusal_of(world, file, **options):
    before = len(world.sandbox.writes())
    with pytest.raises(BatchwrightError) as raised:
        world.apply(file, **options)
    assert len(world.sandbox.writes()) == before
    return str(raised.value)


def least_vcpus(world):
    """Of the environment that serves."""
    return world.environments()[world.members()[0]]["computeResources"]["minvCpus"]


def pending(result):
    return " ".join(note.message for note in result.pending)


@pytest.mark.parametrize(
    ("add", "named"),
    [
        (their_schedule, "schedule warm"),
        (their_machine, "state machine theirs"),
        (their_rule, "rule dawn"),
        (lambda world: world.create_function(COMPUTE_ENVIRONMENT="pool"), "function submitter"),
    ],
)
def test_a_replacement_that_would_leave_a_caller_behind_is_refused(world, add, named):
    world.apply(stack())
    add(world)
    assert named in refusal_of(world, stack(REPLACING))


def test_under_a_new_name_the_old_one_stays_until_its_caller_has_moved(world):
    world.apply(stack())
    their_schedule(world)
    assert "a new name" in refusal_of(world, stack(REPLACING))
    assert "named by schedule warm" in pending(world.apply(stack(REPLACING, "pool2"), wait=60))
    world.sandbox.fire_schedule("warm")
    their_schedule(world, "pool2", "update_schedule")
    world.prune()
    assert (list(world.environments()), world.sandbox.casualties) == (["pool2"], [])


def test_a_disabled_trigger_is_no_obstacle_and_keeps_the_old_one(world):
    world.apply(stack())
    their_schedule(world, State="DISABLED")
    (warning,) = about_aws(world.apply(stack(REPLACING)).plan)
    assert ("schedule warm" in warning.cause, "pool" in world.environments()) == (True, True)


def test_a_caller_in_the_file_is_refused_until_it_follows_by_reference(world):
    world.apply(stack(**own_schedule("pool")))
    refusal = refusal_of(world, stack(REPLACING, **own_schedule("pool")))
    assert ("schedules.warm" in refusal, FOLLOWS in refusal) == (True, True)
    assert world.apply(stack(REPLACING, **own_schedule(FOLLOWS))).pending == ()
    world.sandbox.fire_schedule("warm", "batchwright-s")
    assert ("pool" in world.environments(), least_vcpus(world), world.sandbox.casualties) == (False, 4, [])


@pytest.mark.parametrize("why", ["targeted", "denied", "denied and not scanned"])
def test_the_old_one_outlives_the_repointing(world, why):
    follower = machine(enabling(FOLLOWS)) | ({"retention": {"scan": ["jobs"]}} if "scanned" in why else {})
    world.apply(stack(**follower))
    if "denied" in why:
        world.sandbox.deny("states:UpdateStateMachine")
    targets = ["computeEnvironments.pool"] if why == "targeted" else []
    assert "named by state machine nightly" in pending(
        world.try_apply(stack(REPLACING, **follower), targets=targets)
    )
    world.sandbox.allow_all()
    world.apply()
    assert list(world.environments()) == world.members() != ["pool"]


@pytest.mark.parametrize("wait", [0, 900])
def test_it_stays_for_an_execution_that_enables_it_again(world, wait):
    follower = machine(enabling(FOLLOWS, seconds=100))
    world.apply(stack(**follower))
    execution = world.start()
    result = world.apply(stack(REPLACING, **follower), wait=wait)
    assert ("1 running execution" in pending(result), "pool" in world.environments()) == (not wait, not wait)
    world.advance(200)
    world.prune()
    assert world.execution_status(execution) == "SUCCEEDED"
    assert list(world.environments()) == world.members() != ["pool"]


def test_it_stays_for_an_execution_that_takes_the_name_from_its_input(world):
    world.apply(stack())
    their_machine(world, enabling("$.which", key="ComputeEnvironment.$"))
    execution = world.start("theirs", input=json.dumps({"which": "pool"}))
    world.apply(stack(REPLACING))
    world.advance(700)
    assert world.execution_status(execution) == "SUCCEEDED"


def test_it_stays_for_an_execution_that_starts_after_the_first_scan(world):
    def start_one(call):
        is_detached = world.sandbox.environments["pool"].state == "DISABLED"
        if call.operation == "ListExecutions" and is_detached and not executions:
            executions.append(world.start("theirs", input=json.dumps({"which": "pool"})))

    world.apply(stack())
    their_machine(world, enabling("$.which", key="ComputeEnvironment.$"))
    executions = []
    world.sandbox.after_call.append(start_one)
    world.apply(stack(REPLACING))
    assert "pool" in world.environments()


def test_it_stays_for_express_executions_which_cannot_be_listed(world):
    follower = machine(enabling(FOLLOWS, seconds=200), type="EXPRESS")
    world.apply(stack(**follower))
    execution = world.start()
    world.apply(stack(REPLACING, **follower))
    for _ in range(2):  # The execution enables it, so the five minutes begin again.
        world.advance(400)
        world.prune()
    assert (world.sandbox.executions[execution].status, len(world.environments())) == ("SUCCEEDED", 1)


def test_a_published_version_keeps_it_for_the_grace_period_and_not_for_ever(world):
    follower = machine(enabling(FOLLOWS), publish=True)
    world.apply(stack(**follower))
    assert "published version nightly:1" in pending(world.apply(stack(REPLACING, **follower)))
    world.advance(2 * DAY + 60)
    world.prune()
    assert list(world.environments()) == world.members()


def test_a_mere_word_or_another_region_s_arn_is_no_caller(world):
    world.apply(stack())
    task = submit_task("other", "pool", Comment=f"Runs on {ARN}")
    task["Parameters"] |= {"Parameters": {"mode": "pool"}, "Tags": {"ComputeEnvironment": "pool"}}
    their_machine(world, wait_then(task))
    world.start("theirs")
    their_schedule(world, ARN.replace("us-east-1", "eu-west-1"))
    result = world.apply(stack(REPLACING))
    assert (about_aws(result), result.pending, "pool" in world.environments()) == ([], (), False)


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        ({"ComputeEnvironments": ["a", "b"]}, {"a", "b"}),
        ({"ComputeEnvironmentOrder": [{"Order": 1, "ComputeEnvironment": ARN}]}, {ARN}),
        ({"ResourceArn.$": "States.Format('arn:aws:batch:{}:{}:compute-environment/a', $.r, $.a)"}, {"a"}),
        ({"ComputeEnvironment": "{% $states.input.a %}"}, set()),
    ],
)
def test_the_forms_in_which_a_call_names_an_environment(request_, named):
    assert mentions({"Parameters": request_}).environments == named


def test_an_update_that_a_job_turns_into_a_replacement_stops_short_of_it(world):
    def file(user_data):
        return stack(
            launchTemplates={"worker": template(user_data)},
            computeEnvironments={"pool": environment({"launchTemplateName": "worker"})},
            jobDefinitions={"align": definition()},
        )

    world.apply(file("one"))
    their_schedule(world)
    world.during("CreateLaunchTemplateVersion", lambda: world.submit(60))
    (failure,) = world.try_apply(file("two")).failures
    assert ("schedule warm" in failure.cause, list(world.environments())) == (True, ["pool"])
    world.advance(100)
    world.apply()
    assert list(world.environments()) == ["pool"]


def test_where_callers_cannot_be_read_the_deploy_goes_on_and_the_old_one_stays(world):
    world.apply(stack())
    world.sandbox.deny("scheduler:GetSchedule")
    their_schedule(world)
    result = world.apply(stack(REPLACING))
    assert any("not known what calls pool" in warning.cause for warning in result.plan.warnings)
    assert ("the scan is incomplete" in pending(result), "pool" in world.environments()) == (True, True)


def test_a_busy_region_is_not_scanned_even_while_a_full_queue_waits_for_a_place(world):
    world.apply(full("BEST_FIT_PROGRESSIVE"))
    fill(world, Size(17, 0, 0, 0, 2, 0, 1, 0, 0))
    their_schedule(world)
    assert "too busy" in about_aws(world.apply(full(REPLACING)).plan)[0].remedy
    assert "DescribeStateMachine" not in {c.operation for c in world.sandbox.calls if c.caller == ENGINE}
    assert pending(world.prune()) == "pool is on its way out: named by schedule warm"
    assert set(world.environments()) == {"pool", "theirs", *world.members()}


def test_a_full_queue_whose_place_waits_for_a_costly_scan_gets_that_scan(world):
    world.apply(full("BEST_FIT_PROGRESSIVE"))
    fill(world, Size(0, 0, 0, 0, 2, 0, 70, 0, 0))
    world.apply(full("BEST_FIT_PROGRESSIVE"), replace=["computeEnvironments.pool"])
    assert world.members()[0].startswith("pool-")


def test_at_the_quota_one_that_is_called_is_not_given_up_for_its_successor(world):
    def file(name):
        return stack(name=name, jobQueues={}, **machine(enabling(FOLLOWS.replace("pool", name))))

    world.apply(file("pool"))
    for number in range(49):
        world.batch.create_compute_environment(computeEnvironmentName=f"theirs{number}", **environment())
    assert "quota of 50 is used up" in str(world.try_apply(file("renamed")).failures)
    assert world.environments()["pool"]["tags"] == {"batchwright:stack": "s"}


def test_destroy_refuses_for_a_running_execution_and_else_takes_the_callers_first(world):
    world.apply(stack(**machine(enabling(FOLLOWS)), **own_schedule(FOLLOWS)))
    their_machine(world)
    world.start("theirs")
    with pytest.raises(BatchwrightError, match="1 running execution"):
        world.deployment().destroy()
    world.advance(700)
    assert pending(world.deployment().destroy()).endswith("named by state machine theirs")
    assert world.deployment().destroy(force=True).ok
    assert world.environments() == {}


def test_a_provider_warns_and_does_not_wait_for_a_caller_that_its_tool_repoints_afterwards(world):
    def provider():
        aws = Aws(session=world.session, clock=world.clock, workers=1)
        return SingleResources(aws, "provider:terraform", Retention())

    old, new = (
        ResourceSpec(Kind.COMPUTE_ENVIRONMENT, "pool", environment(strategy=strategy))
        for strategy in ("BEST_FIT_PROGRESSIVE", REPLACING)
    )
    provider().put(old, exists=False)
    their_machine(world)
    execution = world.start("theirs")
    preview = provider().preview(new, exists=True)
    assert (preview.errors, "state machine theirs" in str(preview.warnings)) == ((), True)
    began = world.clock.now()
    outcome = provider().put(new, exists=True, timeout=timedelta(hours=1))
    assert (outcome.errors, world.clock.now() - began < timedelta(minutes=1)) == ((), True)
    repointed = json.dumps(enabling(outcome.state.attributes["arn"]))
    world.stepfunctions.update_state_machine(
        stateMachineArn=world.machine_arn("theirs"), definition=repointed
    )
    world.advance(700)
    assert provider().preview(new, exists=True).action == "finish"
    provider().put(new, exists=True)
    assert (world.execution_status(execution), "pool" in world.environments()) == ("SUCCEEDED", False)
