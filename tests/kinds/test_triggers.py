"""Schedules and rules follow what they name, and a deploy makes none fire twice, or not at all."""

import json

import pytest

from batchwright import BatchwrightError
from batchwright.sandbox import ReadBack
from tests.kinds.test_canary import Killed, kill_after
from tests.operations.support import imported
from tests.world import AT_ONCE, ENGINE, ROLE, definition, environment, queue, rule, schedule

both = pytest.mark.parametrize(("section", "make"), [("schedules", schedule), ("rules", rule)])


def stack(image="busybox:1", job_queue="main", **sections):
    return {
        "stack": "s",
        "retention": AT_ONCE,
        "computeEnvironments": {"spot": environment()},
        "jobQueues": {job_queue: queue("spot")},
        "jobDefinitions": {"align": definition(image)},
        **sections,
    }


def fire_all(world):
    return [job for arn in world.sandbox.triggers for job in world.sandbox.fire(arn)]


def firings_after_each_call(world):
    """How many jobs a firing would start, at each moment of what follows."""
    counts = []

    def fire(call):
        if call.caller == ENGINE and (call.is_write or call.operation == "ListSchedules"):
            jobs = fire_all(world)
            counts.append(len(jobs))
            for job in jobs:
                world.sandbox.finish_job(job)

    world.sandbox.after_call.append(fire)
    return counts


def only_trigger(world):
    (trigger,) = world.sandbox.triggers.values()
    return trigger


@both
def test_it_follows_a_new_revision_and_a_renamed_queue(world, section, make):
    world.apply(stack(**{section: {"nightly": make()}}))
    counts = firings_after_each_call(world)
    result = world.apply(
        stack("busybox:2", "fast", **{section: {"nightly": make(job_queue="fast")}}), wait=60
    )
    assert (set(counts), world.sandbox.casualties, result.plan.warnings) == ({1}, [], ())
    assert (world.active(), list(world.queues())) == ([2], ["fast"])
    (job,) = fire_all(world)
    assert (world.sandbox.jobs[job].revision.number, world.sandbox.jobs[job].queue.name) == (2, "fast")
    world.assert_converged()


@both
def test_one_that_could_not_be_repointed_holds_its_revision_even_unscanned(world, section, make):
    triggers = {section: {"nightly": make()}, "retention": {**AT_ONCE, "scan": ["jobs"]}}
    world.apply(stack(**triggers))
    world.sandbox.deny("scheduler:UpdateSchedule", "events:PutTargets", caller=ENGINE)
    assert not world.try_apply(stack("busybox:2", **triggers)).ok
    world.prune()
    assert world.active() == [1, 2]


@both
def test_a_rollback_repoints_it_and_destroy_leaves_nothing(world, section, make):
    for image in ("busybox:1", "busybox:2"):
        world.apply(stack(image, **{section: {"nightly": make()}}))
    assert world.deployment().rollback("align").ok
    assert "align:3" in json.dumps([only_trigger(world).body, only_trigger(world).targets], default=str)
    assert world.deployment().destroy().ok
    assert (world.sandbox.triggers, world.active(), world.queues()) == ({}, [], {})
    assert [group["Name"] for group in world.scheduler.list_schedule_groups()["ScheduleGroups"]] == [
        "default"
    ]


@both
def test_a_removed_one_stops_at_once_whatever_the_grace(world, section, make):
    world.apply(stack(**{section: {"nightly": make()}}, retention={}))
    world.advance(5)
    world.deployment(stack(retention={}))
    assert world.writes_of(world.prune) == []
    world.apply()
    assert world.sandbox.triggers == {}
    world.assert_converged()


@both
def test_a_kill_after_any_write(make_world, section, make):
    for number in range(1, 6):
        world = make_world()
        kill_after(world, number)
        with pytest.raises(Killed):
            world.apply(stack(**{section: {"nightly": make()}}))
        world.apply()
        assert len(fire_all(world)) == 1


