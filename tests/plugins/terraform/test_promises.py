"""The six promises, with a real binary driving the real provider process."""

import os
import signal
from pathlib import Path

import pytest

from batchwright.cli.main import main
from batchwright.model.tags import users_own
from tests.plugins.terraform.workspace import CALLER, until

pytestmark = pytest.mark.slow

ALIGN = "batchwright_job_definition.align"
SPOT = "batchwright_compute_environment.spot"
STACK = Path(__file__).with_name("stack.tf").read_text()


@pytest.fixture
def deployed(workspace, account):
    account.publish_template("one")
    workspace.write(STACK)
    workspace.apply()
    return workspace


def test_a_change_makes_one_tagged_revision_and_tags_alone_make_none(deployed, account, sandbox):
    sandbox.move_desired_vcpus("spot", 4)
    deployed.assert_no_changes()

    first = deployed[ALIGN]["arn"]
    assert deployed.writes_of(lambda: deployed.apply(team="science")) == ["TagResource"] * 4
    assert "terraform_data.by_arn" not in deployed.printed.partition("following actions")[2]
    assert deployed[ALIGN]["arn"] == first

    account.point_machine_at(first)
    writes = deployed.writes_of(lambda: deployed.apply(image="busybox:2", team="ops"))
    assert writes.count("RegisterJobDefinition") == 1
    revisions = account.revisions()
    assert deployed["terraform_data.by_arn"]["output"]["value"] == revisions[2]["jobDefinitionArn"]
    assert deployed["terraform_data.by_id"]["output"]["value"] == "align"
    assert users_own(revisions[1]["tags"]) == {"project": "genomes", "team": "science"}
    born = [call.params["tags"] for call in sandbox.writes(CALLER) if call.operation.startswith("Register")][
        -1
    ]
    assert users_own(born) == {"project": "genomes", "team": "ops"} == deployed[ALIGN]["tags_all"]


def test_a_revision_outlives_the_execution_that_pins_it(deployed, account, sandbox, tmp_path, monkeypatch):
    account.point_machine_at(deployed[ALIGN]["arn"])
    finish = account.start_execution()

    assert "align:1 stays active: 1 running execution" in deployed.apply(image="busybox:2")
    account.point_machine_at(deployed[ALIGN]["arn"])
    assert finish() == "SUCCEEDED"
    assert list(account.revisions()) == [1, 2]

    deployed.assert_no_changes()  # though revision 1 is now due to go
    monkeypatch.chdir(tmp_path)
    assert main(["prune", "--yes"], connection={"session": sandbox.session("prune")}) == 0
    assert list(account.revisions()) == [2]
    assert sandbox.casualties == []


def test_a_new_template_version_arrives_and_no_job_is_killed(deployed, account, sandbox):
    account.publish_template("two")
    assert {"SubmitJob", "UpdateComputeEnvironment"} <= set(deployed.writes_of(deployed.apply))
    assert 'version = "1" -> "$Latest"' in deployed.printed
    assert sandbox.environments["spot"].template_version == 2

    job = account.run_job()
    account.publish_template("three")
    printed = deployed.apply()
    assert "spot stays until its jobs end: 1 running job" in printed
    assert "0 to add, 2 to change, 0 to destroy" in printed
    assert "A later apply, or `batchwright prune`, finishes it" in printed
    successor, draining = account.members()
    assert (draining, sandbox.environments[successor].template_version) == ("spot", 3)
    assert (deployed[SPOT]["id"], deployed[SPOT]["name"]) == ("spot", "spot")
    assert deployed[SPOT]["arn"].endswith(f"/{successor}")
    deployed.assert_no_changes()

    sandbox.finish_job(job)
    assert "0 added, 1 changed" in deployed.apply()
    assert list(account.environments()) == account.members() == [successor]
    assert account.job_status(job) == "SUCCEEDED"
    assert sandbox.casualties == []


def test_what_is_deleted_by_hand_comes_back_and_destroy_leaves_nothing(deployed, account):
    batch = account.batch
    batch.deregister_job_definition(jobDefinition="align:1")
    batch.delete_scheduling_policy(arn=deployed["batchwright_scheduling_policy.fair"]["arn"])
    batch.update_job_queue(jobQueue="main", state="DISABLED")
    until(lambda: account.queues()["main"]["status"] == "VALID")
    batch.delete_job_queue(jobQueue="main")
    until(lambda: not account.queues())
    batch.update_compute_environment(computeEnvironment="spot", computeResources={"maxvCpus": 2})
    until(lambda: account.environments()["spot"]["status"] == "VALID")

    printed = deployed.apply()
    assert "3 to add" in printed and "max_vcpus = 2 -> 16" in printed
    assert (list(account.revisions()), account.members()) == ([2], ["spot"])
    assert account.environments()["spot"]["computeResources"]["maxvCpus"] == 16

    deployed.apply("-destroy")
    assert (account.revisions(), account.queues(), account.environments()) == ({}, {}, {})
    assert batch.list_scheduling_policies()["schedulingPolicies"] == []


