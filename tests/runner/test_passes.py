"""A run acts on every pass that it plans, unless newer evidence has overtaken that pass."""

import pytest

from batchwright.model.observed import Need
from batchwright.runner import planner
from batchwright.runner.run import Run
from batchwright.runner.scanning import Scanning
from tests.world import AT_ONCE, definition, environment, passing, pipeline, queue


@pytest.fixture
def discarded(monkeypatch):
    """The passes of a run that it has not gone on to perform."""
    passes, plan, perform = {}, planner.plan, Run._perform

    def planning(stack, observed, options, memory, *rest):
        this_pass = plan(stack, observed, options, memory, *rest)
        if memory.is_running:
            passes[id(this_pass)] = this_pass
        return this_pass

    def performing(run, this_pass):
        del passes[id(this_pass)]
        return perform(run, this_pass)

    monkeypatch.setattr(planner, "plan", planning)
    monkeypatch.setattr(Run, "_perform", performing)
    return passes


@pytest.mark.parametrize("is_busy", [True, False])
def test_a_replacement_discards_no_pass(world, discarded, is_busy):
    world.apply(pipeline())
    world.advance(5)
    if is_busy:
        world.submit(300)
    result = world.apply(pipeline(user_data="two"), wait=2000, replace=["computeEnvironments.spot"])
    assert (result.pending, "spot" in world.environments(), len(world.environments())) == ((), False, 1)
    assert discarded == {}


def test_a_job_that_starts_during_a_slow_scan_is_seen_by_the_same_pass(world, monkeypatch):
    world.apply(pipeline())
    world.advance(5)
    make, jobs = Scanning.make, []

    def slowly(scanning, need, *rest):
        if need is Need.PINS:
            jobs.append(world.submit())
        return make(scanning, need, *rest)

    monkeypatch.setattr(Scanning, "make", slowly)
    actions = {change.address: change.action for change in world.plan(pipeline("busybox:2", "two")).changes}
    assert (len(jobs), actions["computeEnvironments.spot"]) == (1, "replace")


@pytest.mark.parametrize("narrowing", [{}, {"scan": ["schedules", "rules"]}])
def test_what_is_retired_rests_on_a_listing_of_its_own(world, narrowing):
    def stack(image, strategy="BEST_FIT_PROGRESSIVE"):
        return {
            "stack": "one",
            "retention": AT_ONCE | narrowing,
            "computeEnvironments": {"spot": environment(strategy=strategy)},
            "jobQueues": {"main": queue("spot")},
            "jobDefinitions": {"align": definition(image)},
        }

    def pin():
        world.batch.register_job_definition(jobDefinitionName="head", **passing(NEXT="align:1"))

    world.apply(stack("busybox:1"))
    world.apply(stack("busybox:2"), prune=False)
    world.advance(60)
    world.during("DescribeJobDefinitions", pin)
    reviewed = []
    # The replacement asks for a scan for pins before anything asks what holds align:1.
    world.apply(stack("busybox:2", "BEST_FIT"), review=lambda plan: reviewed.append(plan) or True)
    chores = [chore for chore in reviewed[0].housekeeping if chore.address == "jobDefinitions.align"]
    assert [chore.reasons for chore in chores] == [("align:1 stays active: job definition head:1",)]