@pytest.mark.parametrize(
    ("section", "make", "surprise"),
    [
        ("schedules", schedule, ReadBack("schedules", "Description", "by AWS")),
        ("rules", rule, ReadBack("rules", "RetryPolicy", {"MaximumRetryAttempts": 185})),
    ],
)
def test_it_converges_whatever_aws_reads_back(make_world, section, make, surprise):
    world = make_world(read_back=(surprise,))
    world.apply(stack(**{section: {"nightly": make()}}))
    world.assert_converged()
    assert world.plan(stack(**{section: {"nightly": make(state="DISABLED")}})).changes


def test_a_start_date_that_has_passed_is_not_sent_again(world):
    later = {"nightly": schedule(startDate="2027-01-02")}
    world.apply(stack(schedules=later))
    assert fire_all(world) == []
    assert world.plan(stack(schedules={"nightly": schedule()})).changes
    world.advance(2 * 86400)
    world.apply(stack("busybox:2", schedules=later))
    assert len(fire_all(world)) == 1
    world.assert_converged()


def test_two_stacks_may_have_schedules_of_one_name(world):
    for number, name in enumerate(("a", "a/b", "a-b")):
        entry = {
            "scheduleExpression": "rate(1 day)",
            "target": {"arn": world.machine_arn(number), "roleArn": ROLE},
        }
        world.apply({"stack": name, "schedules": {"nightly": entry}})
    assert world.deployment().destroy().ok
    assert len(world.sandbox.triggers) == 2


def test_a_schedule_and_a_rule_made_by_hand_are_imported_and_adopted(world):
    world.apply(stack())
    pin = {"JobName": "fired", "JobDefinition": world.revisions()[1]["jobDefinitionArn"]}
    arn = world.queues()["main"]["jobQueueArn"]
    target = {
        "Arn": schedule()["target"]["arn"],
        "RoleArn": ROLE,
        "Input": json.dumps({**pin, "JobQueue": arn}),
    }
    world.scheduler.create_schedule(
        Name="nightly",
        ScheduleExpression="cron(0 2 * * ? *)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target=target,
    )
    events = world.sandbox.client("events")
    for name in ("upload", "unrelated"):
        events.put_rule(Name=name, EventPattern='{"source": ["lab"]}')
    events.put_targets(
        Rule="upload", Targets=[{"Id": "1", "Arn": arn, "RoleArn": ROLE, "BatchParameters": pin}]
    )
    found = imported(world, stack="s")
    assert found.addresses[-2:] == ("schedules.nightly", "rules.upload")
    assert found.text.count("${{ jobDefinitions.align.arn }}") == 2
    with pytest.raises(BatchwrightError, match="nightly exists and is not this stack's"):
        world.plan()
    world.apply(adopt=True)
    assert len(fire_all(world)) == 2
    assert [one.group for one in world.sandbox.triggers.values() if one.kind == "schedule"] == [
        "batchwright-s"
    ]
    world.assert_converged()


def test_a_secret_in_a_schedule_stays_masked(world, cli):
    def with_password(text):
        world.ssm.put_parameter(Name="/key", Value=text, Type="SecureString", Overwrite=True)
        entry = schedule()
        entry["target"]["input"]["Parameters"] = {"key": "${{ ssm./key }}"}
        return stack(schedules={"nightly": entry})

    world.apply(with_password("hunter2"))
    ran = cli("plan", stack=with_password("hunter3"))
    assert "1 to update" in ran.out and "hunter" not in ran.out


def test_a_target_with_a_new_id_is_never_there_twice(world):
    world.apply(stack(rules={"upload": rule()}))
    counts = firings_after_each_call(world)
    world.apply(stack("busybox:2", rules={"upload": rule(target_id="other")}))
    assert set(counts) == {1}
    world.assert_converged()


def test_a_rule_moves_to_another_bus(world):
    world.sandbox.client("events").create_event_bus(Name="lab")
    world.apply(stack(rules={"upload": rule()}))
    result = world.apply(
        stack(rules={"upload": rule(eventBusName="lab")}, outputs={"a": "${{ rules.upload.arn }}"})
    )
    assert only_trigger(world).arn == result.outputs["a"] and only_trigger(world).group == "lab"
    world.assert_converged()


