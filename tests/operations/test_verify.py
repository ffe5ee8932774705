import json

import pytest

from tests.operations.neighbours import (
    ALL_ENDPOINTS,
    make_instance_role,
    make_network,
    make_role,
    push,
    some_ami,
)
from tests.world import ENGINE, definition, environment, fargate, queue, submit_task, wait_then

IAM = "arn:aws:iam::123456789012:"
REGISTRY = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


def sound_stack(world):
    """Names one of everything, and all of it exists."""
    make_instance_role(world, inline=["ecs:Register*"], attached=["ecs:Poll", "ecs:DiscoverPollEndpoint"])
    world.ec2.create_key_pair(KeyName="ops")
    instances = {
        **make_network(world, endpoints=ALL_ENDPOINTS),
        "imageId": some_ami(world),
        "ec2KeyPair": "ops",
    }
    ecr = world.sandbox.client("ecr", region="eu-west-1")
    ecr.create_repository(repositoryName="team/align")
    push(ecr, "team/align", "amd64", "arm64")
    secret = world.secretsmanager.create_secret(Name="db", SecretString="hunter2")["ARN"]
    for name in ("/app/key", "flat"):
        world.ssm.put_parameter(Name=name, Value="hunter2", Type="SecureString")
    world.logs.create_log_group(logGroupName="/jobs")
    sources = [f"{secret}:password::", "/app/key", "arn:aws:ssm:us-east-1:123456789012:parameter/flat"]
    container = {
        "executionRoleArn": make_role(world, "task", "ecs-tasks"),
        "secrets": [{"name": f"S{index}", "valueFrom": source} for index, source in enumerate(sources)],
        "logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": "/jobs"}},
    }
    machine = {"roleArn": make_role(world, "flow", "states"), "definition": wait_then(submit_task("align"))}
    return {
        "stack": "s",
        "computeEnvironments": {"spot": environment(resources=instances)},
        "jobQueues": {"main": queue("spot")},
        "jobDefinitions": {"align": definition(f"{REGISTRY}/team/align:1", container=container)},
        "stateMachines": {"nightly": machine},
    }


def verdicts(world, stack, kind):
    checks = world.deployment(stack).verify().checks
    return [(check.status, check.reason) for check in checks if check.kind == kind]


def with_container(**fields):
    return {"stack": "s", "jobDefinitions": {"align": definition(container=fields)}}


def test_a_sound_stack_passes_without_a_write_or_a_secrets_value(world, cli):
    ran = cli("verify", stack=sound_stack(world))
    assert (ran.status, ran.writes) == (0, [])
    assert ran.out.endswith("19 ok, 0 failed, 0 skipped.\n")
    operations = {call.operation for call in world.sandbox.calls if call.caller == ENGINE}
    assert not operations & {"GetSecretValue", "GetParameter", "GetParameters"}


def test_everything_that_is_missing_fails_at_once(make_world, world, cli):
    stack = sound_stack(make_world())
    stack["computeEnvironments"]["spot"]["computeResources"]["imageId"] = "ami-0123456789abcdef0"
    ran = cli("verify", "--output", "json", stack=stack)
    assert (ran.status, ran.json["ok"]) == (1, False)
    checks = [
        check for check in ran.json["checks"] if check["kind"] not in ("quota", "instance types", "size")
    ]
    assert [check["status"] for check in checks] == ["failed"] * 12
    assert all(check["reason"].startswith("it does not exist") for check in checks)
    assert "used by jobDefinitions.align" in cli("verify").out


def test_what_is_denied_is_skipped_and_names_the_permission(world, cli):
    stack = sound_stack(world)
    services = ("iam", "ecr", "ec2", "ssm", "logs", "secretsmanager", "batch")
    world.sandbox.deny(*(f"{service}:*" for service in services), caller=ENGINE)
    ran = cli("verify", stack=stack)
    assert "iam:GetRole was denied" in ran.out
    assert ran.out.endswith("0 ok, 0 failed, 17 skipped.\n")
    assert (ran.status, ran.err.count("--skip iam:GetRole")) == (1, 1)
    assert cli("verify", "--skip", "iam:*").status == 1
    assert cli("verify", *(f"--skip={service}:*" for service in services)).status == 0


