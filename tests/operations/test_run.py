import signal

import pytest

from batchwright import BatchwrightError, Overrides
from batchwright.sandbox.errors import AwsError
from tests.cli.support import PATIENCE, read_until
from tests.operations.support import CLUSTER, FLAVOURS
from tests.skipping import SkippingClock
from tests.world import ENGINE, definition, environment, fargate, queue

STACK = {
    "stack": "s",
    "computeEnvironments": {
        "ec2": environment(),
        "fargate": fargate(),
        "eks": environment(eksConfiguration=CLUSTER),
    },
    "jobQueues": {"main": queue("ec2"), "serverless": queue("fargate"), "pods": queue("eks")},
    "jobDefinitions": FLAVOURS,
}
SIZED = [{"type": "VCPU", "value": "2"}, {"type": "MEMORY", "value": "4096"}]
CHANGED = {"command": ["echo", "hi"], "environment": [{"name": "A", "value": "b=c"}]}
LIMITS = {"cpu": "2", "memory": "4096Mi"}


def small(**fields):
    definitions = {"align": definition(**fields)}
    fleet = {"computeEnvironments": {"ec2": environment()}, "jobQueues": {"main": queue("ec2")}}
    return {"stack": "s", **fleet, "jobDefinitions": definitions}


def submitted(world):
    return [call.params for call in world.sandbox.writes(ENGINE) if call.operation == "SubmitJob"]


def failing(operation):
    def fail(call):
        if call.operation == operation and call.caller == ENGINE:
            raise AwsError("ServerException", "Internal error", 500)

    return fail


@pytest.mark.parametrize(
    ("name", "queue_name", "field", "value"),
    [
        ("align", "main", "containerOverrides", {**CHANGED, "resourceRequirements": SIZED}),
        ("serverless", "serverless", "containerOverrides", {**CHANGED, "resourceRequirements": SIZED}),
        ("legacy", "main", "containerOverrides", {**CHANGED, "vcpus": 2, "memory": 4096}),
        (
            "sidecar",
            "main",
            "ecsPropertiesOverride",
            {
                "taskProperties": [
                    {"containers": [{"name": "work", **CHANGED, "resourceRequirements": SIZED}]}
                ]
            },
        ),
        (
            "pod",
            "pods",
            "eksPropertiesOverride",
            {
                "podProperties": {
                    "containers": [
                        {
                            "name": "main",
                            "command": ["echo"],
                            "args": ["hi"],
                            "env": CHANGED["environment"],
                            "resources": {"limits": LIMITS, "requests": LIMITS},
                        }
                    ]
                }
            },
        ),
        (
            "mpi",
            "main",
            "nodeOverrides",
            {
                "nodePropertyOverrides": [
                    {"targetNodes": "0:", "containerOverrides": {**CHANGED, "resourceRequirements": SIZED}}
                ]
            },
        ),
    ],
)
def test_each_flavour_gets_its_own_overrides_and_queue(world, cli, name, queue_name, field, value):
    world.apply(STACK)
    ran = cli("run", name, "--env", "A=b=c", "--vcpus", "2", "--memory", "4096", "--", "echo", "hi")
    assert (ran.status, ran.writes) == (0, ["SubmitJob"])
    (request,) = submitted(world)
    assert request[field] == value
    assert request["jobQueue"].endswith(f"/{queue_name}")
    assert "kubectl" in ran.err if name == "pod" else "echo hi\n" in ran.out


@pytest.mark.parametrize(("code", "status"), [(0, 0), (1, 1), (2, 1), (3, 3), (137, 137)])
def test_it_exits_as_the_job_did(world, cli, code, status):
    world.apply(small())
    ran = cli("run", "align", "--output", "json", "--", "sh", "-c", f"exit {code}")
    assert (ran.status, ran.json["exitCode"], ran.json["ok"]) == (status, code, code == 0)
    again = cli("logs", ran.json["id"])
    assert again.status == status
    assert again.out.splitlines() == [line["text"] for line in ran.json["logs"]]


def test_a_job_that_fails_without_an_exit_code(world, cli):
    world.apply(small(timeout={"attemptDurationSeconds": 60}))
    ran = cli("run", "align", "--", "sleep", "100")
    assert ran.status == 1
    assert "FAILED: Job attempt duration exceeded timeout" in ran.err


def test_the_deployed_revision_runs_and_not_the_files_or_a_strangers(world, cli):
    world.apply(small(container={"command": ["echo", "Ref::word"]}))
    world.batch.register_job_definition(jobDefinitionName="align", **definition("stranger:1"))
    ran = cli("run", "align", "--parameter", "word=hello", stack=small(image="edited:1"))
    assert "echo hello" in ran.out
    assert "submitted align:1 to main; the file has changes" in ran.err


def test_every_attempt_of_every_child_is_printed_once(world, cli):
    options = {"awslogs-group": "/jobs"}
    logs = {"logConfiguration": {"logDriver": "awslogs", "options": options}}
    world.apply(small(retryStrategy={"attempts": 2}, container=logs))
    ran = cli("run", "align", "--array-size", "2", "--", "sh", "-c", "sleep 7; exit 5")
    assert ran.status == 5
    sources = sorted(line.partition("] ")[0] for line in ran.out.splitlines() if "exit 5" in line)
    assert sources == ["[child 0", "[child 0, attempt 2", "[child 1", "[child 1, attempt 2"]


def test_lines_that_arrive_after_the_job_has_ended_are_printed(world):
    world.apply(small())
    lines = []

    def deliver_late(line):
        if not lines:
            (events,) = world.sandbox.state().log_streams.values()
            late = {"timestamp": 0, "message": "last\r\nwords\n"}
            world.sandbox.state().timeline.after(3, lambda: events.append(late))
        lines.append(line.text)

    assert world.deployment().run("align", on_log=deliver_late).ok
    assert lines[1:] == ["true", "last", "words"]


