"""Make before break, the grace period of what is removed, and room for the marks."""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.world import (
    AT_ONCE,
    DAY,
    ENGINE,
    ROLE,
    definition,
    environment,
    pipeline,
    queue,
    submit_task,
    wait_then,
)


def capacity(name, **top):
    sections = {
        "computeEnvironments": {f"{name}-ce": environment()},
        "jobQueues": {name: queue(f"{name}-ce")},
    }
    return {"stack": "s", "retention": AT_ONCE, "jobDefinitions": {name: definition()}, **sections, **top}


def everything(world):
    return list(world.environments()), list(world.queues()), list(world.sandbox.machines), world.active()


def fill_tags(world, thing):
    tags = {f"theirs{number:02}": "x" for number in range(50 - len(thing.tags))}
    world.batch.tag_resource(resourceArn=thing.arn, tags=tags)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda box: box.invalidate_next_environment(),
        lambda box: box.deny("batch:CreateJobQueue", caller=ENGINE),
        lambda box: box.deny("batch:RegisterJobDefinition", caller=ENGINE),
    ],
    ids=["invalid environment", "queue denied", "definition denied"],
)
def test_a_rename_that_fails_removes_nothing_then_or_later(world, spoil):
    world.apply(capacity("align"))
    spoil(world.sandbox)
    result = world.try_apply(capacity("new"))
    assert not result.ok
    assert "jobQueues.align" in result.held_back
    world.advance(DAY)
    world.prune()
    assert world.job_status(world.submit(job_queue="align")) == "RUNNING"
    world.advance(DAY)
    world.sandbox.allow_all()
    world.apply()
    assert everything(world) == (["new-ce"], ["new"], [], [])


def test_at_the_quota_the_old_queue_goes_first_and_nothing_else_does(make_world):
    world = make_world()
    world.apply(capacity("align"))
    for number in range(49):
        order = queue(world.environments()["align-ce"]["computeEnvironmentArn"])
        world.batch.create_job_queue(jobQueueName=f"theirs{number}", **order)
    file = capacity("new") | {"computeEnvironments": {"align-ce": environment()}}
    writes = world.writes_of(lambda: world.apply(file | {"jobQueues": {"new": queue("align-ce")}}))
    lasting = [one for one in writes if one.startswith(("Create", "De"))]
    assert lasting == ["CreateJobQueue", "DeleteJobQueue", "CreateJobQueue", "DeregisterJobDefinition"]


def test_a_truncated_file_can_be_undone_by_the_next_apply(world):
    world.apply(pipeline())
    before = everything(world)
    plan = world.apply({"stack": "pipeline"}).plan
    assert (
        "it keeps working for 2d" in next(c for c in plan.changes if c.address == "jobQueues.main").reasons[0]
    )
    world.advance(2 * DAY - 1000)
    world.prune()
    execution = world.start()
    world.advance(700)
    assert world.execution_status(execution) == "SUCCEEDED"
    assert set(world.writes_of(lambda: world.apply(pipeline()))) == {"UntagResource", "DeleteTags"}
    world.advance(30 * DAY)
    world.prune()
    assert everything(world) == before


def test_all_that_was_removed_together_goes_after_one_grace_period(world):
    world.apply(pipeline())
    world.apply({"stack": "pipeline"})
    world.advance(2 * DAY + 60)
    world.prune()
    assert (everything(world), world.sandbox.templates) == (([], [], [], []), {})


@pytest.mark.parametrize("command", ["apply", "prune"])
def test_a_grace_for_one_run_takes_the_place_of_the_file_s(world, command):
    world.apply(pipeline())
    world.apply({"stack": "pipeline"})
    getattr(world, command)(grace=timedelta())
    assert everything(world) == ([], [], [], [])


def test_destroy_does_not_wait_even_for_what_an_apply_removed(world):
    world.apply(pipeline())
    world.apply(pipeline(stateMachines={}))
    assert world.deployment().destroy().ok
    assert everything(world) == ([], [], [], [])


