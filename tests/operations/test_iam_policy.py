import copy
import json
import re
from fnmatch import fnmatchcase

import pytest

from batchwright.sandbox.calls import is_write
from tests.cli.support import ROOT
from tests.kinds import test_canary
from tests.operations.calls_in_source import actions_in, actions_in_source
from tests.operations.neighbours import make_instance_role, make_network
from tests.operations.support import CLUSTER, chain
from tests.operations.test_verify import sound_stack
from tests.world import AT_ONCE, ENGINE, ROLE, definition, environment, pipeline, queue, rule, schedule

OF_A_STACK = ("plan", "apply", "verify", "run", "why", "import")
PURPOSES = (*OF_A_STACK, "cancel", "retry", "audit", "sweep", "check")
NEEDS_NO_PERMISSION = {"sts:GetCallerIdentity"}
OF_THE_PROVIDERS_OWN_CREDENTIALS = {"sts:AssumeRole"}
# AWS checks these on the way, though no such call is made (IA2).
IMPLIED = {
    *("iam:PassRole", "iam:CreateServiceLinkedRole", "kms:Decrypt", "s3:ListBucket", "ssm:GetParameters"),
    *("batch:SetCapacityTags", "states:PublishStateMachineVersion", "eks:DescribeCluster"),
    *(
        "eks:CreateAccessEntry",
        "eks:DeleteAccessEntry",
        "eks:DescribeAccessEntry",
        "eks:AssociateAccessPolicy",
    ),
}


def actions(policy):
    return {action for statement in policy["Statement"] for action in statement["Action"]}


def statements(policy):
    return {statement["Sid"]: statement for statement in policy["Statement"]}


def calls(world):
    return [
        call
        for call in world.sandbox.calls
        if call.caller == ENGINE and call.action not in NEEDS_NO_PERMISSION
    ]


def assert_allowed(world, action, *purposes):
    """Each call of `action` is allowed, on the ARN that it names if it names one."""
    policy = world.deployment().iam_policy(*purposes)
    before = len(calls(world))
    action()
    for call in calls(world)[before:]:
        patterns = [p for s in policy["Statement"] if call.action in s["Action"] for p in s["Resource"]]
        assert patterns, call.action
        arns = [
            value for value in call.params.values() if str(value).startswith("arn:") and ":iam:" not in value
        ]
        if "Bucket" in call.params:
            arns = [f"arn:aws:s3:::{call.params['Bucket']}/{call.params['Key']}"]
        for arn in arns:
            assert any(fnmatchcase(arn, pattern) for pattern in patterns), (call.action, arn)


def with_lookups(world, **top):
    world.s3.create_bucket(Bucket="ops")
    state = {"version": 4, "outputs": {"a": {"value": "a"}}}
    world.s3.put_object(Bucket="ops", Key="net.tfstate", Body=json.dumps(state).encode())
    world.ssm.put_parameter(Name="/b", Value="hunter2", Type="SecureString")
    template = {"Resources": {}, "Outputs": {"C": {"Value": "c"}}}
    world.cloudformation.create_stack(StackName="base", TemplateBody=json.dumps(template))
    stack = pipeline(lock="s3://ops/lock", retention=AT_ONCE, region="us-east-1", **top)
    stack["sources"] = {"tfstate": {"net": "s3://ops/net.tfstate"}}
    stack["outputs"] = {"all": "${{ tfstate.net.outputs.a }} ${{ ssm./b }} ${{ cloudformation.base.C }}"}
    return stack


