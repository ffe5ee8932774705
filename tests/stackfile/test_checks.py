"""The offline rules: each case changes one thing in a valid request."""

import copy

import pytest

from batchwright.kinds.checks import check_resource
from batchwright.kinds.registry import KINDS
from batchwright.model.desired import Resource
from batchwright.model.values import UNKNOWN, Address, Kind
from tests.stackfile.support import ROLE


def sizes(vcpu, memory):
    return [{"type": "VCPU", "value": vcpu}, {"type": "MEMORY", "value": memory}]


BOX = {"image": "busybox", "resourceRequirements": sizes("1", "2048")}
NETWORK = {"maxvCpus": 8, "subnets": ["subnet-1"], "securityGroupIds": ["sg-a"]}
RETRY = [{"ErrorEquals": ["States.ALL"]}]
TASK = {"Resource": "arn:aws:states:::batch:submitJob.sync", "Retry": RETRY, "End": True}
NODES = {"numNodes": 4, "mainNode": 0, "nodeRangeProperties": [{"targetNodes": "0:", "container": BOX}]}
VALID = {
    "ec2": (Kind.JOB_DEFINITION, {"type": "container", "containerProperties": BOX}),
    "fargate": (
        Kind.JOB_DEFINITION,
        {
            "type": "container",
            "platformCapabilities": ["FARGATE"],
            "containerProperties": BOX | {"executionRoleArn": "role"},
        },
    ),
    "ecs": (
        Kind.JOB_DEFINITION,
        {"type": "container", "ecsProperties": {"taskProperties": [{"containers": [BOX]}]}},
    ),
    "eks": (
        Kind.JOB_DEFINITION,
        {"type": "container", "eksProperties": {"podProperties": {"containers": [{"image": "x"}]}}},
    ),
    "nodes": (Kind.JOB_DEFINITION, {"type": "multinode", "nodeProperties": NODES}),
    "instances": (
        Kind.COMPUTE_ENVIRONMENT,
        {
            "type": "MANAGED",
            "computeResources": NETWORK
            | {"type": "EC2", "instanceRole": "r", "instanceTypes": ["m6i", "g4dn"]},
        },
    ),
    "serverless": (
        Kind.COMPUTE_ENVIRONMENT,
        {"type": "MANAGED", "computeResources": NETWORK | {"type": "FARGATE"}},
    ),
    "queue": (
        Kind.JOB_QUEUE,
        {"priority": 1, "computeEnvironmentOrder": [{"order": 1, "computeEnvironment": "e"}]},
    ),
    "policy": (
        Kind.SCHEDULING_POLICY,
        {"fairsharePolicy": {"shareDistribution": [{"shareIdentifier": "a*"}]}},
    ),
    "template": (Kind.LAUNCH_TEMPLATE, {"LaunchTemplateData": {"UserData": "#!/bin/sh\necho ${HOME}"}}),
    "machine": (Kind.STATE_MACHINE, {"roleArn": ROLE, "definition": {"StartAt": "a", "States": {"a": TASK}}}),
}
C, R = "containerProperties.", "computeResources."
SECRET_ARN = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf"
WAIT = "definition.States.a."
ERRORS = [
    ("ec2", C + "image", "x" * 5000, "too long for a name"),
    ("ec2", C + "image", "REPLACE_IMAGE_URI", "unfilled placeholder"),
    ("ec2", C + "image", "registry.example.com/__IMAGE__:1", "unfilled placeholder"),
    ("ec2", C + "jobRoleArn", "arn:aws:iam::ACCOUNT_ID:role/x", "unfilled placeholder"),
    ("ec2", C + "jobRoleArn", "REPLACE_WITH_ROLE_ARN", "unfilled placeholder"),
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": "/${STAGE}/key"}], "unfilled placeholder"),
    ("queue", "schedulingPolicyArn", "TODO", "unfilled placeholder"),
    ("machine", WAIT + "TimeoutSeconds", "30s", "must be a number"),
    ("machine", WAIT + "End", "yes", "must be true or false"),
    (
        "policy",
        "fairsharePolicy.shareDistribution",
        [{"shareIdentifier": s} for s in ("b", "a", "b*")],
        "'b*' and 'b'",
    ),
    ("ec2", "jobDefinitionName", "a b", "not a valid job definition name"),
    ("ec2", "jobDefinitionName", "${NAME}", "unfilled placeholder"),
    ("ec2", "containerProperties", None, "needs containerProperties"),
    ("ec2", "nodeProperties", NODES, "together"),
    ("ec2", "retryStrategy", {"attempts": 11}, "nearest valid value is 10"),
    ("ec2", "retryStrategy", {"evaluateOnExit": [{"action": "EXIT"}]}, "needs `attempts`"),
    ("ec2", "schedulingPriority", 10000, "from 0 to 9999"),
    ("ec2", C + "image", "", "needs `image`"),
    ("ec2", C + "image", "<account>.dkr.ecr/x", "unfilled placeholder"),
    ("ec2", C + "image", "busybox\0", "U+0000"),
    ("ec2", C + "jobRoleArn", "arn:aws:iam::[account_id]:role/x", "unfilled placeholder"),
    ("ec2", C + "command", ["x" * 25000], "AWS allows 24,576"),
    ("ec2", C + "resourceRequirements", sizes("0.5", "128"), "nearest valid value is 1"),
    ("ec2", C + "resourceRequirements", sizes("1", "4GiB"), "Write it in MiB: 4096"),
    ("ec2", C + "ephemeralStorage", {"sizeInGiB": 30}, "not allowed on EC2"),
    ("fargate", C + "resourceRequirements", sizes("1", "4000"), "nearest valid value is 4096"),
    ("fargate", C + "resourceRequirements", sizes("1", "16384"), "More memory needs 2 vCPU"),
    ("fargate", C + "resourceRequirements", sizes("3", "8192"), "nearest valid value is 4"),
    ("fargate", C + "resourceRequirements", [], "needs VCPU and MEMORY"),
    ("fargate", C + "executionRoleArn", None, "needs `executionRoleArn`"),
    ("fargate", C + "privileged", True, "not allowed on Fargate"),
    ("fargate", C + "ephemeralStorage", {"sizeInGiB": 20}, "from 21 to 200"),
    (
        "fargate",
        C + "runtimePlatform",
        {"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE", "cpuArchitecture": "ARM64"},
        "X86_64",
    ),
    ("ecs", "ecsProperties.taskProperties", [{"containers": [BOX] * 11}], "AWS allows 10"),
    ("eks", "propagateTags", True, "with eksProperties"),
    ("nodes", "nodeProperties.mainNode", 4, "from 0 to 3"),
    (
        "nodes",
        "nodeProperties.nodeRangeProperties",
        [{"targetNodes": ":1"}, {"targetNodes": "3"}],
        "covers node 2",
    ),
    ("nodes", "platformCapabilities", ["FARGATE"], "do not run on FARGATE"),
    ("instances", "serviceRole", "AWSServiceRoleForBatch", "Remove serviceRole"),
    ("instances", "computeResources", None, "needs `computeResources`"),
    ("instances", R + "type", "SPOT", "needs `spotIamFleetRole`"),
    ("instances", R + "instanceTypes", ["m6i", "c7gd.large"], "mixes ARM with x86"),
    ("instances", R + "minvCpus", 9, "above maxvCpus"),
    ("instances", R + "subnets", ["subnet-xxxxxxxx"], "unfilled placeholder"),
    ("instances", R + "securityGroupIds", [], "needs `securityGroupIds`"),
    ("instances", R + "launchTemplate", {"launchTemplateId": "a", "launchTemplateName": "b"}, "never both"),
    (
        "instances",
        R + "launchTemplate",
        {"overrides": [{"launchTemplateId": "a", "targetInstanceTypes": ["c5"]}]},
        "not among",
    ),
    ("serverless", R + "minvCpus", 0, "not allowed on Fargate"),
    ("serverless", R + "subnets", ["s"] * 17, "AWS allows 16"),
    (
        "queue",
        "computeEnvironmentOrder",
        [{"order": 1, "computeEnvironment": e} for e in "ab"],
        "order '1' twice",
    ),
    ("queue", "schedulingPolicyArn", "fair", "neither an ARN"),
    ("queue", "jobStateTimeLimitActions", [{"maxTimeSeconds": 60}], "nearest valid value is 600"),
    ("policy", "fairsharePolicy.computeReservation", 100, "from 0 to 99"),
    (
        "policy",
        "fairsharePolicy.shareDistribution",
        [{"shareIdentifier": "a*"}, {"shareIdentifier": "ab"}],
        "overlap",
    ),
    ("template", "LaunchTemplateName", "ab", "3 to 128"),
    ("template", "LaunchTemplateData.UserData", "#!" + "x" * 16200, "16 KB"),
    ("machine", "name", "x" * 81, "1 to 80"),
    ("machine", "type", "EXPRESS", "cannot wait"),
    ("machine", "definition.Comment", "x" * 2**20, "AWS allows 1,048,576"),
]
WARNINGS = [
    ("ec2", C + "environment", [{"name": "AWS_BATCH_X", "value": "1"}], "reserved prefix"),
    ("ec2", C + "mountPoints", [{"sourceVolume": "v"}], "no volume 'v'"),
    ("instances", R + "instanceRole", ROLE, "instance profile"),
    (
        "queue",
        "computeEnvironmentOrder",
        [{"order": n, "computeEnvironment": f"e{n}"} for n in range(4)],
        "AWS allows 3",
    ),
    ("ec2", "jobDefinitionName", "REPLACE_ME", "looks like an unfilled"),
    ("ec2", C + "image", "changeme", "looks like an unfilled"),
    ("ec2", C + "image", "app:IMAGE_TAG", "looks like an unfilled"),
    ("ec2", C + "image", "ACCOUNT_ID.dkr.ecr.eu-west-1.amazonaws.com/app", "looks like an unfilled"),
    ("ec2", C + "image", "IMAGE_URI", "cannot be pulled"),
    ("ec2", C + "jobRoleArn", "arn:aws:iam::123456789012:role/YOUR_ROLE", "looks like an unfilled"),
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": f"{SECRET_ARN}:api key::"}], "white space"),
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": f"{SECRET_ARN}:hosts[a]::"}], "looks like"),
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": "/a"}] * 2, "twice"),
    ("ec2", C + "volumes", [{"name": "v"}] * 2, "twice"),
    ("instances", R + "ec2KeyPair", "ops [old]", "looks like an unfilled"),
    ("queue", "computeEnvironmentOrder", [{"order": -1, "computeEnvironment": "e"}], "negative order"),
    ("template", "LaunchTemplateData.InstanceMarketOptions", {"MarketType": "spot"}, "type to SPOT"),
    ("template", "LaunchTemplateData.DisableApiTermination", True, "Remove it"),
    ("machine", WAIT + "Parameters", {"JobQueue": "REPLACE_ME"}, "looks like an unfilled"),
    ("machine", WAIT + "Parameters", {"ArrayProperties": {"Size": "many"}}, "must be a number"),
    ("ec2", C + "environment", [{"name": "A", "value": ""}], "AWS drops empty variables"),
    ("ec2", C + "memory", 128, "mixed with resourceRequirements"),
    ("fargate", C + "ulimits", [{"name": "nofile"}], "do not apply"),
    ("template", "LaunchTemplateData.InstanceType", "m5.large", "Batch ignores"),
    ("template", "LaunchTemplateData.UserData", "echo hi", "#!/bin/bash"),
    ("machine", "definition.States.a.Retry", None, "has no Retry"),
]
ACCEPTED = [
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": "/live/invoices/ACCOUNT_ID"}]),
    ("ec2", C + "secrets", [{"name": "A", "valueFrom": f"{SECRET_ARN}:AWS_ACCOUNT_ID::"}]),
    ("ec2", C + "image", "Registry.example.com:5000/search-replace/exchange-meter:RC1"),
    ("ec2", "jobDefinitionName", "load-ACCOUNT_ID"),
    ("template", "LaunchTemplateData.InstanceMarketOptions", {"MarketType": "capacity-block"}),
    ("machine", WAIT + "TimeoutSeconds", "{% $states.input.limit %}"),
    ("machine", WAIT + "Parameters", {"Parameters": {"Seconds": "soon"}}),
    ("ec2", C + "command", ["echo", "${HOME}", "<in>"]),
    ("ec2", C + "image", "123456789012.dkr.ecr.eu-west-1.amazonaws.com/your-app@sha256:ab"),
    ("ec2", C + "networkConfiguration", {}),
    ("fargate", C + "resourceRequirements", sizes(".25", "512")),
    ("fargate", C + "privileged", False),
    (
        "instances",
        "serviceRole",
        "arn:aws:iam::123456789012:role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch",
    ),
    ("serverless", R + "instanceTypes", []),
    ("instances", R + "ec2Configuration", [{"imageType": "ECS_AL2023"}]),
    ("instances", R + "ec2Configuration", [{"imageType": "ECS_AL2", "imageIdOverride": "ami-1"}]),
]


