"""Deleting what is in use is a hazard, whoever uses it."""

import json

import pytest

from tests import world as stack
from tests.check import test_pulumi as pulumi
from tests.check.plans import (
    BATCH,
    DEFINITION,
    MACHINE,
    QUEUE,
    UNKNOWN,
    create,
    definition,
    delete,
    machine,
    new_image,
    pin,
    plan,
    queue,
    replace,
    same,
    update,
)
from tests.check.test_cloudformation import DEREGISTERED as IN_A_TEMPLATE
from tests.check.test_cloudformation import NEW_IMAGE
from tests.cloudformation import PHYSICAL_IDS, resource, template
from tests.lifecycle.test_holders import KEY
from tests.lifecycle.test_recent_use import PASSING

DEREGISTERED = ("revision-deregistered", DEFINITION)
FUNCTION = "aws_lambda_function.submitter"


@pytest.fixture(autouse=True)
def deployed(world):
    world.apply(stack.pipeline(stateMachines={}))


def finish_a_job(world, job_definition="align"):
    world.submit(0, job_definition=job_definition)
    world.advance(60)


def function(**variables):
    return {"function_name": "submitter", "environment": [{"variables": variables}]}


def test_a_queue_that_took_a_job_in_the_last_week(world, online):
    deleting = plan(delete(QUEUE, queue()))
    finish_a_job(world)
    outcome = online(deleting)
    assert outcome.hazards == [("queue-deleted", QUEUE)]
    assert outcome.finding("queue-deleted")["atRisk"] == ["last job 1m ago: work"]
    assert online(plan(delete(QUEUE, queue(state="DISABLED")))).is_silent
    assert online(plan(delete(QUEUE, queue()), create("aws_batch_job_queue.moved", queue()))).hazards == []
    world.advance(stack.WEEK)
    assert online(deleting).is_silent


@pytest.mark.parametrize(("is_stopped", "days"), [(False, 7), (True, 14)])
def test_a_machine_that_ran_in_the_last_week_or_can_be_redriven(world, online, is_stopped, days):
    world.apply(stack.pipeline())
    execution = world.start()
    if is_stopped:
        world.stepfunctions.stop_execution(executionArn=execution)
    world.advance((days - 1) * stack.DAY)
    assert online(plan(delete(MACHINE, machine()))).hazards == [("state-machine-deleted", MACHINE)]
    world.advance(2 * stack.DAY)
    assert online(plan(delete(MACHINE, machine()))).is_silent


def test_jobs_on_the_newest_revision_may_have_come_by_name(world, online):
    finish_a_job(world)
    for change in (new_image(), replace(DEFINITION, definition())):
        outcome = online(plan(change))
        assert (outcome.status, outcome.notes) == (0, [DEREGISTERED])
    assert online(plan(delete(DEFINITION, definition()))).hazards == [DEREGISTERED]


def test_jobs_on_a_revision_that_is_no_longer_the_newest_are_a_hazard(world, online):
    world.batch.register_job_definition(jobDefinitionName="align", **stack.definition("busybox:2"))
    finish_a_job(world, "align:1")
    outcome = online(plan(new_image()))
    assert outcome.hazards == [DEREGISTERED]
    assert outcome.finding("revision-deregistered")["atRisk"] == ["align:1, last job 1m ago: work"]
    assert online(plan(replace(DEFINITION, definition(revision=2)))).hazards == [DEREGISTERED]
    assert online(plan(new_image(values=definition(revision=2)))).is_silent


def test_a_running_execution_whose_input_names_the_revision(world, online):
    task = stack.submit_task("align")
    task["Parameters"]["JobDefinition.$"] = task["Parameters"].pop("JobDefinition") and "$.definition"
    flow = {"roleArn": stack.ROLE, "definition": stack.wait_then(task)}
    world.apply(stack.pipeline(stateMachines={"flow": flow}))
    world.start("flow", input='{"definition": "other:1"}')
    assert online(plan(new_image())).hazards == []
    world.start("flow", input='{"definition": "align:1"}')
    assert online(plan(new_image())).hazards == [DEREGISTERED]


