"""The real process: over HTTP, on a terminal, under signals and in pipes."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading

import pytest

from tests.cli.support import PATIENCE, read_until
from tests.world import ROLE, definition, fargate, pipeline, queue

ONE = {"stack": "one", "jobDefinitions": {"align": definition()}}
TIMING_IMPORTS = (sys.executable, "-X", "importtime", "-m", "batchwright")
# A scan is silent for its first two seconds, which a test need not wait out.
_WITHOUT_SILENCE = """
from batchwright.aws import meter
from batchwright.__main__ import run
meter._SILENT_FOR *= 0
raise SystemExit(run())
"""
TELLING_AT_ONCE = (sys.executable, "-c", _WITHOUT_SILENCE)
TERMINAL = {"TERM": "xterm", "NO_COLOR": None, "COLUMNS": "120"}


def imported(ran):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.err.splitlines()}


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    yield ours, {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    os.close(ours)
    os.close(theirs)


def test_the_example_deploys_and_then_plans_nothing_without_loading_rich(wire):
    wire.copy_example()
    applied = wire.run("apply", "--yes", "--output", "json")
    assert applied.status == 0, applied.err
    assert (applied.json["warnings"], len(applied.writes)) == ([], 8)
    assert applied.json["outputs"]["align"].endswith("/align:1")
    assert set(wire.sandbox.revisions) == {"align:1", "report:1"}
    again = wire.run("plan", "--exit-code", program=TIMING_IMPORTS)
    assert (again.status, again.writes) == (0, [])
    assert "botocore" in imported(again)
    assert "rich" not in imported(again)


@pytest.mark.parametrize("arguments", ["--help", "--version", "plan --help", "apply --help", "status --help"])
def test_help_loads_neither_botocore_nor_rich(wire, arguments):
    ran = wire.run(*arguments.split(), program=TIMING_IMPORTS)
    assert ran.status == 0
    assert "batchwright" in ran.out
    assert imported(ran) & {"click", "botocore", "rich", "yaml"} == {"click"}


MISTAKES = """\
stack: broken
jobQueues:
  main:
    priorty: 1
  other:
    priority: high
    computeEnvironmentOrder: [{order: 1, computeEnvironment: "${{ computeEnvironments.gone.arn }}"}]
jobDefinitions:
  sized:
    platformCapabilities: [FARGATE]
    containerProperties:
      image: ${{ vars.missing }}
      executionRoleArn: arn:aws:iam::123456789012:role/run
      resourceRequirements: [{type: VCPU, value: 1}, {type: MEMORY, value: 100}]
