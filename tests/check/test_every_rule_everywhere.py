"""Each rule's bad example, in a file, in an account, and in a change of each other tool."""

import copy
import json
import re
from unittest.mock import patch

import pytest

from batchwright import BatchwrightError
from batchwright.findings import stacks
from batchwright.kinds.job_queue import fit
from batchwright.sandbox import Switches
from tests import world as stack
from tests.check import plans
from tests.check.test_pulumi import PREFIX, preview, step
from tests.cli.conftest import cli  # noqa: F401
from tests.cloudformation import resource
from tests.world import ROLE

SUBMIT = "arn:aws:scheduler:::aws-sdk:batch:submitJob"
POLICY = f"{plans.BATCH}:scheduling-policy/fair"
SERVICE_LINKED = "arn:aws:iam::123456789012:role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch"
GOOD = {
    "resources": {"instanceTypes": ["m6i"], "maxvCpus": 8},
    "environment_state": "ENABLED",
    "queue_state": "ENABLED",
    "policy": None,
    "disk": "/dev/xvda",
    "job": {"JobName": "nightly", "JobQueue": f"{plans.BATCH}:job-queue/main", "JobDefinition": "align"},
}
LARGE = {"ContainerOverrides": {"ResourceRequirements": [{"Type": "VCPU", "Value": "16"}]}}
# The rule, whether it is a hazard, words of its cause, and how the example differs from the good one.
OF_CALLERS = [
    ("submission-refused", True, "its name has", {"job": {"JobName": "load.daily"}}),
    ("submission-refused", True, "'latest' is no revision", {"job": {"JobDefinition": "align:latest"}}),
    ("submission-refused", True, "needs a share", {"policy": POLICY}),
    ("job-cannot-start", True, "maxvCpus 8", {"job": LARGE}),
    ("queue-disabled", True, "main, which is disabled", {"queue_state": "DISABLED"}),
]
GPUS = {"instanceTypes": ["g4dn.xlarge"], "ec2Configuration": [{"imageType": "ECS_AL2023"}]}
OF_CAPACITY = [
    ("queue-unusable", True, "spot is disabled", {"environment_state": "DISABLED"}),
    ("no-gpu-drivers", True, "no NVIDIA drivers", {"resources": GPUS}),
    ("unused-disk", False, "/dev/xvdcz", {"disk": "/dev/xvdcz"}),
    (
        "amazon-linux-2",
        False,
        "Amazon Linux 2",
        {"resources": {"ec2Configuration": [{"imageType": "ECS_AL2"}]}},
    ),
]
BURSTABLE = ("instance-type-refused", True, "t3.large", {"resources": {"instanceTypes": ["t3.large"]}})
CASES = [
    *((caller, *case) for case in OF_CALLERS for caller in ("machine", "schedule", "rule")),
    *(("machine", *case) for case in OF_CAPACITY),
]


def each(cases):
    return pytest.mark.parametrize(("caller", "rule", "is_hazard", "words", "edits"), cases, ids=str)


def example(edits):
    found = copy.deepcopy(GOOD)
    for key, value in edits.items():
        found[key] = found[key] | value if isinstance(value, dict) else value
    return found


def requests(given, caller):
    """By type, in the API's own words."""
    job, template = given["job"], {"launchTemplateName": "worker", "version": "1"}
    sent = {key: value for key, value in job.items() if not key.startswith("Job")}
    task = {**stack.submit_task("align"), "Parameters": job, "Retry": [{"ErrorEquals": ["States.ALL"]}]}
    parameters = {"jobName": job["JobName"], "jobDefinition": job["JobDefinition"]}
    target = {"id": "1", "arn": job["JobQueue"], "roleArn": ROLE, "batchParameters": parameters}
    callers = {
        "machine": {"roleArn": ROLE, "definition": json.dumps(stack.wait_then(task))},
        "schedule": stack.schedule(target={"arn": SUBMIT, "roleArn": ROLE, "input": json.dumps(job)}),
        "rule": stack.rule(targets=[target | {"input": json.dumps(sent)}]),
    }
    policy = {"schedulingPolicyArn": given["policy"]} if given["policy"] else {}
    disks = [{"deviceName": given["disk"], "ebs": {"volumeSize": 300}}]
    return {
        "template": {"launchTemplateData": {"blockDeviceMappings": disks}},
        "environment": stack.environment(
            template, resources=given["resources"], state=given["environment_state"]
        ),
        "queue": stack.queue("spot", state=given["queue_state"], **policy),
        "definition": stack.definition(type="container", schedulingPriority=1),
        caller: callers[caller],
    }


