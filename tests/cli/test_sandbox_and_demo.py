"""The commands that bring their own sandbox."""

import json
import os
import pty
import shlex
import socket
import sys
from pathlib import Path

import pytest

from batchwright.cli.commands.demo import Story
from batchwright.cli.main import main
from tests.cli.support import PATIENCE, PROGRAM, read_until

REAL = {
    "AWS_PROFILE": "real-profile",
    "AWS_ACCESS_KEY_ID": "real-key",
    "AWS_SESSION_TOKEN": "real-token",
    "AWS_ENDPOINT_URL_BATCH": "http://127.0.0.1:9/real-endpoint",
    "AWS_SHARED_CREDENTIALS_FILE": "real-credentials",
}


def test_the_printed_variables_reach_the_sandbox(wire):
    wire.copy_example()
    server = wire.start("sandbox", "--latency", "1", env={"AWS_PROFILE": "real-profile"})
    lines = read_until(server.stdout.fileno(), "unset AWS_PROFILE\n").splitlines()
    variables = dict(shlex.split(line)[1].split("=", 1) for line in lines[:-1])
    assert "8 to create" in wire.run("plan", env=variables).out
    assert wire.sandbox.calls == []
    server.terminate()
    assert server.wait(PATIENCE) == 0


def test_a_command_gets_no_real_settings_and_gives_its_status(wire):
    script = "import json, os; print(json.dumps(dict(os.environ))); raise SystemExit(7)"
    ran = wire.run("sandbox", "--", sys.executable, "-c", script, env=REAL)
    assert ran.status == 7
    assert not set(REAL.values()) & set(ran.json.values())
    assert ran.json["AWS_CONFIG_FILE"] == ran.json["AWS_SHARED_CREDENTIALS_FILE"] == os.devnull


def test_dashes_alone_run_the_shell(wire):
    wire.copy_example()
    script = wire.directory / "typed"
    script.write_text(shlex.join([*PROGRAM, "plan", "--exit-code"]))
    with script.open() as typed:
        ran = wire.run("sandbox", "--", env={"SHELL": "/bin/sh"}, stdin=typed)
    assert ran.status == 2
    assert "8 to create" in ran.out


def type_into(wire, command, shell, *lines):
    """On a terminal, in a home whose start-up files lead to `wire.sandbox`, as if to a real account."""
    wire.copy_example()
    names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    exports = "".join(f"export {name}={wire.environment[name]}\n" for name in names)
    for name in (".bashrc", ".bash_profile", ".shrc"):
        (wire.directory / name).write_text(exports)
    start_up = str(wire.directory / ".shrc")
    settings = {"HOME": str(wire.directory), "SHELL": shell, "ENV": start_up, "BASH_ENV": start_up}
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", buffering=0) as keyboard, os.fdopen(theirs) as terminal:
        keyboard.write("\n".join([*lines, "exit\n"]).encode())
        return wire.run("sandbox", "--", *command, env=settings, stdin=terminal)


@pytest.mark.parametrize(
    ("command", "shell"),
    [
        ((), "bash"),
        ((), "sh"),
        ((), "a-shell-that-we-do-not-know"),
        (("bash", "-il"), "sh"),
        (("sh", "-i"), "sh"),
    ],
)
def test_a_start_up_file_does_not_lead_the_shell_out_of_the_sandbox(wire, command, shell):
    ran = type_into(wire, command, shell, 'echo "at $AWS_ENDPOINT_URL."', shlex.join([*PROGRAM, "plan"]))
    assert "8 to create" in ran.out
    assert f"at {wire.environment['AWS_ENDPOINT_URL']}." not in ran.out and wire.sandbox.calls == []


@pytest.mark.parametrize("slip", [". ~/.bashrc", "export AWS_ENDPOINT_URL_STS={url}"])
def test_batchwright_refuses_to_leave_the_sandbox(wire, slip):
    slip = slip.format(url=wire.environment["AWS_ENDPOINT_URL"])
    ran = type_into(wire, (), "bash", slip, shlex.join([*PROGRAM, "apply", "--yes"]))
    assert ran.status == 1 and "This shell is for the sandbox" in ran.err
    assert wire.sandbox.calls == []


def test_a_port_in_use_and_a_missing_command_are_clear_errors(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["sandbox", "--port", str(port)]) == 1
    assert f"Cannot listen on port {port}" in capsys.readouterr().err
    assert main(["sandbox", "--", "no-such-program"]) == 1
    assert "Cannot run no-such-program" in capsys.readouterr().err


def test_the_demo_succeeds_whatever_the_settings_and_leaves_nothing(wire):
    ran = wire.run("demo", "--output", "json", env={**REAL, "TMPDIR": str(wire.directory)})
    assert ran.status == 0, ran.err
    assert "It ran on its old revisions" in ran.json["checks"]
    assert "report:1 stays active: 1 running execution" in ran.err
    assert (list(wire.directory.iterdir()), wire.sandbox.calls) == ([], [])


def test_the_demo_fails_if_the_workflow_loses_its_revision(monkeypatch, capsys):
    real_command = Story.command

    def careless(story, *arguments):
        real_command(story, *arguments)
        if arguments[0] == "revisions":
            story.sandbox.client("batch").deregister_job_definition(jobDefinition="report:1")

    monkeypatch.setattr(Story, "command", careless)
    before = Path.cwd(), dict(os.environ)
    assert main(["demo", "--output", "json"]) == 1
    assert "The workflow SUCCEEDED" in json.loads(capsys.readouterr().out)["errors"][0]["cause"]
    assert (Path.cwd(), dict(os.environ)) == before
