"""Whatever botocore's shapes allow, and AWS accepts, converges in one apply."""

from random import Random

import botocore.session
import pytest

from batchwright import BatchwrightError
from tests.world import ENGINE, ROLE, definition, environment, template

# Free text that must have a form. Any other string is drawn from the shape alone.
FORMS = {
    "onExitCode": ["1", "13*"],
    "imagePullPolicy": ["Always", "Never"],
    "dnsPolicy": ["Default", "ClusterFirst", "ClusterFirstWithHostNet"],
    "platformVersion": ["LATEST", "1.4.0"],
    "imageType": ["ECS_AL2023", "ECS_AL2023_NVIDIA"],
    "operatingSystemFamily": ["LINUX"],
    "cpuArchitecture": ["X86_64", "ARM64"],
    "UserData": ["#!/bin/sh\necho é\n", "#cloud-config\npackages: [jq]", ""],
}
NUMBERS = {
    "attemptDurationSeconds": (60, 600),
    "sizeInGiB": (21, 30),
    "minScaleDownDelayMinutes": (0, 20),
    "attempts": (1, 3),
}
# The base of each flavour says what it is; these would turn it into another.
FIXED = {
    "nodeProperties",
    "eksProperties",
    "ecsProperties",
    "containerProperties",
    "platformCapabilities",
    "vcpus",
    "memory",
}
FIXED |= {
    "jobDefinitionName",
    "computeEnvironmentName",
    "LaunchTemplateName",
    "name",
    "type",
    "launchTemplate",
    "quotaSharePolicy",
}
FIXED |= {
    "eksConfiguration",
    "managedInstancesProvider",
    "capacityTags",
    "unmanagedvCpus",
    "batchImageStatus",
    "desiredvCpus",
}
FIXED |= {"DryRun", "ClientToken", "TagSpecifications", "Operator"}

CONTAINER = definition()["containerProperties"]
SMALL = [{"type": "VCPU", "value": "0.25"}, {"type": "MEMORY", "value": "512"}]
POD = {
    "containers": [{"name": "main", "image": "a", "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}]
}
RANGES = [{"targetNodes": "0:", "container": CONTAINER}]
REGISTER = ("jobDefinitions", "batch", "RegisterJobDefinition")
FLAVOURS = {
    "container": (*REGISTER, definition()),
    "fargate": (
        *REGISTER,
        definition(
            container={"resourceRequirements": SMALL, "executionRoleArn": ROLE},
            platformCapabilities=["FARGATE"],
        ),
    ),
    "ecs": (
        *REGISTER,
        {"ecsProperties": {"taskProperties": [{"containers": [{**CONTAINER, "name": "main"}]}]}},
    ),
    "eks": (*REGISTER, {"eksProperties": {"podProperties": POD}}),
    "multi-node": (
        *REGISTER,
        {"nodeProperties": {"numNodes": 2, "mainNode": 0, "nodeRangeProperties": RANGES}},
    ),
    "environment": ("computeEnvironments", "batch", "CreateComputeEnvironment", environment()),
    "policy": ("schedulingPolicies", "batch", "CreateSchedulingPolicy", {"fairsharePolicy": {}}),
    "template": (
        "launchTemplates",
        "ec2",
        "CreateLaunchTemplate",
        {"LaunchTemplateData": {"UserData": template()["launchTemplateData"]["userData"]}},
    ),
}


def draw(random, shape, name, depth):
    kind = shape.type_name
    if kind == "structure":
        chosen = [key for key in shape.members if key in shape.required_members or random.random() < 0.6]
        return {
            key: draw(random, shape.members[key], key, depth + 1)
            for key in chosen
            if depth < 5 or key in shape.required_members
        }
    if kind == "list":
        return [draw(random, shape.member, name, depth + 1) for _ in range(random.randint(0, 2))]
    if kind == "map":
        return {f"key{number}": f"value{random.randint(0, 3)}" for number in range(random.randint(0, 2))}
    if kind == "boolean":
        return random.random() < 0.5
    if kind in ("integer", "long"):
        return random.choice(NUMBERS.get(name, (0, 1, 7)))
    if kind in ("float", "double"):
        return random.choice((0.1, 1.0, 2.5))
    if kind == "timestamp":
        return "2030-01-01T00:00:00Z"
    if name.endswith(("Role", "RoleArn")):
        return ROLE
    return random.choice(
        shape.enum or FORMS.get(name) or [f"{name}{random.randint(0, 99)}", *[""] * (name == "value")]
    )


def extend(random, base, shape):
    """The base, with optional fields drawn at every depth."""
    if isinstance(base, list):
        return [extend(random, item, shape.member) for item in base]
    if shape.type_name != "structure":
        return base
    kept = {key: extend(random, value, shape.members[key]) for key, value in base.items()}
    free = [key for key in shape.members if key not in base and key not in FIXED]
    return kept | {key: draw(random, shape.members[key], key, 0) for key in free if random.random() < 0.2}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_it_converges_from_whatever_was_there_before(world, flavour):
    section, service, operation, base = FLAVOURS[flavour]
    shape = botocore.session.get_session().get_service_model(service).operation_model(operation).input_shape
    random, converged = Random(flavour), 0
    for _ in range(400):
        request = extend(random, base, shape)
        try:
            result = world.try_apply(
                {"stack": "s", "retention": {"keep": "all"}, section: {"thing": request}}
            )
        except BatchwrightError:
            continue  # not valid
        if not result.ok:
            assert any(call.error == "ClientException" for call in world.sandbox.writes(ENGINE)[-3:]), (
                result.failures
            )
            continue  # not valid, by a rule that needs AWS
        assert not [warning for warning in result.warnings if "what was sent" in warning.cause]
        assert world.plan().changes == (), request
        converged += 1
        if converged == 30:
            break
    assert converged == 30
