"""One pass of planning, with no AWS."""

import copy
from dataclasses import replace

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.registry import KINDS
from batchwright.model.values import Address, Kind
from batchwright.model.waits import On
from tests.runner.snapshot import STACK, Snapshot, job_on, listing, member
from tests.world import environment

SPOT, MAIN = Address(Kind.COMPUTE_ENVIRONMENT, "spot"), Address(Kind.JOB_QUEUE, "main")
OTHER_INSTANCES = {
    **STACK,
    "computeEnvironments": {"spot": environment(resources={"instanceTypes": ["c6i"]})},
}


def test_what_is_as_the_file_says_has_no_task():
    planned = Snapshot(member(), listing("spot")).first_pass()
    assert (planned.changes, planned.housekeeping, planned.unready) == ([], [], frozenset())


def test_a_dependant_waits_for_what_is_being_created():
    first, second = Snapshot().first_pass().changes
    assert [step.operation for step in first.steps] == ["CreateComputeEnvironment"]
    assert (second.address, list(second.steps), second.wait.on) == (MAIN, [], On.OTHER_TASK)


def test_a_running_job_turns_an_update_into_a_replacement():
    def operations(jobs):
        planned = Snapshot(member(), listing("spot"), jobs=jobs, stack=OTHER_INSTANCES).first_pass()
        return [step.operation for task in planned.changes for step in task.steps]

    assert operations([]) == ["UpdateComputeEnvironment"]
    assert operations([job_on("spot")]) == ["CreateComputeEnvironment"]


def test_a_refusal_is_that_resource_s_error_and_holds_its_dependants():
    planned = Snapshot(member(marks={"batchwright:stack": "theirs"})).first_pass()
    refused, waiting = planned.changes
    assert "belongs to the stack theirs" in refused.error.cause
    assert (list(waiting.steps), planned.unready) == ([], {SPOT, MAIN})


def test_a_scan_that_is_missing_is_asked_for_and_taken_for_the_worst():
    snapshot = Snapshot(member(), listing("spot"), stack=OTHER_INSTANCES)
    snapshot.observed = snapshot.observed._replace(scans={})
    planned = snapshot.first_pass()
    assert ([need.name for need in planned.agenda.scans], planned.changes[0].change.action) == (
        ["JOBS"],
        "replace",
    )


def test_a_planner_returns_its_decision_and_changes_nothing():
    snapshot = Snapshot(member(), member("spot-2"), listing("spot"))
    context, held = snapshot.context(), copy.deepcopy(snapshot.observed.one(SPOT.kind, "spot").data)
    planned = KINDS[SPOT.kind].plan(context, snapshot.stack.resources[SPOT])
    assert (planned.group.target.name, planned.attributes["name"]) == ("spot-2", "spot-2")
    assert (Fleet.of(context).own("spot").target.name, context.attributes) == ("spot", {})
    assert snapshot.observed.one(SPOT.kind, "spot").data == held
    assert Fleet.of(replace(context, planned={SPOT: planned})).own("spot").target.name == "spot-2"