def test_the_policies_hold_every_call_in_the_source_and_nothing_else(world, cli):
    generic = cli("iam-policy", *PURPOSES).json
    stack = with_lookups(world)
    stack["computeEnvironments"]["eks"] = environment(eksConfiguration=CLUSTER)
    granted = actions(generic) | actions(cli("iam-policy", *PURPOSES, stack=stack).json)
    needed = actions_in_source() - NEEDS_NO_PERMISSION - OF_THE_PROVIDERS_OWN_CREDENTIALS
    assert granted == needed | IMPLIED
    documented = set(re.findall(r"`([a-z0-9]+:[A-Z]\w+)`", (ROOT / "docs" / "iam.md").read_text()))
    assert IMPLIED - {action for action in IMPLIED if action.startswith("eks:")} <= documented
    assert documented <= granted | NEEDS_NO_PERMISSION | OF_THE_PROVIDERS_OWN_CREDENTIALS


def test_a_new_call_is_noticed():
    source = """
_STOP = "TerminateJob"
self._aws.items("sqs", "ListQueues", "QueueUrls")
Step("stop", _STOP, {})
replace(step, operation="CancelJob")
"""
    assert set(actions_in(source)) == {"sqs:ListQueues", "batch:TerminateJob", "batch:CancelJob"}
    with pytest.raises(AssertionError, match="not a literal"):
        set(actions_in('aws.call("batch", operation)'))


def test_a_whole_life_stays_within_the_policy_and_uses_all_of_it(world):
    stack = with_lookups(world, tags={"old": "1"})
    stack["schedulingPolicies"] = {"fair": {"fairsharePolicy": {}}}
    stack["jobQueues"]["shared"] = queue("spot", schedulingPolicyArn="fair")
    world.sandbox.client("events").put_rule(Name="daily", ScheduleExpression="rate(1 day)")
    target = {"Arn": world.machine_arn("other"), "RoleArn": ROLE}
    world.scheduler.create_schedule(
        Name="daily", ScheduleExpression="rate(1 day)", FlexibleTimeWindow={"Mode": "OFF"}, Target=target
    )
    world.pipes.create_pipe(
        Name="p", RoleArn=ROLE, Source="arn:aws:sqs:us-east-1:123456789012:q", Target=target["Arn"]
    )
    world.stepfunctions.create_state_machine(name="other", roleArn=ROLE, definition=json.dumps(chain()))
    world.deployment(stack)
    granted = actions(world.deployment().iam_policy("apply"))

    def plan_and_apply(stack):
        world.deployment(stack)
        assert_allowed(world, world.plan, "plan")
        assert_allowed(world, world.apply, "apply")

    stack["stateMachines"]["nightly"]["publish"] = True
    stack |= {"schedules": {"a": schedule()}, "rules": {"a": rule(), "b": rule(description="stays")}}
    stack["consumableResources"] = {"licence": {"totalQuantity": 1}}
    plan_and_apply(stack)
    routes = [{"stateMachineVersionArn": f"{world.machine_arn()}:1", "weight": 100}]
    alias = world.stepfunctions.create_state_machine_alias(name="prod", routingConfiguration=routes)
    world.submit(60)
    world.start()
    changed = {**copy.deepcopy(stack), **pipeline("busybox:2", "two"), "tags": {"new": "1"}}
    changed["jobQueues"], changed["outputs"] = stack["jobQueues"], stack["outputs"]
    changed["schedulingPolicies"]["fair"]["fairsharePolicy"] = {"shareDecaySeconds": 60}
    changed["stateMachines"]["nightly"]["publish"] = True
    del changed["rules"]["a"]
    changed["consumableResources"]["licence"]["totalQuantity"] = 2
    plan_and_apply(changed)
    world.stepfunctions.delete_state_machine_alias(stateMachineAliasArn=alias["stateMachineAliasArn"])
    deployment = world.deployment()
    for read in (
        deployment.status,
        deployment.outputs,
        deployment.history,
        lambda: deployment.revisions("align"),
    ):
        assert_allowed(world, read, "plan")
    assert_allowed(world, lambda: deployment.import_stack("pipeline"), "import")
    assert_allowed(world, lambda: deployment.run("align", queue="main", on_log=lambda line: None), "run")
    world.advance(3600)
    for write in (
        world.prune,
        lambda: deployment.rollback("align"),
        deployment.unlock,
        world.prune,
        world.start,
    ):
        assert_allowed(world, write, "apply")
    assert_allowed(world, lambda: deployment.destroy(force=True), "apply")

    unused = granted - IMPLIED - {call.action for call in calls(world)}
    # Only for queues of SageMaker jobs, for machines that pass their input to a job, and for a stuck job.
    assert unused - actions(deployment.iam_policy("why")) == {
        "batch:ListServiceJobs",
        "states:DescribeExecution",
        *("events:DescribeSubscriber", "lambda:ListAliases"),  # where there are subscribers, or old versions
        "cloudwatch:GetMetricStatistics",  # for Express machines
        "cloudformation:DescribeStackResources",  # and for --adopt
        "cloudformation:ListStackResources",
    }