NAMES = {"template": "worker", "environment": "spot", "queue": "main", "definition": "align"}
SECTIONS = {"template": "launchTemplates", "environment": "computeEnvironments", "queue": "jobQueues"}
SECTIONS |= {
    "definition": "jobDefinitions",
    "machine": "stateMachines",
    "schedule": "schedules",
    "rule": "rules",
}


def as_a_file(given, caller):
    found = requests({**given, "job": {**given["job"], "JobQueue": "${{ jobQueues.main.arn }}"}}, caller)
    del found["environment"]["computeResources"]["launchTemplate"]["version"]
    sections = {SECTIONS[sort]: {NAMES.get(sort, "nightly"): request} for sort, request in found.items()}
    return {"stack": "s", "schedulingPolicies": {"fair": {"fairsharePolicy": {}}}, **sections}


def respelled(value, spell):
    if isinstance(value, dict):
        return {spell(key): respelled(item, spell) for key, item in value.items()}
    return [respelled(item, spell) for item in value] if isinstance(value, list) else value


def as_arguments(found):
    """Pulumi's. Terraform's are the same in snake case, with a list around each block."""
    found = copy.deepcopy(found)
    resources = found["environment"]["computeResources"]
    resources["maxVcpus"], resources["minVcpus"] = resources.pop("maxvCpus"), resources.pop("minvCpus")
    resources["ec2Configurations"] = resources.pop("ec2Configuration", [])
    found["template"] = found["template"]["launchTemplateData"]
    found["queue"]["computeEnvironmentOrders"] = found["queue"].pop("computeEnvironmentOrder")
    found["definition"]["containerProperties"] = json.dumps(found["definition"]["containerProperties"])
    if "rule" in found:
        (found["rule"],) = found["rule"]["targets"]
        found["rule"] |= {"rule": "nightly", "batchTarget": found["rule"].pop("batchParameters")}
    return {sort: {"name": NAMES.get(sort, "nightly"), **one} for sort, one in found.items()}


TERRAFORM = {"template": plans.TEMPLATE, "environment": plans.ENVIRONMENT, "queue": plans.QUEUE}
TERRAFORM |= {"definition": plans.DEFINITION, "machine": plans.MACHINE}
TERRAFORM |= {"schedule": "aws_scheduler_schedule.nightly", "rule": "aws_cloudwatch_event_target.nightly"}
PULUMI = {
    "template": "ec2/launchTemplate:LaunchTemplate",
    "environment": "batch/computeEnvironment:ComputeEnvironment",
    "queue": "batch/jobQueue:JobQueue",
    "definition": "batch/jobDefinition:JobDefinition",
    "machine": "sfn/stateMachine:StateMachine",
    "schedule": "scheduler/schedule:Schedule",
    "rule": "cloudwatch/eventTarget:EventTarget",
}
CLOUDFORMATION = {"template": "EC2::LaunchTemplate", "environment": "Batch::ComputeEnvironment"}
CLOUDFORMATION |= {"queue": "Batch::JobQueue", "definition": "Batch::JobDefinition", "rule": "Events::Rule"}
CLOUDFORMATION |= {"machine": "StepFunctions::StateMachine", "schedule": "Scheduler::Schedule"}


