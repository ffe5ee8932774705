"""The shared rules on sound files, accounts and plans, and on faults that are easy to lose or to repeat."""

import json

import pytest

from batchwright.model.submissions import submissions
from tests import world as stack
from tests.check import plans
from tests.check.test_every_rule_everywhere import GOOD, GPUS, as_a_file, as_a_template, example, requests
from tests.cli.conftest import cli  # noqa: F401

CLOSING = plans.update(plans.QUEUE, plans.queue(), state="DISABLED")
WITHOUT_DRIVERS = {"instance_type": ["g4dn.xlarge"], "ec2_configuration": [{"image_type": "ECS_AL2023"}]}


def machine(**request):
    task = stack.submit_task("align")
    task["Parameters"] |= request
    return {"name": "nightly", "definition": json.dumps(stack.wait_then(task))}


def test_what_is_new_is_in_the_region_of_the_rest(offline):
    outcome = offline(plans.plan(plans.create(plans.MACHINE, machine()), CLOSING))
    assert outcome.hazards == [("queue-disabled", plans.MACHINE)]


def test_namesakes_in_two_accounts_are_kept_apart(offline):
    other = json.loads(json.dumps(CLOSING).replace("123456789012", "210987654321"))
    assert offline(plans.plan(plans.same(plans.MACHINE, plans.machine()), other)).is_silent


def test_a_function_and_a_stopped_pipe_in_the_plan_are_callers(offline):
    arn = plans.queue()["arn"]
    function = {"function_name": "submit", "environment": [{"variables": {"QUEUE": arn}}]}
    pipe = {"name": "feed", "desired_state": "STOPPED", "target": arn}
    callers = plans.same("aws_lambda_function.a", function), plans.same("aws_pipes_pipe.a", pipe)
    outcome = offline(plans.plan(*callers, CLOSING))
    assert outcome.hazards == [("queue-disabled", "aws_lambda_function.a")]
    assert outcome.notes == [("queue-disabled", "aws_pipes_pipe.a")]


