"""A secret stays wrapped in every reply, and out of every message."""

import json

import pytest

from batchwright.sandbox import AwsError
from tests.plugins.pulumi.driver import Failed, container, definition, environment, in_the_clear, secret


def with_password(password, **fields):
    properties = container(environment=[{"name": "PASSWORD", "value": password}])
    return definition(containerProperties=secret(properties), **fields)


def assert_hidden(stack, *shown):
    assert "hunter" not in in_the_clear([stack.state, stack.said, *shown])


def test_through_preview_create_update_and_refresh_with_drift(aws, stack):
    stack.configure(defaultTags=secret({"tags": {"billing": "hunter-default"}}))
    extras = {
        "parameters": {"token": secret("hunter-token"), "open": "shown"},
        "tags": {"a": secret("hunter-tag")},
    }
    for password in ("hunter1", "hunter2"):
        for preview in (True, False):
            step = stack.up("JobDefinition", with_password(password, **extras), preview=preview)
            assert_hidden(stack, step.outputs, step.diff)
    held = aws.revisions()[2]
    assert held["containerProperties"]["environment"] == [{"name": "PASSWORD", "value": "hunter2"}]
    assert (held["parameters"]["token"], held["tags"]["billing"]) == ("hunter-token", "hunter-default")
    assert stack.refresh("JobDefinition").op == "same"
    assert stack.state["JobDefinition"]["outputs"]["parameters"] == extras["parameters"]
    assert_hidden(stack)

    drifted = json.loads(json.dumps(held).replace("hunter", "hunter-drifted"))
    keys = ("jobDefinitionName", "type", "containerProperties", "parameters", "tags")
    aws.batch.register_job_definition(**{key: drifted[key] for key in keys})
    assert_hidden(stack, stack.preview("JobDefinition", with_password("hunter2", **extras)).outputs)
    step = stack.refresh("JobDefinition")
    assert "hunter-drifted2" in step.outputs["containerProperties"]["value"]
    assert_hidden(stack, step.diff)


def test_a_value_that_becomes_secret_leaves_the_plain_state_without_a_revision(aws, stack):
    stack.up("JobDefinition", definition(parameters={"token": "hunter2"}))
    step = stack.up("JobDefinition", definition(parameters=secret({"token": "hunter2"})))
    assert (step.diff, list(aws.revisions())) == ({"parameters": "UPDATE"}, [1])
    assert_hidden(stack)


def test_a_partial_failure_keeps_the_old_and_the_new_secret(aws, stack):
    stack.up("JobDefinition", with_password("hunter1"))

    def refuse(call):
        if call.operation == "RegisterJobDefinition":
            raise AwsError("ClientException", "hunter2 may not follow hunter1")

    aws.sandbox.before_call.append(refuse)
    with pytest.raises(Failed, match="may not follow") as failure:
        stack.up("JobDefinition", with_password("hunter2"))
    partial = stack.state["JobDefinition"]
    assert partial["initErrors"] and "hunter1" in partial["outputs"]["containerProperties"]["value"]
    assert_hidden(stack, str(failure.value))

    aws.sandbox.before_call.clear()
    assert stack.up("JobDefinition", with_password("hunter2")).outputs["revision"] == 2


@pytest.mark.parametrize(
    ("type_", "inputs"),
    [
        ("JobDefinition", definition(name=secret("hunter2"))),
        ("JobDefinition", definition(type=secret("hunter2"))),
        ("JobDefinition", definition(containerProperties=secret('{"image": hunter2'))),
        ("JobDefinition", definition(containerProperties=secret("hunter2"))),
        ("JobDefinition", definition(containerProperties=secret('{"image": "a" "hunter2"}'))),
        ("JobDefinition", definition(containerProperties=secret(container(privileged="hunter2\n" * 40)))),
        ("JobDefinition", definition(retry_strategy=secret({"attempts": "hunter2"}))),
        ("ComputeEnvironment", environment(maxVcpus=secret("hunter2"))),
        ("ComputeEnvironment", {**environment(), "timeouts": {"create": secret("hunter2")}}),
    ],
)
def test_a_complaint_about_a_secret_does_not_quote_it(stack, type_, inputs):
    with pytest.raises(Failed) as failure:
        stack.check(type_, inputs)
    assert_hidden(stack, str(failure.value).lower())


@pytest.mark.parametrize("name", ["DB", "DB_PASSWORD"])
def test_an_import_keeps_what_is_marked_or_named_as_secret(aws, stack, name):
    properties = container(environment=[{"name": name, "value": 'hunter"2'}])
    if name == "DB":
        program = definition(containerProperties=secret(properties), tags={"a": secret("hunter-tag")})
        stack.up("JobDefinition", program)
        stack.state.clear()
    else:
        program = definition(containerProperties=properties)
        aws.batch.register_job_definition(
            jobDefinitionName="align", type="container", containerProperties=json.loads(properties)
        )
    inputs = stack.import_("JobDefinition", "align")
    assert_hidden(stack)
    assert inputs["type"] == "container"
    assert stack.refresh("JobDefinition").op == "same"
    assert_hidden(stack)
    assert stack.up("JobDefinition", program).op == "same"
