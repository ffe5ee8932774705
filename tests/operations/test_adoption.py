"""`--adopt` takes only what is free, and is what the file describes."""

import itertools
import re

import pytest

from batchwright import BatchwrightError
from tests.cloudformation import resource
from tests.operations.support import imported, make_machine, register
from tests.world import ENGINE, World, definition, pipeline, rule, schedule, submit_task

STACK = "batchwright:stack"


def refusal(world, stack=None, **options):
    before = len(world.sandbox.writes(ENGINE))
    with pytest.raises(BatchwrightError) as caught:
        world.apply(stack, adopt=True, **options)
    assert len(world.sandbox.writes(ENGINE)) == before
    return str(caught.value)


def whole(*arguments):
    counted = {"resourceType": "REPLENISHABLE", "totalQuantity": 5}
    return pipeline(
        *arguments,
        rules={"arrival": rule()},
        consumableResources={"seats": counted},
        schedulingPolicies={"fair": {"fairsharePolicy": {"shareDecaySeconds": 600}}},
    )


def give_up(world, stack):
    world.apply(stack)
    world.deployment().release(everything=True)
    world.advance(10)


def test_a_stranger_s_definition_keeps_its_image_and_its_values_are_not_shown(world):
    register(world, "align", definition("theirs:1"), {})
    said = refusal(world, pipeline())
    assert "containerProperties.image" in said and "--target jobDefinitions.align" in said
    assert "theirs:1" not in said
    world.apply(adopt=True, targets=["jobDefinitions.align"])
    assert [one["tags"][STACK] for one in world.revisions().values()] == ["pipeline"] * 2


@pytest.mark.parametrize(
    ("address", "edit"),
    [
        (
            "launchTemplates.worker",
            lambda it: it["launchTemplateData"].update(keyName="ours"),
        ),
        ("computeEnvironments.spot", lambda it: it["computeResources"].update(maxvCpus=1)),
        ("computeEnvironments.spot", lambda it: it["computeResources"].update(allocationStrategy="BEST_FIT")),
        ("computeEnvironments.spot", lambda it: it["computeResources"].update(subnets=["subnet-2"])),
        ("schedulingPolicies.fair", lambda it: it["fairsharePolicy"].update(shareDecaySeconds=900)),
        ("jobQueues.main", lambda it: it.update(priority=7)),
        ("consumableResources.seats", lambda it: it.update(totalQuantity=6)),
        ("jobDefinitions.align", lambda it: it["containerProperties"].update(image="busybox:2")),
        ("stateMachines.nightly", lambda it: it["definition"].update(Comment="ours")),
        ("rules.arrival", lambda it: it.update(eventPattern={"source": ["ours"]})),
    ],
)
def test_what_differs_is_taken_only_if_it_is_named(world, address, edit):
    give_up(world, whole())
    stack, (section, key) = whole(), address.split(".")
    edit(stack[section][key])
    said = refusal(world, stack)
    assert said.count("differs from the file") == 1 and f"--target {address}" in said
    world.apply(adopt=True, targets=re.findall(r"--target ([\w.]+)", said), wait=600)
    world.apply(adopt=True, wait=600)
    world.assert_converged()


def test_what_a_target_only_brings_along_is_not_named(world):
    register(world, "align", definition("theirs:1"), {})
    assert "--target jobDefinitions.align" in refusal(world, pipeline(), targets=["stateMachines.nightly"])


def test_tags_may_be_added_but_not_changed_or_removed(world):
    register(world, "align", tags={"team": "theirs"})
    assert "tags.team" in refusal(world, pipeline())
    assert "tags.team" in refusal(world, pipeline(tags={"team": "ours"}))
    world.apply(pipeline(tags={"team": "theirs", "cost": "1"}), adopt=True)
    assert world.active() == [1]


def test_a_pin_of_another_definition_is_a_difference(world):
    stack = whole()
    stack["jobDefinitions"]["align2"] = definition()
    give_up(world, {**stack, "rules": {"arrival": rule("align2")}})
    assert "--target rules.arrival" in refusal(world, stack)


