"""`prune` goes by the safer of the file's `retention` and the one that was applied."""

from datetime import timedelta

import pytest

from tests.lifecycle.test_recent_use import stack
from tests.world import AT_ONCE, DAY, definition, pipeline

LONG = {"keep": 1, "grace": "30d"}


@pytest.mark.parametrize("edited", [{"keep": 1}, AT_ONCE])
def test_an_edit_that_nobody_applied_shortens_nothing(world, edited):
    world.apply(stack(1, ("main", "side"), retention=LONG))
    world.apply(stack(2, retention=LONG))
    world.advance(10 * DAY)
    world.deployment(stack(2, retention=edited))
    assert "apply the file" in str(world.prune().warnings)
    assert (world.active(), list(world.queues())) == ([1, 2], ["main", "side"])

    changes = world.plan().changes
    assert [change.address for change in changes] == ["jobDefinitions.align", "jobQueues.side"]
    assert {(d.path, d.before) for change in changes for d in change.differences} == {
        ("retention.grace", "30d")
    }
    world.apply(prune=False)
    assert world.prune().warnings == ()
    assert (world.active(), list(world.queues())) == ([2], ["main"])
    world.assert_converged()


@pytest.mark.parametrize(
    ("applied", "edited"),
    [
        ({"keep": "all"}, {"keep": 1}),
        ({"keep": 2}, {"keep": 1}),
        ({}, {"scan": ["jobs"]}),
        ({}, {"ignoreFunctions": ["*"]}),
    ],
)
def test_nor_does_an_edit_of_any_other_setting(world, applied, edited):
    world.apply(stack(1, retention=AT_ONCE | applied))
    if not applied:
        world.create_function(DEFINITION="align:1")
    world.apply(stack(2, retention=AT_ONCE | applied))
    world.deployment(stack(2, retention=AT_ONCE | edited))
    world.prune()
    assert world.active() == [1, 2]
    world.apply()
    assert world.active() == [2]


def test_an_edit_that_keeps_more_counts_at_once(world):
    world.apply(stack(1))
    world.apply(stack(2))
    world.advance(3 * DAY)
    world.deployment(stack(2, retention=LONG))
    assert (world.prune().warnings, world.active()) == ((), [1, 2])


def test_a_grace_for_one_run_is_obeyed_and_not_recorded(world):
    world.apply(stack(1, retention=LONG))
    assert world.plan(grace=timedelta()).changes == ()
    world.apply(stack(2, retention=LONG), grace=timedelta(), prune=False)
    assert (world.plan().changes, world.prune().warnings, world.active()) == ((), (), [1, 2])
    world.prune(grace=timedelta())
    assert world.active() == [2]


def test_a_rollback_applies_no_edit_of_it(world):
    world.apply(stack(1, retention=LONG))
    world.apply(stack(2, retention=LONG))
    assert world.deployment(stack(2, retention=AT_ONCE)).rollback("align").ok
    world.prune()
    assert world.active() == [1, 2, 3]


def test_more_names_than_a_tag_holds_are_still_obeyed(world):
    names = [f"a-function-of-another-team-{number}" for number in range(20)]
    retention = AT_ONCE | {"ignoreFunctions": names}
    world.apply(stack(1, retention=retention))
    world.create_function(max(names), DEFINITION="align:1")
    world.apply(stack(2, retention=retention), prune=False)
    assert (world.prune().warnings, world.active()) == ((), [2])


def test_a_stack_at_the_tag_limit_converges_and_retires(world):
    def full(number):
        file = pipeline(f"busybox:{number}", str(number), retention=AT_ONCE)
        many = {f"key{n}": "x" for n in range(46)}
        file["launchTemplates"]["worker"]["tags"] = {**many, "one-more": "x"}
        file["jobDefinitions"]["align"] = definition(f"busybox:{number}", tags=many)
        return file

    for number in (1, 2):
        world.apply(full(number))
    world.assert_converged()
    assert (world.active(), list(world.sandbox.templates["worker"].versions)) == ([2], [2])


def test_a_scan_of_nothing_is_recorded_like_any_other(world):
    for number in (1, 2):
        world.apply(stack(number, retention={**LONG, "scan": []}))
    world.advance(3 * DAY)
    world.deployment(stack(2))
    world.prune()
    assert world.active() == [1, 2]


def test_a_change_that_comes_with_a_removal_is_shown(world):
    world.apply(stack(retention=LONG))
    (change,) = world.plan(stack(jobDefinitions={}, retention={"keep": 1, "grace": "1h"})).changes
    assert [(d.path, d.before, d.after) for d in change.differences] == [("retention.grace", "30d", "1h")]


def test_a_change_outlives_a_removed_definition_s_newest_revision(world):
    for number in (1, 2):
        world.apply(stack(number, retention=LONG))
    world.create_function(DEFINITION=world.revisions()[1]["jobDefinitionArn"])
    world.apply(stack(jobDefinitions={}, retention=LONG))
    world.apply(stack(jobDefinitions={}))
    world.advance(3 * DAY)
    world.prune()
    assert (world.active(), world.prune().warnings, world.plan().changes) == ([1], (), ())