@pytest.mark.parametrize("canary", ["smoke", None])
def test_a_failed_canary_or_probe_and_its_diagnosis_stay_within_the_policy(world, canary):
    make_instance_role(world, inline=["ecs:Poll"], attached=["ecs:Discover*"])
    network = make_network(world)
    world.deployment(test_canary.stack(canary=canary, **network))
    assert_allowed(world, world.apply, "apply")
    world.deployment(test_canary.stack(test_canary.DEAD, canary=canary, **network))
    assert_allowed(world, world.try_apply, "apply")
    assert {"batch:TerminateJob", "iam:GetRolePolicy"} <= {call.action for call in calls(world)}
    world.apply(test_canary.stack(test_canary.DEAD, canary=False, **network))
    job = world.submit()
    world.advance(900)
    deployment = world.deployment()
    assert_allowed(world, lambda: deployment.why(job), "why")
    assert_allowed(world, lambda: (deployment.status(), deployment.jobs()), "plan")


def test_verify_uses_exactly_its_policy(world):
    deployment = world.deployment(sound_stack(world))
    deployment.verify()
    assert {call.action for call in calls(world)} == actions(deployment.iam_policy("verify"))


@pytest.mark.parametrize("purpose", ["plan", "verify", "why", "import"])
def test_a_policy_for_reading_has_no_write(world, cli, purpose):
    for stack in (None, with_lookups(world)):
        granted = actions(cli("iam-policy", purpose, stack=stack).json) - {"kms:Decrypt"}
        assert [action for action in granted if is_write(action.partition(":")[2]) or "*" in action] == []


def test_the_policy_is_narrowed_to_the_file(world):
    policy = world.deployment(with_lookups(world, allowedAccounts=["123456789012"])).iam_policy("apply")
    found = statements(policy)
    instances = [f"arn:aws:iam::123456789012:{kind}/ecsInstanceRole" for kind in ("instance-profile", "role")]
    assert found["PassRoles"]["Resource"] == [*instances, ROLE]
    assert found["ReadParameters"]["Resource"] == ["arn:aws:ssm:us-east-1:123456789012:parameter/b"]
    assert found["Lock"]["Resource"] == ["arn:aws:s3:::ops/lock"]
    owned = {"StringLike": {"aws:ResourceTag/batchwright:stack": "pipeline"}}
    assert found["DeleteWhatTheStackOwns"]["Condition"] == owned
    assert [sid for sid, statement in found.items() if "*" in statement["Resource"]] == ["Read"]
    assert len(json.dumps(policy, separators=(",", ":"))) < 6144  # the limit of a managed policy
    assert list(statements(world.deployment(pipeline()).iam_policy("plan"))) == ["Read"]


def test_many_definitions_still_fit_in_a_policy(world):
    stack = {"stack": "s", "jobDefinitions": {f"etl-{number}": definition() for number in range(200)}}
    submit = statements(world.deployment(stack).iam_policy("run"))["Submit"]
    assert [arn for arn in submit["Resource"] if "definition" in arn] == [
        "arn:*:batch:*:*:job-definition/etl-*:*"
    ]


