"""Each command, in process."""

import io
import json
import shlex
from datetime import timedelta

import pytest

from batchwright.cli.main import COMMANDS, main
from batchwright.model import tags
from batchwright.model.desired import Retention
from batchwright.operations.single.namesakes import PULUMI_STACK, TERRAFORM_STACK
from batchwright.sandbox import AwsError
from tests.world import AT_ONCE, definition, pipeline


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def test_without_a_terminal_yes_is_needed_only_to_write(cli, world):
    refused = cli("apply", stack=pipeline(retention=AT_ONCE))
    assert (refused.status, refused.writes) == (1, [])
    assert "--yes" in refused.err
    applied = cli("apply", "--yes")
    assert applied.status == 0
    assert "register align:1" in applied.err
    assert "job-definition/align:1" in applied.out.partition("Outputs")[2]
    world.start()
    world.apply(pipeline("busybox:2", retention=AT_ONCE))
    for command in ("apply", "prune"):
        idle = cli(command)
        assert (idle.status, idle.writes) == (0, [])
        assert "align:1 stays active" in idle.out


@pytest.mark.parametrize(
    ("typed", "status", "active"), [("y\n", 0, [1]), ("no\n", 1, []), ("\n", 1, []), ("", 1, [])]
)
def test_the_question_comes_with_the_plan_even_under_json(cli, world, monkeypatch, typed, status, active):
    monkeypatch.setattr("sys.stdin", Keyboard(typed))
    ran = cli("apply", "--output", "json", stack=pipeline())
    assert (ran.status, ran.json["ok"], world.active()) == (status, not status, active)
    assert "Plan: 5 to create." in ran.err.partition("Go ahead")[0]


def test_expect_takes_the_checksum_of_a_plan_with_the_same_flags(cli, world):
    world.apply(pipeline())
    flags = ("--replace", "jobDefinitions.align")
    checksum = cli("plan", *flags, "--output", "json").json["checksum"]
    other = cli("apply", "--yes", "--expect", checksum)
    assert (other.status, other.writes) == (1, [])
    assert cli("apply", "--yes", "--expect", checksum, *flags).status == 0
    assert world.active() == [1, 2]


def test_adopt(cli, world):
    world.batch.register_job_definition(jobDefinitionName="align", **definition())
    refused = cli("apply", "--yes", stack={"stack": "mine", "jobDefinitions": {"align": definition()}})
    assert (refused.status, refused.writes) == (1, [])
    assert "--adopt" in refused.err
    assert "1 to adopt" in cli("plan", "--adopt").out
    assert cli("apply", "--yes", "--adopt").writes == ["TagResource"]


def test_a_drain_is_a_success_that_prune_finishes(cli, world):
    world.apply(pipeline())
    job = world.submit()
    ran = cli("apply", "--yes", "--wait", "1m", stack=pipeline(user_data="two"))
    assert ran.status == 0
    assert "1 running job" in ran.out.partition("Still draining")[2]
    assert "`batchwright prune`" in ran.out
    assert "1 running job" in cli("status").out.partition("Draining")[2]
    assert cli("prune", "--dry-run").writes == []
    assert cli("prune", "--yes", "--wait", "2h").status == 0
    assert world.job_status(job) == "SUCCEEDED"
    assert "spot" not in world.environments()


def test_no_prune_then_a_dry_run_then_prune(cli, world):
    world.apply(pipeline(retention=AT_ONCE))
    cli("apply", "--yes", "--no-prune", stack=pipeline("busybox:2", retention=AT_ONCE))
    dry = cli("prune", "--dry-run")
    assert (dry.status, dry.writes, world.active()) == (0, [], [1, 2])
    assert "deregister" in dry.out
    assert cli("prune").status == 1
    assert cli("prune", "--yes").status == 0
    assert world.active() == [2]


def test_prune_without_a_file_covers_every_stack_of_the_providers(cli, world):
    stacks = {"a": PULUMI_STACK, "b": TERRAFORM_STACK, "c": f"{TERRAFORM_STACK}:label", "d": "pipeline"}
    retention = tags.write_retention(Retention(keep=1, grace=timedelta()))
    for name in [*stacks, *stacks]:
        marks = {tags.STACK: stacks[name], tags.RETENTION: retention}
        world.batch.register_job_definition(jobDefinitionName=name, tags=marks, **definition())
    world.advance(60)
    ran = cli("prune", "--yes", "--output", "json")
    assert (ran.status, len(ran.json["stacks"])) == (0, 3)
    assert [world.active(name) for name in stacks] == [[2], [2], [2], [1, 2]]


def test_prune_by_name_finishes_a_drain(cli, world):
    world.apply(pipeline())
    world.submit(seconds=60)
    world.apply(pipeline(user_data="two"))
    world.advance(120)
    world.file.unlink()
    assert cli("prune", "--yes").writes == []
    assert cli("prune", "--yes", "-f", "batchwright.yaml").status == 1
    assert cli("prune", "--yes", "--stack", "pipeline").status == 0
    assert world.members() == list(world.environments()) != ["spot"]
    assert world.active() == [1]


def test_a_failure_says_what_was_and_was_not_done(cli, world):
    def refuse(call):
        if call.operation == "CreateJobQueue":
            raise AwsError("ClientException", "no queues today", 400)

    world.sandbox.before_call.append(refuse)
    ran = cli("apply", "--yes", stack=pipeline())
    done, _, not_done = ran.out.partition("Apply failed")[2].partition("Not done")
    assert ran.status == 1
    assert "register align:1" in done
    assert "jobQueues.main" in not_done and "stateMachines.nightly" in not_done
    assert "no queues today" in ran.err
    document = cli("apply", "--yes", "--output", "json").json
    assert (document["ok"], document["errors"][0]["place"]) == (False, "jobQueues.main")


