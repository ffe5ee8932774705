"""A deploy is recorded on its revisions, listed by `history`, and undone as one."""

import re
import subprocess

import pytest

from batchwright import BatchwrightError
from tests.world import AT_ONCE, ENGINE, ROLE, definition, pipeline, submit_task, wait_then

RECORD = "batchwright:deploy"


def stack(names="abc", version=1, **versions):
    images = {name: definition(f"tool:{versions.get(name, version)}") for name in names}
    return {"stack": "s", "jobDefinitions": images}


def with_pins(version):
    """`head` pins `child`, and a machine pins `head`."""
    pin = [{"name": "CHILD", "value": "${{ jobDefinitions.child.arn }}"}]
    head = definition(f"tool:{version}", container={"environment": pin})
    machine = {"roleArn": ROLE, "definition": wait_then(submit_task("${{ jobDefinitions.head.arn }}"))}
    return {
        "stack": "s",
        "retention": AT_ONCE,
        "jobDefinitions": {"child": definition(f"tool:{version}"), "head": head},
        "stateMachines": {"nightly": machine},
    }


def newest(world, name):
    return list(world.revisions(name).values())[-1]


def versions(world, names="abc"):
    return "".join(newest(world, name)["containerProperties"]["image"][-1] for name in names)


def history(world, **options):
    return world.deployment().history(**options).deploys


def changed(deploy):
    return "".join(change.address.partition(".")[2] for change in deploy.changes)


def cut_short(world, command, registers, file=None):
    deployment, seen = world.deployment(file), []

    def count(call):
        seen.extend([call] if call.operation == "RegisterJobDefinition" else [])
        if len(seen) == registers:
            deployment.stop()

    world.sandbox.after_call.append(count)
    assert command(deployment).interrupted
    world.sandbox.after_call.remove(count)


def copy_by_hand(world, source, name, image):
    """As the console does it, with the tags."""
    container = {**source["containerProperties"], "image": image}
    world.batch.register_job_definition(
        jobDefinitionName=name, type="container", containerProperties=container, tags=source["tags"]
    )


def calls_of(world, action):
    before = len(world.sandbox.calls)
    action()
    return [call.operation for call in world.sandbox.calls[before:] if call.caller == ENGINE]


def test_history_lists_each_deploy_with_what_it_changed_and_the_record_costs_no_write(world):
    world.apply(stack())
    checksum = world.plan(stack(b=2)).checksum
    world.advance(60)
    assert world.writes_of(lambda: world.apply(message="Fix b", expect=checksum)) == ["RegisterJobDefinition"]
    world.assert_converged()
    second, first = history(world)
    assert (changed(first), changed(second), second.message, second.who) == ("abc", "b", "Fix b", "sandbox")
    assert (second.time - first.time).total_seconds() >= 60
    assert [(item.before, item.after) for item in second.changes[0].differences] == [("tool:1", "tool:2")]
    assert [world.deployment().history(limit=limit).truncated for limit in (1, 2)] == [True, False]
    assert RECORD not in world.deployment().import_stack("s").text


def test_a_record_as_this_release_writes_it_is_understood(world):
    world.apply(stack("a"))
    text = "0123abcd 2027-01-01T00:00:00.000Z of=1/ca9781 by=ci/run-7 commit=0123456789ab message=Fix =2312"
    tags = {RECORD: f"{text} cfaf0c"}
    world.batch.tag_resource(resourceArn=newest(world, "a")["jobDefinitionArn"], tags=tags)
    (deploy,) = history(world)
    assert (deploy.id, deploy.who, deploy.message) == ("0123abcd", "ci/run-7", "Fix #12")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Fix #12 (50% =41 ~é)\n\tmessage=x \x1b", r"Fix #12 \(50% =41 ~é\) message=x \x1b"),
        ("修复" * 200, r"(修复)+修?\.\.\."),
        ("\ud800 now\nhunter  two!", r"\? now \(sensitive\)!"),
    ],
    ids=["signs", "long", "secret"],
)
def test_any_message_fits_a_tag(world, message, shown):
    world.ssm.put_parameter(Name="/token", Value="hunter  two", Type="SecureString")
    secret = definition(container={"environment": [{"name": "T", "value": "${{ ssm./token }}"}]})
    world.apply({"stack": "s", "jobDefinitions": {"a": secret}}, message=message)
    tag = newest(world, "a")["tags"][RECORD]
    assert re.fullmatch(r"[A-Za-z0-9 +=._:/@-]{1,256}", tag)
    assert re.fullmatch(shown, history(world)[0].message)
    world.deployment(stack("a"))
    assert "hunter" not in tag + repr(history(world))


