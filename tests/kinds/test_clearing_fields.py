"""Taking a field out of the file converges, by requests that botocore's model allows."""

import pytest

from tests.sandbox.support import managed_instances
from tests.world import ENGINE, ROLE, environment, queue, template

WAIT = {"StartAt": "A", "States": {"A": {"Type": "Wait", "Seconds": 1, "End": True}}}
LOG_GROUP = {"cloudWatchLogsLogGroup": {"logGroupArn": "arn:aws:logs:us-east-1:123456789012:log-group:a:*"}}
TIME_LIMIT = {
    "reason": "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY",
    "state": "RUNNABLE",
    "maxTimeSeconds": 600,
    "action": "CANCEL",
}


def stack(pool=None, main=None, flow=None, fair=None):
    return {
        "stack": "s",
        "launchTemplates": {"worker": template()},
        "computeEnvironments": {"pool": pool or environment()},
        "jobQueues": {"main": queue("pool", **main or {})},
        "schedulingPolicies": {"fair": {"fairsharePolicy": fair or {}}},
        "stateMachines": {"flow": {"roleArn": ROLE, "definition": WAIT, **(flow or {})}},
    }


def managed(**resources):
    return stack({"type": "MANAGED", "computeResources": managed_instances(**resources)})


def too_small(shape, value, path):
    """botocore itself does not check the size of a map."""
    size = len(value) if isinstance(value, str | list | dict) else value
    if "min" in shape.metadata and size < shape.metadata["min"]:
        yield path
    if shape.type_name == "structure":
        for key, item in value.items():
            yield from too_small(shape.members[key], item, f"{path}.{key}")
    elif shape.type_name == "list":
        for item in value:
            yield from too_small(shape.member, item, path)


def assert_valid_writes(world):
    for call in world.sandbox.writes(ENGINE):
        model = world.sandbox.client(call.service).meta.service_model.operation_model(call.operation)
        assert list(too_small(model.input_shape, call.params, call.operation)) == []


def test_all_that_an_update_can_clear_is_cleared_in_place(world):
    resources = {
        "minvCpus": 2,
        "bidPercentage": 50,
        "imageId": "ami-1",
        "ec2KeyPair": "key",
        "ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": "ami-2"}],
        "tags": {"a": "1"},
        "scalingPolicy": {"minScaleDownDelayMinutes": 20},
    }
    insights = {"ecsSettings": {"containerInsights": "ENABLED"}}
    pool = environment({"launchTemplateName": "worker"}, resources=resources, **insights)
    flow = {
        "loggingConfiguration": {"level": "ALL", "destinations": [LOG_GROUP]},
        "tracingConfiguration": {"enabled": True},
        "encryptionConfiguration": {"type": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyId": "alias/a"},
    }
    fair = {"shareDecaySeconds": 60, "computeReservation": 1, "shareDistribution": [{"shareIdentifier": "a"}]}
    world.apply({**stack(pool, {"jobStateTimeLimitActions": [TIME_LIMIT]}, flow, fair), "tags": {"a": "1"}})
    assert {change.action for change in world.plan(stack()).changes} == {"update"}
    world.apply()
    assert_valid_writes(world)
    world.assert_converged()


def test_capacity_tags_change_in_place_but_go_only_with_their_environment(world):
    world.apply(managed(capacityTags={"a": "1", "b": "2"}))
    assert world.writes_of(lambda: world.apply(managed(capacityTags={"a": "1"}))) == [
        "UpdateComputeEnvironment"
    ]
    (change,) = world.plan(managed()).changes
    assert change.action == "replace"
    assert "an update cannot remove capacityTags" in " ".join(change.reasons)
    world.apply()
    (left,) = world.environments().values()
    assert "capacityTags" not in left["computeResources"]
    assert_valid_writes(world)
    world.assert_converged()


def test_the_sandbox_refuses_empty_capacity_tags(world):
    world.apply(managed(capacityTags={"a": "1"}))
    with pytest.raises(world.batch.exceptions.ClientException, match="between 1 and 50"):
        world.batch.update_compute_environment(
            computeEnvironment="pool", computeResources={"capacityTags": {}}
        )