def findings(base, path=(), value=None, tags=None):
    kind, request = copy.deepcopy(VALID[base])
    request[KINDS[kind].name_field] = "name"
    if steps := path.split(".") if isinstance(path, str) else path:
        parent = request
        for step in steps[:-1]:
            parent = parent[step]
        parent[steps[-1]] = value
    return check_resource(Resource(Address(kind, "key"), "name", request, tags or {}))


def paths(value):
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (step,)
            yield from ((step, *rest) for rest in paths(inner))


@pytest.mark.parametrize("case", ERRORS + WARNINGS, ids=lambda case: f"{case[0]}-{case[3]}")
def test_each_rule(case):
    (finding,) = findings(*case[:3])
    assert case[3] in f"{finding.cause}. {finding.remedy}"
    assert finding.is_warning == (case in WARNINGS)


@pytest.mark.parametrize(("base", "path", "value"), ACCEPTED)
def test_what_aws_accepts_passes(base, path, value):
    assert findings(base, path, value) == []


@pytest.mark.parametrize("base", VALID)
def test_a_valid_request_passes_whichever_part_is_unknown(base):
    for path in [(), *paths(VALID[base][1])]:
        assert findings(base, path, UNKNOWN) == [], path


@pytest.mark.parametrize(("base", "most"), [("ec2", 46), ("instances", 43), ("queue", 47)])
def test_tags_leave_room_for_batchwrights_own(base, most):
    assert findings(base, tags={str(n): "" for n in range(most)}) == []
    (finding,) = findings(base, tags={str(n): "" for n in range(most + 1)})
    assert finding.remedy == f"Keep at most {most}."


@pytest.mark.parametrize(
    "tags", [{"batchwright:stack": "x"}, {"AWS:x": "x"}, {"k" * 129: ""}, {"k": "v" * 257}]
)
def test_bad_tags(tags):
    (finding,) = findings("queue", tags=tags)
    assert (finding.path, finding.is_warning) == (("tags", *tags), False)
