"""Counts what schedules really start, over days and weeks, around every kind of deploy."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from batchwright import BatchwrightError
from batchwright.sandbox import AwsError
from tests.kinds.test_canary import Killed, kill_after
from tests.kinds.test_triggers import only_trigger, stack
from tests.operations.support import imported
from tests.world import DAY, ENGINE, ROLE, WEEK, queue, rule, schedule

HOUR = 3600
START = datetime(2027, 1, 1, tzinfo=UTC)
NIGHTLY = "cron(0 2 * * ? *)"
SUBMIT = schedule()["target"]["arn"]


def fired(world, job_name="fired"):
    """When each firing was due, in hours from the start."""
    return [
        (one.due - START) / timedelta(hours=1)
        for one in world.sandbox.firings
        if any(request["JobName"] == job_name for request in one.requests)
    ]


def gaps(hours):
    return {round(later - earlier, 6) for earlier, later in pairwise(hours)}


def until(world, hours, seconds=0):
    world.advance((START + timedelta(hours=hours, seconds=seconds) - world.clock.now()).total_seconds())


def other_work(**fields):
    entry = schedule(**fields)
    entry["target"]["input"]["JobName"] = "other"
    return entry


def by_hand(world, name="nightly", expression=NIGHTLY, job=None, **fields):
    job = {"JobName": "fired", "JobQueue": "main", "JobDefinition": "align:1", **(job or {})}
    request = {"Name": name, "ScheduleExpression": expression, "FlexibleTimeWindow": {"Mode": "OFF"}}
    request |= {"Target": {"Arn": SUBMIT, "RoleArn": ROLE, "Input": json.dumps(job)}, **fields}
    world.scheduler.create_schedule(**request)
    return request


def trigger_writes(world, action):
    return [name for name in world.writes_of(action) if "Schedule" in name]


def schedules(world):
    return sorted(f"{one.group}/{one.name}" for one in world.sandbox.triggers.values())


def refuse(world, operation, error, times):
    left = [times]

    def before(call):
        if call.operation == operation and left[0]:
            left[0] -= 1
            raise error

    world.sandbox.before_call.append(before)


# Renames


@pytest.mark.parametrize("seconds", [-3600, -31, -5, 0, 5, 30, 59, 61])
@pytest.mark.parametrize("expression", [NIGHTLY, "rate(1 day)", "at(2027-01-02T02:00:00)"])
def test_a_rename_fires_once_however_near_a_firing(world, expression, seconds):
    first = {"expression": expression, "startDate": "2027-01-01T02:00:00Z"}
    world.apply(stack(schedules={"nightly": schedule(**first)}))
    until(world, 26, seconds)
    world.apply(stack(schedules={"daily": schedule(**first)}))
    until(world, 72)
    assert fired(world) == ([26] if expression.startswith("at") else [2, 26, 50])
    world.assert_converged()
    assert "batchwright-s/nightly" not in schedules(world)


def test_a_rename_at_a_quiet_moment_is_two_writes_and_no_wait(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    began = world.clock.now()
    writes = world.writes_of(lambda: world.apply(stack(schedules={"daily": schedule()})))
    assert (writes, world.clock.now()) == (["CreateSchedule", "DeleteSchedule"], began)


def test_a_rename_knows_the_schedule_s_time_zone(world):
    entry = schedule(expression="cron(0 21 ? * mon-sun *)", scheduleExpressionTimezone="US/Eastern")
    world.apply(stack(schedules={"nightly": entry}))
    until(world, 26, 5)
    world.apply(stack(schedules={"daily": entry}))
    until(world, 48)
    assert fired(world) == [2, 26]


@pytest.mark.parametrize(
    "fields",
    [
        {"expression": "rate(1 minute)"},
        {"expression": "cron(* * * * ? *)"},
        {"expression": "cron(5/0 * * * ? *)"},
        {
            "expression": "cron(0 0 * * ? *)",
            "flexibleTimeWindow": {"mode": "FLEXIBLE", "maximumWindowInMinutes": 60},
        },
    ],
)
def test_a_rename_with_no_quiet_moment_is_refused_and_the_remedy_works(world, fields):
    world.apply(stack(schedules={"often": schedule(**fields)}))
    world.advance(5)
    before = len(world.sandbox.writes(ENGINE))
    with pytest.raises(BatchwrightError, match="`name: often`"):
        world.apply(stack("busybox:2", schedules={"busy": schedule(**fields)}))
    assert len(world.sandbox.writes(ENGINE)) == before
    world.apply(stack("busybox:2", schedules={"busy": schedule(name="often", **fields)}))
    world.assert_converged()


@pytest.mark.parametrize("denied", ["CreateSchedule", "UpdateSchedule", "DeleteSchedule"])
@pytest.mark.parametrize("ignore", [[], ["state"]])
@pytest.mark.parametrize("then", ["often", "regular"])
def test_a_rename_that_is_denied_fires_once_and_can_be_finished_or_reverted(world, denied, ignore, then):
    entry = schedule(expression="rate(6 hours)", lifecycle={"ignore": ignore})
    world.apply(stack(schedules={"often": entry}))
    until(world, 7)
    world.sandbox.deny(f"scheduler:{denied}", caller=ENGINE)
    assert world.try_apply(stack(schedules={"regular": entry})).ok == (denied == "UpdateSchedule")
    until(world, 31)
    world.sandbox.allow_all()
    world.apply(stack(schedules={then: entry}))
    until(world, 55)
    assert (len(fired(world)), gaps(fired(world)), only_trigger(world).name) == (10, {6}, then)
    world.assert_converged()


@pytest.mark.parametrize("then", ["often", "regular"])
def test_a_run_that_is_killed_in_a_rename_is_finished_by_the_next(world, then):
    entry = schedule(expression="rate(6 hours)", lifecycle={"ignore": ["state"]})
    world.apply(stack(schedules={"often": entry}))
    until(world, 7)
    kill_after(world, 1)
    with pytest.raises(Killed):
        world.apply(stack(schedules={"regular": entry}))
    # Even if that run cannot make all that it should.
    world.sandbox.deny("scheduler:CreateSchedule", caller=ENGINE)
    world.try_apply(stack(schedules={then: entry, "new": other_work()}))
    until(world, 31)
    assert (len(fired(world)), gaps(fired(world))) == (6, {6})


def test_enabling_one_and_removing_another_leaves_one_if_the_update_is_denied(world):
    world.apply(stack(schedules={"old": schedule(), "new": schedule(state="DISABLED")}))
    world.sandbox.deny("scheduler:UpdateSchedule", caller=ENGINE)
    assert not world.try_apply(stack(schedules={"new": schedule()})).ok
    until(world, 48)
    assert fired(world) == [2, 26]


@pytest.mark.parametrize("later", [schedule(expression="cron(0 3 * * ? *)"), other_work()])
def test_the_old_one_goes_with_the_new_one_s_start_whatever_else_fails(world, later):
    world.apply(stack(schedules={"nightly": schedule()}))
    renamed = stack(schedules={"daily": later})
    renamed["jobQueues"]["side"] = queue("spot")
    world.sandbox.deny("batch:CreateJobQueue", caller=ENGINE)
    assert not world.try_apply(renamed).ok
    assert schedules(world) == ["batchwright-s/daily"]


def test_the_old_one_stays_while_a_new_one_with_other_input_cannot_be_made(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    world.sandbox.deny("scheduler:CreateSchedule", caller=ENGINE)
    assert not world.try_apply(stack(schedules={"daily": other_work()})).ok
    assert schedules(world) == ["batchwright-s/nightly"]


@pytest.mark.parametrize("denied", ["Nothing", "CreateSchedule", "UpdateSchedule"])
@pytest.mark.parametrize("old", [schedule(state="DISABLED"), other_work()])
def test_work_moves_from_a_schedule_that_stays_in_the_file(world, old, denied):
    world.apply(stack(schedules={"blue": schedule()}))
    until(world, 2, -3)
    world.sandbox.deny(f"scheduler:{denied}", caller=ENGINE)
    world.try_apply(stack(schedules={"blue": old, "green": schedule()}))
    until(world, 48)
    assert fired(world) == [2, 26]
    world.sandbox.allow_all()
    world.apply()
    world.assert_converged()


def test_swapping_two_schedules_work_is_refused(world):
    world.apply(stack(schedules={"a": schedule(), "b": other_work()}))
    with pytest.raises(BatchwrightError, match="its own `name`"):
        world.plan(stack(schedules={"a": other_work(), "b": schedule()}))


def test_half_of_a_rename_cannot_be_targeted(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    renamed = stack(schedules={"daily": schedule()})
    with pytest.raises(BatchwrightError, match=r"--target schedules\.nightly"):
        world.plan(renamed, targets=["schedules.daily"])
    world.try_apply(targets=["schedules.nightly"])
    assert schedules(world) == ["batchwright-s/nightly"]
    world.apply(targets=["schedules.nightly", "schedules.daily"])
    assert schedules(world) == ["batchwright-s/daily"]


AM, PM, BOTH = (schedule(expression=f"cron(0 {hours} * * ? *)") for hours in ("2", "14", "2,14"))
LAB, CLINIC, EITHER = (rule(eventPattern={"source": one}) for one in (["lab"], ["clinic"], ["lab", "clinic"]))
TO_A_MACHINE = {"arn": "arn:aws:states:us-east-1:123456789012:stateMachine:m", "roleArn": ROLE}
AS_A_RULE = {"rules": {"a": {"scheduleExpression": NIGHTLY, "targets": [{"id": "1", **TO_A_MACHINE}]}}}
AS_A_SCHEDULE = {"schedules": {"a": {"scheduleExpression": NIGHTLY, "target": TO_A_MACHINE}}}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        [{"schedules": one} for one in ({"am": AM, "pm": PM}, {"am": AM}, {"am": BOTH})],
        [{"schedules": one} for one in ({"am": AM, "pm": PM}, {"am": AM}, {"both": BOTH})],
        [{"rules": one} for one in ({"a": LAB, "b": CLINIC}, {"a": LAB}, {"a": EITHER})],
        [AS_A_RULE, {}, AS_A_SCHEDULE],
    ],
)
def test_a_merge_a_split_and_a_change_of_kind_are_refused_and_the_remedy_works(world, files, backwards):
    first, *later = reversed(files) if backwards else files
    world.apply(stack(**first))
    world.advance(5)
    with pytest.raises(BatchwrightError, match="one of them in each apply"):
        world.plan(stack(**later[-1]))
    for sections in later:
        world.apply(stack(**sections))
        world.advance(5)
    world.assert_converged()


def test_schedules_of_one_work_can_all_be_retimed_at_once(world):
    world.apply(stack(schedules={"am": AM, "pm": PM}))
    world.apply(
        stack(schedules={k: schedule(expression=f"cron(0 {h} * * ? *)") for k, h in (("am", 3), ("pm", 15))})
    )
    until(world, 24)
    assert fired(world) == [3, 15]


@pytest.mark.parametrize(
    ("denied", "added"),
    [
        ("events:PutTargets", {}),
        ("batch:RegisterJobDefinition", {}),
        ("scheduler:CreateSchedule", {"draft": schedule(state="DISABLED")}),
    ],
)
def test_a_removed_one_waits_for_no_trigger_that_starts_nothing_new(world, denied, added):
    world.apply(stack(schedules={"bad": other_work()}, rules={"stays": rule()}))
    until(world, 1)
    world.sandbox.deny(denied, caller=ENGINE)
    assert not world.try_apply(stack("b:2", schedules=added, rules={"stays": rule()})).ok
    assert only_trigger(world).name == "stays"


def edit_by_hand(world, **fields):
    held = world.scheduler.get_schedule(Name="nightly", GroupName="batchwright-s")
    kept = ("Name", "GroupName", "ScheduleExpression", "FlexibleTimeWindow", "Target", "Description")
    world.scheduler.update_schedule(**{key: held[key] for key in kept} | fields)


def test_a_rename_keeps_a_pause_that_the_file_ignores(world):
    entry = schedule(lifecycle={"ignore": ["state"]})
    world.apply(stack(schedules={"nightly": entry}))
    edit_by_hand(world, State="DISABLED")
    world.apply(stack(schedules={"daily": entry}))
    until(world, 30)
    assert (fired(world), schedules(world)) == ([], ["batchwright-s/daily"])
    world.assert_converged()


def test_one_that_has_lost_its_signature_is_not_doubled_by_a_rename(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    edit_by_hand(world, Description="Ask Ann")
    with pytest.raises(BatchwrightError, match="`name: nightly`"):
        world.apply(stack(schedules={"daily": schedule()}))
    world.apply(stack(schedules={"daily": schedule(name="nightly")}))
    until(world, 30)
    assert fired(world) == [2, 26]


# The beat of a rate


def test_the_beat_goes_to_the_schedule_with_the_same_work(world):
    world.apply(stack(schedules={"often": schedule(expression="rate(1 day)")}))
    until(world, 5)
    entries = {"added": other_work(expression="rate(1 day)"), "daily": schedule(expression="rate(1 day)")}
    world.apply(stack("busybox:2", schedules=entries))
    until(world, 60)
    assert (len(fired(world)), gaps(fired(world))) == (3, {24})
    assert [int(hours) for hours in fired(world, "other")] == [5, 29, 53]


@pytest.mark.parametrize("starts_anew", [True, False])
@pytest.mark.parametrize("seconds", [-600, -1, 0, 1])
def test_updates_keep_the_beat(make_world, starts_anew, seconds):
    world = make_world(every_update_starts_anew=starts_anew)
    world.sandbox.before_call.append(lambda call: call.operation == "UpdateSchedule" and world.advance(2))
    world.apply(stack(schedules={"often": schedule(expression="rate(24 hours)")}))
    until(world, 1)
    (first,) = fired(world)
    for day, expression in enumerate(["rate(1 day)", "rate(1440 MINUTES)", "rate(1 days)"], 1):
        until(world, first + 24 * day, seconds)
        world.apply(stack(f"b:{day}", schedules={"often": schedule(expression=expression)}))
        world.assert_converged()
    until(world, 100)
    assert (len(fired(world)), gaps(fired(world))) == (5, {24})


def test_an_adopted_rate_keeps_the_beat_that_it_got_when_it_was_enabled(world):
    world.apply(stack())
    request = by_hand(world, expression="rate(1 day)", State="DISABLED")
    until(world, 5)
    world.scheduler.update_schedule(**request | {"State": "ENABLED"})
    until(world, 12)
    imported(world, stack="s")
    world.apply(adopt=True)
    until(world, 60)
    assert (fired(world), schedules(world)) == ([5, 29, 53], ["batchwright-s/nightly"])


# Spent schedules


@pytest.mark.parametrize(
    ("fields", "hours"),
    [
        ({"expression": "at(2027-01-01T02:00)"}, [2]),
        ({"expression": "at(2027-01-01T11:00:00)", "scheduleExpressionTimezone": "Asia/Tokyo"}, [2]),
        ({"expression": "cron(0 2 1 1 ? 2027)"}, [2]),
        ({"endDate": "2027-01-02T12:00:00Z"}, [2, 26]),
        ({"expression": "rate(1 day)", "startDate": "2027-01-01T02:00Z", "endDate": "2027-01-03"}, [2, 26]),
    ],
)
@pytest.mark.parametrize("later", [27, 30 * 24])
def test_a_spent_schedule_is_left_alone_and_holds_nothing(world, fields, hours, later):
    world.apply(stack(schedules={"once": schedule(**fields)}))
    until(world, later)
    assert (
        trigger_writes(world, lambda: world.apply(stack("b:2", schedules={"once": schedule(**fields)}))) == []
    )
    world.advance(WEEK + DAY)
    world.prune()
    assert (fired(world), world.active(), world.plan().warnings) == (hours, [2], ())
    world.assert_converged()


def test_a_one_time_job_that_is_past_is_never_created(world):
    result = world.apply(stack(schedules={"once": schedule(expression="at(2026-06-01T00:00:00)")}))
    world.advance(HOUR)
    assert (fired(world), "no firing left" in str(result.warnings)) == ([], True)
    world.assert_converged()


@pytest.mark.parametrize("fields", [{"endDate": "2027-01-01T12:00Z"}, {"expression": "at(2027-01-01T09:00)"}])
def test_one_that_the_file_ends_in_the_past_stops(world, fields):
    world.apply(stack(schedules={"nightly": schedule()}))
    until(world, 20)
    world.apply(stack(schedules={"nightly": schedule(**fields)}))
    until(world, 72)
    assert fired(world) == [2]
    world.assert_converged()


@pytest.mark.parametrize(("first_end", "name"), [("2027-01-01T20:00Z", "renamed"), ("2027-06-01", "often")])
def test_a_rate_that_has_had_its_last_beat_is_not_made_anew(world, first_end, name):
    world.apply(stack(schedules={"often": schedule(expression="rate(1 day)", endDate=first_end)}))
    until(world, 5)
    with pytest.raises(BatchwrightError, match="an endDate that is past"):
        world.apply(stack(schedules={name: schedule(expression="rate(1 day)", endDate="2027-01-01T20:00Z")}))
    world.apply(stack(schedules={name: schedule(expression="rate(1 day)", endDate="2027-01-01T04:00Z")}))
    until(world, 72)
    assert len(fired(world)) == 1
    world.assert_converged()


def test_a_spent_one_can_be_given_a_new_time(world):
    for hour in (2, 9):
        world.apply(stack(f"b:{hour}", schedules={"once": schedule(expression=f"at(2027-01-01T0{hour}:00)")}))
        until(world, hour + 1)
    assert (fired(world), world.sandbox.casualties) == ([2, 9], [])


def test_a_disabled_one_time_job_holds_its_revision_since_enabling_runs_it(world):
    world.apply(stack())
    by_hand(world, expression="at(2026-06-01T00:00:00)", State="DISABLED")
    world.apply(stack("b:2"))
    assert world.active() == [1, 2]


def test_a_spent_one_that_was_imported_blocks_no_apply(world):
    world.apply(stack())
    by_hand(world, "once", "at(2027-01-01T02:00:00)")
    until(world, 30)
    imported(world, stack="s")
    world.apply(adopt=True)
    world.assert_converged()


def test_enabling_a_one_time_job_too_late_says_so(world):
    world.apply(stack(schedules={"a": schedule(expression="at(2027-01-01T09:00)", state="DISABLED")}))
    until(world, 10)
    assert "no firing left" in str(
        world.apply(stack(schedules={"a": schedule(expression="at(2027-01-01T09:00)")})).warnings
    )
    assert fired(world) == []


# What is ours


def test_one_that_is_always_due_can_be_adopted_once_it_is_disabled(world):
    world.apply(stack())
    request = by_hand(world, "poll", "rate(1 minute)")
    imported(world, stack="s")
    with pytest.raises(BatchwrightError, match="Disable that one first"):
        world.apply(adopt=True)
    world.scheduler.update_schedule(**request | {"State": "DISABLED"})
    world.apply(adopt=True, targets=["schedules.poll"])
    assert (schedules(world), only_trigger(world).body["State"]) == (["batchwright-s/poll"], "ENABLED")


def test_a_released_group_keeps_its_schedules_and_the_stack_gets_another(world):
    world.apply(stack(schedules={"a": schedule()}))
    world.deployment().release(["schedules.a"])
    world.apply(stack(schedules={"c": other_work()}))
    assert schedules(world) == ["batchwright-s.2/c", "batchwright-s/a"]
    world.assert_converged()


def test_more_schedules_with_secrets_than_the_group_can_mask_are_refused(world):
    world.ssm.put_parameter(Name="/key", Value="hunter2", Type="SecureString")
    entry = schedule()
    entry["target"]["input"]["Parameters"] = {"key": "${{ ssm./key }}"}
    crowded = {"tags": {f"t{number}": "x" for number in range(40)}}
    with pytest.raises(BatchwrightError, match="only 8 schedules"):
        world.plan(stack(**crowded, schedules={f"n{number}": entry for number in range(9)}))
    world.apply(stack(**crowded, schedules={f"n{number}": entry for number in range(8)}))
    world.assert_converged()


def test_adoption_leaves_a_look_alike_with_other_parameters(world):
    world.apply(stack())
    by_hand(world, job={"Parameters": {"tenant": "b"}})
    result = world.apply(stack(schedules={"nightly": schedule()}), adopt=True)
    assert schedules(world) == ["batchwright-s/nightly", "default/nightly"]
    assert "other work" in str(result.warnings)


@pytest.mark.parametrize(
    "pin", ["align:1", "align", "arn:aws:batch:us-east-1:123456789012:job-definition/align:1"]
)
def test_adoption_fires_once_although_the_revision_moves(world, pin):
    world.apply(stack())
    by_hand(world, job={"JobDefinition": pin})
    until(world, 26, 5)
    world.apply(stack("b:2", schedules={"nightly": schedule()}), adopt=True, targets=["schedules.nightly"])
    until(world, 72)
    assert (fired(world), schedules(world)) == ([2, 26, 50], ["batchwright-s/nightly"])


@pytest.mark.parametrize("fields", [{"State": "DISABLED"}, {"Description": "Billing's"}])
def test_a_twin_that_differs_is_adopted_only_by_name(world, fields):
    world.apply(stack())
    by_hand(world, job={"JobQueue": world.queues()["main"]["jobQueueArn"]}, **fields)
    with pytest.raises(BatchwrightError, match=r"differs from the file in .*(State|Description)"):
        world.apply(stack(schedules={"nightly": schedule()}), adopt=True)
    assert schedules(world) == ["default/nightly"]
    world.apply(adopt=True, targets=["schedules.nightly"])
    until(world, 48)
    assert (fired(world), schedules(world)) == ([2, 26], ["batchwright-s/nightly"])


def test_a_schedule_that_gets_the_times_of_one_that_leaves_takes_over_from_it(world):
    world.apply(stack(schedules={"nightly": schedule(), "daily": schedule(expression="cron(0 9 * * ? *)")}))
    until(world, 2, -3)
    world.apply(stack(schedules={"daily": schedule()}))
    until(world, 48)
    assert (fired(world), schedules(world)) == ([2, 26], ["batchwright-s/daily"])


def test_a_stranger_s_schedule_in_the_stack_s_group_outlives_the_stack(world):
    world.apply(stack(schedules={"nightly": schedule()}))
    copied = only_trigger(world).body["Description"]
    by_hand(
        world,
        "theirs",
        job={"JobQueue": "q", "JobDefinition": "d"},
        GroupName="batchwright-s",
        Description=copied,
    )
    world.assert_converged()
    with pytest.raises(BatchwrightError, match="theirs exists and is not this stack's"):
        world.plan(stack(schedules={"theirs": other_work()}))
    world.advance(5)
    world.apply(stack())
    world.assert_converged()
    assert world.deployment().destroy().ok
    assert schedules(world) == ["batchwright-s/theirs"]


def test_one_that_loses_its_signature_by_hand_gets_it_back(world):
    world.apply(stack(schedules={"nightly": schedule(description="Ours")}))
    held = world.scheduler.get_schedule(Name="nightly", GroupName="batchwright-s")
    kept = ("Name", "GroupName", "ScheduleExpression", "FlexibleTimeWindow", "Target")
    world.scheduler.update_schedule(**{key: held[key] for key in kept})
    world.apply()
    assert only_trigger(world).body["Description"] == held["Description"]


# Rules


@pytest.mark.parametrize(
    "pattern", [{"source": ["lab"]}, {"source": ["lab", "clinic"]}, {"detail": {"a": [1]}}]
)
def test_renaming_a_rule_is_refused_and_the_remedy_works(world, pattern):
    world.apply(stack(rules={"upload": rule()}))
    world.advance(5)
    with pytest.raises(BatchwrightError, match="`name: upload`"):
        world.plan(stack("b:2", rules={"arrival": rule(eventPattern=pattern)}))
    world.apply(stack("b:2", rules={"arrival": rule(name="upload", eventPattern=pattern)}))
    assert only_trigger(world).name == "upload"
    world.assert_converged()


def test_the_old_half_of_a_rule_s_rename_cannot_be_targeted(world):
    world.apply(stack(rules={"upload": rule()}))
    world.advance(5)
    world.try_apply(stack(rules={"arrival": rule()}), targets=["rules.upload"])
    assert only_trigger(world).name == "upload"


def test_a_rule_for_other_events_is_no_rename(world):
    world.apply(stack(rules={"upload": rule()}))
    world.advance(5)
    world.apply(stack(rules={"arrival": rule(eventPattern={"source": ["clinic"]})}))
    assert only_trigger(world).name == "arrival"


def test_a_rule_s_rate_keeps_its_beat_when_it_is_respelled(world):
    for number, expression in enumerate(["rate(24 hours)", "rate(1 day)"], 1):
        world.apply(stack(f"b:{number}", rules={"a": rule(eventPattern=None, scheduleExpression=expression)}))
        world.advance(30 * HOUR)
    assert (len(fired(world)), gaps(fired(world))) == (2, {24})


# Refusals that pass

UNTRUSTED = {
    "CreateSchedule": "The role you provide must allow AWS EventBridge Scheduler to assume the role.",
    "PutRule": f"Provided role '{ROLE}' cannot be assumed by principal 'events.amazonaws.com'.",
}


@pytest.mark.parametrize("operation", UNTRUSTED)
@pytest.mark.parametrize("times", [3, 1000])
def test_a_new_role_is_waited_for_and_then_named(world, operation, times):
    refuse(world, operation, AwsError("ValidationException", UNTRUSTED[operation]), times)
    entries = {"schedules": {"a": schedule(expression="rate(1 minute)", startDate="2027-01-01")}}
    result = world.try_apply(stack(**entries, rules={"b": rule(roleArn=ROLE)}))
    assert result.ok == (times == 3)
    assert all(ROLE in one.remedy and ".amazonaws.com" in one.remedy for one in result.failures)
    assert world.clock.now() < START + timedelta(minutes=5)


def test_a_busy_rule_is_waited_for(make_world):
    world = make_world(rule_busy_seconds=8)
    world.apply(stack(rules={"upload": rule()}))
    assert list(only_trigger(world).targets) == ["job"]
    world.apply(stack())
    assert world.sandbox.triggers == {}


# Mistakes


def with_input(given, arn=SUBMIT):
    return schedule(target={"arn": arn, "roleArn": ROLE, "input": given})


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (schedule(expression="cron(99 77 * * ? *)"), "minute cannot be 99"),
        (schedule(expression="cron(0 2 32 * ? *)"), "day cannot be 32"),
        (schedule(expression="cron(0 2 ? * 0 *)"), "weekday cannot be 0"),
        (schedule(expression="cron(0 2 ? JUNE * *)"), "month cannot be JUNE"),
        (schedule(expression="cron(0 2 * * * *)"), "Write ?"),
        (schedule(expression="cron(0 2 30 2 ? *)"), "never"),
        (schedule(expression="cron(0 2 * * ? 2200)"), "year cannot be 2200"),
        (schedule(expression="cron(0 2 ? * 2#1,3#2 *)"), "weekday cannot be"),
        (schedule(expression="cron(0 2 1,L * ? *)"), "day cannot be"),
        (schedule(expression="cron(1-2-3 * * * ? *)"), "minute cannot be"),
        (schedule(expression="cron(0L 2 * * ? *)"), "minute cannot be"),
        (schedule(expression="at(9999-12-31T23:59:59)"), "at(2027-01-31T02:00:00)"),
        (schedule(startDate="0001-01-01T00:00:00Z"), "2027-01-31T02:00:00Z"),
        (schedule(expression="rate(2 fortnights)"), "minutes, hours or days"),
        (schedule(expression="rate(10 seconds)"), "minutes, hours or days"),
        (schedule(expression="rate(0 minutes)"), "cannot be 0"),
        (schedule(expression="at(2030-01-01T00:00:00Z)"), "scheduleExpressionTimezone"),
        (schedule(expression="at(2030-01-01T00:00:00.000)"), "at(2027-01-31T02:00:00)"),
        (schedule(expression="at(2030-02-30T00:00:00)"), "at(2027-01-31T02:00:00)"),
        (schedule(scheduleExpressionTimezone="Mars/Olympus"), "time zone"),
        (schedule(scheduleExpressionTimezone="../etc"), "time zone"),
        (schedule(flexibleTimeWindow={"mode": "FLEXIBLE"}), "MaximumWindowInMinutes"),
        (schedule(flexibleTimeWindow={"mode": "OFF", "maximumWindowInMinutes": 5}), "MaximumWindowInMinutes"),
        (schedule(startDate="2030-01-02", endDate="2030-01-02"), "after startDate"),
        (schedule(startDate="2030-01-02T03:00Z", endDate="2030-01-02T04:00Z"), "never"),
        (schedule(description="x" * 500), "Shorten"),
        (with_input({"JobName": "a", "JobQueue": "main"}), "JobDefinition"),
        (with_input({}, "arn:aws:scheduler:::aws-sdk:sfn:startExecution"), "StateMachineArn"),
        (with_input({"QueueUrl": "u"}, "arn:aws:scheduler:::aws-sdk:sqs:sendMessage"), "MessageBody"),
        (with_input(schedule()["target"]["input"], SUBMIT.replace("submit", "Submit")), "submitJob"),
    ],
)
def test_what_scheduler_refuses_is_refused_offline(cli, entry, words):
    ran = cli("validate", stack=stack(schedules={"a": entry}))
    assert (ran.status, words in ran.err, ran.err.count("error:")) == (1, True, 1), ran.err


def test_an_empty_tag_is_refused_only_beside_a_schedule(cli):
    assert cli("validate", stack=stack(tags={"team": ""})).status == 0
    ran = cli("validate", stack=stack(tags={"team": ""}, schedules={"a": schedule(), "b": other_work()}))
    assert (ran.status, ran.err.count("error:"), "team" in ran.err) == (1, 1, True), ran.err


LENIENT = [
    "rate(1 minutes)",
    "rate(5 minute)",
    "rate(1 MINUTE)",
    "cron(0  12 * * ? *)",
    "at(2030-01-01T00:00)",
]
RARE = [
    "cron(0 12 L-3 * ? *)",
    "cron(5/0 * * * ? *)",
    "cron(0/30 20-2 ? * mon-FRI *)",
    "cron(0 0 LW * ? */1)",
]


@pytest.mark.parametrize("expression", [*LENIENT, *RARE, "cron(0 0 ? 2 2#5 *)"])
def test_what_scheduler_accepts_is_deployed(world, expression):
    for image in ("b:1", "b:2"):
        world.apply(stack(image, schedules={"a": schedule(expression=expression)}))
    assert "align:2" in only_trigger(world).body["Target"]["Input"]
    world.assert_converged()


@pytest.mark.parametrize("expression", [*LENIENT, *RARE])
def test_a_rule_s_grammar_is_stricter(cli, expression):
    ran = cli("validate", stack=stack(rules={"a": rule(scheduleExpression=expression)}))
    assert ran.status == (expression in LENIENT), ran.err


def test_a_rate_that_is_renamed_after_its_last_firing_just_goes(world):
    dates = {"startDate": "2027-01-01T01:00:00Z", "endDate": "2027-01-02T00:00:00Z"}
    once = schedule(expression="rate(1 day)", **dates)
    world.apply(stack(schedules={"old": once}))
    until(world, 3)
    world.apply(stack(schedules={"new": once}))
    until(world, 48)
    assert (fired(world), schedules(world)) == ([1], [])