def test_destroy_refuses_running_work_unless_forced(cli, world):
    world.apply(pipeline())
    world.submit()
    refused = cli("destroy", "--yes")
    assert (refused.status, refused.writes) == (1, [])
    assert "--force" in refused.err
    assert cli("destroy", "--force").writes == []
    assert cli("destroy", "--yes", "--force").status == 0
    assert (world.queues(), world.environments(), world.active()) == ({}, {}, [])


def test_revisions_rollback_and_outputs(cli, world):
    world.apply(pipeline())
    world.start()
    world.apply(pipeline("busybox:2"))
    newest, _, oldest = cli("revisions", "align").out.partition("align:1 ")
    assert '"busybox:1" -> "busybox:2"' in newest
    assert "Held by running execution" in oldest
    assert cli("rollback", "align", "--to", "1", "--yes").status == 0
    assert world.revisions()[3]["containerProperties"]["image"] == "busybox:1"
    assert cli("outputs", "align").out == world.revisions()[3]["jobDefinitionArn"] + "\n"
    assert "It has: align" in cli("outputs", "nope").err
    assert "Drift: an apply would make 2 changes" in cli("status").out


def test_unlock_removes_the_lock(cli, world):
    world.s3.create_bucket(Bucket="locks")
    lock = {
        "token": "t",
        "holder": "ada@host",
        "since": "2020-01-01T00:00:00Z",
        "expires": "2999-01-01T00:00:00Z",
    }
    world.s3.put_object(Bucket="locks", Key="p", Body=json.dumps(lock).encode())
    assert "ada@host" in cli("apply", "--yes", stack=pipeline(lock="s3://locks/p")).err
    assert "ada@host" in cli("unlock").out
    assert cli("unlock", "--output", "json").json == {"ok": True, "holder": None}
    assert cli("apply", "--yes").status == 0


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("validate", "ok"),
        ("render", "jobDefinitions"),
        ("plan", "checksum"),
        ("apply --yes --replace jobDefinitions.align", "outputs"),
        ("prune --dry-run", "plan"),
        ("destroy --yes", "done"),
        ("status", "resources"),
        ("outputs", "align"),
        ("revisions align", "revisions"),
        ("history", "deploys"),
        ("rollback align --yes", "done"),
        ("schema", "$schema"),
        ("completion zsh", "script"),
    ],
)
def test_json_is_exactly_one_document(cli, world, command, key):
    world.apply(pipeline())
    world.apply(pipeline("busybox:2"))
    ran = cli(*command.split(), "--output", "json")
    assert ran.status == 0
    assert ran.json[key]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_an_output_format(name, capsys):
    assert main([name, *(["install"] if name == "terraform" else []), "--help"]) == 0
    assert "--output" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("plna", "Did you mean 'plan'?"),
        ("plan --exitcode", "--exit-code"),
        ("plan --var hunter2", "KEY=VALUE"),
        ("apply --wait soon", "not a duration"),
        ("revisions", "NAME"),
        ("prune --stack a -f b", "goes without -f"),
        ("sandbox --port 70000", "--port"),
        ("plan -f .", "."),
        ("plan -f absent.yaml", "absent.yaml"),
    ],
)
def test_a_usage_error_exits_1_with_one_line(cli, command, message):
    ran = cli(*shlex.split(command), "--output=json")
    assert (ran.status, ran.json["ok"], ran.err.count("\n")) == (1, False, 1)
    assert message in ran.err
    assert "hunter2" not in ran.err + ran.out


def test_secrets_old_and_new_are_masked_in_every_output(cli, world):
    def set_secret(value):
        world.ssm.put_parameter(Name="/token", Value=value, Type="SecureString", Overwrite=True)

    secret = "${{ ssm./token }}"
    stack = pipeline(user_data=secret, outputs={"token": secret})
    stack["jobDefinitions"]["align"] = definition(container={"environment": [{"name": "T", "value": secret}]})
    set_secret("hunter-one")
    runs = [cli("apply", "--yes", "--full", stack=stack)]
    set_secret("hunter-two")
    runs.append(cli("plan", "--output", "markdown"))
    for command in (
        "plan",
        "status",
        "render",
        "outputs",
        "apply --yes",
        "revisions align",
        "rollback align --yes",
    ):
        runs += [cli(*command.split(), "--output", output) for output in ("text", "json")]
    for ran in runs:
        assert ran.status == 0, ran.err
        assert "(sensitive)" in ran.out
        assert "hunter" not in ran.out + ran.err
    assert world.revisions()[2]["containerProperties"]["environment"][0]["value"] == "hunter-two"


def test_grace_shortens_the_wait_for_one_run(cli, world):
    world.apply(pipeline())
    world.apply(pipeline(stateMachines={}))
    assert "keeps working for 2d" in cli("prune", "--yes").out
    assert cli("prune", "--yes", "--grace", "soon").status == 1
    assert cli("prune", "--yes", "--grace", "0s").status == 0
    assert world.sandbox.machines == {}


def test_pruning_a_mistyped_stack_is_an_error(cli, world):
    world.apply(pipeline())
    outcome = cli("prune", "--yes", "--stack", "pipelin")
    assert outcome.status == 1
    assert all(words in outcome.err for words in ("No such stack", "Did you mean pipeline?"))
