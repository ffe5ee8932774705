"""A secret is masked where it stands, and the words around it are left alone."""

import json

import pytest

from batchwright.model.masking import MASK, holds_secret, redact
from tests.world import definition


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("a", "created a revision, which is not a change"),
        ("1", "register align:1 in us-east-1; 1 job waits on Retry[1]"),
        ("512", "account 151234"),
        ("sit", f"image: {MASK}"),
        ("sensitive", f"image: {MASK}"),
        ("register", "deregistered"),
        ("job", "the job definition"),
    ],
)
def test_other_words_are_left_alone(secret, text):
    assert redact(text, [secret]) == text


@pytest.mark.parametrize(
    "secret", ["a", "1", "42", "job", "x7", "4821", "hunter", "pass word", "s3cr3t-t0ken"]
)
@pytest.mark.parametrize(
    "text",
    [
        *("{}", "bad input '{}' here", 'in {{"k":"{}"}}', "KEY={} is wrong", "Value {} for type VCPU"),
        *(
            "Provided name {} is odd",
            "is invalid: {}",
            "Exception : {}, RequestId: x",
            "at least 60, not {}.",
        ),
        "one of [{}]",
    ],
)
def test_a_quoted_value_is_masked(secret, text):
    assert redact(text.format(secret), [secret]) == text.format(MASK)


@pytest.mark.parametrize("text", ["x\\n{}", "x%20{}", "db_{}_1", "user:{}@host"])
def test_a_word_is_masked_beside_escapes_and_punctuation(text):
    assert redact(text.format("hunter"), ["hunter"]) == text.format(MASK)


def test_a_value_holds_a_short_secret_only_as_itself():
    assert holds_secret(["x", 1], ["1"])
    assert not holds_secret(["container", "job-definition/align:1"], ["a", "1"])


def store(world, value):
    world.ssm.put_parameter(Name="/s", Value=value, Type="SecureString", Overwrite=True)


def test_a_secret_document_with_short_values(world):
    stack = {
        "stack": "s",
        "jobDefinitions": {"align": {"containerProperties": "${{ ssm./s }}"}},
        "outputs": {"arn": "${{ jobDefinitions.align.arn }}"},
    }
    store(world, json.dumps({"image": "private:7", "command": ["a"], "vcpus": 1, "memory": 512}))
    plan = world.plan(stack)
    shown = {item.path: item.after for item in plan.changes[0].differences}
    assert shown.pop("type") == "container"
    assert {value for path, value in shown.items() if path.startswith("containerProperties")} == {MASK}
    result = world.apply()
    assert MASK not in repr((result.done, result.outputs, plan.changes[0].reasons, world.events))
    assert result.outputs["arn"].endswith("/align:1")
    world.assert_converged()


@pytest.mark.parametrize("text", ["pin${{ ssm./s }}0", "${{ ssm./s }}${{ jobDefinitions.other.revision }}"])
def test_a_short_secret_glued_into_a_text(world, text):
    store(world, "7")
    definitions = {"other": definition(), "align": definition(parameters={"pin": text})}
    stack = {"stack": "s", "jobDefinitions": definitions, "outputs": {"pin": text}}
    assert world.deployment(stack).render()["jobDefinitions"]["align"]["parameters"] == {"pin": MASK}
    assert world.apply().outputs == {"pin": MASK}
    store(world, "8")
    (difference,) = world.plan().changes[0].differences
    assert (difference.before, difference.after) == (MASK, MASK)
