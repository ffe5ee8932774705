"""A rollback goes by what is deployed, whatever the file says by now, and never brings a bad release back."""

import json

import pytest

from batchwright import BatchwrightError
from tests.operations.test_deploys import RECORD, cut_short, history, newest, stack, versions, with_pins
from tests.world import AT_ONCE, ROLE, definition, passing, submit_task, wait_then


def running(key, text=None, **given):
    task = submit_task(text or "${{ jobDefinitions." + key + ".arn }}")
    return {**stack(**given), "stateMachines": {"nightly": {"roleArn": ROLE, "definition": wait_then(task)}}}


def pin(world):
    task = json.loads(world.machine_text())["States"]["Second"]
    return task["Parameters"]["JobDefinition"].rpartition("/")[2]


def passed_to(world, name):
    return newest(world, name)["containerProperties"]["environment"][0]["value"].rpartition("/")[2]


def said(result):
    assert result.ok
    return "\n".join(map(str, result.warnings))


@pytest.mark.parametrize(("deployed", "edited", "expected"), [("b", "a", "b:1"), ("a", "b", "a:3")])
def test_a_machine_keeps_its_definition_although_the_file_names_another(world, deployed, edited, expected):
    world.apply(running(deployed))
    world.apply(running(deployed, a=2))
    assert world.deployment(running(edited, a=2)).rollback().ok
    assert pin(world) == expected


def test_a_revision_that_the_file_spells_out_stays(world):
    world.apply(stack())
    world.apply(running("a", "a:2", a=2))
    assert world.deployment().rollback().ok
    assert (versions(world), pin(world)) == ("111", "a:2")


def test_an_edit_of_the_text_around_a_reference_is_not_applied(world):
    def file(version, flag):
        head = passing(RUN=flag + " a:${{ jobDefinitions.a.revision }}")
        return {"stack": "s", "jobDefinitions": {"a": definition(f"tool:{version}"), "head": head}}

    world.apply(file(1, "--safe"))
    world.apply(file(2, "--safe"))
    assert world.deployment(file(2, "--untested")).rollback("a").ok
    assert passed_to(world, "head") == "--safe a:3"


def test_a_bare_revision_number_follows_what_it_stood_for(world):
    for version in (1, 2):
        both = {"a": definition(f"tool:{version}"), "head": passing(N="${{ jobDefinitions.a.revision }}")}
        world.apply({"stack": "s", "retention": AT_ONCE, "jobDefinitions": both})
    assert world.deployment().rollback().ok
    assert passed_to(world, "head") == "3"
    assert world.writes_of(world.deployment().rollback) == []


def test_a_pin_that_the_bad_deploy_dropped_comes_back_repointed(world):
    world.apply(with_pins(1))
    world.apply({**with_pins(2), "jobDefinitions": stack(["head", "child"], 2)["jobDefinitions"]})
    assert world.deployment().rollback().ok
    assert (passed_to(world, "head"), pin(world)) == ("child:3", "head:3")


def test_what_cannot_be_repointed_is_named(world):
    world.apply(running("a"))
    world.apply(running("a", a=2))
    assert "nightly" in said(world.deployment(stack(a=2)).rollback())


def test_a_dependant_goes_back_from_its_release_and_not_from_its_repointing(world):
    for version in (1, 2):
        world.apply({**with_pins(version), "retention": {}})
    assert world.deployment().rollback("child").ok
    assert world.deployment().rollback("head").ok
    assert (versions(world, ["child", "head"]), passed_to(world, "head")) == ("11", "child:1")


@pytest.mark.parametrize("registers", [1, 3])
def test_a_repeated_rollback_of_a_pattern_only_finishes_the_first(world, registers):
    world.apply(running("a"))
    world.apply(running("a", version=2))
    cut_short(world, lambda deployment: deployment.rollback("*"), registers)
    assert "Rolled back already: a" in said(world.deployment().rollback("*"))
    assert world.writes_of(lambda: world.deployment().rollback("*")) == []
    assert (versions(world), pin(world)) == ("111", "a:3")


def test_a_pattern_does_not_go_forward_from_an_earlier_deploy(world):
    for version in (1, 2, 3):
        world.apply(stack(version=version))
    assert world.deployment().rollback(deploy=history(world)[-1].id).ok
    assert world.writes_of(lambda: world.deployment().rollback("*")) == []


def test_a_pattern_says_what_it_leaves_and_when_it_spans_deploys(world):
    for file in (stack("ab"), stack("ab", 2), stack(version=2, a=3)):
        world.apply(file)
    text = said(world.deployment().rollback("*"))
    assert (versions(world), "not rolled back: c" in text, "different deploys" in text) == ("212", True, True)


def test_undoing_a_deploy_that_stopped_early_says_that_the_one_before_stays(world):
    world.apply(stack())
    cut_short(world, lambda deployment: deployment.apply(), 1, stack(version=2))
    assert "Only 1 of its 3 revisions" in said(world.deployment().rollback())


@pytest.mark.parametrize(
    ("name", "remedy"), [("0123abcd", "--deploy 0123abcd"), ("zzz", "SECTION.KEY"), ("aling", "mean .*align")]
)
def test_a_name_that_is_wrong_gets_a_fitting_suggestion(world, name, remedy):
    with pytest.raises(BatchwrightError, match=remedy):
        world.deployment(stack(["align"])).rollback(name)


def test_history_takes_any_limit(world):
    world.apply(stack())
    assert len(history(world, limit=10**30)) == 1


def test_a_message_does_not_keep_the_secret_that_its_deploy_replaces(world):
    for value in ("hunter2old", "hunter2new"):
        world.ssm.put_parameter(Name="/token", Value=value, Type="SecureString", Overwrite=True)
        file = {"stack": "s", "jobDefinitions": {"a": passing(T="${{ ssm./token }}")}}
        world.apply(file, message="Replace hunter2old")
    assert "hunter" not in newest(world, "a")["tags"][RECORD]


def test_another_s_machine_that_stays_on_the_bad_revision_is_named(world):
    world.apply(stack())
    world.apply(stack(a=2))
    text = json.dumps(wait_then(submit_task(newest(world, "a")["jobDefinitionArn"])))
    world.stepfunctions.create_state_machine(name="theirs", roleArn=ROLE, definition=text)
    assert "theirs" in said(world.deployment().rollback())


def test_a_definition_that_is_repointed_keeps_the_defaults_that_it_spelled_out(world):
    retries = {"attempts": 1, "evaluateOnExit": [{"onReason": "*", "action": "exit"}]}
    for version in (1, 2):
        file = with_pins(version)
        file["jobDefinitions"]["head"]["retryStrategy"] = retries
        world.apply(file)
    assert world.deployment().rollback("child").ok
    assert newest(world, "head")["retryStrategy"]["attempts"] == 1


def test_a_plan_shows_a_repointed_arn_as_the_reference_that_it_is(world):
    for version in (1, 2):
        world.apply(with_pins(version))
    _, head, machine = world.deployment().rollback("child").plan.changes
    shown = [str(change.differences[0].after) for change in (head, machine)]
    assert shown == ["${{ jobDefinitions.child.arn }}", "${{ jobDefinitions.head.arn }}"]
