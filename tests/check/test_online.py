import json

import pytest

from tests import world as stack
from tests.check.plans import (
    BATCH,
    CREATE_FIRST,
    DEFINITION,
    ENVIRONMENT,
    MACHINE,
    QUEUE,
    TEMPLATE,
    UNKNOWN,
    change,
    definition,
    delete,
    environment,
    machine,
    new_image,
    new_user_data,
    pin,
    plan,
    queue,
    rebuilt,
    replace,
    repointed,
    update_policy,
)

DEREGISTERED = ("revision-deregistered", DEFINITION)
NEW_IMAGE = plan(new_image(), repointed())


@pytest.fixture(autouse=True)
def deployed(world):
    world.apply(stack.pipeline())


def moved(document, old, new):
    return json.loads(json.dumps(document).replace(old, new))


def test_only_a_live_execution_makes_a_repointed_machine_a_hazard(world, online):
    idle = online(NEW_IMAGE)
    assert (idle.status, idle.notes) == (0, [DEREGISTERED])
    execution = world.start()
    busy = online(NEW_IMAGE)
    assert busy.hazards == [DEREGISTERED]
    name = execution.rpartition(":")[2]
    assert busy.finding("revision-deregistered")["atRisk"] == [f"running execution nightly/{name}"]


def test_holders_outside_the_plan_are_named(world, online):
    target = {"Arn": f"{BATCH}:job-queue/main", "RoleArn": stack.ROLE, "Id": "1"}
    events = world.sandbox.client("events")
    events.put_rule(Name="hourly", ScheduleExpression="rate(1 hour)")
    batch = {"JobDefinition": pin(), "JobName": "tick"}
    events.put_targets(Rule="hourly", Targets=[{**target, "BatchParameters": batch}])
    outcome = online(plan(new_image()))
    assert outcome.hazards == [DEREGISTERED]
    assert outcome.finding("revision-deregistered")["atRisk"] == ["rule hourly", "state machine nightly"]


def test_a_revision_that_nothing_names_goes_silently(online):
    assert online(plan(new_image(values=definition("other")))).is_silent


def test_jobs_alone_on_a_deregistered_revision_are_a_note(world, online):
    job = world.submit()
    outcome = online(NEW_IMAGE)
    assert outcome.hazards == []
    assert job in outcome.finding("revision-deregistered")["atRisk"][0]


def test_an_execution_that_computes_its_definition_is_a_note(world, online):
    text = json.dumps(stack.wait_then(stack.submit_task("{% $states.input.job %}")))
    world.stepfunctions.create_state_machine(name="open", definition=text, roleArn=stack.ROLE)
    execution = world.start("open").rpartition(":")[2]
    world.advance(1)
    outcome = online(plan(new_image(values=definition("other"))))
    assert outcome.hazards == []
    assert outcome.finding("revision-deregistered")["atRisk"] == [f"running execution open/{execution}"]


def test_express_executions_cannot_be_ruled_out(online):
    assert online(plan(new_image(), repointed(machine(type="EXPRESS")))).hazards == [DEREGISTERED]


def test_a_denied_scan_is_never_safe(world, online):
    world.sandbox.deny("states:ListExecutions")
    suspected = online(NEW_IMAGE)
    assert suspected.hazards == [DEREGISTERED]
    assert "states:ListExecutions" in suspected.err
    unknown = online(plan(new_image(values=definition("other"))), output="text")
    assert unknown.status == 1
    assert "incomplete" in unknown.out
    assert "states:ListExecutions" in unknown.err


@pytest.mark.parametrize("action", ["batch:ListJobs", "batch:DescribeComputeEnvironments"])
def test_unlisted_jobs_are_not_absent(world, online, action):
    world.sandbox.deny(action)
    outcome = online(plan(rebuilt()))
    assert outcome.hazards == [("update-ends-jobs", ENVIRONMENT)]
    assert action in outcome.err


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ("update-ends-jobs", [rebuilt()]),
        ("update-ends-jobs", [rebuilt(update_policy=update_policy(60))]),
        ("queue-deleted", [delete(QUEUE, queue()), delete(MACHINE, machine())]),
        (
            "environment-under-jobs",
            [
                replace(ENVIRONMENT, environment(), CREATE_FIRST, name=UNKNOWN),
                change(QUEUE, ["update"], queue(), queue(UNKNOWN)),
            ],
        ),
    ],
)
def test_running_jobs_decide(world, online, rule, changes):
    assert online(plan(*changes)).is_silent
    job = world.submit()
    outcome = online(plan(*changes))
    assert [found for found, _ in outcome.hazards] == [rule]
    assert outcome.finding(rule)["atRisk"] == [f"running job work ({job})"]


