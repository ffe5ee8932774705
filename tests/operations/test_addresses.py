"""A forEach key or a pattern stands for several resources, wherever an address is taken."""

import pytest

from batchwright import BatchwrightError
from tests.world import definition, pipeline

COPIES = ["jobDefinitions.call-1", "jobDefinitions.call-2"]


def stack(image="busybox:1", items=(1, 2), **top):
    definitions = {
        "call": definition(image, forEach=list(items)),
        "call-all": definition(image),
        "report": definition(image),
    }
    return {"stack": "s", "jobDefinitions": definitions, **top}


def changed(plan):
    return [change.address for change in plan.changes]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("jobDefinitions.call", COPIES),
        ("jobDefinitions.call-*", [*COPIES, "jobDefinitions.call-all"]),
        ("*.re*t", ["jobDefinitions.report"]),
    ],
)
def test_target_replace_and_release_take_keys_and_patterns(world, cli, text, meant):
    world.apply(stack())
    assert changed(world.plan(replace=[text])) == meant
    ran = cli("apply", "--target", text, "--yes", stack=stack("busybox:2"))
    assert ran.writes == ["RegisterJobDefinition"] * len(meant)
    assert set(changed(world.plan())).isdisjoint(meant)
    assert cli("release", text, "--yes").status == 0
    unowned = {one.name for one in world.sandbox.revisions.values() if "batchwright:stack" not in one.tags}
    assert unowned == {address.partition(".")[2] for address in meant}


def test_a_pattern_finds_what_has_left_the_file_and_a_key_does_not(world):
    world.apply(stack())
    world.apply({"stack": "other", "jobDefinitions": {"call-9": definition()}})
    world.deployment(stack(items=[1]))
    assert changed(world.plan(targets=["jobDefinitions.call"])) == []
    assert changed(world.plan(replace=["*.call-*"], targets=["*.report"])) == [
        "jobDefinitions.call-1",
        "jobDefinitions.call-all",
    ]
    world.apply(targets=["jobDefinitions.call-*"])
    assert "batchwright:removed" in world.revisions("call-2")[1]["tags"]
    assert "batchwright:removed" not in world.revisions("call-9")[1]["tags"]
    assert changed(world.deployment().release(["*-2"]).plan) == ["jobDefinitions.call-2"]


def test_a_pattern_finds_the_former_name_of_an_entry(world):
    world.apply(stack())
    renamed = stack()
    renamed["jobDefinitions"]["report"]["jobDefinitionName"] = "summary"
    world.apply(renamed, targets=["jobDefinitions.rep*"])
    assert "batchwright:removed" in world.revisions("report")[1]["tags"]
    assert world.active("summary") == [1]


def test_a_pattern_says_when_it_cannot_see_what_has_left_the_file(world):
    world.sandbox.deny("tag:GetResources")
    plan = world.plan(pipeline(), targets=["stateMachines.*"])
    assert any("left the file may be missed" in warning.cause for warning in plan.warnings)


@pytest.mark.parametrize(
    ("option", "text", "words"),
    [
        ("targets", "jobDefinitions.cal-*", "Nothing in the stack matches jobDefinitions.cal-*"),
        ("targets", "call-*", "Did you mean jobDefinitions.call-*?"),
        ("targets", "call", "Did you mean jobDefinitions.call?"),
        ("targets", "jobDefinitions.call-[12]", "no resource"),
        ("replace", "jobDefinitions.x*", "Nothing in the stack matches"),
        ("replace", "*", "schedulingPolicies.fair: It cannot be replaced"),
    ],
)
def test_an_address_that_cannot_be_meant_changes_nothing(world, option, text, words):
    with pytest.raises(BatchwrightError) as refusal:
        world.try_apply(stack(schedulingPolicies={"fair": {}}), **{option: ["jobDefinitions.report", text]})
    assert words in str(refusal.value)
    assert world.sandbox.writes() == []


def test_one_text_in_the_place_of_a_list_is_not_read_as_its_letters(world):
    with pytest.raises(BatchwrightError, match="list"):
        world.try_apply(stack(), targets="*.report")


def test_only_the_copies_that_are_aimed_at_need_their_variables(world):
    wanted = stack(vars={"release": None})
    wanted["jobDefinitions"]["report"] = definition("tool:${{ vars.release }}")
    assert changed(world.plan(wanted, targets=["jobDefinitions.call"])) == COPIES
    with pytest.raises(BatchwrightError, match="'release' has no value"):
        world.plan(targets=["jobDefinitions.r*"])


def test_a_command_for_one_definition_lists_the_several_that_were_named(world, cli):
    world.apply(stack())
    assert cli("revisions", "rep*", "--output", "json").json["name"] == "report"
    for command in ("revisions", "run"):
        ran = cli(command, "call")
        assert (ran.status, "call-1, call-2" in ran.err, ran.writes) == (1, True, [])
