"""State machines with a customer's KMS key (SF18)."""

import pytest

from tests.sandbox.support import chain, refused, wait

KEY = "arn:aws:kms:us-east-1:123456789012:key/theirs"
ENCRYPTED = {"encryptionConfiguration": {"type": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyId": KEY}}


@pytest.fixture
def machine(aws):
    return aws.create_machine(chain(wait(600)), publish=True, **ENCRYPTED)


def test_a_denied_key_hides_definitions_and_data_but_not_metadata(aws, sandbox, machine):
    execution = aws.start(machine, {"private": 1})
    plain = aws.create_machine(chain(wait(1)), "plain")
    sandbox.deny_key(KEY, caller="test")
    for read, request in [
        (aws.states.describe_state_machine, {"stateMachineArn": machine}),
        (aws.states.describe_state_machine, {"stateMachineArn": f"{machine}:1"}),
        (aws.states.describe_state_machine_for_execution, {"executionArn": execution}),
        (aws.states.describe_execution, {"executionArn": execution}),
    ]:
        with pytest.raises(aws.states.exceptions.KmsAccessDeniedException, match="kms:Decrypt"):
            read(**request)
        reply = read(**request, includedData="METADATA_ONLY")
        assert (reply.get("definition", "{}"), reply.get("input")) == ("{}", None)
    with refused(KEY, "KmsAccessDeniedException"):
        aws.update_machine(machine, chain(wait(1)))
    assert aws.states.list_executions(stateMachineArn=machine)["executions"]
    assert "Wait" in aws.states.describe_state_machine(stateMachineArn=plain)["definition"]
    owner = sandbox.client("stepfunctions", caller="owner")
    assert "Wait" in owner.describe_state_machine(stateMachineArn=machine)["definition"]


def test_a_version_keeps_the_key_that_it_was_published_with(aws, sandbox, machine):
    aws.update_machine(machine, chain(wait(1)), encryptionConfiguration={"type": "AWS_OWNED_KEY"})
    sandbox.deny("kms:Decrypt")
    aws.states.describe_state_machine(stateMachineArn=machine)
    with refused(KEY, "KmsAccessDeniedException"):
        aws.states.describe_state_machine(stateMachineArn=f"{machine}:1")


def test_a_key_can_be_throttled_or_disabled(aws, sandbox, machine):
    sandbox.throttle_key(KEY, calls=2)
    for _ in range(2):
        with refused("Rate exceeded", "KmsThrottlingException"):
            aws.states.describe_state_machine(stateMachineArn=machine)
    aws.states.describe_state_machine(stateMachineArn=machine)
    sandbox.disable_key(KEY)
    with refused("disabled", "KmsInvalidStateException"):
        aws.states.describe_state_machine(stateMachineArn=machine)
    sandbox.allow_all()
    aws.states.describe_state_machine(stateMachineArn=machine)
