"""Refactors under a real binary. All four types are in each configuration, so one command tries them all."""

import pytest

from batchwright.model import tags
from batchwright.sandbox import Sandbox, Switches
from tests.plugins.terraform.workspace import REQUIREMENTS

pytestmark = pytest.mark.slow

TYPES = ("compute_environment", "scheduling_policy", "job_queue", "job_definition")
FOUR = """
resource "batchwright_compute_environment" "LABEL" {
  name = "pool"
  type = "MANAGED"
  compute_resources {
    type               = "FARGATE"
    max_vcpus          = 16
    subnets            = ["subnet-1"]
    security_group_ids = ["sg-1"]
  }
  timeouts { delete = "1s" }
  META
}
resource "batchwright_scheduling_policy" "LABEL" {
  name = "fair"
  fair_share_policy { share_decay_seconds = 600 }
  META
}
resource "batchwright_job_queue" "LABEL" {
  name                  = "main"
  state                 = "ENABLED"
  priority              = 1
  scheduling_policy_arn = batchwright_scheduling_policy.LABELKEY.arn
  compute_environment_order {
    order               = 1
    compute_environment = batchwright_compute_environment.LABELKEY.arn
  }
  timeouts { delete = "1s" }
  META
}
resource "batchwright_job_definition" "LABEL" {
  name                  = "align"
  type                  = "container"
  platform_capabilities = ["FARGATE"]
  container_properties = jsonencode({
    image                = "busybox:1"
    executionRoleArn     = "arn:aws:iam::123456789012:role/pipeline"
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "2048" }]
  })
  META
}
"""
CREATE_FIRST = "lifecycle { create_before_destroy = true }"


def four(label, key=None, meta=""):
    meta += f'\n for_each = toset(["{key}"])' if key else ""
    return FOUR.replace("KEY", f'["{key}"]' if key else "").replace("LABEL", label).replace("META", meta)


def submit(account):
    job = account.batch.submit_job(
        jobName="work",
        jobQueue="main",
        jobDefinition="align",
        shareIdentifier="A",
        schedulingPriorityOverride=1,
        containerOverrides={"command": ["sleep", "3600"]},
    )["jobId"]
    account.until(lambda: account.job_status(job) == "RUNNING")
    return job


def marks(account):
    policies = account.batch.list_scheduling_policies()["schedulingPolicies"]
    held = [
        *account.environments().values(),
        *account.queues().values(),
        *account.revisions().values(),
        *account.batch.describe_scheduling_policies(arns=[one["arn"] for one in policies])[
            "schedulingPolicies"
        ],
    ]
    assert len(held) == len(TYPES)
    return [key for one in held for key in one["tags"] if key in (tags.REMOVED, tags.RETIRE)]


@pytest.fixture
def sandbox():
    return Sandbox(switches=Switches(detach_kills_jobs=True))


def rename_the_labels(workspace):
    workspace.write(four("after"))
    return []


def key_them(workspace):
    workspace.write(four("after", "a"))
    return ["-parallelism=1"]


def change_the_key(workspace):
    workspace.write(four("after", "b"))
    return []


def move_into_a_module(workspace):
    (workspace.directory / "inner").mkdir()
    (workspace.directory / "inner" / "main.tf").write_text(REQUIREMENTS + four("it"))
    workspace.write('module "inner" { source = "./inner" }\n')
    workspace.run("get")
    return []


def replace_them(workspace):
    return [f"-replace=batchwright_{kind}.before" for kind in TYPES]


def taint_them(workspace):
    for kind in TYPES:
        workspace.run("taint", f"batchwright_{kind}.before")
    return []


@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "under a job"])
@pytest.mark.parametrize(
    ("meta", "refactors"),
    [
        ("", [rename_the_labels, key_them, change_the_key, move_into_a_module]),
        ("", [replace_them, taint_them]),
        (CREATE_FIRST, [replace_them, taint_them, rename_the_labels]),
    ],
    ids=["new addresses", "replacements", "create_before_destroy"],
)
def test_a_refactor_loses_nothing(workspace, account, meta, refactors, is_busy):
    workspace.write(four("before", meta=meta))
    workspace.apply()
    job = is_busy and submit(account)
    for refactor in refactors:
        options = refactor(workspace)
        writes = workspace.writes_of(lambda options=options: workspace.apply(*options))
        assert "4 added, 0 changed, 4 destroyed" in workspace.printed, refactor
        assert (set(writes), marks(account)) == ({"TagResource"}, []), refactor
    workspace.assert_no_changes()
    assert not job or account.job_status(job) == "RUNNING"


def test_a_failed_destroy_is_taken_back_or_run_again(workspace, account, sandbox):
    workspace.write(four("it"))
    workspace.apply()
    job = submit(account)
    assert "still has 1 running job" in workspace.run("destroy", "-auto-approve", status=1)
    workspace.apply()
    assert (marks(account), list(account.revisions()), account.members()) == ([], [1], ["pool"])
    workspace.assert_no_changes()

    for _ in range(2):
        assert "still has 1 running job" in workspace.run("destroy", "-auto-approve", status=1)
    sandbox.finish_job(job)
    workspace.run("destroy", "-auto-approve")
    assert (account.revisions(), account.queues(), account.environments()) == ({}, {}, {})
    assert account.batch.list_scheduling_policies()["schedulingPolicies"] == []
    assert sandbox.casualties == []


def test_new_names_just_after_a_job_leave_the_old_ones_working(workspace, account, sandbox):
    workspace.write(four("it"))
    workspace.apply()
    sandbox.finish_job(submit(account))
    workspace.write(
        four("new").replace('"pool"', '"other"').replace('"main"', '"next"').replace('"align"', '"a"')
    )
    assert "last job" in workspace.apply()
    assert account.job_status(submit(account)) == "RUNNING"


def test_another_workspace_is_refused_the_same_names(workspace):
    workspace.write(four("it"))
    workspace.apply()
    workspace.run("workspace", "new", "second")
    assert workspace.writes_of(lambda: workspace.apply(status=1)) == []
    assert "Import it" in workspace.printed


ALIAS = 'provider "batchwright" {}\nprovider "batchwright" {\n  alias = "team"\n}\n'


def test_a_rename_to_another_alias_loses_nothing(workspace, account):
    workspace.write(ALIAS + four("it"))
    workspace.apply()
    workspace.write(ALIAS + four("new", meta="provider = batchwright.team"))
    written = workspace.writes_of(lambda: workspace.run("apply", "-auto-approve", "-parallelism=1"))
    assert (set(written), list(account.revisions())) == ({"TagResource"}, [1])


def test_a_destroy_means_now_and_an_apply_that_drops_everything_does_not(workspace, account, sandbox):
    workspace.write(four("it"))
    workspace.apply()
    sandbox.finish_job(submit(account))
    workspace.write(ALIAS)
    workspace.apply()
    assert (list(account.revisions()), list(account.queues())) == ([1], ["main"])

    workspace.write(four("it"))
    workspace.apply()
    said = workspace.run("destroy", "-auto-approve", "-target=batchwright_job_definition.it")
    assert (account.revisions(), "last job" in said) == ({}, True)