def test_log_text_cannot_drive_the_terminal_or_show_a_secret(world, cli):
    world.ssm.put_parameter(Name="/key", Value="hunter2-one\nhunter2-two", Type="SecureString")
    world.apply(small(container={"environment": [{"name": "KEY", "value": "${{ ssm./key }}"}]}))
    text = "\x1b]0;title\x07\x1b[2J\x9b\x1b[31mred\x1b[0m\t[bold]hunter2\x1b[1m-two"
    ran = cli("run", "align", "--", "echo", text)
    assert ran.out.splitlines()[-1] == "echo \\x1b]0;title\\x07\\x1b[2J\\x9bred\t[bold](sensitive)"


def test_after_a_lost_reply_the_job_is_found_and_not_submitted_again(world, cli):
    world.apply(small())
    world.sandbox.after_call.append(failing("SubmitJob"))
    ran = cli("run", "align")
    assert (ran.status, ran.writes, len(world.sandbox.jobs)) == (0, ["SubmitJob"], 1)
    ran = cli("run", "align", "--job-name", "daily")
    assert (ran.status, ran.writes) == (1, ["SubmitJob"])
    assert "Look for a job named daily" in ran.err


def test_a_submission_that_may_not_have_landed_is_not_repeated(world, cli):
    world.apply(small())
    world.sandbox.before_call.append(failing("SubmitJob"))
    ran = cli("run", "align")
    assert (ran.status, ran.writes) == (1, ["SubmitJob"])
    assert "not known whether the job was submitted" in ran.err


def test_without_access_to_the_logs_the_outcome_still_counts(world, cli):
    world.apply(small())
    world.sandbox.deny("logs:*")
    ran = cli("run", "align")
    assert (ran.status, ran.err.count("warning: The logs cannot be read")) == (0, 1)
    world.sandbox.deny("batch:DescribeJobs")
    assert "The job was submitted, and goes on" in cli("run", "align").err


def test_logs_needs_no_stack_file_and_need_not_wait(world, cli):
    world.apply(small())
    job = cli("run", "align", "--no-follow", "--", "sleep", "3600").out.strip()
    world.advance(5)
    world.file.unlink()
    ran = cli("logs", job, "--no-follow")
    assert (ran.status, world.job_status(job)) == (0, "RUNNING")
    assert "sleep 3600" in ran.out
    assert "There is no job nope in us-east-1" in cli("logs", "nope").err
    assert "no such file" in cli("logs", job, "-f", "other.yaml").err


def test_the_queue_is_inferred_only_when_one_fits(world, cli):
    stack = small()
    stack["schedulingPolicies"] = {"fair": {"fairsharePolicy": {}}}
    stack["jobQueues"] |= {"urgent": queue("ec2"), "shared": queue("ec2", schedulingPolicyArn="fair")}
    world.apply(stack)
    assert "--queue: main, urgent." in cli("run", "align").err
    assert "Pass --share" in cli("run", "align", "--queue", "shared").err
    assert "Leave --share out" in cli("run", "align", "--queue", "main", "--share", "A").err
    assert submitted(world) == []
    assert "to shared" in cli("run", "align", "--share", "A").err
    assert "to urgent" in cli("run", "jobDefinitions.align", "--queue", "urgent").err


@pytest.mark.parametrize(("own", "sent"), [(None, 0), (0, None), (7, None)])
def test_a_share_gets_a_priority_only_where_the_definition_has_none(world, cli, own, sent):
    stack = small() if own is None else small(schedulingPriority=own)
    stack["schedulingPolicies"] = {"fair": {"fairsharePolicy": {}}}
    stack["jobQueues"] = {"shared": queue("ec2", schedulingPolicyArn="fair")}
    world.apply(stack)
    assert cli("run", "align", "--share", "A").status == 0
    assert [request.get("schedulingPriorityOverride") for request in submitted(world)] == [sent]


def test_bad_input_submits_nothing(world):
    with pytest.raises(BatchwrightError, match="not deployed"):
        world.deployment(STACK).run("align")
    world.apply()
    for name, overrides, message in [
        ("aling", {}, "Did you mean 'align'"),
        ("align", {"array_size": 1}, "2 to 10000"),
        ("align", {"vcpus": float("nan")}, "above 0"),
        ("align", {"memory": 0}, "above 0"),
        ("align", {"command": "echo hi"}, "list of words"),
        ("legacy", {"vcpus": 0.5}, "whole number"),
        ("mpi", {"array_size": 2}, "cannot be an array"),
        ("sidecar", {"container": "x", "command": ["true"]}, "work, agent"),
        ("serverless", {"memory": 4000}, "4096"),
    ]:
        with pytest.raises(BatchwrightError, match=message):
            world.deployment().run(name, Overrides(**overrides))
    assert submitted(world) == []


def test_ctrl_c_leaves_the_job_running_and_says_so(wire, tmp_path):
    wire.sandbox.reset(SkippingClock(tmp_path / "clock"))
    wire.write(small())
    assert wire.run("apply", "--yes").status == 0
    wire.sandbox.after_call.append(lambda call: call.operation == "SubmitJob" and wire.sandbox.advance(60))
    process = wire.start("run", "align", "--", "sleep", "3600")
    read_until(process.stdout.fileno(), "sleep 3600")
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=PATIENCE)
    (job,) = wire.sandbox.jobs.values()
    assert (process.returncode, job.status) == (1, "RUNNING")
    assert "left running" in err
    assert f"batchwright logs {job.id}" in err
