"""`demo`: the real commands on a fresh sandbox, whose clock is moved on so that days take a moment."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click

from batchwright.cli.extras import require_extra
from batchwright.cli.main import main
from batchwright.cli.options import output_option
from batchwright.cli.output import print_json, print_lines, styled
from batchwright.cli.sandboxing import environment_with, serving
from batchwright.cli.signals import interrupt, on_stop_signals
from batchwright.model.problems import BatchwrightError
from batchwright.sandbox import ManualClock, Sandbox

RELEASE = ("--var", "image=busybox:1.37", "--var", "imagePull=prefer-cached")
_BAD_RELEASE = (
    "    computeResources:\n",
    "    computeResources:\n      imageId: ami-dead0123456789abc\n",
)
_ALIGNING = timedelta(hours=2)
_READING_SECONDS = 2.0


@click.command()
@output_option()
def demo(output: str) -> None:
    """Deploy an example on a sandbox, and redeploy it under a running workflow. Needs no AWS account."""
    require_extra("sandbox")
    narration = contextlib.redirect_stdout(sys.stderr if output == "json" else sys.stdout)
    with on_stop_signals(interrupt), narration, example() as story:
        story.tell()
    if output == "json":
        print_json({"ok": True, "checks": story.checks})


class Story:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.checks: list[str] = []
        self._batch = sandbox.client("batch")
        self._workflows = sandbox.client("stepfunctions")
        self._chapter = 0

    def tell(self) -> None:
        self._say(
            "Deploy the example: a two-step workflow, its job definitions, and what they run on. "
            "This is a sandbox on this machine, with a clock of its own. No AWS account is touched."
        )
        self.command("apply", "--yes")

        self._say("Start the workflow. Its first job takes two hours; its second step is pinned to report:1.")
        execution = self.start_workflow()
        self._check("align:1 is running", self._jobs("RUNNING") == ["align:1"])

        self._say("While it runs, ship a new image and a new launch template.")
        self.command("apply", *RELEASE, "--wait", "0s", "--yes")
        self._check("align:1 is still running", self._jobs("RUNNING") == ["align:1"])
        self.command("revisions", "report", *RELEASE)

        self._say(
            "Two hours pass. The workflow submits report:1, which a plain deploy would have deregistered."
        )
        self.sandbox.advance(_ALIGNING.total_seconds() + 60)
        status = self._workflows.describe_execution(executionArn=execution)["status"]
        self._check("The workflow SUCCEEDED", status == "SUCCEEDED")
        self._check("It ran on its old revisions", self._jobs("SUCCEEDED") == ["align:1", "report:1"])

        self._say(
            "The old environment has drained, so prune deletes it. The old revisions ran today, and whoever "
            "submitted them may do so again. They go after a week without a job, and the grace period."
        )
        self.command("prune", *RELEASE, "--yes")
        for days, words in ((7, "A week later:"), (2, "Two days after that:")):
            self.sandbox.advance(timedelta(days=days).total_seconds())
            print_lines(["", words])
            self.command("prune", *RELEASE, "--yes")
        self._check("Only the new revisions are active", self._active() == ["align:2", "report:2"])
        self._check("The old environment is gone", "spot" not in self._environments())
        self.command("plan", *RELEASE, "--exit-code")

        self._say("Now a bad release: an AMI whose instances never join. The file names no canary.")
        serving = self._environments()
        text = Path("batchwright.yaml").read_text()
        Path("bad.yaml").write_text(text.replace(*_BAD_RELEASE))
        self.command("apply", "-f", "bad.yaml", *RELEASE, "--yes", expected=1)
        self._check("The probe caught it, and the old environment serves on", self._environments() == serving)

        self._say("Clean up.")
        self.command("destroy", "--yes")
        self._check("Nothing is left", not self._active() and not self._environments())
        self._check("No job or execution was lost", not self.sandbox.casualties)
        self._say(
            "That was a new image and a new launch template, shipped under a running workflow, which "
            "succeeded on its old revisions; and a bad AMI that never reached a queue. "
            "`batchwright sandbox --` opens a shell in which to try more."
        )

    def command(self, *arguments: str, expected: int = 0) -> None:
        line = " ".join(["batchwright", *arguments])
        print_lines(["", styled(f"$ {line}", bold=True)])
        if (status := main(arguments, connection={"clock": self.sandbox.clock})) != expected:
            raise BatchwrightError(f"The demo stopped: `{line}` exited with {status}")

    def start_workflow(self) -> str:
        self.sandbox.advance(60)
        (machine,) = self._workflows.list_state_machines()["stateMachines"]
        parameters = json.dumps({"seconds": str(_ALIGNING // timedelta(seconds=1))})
        started = self._workflows.start_execution(
            stateMachineArn=machine["stateMachineArn"], name="tonight", input=parameters
        )
        self.sandbox.advance(60)
        return str(started["executionArn"])

    def _jobs(self, status: str) -> list[str]:
        listed = self._batch.list_jobs(jobQueue="main", jobStatus=status)["jobSummaryList"]
        ids = [job["jobId"] for job in listed]
        return _labels(self._batch.describe_jobs(jobs=ids)["jobs"] if ids else [], "jobDefinition")

    def _active(self) -> list[str]:
        found = self._batch.describe_job_definitions(status="ACTIVE")["jobDefinitions"]
        return _labels(found, "jobDefinitionArn")

    def _environments(self) -> list[str]:
        found = self._batch.describe_compute_environments()["computeEnvironments"]
        return _labels(found, "computeEnvironmentArn")

    def _say(self, text: str) -> None:
        self._chapter += 1
        lines = textwrap.wrap(f"== {self._chapter}. {text}", 100, subsequent_indent="      ")
        print_lines(["", *(styled(line, "blue", bold=True) for line in lines)])
        if sys.stdout.isatty():
            time.sleep(_READING_SECONDS)

    def _check(self, claim: str, holds: bool) -> None:
        if not holds:
            raise BatchwrightError(f"The demo failed, as this is not so: {claim}")
        self.checks.append(claim)
        print_lines([f"{styled('checked:', 'green', bold=True)} {claim}"])


@contextlib.contextmanager
def example() -> Iterator[Story]:
    """Inside the block, this process is in a copy of the example and sees only a fresh sandbox."""
    sandbox = Sandbox(ManualClock())
    with tempfile.TemporaryDirectory(prefix="batchwright-demo-") as directory, serving(sandbox) as variables:
        shutil.copytree(_example_files(), directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
        with patch.dict(os.environ, environment_with(variables), clear=True), contextlib.chdir(directory):
            yield Story(sandbox)


def _example_files() -> Path:
    """A wheel holds a copy of the example; an editable install has the checkout's."""
    here = Path(__file__)
    packaged = here.parents[1] / "example"
    return packaged if packaged.is_dir() else here.parents[4] / "examples" / "pipeline"


def _labels(found: list[dict[str, Any]], arn_field: str) -> list[str]:
    return sorted(item[arn_field].rpartition("/")[2] for item in found)
