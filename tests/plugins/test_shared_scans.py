"""A provider's resources share their scans. The tools plan in one process, and apply in another."""

from datetime import timedelta

import pytest

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.values import Kind
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from tests.busy import SMALLER, fill
from tests.world import DAY, ROLE, definition, passing, submit_task, wait_then

NAMES = [f"job{number}" for number in range(8)]


def process(world, grace):
    aws = Aws(region="us-east-1", session=world.session, clock=world.clock, workers=1)
    return SingleResources(aws, "provider:test", Retention(1, grace))


def run(world, image, grace=timedelta(days=1)):
    """The warnings, and the number of scans."""
    world.sandbox.calls.clear()
    specs = [ResourceSpec(Kind.JOB_DEFINITION, name, definition(f"busybox:{image}")) for name in NAMES]
    planning, applying, warnings = process(world, grace), process(world, grace), []
    for spec in specs:
        planning.preview(spec, exists=image > 1)
    for spec in specs:
        applying.preview(spec, exists=image > 1)
        outcome = applying.put(spec, exists=image > 1)
        assert outcome.errors == ()
        warnings += outcome.warnings
    return warnings, sum(call.operation == "ListPipes" for call in world.sandbox.calls)


def test_a_run_of_any_number_of_definitions_scans_three_times_and_retires_what_is_due(world):
    run(world, 1)
    assert run(world, 2) == ([], 2)
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(CHILD="job5:1"))
    world.advance(DAY + 60)
    assert run(world, 3) == ([], 3)
    assert [name for name in NAMES if world.active(name) != [2, 3]] == ["job5"]


def test_what_is_marked_after_the_last_scan_is_left_for_prune(world):
    run(world, 1, timedelta())
    warnings, scans = run(world, 2, timedelta())
    assert (scans, [world.active(name) for name in NAMES]) == (3, [[2], *[[1, 2]] * 7])
    assert all("batchwright prune" in warning.cause for warning in warnings)
    assert world.deployment()._prune_stack("provider:test", False, timedelta(), None).ok
    assert [world.active(name) for name in NAMES] == [[2]] * 8


def test_in_a_busy_account_a_run_does_not_scan_at_all(world):
    run(world, 1)
    fill(world, SMALLER)
    warnings, scans = run(world, 2)
    assert (scans, len(world.sandbox.calls) <= 10 * len(NAMES), len(warnings)) == (0, True, len(NAMES))


def pin_in_the_same_run(world, applying):
    applying.put(ResourceSpec(Kind.JOB_DEFINITION, "head", passing(CHILD="job1:1")), exists=False)


def pin_by_a_machine_of_the_same_run(world, applying):
    request = {"roleArn": ROLE, "definition": wait_then(submit_task("job1:1"))}
    applying.put(ResourceSpec(Kind.STATE_MACHINE, "caller", request), exists=False)


def pin_by_someone_else(world, applying):
    world.batch.register_job_definition(jobDefinitionName="theirs", **passing(CHILD="job1:1"))
    world.advance(6)


@pytest.mark.parametrize("pin", [pin_in_the_same_run, pin_by_a_machine_of_the_same_run, pin_by_someone_else])
def test_what_is_pinned_after_the_shared_scans_stays(world, pin):
    run(world, 1), run(world, 2)
    world.advance(DAY + 60)
    applying = process(world, timedelta(days=1))
    applying.put(ResourceSpec(Kind.JOB_DEFINITION, "job0", definition("busybox:3")), exists=True)
    pin(world, applying)
    applying.put(ResourceSpec(Kind.JOB_DEFINITION, "job1", definition("busybox:3")), exists=True)
    assert (world.active("job0"), world.active("job1")) == ([2, 3], [1, 2, 3])


def test_a_process_that_outlives_its_run_scans_again(world):
    run(world, 1), run(world, 2)
    applying = process(world, timedelta(days=1))
    for name in NAMES[:3]:
        world.advance(2 * DAY)
        applying.put(ResourceSpec(Kind.JOB_DEFINITION, name, definition("busybox:3")), exists=True)
        assert world.active(name) == [2, 3]