def test_a_function_is_a_caller_unless_the_plan_repoints_it(world, online):
    given = {"DEFINITION": pin(), "QUEUE": f"{BATCH}:job-queue/main", "PASSWORD": "hunter2"}
    world.create_function(**given)
    outcome = online(plan(new_image(), delete(QUEUE, queue())))
    assert outcome.hazards == [DEREGISTERED, ("queue-deleted", QUEUE)]
    assert outcome.finding("revision-deregistered")["atRisk"] == ["function submitter"]
    assert "hunter2" not in outcome.out + outcome.err

    following = update(FUNCTION, function(**given), environment=[{"variables": UNKNOWN}])
    assert online(plan(new_image(), delete(QUEUE, queue()), following)).hazards == []
    assert online(plan(new_image(), same(FUNCTION, function(**given)))).hazards == [
        ("stale-revision", FUNCTION)
    ]


def test_a_function_that_pulumi_or_cloudformation_repoints_is_no_hazard(world, online, cloudformation):
    world.create_function(DEFINITION=pin())
    urn = f"{pulumi.PREFIX}aws:lambda/function:Function::submitter"
    old = {"name": "submitter", "environment": {"variables": {"DEFINITION": pin()}}}
    following = pulumi.step(
        "update", urn, old, {"environment": {"variables": {"DEFINITION": pulumi.UNKNOWN}}}
    )
    assert online({"steps": [pulumi.definition(), pulumi.main(pulumi.SPOT) | {"op": "same"}]}).hazards != []
    assert online({"steps": [pulumi.definition(), following, pulumi.spot("same")]}).hazards == []

    def with_function(body):
        variables = {"Variables": {"DEFINITION": {"Ref": "Align"}}}
        body["Resources"]["Submitter"] = resource("Lambda::Function", Environment=variables)
        return body

    cloudformation.deploy("app", template())
    assert online(template(NEW_IMAGE), "--stack", "app").hazards == [IN_A_TEMPLATE]
    cloudformation.deploy("app", with_function(template()), {**PHYSICAL_IDS, "Submitter": "submitter"})
    assert online(with_function(template(NEW_IMAGE)), "--stack", "app").hazards == []


def test_a_queue_s_tag_is_a_caller_unless_the_plan_changes_it(world, online):
    tagged = queue(name="heads", tags={"DefaultDefinition": pin()})
    world.batch.create_job_queue(jobQueueName="heads", **stack.queue("spot"), tags=tagged["tags"])
    heads = "aws_batch_job_queue.heads"
    assert online(plan(new_image(), same(heads, tagged))).hazards == [DEREGISTERED]
    assert online(plan(new_image(), update(heads, tagged, tags=UNKNOWN))).hazards == []


@pytest.mark.parametrize("way_out", [("--ignore-function", "their*"), ("--skip", "functions")])
def test_a_function_that_cannot_be_read_can_be_left_out(world, online, way_out):
    world.create_function("theirs", key=KEY, A="b")
    world.sandbox.deny_key(KEY, "check")
    incomplete = online(plan(new_image()), output="text")
    assert (incomplete.status, "--ignore-function" in incomplete.err) == (1, True)
    assert online(plan(new_image()), *way_out).status == 0


def test_deleting_an_express_machine_that_was_started_lately_is_a_hazard(world, online):
    world.stepfunctions.create_state_machine(
        name="fast", type="EXPRESS", roleArn=stack.ROLE, definition=json.dumps(PASSING)
    )
    deleting = plan(delete(MACHINE, machine(name="fast", type="EXPRESS", definition=json.dumps(PASSING))))
    assert online(deleting).hazards == []
    world.start("fast")
    world.advance(stack.DAY)
    assert online(deleting).hazards == [("state-machine-deleted", MACHINE)]