def test_a_namesake_that_appears_during_the_run_is_left_alone(world):
    stack = pipeline()
    stack["jobDefinitions"]["align"]["parameters"] = {"queue": "${{ jobQueues.main.arn }}"}
    world.during("CreateJobQueue", lambda: register(world, "align", definition("theirs:1"), {}))
    assert not world.try_apply(stack, adopt=True).ok
    assert [one["tags"] for one in world.revisions().values()] == [{}]


def test_pins_follow_the_same_apply_wherever_it_is_interrupted(tmp_path):
    def following(*arguments):
        stack = whole(*arguments)
        stack["computeEnvironments"]["spot"]["lifecycle"] = {"rollout": "replace", "canary": False}
        stack["stateMachines"]["nightly"]["definition"]["Comment"] = "${{ computeEnvironments.spot.arn }}"
        return stack

    for allowed in itertools.count():
        world = World(tmp_path)
        give_up(world, following())
        world.apply(adopt=True, targets=["jobDefinitions.align", "launchTemplates.worker"])
        deployment, limit = world.deployment(following("busybox:2", "two")), len(world.sandbox.writes(ENGINE))

        def stop(call, world=world, deployment=deployment, limit=limit + allowed):
            if len(world.sandbox.writes(ENGINE)) > limit:
                deployment.stop()

        world.sandbox.after_call.append(stop)
        result = deployment.apply(adopt=True)
        world.apply(adopt=True, wait=600)
        assert "align:2" in world.machine_text()
        assert all(one["tags"].get(STACK) for one in world.environments().values())
        assert world.plan().changes == ()
        if not result.interrupted:
            assert result.ok and allowed > 5
            return


def test_cloudformation_s_rule_and_schedule_are_refused_too(world, cloudformation):
    stack = pipeline(rules={"arrival": rule()}, schedules={"nightly": schedule()})
    world.apply(stack)
    held = world.scheduler.get_schedule(Name="nightly", GroupName="batchwright-pipeline")
    fields = ("Name", "ScheduleExpression", "Target", "FlexibleTimeWindow")
    world.advance(600)
    world.apply(pipeline(rules={"arrival": rule()}))
    world.deployment().release(["rules.arrival"])
    world.scheduler.create_schedule(**{field: held[field] for field in fields})
    resources = {"A": resource("Events::Rule"), "N": resource("Scheduler::Schedule")}
    cloudformation.deploy("app", {"Resources": resources}, {"A": "arrival", "N": "nightly"})
    assert "stack app manages rules.arrival, schedules.nightly" in refusal(world, stack)


def test_a_tag_that_has_outlived_its_stack_is_no_obstacle(world, cloudformation):
    register(world, "align", tags={})
    (revision,) = world.sandbox.revisions.values()
    revision.tags["aws:cloudformation:stack-name"] = "gone"
    imported(world)
    assert world.writes_of(lambda: world.apply(adopt=True)) == ["TagResource"]


def test_a_pattern_names_nothing(world):
    register(world, "align", definition("theirs:1"), {})
    assert "--target jobDefinitions.align" in refusal(world, pipeline(), targets=["jobDefinitions.*"])


def test_an_imported_machine_is_adopted_although_no_file_can_give_its_types(world):
    task = submit_task("align")
    task["Parameters"]["ContainerOverrides"] = {
        "Command": ["run", 1],
        "Environment": [{"Name": "N", "Value": 5}],
    }
    task["Parameters"]["ArrayProperties"] = {"Size": "3"}
    make_machine(world, "nightly", task)
    world.file.write_text(imported(world).text)
    world.apply(adopt=True)
    world.assert_converged()


def test_spending_does_not_explain_more_than_the_file_gives(world):
    kind = {"resourceType": "NON_REPLENISHABLE"}
    world.batch.create_consumable_resource(consumableResourceName="credits", totalQuantity=500, **kind)
    stack = {"stack": "s", "consumableResources": {"credits": {"totalQuantity": 5, **kind}}}
    assert "totalQuantity" in refusal(world, stack)
    world.apply(adopt=True, targets=["consumableResources.credits"])
    assert world.batch.describe_consumable_resource(consumableResource="credits")["availableQuantity"] == 5
    world.assert_converged()
