"""Runs the example workflow's scripts in bash, on the example of a team's stack."""

import os
import shlex
import subprocess
from unittest import mock

import pytest
import yaml

from tests.cli.support import PATIENCE, ROOT, Ran
from tests.operations.neighbours import make_instance_role, make_network, make_role, push
from tests.world import definition

WORKFLOW = yaml.safe_load((ROOT / "examples" / "github-actions" / "batchwright.yml").read_text())
TEAM = (ROOT / "examples" / "team" / "batchwright.yaml").read_text()

# This hands each command to the test, which runs it on a clock that it moves. A canary then takes no time.
HAND_OVER = """
exec 3>&1
batchwright() {
  printf '%q ' "${BATCHWRIGHT_STAGE-}" "$@" >&3
  echo >&3
  read -r status
  cat printed
  return "$status"
}
"""


@pytest.fixture
def run(world, cli):
    """Runs a job's steps that call Batchwright, up to the first that fails."""
    files = {name: str(world.file.parent / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}

    def job(name, **variables):
        found = WORKFLOW["jobs"][name]
        scripts = [step["run"] for step in found["steps"] if "batchwright " in step.get("run", "")]
        environment = {"PATH": os.environ["PATH"], **files, **found["env"], **variables}
        whole = Ran(0, "", "", [])
        for script in scripts:
            command = ["bash", "-eo", "pipefail", "-c", f"{HAND_OVER}{{\n{script}\n}} > /dev/null"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes) as shell:
                for line in shell.stdout:
                    stage, *arguments = shlex.split(line)
                    with mock.patch.dict(os.environ, {"BATCHWRIGHT_STAGE": stage} if stage else {}):
                        ran = cli(*arguments)
                    whole = Ran(0, whole.out + ran.out, whole.err + ran.err, whole.writes + ran.writes)
                    (world.file.parent / "printed").write_text(ran.out)
                    print(ran.status, file=shell.stdin)
                if status := shell.wait(PATIENCE):
                    return Ran(status, whole.out, whole.err, whole.writes)
        return whole

    return job


def provide_what_it_names(world):
    make_instance_role(world, inline=["ecs:*"])
    make_role(world, "genomics-jobs", "ecs-tasks")
    make_role(world, "genomics-scheduler", "scheduler")
    network = make_network(world, "nat")
    text = TEAM.replace("subnet-0123456789abcdef0", network["subnets"][0])
    world.file.write_text(text.replace("sg-0123456789abcdef0", network["securityGroupIds"][0]))
    world.ecr.create_repository(repositoryName="genomics")
    push(world.ecr, "genomics", "amd64")


def test_a_release_is_verified_goes_to_dev_and_then_to_prod_as_it_was_shown(world, run):
    provide_what_it_names(world)
    unpushed = run("dev", RELEASE="2")
    assert (unpushed.status, unpushed.writes, "genomics:2" in unpushed.out) == (1, [], True)
    dev = run("dev", RELEASE="1")
    assert (dev.status, sorted(world.queues())) == (0, ["dev-gpu", "dev-main"]), dev.out + dev.err

    planned = run("plan", RELEASE="1")
    assert (planned.status, planned.writes) == (0, [])
    assert "genomics-prod" in (world.file.parent / "GITHUB_STEP_SUMMARY").read_text()
    checksum = (world.file.parent / "GITHUB_OUTPUT").read_text().strip().removeprefix("checksum=")
    refused = run("prod", RELEASE="2", CHECKSUM=checksum)
    assert (refused.status, refused.writes) == (1, [])
    assert run("prod", RELEASE="1", CHECKSUM=checksum).status == 0
    assert world.active("prod-ingest") == [1]

    for one in WORKFLOW["jobs"]["prune"]["strategy"]["matrix"]["include"]:
        assert run("prune", BATCHWRIGHT_STAGE=one["stage"]).status == 0


def test_a_version_stays_text(world, run):
    text = "1 --adopt; $(touch ran) `touch ran` *"
    job = definition(parameters={"release": "${{ vars.release }}"})
    world.deployment({"stack": "s", "stages": {"dev": {}, "prod": {}}, "jobDefinitions": {"align": job}})
    assert (run("dev", RELEASE=text).status, world.revisions()[1]["parameters"]) == (0, {"release": text})
    assert not (world.file.parent / "ran").exists()
    steps = [step for job in WORKFLOW["jobs"].values() for step in job["steps"]]
    assert [step["run"] for step in steps if "${{" in step.get("run", "")] == []