"""


def circular():
    def naming(other):
        return definition(parameters={"next": "${{ jobDefinitions." + other + ".arn }}"})

    return {"stack": "loop", "jobDefinitions": {"a": naming("b"), "b": naming("a")}}


@pytest.mark.parametrize(
    ("stack", "env", "messages"),
    [
        (MISTAKES, {}, [":4: .*priorty", ":6: .*high", ":7: .*gone", ":12: .*missing", ":14: .*100"]),
        ("stack: a\ntags: {}\ntags: {}\n", {}, [r"batchwright\.yaml:3: .*tags"]),
        (circular(), {}, [r"batchwright\.yaml:\d+: .*(circ|cycle)"]),
        (ONE, {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, ["No AWS credentials"]),
        (ONE, {"AWS_REGION": None, "AWS_DEFAULT_REGION": None}, ["No AWS region"]),
        (ONE, {"AWS_PROFILE": "absent"}, ["absent"]),
        (ONE, {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}, ["Cannot reach the endpoint http://127.0.0.1:9"]),
    ],
    ids=["all at once", "duplicate key", "circular", "credentials", "region", "profile", "unreachable"],
)
def test_bad_input_gives_a_clear_error_and_no_write(wire, stack, env, messages):
    wire.write(stack)
    ran = wire.run("apply", "--yes", env=env)
    assert (ran.status, ran.out, ran.writes) == (1, "", [])
    for message in messages:
        assert re.search(message, ran.err), ran.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_call_under_way_finish_and_says_what_is_left(wire, number):
    arrived, release = threading.Event(), threading.Event()

    def hold(call):
        if call.operation == "CreateComputeEnvironment":
            arrived.set()
            release.wait(PATIENCE)

    wire.sandbox.before_call.append(hold)
    wire.write(
        {"stack": "s", "computeEnvironments": {"pool": fargate()}, "jobQueues": {"main": queue("pool")}}
    )
    process = wire.start("apply", "--yes", "--output", "json")
    assert arrived.wait(PATIENCE)
    process.send_signal(number)
    read_until(process.stderr.fileno(), "Stopping")
    release.set()
    out, err = process.communicate(timeout=PATIENCE)
    result = json.loads(out)
    assert (process.returncode, result["interrupted"]) == (1, True)
    assert "Traceback" not in err
    assert [note["address"] for note in result["done"]] == ["computeEnvironments.pool"]
    assert "jobQueues.main" in [note["address"] for note in result["pending"]]
    assert (list(wire.sandbox.environments), list(wire.sandbox.queues)) == (["pool"], [])


def test_ctrl_c_while_planning(wire):
    arrived, release = threading.Event(), threading.Event()
    wire.sandbox.before_call.append(lambda call: (arrived.set(), release.wait(PATIENCE)))
    wire.write(ONE)
    process = wire.start("apply", "--yes")
    assert arrived.wait(PATIENCE)
    process.send_signal(signal.SIGINT)
    release.set()
    _, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err.strip(), wire.sandbox.writes()) == (1, "error: Interrupted", [])


def test_on_a_terminal_ctrl_c_cancels_and_y_applies(wire, terminal):
    screen, streams = terminal
    wire.write(pipeline())
    process = wire.start("apply", env={**TERMINAL, "NO_COLOR": "1"}, **streams)
    assert "\x1b" not in read_until(screen, "[y/N]")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in read_until(screen, "nothing was changed")
    assert (process.wait(PATIENCE), wire.sandbox.writes()) == (1, [])

    process = wire.start("apply", env=TERMINAL, **streams)
    assert "\x1b[32m" in read_until(screen, "[y/N]")
    os.write(screen, b"y\n")
    progress = read_until(screen, "Outputs")
    assert "register align:1" in progress
    assert progress.rindex("\x1b[?25h") > progress.rindex("\x1b[?25l"), "the cursor is shown again"
    assert process.wait(PATIENCE) == 0
    assert list(wire.sandbox.machines) == ["nightly"]


def test_closed_pipes_give_no_traceback_and_do_not_end_a_run(wire):
    reader, writer = os.pipe()
    os.close(reader)
    wire.write(pipeline())
    assert wire.run("plan", stdout=writer).err == ""
    process = wire.start("apply", "--yes", stdout=subprocess.DEVNULL, stderr=writer)
    os.close(writer)
    assert process.wait(PATIENCE) == 0
    assert list(wire.sandbox.machines) == ["nightly"]


def test_completion_offers_commands_and_options(wire):
    def offered(words):
        position = str(len(words.split()) - 1)
        env = {"_BATCHWRIGHT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": position}
        return [line.partition(",")[2] for line in wire.run(env=env).out.split()]

    assert "_BATCHWRIGHT_COMPLETE=bash_complete" in wire.run("completion", "bash").out
    assert offered("batchwright p") == ["plan", "prune"]
    assert offered("batchwright apply --ex") == ["--expect"]


@pytest.mark.parametrize("command", ["prune --yes", "revisions align"])
def test_a_slow_scan_shows_its_progress_and_stops_on_ctrl_c(wire, command):
    for image in ("busybox:1", "busybox:2"):
        wire.write({**ONE, "retention": {"keep": 1}, "jobDefinitions": {"align": definition(image)}})
        wire.run("apply", "--yes", "--no-prune")
    document = json.dumps({"StartAt": "End", "States": {"End": {"Type": "Succeed"}}})
    for number in range(90):  # 50 are read at once, and the rest at one in two seconds
        request = {"name": f"theirs{number}", "roleArn": ROLE, "definition": document}
        wire.sandbox.call("stepfunctions", "CreateStateMachine", request)
    writes = len(wire.sandbox.writes())
    process = wire.start(
        *command.split(),
        program=TELLING_AT_ONCE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background job, which this test may be, inherits an order to ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert "scan: reading state machines" in read_until(process.stderr.fileno(), " of 90")
    process.send_signal(signal.SIGINT)
    _, rest = process.communicate(timeout=PATIENCE)
    assert (process.returncode, len(wire.sandbox.writes())) == (1, writes)
    assert "Interrupted" in str(rest)
    assert "Traceback" not in str(rest)