def test_the_commit_is_recorded_where_git_can_tell(world, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=world.file.parent, text=True)

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(world.file.parent.parent))
    world.apply(stack("a", 1))
    git("init", "-q")
    world.apply(stack("a", 2))
    world.deployment(stack("a", 3))
    git("add", world.file.name)
    git("commit", "-qm", "three")
    head = git("rev-parse", "HEAD")[:12]
    world.apply()
    world.apply(stack("a", 4))
    monkeypatch.setenv("PATH", "")
    world.apply(stack("a", 5))
    assert [deploy.commit for deploy in history(world)] == [None, f"{head}-dirty", head, None, None]


def test_a_deploy_that_a_second_apply_finishes_is_one_deploy(world):
    world.apply(stack())
    cut_short(world, lambda deployment: deployment.apply(message="two"), 1, stack(version=2))
    assert [(changed(deploy), deploy.planned) for deploy in history(world)] == [("a", 3), ("abc", 3)]
    world.advance(600)
    world.apply()
    assert [(changed(deploy), deploy.message) for deploy in history(world)] == [("abc", "two"), ("abc", None)]
    assert world.deployment().rollback().ok
    assert versions(world) == "111"


def test_another_release_after_an_unfinished_one_is_another_deploy(world):
    world.apply(stack())
    cut_short(world, lambda deployment: deployment.apply(), 1, stack(version=2))
    world.apply(stack(version=3))
    assert list(map(changed, history(world))) == ["abc", "a", "abc"]
    assert world.deployment().rollback().ok
    assert versions(world) == "211"


@pytest.mark.parametrize("registers", [None, 1, 2])
def test_a_rollback_restores_pins_between_deregistered_revisions_however_often_it_is_run(world, registers):
    world.apply(with_pins(1))
    world.apply(with_pins(2))
    assert (world.active("child"), world.active("head")) == ([2], [2])
    edited = with_pins(9)  # in a new shape, so that the file cannot say where the machine's pin is
    states = {"Only": submit_task("${{ jobDefinitions.head.arn }}", End=True)}
    edited["stateMachines"]["nightly"]["definition"] = {"StartAt": "Only", "States": states}
    if registers:
        cut_short(world, lambda deployment: deployment.rollback(), registers, edited)
    assert world.deployment(edited).rollback(message="bad image").ok
    assert (world.active("child"), world.active("head")) == ([2, 3], [2, 3])
    assert world.plan(with_pins(1)).changes == ()
    assert world.writes_of(world.deployment().rollback) == []
    undoing, bad, _ = history(world)
    assert (undoing.command, undoing.undoes, changed(undoing)) == ("rollback", bad.id, "childhead")


def test_a_rollback_of_the_rest_follows_one_by_name(world):
    world.apply(stack())
    world.apply(stack(version=2))
    assert world.deployment().rollback("b").ok
    assert world.writes_of(world.deployment().rollback) == ["RegisterJobDefinition"] * 2
    assert versions(world) == "111"


def test_going_back_to_a_deploy_and_forward_again_and_what_stays(world):
    for file in (stack("abcx"), stack("abcx", a=2), stack("abcx", a=3, b=3, x=3), stack("abcd", a=3, b=4)):
        world.apply(file)
    fourth, _, second, _ = history(world)
    result = world.deployment().rollback(deploy=second.id)
    assert (versions(world, "abcdx"), world.active("c")) == ("21113", [1])
    said = "\n".join(map(str, result.warnings))
    assert all(words in said for words in (second.id, "and kept: d", "not rolled back: x", "Capacity"))
    with pytest.raises(BatchwrightError, match=f"rolled back to deploy {second.id}"):
        world.deployment().rollback()
    assert world.deployment().rollback(deploy=fourth.id).ok
    assert world.plan().changes == ()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "only created job definitions"),
        ({"deploy": "0123abcd"}, "no deploy 0123abcd"),
        ({"deploy": "last"}, "not the id"),
        ({"deploy": "0123abcd", "name": "a"}, "not both"),
        ({"to": 1}, "one job definition"),
    ],
)
def test_a_rollback_to_nothing_is_refused(world, options, cause):
    world.apply(stack("a"))
    with pytest.raises(BatchwrightError, match=cause):
        world.deployment().rollback(**options)


