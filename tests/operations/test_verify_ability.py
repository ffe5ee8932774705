"""`verify`: whether what exists can run the stack's jobs."""

import pytest

from tests.operations.neighbours import ALL_ENDPOINTS, make_instance_role, make_network, push, some_ami
from tests.operations.test_verify import verdicts, with_container
from tests.sandbox.support import sizes
from tests.world import ROLE, definition, environment, fargate, queue, submit_task, template, wait_then

IMAGE = "123456789012.dkr.ecr.us-east-1.amazonaws.com/align:1"


def stack_of(pool, job=None, **top):
    return {
        "stack": "s",
        "computeEnvironments": {"pool": pool},
        "jobQueues": {"main": queue("pool")},
        "jobDefinitions": {"align": job or definition()},
        **top,
    }


def serverless(image=IMAGE, **container):
    container = {"executionRoleArn": ROLE, "resourceRequirements": sizes(), **container}
    return definition(image, container=container, platformCapabilities=["FARGATE"])


def assert_verdict(world, stack, kind, status, words):
    ((found, reason),) = verdicts(world, stack, kind)
    assert (found, words in reason) == (status, True), reason


@pytest.mark.parametrize(
    ("network", "status", "words"),
    [
        ({"way_out": "nat"}, "ok", "NAT gateway"),
        ({"way_out": "internet", "is_public": True}, "ok", "public addresses"),
        ({"endpoints": ALL_ENDPOINTS}, "ok", "VPC endpoints"),
        ({"way_out": "peer"}, "skipped", "not followed"),
        ({"way_out": "internet"}, "failed", "no use without a public address"),
        ({"endpoints": ALL_ENDPOINTS[:-1]}, "failed", "cannot reach logs:"),
        ({}, "failed", "cannot reach ecs, ecs-agent, ecs-telemetry, ecr.api"),
    ],
)
def test_the_routes_of_instances(world, network, status, words):
    stack = stack_of(environment(resources=make_network(world, **network)), definition(IMAGE))
    assert_verdict(world, stack, "route", status, words)


def test_a_launch_template_may_give_an_address_or_a_proxy(world):
    pool = environment({"launchTemplateName": "worker"}, resources=make_network(world, "internet"))
    public = template()
    public["launchTemplateData"]["networkInterfaces"] = [{"deviceIndex": 0, "associatePublicIpAddress": True}]
    assert_verdict(world, stack_of(pool, launchTemplates={"worker": public}), "route", "ok", "public")
    assert_verdict(world, stack_of(pool), "route", "skipped", "not in the file")


def test_a_fargate_job_has_a_public_address_only_if_it_asks(world):
    pool = fargate(**make_network(world, "internet", is_public=True))
    assert_verdict(world, stack_of(pool, serverless()), "route", "failed", "assign public addresses")
    asks = serverless(networkConfiguration={"assignPublicIp": "ENABLED"})
    assert_verdict(world, stack_of(pool, asks), "route", "ok", "public addresses")


def test_endpoints_do_not_reach_a_public_registry(world):
    pool = fargate(**make_network(world, endpoints=ALL_ENDPOINTS))
    assert_verdict(world, stack_of(pool, serverless()), "route", "ok", "endpoints")
    assert_verdict(world, stack_of(pool, serverless("busybox")), "route", "failed", "the internet")


@pytest.mark.parametrize(
    ("policies", "status", "words"),
    [
        ({}, "failed", "attach AmazonEC2ContainerServiceforEC2Role"),
        ({"inline": ["ecs:Poll", "ecs:Discover*"]}, "failed", "allows ecs:RegisterContainerInstance, so"),
        ({"attached": ["ECS:*"]}, "ok", "join a cluster"),
    ],
)
def test_the_instance_role(world, policies, status, words):
    make_instance_role(world, **policies)
    assert_verdict(world, stack_of(environment()), "instance role", status, words)


def test_amis_and_key_pairs(world):
    stack = stack_of(environment(resources={"imageId": "ami-0123456789abcdef0", "ec2KeyPair": "gone"}))
    assert_verdict(world, stack, "AMI", "failed", "does not exist in this region")
    assert_verdict(world, stack, "key pair", "failed", "does not exist")
    stack = stack_of(environment(resources={"imageId": some_ami(world), "instanceTypes": ["m7g"]}))
    assert_verdict(
        world, stack, "architecture", "failed", "it is x86_64, and the instances of pool are arm64"
    )


@pytest.mark.parametrize(
    ("architectures", "status", "words"),
    [
        (["arm64"], "failed", "would run on x86_64"),
        (["amd64"], "ok", "x86_64"),
        ([], "skipped", "does not say"),
    ],
)
def test_the_architecture_of_an_image(world, architectures, status, words):
    world.ecr.create_repository(repositoryName="align")
    push(world.ecr, "align", *architectures)
    assert_verdict(world, stack_of(environment(), definition(IMAGE)), "architecture", status, words)


def test_sizes_that_only_ec2_knows(world):
    def asking(memory):
        job = definition(container={"resourceRequirements": sizes("4", memory)})
        return stack_of(environment(resources={"instanceTypes": ["g4dn.xlarge"]}), job)

    assert_verdict(world, asking("15000"), "size", "ok", "fits")
    assert_verdict(world, asking("16384"), "size", "failed", "leaves a job about 15,938 MiB")


def test_a_log_group_with_a_reserved_name(world):
    options = {"awslogs-group": "aws/batch/job", "awslogs-create-group": "true"}
    stack = with_container(logConfiguration={"logDriver": "awslogs", "options": options})
    assert_verdict(world, stack, "log group", "failed", "may begin with aws/")


def test_a_job_that_has_a_queue_with_a_route_does_not_fail_for_another(world):
    stack = stack_of(fargate(**make_network(world, "internet")), serverless())
    stack["computeEnvironments"]["inner"] = fargate(**make_network(world, "nat"))
    stack["jobQueues"]["inner"] = queue("inner")
    assert sorted(status for status, _ in verdicts(world, stack, "route")) == ["ok", "skipped"]
    for name, expected in (("inner", "ok"), ("main", "failed")):
        stack["stateMachines"] = {
            "flow": {"roleArn": ROLE, "definition": wait_then(submit_task("align", name))}
        }
        assert [status for status, _ in verdicts(world, stack, "route")] == [expected]
