"""Scheduler answers as it was recorded to, and fires by the clock (EB8, EB11-EB13)."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from botocore.exceptions import ClientError

from tests.world import DAY, ROLE

START = datetime(2027, 1, 1, tzinfo=UTC)
SUBMIT = "arn:aws:scheduler:::aws-sdk:batch:submitJob"
JOB = json.dumps({"JobName": "j", "JobQueue": "q", "JobDefinition": "d"})


def request(expression="cron(0 2 * * ? *)", arn=SUBMIT, given=JOB, **fields):
    target = {"Arn": arn, "RoleArn": ROLE, "Input": given}
    usual = {"Name": "s", "FlexibleTimeWindow": {"Mode": "OFF"}, "Target": target}
    return {**usual, "ScheduleExpression": expression, **fields}


def hours(world):
    return [(firing.due - START) / timedelta(hours=1) for firing in world.sandbox.firings]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (request(EndDate=START + timedelta(hours=1)), "never schedule an invocation"),
        (request("cron(0 2 * * ? 2020)", State="DISABLED"), "never schedule an invocation"),
        (request(EndDate=START - timedelta(days=1)), "must come before the EndDate"),
        (request("rate(0 minutes)"), "Invalid Schedule Expression"),
        (request("rate(10 seconds)"), "Invalid Schedule Expression"),
        (request("at(2030-01-01T00:00:00Z)"), "Invalid Schedule Expression"),
        (request("cron(99 77 * * ? *)"), "Invalid Schedule Expression"),
        (request(ScheduleExpressionTimezone="Mars/Olympus"), "Invalid timezone"),
        (request(FlexibleTimeWindow={"Mode": "FLEXIBLE"}), "must be provided"),
        (request(FlexibleTimeWindow={"Mode": "OFF", "MaximumWindowInMinutes": 5}), "must not be provided"),
        (request(arn=SUBMIT.replace("submit", "Submit")), "is not valid for the service"),
        (request(given='{"JobName": "j"}'), "JobQueue, JobDefinition"),
    ],
)
def test_what_is_refused(world, asked, words):
    with pytest.raises(ClientError, match=words):
        world.scheduler.create_schedule(**asked)
    assert world.sandbox.triggers == {}


def test_a_group_s_tag_cannot_be_empty(world):
    with pytest.raises(ClientError, match="Validation"):
        world.sandbox.call(
            "scheduler", "CreateScheduleGroup", {"Name": "g", "Tags": [{"Key": "a", "Value": ""}]}
        )


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (request(), [2, 26]),
        (request("cron(0  21 ? * thu *)", ScheduleExpressionTimezone="US/Eastern"), [2]),
        (request("rate(20 HOUR)"), [0, 20, 40]),
        (request("rate(1 days)", StartDate=START + timedelta(hours=3)), [3, 27]),
        (request(EndDate=START + timedelta(hours=12)), [2]),
        (request("at(2027-01-01T05:00)"), [5]),
        (request("at(2026-12-31T23:00:00)"), [-1]),
        (request(State="DISABLED", StartDate=START - timedelta(days=9)), []),
    ],
)
def test_when_it_fires(world, asked, expected):
    world.scheduler.create_schedule(**asked)
    world.advance(2 * DAY - 60)
    assert hours(world) == expected
    assert world.scheduler.get_schedule(Name="s")["State"] == asked.get("State", "ENABLED")


@pytest.mark.parametrize(
    ("expression", "expected"), [("rate(1 day)", [5, 29]), ("at(2027-01-01T01:00)", [1])]
)
def test_an_update_without_a_state_enables_it_and_starts_it_anew(world, expression, expected):
    world.scheduler.create_schedule(**request(expression, State="DISABLED"))
    world.advance(5 * 3600)
    world.scheduler.update_schedule(**request(expression))
    world.advance(DAY + 60)
    assert hours(world) == expected


@pytest.mark.parametrize("drops", [True, False])
def test_a_firing_on_its_way_may_be_dropped(make_world, drops):
    world = make_world(stopping_drops_due_firing=drops)
    world.scheduler.create_schedule(**request())
    world.advance(2 * 3600 + 1)
    world.scheduler.delete_schedule(Name="s")
    world.advance(DAY)
    assert hours(world) == ([] if drops else [2])