def test_a_target_that_is_refused_with_a_200_fails_the_apply(world):
    def refuse(parsed, **_):
        parsed["FailedEntries"] = [
            {"TargetId": "job", "ErrorCode": "Invalid", "ErrorMessage": "no such role"}
        ]

    world.sandbox.client("events", ENGINE, "us-east-1").meta.events.register(
        "after-call.*.PutTargets", refuse
    )
    assert "refused the target job: no such role" in str(world.try_apply(stack(rules={"a": rule()})).failures)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"schedules": {"a": schedule(expression="0 2 * * *")}}, "cron(0 2 * * ? *)"),
        ({"schedules": {"a": schedule(expression="cron(0 2 * * *)")}}, "5 fields, not 6"),
        ({"schedules": {"a": schedule(groupName="default")}}, "a group of its own"),
        ({"schedules": {"a": schedule(tags={"a": "b"})}}, "go on its group"),
        ({"schedules": {"a": schedule(startDate="soon")}}, "2027-01-31"),
        ({"schedules": {"a": schedule(actionAfterCompletion="DELETE")}}, "deletes itself"),
        ({"rules": {"a": rule(eventPattern=None)}}, "needs `eventPattern`"),
        ({"rules": {"a": rule(targets=[{"id": "1", "arn": "main"}])}}, "jobQueues.KEY.arn"),
    ],
)
def test_mistakes(cli, sections, words):
    ran = cli("validate", stack=stack(**sections))
    assert (ran.status, words in ran.err, ran.err.count("error:")) == (1, True, 1), ran.err


def test_adopting_leaves_a_namesake_that_does_other_work(world):
    theirs = {"JobName": "a", "JobQueue": "billing", "JobDefinition": "invoice"}
    target = {"Arn": schedule()["target"]["arn"], "RoleArn": ROLE, "Input": json.dumps(theirs)}
    world.scheduler.create_schedule(
        Name="nightly",
        ScheduleExpression="cron(0 2 * * ? *)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target=target,
    )
    for adopt in (False, True):
        world.apply(stack(schedules={"nightly": schedule()}), adopt=adopt)
    assert [(one.group, "EndDate" in one.body) for one in world.sandbox.triggers.values()] == [
        ("default", False),
        ("batchwright-s", False),
    ]


def test_a_schedule_that_has_been_released_is_not_made_again(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    world.deployment().release(["schedules.nightly"], to="reports")
    with pytest.raises(BatchwrightError, match="belongs to the stack reports"):
        world.plan()


def test_another_past_start_date_moves_a_rate_s_beat(world):
    def from_(time):
        return stack(schedules={"often": schedule(expression="rate(1 day)", startDate=f"2026-06-01T{time}Z")})

    for time in ("02:00:00", "05:00:00"):
        world.apply(from_(time))
        assert f"{only_trigger(world).body['StartDate']:%T}" == time
        world.assert_converged()


def test_a_secret_stays_masked_in_a_target_that_has_kept_its_id(world, cli):
    def upload(target_id, value):
        entry = rule(target_id=target_id)
        entry["targets"][0]["input"] = {"Parameters": {"key": value}}
        return stack(rules={"upload": entry})

    world.ssm.put_parameter(Name="/key", Value="hunter2", Type="SecureString")
    for target_id in ("one", "two"):
        world.apply(upload(target_id, "${{ ssm./key }}"))
    assert "hunter2" not in cli("plan", stack=upload("two", "plain")).out


def test_a_group_that_gets_a_schedule_just_after_it_was_seen_empty_stays(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    body = world.scheduler.get_schedule(Name="nightly", GroupName="batchwright-s")
    theirs = {key: body[key] for key in ("GroupName", "ScheduleExpression", "Target", "FlexibleTimeWindow")}
    world.advance(60)

    def add_after_the_next_listing():
        world.during("ListSchedules", lambda: world.scheduler.create_schedule(Name="theirs", **theirs))

    world.during("DeleteSchedule", add_after_the_next_listing)
    assert "DeleteScheduleGroup" not in world.writes_of(lambda: world.apply(stack()))
    assert only_trigger(world).name == "theirs"


@pytest.mark.parametrize("name", [None, ""])
def test_a_job_name_that_is_left_empty_is_refused(world, name):
    nightly = schedule()
    nightly["target"]["input"]["JobName"] = name
    with pytest.raises(BatchwrightError, match="the input has no JobName"):
        world.deployment(stack(schedules={"nightly": nightly})).validate()
