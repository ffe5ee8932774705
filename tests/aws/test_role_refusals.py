"""A write that is refused because of a role that it names, or of an action other than its own (IA4)."""

from datetime import timedelta

import pytest

from batchwright.sandbox import AwsError
from tests.world import CUSTOM_SERVICE_ROLE, ENGINE, ROLE, environment, pipeline

MANAGED_RULE = f"'{ROLE}' is not authorized to create managed-rule."
LOGS = "The state machine IAM Role is not authorized to access the Log Destination"
TRUST = (
    "Neither the global service principal states.amazonaws.com, nor the regional one is authorized to "
    "assume the provided role."
)
CALLER = "User: arn:aws:sts::123456789012:assumed-role/deployer/ci is not authorized to perform:"


def refuse(world, operation, message, seconds=float("inf"), code="AccessDeniedException"):
    """Returns the times of the calls that were refused."""
    times = []

    def callback(call):
        if call.operation == operation and (not times or (call.time - times[0]).total_seconds() < seconds):
            times.append(call.time)
            raise AwsError(code, message)

    world.sandbox.before_call.append(callback)
    return times


def only_failure(world, stack):
    (failure,) = [one for one in world.try_apply(stack).failures if "Could not" in one.cause]
    return failure


@pytest.mark.parametrize("message", [MANAGED_RULE, LOGS, TRUST])
def test_an_apply_outlasts_the_propagation_of_a_role(world, message):
    refuse(world, "CreateStateMachine", message, seconds=100)
    world.apply(pipeline())
    assert [call.performed for call in world.sandbox.writes(ENGINE) if "Machine" in call.operation][-1]
    world.assert_converged()


@pytest.mark.parametrize(
    ("message", "need"),
    [(MANAGED_RULE, "events:PutRule"), (LOGS, "logs:CreateLogDelivery"), (TRUST, "trust policy")],
)
def test_after_two_minutes_the_role_and_its_need_are_named(world, message, need):
    times = refuse(world, "CreateStateMachine", message)
    failure = only_failure(world, pipeline())
    assert timedelta(minutes=2) <= times[-1] - times[0] < timedelta(minutes=2.5)
    assert ROLE in failure.remedy
    assert need in failure.remedy
    assert "these credentials" not in failure.remedy


@pytest.mark.parametrize(("message", "role"), [(MANAGED_RULE, ROLE), (LOGS, "the state machine's roleArn")])
def test_an_update_names_the_role_that_it_does_not_send(world, message, role):
    world.apply(pipeline())
    refuse(world, "UpdateStateMachine", message)
    assert role in only_failure(world, pipeline("busybox:2")).remedy


@pytest.mark.parametrize(
    ("who", "what", "need"),
    [
        ("batch.amazonaws.com", f"sts:AssumeRole on resource: {CUSTOM_SERVICE_ROLE}", "batch.amazonaws.com"),
        ("arn:aws:sts::123456789012:assumed-role/BatchServiceRole/aws-batch", "ecs:ListClusters", "ecs:List"),
    ],
)
def test_batchs_refusals_of_a_role_are_treated_alike(world, who, what, need):
    message = f"User: {who} is not authorized to perform: {what}"
    times = refuse(world, "CreateComputeEnvironment", message, code="ClientException")
    stack = {"stack": "s", "computeEnvironments": {"a": environment(serviceRole=CUSTOM_SERVICE_ROLE)}}
    remedy = only_failure(world, stack).remedy
    assert CUSTOM_SERVICE_ROLE in remedy
    assert need in remedy
    assert times[-1] - times[0] >= timedelta(minutes=2)


@pytest.mark.parametrize(
    ("lack", "permission"),
    [
        (f"iam:PassRole on resource: {ROLE} because no policy allows it", f"iam:PassRole on {ROLE}"),
        ("states:TagResource", "states:TagResource"),
        ("states:CreateStateMachine on resource: x", "states:CreateStateMachine"),
    ],
)
def test_what_the_caller_lacks_is_named_at_once(world, lack, permission):
    times = refuse(world, "CreateStateMachine", f"{CALLER} {lack}")
    assert only_failure(world, pipeline()).remedy == f"Allow {permission} for these credentials."
    assert len(times) == 1
