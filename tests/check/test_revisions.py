import json

import pytest

from tests.check.plans import (
    BATCH,
    CREATE_FIRST,
    DEFINITION,
    MACHINE,
    UNKNOWN,
    change,
    create,
    declared,
    definition,
    delete,
    machine,
    new_image,
    pin,
    plan,
    refers,
    replace,
    repointed,
    same,
    update,
)

DEREGISTERED = ("revision-deregistered", DEFINITION)
STALE = ("stale-revision", MACHINE)
KEPT = {"deregister_on_new_revision": False}
BY_ID = {"resources": [declared(MACHINE, definition=refers(f"{DEFINITION}.id", DEFINITION))]}

TRIGGERS = {
    "aws_cloudwatch_event_target.t": {"rule": "r", "batch_target": [{"job_definition": "align:1"}]},
    "aws_scheduler_schedule.t": {"name": "s", "target": [{"input": json.dumps({"JobDefinition": pin()})}]},
    "aws_pipes_pipe.t": {"target_parameters": [{"batch_job_parameters": [{"job_definition": pin()}]}]},
    "aws_lambda_function.t": {"environment": [{"variables": {"JOB": pin()}}]},
}


def test_a_repointed_machine_still_has_executions_on_the_old_revision(offline):
    outcome = offline(plan(new_image(), repointed()))
    assert outcome.hazards == [DEREGISTERED]
    assert "`deregister_on_new_revision = false`" in outcome.finding("revision-deregistered")["remedy"]


@pytest.mark.parametrize(
    "changes",
    [
        [new_image(**KEPT), repointed()],
        [update(DEFINITION, definition(), tags={"a": "b"}, tags_all={"a": "b"}), same(MACHINE, machine())],
        [create(DEFINITION, definition()), create(MACHINE, machine(definition=UNKNOWN))],
        [change(DEFINITION, ["forget"], definition(), None), same(MACHINE, machine())],
        [same(DEFINITION, definition(), previous_address="aws_batch_job_definition.old")],
        [new_image("batchwright_job_definition.align"), repointed()],
        [delete("batchwright_job_definition.align", definition()), same(MACHINE, machine())],
        [delete(f"data.{DEFINITION}", definition(), mode="data"), same(MACHINE, machine())],
    ],
    ids=["kept", "tags", "created", "forgotten", "moved", "ours", "ours-deleted", "data"],
)
def test_harmless_changes_say_nothing(offline, changes):
    assert offline(plan(*changes)).is_silent


@pytest.mark.parametrize("named", ["align", f"{BATCH}:job-definition/align", pin(10), pin(1, "realign")])
def test_a_machine_that_does_not_pin_the_revision_is_no_hazard(offline, named):
    outcome = offline(plan(new_image(), same(MACHINE, machine(named))))
    assert (outcome.hazards, outcome.notes) == ([], [DEREGISTERED])


def test_a_namesake_in_another_region_is_another_definition(offline):
    elsewhere = json.loads(json.dumps(machine()).replace("us-east-1", "eu-west-1"))
    assert offline(plan(new_image(), same(MACHINE, elsewhere))).hazards == []


def test_a_reference_to_id_is_named_as_the_cause(offline):
    outcome = offline(plan(new_image(), same(MACHINE, machine()), root=BY_ID))
    assert outcome.hazards == [DEREGISTERED, STALE]
    assert f"`{DEFINITION}.arn`, not `.id`" in outcome.finding("stale-revision")["remedy"]


def test_a_kept_revision_is_stale_by_id_but_may_be_pinned_on_purpose(offline):
    changes = new_image(**KEPT), same(MACHINE, machine())
    assert offline(plan(*changes, root=BY_ID)).hazards == [STALE]
    on_purpose = offline(plan(*changes))
    assert (on_purpose.hazards, on_purpose.notes) == ([], [STALE])


def test_a_reference_through_a_local_shows_in_the_state(offline):
    state = [{"address": MACHINE, "depends_on": [DEFINITION]}]
    assert offline(plan(new_image(**KEPT), same(MACHINE, machine()), state=state)).hazards == [STALE]


@pytest.mark.parametrize(("output", "used"), [(".id", "var.job"), ("", "var.job.id"), ("", "each.value.id")])
def test_references_are_followed_through_modules_and_instances(offline, output, used):
    key = '["a.b[\\"]"]'
    outputs = {"job": {"expression": refers(f"{DEFINITION}[0]{output}", f"{DEFINITION}[0]", DEFINITION)}}
    user = {**declared(MACHINE, definition=refers(used)), "for_each_expression": refers("var.job")}
    calls = {
        "jobs": {"module": {"outputs": outputs}},
        "flow": {
            "expressions": {"job": refers(f"module.jobs{key}.job", f"module.jobs{key}")},
            "module": {"resources": [user]},
        },
    }
    changes = (
        new_image(f"module.jobs{key}.{DEFINITION}[0]", **KEPT),
        same(f"module.flow.{MACHINE}", machine()),
    )
    outcome = offline(plan(*changes, root={"module_calls": calls}))
    assert outcome.hazards == [("stale-revision", f"module.flow.{MACHINE}")]
    assert f"`{DEFINITION}[0].arn`, not `.id`" in outcome.finding("stale-revision")["remedy"]


