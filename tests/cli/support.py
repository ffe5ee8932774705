"""Runs the real program, as a process, against a sandbox over HTTP."""

import json
import os
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from batchwright.sandbox import Sandbox, Switches, serve

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "pipeline"
PROGRAM = (sys.executable, "-m", "batchwright")
PATIENCE = 240  # seconds; it only keeps a hang from lasting for ever


@dataclass
class Ran:
    status: int
    out: str
    err: str
    writes: list

    @property
    def json(self):
        return json.loads(self.out)


class Wire:
    def __init__(self, sandbox, variables, directory):
        self.sandbox = sandbox
        self.directory = directory
        self.environment = {**os.environ, **variables}
        self._started = []

    def write(self, stack):
        text = stack if isinstance(stack, str) else json.dumps(stack, indent=1)
        (self.directory / "batchwright.yaml").write_text(text)

    def copy_example(self):
        shutil.copytree(EXAMPLE, self.directory, dirs_exist_ok=True)

    def start(self, *arguments, program=PROGRAM, env=None, **streams):
        """None in `env` unsets a variable."""
        merged = {**self.environment, **(env or {})}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*program, *arguments],
            cwd=self.directory,
            env={name: value for name, value in merged.items() if value is not None},
            text=True,
            start_new_session=True,
            **{**defaults, **streams},
        )
        self._started.append(process)
        return process

    def run(self, *arguments, **options):
        before = len(self.sandbox.writes())
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=PATIENCE)
        assert "Traceback" not in err, err
        return Ran(process.returncode, out, err, [call.operation for call in self.sandbox.writes()[before:]])

    def end_processes(self):
        for process in self._started:
            with process:
                process.kill()


@contextmanager
def served(directory):
    """The program has the real clock here, so resources settle at once."""
    sandbox = Sandbox(switches=Switches(settle_seconds=0))
    with serve(sandbox) as server:
        wire = Wire(sandbox, server.environment, directory)
        try:
            yield wire
        finally:
            wire.end_processes()


def read_until(descriptor, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        more = os.read(descriptor, 65536)
        assert more, seen
        seen += more
    return seen.decode(errors="replace")
