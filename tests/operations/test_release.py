"""`release` changes only tags, and the next owner carries on."""

import pytest

from batchwright import BatchwrightError
from tests.kinds.test_triggers import stack as with_triggers
from tests.world import definition, environment, pipeline, queue, schedule

SPOT, MAIN = "computeEnvironments.spot", "jobQueues.main"


def owners(world):
    things = [*world.sandbox.revisions.values(), *world.sandbox.environments.values()]
    return [thing.tags.get("batchwright:stack") for thing in things if "batchwright:canary" not in thing.tags]


def test_every_revision_and_a_drain_go_along(world, cli):
    world.apply(pipeline())
    job = world.submit()
    world.apply(pipeline("busybox:2", "two"))
    ran = cli("release", "jobDefinitions.align", SPOT, MAIN, "--to", "other", "--yes")
    assert (ran.status, ran.writes, owners(world)) == (0, ["TagResource"] * 5, ["other"] * 4)
    assert "What stays refers to what goes" in ran.out
    assert cli("release", "jobDefinitions.align", "--to", "other", "--yes").writes == []

    assert cli("release", "--all", "--to", "other", "--yes").status == 0
    assert world.plan(pipeline("busybox:2", "two", stack="other")).changes == ()
    world.sandbox.finish_job(job)
    world.prune()
    assert (len(world.environments()), world.sandbox.casualties) == (1, [])


def test_what_is_given_up_is_left_alone_and_can_be_adopted(world):
    world.apply(pipeline())
    world.submit(8)
    world.apply(pipeline(user_data="two"), wait=60)
    world.deployment().release(everything=True)
    assert world.writes_of(lambda: world.apply({"stack": "pipeline"})) == []
    assert set(world.writes_of(lambda: world.apply(pipeline(user_data="two", stack="b"), adopt=True))) <= {
        "TagResource",
        "CreateTags",
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Give addresses, or --all"),
        (("jobQueues.mian",), "jobQueues.main"),
        (("--all", "--to", "s"), "another stack's name"),
        (("--all", "--to", "a*b"), "another stack's name"),
        (("schedules.a",), "share one ownership tag with what is to be released: schedules.b"),
    ],
)
def test_a_refusal_changes_nothing(world, cli, arguments, words):
    world.apply(with_triggers(schedules={"a": schedule(), "b": schedule()}))
    ran = cli("release", *arguments, "--yes")
    assert (ran.status, ran.writes, words in ran.err) == (1, [], True), ran.err


def test_a_stack_that_gave_its_schedules_away_can_have_new_ones(world):
    world.apply(with_triggers(schedules={"a": schedule()}))
    world.deployment().release(["schedules.a"], to="other")
    world.apply(with_triggers(schedules={"b": schedule()}))
    assert [one.group for one in world.sandbox.triggers.values()] == ["batchwright-s", "batchwright-s.2"]
    world.assert_converged()


def test_it_is_cancelled_by_its_review(world):
    world.apply(pipeline())
    with pytest.raises(BatchwrightError, match="Cancelled"):
        world.deployment().release(everything=True, review=lambda plan: False)
    assert set(owners(world)) == {"pipeline"}


def capacity(strategy="BEST_FIT", stack="a", name="spot"):
    environments = {name: environment(strategy=strategy)}
    return {"stack": stack, "computeEnvironments": environments, "jobQueues": {"main": queue(name)}}


def roll_until(world, last_write):
    """Replaces `spot` under a job, in a run that is killed just after that write."""

    def kill(event):
        if event.kind == "done" and last_write in event.message:
            raise KeyboardInterrupt

    world.batch.register_job_definition(jobDefinitionName="align", **definition())
    world.apply(capacity("BEST_FIT_PROGRESSIVE"))
    world.submit(15)
    assert world.deployment(capacity(), on_event=kill).apply().interrupted


@pytest.mark.parametrize("last_write", ["create spot-", "as replaced", "disable spot", "as draining"])
def test_a_rollout_goes_only_to_a_stack_and_with_its_queue_and_then_finishes(world, last_write):
    def refused(addresses, to):
        with pytest.raises(BatchwrightError, match="spot is being replaced"):
            world.deployment().release(addresses, to=to)

    roll_until(world, last_write)
    for halves in (([SPOT], None), ([SPOT], "b"), ([MAIN], None), ([MAIN], "b"), ([SPOT, MAIN], None)):
        assert world.writes_of(lambda halves=halves: refused(*halves)) == []
    assert world.deployment().release([SPOT, MAIN], to="b").ok
    assert world.apply(capacity(stack="b"), wait=60).pending == ()
    assert (list(world.environments()), world.sandbox.casualties) == (world.members(), [])


def test_once_the_rollout_has_ended_an_environment_can_go_alone(world):
    roll_until(world, "as draining")
    world.apply(wait=60)
    assert world.deployment().release([SPOT]).ok
    world.apply({"stack": "a", "jobQueues": {"main": queue(*world.environments())}})
    world.assert_converged()


def test_a_release_that_was_cut_short_during_a_rollout_can_be_run_again(world):
    roll_until(world, "as draining")
    world.batch.tag_resource(
        resourceArn=world.queues()["main"]["jobQueueArn"], tags={"batchwright:stack": "b"}
    )
    assert world.deployment().release([SPOT, MAIN], to="b").ok
    assert world.apply(capacity(stack="b"), wait=60).pending == ()


def test_a_rollout_that_begins_during_the_review_is_refused_too(world):
    world.batch.register_job_definition(jobDefinitionName="align", **definition())
    world.apply(capacity("BEST_FIT_PROGRESSIVE"))
    world.submit()
    with pytest.raises(BatchwrightError, match="spot is being replaced"):
        world.deployment().release([SPOT], review=lambda plan: world.apply(capacity()).ok)


def test_a_queue_does_not_go_without_the_removed_environment_that_drains_on_it(world):
    world.batch.register_job_definition(jobDefinitionName="align", **definition())
    world.apply(capacity())
    world.submit()
    world.apply(capacity(name="renamed"))
    with pytest.raises(BatchwrightError, match="spot is being removed"):
        world.deployment().release([MAIN])
    assert world.deployment().release([SPOT, MAIN]).ok
