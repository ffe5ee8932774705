"""Taking resources over from a CloudFormation stack."""

import json

import pytest

from tests.cloudformation import PHYSICAL_IDS, resource, template
from tests.operations.support import assert_adopts_with_tags_alone
from tests.operations.test_adoption import refusal
from tests.operations.test_iam_policy import assert_allowed
from tests.world import about_aws, definition, pipeline


@pytest.fixture
def theirs(world, cloudformation):
    """With none of CloudFormation's tags, which environments and templates never get (CF16)."""
    world.apply(pipeline())
    world.deployment().release(everything=True)
    world.batch.register_job_definition(jobDefinitionName="unrelated", **definition())
    cloudformation.deploy(
        "inner", template(), {**PHYSICAL_IDS, "Worker": world.sandbox.templates["worker"].id}
    )
    cloudformation.deploy(
        "app", {"Resources": {"Jobs": resource("CloudFormation::Stack")}}, {"Jobs": "inner"}
    )


def test_import_prints_the_stack_s_resources_and_the_handover(world, cli, theirs, cloudformation):
    ran = cli("import", "--stack", "pipeline", "--from-cloudformation", "app")
    assert (ran.status, ran.writes) == (0, []) and "unrelated" not in ran.out
    steps = ("DeletionPolicy: Retain", "Jobs.Spot", "Jobs.Group", "PolicyAction: Retain", "apply --adopt")
    assert sorted(steps, key=ran.err.index) == list(steps)
    assert_allowed(world, lambda: world.deployment().import_stack("s", cloudformation="app"), "import")

    cloudformation.stacks.clear()
    world.file.write_text(ran.out)
    plan = world.plan(adopt=True)
    assert ([change.action for change in plan.changes], about_aws(plan)) == (["adopt"] * 5, [])


def test_a_logical_id_brings_along_what_it_links_to(world, theirs):
    imported = world.deployment().import_stack("s", ["Jobs.Main"], cloudformation="app")
    assert imported.addresses == ("launchTemplates.worker", "computeEnvironments.spot", "jobQueues.main")
    assert "Jobs.Align" not in imported.handover


def retain(cloudformation):
    for retained in cloudformation.stacks["inner"][2]:
        retained["ResourceStatus"] = "DELETE_SKIPPED"


def test_adopt_is_refused_until_cloudformation_has_let_go(world, theirs, cloudformation):
    said = refusal(world, pipeline())
    assert "stack inner manages" in said and "--from-cloudformation inner" in said
    assert all(name in said for name in ("worker", "spot", "main", "align", "nightly"))
    assert "stack inner manages jobDefinitions.align." in refusal(world, targets=["jobDefinitions.align"])
    retain(cloudformation)
    assert_adopts_with_tags_alone(world, 5)


def test_a_stack_too_large_to_be_described_whole_is_listed(world, theirs, cloudformation):
    resources = cloudformation.stacks["inner"][2]
    resources[:0] = [{**resources[0], "PhysicalResourceId": f"sg-{number}0"} for number in range(100)]
    assert "computeEnvironments.spot" in refusal(world, pipeline())
    retain(cloudformation)
    assert_allowed(world, lambda: world.plan(adopt=True), "plan")


def test_adopt_is_refused_if_cloudformation_cannot_be_asked(world, theirs):
    world.sandbox.deny("cloudformation:*")
    said = refusal(world, pipeline())
    assert said.count("not known whether") == 1 and "DescribeStackResources" in said


@pytest.mark.parametrize(
    "text",
    [json.dumps(template()), "Resources:\n  A:\n    Type: AWS::Batch::JobQueue\n    Condition: !Ref B\n"],
)
def test_a_template_given_as_a_stack_file_gets_one_message(world, cli, text):
    world.file.write_text(text)
    ran = cli("validate")
    assert (ran.status, ran.err.count("error:")) == (1, 1) and "is a CloudFormation template" in ran.err
