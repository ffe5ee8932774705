"""A provider's job definitions share their reads, and no write goes by a shared one that may be stale."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention
from batchwright.model.values import Kind
from batchwright.operations.single import shared_reads
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from batchwright.sandbox import AwsError
from tests.world import definition

NAMES = [f"job{number:02}" for number in range(30)]
LAST = NAMES[-1]


def process(world):
    aws = Aws(region="us-east-1", session=world.session, clock=world.clock, workers=1)
    return SingleResources(aws, "provider:test", Retention())


def spec(name, image=1):
    return ResourceSpec(Kind.JOB_DEFINITION, name, definition(f"busybox:{image}"))


def actions(engine, image=1):
    """What a plan would do to each name that is not as it should be."""
    previews = {name: engine.preview(spec(name, image), exists=True, drift_only=True) for name in NAMES}
    return {name: preview.action for name, preview in previews.items() if preview.action}


def reads(world):
    return sum(call.operation in ("DescribeJobDefinitions", "GetResources") for call in world.sandbox.calls)


@pytest.fixture(params=[0, 400], ids=["alone", "crowded"])
def deployed(world, request, monkeypatch):
    monkeypatch.setattr(shared_reads, "_MOST_PAGES", 3)
    world.sandbox.seed_revisions(["other"], request.param)
    creating = process(world)
    for name in NAMES:
        assert creating.put(spec(name), exists=False).errors == ()
    world.advance(600)
    world.sandbox.calls.clear()
    return world


def test_beyond_the_first_few_a_plan_costs_no_call_for_each(deployed):
    engine = process(deployed)
    assert actions(engine) == actions(engine) == {}  # the refresh, and the plan
    assert reads(deployed) <= 11


def test_what_was_changed_by_hand_shows_all_the_same(deployed):
    deployed.batch.register_job_definition(jobDefinitionName=NAMES[-1], **definition("busybox:hot"))
    deployed.batch.deregister_job_definition(jobDefinition=f"{NAMES[-2]}:1")
    for _ in range(2):
        deployed.batch.register_job_definition(jobDefinitionName=NAMES[-3], **definition("busybox:hot"))
    deployed.batch.deregister_job_definition(jobDefinition=f"{NAMES[-3]}:2")
    assert actions(process(deployed)) == {NAMES[-1]: "revise", NAMES[-2]: "create", NAMES[-3]: "revise"}


def test_a_listing_is_given_up_after_half_a_minute(deployed):
    engine = process(deployed)
    assert actions(engine) == {}
    deployed.batch.register_job_definition(jobDefinitionName=LAST, **definition("busybox:hot"))
    deployed.advance(31)
    assert actions(engine) == {LAST: "revise"}


def test_a_write_sees_what_the_listing_does_not(deployed):
    engine = process(deployed)
    assert set(actions(engine, 2)) == set(NAMES)
    assert process(deployed).put(spec(LAST, 2), exists=True).errors == ()
    assert deployed.writes_of(lambda: engine.put(spec(LAST, 2), exists=True)) == []
    assert LAST not in actions(engine, 2)


@pytest.mark.parametrize(
    ("code", "status"), [("AccessDeniedException", 403), ("ThrottledException", 400), ("InternalError", 500)]
)
def test_after_the_tagging_api_has_failed_each_is_read_by_name(deployed, code, status):
    refused = []

    def refuse(call):
        if call.operation == "GetResources":
            refused.append(call)
            raise AwsError(code, "No.", status)

    deployed.sandbox.before_call.append(refuse)
    engine = process(deployed)
    for name in NAMES[:6]:
        engine.preview(spec(name), exists=True, drift_only=True)
    refused.clear()
    deployed.advance(31)
    assert (actions(engine), refused) == ({}, [])


@pytest.mark.parametrize("seconds", [20, 31])
def test_a_slow_listing_is_made_once_and_is_not_used_when_it_is_old(deployed, seconds):
    listings = []

    def delay(call):
        if not call.params.keys() & {"jobDefinitionName", "jobDefinitions", "nextToken", "TagFilters"}:
            listings.append(call.operation)
            deployed.advance(seconds)

    deployed.sandbox.before_call.append(delay)
    engine = process(deployed)
    assert actions(engine) == {}
    deployed.sandbox.before_call.remove(delay)
    deployed.batch.register_job_definition(jobDefinitionName=LAST, **definition("busybox:hot"))
    deployed.advance(31 - seconds)
    deployed.sandbox.calls.clear()
    assert actions(engine) == {LAST: "revise"}
    assert (listings.count("DescribeJobDefinitions"), reads(deployed)) == (1, len(NAMES))


def test_a_revision_behind_some_that_aws_has_forgotten_shows(deployed, monkeypatch):
    for _ in range(5):
        deployed.batch.register_job_definition(jobDefinitionName=LAST, **definition("busybox:hot"))
    for number in range(2, 6):
        deployed.batch.deregister_job_definition(jobDefinition=f"{LAST}:{number}")
    exact = shared_reads.exact_revisions
    monkeypatch.setattr(
        shared_reads,
        "exact_revisions",
        lambda *given: [one for one in exact(*given) if one.status == "ACTIVE"],
    )
    assert actions(process(deployed)) == {LAST: "revise"}


@pytest.mark.parametrize("others", [0, 1, 2])
def test_a_write_is_read_back_whatever_was_registered_around_it(deployed, others):
    for number in range(2, 2 + others):
        deployed.batch.register_job_definition(jobDefinitionName=LAST, **definition("busybox:hot"))
        deployed.batch.deregister_job_definition(jobDefinition=f"{LAST}:{number}")
    outcome = process(deployed).put(spec(LAST, 2), exists=True)
    assert (outcome.errors, outcome.state.attributes["revision"]) == ((), 2 + others)
    assert deployed.active(LAST) == [1, 2 + others]


@pytest.mark.parametrize("fails", [False, True])
def test_writes_that_go_side_by_side_are_read_back_in_one_call(world, monkeypatch, fails):
    monkeypatch.setattr(shared_reads, "_WAIT_FOR_OTHERS", 30)
    engine, together, by_number = process(world), threading.Barrier(5), []
    send = Aws._send

    def in_step(aws, service, operation, params):
        if operation == "RegisterJobDefinition":
            together.wait(30)
        return send(aws, service, operation, params)

    def note(call):
        if "jobDefinitions" in call.params:
            by_number.append(call)
            if fails:
                raise AwsError("ClientException", "No.", 400)

    monkeypatch.setattr(Aws, "_send", in_step)
    world.sandbox.before_call.append(note)
    with ThreadPoolExecutor(5) as pool:
        outcomes = list(pool.map(lambda name: engine.put(spec(name), exists=False), NAMES[:5]))
    assert len(by_number) == 1
    assert [(bool(one.errors), one.state.attributes["revision"]) for one in outcomes] == [(fails, 1)] * 5
