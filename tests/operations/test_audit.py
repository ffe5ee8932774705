"""`audit`, on what other tools and people have left in the region."""

import json

import pytest

from tests import busy
from tests.operations.test_iam_policy import assert_allowed
from tests.sandbox.support import sizes
from tests.world import ROLE, definition, environment, pipeline, queue, submit_task, wait_then

BATCH = "arn:aws:batch:us-east-1:123456789012"


@pytest.fixture
def audit(world, cli):
    """Returns the hazards and the notes. It writes nothing, and needs no more than its policy."""
    world.apply(pipeline())
    world.deployment().release(everything=True)
    world.file.unlink()

    def audit():
        def run():
            audit.ran = cli("audit", "--output", "json")

        world.file.write_text("stack: s")
        assert_allowed(world, run, "audit")
        report = audit.ran.json
        assert audit.ran.writes == []
        assert audit.ran.status == (2 if report["hazards"] else 1 if report["errors"] else 0)
        assert all(one["remedy"] for one in report["hazards"] + report["notes"])
        return tuple(
            [(one["rule"], one["address"]) for one in report[level]] for level in ("hazards", "notes")
        )

    return audit


def register(world, name="align", image="busybox:2", **fields):
    world.batch.register_job_definition(jobDefinitionName=name, **definition(image, **fields))


def create_machine(world, name, task, **fields):
    text = json.dumps(wait_then(task))
    return world.stepfunctions.create_state_machine(name=name, roleArn=ROLE, definition=text, **fields)


def repoint(world, pin):
    text = json.dumps(wait_then(submit_task(pin)))
    world.stepfunctions.update_state_machine(stateMachineArn=world.machine_arn(), definition=text)


def test_a_healthy_busy_region_has_no_findings(world, audit):
    world.submit()
    world.start()
    assert audit() == ([], [])


def test_an_old_revision_is_a_note_until_it_is_deregistered(world, audit):
    world.start()
    register(world)
    callers = ["running executions of nightly", "state machine nightly"]
    assert audit() == ([], [("stale-revision", caller) for caller in callers])
    world.batch.deregister_job_definition(jobDefinition="align:1")
    assert audit() == ([("missing-revision", caller) for caller in callers], [])
    repoint(world, "align")
    world.advance(3600)
    assert audit() == ([], [("missing-revision", "failed executions of nightly")])


@pytest.mark.parametrize("state", ["ENABLED", "DISABLED"])
def test_triggers_that_name_what_is_gone_are_hazards_while_they_fire(world, audit, state):
    job = {"JobDefinition": "align:9", "JobName": "fired"}
    target = {"Arn": f"{BATCH}:job-queue/main", "RoleArn": ROLE}
    world.sandbox.client("events").put_rule(Name="r", ScheduleExpression="rate(1 day)", State=state)
    world.sandbox.client("events").put_targets(
        Rule="r", Targets=[{**target, "Id": "1", "BatchParameters": job}]
    )
    request = json.dumps({**job, "JobDefinition": "align", "JobQueue": "gone"})
    world.scheduler.create_schedule(
        Name="s",
        State=state,
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": ROLE, "Input": request},
    )
    world.pipes.create_pipe(
        Name="p",
        DesiredState="RUNNING" if state == "ENABLED" else "STOPPED",
        RoleArn=ROLE,
        Source="arn:aws:sqs:us-east-1:123456789012:q",
        Target=target["Arn"],
        TargetParameters={"BatchJobParameters": {**job, "JobDefinition": "never"}},
    )
    found = [("missing-revision", "pipe p"), ("missing-revision", "rule r"), ("missing-queue", "schedule s")]
    assert audit() == ((found, []) if state == "ENABLED" else ([], found))


def test_what_only_looks_like_a_name_or_lies_elsewhere_is_not_judged(world, audit):
    elsewhere = BATCH.replace("123456789012", "999999999999")
    create_machine(world, "far", submit_task(f"{elsewhere}:job-definition/x:1", f"{elsewhere}:job-queue/x"))
    create_machine(
        world,
        "assumed",
        submit_task("x:1", "x", Credentials={"RoleArn": ROLE.replace("123456789012", "999999999999")}),
    )
    create_machine(world, "data", {"Type": "Pass", "Result": {"JobQueue": "x", "at": "localhost:80 align:7"}})
    assert audit() == ([], [])
    create_machine(world, "here", submit_task("x:1", Credentials={"RoleArn": ROLE}))
    assert audit() == ([("missing-revision", "state machine here")], [])


def test_a_dead_version_is_a_hazard_only_if_something_starts_it(world, audit):
    version = world.stepfunctions.publish_state_machine_version(stateMachineArn=world.machine_arn())
    register(world)
    repoint(world, "align")
    world.batch.deregister_job_definition(jobDefinition="align:1")
    finding = [("missing-revision", "published versions of nightly")]
    assert audit() == ([], finding)
    routes = [{"stateMachineVersionArn": version["stateMachineVersionArn"], "weight": 100}]
    world.stepfunctions.create_state_machine_alias(name="live", routingConfiguration=routes)
    assert audit() == (finding, [])


