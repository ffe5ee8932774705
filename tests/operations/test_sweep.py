"""`sweep`, on revisions that another tool has registered."""

import json
from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.operations.test_iam_policy import assert_allowed
from tests.world import DAY, ROLE, definition, pipeline, submit_task, wait_then

MARK = "batchwright:retire"
AT_ONCE = ("--keep", "1", "--grace", "0s", "--yes")


def register(world, name="theirs", times=1, **fields):
    for _ in range(times):
        world.batch.register_job_definition(jobDefinitionName=name, **definition(**fields))


def marked(world, name="theirs"):
    return [number for number, found in world.revisions(name).items() if MARK in found.get("tags", {})]


def test_one_run_marks_and_a_run_after_the_grace_period_deregisters(world, cli):
    register(world, times=8)
    dry = cli("sweep", "their*", "--dry-run")
    assert (dry.status, dry.writes) == (0, []) and "theirs:1" in dry.out
    assert (cli("sweep", "their*").status, marked(world)) == (1, [])  # nobody has confirmed
    assert cli("sweep", "their*", "--yes").writes == ["TagResource"] * 3
    world.advance(DAY)
    assert cli("sweep", "their*", "--yes").writes == [] and marked(world) == [1, 2, 3]
    world.advance(DAY)
    assert cli("sweep", "their*", "--yes").writes == ["DeregisterJobDefinition"] * 3
    assert (world.active("theirs"), marked(world)) == ([4, 5, 6, 7, 8], [])


def test_what_is_used_stays_and_loses_its_mark(world, cli):
    world.apply(pipeline())
    register(world, times=5)
    cli("sweep", "theirs", "--keep", "1", "--yes")
    text = json.dumps(wait_then(submit_task("theirs:2")))
    arn = world.stepfunctions.create_state_machine(name="m", roleArn=ROLE, definition=text)["stateMachineArn"]
    execution = world.start("m")
    world.stepfunctions.update_state_machine(stateMachineArn=arn, definition=text.replace(":2", ":3"))
    job = world.submit(job_definition="theirs:4")
    ran = cli("sweep", "theirs", *AT_ONCE)
    assert "theirs:2 stays active: 1 running execution" in ran.out
    assert (world.active("theirs"), marked(world)) == ([2, 3, 4, 5], [])
    world.advance(DAY)
    assert (world.execution_status(execution), world.job_status(job)) == ("SUCCEEDED", "SUCCEEDED")
    cli("sweep", "theirs", *AT_ONCE)
    assert world.active("theirs") == [3, 5]


def test_only_names_that_match_and_never_a_stacks_own(world, cli):
    register(world, "align", 2)
    world.apply(pipeline("busybox:2"), adopt=True, targets=["*", "jobDefinitions.align"])
    register(world, "align")
    register(world, "also", 2)
    register(world, "other", 2)
    ran = cli("sweep", "a*", "typo", *AT_ONCE)
    assert ran.writes == ["TagResource", "DeregisterJobDefinition"]
    assert [world.active(name) for name in ("align", "also", "other")] == [[1, 2, 3, 4], [2], [1, 2]]
    assert "Batchwright manages them: align" in ran.out and "matches typo" in ran.out


def test_the_tools_own_tags_never_make_room_for_a_mark(world, cli):
    register(world, times=2, tags={f"t{number}": "x" for number in range(50)})
    ran = cli("sweep", "theirs", *AT_ONCE)
    assert ran.writes == [] and "no room for a mark" in ran.out


@pytest.mark.parametrize("after", ["ListPipes", "TagResource"])
def test_a_revision_that_becomes_the_newest_meanwhile_stays(world, cli, after):
    register(world, times=2)
    world.during(after, lambda: world.batch.deregister_job_definition(jobDefinition="theirs:2"))
    assert cli("sweep", "theirs", *AT_ONCE).status == 0
    assert (world.active("theirs"), marked(world)) == ([1], [])


def test_a_scan_with_a_gap_retires_nothing_and_names_the_flag(world, cli):
    register(world, times=2)
    world.sandbox.deny("pipes:*")
    ran = cli("sweep", "theirs", *AT_ONCE)
    assert (ran.status, ran.writes) == (1, []) and "--skip pipes" in ran.err and "retention." not in ran.err
    cli("sweep", "theirs", "--skip", "pipes", *AT_ONCE)
    assert world.active("theirs") == [2]


def test_a_thousand_revisions_cost_two_writes_each_and_two_scans(world):
    for _ in range(1000):
        world.sandbox.call("batch", "RegisterJobDefinition", {"jobDefinitionName": "nf", **definition()})
    writes = world.writes_of(lambda: world.deployment().sweep(["nf*"], keep=1, grace=timedelta()))
    assert (len(writes), world.active("nf")) == (1998, [1000])
    assert sum(call.operation == "ListPipes" for call in world.sandbox.calls) == 2