def in_terraform_s_words(value):
    if isinstance(value, list):
        return [in_terraform_s_words(item)[0] if isinstance(item, dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    singular = ("instanceTypes", "ec2Configurations", "computeEnvironmentOrders")
    keys = {key: re.sub("[A-Z]", r"_\g<0>", key[:-1] if key in singular else key).lower() for key in value}
    return [{keys[key]: in_terraform_s_words(item) for key, item in value.items()}]


def by_name(document):
    """These plans do not say which account they are for, so an ARN might be of another."""
    return json.loads(json.dumps(document).replace(GOOD["job"]["JobQueue"], "main"))


def as_a_plan(old, new):
    def change(sort):
        before, after = (side and in_terraform_s_words(as_arguments(side)[sort])[0] for side in (old, new))
        action = "create" if old is None else "no-op" if before == after else "update"
        return plans.change(TERRAFORM[sort], [action], before, after)

    return by_name(plans.plan(*map(change, new)))


def as_a_preview(old, new):
    def one(sort):
        before, after = (side and as_arguments(side)[sort] for side in (old, new))
        op = "create" if old is None else "same" if before == after else "update"
        return step(op, f"{PREFIX}aws:{PULUMI[sort]}::{sort}", before, after)

    return by_name(preview(*map(one, new)))


def as_a_template(found):
    resources = {}
    for sort, request in found.items():
        properties = respelled(request, lambda key: key[0].upper() + key[1:])
        if sort == "environment":
            properties["ReplaceComputeEnvironment"] = False
        if sort == "machine":
            properties["DefinitionString"] = properties.pop("Definition")
        name_field = CLOUDFORMATION[sort].partition("::")[2] + "Name" if sort in NAMES else "Name"
        resources[sort] = resource(
            CLOUDFORMATION[sort], **properties, **{name_field: NAMES.get(sort, "nightly")}
        )
    return by_name({"Resources": resources})


@pytest.fixture
def check(run, tmp_path):
    def check(tool, old, new):
        if tool != "cloudformation":
            return run({"terraform": as_a_plan, "pulumi": as_a_preview}[tool](old, new), "--offline")
        before = as_a_template(old) if old else {"Resources": {"Other": resource("SNS::Topic")}}
        (tmp_path / "old").write_text(json.dumps(before))
        return run(as_a_template(new), "--before", str(tmp_path / "old"), "--offline")

    return check


def reported(report, rule, is_hazard):
    return [one["cause"] for one in report["hazards" if is_hazard else "notes"] if one["rule"] == rule]


tools = pytest.mark.parametrize("tool", ["terraform", "pulumi", "cloudformation"])


@each(CASES)
def test_in_a_file_and_in_an_account(cli, world, caller, rule, is_hazard, words, edits):  # noqa: F811
    world.sandbox.switches = Switches(amazon_linux_2_blocked=False)
    deployment = world.deployment(as_a_file(example(edits), caller))
    assert [words in warning.cause for warning in deployment.validate()] == [True]
    assert [one.status for one in deployment.verify().checks if one.kind == rule] == [
        "failed" if is_hazard else "skipped"
    ]
    world.apply()
    world.advance(5)
    assert [words in cause for cause in reported(cli("audit", "--output", "json").json, rule, is_hazard)] == [
        True
    ]
    status = deployment.status()
    assert words in str(status.warnings)
    assert any(not one.healthy and rule in one.detail for one in status.resources) == is_hazard


@tools
@each([*CASES, ("machine", *BURSTABLE)])
def test_in_a_change_unless_it_was_wrong_before(check, tool, caller, rule, is_hazard, words, edits):
    good, bad = requests(GOOD, caller), requests(example(edits), caller)
    for old in (None, good):
        causes = reported(json.loads(check(tool, old, bad).out), rule, is_hazard)
        assert [words in cause for cause in causes] == [True]
    assert check(tool, bad, bad).is_silent


@pytest.mark.parametrize("caller", ["machine", "schedule", "rule"])
def test_the_good_example_is_quiet_everywhere(world, cli, check, caller):  # noqa: F811
    assert world.apply(as_a_file(GOOD, caller)).plan.warnings == ()
    assert (cli("audit").status, world.deployment().status().warnings) == (0, ())
    for tool in ("terraform", "pulumi", "cloudformation"):
        assert check(tool, None, requests(GOOD, caller)).is_silent


def test_a_file_with_an_instance_type_that_batch_refuses_is_not_deployed(world):
    with pytest.raises(BatchwrightError, match=r"batchwright.yaml:\d+: computeEnvironments.spot: .*t3.large"):
        world.apply(as_a_file(example(BURSTABLE[3]), "machine"))
    assert world.sandbox.writes() == []


def test_a_rule_cannot_have_another_region_s_queue(world):
    far = stack.rule()
    far["targets"][0]["arn"] = "arn:aws:batch:eu-north-1:123456789012:job-queue/main"
    file = as_a_file(GOOD, "rule") | {"rules": {"far": far}}
    assert "its queue is in eu-north-1" in str(world.deployment(file | {"region": "us-east-1"}).validate())
    assert "its queue is in eu-north-1" in str(world.plan(file).warnings)


def test_a_plan_holds_the_file_s_callers_to_queues_outside_it(world):
    world.apply({**as_a_file(example({"policy": POLICY}), "machine"), "stateMachines": {}})
    job = requests(GOOD, "schedule")["schedule"]
    plan = world.plan({"stack": "other", "jobQueues": {"own": stack.queue("spot")}, "schedules": {"a": job}})
    assert "needs a share" in str(plan.warnings)


def test_status_and_audit_agree_on_a_dead_revision_and_on_an_update(world, cli):  # noqa: F811
    world.apply(stack.pipeline())
    world.batch.update_compute_environment(computeEnvironment="spot", computeResources={"maxvCpus": 32})
    assert world.environments()["spot"]["status"] == "UPDATING"
    assert all(one.healthy for one in world.deployment().status().resources) and cli("audit").status == 0
    world.batch.register_job_definition(jobDefinitionName="align", **stack.definition())
    world.batch.deregister_job_definition(jobDefinition="align:1")
    unhealthy = [one.address for one in world.deployment().status().resources if not one.healthy]
    assert ("stateMachines.nightly" in unhealthy, cli("audit").status) == (True, 2)


@tools
def test_a_queue_cannot_gain_a_scheduling_policy(check, tool):
    outcome = check(tool, requests(GOOD, "machine"), requests(example({"policy": POLICY}), "machine"))
    assert "cannot gain a scheduling policy" in outcome.finding("update-refused")["cause"]


@tools
def test_an_environment_cannot_leave_its_service_role(check, tool):
    old, new = requests(GOOD, "machine"), requests(GOOD, "machine")
    old["environment"]["serviceRole"] = stack.CUSTOM_SERVICE_ROLE
    new["environment"]["serviceRole"] = SERVICE_LINKED
    assert "service-linked role" in check(tool, old, new).finding("update-refused")["cause"]


def test_disabling_a_queue_is_a_hazard_for_callers_outside_the_plan(world, online):
    world.apply(stack.pipeline())
    outcome = online(plans.plan(plans.update(plans.QUEUE, plans.queue(), state="DISABLED")))
    assert outcome.hazards == [("queue-disabled", "state machine nightly")]


def test_a_job_that_has_outlasted_the_update_policy_shows_that_it_is_too_short(world, online):
    world.apply(stack.pipeline())
    world.submit(48 * 3600)
    document = plans.plan(plans.rebuilt(update_policy=plans.update_policy(360)))
    assert online(document).hazards == []
    world.advance(24 * 3600)
    assert online(document).hazards == [("update-ends-jobs", plans.ENVIRONMENT)]


def test_a_policy_that_leaves_a_running_job_s_role(world, online):
    world.apply(stack.pipeline(jobDefinitions={"align": stack.definition(container={"jobRoleArn": ROLE})}))
    address, role = "aws_iam_role_policy_attachment.s3", {"role": ROLE.rpartition("/")[2]}
    detached = plans.delete(address, {**role, "policy_arn": "arn:aws:iam::aws:policy/One"})
    assert online(plans.plan(detached)).is_silent
    world.submit()
    assert online(plans.plan(detached)).hazards == [("dependency-deleted", address)]
    attached = plans.create(f"{address}2", {**role, "policy_arn": "arn:aws:iam::aws:policy/Other"})
    assert online(plans.plan(detached, attached)).notes == [("dependency-deleted", address)]


def test_the_advice_for_a_best_fit_environment_does_not_replace_it_under_its_queue(offline):
    best_fit = plans.environment(version="$Latest", resources={"allocation_strategy": "BEST_FIT"})
    outcome = offline(plans.plan(plans.new_user_data(), plans.same(plans.ENVIRONMENT, best_fit)))
    remedy = outcome.finding("template-not-applied")["remedy"]
    assert "second environment" in remedy and "latest_version" not in remedy


def test_the_advice_for_a_job_without_a_platform_in_a_fargate_stack(world):
    file = {"stack": "s", "computeEnvironments": {"f": stack.fargate()}, "jobQueues": {"q": stack.queue("f")}}
    (warning,) = world.deployment(file | {"jobDefinitions": {"a": stack.definition()}}).validate()
    assert "platformCapabilities: [FARGATE]" in warning.remedy


@pytest.mark.parametrize("policy", [None, POLICY])
def test_a_pipe_cannot_give_the_share_that_a_fair_share_queue_needs(world, cli, offline, policy):  # noqa: F811
    expected = [True] if policy else []
    world.apply({**as_a_file(example({"policy": policy}), "machine"), "stateMachines": {}})
    world.pipes.create_pipe(
        Name="feed",
        RoleArn=ROLE,
        Source="arn:aws:sqs:us-east-1:123456789012:q",
        Target=GOOD["job"]["JobQueue"],
        TargetParameters={"BatchJobParameters": {"JobName": "a", "JobDefinition": "align"}},
    )
    causes = reported(cli("audit", "--output", "json").json, "submission-refused", True)
    assert ["needs a share" in cause for cause in causes] == expected

    queue = plans.queue(scheduling_policy_arn=policy)
    parameters = [{"batch_job_parameters": [{"job_name": "a", "job_definition": "align"}]}]
    pipe = {"name": "feed", "target": queue["arn"], "target_parameters": parameters}
    outcome = offline(plans.plan(plans.same(plans.QUEUE, queue), plans.create("aws_pipes_pipe.feed", pipe)))
    causes = reported(json.loads(outcome.out), "submission-refused", True)
    assert ["needs a share" in cause for cause in causes] == expected


def test_a_plan_reads_the_file_s_callers_and_builds_its_region_once(world):
    with (
        patch.object(fit, "submissions", wraps=fit.submissions) as parse,
        patch.object(stacks, "_of_a_file", wraps=stacks._of_a_file) as build,
    ):
        world.plan(stack.pipeline())
    assert (parse.call_count, build.call_count) == (1, 1)


def test_a_terraform_target_is_in_its_provider_s_region_and_not_its_queue_s(offline):
    target = {"rule": "nightly", "arn": "arn:aws:batch:eu-north-1:123456789012:job-queue/main"}
    address = "aws_cloudwatch_event_target.nightly"
    document = plans.plan(plans.change(address, ["create"], None, target))
    document["configuration"] = {
        "provider_config": {"aws": {"expressions": {"region": {"constant_value": "us-east-1"}}}},
        "root_module": {"resources": [{"address": address, "provider_config_key": "aws"}]},
    }
    assert "its queue is in eu-north-1" in offline(document).finding("submission-refused")["cause"]