def test_one_dead_pin_refuses_the_whole_rollback(world):
    world.batch.register_job_definition(jobDefinitionName="other", **definition())
    file = stack()
    file["jobDefinitions"]["c"]["parameters"] = {"next": "other:1"}
    world.apply(file)
    world.apply(stack(version=2))
    world.batch.deregister_job_definition(jobDefinition="other:1")
    with pytest.raises(BatchwrightError, match="c:1 names other:1, which has been deregistered"):
        world.deployment().rollback()
    assert versions(world) == "222"


@pytest.mark.parametrize("source", [("a", 1), ("a", 3), ("b", 3)], ids=str)
def test_a_record_that_is_copied_by_hand_does_not_count(world, source):
    for version in (1, 2, 3):
        world.apply({**stack("ab", version), "retention": AT_ONCE})
    held = world.revisions(source[0], "INACTIVE") | world.revisions(source[0])
    copy_by_hand(world, held[source[1]], "a", "hot-fix:7")
    found = world.deployment().history(limit=1)
    assert (found.unrecorded, found.deploys[0].changes[0].reasons) == (("a:4",), ("a:2 -> a:3",))
    with pytest.raises(BatchwrightError, match="left no record has registered a:4"):
        world.deployment().rollback()
    assert world.deployment().rollback(deploy=history(world)[1].id).ok
    assert versions(world, "ab") == "22"


def test_revisions_from_before_there_were_records(world):
    world.apply(stack())
    for revision in world.sandbox.revisions.values():
        world.batch.untag_resource(resourceArn=revision.arn, tagKeys=[RECORD])
    world.assert_converged()
    found = world.deployment().history()
    assert (found.deploys, found.unrecorded) == ((), ("a:1", "b:1", "c:1"))
    with pytest.raises(BatchwrightError, match="No apply is recorded"):
        world.deployment().rollback()
    world.apply(stack(a=2))
    assert world.deployment().rollback().ok
    assert versions(world) == "111"


def tags(number):
    return {f"tag{index}": "x" for index in range(number)}


def test_the_record_gives_way_to_new_tags_and_a_rollback_says_what_it_cannot_see(world):
    def file(version, number):
        both = stack("ab", version)
        both["jobDefinitions"]["a"]["tags"] = tags(number)
        return both

    world.apply(file(1, 45))
    assert RECORD in newest(world, "a")["tags"]
    world.apply(file(1, 46))
    assert RECORD not in newest(world, "a")["tags"]
    world.apply(file(2, 46))
    assert (changed(history(world)[0]), history(world)[0].planned) == ("b", 1)
    assert "not rolled back: a:2" in str(world.deployment().rollback().warnings)


def test_the_record_gives_way_to_a_mark(world):
    world.apply(stack("a"))
    world.apply(stack("a", 2))
    world.batch.tag_resource(resourceArn=world.revisions("a")[1]["jobDefinitionArn"], tags=tags(47))
    world.apply({**stack("a", 2), "retention": {"keep": 1}})
    assert world.revisions("a")[1]["tags"].keys() >= {*tags(47), "batchwright:retire"}


@pytest.mark.parametrize(
    ("own", "of_the_job", "is_recorded"), [(20, 25, True), (21, 27, False), (46, 2, False)]
)
def test_the_record_leaves_room_for_the_tags_of_a_job(world, own, of_the_job, is_recorded):
    world.apply(pipeline(jobDefinitions={"align": definition(propagateTags=True, tags=tags(own))}))
    job = world.submit(tags={f"job{index}": "x" for index in range(of_the_job)})
    assert (world.job_status(job), RECORD in newest(world, "align")["tags"]) == ("RUNNING", is_recorded)


def test_old_revisions_are_read_a_hundred_to_a_call_and_only_as_far_back_as_is_asked(world):
    names = [f"job{index}" for index in range(30)]
    for version in range(4):
        world.apply({**stack(names, version), "retention": AT_ONCE})
    assert calls_of(world, lambda: history(world, limit=1)).count("DescribeJobDefinitions") == 2
    assert calls_of(world, lambda: history(world)).count("DescribeJobDefinitions") == 4
    assert [len(deploy.changes) for deploy in history(world)] == [30] * 4
    assert calls_of(world, world.deployment().rollback).count("DescribeJobDefinitions") <= 5


def test_a_probe_s_revisions_are_no_part_of_the_history(world):
    world.apply(stack("a"))
    own = {"batchwright:stack": "s", "batchwright:canary": "spot"}
    world.batch.register_job_definition(jobDefinitionName="batchwright-canary-1", tags=own, **definition())
    assert world.deployment().history().unrecorded == ()
