"""A real OpenTofu or Terraform binary in a directory of its own, pointed at a served sandbox."""

import json
import os
import shutil
import subprocess
import time

import pytest

from batchwright.plugins.terraform.install import ADDRESS

CALLER = "terraform"  # the access key, by which the sandbox tells the providers' calls from the test's
REQUIREMENTS = f'terraform {{\n required_providers {{\n batchwright = {{ source = "{ADDRESS}" }}\n }}\n}}\n'


def find_binary():
    chosen = os.environ.get("BATCHWRIGHT_TEST_TERRAFORM")
    found = next(filter(None, map(shutil.which, [chosen] if chosen else ["tofu", "terraform"])), None)
    if found is None:
        give_up = pytest.fail if chosen or os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{chosen or 'tofu or terraform'} is not on PATH")
    return found


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found


class Workspace:
    def __init__(self, directory, sandbox, served, mirrors):
        self.directory, self.sandbox, self.variables = directory, sandbox, {}
        self.binary = find_binary()
        directory.mkdir()
        sources = "".join(f"filesystem_mirror {{ path = {json.dumps(str(path))} }}\n" for path in mirrors)
        (directory / "cli.tfrc").write_text(f"provider_installation {{\n{sources}}}\n")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # each command starts the provider several times
        self.environment = {
            **inherited,
            **served.environment,
            "AWS_ACCESS_KEY_ID": CALLER,
            "TF_CLI_CONFIG_FILE": str(directory / "cli.tfrc"),
            "TF_IN_AUTOMATION": "1",
            "TF_INPUT": "0",
            "TF_CLI_ARGS": "-no-color",
            "PATH": os.defpath,  # the launcher has to find Batchwright by itself
        }

    def write(self, text, requirements=REQUIREMENTS):
        (self.directory / "main.tf").write_text(requirements + text)
        if not (self.directory / ".terraform").exists():
            self.run("init")

    def start(self, *arguments, **variables):
        """Variables keep their values from one command to the next."""
        self.variables.update(variables)
        (self.directory / "terraform.tfvars.json").write_text(json.dumps(self.variables))
        return subprocess.Popen(
            [self.binary, *arguments],
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0, **variables):
        """What it printed, on one line: Terraform wraps its diagnostics."""
        with self.start(*arguments, **variables) as process:
            try:
                printed = process.communicate(timeout=400)[0]
            finally:
                process.kill()
        assert process.returncode == status, printed
        assert "Please report this bug" not in printed and "inconsistent" not in printed, printed
        if os.environ.get("BATCHWRIGHT_TEST_VERBOSE"):
            print(printed)
        return printed if "-json" in arguments else " ".join(printed.split())

    def apply(self, *options, **variables):
        return self.run("apply", "-auto-approve", *options, **variables)

    def assert_no_changes(self, **variables):
        assert self.writes_of(lambda: self.run("plan", "-detailed-exitcode", **variables)) == []

    def writes_of(self, action):
        before = len(self.sandbox.writes(CALLER))
        self.printed = action()
        return [call.operation for call in self.sandbox.writes(CALLER)[before:]]

    def instances(self):
        resources = json.loads((self.directory / "terraform.tfstate").read_text())["resources"]
        return {
            f"{resource['type']}.{resource['name']}"
            + (f"[{item['index_key']}]" if "index_key" in item else ""): item
            for resource in resources
            for item in resource["instances"]
        }

    def __getitem__(self, address):
        return self.instances()[address]["attributes"]