def test_its_policy_is_enough_and_spares_what_a_stack_owns(world):
    world.apply(pipeline())
    register(world, times=2)
    assert_allowed(world, lambda: world.deployment().sweep(["*"], keep=1, grace=timedelta()), "sweep")
    assert world.active("theirs") == [2]
    writing = [one for one in world.deployment().iam_policy("sweep")["Statement"] if one["Sid"] != "Read"]
    assert [one["Condition"]["Null"] for one in writing] == [
        {"aws:ResourceTag/batchwright:stack": "true"}
    ] * 2


@pytest.mark.parametrize("words", [["theirs:1"], ["README.md"], [""], ["theirs", "--keep", "-1"], []])
def test_bad_input_changes_nothing(world, cli, words):
    register(world, times=2)
    ran = cli("sweep", "--grace", "0s", "--yes", *words)
    assert (ran.status, ran.writes) == (1, []) and "error:" in ran.err


def test_one_text_is_not_taken_for_a_list_of_letters(world):
    with pytest.raises(BatchwrightError, match="list of patterns"):
        world.deployment().sweep("nf-*")


def test_the_revision_that_a_cloudformation_stack_still_gives_out_stays(world, cli):
    register(world, times=3)
    for label in ("theirs:1", "theirs:2"):  # only AWS itself can set such a tag
        world.sandbox.revisions[label].tags["aws:cloudformation:stack-name"] = "app"
    ran = cli("sweep", "theirs", *AT_ONCE)
    assert world.active("theirs") == [2, 3] and "Sweep: 1 to deregister, 1 to keep." in ran.out


def test_many_revisions_are_told_once(world, cli):
    register(world, times=40)
    ran = cli("sweep", "theirs", *AT_ONCE)
    assert len((ran.out + ran.err).splitlines()) < 25 and "more revisions" in ran.err


def test_with_keep_0_a_name_goes_only_if_none_of_it_is_used(world, cli):
    world.apply(pipeline())
    for name in ("idle", "recent", "named", "pinned"):
        register(world, f"mf_{name}", times=2)
    register(world, "mf_cloudformation", times=2)
    for revision in world.sandbox.revisions.values():
        if revision.name == "mf_cloudformation":
            revision.tags = {"aws:cloudformation:stack-name": "theirs"}
    world.submit(1, job_definition="mf_recent:1")
    for name, label in (("a", "mf_named"), ("b", "mf_pinned:1")):
        text = json.dumps(wait_then(submit_task(label)))
        world.stepfunctions.create_state_machine(name=name, roleArn=ROLE, definition=text)
    ran = cli("sweep", "*", "--keep", "0", "--yes")
    assert set(ran.writes) == {"TagResource"} and "CloudFormation manages them: mf_cloudformation" in ran.out
    world.advance(2 * DAY)
    assert cli("sweep", "*", "--keep", "0", "--yes").status == 0
    names = ("mf_idle", "mf_recent", "mf_named", "mf_pinned", "mf_cloudformation", "align")
    assert [world.active(name) for name in names] == [[], [1, 2], [2], [1, 2], [2], [1]]


def test_a_marked_name_that_is_used_again_stays(world, cli):
    world.apply(pipeline())
    register(world)
    cli("sweep", "theirs", "--keep", "0", "--yes")
    world.advance(2 * DAY)
    world.during("ListPipes", lambda: world.submit(1, job_definition="theirs"))
    cli("sweep", "theirs", "--keep", "0", "--yes")
    assert (world.active("theirs"), marked(world)) == ([1], [])


def test_the_calls_for_whole_names_grow_in_line(make_world):
    def reads_for(number):
        world = make_world()
        world.apply(pipeline())
        world.sandbox.seed_finished_jobs("main", "align", 1000)
        for index in range(number):
            register(world, f"metaflow_{index:04x}9")
        (note,) = (one for one in world.deployment().audit().notes if one.rule == "unused-names")
        assert note.at_risk == [f"metaflow_*: {number:,}"]
        before = len(world.sandbox.calls)
        for _ in range(2):
            assert world.deployment().sweep(["metaflow_*"], keep=0).ok
            world.advance(2 * DAY)
        assert [one.name for one in world.sandbox.revisions.values() if one.status == "ACTIVE"] == ["align"]
        return len(world.sandbox.calls) - before - 2 * number

    assert reads_for(1000) <= 300


def test_it_does_not_chase_what_is_registered_while_it_runs(world, cli):
    register(world, times=3)
    world.sandbox.after_call.append(lambda call: call.operation == "TagResource" and register(world))
    assert cli("sweep", "theirs", *AT_ONCE).writes.count("DeregisterJobDefinition") == 2
    assert world.active("theirs") == [3, 4, 5]