def test_a_role_that_is_a_secret_is_not_printed(world, cli):
    stack = with_lookups(world)
    stack["stateMachines"]["nightly"]["roleArn"] = "arn:aws:iam::123456789012:role/${{ ssm./b }}"
    ran = cli("iam-policy", "apply", stack=stack)
    assert "hunter2" not in ran.out
    assert "arn:aws:iam::*:role/*" in statements(ran.json)["PassRoles"]["Resource"]


def test_an_instance_profile_is_passed_with_its_role_and_its_path(world, cli):
    assert statements(cli("iam-policy", "apply").json)["PassRoles"]["Resource"] == [
        "arn:*:iam::*:instance-profile/*",
        "arn:*:iam::*:role/*",
    ]
    profile = "arn:aws:iam::123456789012:instance-profile/team/worker"
    stack = {"stack": "s", "computeEnvironments": {"a": environment(resources={"instanceRole": profile})}}
    assert statements(cli("iam-policy", "apply", stack=stack).json)["PassRoles"]["Resource"] == [
        "arn:*:iam::*:role/team/worker",
        "arn:*:iam::*:role/worker",
        profile,
    ]


@pytest.mark.parametrize(
    ("region", "partition", "local_principals"),
    [
        (None, "*", ["ec2.amazonaws.com.cn"]),
        ("eu-west-1", "aws", []),
        ("us-gov-west-1", "aws-us-gov", []),
        ("cn-north-1", "aws-cn", ["ec2.amazonaws.com.cn"]),
        ("us-iso-east-1", "aws-iso", ["ec2.c2s.ic.gov"]),
        ("us-isob-east-1", "aws-iso-b", ["ec2.sc2s.sgov.gov"]),
        ("eusc-de-east-1", "aws-eusc", ["ec2.amazonaws.eu"]),
    ],
)
def test_each_partition_has_its_arns_and_principals(cli, region, partition, local_principals):
    policy = cli("iam-policy", *OF_A_STACK, *(["--region", region] if region else [])).json
    arns = [arn for statement in policy["Statement"] for arn in statement["Resource"] if arn != "*"]
    assert {arn.split(":")[1] for arn in arns} == {partition}
    services = statements(policy)["PassRoles"]["Condition"]["StringEquals"]["iam:PassedToService"]
    assert [name for name in services if name.startswith("ec2.")] == ["ec2.amazonaws.com", *local_principals]
    assert len(json.dumps(policy, separators=(",", ":"))) < 6144


def test_pinned_images_need_only_their_digests(world):
    stack = {
        "stack": "s",
        "jobDefinitions": {"a": definition("123456789012.dkr.ecr.us-east-1.amazonaws.com/a:1")},
    }
    plain, pinned = (
        actions(world.deployment({**stack, "pinImages": on}).iam_policy("plan")) for on in (False, True)
    )
    assert pinned - plain == {"ecr:DescribeImages"}


@pytest.mark.parametrize(
    ("name", "arn"),
    [
        ("/amis/worker:3", ":parameter/amis/worker"),
        ("/aws/service/ecs/image_id", "::parameter/aws/service/ecs/image_id"),
        ("arn:aws:ssm:us-east-1:210987654321:parameter/ami:live", ":210987654321:parameter/ami"),
    ],
)
def test_ec2_may_read_the_parameter_that_a_template_names_as_its_image(world, name, arn):
    templates = {"worker": {"launchTemplateData": {"imageId": f"resolve:ssm:{name}"}}}
    world.file.write_text(json.dumps({"stack": "s", "launchTemplates": templates}))
    statement = statements(world.deployment().iam_policy("apply"))["ResolveImages"]
    assert statement["Action"] == ["ssm:GetParameters"]
    assert [resource.endswith(arn) for resource in statement["Resource"]] == [True]