def test_a_prune_without_the_file_waits_for_the_grace_that_the_file_had(world):
    world.apply(pipeline())
    world.apply(pipeline(stateMachines={}, retention={"grace": "7d"}))
    for days, machines in ((6, ["nightly"]), (2, [])):
        world.advance(days * DAY)
        assert world.deployment()._prune_stack("pipeline", False, timedelta(), None).ok
        assert list(world.sandbox.machines) == machines


def test_express_executions_are_waited_out_from_when_the_last_caller_let_go(world):
    def express(name):
        task = submit_task("other", name, Resource="arn:aws:states:::batch:submitJob")
        return json.dumps(wait_then(task, 200))

    world.apply(pipeline(jobQueues={"main": queue("spot"), "side": queue("spot")}))
    world.batch.register_job_definition(jobDefinitionName="other", **definition())
    world.stepfunctions.create_state_machine(
        name="x", type="EXPRESS", roleArn=ROLE, definition=express("side")
    )
    world.apply(pipeline(retention=AT_ONCE))
    world.advance(DAY)
    world.start("x")
    world.stepfunctions.update_state_machine(
        stateMachineArn=world.machine_arn("x"), definition=express("main")
    )
    world.prune(wait=timedelta(hours=1))
    assert (list(world.queues()), world.sandbox.casualties) == (["main"], [])


def test_an_environment_whose_tags_others_have_filled_is_replaced(world):
    world.apply(pipeline(tags={"team": "genomics"}))
    world.submit(600)
    old = world.sandbox.environments["spot"]
    fill_tags(world, old)
    world.apply(replace=["computeEnvironments.spot"])
    assert (old.state, old.tags["team"]) == ("DISABLED", "genomics")
    assert any("no room for a mark: theirs00" in event.message for event in world.events)
    world.advance(700)
    world.prune()
    assert "spot" not in world.environments()


def test_a_revision_and_a_queue_whose_tags_others_have_filled_are_removed(world):
    world.apply(capacity("align"))
    fill_tags(world, world.sandbox.queues["align"])
    fill_tags(world, world.sandbox.revisions["align:1"])
    world.apply(capacity("new"))
    assert everything(world) == (["new-ce"], ["new"], [], [])


def test_following_the_advice_moves_a_resource_to_another_stack_and_deletes_nothing(world):
    world.apply(capacity("align"))
    with pytest.raises(BatchwrightError) as refusal:
        world.plan(capacity("align", stack="other"))
    assert all(
        "`batchwright release`" in one.remedy and "--to other" in one.remedy for one in refusal.value.problems
    )
    world.deployment(capacity("align")).release(everything=True, to="other")
    assert world.writes_of(lambda: world.apply({"stack": "s", "retention": AT_ONCE})) == []
    assert world.plan(capacity("align", stack="other")).changes == ()


def fill_the_quota_of_environments(world):
    for number in range(50 - len(world.environments())):
        world.batch.create_compute_environment(computeEnvironmentName=f"theirs{number}", **environment())


def test_a_queue_that_frees_no_place_stays_when_a_creation_fails_at_the_quota(world):
    def file(spare, name):
        environments = {"spot": environment(), spare: environment(lifecycle={"canary": False})}
        return capacity(name) | {"computeEnvironments": environments, "jobQueues": {name: queue("spot")}}

    world.apply(file("old", "align"))
    fill_the_quota_of_environments(world)
    world.sandbox.deny("batch:CreateJobQueue", caller=ENGINE)
    assert not world.try_apply(file("new", "renamed")).ok
    assert "new" in world.environments()
    assert world.queues()["align"]["tags"] == {"batchwright:stack": "s"}


def test_targeting_the_old_half_of_a_rename_warns(world):
    world.apply(capacity("align"))
    (warning,) = world.plan(capacity("new"), targets=["jobQueues.align"]).warnings
    assert "new does not exist yet" in warning.cause


def test_a_longer_grace_for_one_run_warns_that_the_next_goes_by_the_file(world):
    (warning,) = world.plan(capacity("align"), grace=timedelta(days=30)).warnings
    assert "this run alone" in warning.cause
