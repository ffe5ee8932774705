import os
import sys
from pathlib import Path

import yaml

from tests.cli.support import ROOT
from tests.world import definition

WORKFLOW = yaml.safe_load((ROOT / "examples" / "github-actions" / "batchwright.yml").read_text())


def test_the_workflow_applies_only_the_plan_that_was_shown(wire):
    summary, output = wire.directory / "summary", wire.directory / "output"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    runner = {"PATH": path, "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(output)}

    def run(job, image, **variables):
        wire.write({"stack": "s", "jobDefinitions": {"align": definition(image)}})
        (script,) = [
            step["run"] for step in WORKFLOW["jobs"][job]["steps"] if step.get("name") == job.title()
        ]
        return wire.run(script, program=("bash", "-eo", "pipefail", "-c"), env={**runner, **variables})

    assert run("plan", "busybox:1").writes == []
    assert "jobDefinitions.align" in summary.read_text()
    checksum = output.read_text().strip().removeprefix("checksum=")
    refused = run("apply", "busybox:2", CHECKSUM=checksum)
    assert (refused.status, refused.writes) == (1, [])
    assert run("apply", "busybox:1", CHECKSUM=checksum).writes == ["RegisterJobDefinition"]
    assert run("prune", "busybox:1").status == 0
