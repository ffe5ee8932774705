"""Pulumi's own CLI and engine, on a file backend. Python programs run inline, as the Automation API's do."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from pulumi.automation._server import LanguageServer
from pulumi.runtime.proto import language_pb2_grpc

from tests.plugins.pulumi.driver import SCRIPT

CALLER = "pulumi"  # the access key, by which the sandbox tells the provider's calls from the test's
STAND_IN = Path(__file__).with_name("aws_stand_in.py")


def find_program(name):
    if (found := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")
    return found


@contextmanager
def inline(program):
    server = grpc.server(ThreadPoolExecutor(4))
    language_pb2_grpc.add_LanguageRuntimeServicer_to_server(LanguageServer(program), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield [f"--client=127.0.0.1:{port}"]
    finally:
        server.stop(0).wait()


class Project:
    """`program` is a function, or None where Pulumi.yaml holds the program."""

    def __init__(self, directory, sandbox, served, text="name: project\nruntime: python\n"):
        self.directory, self.sandbox, self.program = directory, sandbox, None
        self.binary = find_program("pulumi")
        (directory / "Pulumi.yaml").write_text(text)
        (directory / "bin").mkdir()
        launcher = directory / "bin" / "pulumi-resource-aws"
        launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{STAND_IN}"\n')
        launcher.chmod(0o755)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("PULUMI_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # each command starts the provider
        self.environment = {
            **inherited,
            **served.environment,
            "AWS_ACCESS_KEY_ID": CALLER,
            "PATH": os.pathsep.join([str(launcher.parent), str(SCRIPT.parent), os.environ["PATH"]]),
            "PULUMI_BACKEND_URL": directory.as_uri(),
            "PULUMI_HOME": str(directory / "home"),
            "PULUMI_CONFIG_PASSPHRASE": "testing",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
            "PULUMI_API": "http://127.0.0.1:9",
        }
        self.run("stack", "init", "dev")

    def configure(self, **settings):
        """`aws__region` is `aws:region`."""
        pairs = (("--plaintext", f"{key.replace('__', ':')}={value}") for key, value in settings.items())
        self.run("config", "set-all", *(word for pair in pairs for word in pair))

    @contextmanager
    def start(self, *arguments):
        with inline(self.program) as client:
            runs_it = self.program and arguments[0] in ("up", "preview")
            with subprocess.Popen(
                [self.binary, "--non-interactive", "--color=never", *arguments, *(client if runs_it else ())],
                cwd=self.directory,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            ) as process:
                try:
                    yield process
                finally:
                    process.kill()

    def run(self, *arguments, fails=False):
        """Returns standard output. `writes` are then the command's writes to AWS."""
        before = len(self.sandbox.writes(CALLER))
        with self.start(*arguments) as process:
            out, err = process.communicate(timeout=400)
        self.printed = out + err
        self.writes = [call.operation for call in self.sandbox.writes(CALLER)[before:]]
        if os.environ.get("BATCHWRIGHT_TEST_VERBOSE"):
            print("$ pulumi", *arguments, "\n", self.printed)
        assert bool(process.returncode) == fails and "has a bug" not in self.printed, self.printed
        return out

    def up(self, *options, fails=False):
        self.run("up", "--yes", "--skip-preview", *options, fails=fails)
        return self.printed

    def assert_no_changes(self):
        self.run("preview", "--expect-no-changes")
        assert self.writes == []

    @property
    def stored(self):
        return (self.directory / ".pulumi/stacks/project/dev.json").read_text()

    def __getitem__(self, name):
        """A resource's outputs; the stack's are those of `project-dev`."""
        resources = json.loads(self.stored)["checkpoint"]["latest"].get("resources", ())
        return next((one.get("outputs", {}) for one in resources if one["urn"].endswith(f"::{name}")), None)
