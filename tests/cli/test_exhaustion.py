"""A full disk, too little memory and very deep documents give an error, not a traceback."""

import json
import os
from pathlib import Path

import pytest

from tests.cli.support import PATIENCE, PROGRAM
from tests.world import ROLE, definition

ONE = {"stack": "one", "jobDefinitions": {"align": definition()}}


@pytest.fixture
def full():
    if not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    descriptor = os.open("/dev/full", os.O_WRONLY)
    yield descriptor
    os.close(descriptor)


@pytest.mark.parametrize(
    "command", ["--help", "render", "plan --output markdown", "apply --yes", "validate --output json"]
)
def test_stdout_on_a_full_disk(wire, full, command):
    wire.write(ONE)
    ran = wire.run(*command.split(), stdout=full)
    assert (ran.status, ran.writes) == (1, [])
    (line,) = ran.err.splitlines()
    assert "No space left on device" in line


def test_stderr_on_a_full_disk_does_not_end_a_run(wire, full):
    warned_of = definition(container={"environment": [{"name": "EMPTY", "value": ""}]})
    wire.write({"stack": "one", "jobDefinitions": {"align": warned_of}})
    assert wire.start("apply", "--yes", stderr=full).wait(PATIENCE) == 0
    assert list(wire.sandbox.revisions) == ["align:1"]


def test_closed_standard_input(wire):
    ran = wire.run("check", "--offline", "-", program=("sh", "-c", 'exec "$@" <&-', "sh", *PROGRAM))
    assert (ran.status, "empty" in ran.err) == (1, True)


@pytest.mark.parametrize("command", ["check --offline", "import --stack s --offline --from-terraform"])
def test_too_little_memory(cli, monkeypatch, command):
    def exhausted(_):
        raise MemoryError

    Path("large.json").write_text("{}")
    monkeypatch.setattr(json, "loads", exhausted)
    ran = cli(*command.split(), "large.json")
    assert (ran.status, "large.json: there is not enough memory" in ran.err) == (1, True)


def nested(depth):
    result = '{"a":' * depth + "1" + "}" * depth
    return '{"StartAt": "a", "States": {"a": {"Type": "Pass", "End": true, "Result": ' + result + "}}}"


@pytest.mark.parametrize("depth", [95, 600])
def test_import_leaves_out_a_machine_that_is_too_deep(cli, world, depth):
    world.stepfunctions.create_state_machine(name="deep", roleArn=ROLE, definition=nested(depth))
    world.stepfunctions.create_state_machine(name="fine", roleArn=ROLE, definition=nested(94))
    ran = cli("import", "--stack", "s", "--all")
    assert (ran.status, "  fine:" in ran.out, "  deep:" in ran.out) == (0, True, False)
    assert "stateMachines.deep: Left out: it is nested deeper" in ran.err
    assert "Correct this" not in ran.err


@pytest.mark.parametrize("depth", [600, 100_000])
def test_a_recorded_machine_that_is_too_deep(cli, world, depth):
    attributes = {"name": "deep", "arn": world.machine_arn("deep"), "definition": nested(depth)}
    resource = {"type": "aws_sfn_state_machine", "name": "a", "instances": [{"attributes": attributes}]}
    Path("state").write_text(json.dumps({"version": 4, "resources": [resource]}))
    ran = cli("import", "--stack", "s", "--offline", "--from-terraform", "state")
    assert (ran.status, "Left out" in ran.err) == (1, True)