def test_a_deploy_during_the_audit_is_no_hazard(world, audit):
    def deploy():
        register(world)
        repoint(world, "align:2")
        world.batch.deregister_job_definition(jobDefinition="align:1")

    world.during("DescribeStateMachine", deploy)
    assert audit()[0] == []


def test_a_queue_that_runs_nothing_comes_first(world, audit):
    world.batch.update_compute_environment(computeEnvironment="spot", state="DISABLED")
    world.advance(5)
    assert audit()[0] == [
        ("queue-unusable", "job queue main"),
        ("environment-disabled", "compute environment spot"),
    ]
    world.batch.update_job_queue(jobQueue="main", state="DISABLED")
    world.advance(5)
    assert audit()[0] == [("queue-disabled", "state machine nightly")]
    world.sandbox.invalidate_environment("spot")
    assert ("environment-invalid", "compute environment spot") in audit()[0]


def test_batchwright_s_own_drain_is_no_finding(world, audit):
    world.apply(pipeline(), adopt=True)
    world.submit()
    world.apply(pipeline(user_data="two"))
    assert len(world.environments()) == 2 and audit() == ([], [])


def test_a_blocked_head(world, audit):
    job = world.submit(containerOverrides={"resourceRequirements": sizes("1", "99999999")})
    world.advance(200)
    assert audit() == ([("queue-blocked", "job queue main")], []) and job in audit.ran.out


@pytest.mark.parametrize(
    ("version", "said"), [("1", "on version 1"), (None, "default version"), ("$Latest", "may be")]
)
def test_an_environment_behind_its_template(world, audit, version, said):
    use = {"launchTemplateName": "other", **({"version": version} if version else {})}
    world.ec2.create_launch_template(LaunchTemplateName="other", LaunchTemplateData={"EbsOptimized": True})
    world.batch.create_compute_environment(computeEnvironmentName="e", **environment(use))
    assert audit() == ([], [])
    world.ec2.create_launch_template_version(LaunchTemplateName="other", LaunchTemplateData={"KeyName": "k"})
    assert audit() == ([], [("template-not-applied", "compute environment e")]) and said in audit.ran.out


def test_idle_capacity(world, audit):
    world.batch.create_compute_environment(
        computeEnvironmentName="warm", **environment(resources={"minvCpus": 2})
    )
    world.advance(5)
    world.batch.create_job_queue(jobQueueName="warm", state="ENABLED", **queue("warm"))
    world.advance(5)
    assert audit() == ([], [("idle-capacity", "compute environment warm")])
    world.submit(job_queue="warm")
    world.submit(job_queue="warm")
    assert audit() == ([], [])


def test_lost_tags_repeats_and_unused_revisions(world, audit):
    register(world, "lost", tags={"team": "hunter2"})
    register(world, "lost", "busybox:3")
    world.batch.deregister_job_definition(jobDefinition="lost:1")
    for _ in range(4):
        register(world, "same")
    world.submit(job_definition="same:1")
    assert audit()[1] == [
        ("tags-lost", "job definition lost"),
        ("identical-revisions", "job definition same"),
        ("unused-revisions", "job definitions"),
    ]
    assert audit.ran.json["notes"][2]["atRisk"] == ["same: 2"] and "hunter2" not in audit.ran.out


@pytest.mark.parametrize(
    "action",
    [
        *("batch:DescribeJobDefinitions", "batch:DescribeJobQueues", "batch:DescribeComputeEnvironments"),
        *("batch:ListJobs", "ec2:DescribeLaunchTemplateVersions", "states:ListExecutions", "pipes:ListPipes"),
        "batch:GetJobQueueSnapshot",
    ],
)
def test_what_is_denied_is_said_once_and_nothing_is_guessed(world, audit, action):
    for _ in range(3):  # so that one waits
        world.submit(
            containerOverrides={"command": ["sleep", "999"], "resourceRequirements": sizes("64", "512")}
        )
    world.sandbox.deny(action)
    assert audit() == ([], [])
    (error,) = audit.ran.json["errors"]
    assert action in error["remedy"] and "retention" not in error["remedy"]


def test_a_busy_region_is_paced_and_shows_progress(cli, world):
    world.switch(step_functions_throttles=True)
    busy.fill(world, busy.SMALLER)
    ran = cli("audit", "--output", "markdown")
    assert ran.out.startswith("### Batchwright audit") and "reading state machines" in ran.err
    assert not any(call.error for call in world.sandbox.calls if call.caller == "batchwright")


def test_a_function_that_names_a_deregistered_revision(world, audit):
    register(world, "other")
    world.create_function(DEFINITION=f"{BATCH}:job-definition/other:1", PASSWORD="hunter2")
    assert audit() == ([], [])
    world.batch.deregister_job_definition(jobDefinition="other:1")
    assert audit() == ([("missing-revision", "function submitter")], [])
    assert "hunter2" not in audit.ran.out


def test_an_old_revision_that_ran_in_the_last_week_is_not_called_unused(world, audit):
    register(world, "other", "image:one"), register(world, "other")
    world.submit(0, job_definition="other:1")
    world.advance(6 * 86400)
    assert audit() == ([], [])
    world.advance(2 * 86400)
    assert audit() == ([], [("unused-revisions", "job definitions")])
    assert "no job in 7 days" in audit.ran.out
