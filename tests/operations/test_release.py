"""`release` changes only tags, and the next owner carries on."""

import pytest

from batchwright import BatchwrightError
from tests.kinds.test_triggers import stack as with_triggers
from tests.world import pipeline, schedule


def owners(world):
    things = [*world.sandbox.revisions.values(), *world.sandbox.environments.values()]
    return [thing.tags.get("batchwright:stack") for thing in things]


def test_every_revision_and_a_drain_go_along(world, cli):
    world.apply(pipeline())
    job = world.submit()
    world.apply(pipeline("busybox:2", "two"))
    ran = cli("release", "jobDefinitions.align", "computeEnvironments.spot", "--to", "other", "--yes")
    assert (ran.status, ran.writes, owners(world)) == (0, ["TagResource"] * 4, ["other"] * 4)
    assert "What stays refers to what goes" in ran.out
    assert cli("release", "jobDefinitions.align", "--to", "other", "--yes").writes == []

    assert cli("release", "--all", "--to", "other", "--yes").status == 0
    assert world.plan(pipeline("busybox:2", "two", stack="other")).changes == ()
    world.sandbox.finish_job(job)
    world.prune()
    assert (len(world.environments()), world.sandbox.casualties) == (1, [])


def test_what_is_given_up_is_left_alone_and_can_be_adopted(world):
    world.apply(pipeline())
    world.submit()
    world.apply(pipeline(user_data="two"))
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
