import json

import pytest

from batchwright.sandbox import CasualtyCause
from tests.sandbox.support import ROLE, chain, refused, wait

QUEUE = "arn:aws:batch:us-east-1:123456789012:job-queue/main"
SUBMIT = "arn:aws:scheduler:::aws-sdk:batch:submitJob"


def target(pin, target_id="t"):
    return {
        "Id": target_id,
        "Arn": QUEUE,
        "RoleArn": ROLE,
        "BatchParameters": {"JobDefinition": pin, "JobName": "r"},
    }


def schedule_request(pin):
    request = json.dumps({"JobDefinition": pin, "JobName": "s", "JobQueue": "main"})
    return {
        "Name": "nightly",
        "ScheduleExpression": "rate(1 day)",
        "FlexibleTimeWindow": {"Mode": "OFF"},
        "Target": {"Arn": SUBMIT, "RoleArn": ROLE, "Input": request},
    }


def rule(sandbox, pin):
    arn = sandbox.client("events").put_rule(Name="nightly", ScheduleExpression="rate(1 day)")["RuleArn"]
    sandbox.client("events").put_targets(Rule="nightly", Targets=[target(pin)])
    return arn


def schedule(sandbox, pin):
    return sandbox.client("scheduler").create_schedule(**schedule_request(pin))["ScheduleArn"]


def pipe(sandbox, pin):
    parameters = {"BatchJobParameters": {"JobDefinition": pin, "JobName": "p"}}
    request = {"Name": "nightly", "Source": "arn:aws:sqs:::in", "Target": QUEUE, "RoleArn": ROLE}
    return sandbox.client("pipes").create_pipe(**request, TargetParameters=parameters)["Arn"]


@pytest.mark.parametrize("make", [rule, schedule, pipe])
def test_a_deregistered_pin_fails_only_when_it_fires(aws, sandbox, make):
    aws.stack()
    arn = make(sandbox, "job:1")
    fire = getattr(sandbox, f"fire_{make.__name__}")
    (job,) = fire("nightly")
    assert aws.job(job)["jobDefinition"].endswith("job:1")
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    assert sandbox.casualties == []
    assert fire("nightly") == []
    assert [(one.subject, one.cause) for one in sandbox.casualties] == [(arn, CasualtyCause.DEREGISTERED)]


def test_a_retry_may_use_the_old_target(aws, sandbox, switch):
    aws.restart(trigger_retry_uses_old_target=switch)
    aws.stack()
    sandbox.fire(rule(sandbox, "job:1"), retry_after=3600)
    rule(sandbox, aws.register())
    aws.advance(3600)
    assert [job.revision.number for job in sandbox.jobs.values()] == [1 if switch else 2]


def test_a_rule_starts_a_state_machine_unless_disabled(aws, sandbox):
    events = sandbox.client("events")
    events.put_rule(Name="r", EventPattern="{}")
    events.put_targets(
        Rule="r", Targets=[{"Id": "m", "Arn": aws.create_machine(chain(wait(9))), "RoleArn": ROLE}]
    )
    assert sandbox.fire_rule("r") == list(sandbox.executions) != []
    events.disable_rule(Name="r")
    assert sandbox.fire_rule("r") == []


def test_rules_belong_to_a_bus_and_have_limits(sandbox):
    events, on_bus = sandbox.client("events"), {"EventBusName": "other"}
    events.create_event_bus(Name="other")
    events.put_rule(Name="r", EventPattern="{}", **on_bus)
    events.put_targets(Rule="r", Targets=[target("job", str(n)) for n in range(5)], **on_bus)
    assert [bus["Name"] for bus in events.list_event_buses()["EventBuses"]] == ["default", "other"]
    assert events.list_rules()["Rules"] == []
    assert events.list_rule_names_by_target(TargetArn=QUEUE, **on_bus)["RuleNames"] == ["r"]
    assert len(events.list_targets_by_rule(Rule="r", **on_bus)["Targets"]) == 5
    with refused("LimitExceededException"):
        events.put_targets(Rule="r", Targets=[target("job")], **on_bus)
    with refused("since it has targets"):
        events.delete_rule(Name="r", **on_bus)
    events.remove_targets(Rule="r", Ids=list("01234"), **on_bus)
    events.delete_rule(Name="r", **on_bus)
    assert sandbox.triggers == {}


def test_a_schedule_hides_its_input_in_listings_and_resets_on_update(sandbox):
    scheduler, request = sandbox.client("scheduler"), schedule_request("job:1") | {"GroupName": "g"}
    scheduler.create_schedule_group(Name="g")
    scheduler.create_schedule(**request, State="DISABLED")
    assert [one["Target"] for one in scheduler.list_schedules()["Schedules"]] == [{"Arn": SUBMIT}]
    scheduler.update_schedule(**request)
    assert scheduler.get_schedule(Name="nightly", GroupName="g")["State"] == "ENABLED"
    with refused("ResourceNotFoundException"):
        scheduler.get_schedule(Name="nightly")


def test_a_pipe_shows_its_pin_only_when_described(sandbox):
    pipes = sandbox.client("pipes")
    pipe(sandbox, "job:1")
    assert "job:1" not in str(pipes.list_pipes(TargetPrefix="arn:aws:batch")["Pipes"][0])
    assert "job:1" in str(pipes.describe_pipe(Name="nightly"))
    pipes.delete_pipe(Name="nightly")
    assert pipes.list_pipes()["Pipes"] == []


def test_a_rule_cannot_reach_a_queue_in_another_region(aws, sandbox):
    def aim():
        aws.stack()
        events = sandbox.client("events")
        arn = events.put_rule(Name="far", ScheduleExpression="rate(1 day)")["RuleArn"]
        events.put_targets(
            Rule="far", Targets=[target("job") | {"Arn": QUEUE.replace("us-east-1", "eu-west-1")}]
        )
        return arn

    with refused("another region"):
        aim()
    aws.restart(rule_refuses_queue_elsewhere=False)
    assert sandbox.fire(aim()) == []
    assert aws.causes() == [("trigger", CasualtyCause.QUEUE_MISSING)]


def test_the_default_bus_and_group_have_tags_before_anything_else_has_read_them(sandbox):
    place = f"{sandbox.region}:{sandbox.account}"
    bus, group = (
        f"arn:aws:events:{place}:event-bus/default",
        f"arn:aws:scheduler:{place}:schedule-group/default",
    )
    assert sandbox.client("events").list_tags_for_resource(ResourceARN=bus)["Tags"] == []
    assert sandbox.client("scheduler").list_tags_for_resource(ResourceArn=group)["Tags"] == []
