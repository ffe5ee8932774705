"""The real AWS provider suffers each failure, `check` predicts it, and after the rename none is left.

Deselected by default: see docs/internals/providers.md.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from batchwright.cli.main import main
from batchwright.plugins.terraform.install import ADDRESS, install
from tests.plugins.terraform.test_install import outline
from tests.plugins.terraform.workspace import Workspace

pytestmark = pytest.mark.aws_provider

AWS = "registry.terraform.io/hashicorp/aws"
REQUIREMENTS = f"""terraform {{
  required_providers {{
    aws         = {{ source = "{AWS}", version = "6.46.0" }}
    batchwright = {{ source = "{ADDRESS}" }}
  }}
}}
"""
STACK = Path(__file__).with_name("aws_stack.tf").read_text()
ALIGN = "aws_batch_job_definition.align"


@pytest.fixture
def workspace(tmp_path, sandbox, served):
    mirror = os.environ.get("BATCHWRIGHT_TEST_AWS_MIRROR")
    if not mirror:
        pytest.fail(
            "Set BATCHWRIGHT_TEST_AWS_MIRROR to the AWS provider's mirror: see docs/internals/providers.md"
        )
    workspace = Workspace(
        tmp_path / "work", sandbox, served, [install(tmp_path / "mirror"), Path(mirror).resolve()]
    )
    workspace.write(STACK, REQUIREMENTS)
    return workspace


@pytest.fixture
def check(workspace, sandbox, capsys):
    """Saves a plan, and returns the hazards that `check` finds in it."""

    def check(**variables):
        workspace.run("plan", "-out=plan", **variables)
        file = workspace.directory / "plan.json"
        file.write_text(workspace.run("show", "-json", "plan"))
        capsys.readouterr()
        status = main(
            ["check", str(file), "--output", "json"], connection={"session": sandbox.session("check")}
        )
        hazards = {(item["rule"], item["address"]) for item in json.loads(capsys.readouterr().out)["hazards"]}
        assert status == (2 if hazards else 0)
        return hazards

    return check


def renamed(stack, but=()):
    """The whole migration: other type names, `moved` blocks, and the same default tags."""
    for kind, name in re.findall(r'resource "aws_batch_(\w+)" "(\w+)"', stack):
        if f"{kind}.{name}" not in but:
            stack = stack.replace(f'"aws_batch_{kind}" "{name}"', f'"batchwright_{kind}" "{name}"')
            stack = stack.replace(f"aws_batch_{kind}.{name}.", f"batchwright_{kind}.{name}.")
            stack += f"moved {{\n from = aws_batch_{kind}.{name}\n to = batchwright_{kind}.{name}\n}}\n"
    return stack + 'provider "batchwright" {\n default_tags { tags = { project = "genomes" } }\n}\n'


def pinned(account, machine):
    text = account.states.describe_state_machine(stateMachineArn=account.machine_arn(machine))["definition"]
    return re.search(r'["/](align(:\d+)?)"', text)[1]


def test_the_schema_is_the_aws_providers(workspace):
    found = json.loads(workspace.run("providers", "schema", "-json"))["provider_schemas"]
    for name, ours in found[ADDRESS]["resource_schemas"].items():
        theirs = found[AWS]["resource_schemas"][name.replace("batchwright_", "aws_batch_")]
        differing = {line.split()[0] for line in set(outline(ours["block"])) ^ set(outline(theirs["block"]))}
        added = {"timeouts", "timeouts.create", "timeouts.update", "timeouts.delete", "physical_name"}
        added |= {"canary", "canary.enabled", "canary.job_definition", "canary.timeout"}
        # Its SDK lets `id` and `tags_all` be set, to no effect.
        assert differing - {"id", "tags_all"} == (added if name.endswith("environment") else set())


def test_the_aws_provider_breaks_revisions_and_misses_templates(workspace, account, sandbox, check):
    workspace.apply(empty_blocks=[1])
    finish = account.start_execution()
    assert check(image="busybox:2", user_data="two") >= {
        ("revision-deregistered", ALIGN),
        ("stale-revision", "aws_sfn_state_machine.by_id"),
        ("template-not-applied", "aws_batch_compute_environment.spot"),
        ("empty-block", "aws_batch_job_definition.report"),
    }
    writes = workspace.writes_of(lambda: workspace.apply("plan"))
    assert finish() == "FAILED"
    assert (list(account.revisions()), pinned(account, "by_id")) == ([2], "align:1")
    assert "UpdateComputeEnvironment" not in writes and sandbox.environments["spot"].template_version == 1
    assert list(account.revisions("report")) == [2]


def test_without_deregistering_the_aws_provider_keeps_every_revision(workspace, account, check):
    workspace.apply(deregister=False)
    finish = account.start_execution()
    assert ("revision-deregistered", ALIGN) not in check(image="busybox:2")
    workspace.apply("plan")
    assert finish() == "SUCCEEDED"
    assert list(account.revisions()) == [1, 2]


def test_the_aws_provider_breaks_environments(workspace, account, sandbox, check):
    workspace.apply()
    job = account.run_job("side", "first")
    assert check(strategy="BEST_FIT", prefixed="BEST_FIT") >= {
        ("environment-under-queue", "aws_batch_compute_environment.spot"),
        ("environment-under-jobs", "aws_batch_compute_environment.prefixed"),
    }
    assert "found existing JobQueue relationship" in workspace.run("apply", "plan", status=1)
    assert account.environments()["spot"]["state"] == "DISABLED"
    assert account.job_status(job) == "FAILED"


def test_after_the_rename_none_of_it_happens(workspace, account, sandbox, check):
    workspace.apply(empty_blocks=[1])
    stack = renamed(STACK)
    workspace.write(stack, REQUIREMENTS)
    # The one write is the cure: the machine that refers to `.id` now gets the name.
    assert workspace.writes_of(workspace.apply) == ["UpdateStateMachine"]
    assert "0 added" in workspace.printed and "0 destroyed" in workspace.printed
    workspace.assert_no_changes()

    briefly = re.sub(r"(  compute_resources {)", r'  timeouts { update = "1s" }\n\1', stack)
    workspace.write(briefly, REQUIREMENTS)
    finish, job = account.start_execution(), account.run_job("side", "first")
    assert check(image="busybox:2", user_data="two", prefixed="BEST_FIT") == set()
    workspace.apply("plan")
    workspace.apply()  # the new version behind `$Latest` shows in the next plan
    assert (pinned(account, "nightly"), pinned(account, "by_id")) == ("align:2", "align")
    assert sandbox.environments[account.members()[0]].template_version == 2
    assert finish() == "SUCCEEDED"
    sandbox.finish_job(job)

    workspace.apply(strategy="BEST_FIT")
    workspace.assert_no_changes()
    serving = [name for queue in account.queues() for name in account.members(queue)]
    assert sorted(account.environments()) == sorted(serving) and len(serving) == 3
    assert all(item["state"] == "ENABLED" for item in account.environments().values())
    assert [list(account.revisions(name)) for name in ("report", "pod")] == [[1], [1]]
    assert (account.job_status(job), sandbox.casualties) == ("SUCCEEDED", [])


def test_a_queue_left_on_the_aws_provider_is_moved_too(workspace, account, sandbox):
    workspace.apply()
    workspace.write(renamed(STACK, but=["job_queue.main"]), REQUIREMENTS)
    workspace.apply(strategy="BEST_FIT")
    (successor,) = account.members()
    assert successor != "spot" and "spot" not in account.environments()
    workspace.assert_no_changes()


@pytest.fixture
def migrated(workspace, capsys):
    """The module in `migrated/`: deployed with the AWS provider, and then moved over by the command."""
    shutil.copytree(Path(__file__).with_name("migrated"), workspace.directory, dirs_exist_ok=True)
    workspace.run("init")
    workspace.apply()
    assert main(["terraform", "migrate", str(workspace.directory), "--yes"]) == 0
    workspace.run("fmt", "-check", "-recursive", "main.tf", "jobs")
    workspace.run("init")
    assert workspace.writes_of(workspace.apply) == []
    assert "0 added, 0 changed, 0 destroyed" in workspace.printed and "Warning" not in workspace.printed
    return workspace


def test_after_migrate_a_template_is_kept_for_as_long_as_a_job_uses_it(migrated, account, sandbox, check):
    module = migrated.directory / "jobs" / "main.tf"
    briefly = '  timeouts { update = "1s" }\n  compute_resources {'
    module.write_text(module.read_text().replace("  compute_resources {", briefly))
    job = account.run_job()
    assert check(boot="two") == {("dependency-deleted", "module.jobs.aws_launch_template.boot")}
    for boot in ("two", "three"):
        printed = migrated.run("apply", "-auto-approve", status=1, boot=boot)
        assert "still has 1 running job, and uses a launch template" in printed
        assert "boot-one" in sandbox.templates

    sandbox.finish_job(job)
    migrated.apply()
    migrated.assert_no_changes()
    assert list(sandbox.templates) == ["boot-three"]
    assert [item["status"] for item in account.environments().values()] == ["VALID"] * 2
    assert (account.job_status(job), sandbox.casualties) == ("SUCCEEDED", [])


def definition(label, name, more=""):
    properties = 'jsonencode({ image = "busybox", vcpus = 1, memory = 512 })'
    arguments = f'name = "{name}"\ntype = "container"\ncontainer_properties = {properties}\n{more}'
    return f'resource "aws_batch_job_definition" "{label}" {{\n{arguments}\n}}\n'


def moves(*pairs):
    return "".join(f"moved {{\nfrom = {source}\nto = {target}\n}}\n" for source, target in pairs)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_copied_modules_own_moves_hold_for_a_state_of_either_provider(
    workspace, tmp_path, sandbox, is_migrated
):
    def release(version, text, inner=""):
        (tmp_path / version / "inner").mkdir(parents=True)
        (tmp_path / version / "main.tf").write_text(REQUIREMENTS.replace("batchwright =", "#") + text)
        (tmp_path / version / "inner/main.tf").write_text(REQUIREMENTS.replace("batchwright =", "#") + inner)
        archive = shutil.make_archive(tmp_path / version, "zip", tmp_path / version)
        workspace.write(f'module "b" {{\n  source = "{archive}"\n}}\n', REQUIREMENTS)
        workspace.run("get")

    def vendor():
        assert main(["terraform", "migrate", str(workspace.directory), "--vendor", "--yes"]) == 0
        workspace.run("init")

    first = "".join(definition(name, name) for name in ("a", "b", "c", "e"))
    first += definition("d", "d", "count = 1") + 'resource "aws_batch_scheduling_policy" "p" { name = "p" }\n'
    release("v1", first)
    if is_migrated:
        vendor()
    workspace.apply()

    second = definition("a2", "a") + definition("b3", "b") + definition("c", "c", "count = 1")
    second += definition("d2", "d", 'for_each = toset(["x"])') + 'module "inner" { source = "./inner" }\n'
    pairs = [("a", "a2"), ("b", "b2"), ("b2", "b3"), ("c", "c[0]"), ("d[0]", 'd2["x"]')]
    second += moves(*([f"aws_batch_job_definition.{end}" for end in pair] for pair in pairs))
    second += moves(("aws_batch_job_definition.e", "module.inner.aws_batch_job_definition.e"))
    second += "removed {\nfrom = aws_batch_scheduling_policy.p\nlifecycle { destroy = false }\n}\n"
    release("v2", second, inner=definition("e", "e"))
    vendor()
    assert workspace.writes_of(workspace.apply) == []
    assert "0 added, 0 changed, 0 destroyed" in workspace.printed
    labels = ("a2", "b3", "c[0]", "d2[x]", "e")
    assert workspace.instances().keys() == {f"batchwright_job_definition.{label}" for label in labels}
    workspace.assert_no_changes()


def test_the_way_back_is_the_one_in_the_manual(migrated, account):
    """After a replacement, so that the names in AWS are no longer the first ones."""
    module = migrated.directory / "jobs" / "main.tf"
    module.write_text(module.read_text().replace("BEST_FIT_PROGRESSIVE", "BEST_FIT").replace("x:1", "x:2"))
    migrated.apply()
    imports = ""
    for address, instance in migrated.instances().items():
        if address.startswith("batchwright_"):
            old = re.sub(r"\[(\w+)]", r'["\1"]', address.replace("batchwright_", "aws_batch_"))
            held = instance["attributes"]
            imports += (
                f'import {{\n to = module.jobs.{old}\n id = "{held.get("physical_name", held["arn"])}"\n}}\n'
            )
    text = re.sub(r"moved {.*?}\n", "", module.read_text(), flags=re.DOTALL)
    removed = "".join(
        f"removed {{\n from = batchwright_{kind}.{name}\n lifecycle {{ destroy = false }}\n}}\n"
        for kind, name in re.findall(r'resource "batchwright_(\w+)" "(\w+)"', text)
    )
    text = text.replace("batchwright_", "aws_batch_")
    text = text.replace("_name = launch_template.value.name", "_id = launch_template.value.id")
    text = "ignore_changes = [name, name_prefix]".join(text.rsplit("create_before_destroy = true", 1))
    module.write_text(text + removed)
    (migrated.directory / "imports.tf").write_text(imports)
    environments = set(account.environments())

    assert set(migrated.writes_of(migrated.apply)) == {"UntagResource"}
    migrated.assert_no_changes()
    assert set(account.environments()) == environments and list(account.revisions()) == [1, 2]
    assert not any(address.startswith("batchwright_") for address in migrated.instances())
