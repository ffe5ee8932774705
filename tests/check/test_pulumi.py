import json

import pytest

from tests import world as stack
from tests.check.plans import BATCH, machine, pin

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
PREFIX = "urn:pulumi:dev::demo::"
DEFINITION = f"{PREFIX}my:index:Jobs$aws:batch/jobDefinition:JobDefinition::align"
MACHINE = f"{PREFIX}aws:sfn/stateMachine:StateMachine::nightly"
ENVIRONMENT = f"{PREFIX}aws:batch/computeEnvironment:ComputeEnvironment::spot"
QUEUE = f"{PREFIX}aws:batch/jobQueue:JobQueue::main"
TEMPLATE = f"{PREFIX}aws:ec2/launchTemplate:LaunchTemplate::worker"

DEREGISTERED = ("revision-deregistered", DEFINITION)
SPOT = f"{BATCH}:compute-environment/spot"


def step(op, urn, old, new=None, outputs=None, reasons=None, **state):
    found = {"op": op, "urn": urn, **({"diffReasons": reasons} if reasons else {})}
    if old is not None:
        found["oldState"] = {"id": "id", "inputs": old, "outputs": {**old, **(outputs or {})}, **state}
    if not op.startswith("delete"):
        found["newState"] = {"inputs": {**(old or {}), **(new or {})}, **state}
    return found


def definition(op="update", new=None, revision=1, urn=DEFINITION, old=None, **more):
    old = {"__defaults": [], "name": "align", "containerProperties": '{"image": "a"}', **(old or {})}
    new = {"containerProperties": UNKNOWN} if new is None else new
    return step(op, urn, old, new, {"arn": pin(revision), "revision": revision}, id=pin(), **more)


def nightly(op, text=None):
    old = {"name": "nightly", "definition": text or machine()["definition"]}
    return step(
        op, MACHINE, old, {"definition": UNKNOWN} if op == "update" else None, dependencies=[DEFINITION]
    )


def spot(op, new=None, version="1", **more):
    template = {"launchTemplateId": "lt-1", "version": version}
    resources = {
        "type": "EC2",
        "maxVcpus": 4,
        "allocationStrategy": "BEST_FIT_PROGRESSIVE",
        "launchTemplate": template,
    }
    old = {"name": "spot", "computeResources": resources}
    new = {
        key: {**resources, **item} if key == "computeResources" else item for key, item in (new or {}).items()
    }
    return step(op, ENVIRONMENT, old, new, {"arn": SPOT}, **more)


def main(member):
    old, new = ({"computeEnvironmentOrders": [{"order": 1, "computeEnvironment": m}]} for m in (SPOT, member))
    return step("update", QUEUE, {"name": "main", **old}, new)


def preview(*steps, hidden=0):
    shown = sum(one["op"] == "same" for one in steps)
    return {"config": {"aws:region": "us-east-1"}, "steps": steps, "changeSummary": {"same": shown + hidden}}


def test_the_fix_is_in_pulumis_spelling(offline):
    outcome = offline(preview(definition(), nightly("update")))
    assert outcome.hazards == [DEREGISTERED]
    assert "`deregisterOnNewRevision: false`" in outcome.finding("revision-deregistered")["remedy"]


@pytest.mark.parametrize(
    "harmless",
    [
        definition(new={"containerProperties": UNKNOWN, "deregisterOnNewRevision": False}),
        definition(new={"tags": {"a": "b"}}),
        definition(old={"containerProperties": "[secret]"}, new={"tags": {"a": "b"}}, reasons=["tags"]),
        definition("delete", retainOnDelete=True),
        definition("import", new={}),
        definition(urn=f"{PREFIX}batchwright:index:JobDefinition::align"),
    ],
)
def test_harmless_steps_say_nothing(offline, harmless):
    assert offline(preview(harmless, nightly("update"))).is_silent


def test_an_id_stays_on_the_first_revision(offline):
    kept = definition(new={"containerProperties": UNKNOWN, "deregisterOnNewRevision": False}, revision=3)
    assert offline(preview(kept, nightly("same"))).hazards == [("stale-revision", MACHINE)]


def test_secrets_hide_neither_a_change_nor_a_user(offline):
    secret = definition(old={"containerProperties": "[secret]", "name": "[secret]"}, new={})
    outcome = offline(preview(secret, nightly("update", "[secret]")))
    assert outcome.hazards == [DEREGISTERED]
    assert "deregisters (sensitive):1" in outcome.finding("revision-deregistered")["cause"]


def test_the_scan_reads_what_a_secret_hides(world, online):
    world.apply(stack.pipeline())
    assert online(preview(definition(), nightly("update", "[secret]"))).hazards == []
    left = online(preview(definition(), nightly("same", "[secret]")))
    assert left.finding("revision-deregistered")["atRisk"] == ["state machine nightly"]


def test_an_empty_object(offline):
    outcome = offline(
        preview(definition(new={"retryStrategy": {"__defaults": []}}, reasons=["retryStrategy"]))
    )
    assert outcome.hazards == [("empty-block", DEFINITION)]


@pytest.mark.parametrize(
    ("steps", "rules"),
    [
        (
            [spot(op) for op in ("delete-replaced", "replace", "create-replacement")],
            ["environment-under-queue"],
        ),
        (
            [spot(op, {"name": "spot-2"}) for op in ("create-replacement", "replace", "delete-replaced")],
            ["environment-under-jobs"],
        ),
        ([spot("delete")], ["environment-under-jobs"]),
        ([spot("update", {"computeResources": {"instanceTypes": ["c6i"]}})], ["update-ends-jobs"]),
        ([spot("update", {"computeResources": {"maxVcpus": 8.0}})], []),
    ],
)
def test_environments(offline, steps, rules):
    assert offline(preview(*steps, main(UNKNOWN))).hazards == [(rule, ENVIRONMENT) for rule in rules]


def test_an_old_copy_shares_its_successors_urn(offline):
    outcome = offline(preview(spot("same"), spot("delete-replaced", delete=True, id="old")))
    assert outcome.notes == [("environment-under-jobs", f"{ENVIRONMENT} (old copy)")]


def test_a_template_change_under_latest(offline):
    changed = step("update", TEMPLATE, {"name": "worker", "userData": "a"}, {"userData": "b"}, id="lt-1")
    outcome = offline(preview(changed, spot("same", version="$Latest")))
    assert outcome.hazards == [("template-not-applied", ENVIRONMENT)]
    assert "`latestVersion` of `worker`" in outcome.finding("template-not-applied")["remedy"]


def test_missing_flags_are_named(offline):
    sames = offline(preview(definition(), hidden=4))
    assert sames.status == 1
    assert "Add --show-sames to" in sames.err
    both = offline(preview(spot("replace"), main(UNKNOWN), hidden=4))
    assert both.hazards == [("environment-under-queue", ENVIRONMENT)]
    assert "Add --show-sames and --show-replacement-steps to" in json.loads(both.out)["errors"][0]["remedy"]


def test_missing_flags_do_not_matter_to_a_change_of_tags(offline):
    assert offline(preview(definition(new={"tags": {"a": "b"}}), hidden=4)).is_silent


def test_an_environment_that_cannot_be_read_is_not_called_safe(offline):
    changed = step("update", TEMPLATE, {"name": "worker", "userData": "a"}, {"userData": "b"}, id="lt-1")
    hidden = step("same", ENVIRONMENT, {"name": "spot", "computeResources": "[secret]"})
    outcome = offline(preview(changed, hidden))
    assert outcome.status == 1
    assert f"{ENVIRONMENT}: its computeResources is a secret" in outcome.err
    assert offline(preview(hidden)).is_silent