def interrupt(workspace, when, **variables):
    """Ctrl-C as a terminal sends it: to the whole process group."""
    with workspace.start("apply", "-auto-approve", **variables) as process:
        try:
            until(when)
            os.killpg(process.pid, signal.SIGINT)
            return process.communicate(timeout=60)[0]
        finally:
            process.kill()


def test_ctrl_c_during_a_rollout_loses_nothing(deployed, account, sandbox):
    job = account.run_job()
    deployed.write(STACK.replace('update = "1s"', 'update = "1h"'))
    printed = interrupt(
        deployed, lambda: account.environments()["spot"]["state"] == "DISABLED", strategy="BEST_FIT"
    )
    assert "Interrupted" in printed
    assert account.job_status(job) == "RUNNING"

    sandbox.finish_job(job)
    deployed.apply()
    (successor,) = account.environments()
    assert account.members() == [successor] != ["spot"]
    assert deployed[SPOT]["arn"].endswith(f"/{successor}")
    assert sandbox.casualties == []


EIGHT = """
provider "batchwright" {
  retention {
    keep  = 1
    grace = "0s"
  }
}
variable "image" { default = "busybox:1" }
resource "batchwright_job_definition" "job" {
  count                = 8
  name                 = "job${count.index}"
  type                 = "container"
  container_properties = jsonencode({
    image                = var.image
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "512" }]
  })
}
"""


def test_eight_definitions_are_revised_and_then_destroyed_with_three_scans_each(workspace, sandbox):
    def active_after(*command):
        before = len(sandbox.calls)
        workspace.run(*command, "-auto-approve")
        assert sum(call.operation == "ListPipes" for call in sandbox.calls[before:]) <= 3
        return [revision.number for revision in sandbox.revisions.values() if revision.status == "ACTIVE"]

    workspace.write(EIGHT)
    workspace.apply()
    assert active_after("apply", "-var", "image=busybox:2") == [2] * 8
    assert active_after("destroy", "-var", "image=busybox:2") == []


def test_a_canary_keeps_a_dead_image_from_the_queue(workspace, account, sandbox):
    canary = """  canary {
    job_definition = batchwright_job_definition.align.arn
    timeout        = var.patience
  }
  compute_resources {
    image_id = var.ami
"""
    account.publish_template("one")
    variables = 'variable "ami" { default = "ami-1" }\nvariable "patience" { default = "5m" }\n'
    workspace.write(variables + STACK.replace("  compute_resources {\n", canary))
    workspace.apply()

    printed = workspace.run("apply", "-auto-approve", status=1, ami="ami-dead1", patience="2s")
    assert "was still RUNNABLE" in printed and "spot stays in service" in printed
    assert (list(account.environments()), list(account.queues())) == (account.members(), ["main"])
    assert workspace[SPOT]["compute_resources"][0]["image_id"] == "ami-1"

    workspace.apply(ami="ami-2", patience="5m")
    assert sandbox.environments[account.members()[0]].resources["imageId"] == "ami-2"
    assert [job.status for job in sandbox.jobs.values()] == ["SUCCEEDED", "FAILED", "SUCCEEDED"]
    workspace.assert_no_changes()


@pytest.mark.slow
def test_the_probe_keeps_a_dead_image_from_the_queue_unless_it_is_turned_off(workspace, account, sandbox):
    blocks = """  canary {
    enabled = var.probe
    timeout = "5s"
  }
  compute_resources {
    image_id = var.ami
"""
    account.publish_template("one")
    variables = 'variable "ami" { default = "ami-1" }\nvariable "probe" { default = null }\n'
    workspace.write(variables + STACK.replace("  compute_resources {\n", blocks))
    workspace.apply()
    assert not sandbox.jobs

    printed = workspace.run("apply", "-auto-approve", status=1, ami="ami-dead1")
    assert "starts one instance" in printed and "spot stays in service" in printed
    assert (list(account.environments()), list(account.queues())) == (["spot"], ["main"])
    workspace.assert_no_changes(ami="ami-1")

    workspace.apply(ami="ami-2")
    assert sandbox.environments[account.members()[0]].resources["imageId"] == "ami-2"
    workspace.apply(ami="ami-3", probe="false")
    assert len(sandbox.jobs) == 2