def test_a_queue_outside_the_plan_blocks_a_delete(online):
    outcome = online(plan(delete(ENVIRONMENT, environment())))
    assert outcome.hazards == [("environment-under-queue", ENVIRONMENT)]
    assert outcome.finding("environment-under-queue")["atRisk"] == ["job queue main"]


def test_a_machine_outside_the_plan_needs_the_queue(online):
    assert online(plan(delete(QUEUE, queue()))).finding("queue-deleted")["atRisk"] == [
        "state machine nightly"
    ]


def test_a_deleted_machine_takes_its_executions(world, online):
    removal = plan(delete(MACHINE, machine()), delete(DEFINITION, definition()))
    assert online(removal).is_silent
    world.start()
    assert online(removal).hazards == [("state-machine-deleted", MACHINE)]


def test_an_environment_outside_the_plan_misses_the_template(world, online):
    assert online(plan(new_user_data())).is_silent
    request = stack.environment({"launchTemplateName": "worker", "version": "$Latest"})
    world.batch.create_compute_environment(computeEnvironmentName="theirs", **request)
    outcome = online(plan(new_user_data()))
    assert outcome.hazards == [("template-not-applied", TEMPLATE)]
    assert outcome.finding("template-not-applied")["atRisk"] == ["compute environment theirs"]


def test_the_region_is_the_plans_unless_given(world, online):
    world.start()
    irish = moved(NEW_IMAGE, "us-east-1", "eu-west-1")
    assert online(irish).status == 0
    assert {call.region for call in world.sandbox.calls if call.caller == "check"} == {"eu-west-1"}
    assert "running execution nightly/" in online(irish, "--region", "us-east-1").out
    wrong = online(NEW_IMAGE, "--region", "eu-west-1")
    assert wrong.status == 2
    assert "resources in us-east-1" in wrong.err


def test_credentials_for_another_account_prove_nothing(online):
    outcome = online(moved(plan(new_image(values=definition("other"))), "123456789012", "210987654321"))
    assert outcome.status == 1
    assert "for account 123456789012, but the plan has resources in 210987654321" in outcome.err


def test_without_credentials_it_names_offline(run, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    outcome = run(NEW_IMAGE, output="text")
    assert (outcome.status, outcome.out) == (1, "")
    assert "No AWS credentials" in outcome.err
    assert "--offline" in outcome.err


def test_what_a_job_was_submitted_with_is_a_hazard(world, online):
    world.batch.register_job_definition(jobDefinitionName="head", **stack.definition())
    world.submit(job_definition="head", told={"CHILD": "align:1"})
    assert online(NEW_IMAGE).hazards == [DEREGISTERED]


def test_a_definition_outside_the_plan_is_a_hazard(world, online):
    world.batch.register_job_definition(jobDefinitionName="head", **stack.passing(CHILD=pin()))
    assert online(NEW_IMAGE).finding("revision-deregistered")["atRisk"] == ["job definition head:1"]


@pytest.mark.parametrize("told", [f"{BATCH}:job-queue/side", "side"])
def test_a_head_job_needs_its_queue_and_a_word_in_a_definition_is_only_a_note(world, online, told):
    world.batch.create_job_queue(jobQueueName="side", **stack.queue("spot"))
    world.batch.register_job_definition(jobDefinitionName="theirs", **stack.passing(DISH="side"))
    deletion = plan(delete(QUEUE, queue(name="side")))
    assert online(deletion).notes == [("queue-deleted", QUEUE)]
    world.submit(told={"QUEUE": told})
    assert online(deletion).hazards == [("queue-deleted", QUEUE)]


def test_a_rule_needs_the_machine_that_it_starts(world, online):
    events = world.sandbox.client("events")
    events.put_rule(Name="hourly", ScheduleExpression="rate(1 hour)")
    events.put_targets(
        Rule="hourly", Targets=[{"Id": "1", "Arn": world.machine_arn(), "RoleArn": stack.ROLE}]
    )
    assert online(plan(delete(MACHINE, machine()))).finding("state-machine-deleted")["atRisk"] == [
        "rule hourly"
    ]
