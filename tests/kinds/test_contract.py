"""What every kind must do. A new kind fails here until it has an example, and then must pass the rest."""

import dataclasses
import json
from pathlib import Path

import pytest

import batchwright.kinds
from batchwright.aws.client import Aws
from batchwright.kinds import spec as specs
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.rules import Removal
from batchwright.model.service_models import loader
from batchwright.model.values import Kind
from tests.world import AT_ONCE, ENGINE, ROLE, definition, environment, queue, template


def machine(comment):
    states = {"Comment": comment, "StartAt": "End", "States": {"End": {"Type": "Succeed"}}}
    return {"roleArn": ROLE, "definition": states}


TOPIC = "arn:aws:sns:us-east-1:123456789012:topic"

# An entry, and the same after an edit.
EXAMPLES = {
    Kind.LAUNCH_TEMPLATE: (template("one"), template("two")),
    Kind.COMPUTE_ENVIRONMENT: (environment(), environment(resources={"maxvCpus": 8})),
    Kind.SCHEDULING_POLICY: tuple({"fairsharePolicy": {"shareDecaySeconds": s}} for s in (60, 120)),
    Kind.JOB_QUEUE: (queue("base"), queue("base", priority=2)),
    Kind.JOB_DEFINITION: (definition("busybox:1"), definition("busybox:2")),
    Kind.STATE_MACHINE: (machine("one"), machine("two")),
    Kind.CONSUMABLE_RESOURCE: ({"totalQuantity": 1}, {"totalQuantity": 2}),
    Kind.SCHEDULE: tuple(
        {"scheduleExpression": f"cron(0 {hour} * * ? *)", "target": {"arn": TOPIC, "roleArn": ROLE}}
        for hour in (1, 2)
    ),
    Kind.RULE: tuple({"eventPattern": {"source": [s]}, "targets": [{"id": "1", "arn": TOPIC}]} for s in "ab"),
}

every_kind = pytest.mark.parametrize("kind", Kind)


def stack(kind, edit=0, name="first", **more):
    """With the example as `thing`, or without it when `edit` is None."""
    file = {"stack": name, "retention": AT_ONCE, "computeEnvironments": {"base": environment()}}
    if "tags" in more and "tags" in KINDS[kind].in_file.refused:  # it has the stack's
        file.update(tags=more.pop("tags"), computeEnvironments={})
    if edit is not None:
        file.setdefault(kind.value, {})["thing"] = {**EXAMPLES[kind][edit], **more}
    return file


def held(world, kind):
    aws = Aws(session=world.session, clock=world.clock)
    found = KINDS[kind].reader(aws, "first").find(["thing"])
    return next((live for live in found if live.name == "thing"), None)


def test_every_folder_is_registered_and_no_field_has_a_default():
    folders = {path.parent.name for path in Path(batchwright.kinds.__file__).parent.glob("*/spec.py")}
    assert folders == {kind.name.lower() for kind in KINDS}
    for field in dataclasses.fields(specs.KindSpec):
        assert field.default is field.default_factory is dataclasses.MISSING
    for part in (Removal, specs.InFile, specs.Permissions, specs.Importing, specs.Document):
        assert part._field_defaults == {}


@every_kind
def test_its_spec_agrees_with_botocore(kind):
    spec = KINDS[kind]
    model = loader().load_service_model(spec.service, "service-2")
    members = model["shapes"][model["operations"][spec.create_operation]["input"]["shape"]]["members"]
    assert {spec.name_field, *spec.in_file.parts} <= members.keys()
    for action in (*sum(spec.permissions[:3], ()), *spec.tagging.actions):
        service, _, operation = action.partition(":")
        assert (service, operation in model["operations"]) == (spec.service_in_arn, True)


@every_kind
def test_it_is_created_edited_retagged_and_removed_with_its_own_permissions(world, kind):
    spec = KINDS[kind]
    world.apply(
        {
            **stack(kind, tags={}),
            kind.value: {"base": environment()} if kind is Kind.COMPUTE_ENVIRONMENT else {},
        }
    )
    before = len(world.sandbox.writes(ENGINE))
    for file in (
        stack(kind, tags={"a": "1"}),
        stack(kind, 1, tags={"a": "1"}),
        stack(kind, 1, tags={"b": "2"}),
    ):
        changed = [change.address for change in world.apply(file).plan.changes if change.action != "delete"]
        assert changed == [f"{kind}.thing"]
        world.assert_converged()
    assert {"a", "b", "batchwright:stack"} & held(world, kind).tags.keys() == {"b", "batchwright:stack"}
    assert all(health.healthy for health in world.deployment().status().resources)

    world.advance(5)  # the tagging API lags
    world.apply({**file, kind.value: {key: one for key, one in file[kind].items() if key != "thing"}})
    assert held(world, kind) is None
    allowed = {*spec.permissions.writes, *spec.permissions.deletes, *spec.tagging.actions}
    assert {call.action for call in world.sandbox.writes(ENGINE)[before:]} <= allowed


@every_kind
def test_each_of_its_attributes_can_be_referred_to(world, kind):
    outputs = {name: "${{ " + f"{kind}.thing.{name}" + " }}" for name in KINDS[kind].attributes}
    result = world.apply({**stack(kind), "outputs": outputs})
    assert result.outputs == KINDS[kind].attributes_of(held(world, kind)) == world.deployment().outputs()


@pytest.mark.parametrize("kind", [k for k in Kind if k is not Kind.SCHEDULE])
def test_another_stack_s_is_never_written(world, kind):
    """Schedules' names cannot clash, since each stack has its own group."""
    world.apply(stack(kind))
    theirs = {"stack": "second", kind.value: stack(kind, 1)[kind]}
    before = len(world.sandbox.writes(ENGINE))
    with pytest.raises(batchwright.BatchwrightError, match="thing belongs to the stack first"):
        world.apply(theirs, adopt=True)
    assert len(world.sandbox.writes(ENGINE)) == before


@every_kind
def test_its_import_plans_no_change(world, kind):
    world.apply(stack(kind, tags={"a": "1"}))
    imported = world.deployment().import_stack("first")
    assert f"{kind}.thing" in imported.addresses
    world.file.write_text(imported.text)
    assert world.plan().changes == ()


@every_kind
def test_what_aws_describes_can_be_pasted(world, kind):
    world.apply(stack(kind))
    data = held(world, kind).data
    reply = {KINDS[kind].in_file.reply_keys[0]: data.get("Versions", [data])}
    (world.file.parent / "pasted.json").write_text(json.dumps(reply, default=str))
    file = stack(kind)
    file[kind]["thing"] = {"from": "pasted.json"}
    assert world.plan(file).changes == ()


@every_kind
def test_it_is_replaced_on_request_or_that_is_refused(world, kind):
    world.apply(stack(kind))
    if KINDS[kind].identities is None:
        with pytest.raises(batchwright.BatchwrightError, match="cannot be replaced"):
            world.apply(replace=[f"{kind}.thing"])
    else:
        assert KINDS[kind].create_operation in " ".join(
            world.writes_of(lambda: world.apply(replace=[f"{kind}.thing"]))
        )
        world.assert_converged()


@every_kind
def test_it_is_released_to_another_stack_with_tags_alone(world, kind):
    world.apply(stack(kind))
    writes = world.writes_of(lambda: world.deployment().release(everything=True, to="second"))
    assert set(writes) <= {"TagResource", "CreateTags"}
    assert world.plan(stack(kind, name="second")).changes == ()