@pytest.mark.parametrize(
    ("service", "statement", "status", "reason"),
    [
        ("ec2", {}, "failed", "does not trust ecs-tasks.amazonaws.com"),
        ("ecs-tasks", {"Effect": "Deny"}, "failed", "does not trust"),
        ("ecs-tasks", {"Action": ["sts:TagSession"]}, "failed", "does not trust"),
        ("ecs-tasks", {"Condition": {"StringEquals": {"aws:SourceAccount": "1"}}}, "ok", "on conditions"),
    ],
)
def test_trust(world, service, statement, status, reason):
    role = make_role(world, "task", service, **statement)
    (found,) = verdicts(world, with_container(jobRoleArn=role), "role")
    assert found[0] == status
    assert reason in found[1]


def test_what_exists_and_still_would_not_work(world):
    world.iam.create_instance_profile(InstanceProfileName="ecsInstanceRole")
    network = {**make_network(world), "subnets": make_network(world)["subnets"]}
    stack = {"stack": "s", "computeEnvironments": {"spot": environment(resources=network)}}
    assert verdicts(world, stack, "instance profile") == [("failed", "it holds no role")]
    assert "different VPCs" in verdicts(world, stack, "network")[0][1]

    secret = world.secretsmanager.create_secret(Name="db", SecretString="x")["ARN"]
    world.secretsmanager.delete_secret(SecretId=secret)
    world.logs.create_log_group(logGroupName="/jobs-old")
    logs = {"logDriver": "awslogs", "options": {"awslogs-group": "/jobs"}}
    stack = with_container(
        executionRoleArn=IAM + "role/x", secrets=[{"name": "S", "valueFrom": secret}], logConfiguration=logs
    )
    assert verdicts(world, stack, "secret") == [("failed", "it is scheduled for deletion")]
    assert verdicts(world, stack, "log group") == [("failed", "it does not exist")]
    logs["options"]["awslogs-create-group"] = "true"
    assert verdicts(world, stack, "log group") == []


def test_what_cannot_be_checked_from_here_is_skipped(world):
    stack = with_container(jobRoleArn="arn:aws:iam::999999999999:role/x")
    assert verdicts(world, stack, "role") == [("skipped", "it is in another account, 999999999999")]
    assert verdicts(world, stack, "image") == [("skipped", "it is not in a private ECR registry")]


def test_a_name_that_is_a_secret_is_masked(world, cli):
    make_role(world, "hunter2", "ec2", path="/team/")
    world.ssm.put_parameter(Name="/role", Value=IAM + "role/hunter2", Type="SecureString")
    ran = cli("verify", stack=with_container(jobRoleArn="${{ ssm./role }}"))
    assert ran.status == 1
    assert "hunter2" not in ran.out + ran.err


def test_the_quota_counts_only_what_would_be_created(world):
    for index in range(49):
        world.batch.create_compute_environment(computeEnvironmentName=f"e{index}", **fargate())

    def stack(*names):
        return {"stack": "s", "computeEnvironments": {name: fargate() for name in names}}

    assert verdicts(world, stack("a", "b"), "quota") == [
        ("skipped", "49 in use and 2 to create, of 50: that fails, unless AWS has raised the quota")
    ]
    ((status, reason),) = verdicts(world, stack("a", "e0"), "quota")
    assert status == "ok"
    assert "none for a probe or a replacement" in reason


@pytest.mark.parametrize(
    ("region", "principal", "status"),
    [
        ("cn-north-1", "ec2.amazonaws.com.cn", "ok"),
        ("us-iso-east-1", "ec2.c2s.ic.gov", "ok"),
        ("us-east-1", "ec2.c2s.ic.gov", "failed"),
    ],
)
def test_a_role_may_trust_its_own_partitions_principal(world, region, principal, status):
    iam = world.sandbox.client("iam", region=region)
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": principal}}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    iam.create_role(RoleName="instance", AssumeRolePolicyDocument=document)
    iam.create_instance_profile(InstanceProfileName="ecsInstanceRole")
    iam.add_role_to_instance_profile(InstanceProfileName="ecsInstanceRole", RoleName="instance")
    stack = {"stack": "s", "region": region, "computeEnvironments": {"spot": environment()}}
    assert [found for found, _ in verdicts(world, stack, "instance profile")] == [status]
