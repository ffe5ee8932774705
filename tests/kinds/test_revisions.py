"""A definition is its name (P1), and every revision is born with its tags (P2)."""

from unittest.mock import ANY

import pytest

from batchwright.sandbox import AwsError, LostReply
from tests.world import ENGINE, definition, pipeline

RECORD = {"batchwright:retention": "keep=5 grace=172800s"}
DEPLOY = {"batchwright:deploy": ANY}


def own_tags(item):
    return {key: value for key, value in item["tags"].items() if not key.startswith("batchwright:")}


def test_each_new_image_makes_one_revision_that_dependants_get_in_the_same_apply(world):
    world.apply(pipeline())
    for revision in (2, 3, 4):
        before = len(world.sandbox.writes(ENGINE))
        result = world.apply(pipeline(f"busybox:{revision}"))
        arn = world.revisions()[revision]["jobDefinitionArn"]
        operations = [call.operation for call in world.sandbox.writes(ENGINE)[before:]]
        assert operations == ["RegisterJobDefinition", "UpdateStateMachine"]
        assert world.active() == list(range(1, revision + 1))
        assert f'"{arn}"' in world.machine_text()
        assert result.outputs == world.deployment().outputs() == {"align": arn}
        world.assert_converged()


def test_tags_are_in_the_register_call(world):
    for image in ("a:1", "a:2", "a:3"):
        own = definition(image, tags={"team": "own", "step": "align"})
        world.apply({"stack": "s", "tags": {"team": "stack", "cost": "42"}, "jobDefinitions": {"align": own}})
    expected = {"team": "own", "step": "align", "cost": "42", "batchwright:stack": "s", **RECORD}
    assert [call.params["tags"] for call in world.sandbox.writes(ENGINE)] == [expected | DEPLOY] * 3
    assert [item["tags"] for item in world.revisions().values()] == [expected | DEPLOY] * 3


def test_a_change_of_tags_alone_only_retags_every_kind(world):
    policy = {"schedulingPolicies": {"fair": {"fairsharePolicy": {"shareDecaySeconds": 60}}}}
    world.apply(pipeline(tags={"team": "a", "old": "x"}, **policy))
    writes = world.writes_of(lambda: world.apply(pipeline(tags={"team": "b"}, **policy)))
    assert sorted(writes) == ["CreateTags", "DeleteTags", *["TagResource"] * 5, *["UntagResource"] * 5]
    box = world.sandbox
    kinds = (box.templates, box.environments, box.policies, box.queues, box.revisions, box.machines)
    expected = {"team": "b", "batchwright:stack": "pipeline"}
    held = [thing.tags | RECORD | DEPLOY for kind in kinds for thing in kind.values()]
    assert held == [expected | RECORD | DEPLOY] * 6
    world.assert_converged()


def test_changing_tags_and_image_together_leaves_the_old_revision_alone(world):
    world.apply(pipeline("a:1", tags={"team": "a"}))
    world.apply(pipeline("a:2", tags={"team": "b"}))
    assert [own_tags(item) for item in world.revisions().values()] == [{"team": "a"}, {"team": "b"}]


def test_going_back_to_old_content_makes_a_new_revision(world):
    for image in ("a:1", "a:2", "a:1"):
        world.apply(pipeline(image))
    assert world.active() == [1, 2, 3]
    assert "align:3" in world.machine_text()


def test_removing_a_field_is_a_change(world):
    stack = {"stack": "s", "jobDefinitions": {"align": definition(timeout={"attemptDurationSeconds": 60})}}
    world.apply(stack)
    stack["jobDefinitions"]["align"] = definition()
    (change,) = world.plan(stack).changes
    assert [(item.path, item.before, item.after) for item in change.differences] == [
        ("timeout.attemptDurationSeconds", 60, None)
    ]
    world.apply()
    assert "timeout" not in world.revisions()[2]


def test_lists_are_compared_by_key(world):
    def stack(**values):
        variables = [{"name": name, "value": value} for name, value in values.items()]
        return {"stack": "s", "jobDefinitions": {"align": definition(container={"environment": variables})}}

    world.apply(stack(B="2", C="3"))
    (change,) = world.plan(stack(C="4", A="1", B="2")).changes
    assert {item.path: (item.before, item.after) for item in change.differences} == {
        "containerProperties.environment[A].value": (None, "1"),
        "containerProperties.environment[C].value": ("3", "4"),
    }


@pytest.mark.parametrize("fault", [LostReply(), AwsError("ServerException", "oops", 500)])
@pytest.mark.parametrize("landed", [True, False])
def test_a_register_whose_fate_is_unknown_is_looked_up_not_repeated(world, fault, landed):
    world.apply(pipeline())
    faults = [fault]

    def fail_once(call):
        if call.operation == "RegisterJobDefinition" and faults:
            raise faults.pop()

    (world.sandbox.after_call if landed else world.sandbox.before_call).append(fail_once)
    world.sandbox.stale_reads(1.0)
    world.apply(pipeline("busybox:2"))
    world.sandbox.stale_reads(0)
    assert not faults
    assert world.active() == [1, 2]
    assert "align:2" in world.machine_text()


def test_replace_registers_exactly_one_identical_revision(world):
    world.apply(pipeline())
    world.apply(replace=["jobDefinitions.align"])
    assert world.active() == [1, 2]
    assert "align:2" in world.machine_text()


def test_a_revision_registered_by_hand_is_superseded_and_never_touched(world):
    world.apply(pipeline(retention={"keep": 1, "grace": "0s"}))
    world.batch.register_job_definition(jobDefinitionName="align", **definition("theirs:1"))
    world.apply()
    assert world.active() == [2, 3]
    assert world.revisions()[2]["tags"] == {}


def test_a_definition_that_names_another_follows_it(world):
    def stack(image):
        follower = definition(
            container={"environment": [{"name": "NEXT", "value": "${{ jobDefinitions.b.arn }}"}]}
        )
        return {"stack": "s", "jobDefinitions": {"a": follower, "b": definition(image)}}

    world.apply(stack("x:1"))
    world.apply(stack("x:2"))
    assert world.revisions("a")[2]["containerProperties"]["environment"][0]["value"].endswith("/b:2")
    world.assert_converged()


def test_an_unexpected_read_back_warns_and_does_not_register_again(world):
    def aws_adds_a_field(call):
        if call.operation == "RegisterJobDefinition":
            world.sandbox.revisions["align:1"].body["containerProperties"]["user"] = "root"

    world.sandbox.after_call.append(aws_adds_a_field)
    result = world.apply(pipeline())
    assert world.active() == [1]
    assert "align:1" in world.machine_text()
    assert any("containerProperties.user" in warning.cause for warning in result.warnings)


@pytest.mark.parametrize("copies_the_tags", [False, True])
def test_the_plan_shows_the_hot_fix_that_it_undoes(world, copies_the_tags):
    world.apply(pipeline())
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "8192"}]
    tags = {"tags": world.revisions()[1]["tags"]} if copies_the_tags else {}
    fixed = definition(container={"resourceRequirements": sizes})
    world.batch.register_job_definition(jobDefinitionName="align", **fixed, **tags)
    change = world.plan().changes[0]
    assert [(item.before, item.after) for item in change.differences] == [("8192", "512")]
    assert all(words in change.reasons[1] for words in ("undoes", "by hand"))
