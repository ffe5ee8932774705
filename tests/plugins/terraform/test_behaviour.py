"""What Terraform expects of any provider, with a real binary."""

import shutil
import threading
from pathlib import Path

import pytest

from batchwright.sandbox import AwsError, Switches
from tests.plugins.terraform.test_promises import STACK, interrupt
from tests.plugins.terraform.workspace import CALLER
from tests.world import definition, fargate, queue

pytestmark = pytest.mark.slow

SIZES = '[{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "512" }]'
FARGATE = """
  type = "MANAGED"
  compute_resources {
    type               = "FARGATE"
    max_vcpus          = 16
    subnets            = ["subnet-1"]
    security_group_ids = ["sg-1"]
  }
"""


def job_definition(label, name, image='"busybox:1"', more=""):
    return f"""
    resource "batchwright_job_definition" "{label}" {{
      name = {name}
      type = "container"
      container_properties = jsonencode({{
        image = {image}, command = ["true"], resourceRequirements = {SIZES}
      }})
      {more}
    }}
    """


def test_import_writes_nothing_and_leaves_nothing_to_change(workspace, account):
    batch = account.batch
    batch.register_job_definition(jobDefinitionName="align", **definition(), tags={"team": "data"})
    batch.create_compute_environment(computeEnvironmentName="pool", **fargate())
    account.until(lambda: account.environments()["pool"]["status"] == "VALID")
    queue_arn = batch.create_job_queue(jobQueueName="main", **queue("pool"))["jobQueueArn"]
    batch.create_scheduling_policy(name="fair", fairsharePolicy={"shareDecaySeconds": 600})
    imports = {"job_definition": "align:1", "compute_environment": "pool@us-east-1", "job_queue": queue_arn}
    blocks = (f'import {{\n to = batchwright_{kind}.it\n id = "{id}"\n}}\n' for kind, id in imports.items())
    workspace.write(
        "".join(blocks)
        + job_definition("it", '"align"', more='tags = { team = "data" }')
        + f"""
        import {{
          to = batchwright_scheduling_policy.it
          id = "fair"
        }}
        resource "batchwright_scheduling_policy" "it" {{
          name = "fair"
          fair_share_policy {{ share_decay_seconds = 600 }}
        }}
        resource "batchwright_compute_environment" "it" {{
          name  = "pool"
          state = "ENABLED"
          {FARGATE}
        }}
        resource "batchwright_job_queue" "it" {{
          name     = "main"
          state    = "ENABLED"
          priority = 1
          compute_environment_order {{
            order               = 1
            compute_environment = batchwright_compute_environment.it.arn
          }}
        }}
        """
    )
    assert workspace.writes_of(workspace.apply) == []
    assert "4 imported, 0 added, 0 changed, 0 destroyed" in workspace.printed
    assert workspace["batchwright_job_queue.it"]["id"] == queue_arn


def test_unknown_values_at_any_depth_make_a_revision_only_if_they_differ(workspace, account):
    workspace.write(
        """
        variable "run" { default = 1 }
        resource "terraform_data" "late" {
          triggers_replace = var.run
          input = {
            image = "busybox:1", tags = { team = "data" }, attempts = [2], subnet = "subnet-1", most = 8
          }
        }
        locals { late = terraform_data.late.output }
        provider "batchwright" {
          default_tags { tags = { image = local.late.image } }
        }
        resource "batchwright_compute_environment" "pool" {
          name_prefix = "pool-"
          type        = "MANAGED"
          compute_resources {
            type               = "FARGATE"
            max_vcpus          = local.late.most
            subnets            = [local.late.subnet]
            security_group_ids = ["sg-1"]
          }
        }
        """
        + job_definition(
            "align",
            '"align"',
            "local.late.image",
            """tags = local.late.tags
            dynamic "retry_strategy" {
              for_each = local.late.attempts
              content { attempts = retry_strategy.value }
            }""",
        )
    )
    workspace.apply()
    (revision,) = account.revisions().values()
    assert revision["retryStrategy"]["attempts"] == 2
    assert {"team": "data", "image": "busybox:1"}.items() <= revision["tags"].items()
    assert list(account.environments()) == [workspace["batchwright_compute_environment.pool"]["name"]]

    assert workspace.writes_of(lambda: workspace.apply(run=2)) == []
    assert "revision = 1 -> (known after apply)" in workspace.printed


def test_parallel_resources_survive_a_failure_and_no_secret_is_printed(workspace, account, sandbox):
    together = threading.Barrier(6, timeout=30)

    def meet(call):
        if call.operation == "RegisterJobDefinition":
            together.wait()  # breaks unless all six are under way at once
            if call.params["jobDefinitionName"] == "job3":
                raise AwsError("ClientException", f"Cannot use {call.params['containerProperties']['image']}")

    sandbox.before_call.append(meet)
    workspace.write(job_definition("many", '"job${count.index}"', 'sensitive("hunter2:1")', "count = 6"))
    printed = workspace.apply(status=1)
    assert "Cannot use (hidden)" in printed and "hunter2" not in printed.replace('sensitive("hunter2:1")', "")
    assert len(workspace.instances()) == 5

    sandbox.before_call.clear()
    assert workspace.writes_of(workspace.apply) == ["RegisterJobDefinition"]
    assert sorted(sandbox.revisions) == [f"job{number}:1" for number in range(6)]


def test_ctrl_c_during_creates_keeps_them_all_in_state_untainted(workspace, account, sandbox):
    sandbox.reset(switches=Switches(settle_seconds=600))
    workspace.write(f'resource "batchwright_compute_environment" "many" {{\n count = 3\n {FARGATE} }}')
    interrupt(workspace, lambda: len(account.environments()) == 3)
    instances = workspace.instances().values()
    assert {item["attributes"]["name"] for item in instances} == set(account.environments())
    assert [item.get("status") for item in instances] == [None] * 3


def test_a_replacement_deletes_the_old_resource_but_never_its_same_named_successor(workspace, account):
    workspace.write(job_definition("align", '"align"', more="lifecycle { create_before_destroy = true }"))
    workspace.apply()
    assert "left as it is" in workspace.apply("-replace=batchwright_job_definition.align")
    (revision,) = account.revisions().values()
    assert revision["revision"] == 1 and "batchwright:removed" not in revision["tags"]

    workspace.write(job_definition("align", '"other"'))
    workspace.apply()
    assert (list(account.revisions()), list(account.revisions("other"))) == ([], [1])


def test_state_written_by_the_first_release_still_opens(workspace, account, sandbox):
    """Never write the fixture anew: add another for a later release."""
    account.publish_template("one")
    workspace.write(STACK)
    workspace.apply()
    shutil.copy(Path(__file__).with_name("state-0.1.0.json"), workspace.directory / "terraform.tfstate")

    # The fixture's resources are other instances under the same names, so each is merely tagged again.
    assert workspace.writes_of(workspace.apply) == ["TagResource"] * 4
    assert "0 added, 4 changed, 0 destroyed" in workspace.printed
    tags = [call.params["tags"] for call in sandbox.writes(CALLER)[-4:]]
    assert all(list(written) == ["batchwright:instance"] for written in tags)
