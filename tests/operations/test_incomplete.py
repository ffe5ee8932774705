"""A command that could not do its job does not exit 0. A deploy still succeeds."""

import pytest

from batchwright import BatchwrightError
from tests.lifecycle.test_holders import KEY
from tests.world import AT_ONCE, DAY, ENGINE, pipeline, rule

RETENTION = {"keep": 1, "grace": "1h"}


@pytest.mark.parametrize(
    ("action", "way_out"),
    [
        ("events:ListRules", "retention.ignoreBuses"),
        ("events:ListEventBuses", "`rules` out of retention.scan"),
        ("events:ListSubscribers", "`subscribers` out of retention.scan"),
        ("scheduler:ListSchedules", "`schedules` out of retention.scan"),
        ("pipes:ListPipes", "`pipes` out of retention.scan"),
        ("lambda:ListFunctions", "`functions` out of retention.scan"),
        ("states:ListExecutions", "retention.ignoreMachines"),
        ("batch:ListJobs", ""),
    ],
)
def test_a_prune_that_cannot_scan_fails_and_says_so_once(world, cli, action, way_out):
    world.apply(pipeline(retention=RETENTION))
    world.sandbox.deny(action, caller=ENGINE)
    assert cli("apply", "--yes", stack=pipeline("busybox:2", retention=RETENTION)).status == 0
    world.advance(DAY)
    for arguments in (["prune", "--yes"], ["prune", "--dry-run"], ["revisions", "align"]):
        ran = cli(*arguments)
        said = " ".join((ran.out + ran.err).split())
        assert (ran.status, said.count(f"Allow {action}"), way_out in said) == (1, 1, True), arguments
    assert (cli("prune", "--yes", "--output", "json").json["ok"], world.active()) == (False, [1, 2])


def test_a_prune_with_nothing_to_retire_needs_no_scan(world, cli):
    world.apply(pipeline())
    world.sandbox.deny("pipes:*", "lambda:*", caller=ENGINE)
    assert cli("prune", "--yes").status == 0


def test_a_removal_that_cannot_be_finished_fails_a_prune(world, cli):
    world.apply(pipeline(retention=RETENTION))
    world.apply(pipeline(retention=RETENTION, stateMachines={}))
    world.advance(DAY)
    world.sandbox.deny("pipes:*", caller=ENGINE)
    ran = cli("prune", "--yes")
    assert (ran.status, "pipes:ListPipes" in ran.err, list(world.sandbox.machines)) == (1, True, ["nightly"])


def test_a_plan_that_may_miss_a_removal_does_not_say_that_nothing_changes(world, cli):
    world.apply(pipeline(rules={"tick": rule()}))
    world.advance(5)
    world.sandbox.deny("tag:GetResources", caller=ENGINE)
    ran = cli("plan", "--exit-code", stack=pipeline())
    assert (ran.status, "No changes" in ran.out, "Allow tag:GetResources" in ran.out) == (1, False, True)
    assert "No changes" not in cli("plan", "--output", "markdown").out
    status = cli("status")
    assert (status.status, "No drift" in status.out) == (1, False)
    assert cli("plan", "--exit-code", "--target", "jobDefinitions.align").status == 0
    assert (cli("apply", "--yes").status, cli("destroy", "--yes").status) == (0, 1)


def test_a_status_that_cannot_count_the_jobs_fails(world, cli):
    world.apply(pipeline())
    world.sandbox.deny("batch:ListJobs", caller=ENGINE)
    ran = cli("status")
    assert (ran.status, ran.err.count("Allow batch:ListJobs")) == (1, 1)


def test_an_import_of_everything_that_misses_a_kind_gives_the_rest_and_fails(world, cli):
    world.apply(pipeline())
    world.sandbox.deny("scheduler:*", caller=ENGINE)
    ran = cli("import", "--all", "--stack", "pipeline")
    assert (ran.status, "jobDefinitions:" in ran.out, "scheduler:" in ran.err) == (1, True, True)
    assert cli("import", "jobDefinitions.align", "--stack", "pipeline").status == 0


def test_a_bus_that_cannot_be_read_matters_where_the_stack_has_a_rule(world):
    world.sandbox.client("events").create_event_bus(Name="locked", KmsKeyIdentifier=KEY)
    world.apply(pipeline(retention=AT_ONCE, rules={"tick": rule(eventBusName="locked")}))
    world.advance(5)
    world.sandbox.deny_key(KEY, ENGINE)
    with pytest.raises(BatchwrightError, match=r"event bus locked cannot be read.*kms:Decrypt"):
        world.plan()
    assert not world.plan(pipeline(retention=AT_ONCE)).is_complete


def test_an_audit_can_leave_out_a_function_that_it_may_not_read(world, cli):
    world.create_function("theirs", key=KEY, A="b")
    world.sandbox.deny_key(KEY, ENGINE)
    incomplete = cli("audit")
    assert (incomplete.status, "--ignore-function" in incomplete.err) == (1, True)
    assert cli("audit", "--ignore-function", "their*").status == 0