def test_enabling_a_trigger_that_cannot_work_is_a_hazard(offline):
    target = {"arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "input": json.dumps({"JobName": "a.b"})}
    off = {"name": "nightly", "state": "DISABLED", "target": [target]}
    on, address = off | {"state": "ENABLED"}, "aws_scheduler_schedule.a"
    assert offline(plans.plan(plans.update(address, off, **on))).hazards == [("submission-refused", address)]
    assert offline(plans.plan(plans.update(address, on, **off))).is_silent


def test_a_queue_that_the_plan_deletes_needs_no_environment(world, online):
    world.apply(stack.pipeline(stateMachines={}))
    disabled = plans.update(plans.ENVIRONMENT, plans.environment(), state="DISABLED")
    assert online(plans.plan(disabled)).hazards == [("queue-unusable", "job queue main")]
    assert online(plans.plan(disabled, plans.delete(plans.QUEUE, plans.queue(state="DISABLED")))).is_silent


def test_a_closed_queue_needs_its_environment_while_jobs_wait(world, online):
    world.apply(stack.pipeline(stateMachines={}))
    world.submit(dependsOn=[{"jobId": world.submit()}])
    disabled = plans.update(plans.ENVIRONMENT, plans.environment(), state="DISABLED")
    assert online(plans.plan(disabled, CLOSING)).hazards == [("queue-unusable", plans.QUEUE)]


@pytest.mark.parametrize(
    ("sort", "path"),
    [
        ("queue", "State"),
        ("environment", "State"),
        ("environment", "ComputeResources.LaunchTemplate"),
        ("environment", "ComputeResources.Ec2Configuration.0.ImageType"),
        ("template", "LaunchTemplateData"),
    ],
)
def test_a_value_that_a_template_imports_makes_no_finding(run, tmp_path, sort, path):
    template = as_a_template(requests(example({} if path == "State" else {"resources": GPUS}), "machine"))
    (*steps, last), block = path.split("."), template["Resources"][sort]["Properties"]
    for step in steps:
        block = block[int(step) if step.isdecimal() else step]
    block[last] = {"Fn::ImportValue": "shared"}
    (tmp_path / "old").write_text(json.dumps({"Resources": {"Other": {"Type": "AWS::SNS::Topic"}}}))
    outcome = run(template, "--before", str(tmp_path / "old"))
    assert (outcome.hazards, outcome.notes) == ([], [])


def test_an_older_version_of_a_launch_template_may_have_drivers(offline):
    def hazards(version):
        environment = plans.create(plans.ENVIRONMENT, plans.environment("spot", version, WITHOUT_DRIVERS))
        template = plans.same(plans.TEMPLATE, plans.template(latest_version=3))
        return offline(plans.plan(template, environment)).hazards

    assert (hazards("1"), hazards("3")) == ([], [("no-gpu-drivers", plans.ENVIRONMENT)])


def test_a_computed_definition_is_not_the_one_whose_name_is_unknown(offline):
    unnamed = plans.definition(platform_capabilities=["FARGATE"]) | {"name": plans.UNKNOWN}
    document = plans.plan(
        plans.create(plans.DEFINITION, unnamed),
        plans.create(plans.MACHINE, machine(JobDefinition="{% $states.input.definition %}")),
        plans.same(plans.QUEUE, plans.queue()),
        plans.same(plans.ENVIRONMENT, plans.environment()),
    )
    assert offline(document).is_silent


def test_a_job_s_name_may_be_sensitive(offline):
    change = plans.change(plans.MACHINE, ["create"], None, machine(JobName="a.secret"), {"definition": True})
    outcome = offline(plans.plan(change))
    assert outcome.hazards == [("submission-refused", plans.MACHINE)]
    assert "secret" not in outcome.out


@pytest.mark.parametrize(("name", "words"), [("-a", "begins with '-'"), ("a" * 129, "is too long")])
def test_what_is_wrong_with_a_job_s_name(offline, name, words):
    outcome = offline(plans.plan(plans.create(plans.MACHINE, machine(JobName=name))))
    assert words in outcome.finding("submission-refused")["cause"]


@pytest.mark.parametrize("entry", ["{% $size %}", {"Type.$": "$.type", "Value": "1"}])
def test_an_override_that_is_computed_leaves_the_size_unknown(entry):
    (job,) = submissions(machine(ContainerOverrides={"ResourceRequirements": [entry]})).jobs
    assert job.sizes is None


@pytest.mark.parametrize(
    ("call", "job", "state"),
    [("updateJobQueue", {}, "DISABLED"), ("registerJobDefinition", {"JobDefinition": "made"}, "ENABLED")],
)
def test_a_machine_may_prepare_what_it_submits(world, cli, call, job, state):  # noqa: F811
    file = as_a_file(example({"queue_state": state, "job": job}), "machine")
    definition = json.loads(file["stateMachines"]["nightly"]["definition"])
    first = {"Type": "Task", "Resource": f"arn:aws:states:::aws-sdk:batch:{call}", "Next": "Second"}
    definition["States"]["First"] = first
    file["stateMachines"]["nightly"]["definition"] = definition
    assert world.apply(file).plan.warnings == ()
    assert cli("audit").status == 0


def test_following_the_advice_is_enough_while_the_old_environment_drains(world, cli):  # noqa: F811
    world.apply(as_a_file(example({"resources": GPUS}), "machine"))
    world.submit()
    mended = GPUS | {"ec2Configuration": [{"imageType": "ECS_AL2023_NVIDIA"}]}
    world.apply(as_a_file(example({"resources": mended}), "machine"))
    assert len(world.environments()) == 2
    assert (world.deployment().status().warnings, cli("audit").status) == ((), 0)


def test_two_targets_with_one_fault_are_one_finding(world, cli):  # noqa: F811
    file = as_a_file(example({"job": GOOD["job"] | {"JobName": "a.b"}}), "rule")
    targets = file["rules"]["nightly"]["targets"]
    targets.append(targets[0] | {"id": "2"})
    world.apply(file)
    assert len(cli("audit", "--output", "json").json["hazards"]) == 1


def test_the_target_of_a_disabled_rule_is_no_hazard(offline, run, tmp_path):
    target = {"rule": "nightly", "arn": plans.queue()["arn"]}
    rule = plans.same("aws_cloudwatch_event_rule.a", {"name": "nightly", "state": "DISABLED"})
    outcome = offline(plans.plan(rule, plans.same("aws_cloudwatch_event_target.a", target), CLOSING))
    assert (outcome.hazards, len(outcome.notes)) == ([], 1)
    old, new = requests(GOOD, "rule"), requests(example({"queue_state": "DISABLED"}), "rule")
    new["rule"]["state"] = "DISABLED"
    (tmp_path / "old").write_text(json.dumps(as_a_template(old)))
    outcome = run(as_a_template(new), "--before", str(tmp_path / "old"), "--offline")
    assert (outcome.hazards, len(outcome.notes)) == ([], 1)


def test_a_targeted_plan_is_silent_on_the_rest(world):
    file = as_a_file(GOOD, "schedule")
    world.apply(file)
    file["schedules"]["nightly"]["target"]["input"] = {**GOOD["job"], "JobQueue": "lacking"}
    assert "lacking, which does not exist" in str(world.plan(file).warnings)
    assert world.plan(targets=["jobQueues.main"]).warnings == ()


def test_verify_says_once_that_a_job_fits_nowhere(world):
    file = as_a_file(example({"resources": {"maxvCpus": 0}}), "machine")
    checks = world.deployment(file).verify().checks
    assert sum("maxvCpus 0" in one.reason for one in checks) == 1