def test_a_data_source_was_read_before_the_new_revision(offline):
    source = declared(f"data.{DEFINITION}", name=refers(f"{DEFINITION}.name", DEFINITION))
    user = declared(MACHINE, definition=refers(f"data.{DEFINITION}.arn", f"data.{DEFINITION}"))
    outcome = offline(plan(new_image(**KEPT), same(MACHINE, machine()), root={"resources": [source, user]}))
    assert outcome.hazards == [STALE]


def test_a_revision_that_the_plan_does_not_show_leaves_even_arn_behind(offline):
    by_arn = {"resources": [declared(MACHINE, definition=refers(f"{DEFINITION}.arn", DEFINITION))]}
    outcome = offline(plan(update(DEFINITION, definition(), **KEPT), same(MACHINE, machine()), root=by_arn))
    assert outcome.hazards == [STALE]
    assert "arn_prefix" in outcome.finding("stale-revision")["remedy"]


def test_what_a_targeted_plan_leaves_out_still_counts(offline):
    state = [{"address": MACHINE, "mode": "managed", "type": "aws_sfn_state_machine", "values": machine()}]
    assert STALE in offline(plan(new_image(), state=state)).hazards


@pytest.mark.parametrize("address", TRIGGERS)
def test_a_trigger_is_a_hazard_only_if_it_stays_behind(offline, address):
    values = TRIGGERS[address]
    assert offline(plan(new_image(), same(address, values))).hazards == [("stale-revision", address)]
    moved = offline(plan(new_image(), update(address, values, **{list(values)[-1]: UNKNOWN})))
    assert (moved.hazards, moved.finding("revision-deregistered")["atRisk"]) == ([], [address])


def test_an_image_tag_is_not_a_pin(offline):
    function = same("aws_lambda_function.f", {"image_uri": "registry/align:1"})
    other = same("aws_batch_job_definition.other", definition("other", image="align:1"))
    assert offline(plan(new_image(), function, other)).hazards == []


@pytest.mark.parametrize("named", ["align", pin(1)])
def test_a_delete_takes_older_revisions_and_the_bare_name(offline, named):
    outcome = offline(plan(delete(DEFINITION, definition(revision=3, **KEPT)), same(MACHINE, machine(named))))
    assert outcome.hazards == [DEREGISTERED, STALE]


def test_a_replacement_keeps_the_bare_name(offline):
    assert offline(plan(replace(DEFINITION, definition()), same(MACHINE, machine("align")))).hazards == []


def test_a_delete_also_takes_the_revision_of_a_namesake(offline):
    assert offline(plan(replace(DEFINITION, definition(), CREATE_FIRST))).hazards == [
        ("name-clash", DEFINITION)
    ]
    deposed = offline(
        plan(same(DEFINITION, definition(revision=2)), delete(DEFINITION, definition(), deposed="ab"))
    )
    assert deposed.hazards == [("name-clash", f"{DEFINITION} (deposed object ab)")]
    assert "moved" not in deposed.finding("name-clash")["remedy"]
    renamed = offline(
        plan(delete(DEFINITION, definition()), create("batchwright_job_definition.a", definition()))
    )
    assert "`moved` block" in renamed.finding("name-clash")["remedy"]


@pytest.mark.parametrize(
    "block",
    [
        {"retry_strategy": [{"attempts": None, "evaluate_on_exit": []}]},
        {"timeout": [{"attempt_duration_seconds": None}]},
        {"timeout": [None]},
    ],
)
def test_empty_blocks(offline, block):
    for step in (update(DEFINITION, definition(), **block), create(DEFINITION, definition(**block))):
        assert offline(plan(step)).hazards == [("empty-block", DEFINITION)]
    assert offline(plan(create("batchwright_job_definition.a", definition(**block)))).is_silent


def test_an_unknown_block_is_not_empty(offline):
    blocks = {"timeout": [{"attempt_duration_seconds": UNKNOWN}], "retry_strategy": UNKNOWN}
    assert offline(plan(create(DEFINITION, definition(**blocks)))).is_silent


def test_a_name_that_was_scrubbed_is_taken_from_the_arn(offline):
    scrubbed = {**definition(), "name": None}
    assert offline(plan(new_image(values=scrubbed), repointed())).hazards == [DEREGISTERED]
