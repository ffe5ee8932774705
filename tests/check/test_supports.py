"""What is deleted from under running work, and the findings that are about Batchwright's own resources."""

import pytest

from tests import world as stack
from tests.check.plans import (
    DEFINITION,
    ENVIRONMENT,
    TEMPLATE,
    change,
    definition,
    delete,
    environment,
    new_user_data,
    plan,
    same,
    template,
)

OURS = "batchwright_compute_environment.spot"
GROUP = delete("aws_security_group.jobs", {"id": "sg-1", "name": "jobs"})
PROFILE = same("aws_iam_instance_profile.ecs", {"name": "ecsInstanceRole", "role": "instances"})
ROLE = delete("aws_iam_role.instances", {"name": "instances"})


@pytest.mark.parametrize("address", [ENVIRONMENT, OURS])
@pytest.mark.parametrize("deleted", [GROUP, ROLE, delete(TEMPLATE, template())], ids=lambda one: one["type"])
def test_what_a_busy_or_draining_environment_uses(world, online, address, deleted):
    world.apply(stack.pipeline())
    document = plan(same(address, environment(resources={"launch_template": []})), PROFILE, deleted)
    hazard = ("dependency-deleted", deleted["address"])
    assert hazard not in online(document).hazards
    job = world.submit()
    assert online(document).finding("dependency-deleted")["atRisk"] == [f"running job work ({job})"]
    replaced = stack.pipeline()
    replaced["computeEnvironments"]["spot"] = stack.environment(
        resources={"securityGroupIds": ["sg-2"], "instanceRole": "other"}
    )
    world.apply(replaced)
    assert hazard in online(document).hazards


def test_a_running_jobs_role(world, online):
    """Its revision is neither the plan's nor active."""
    world.apply(stack.pipeline())
    with_role = stack.definition(container={"jobRoleArn": "arn:aws:iam::123456789012:role/instances"})
    world.batch.register_job_definition(jobDefinitionName="align", **with_role)
    document = plan(same(DEFINITION, definition(revision=3)), ROLE)
    assert online(document).is_silent
    world.submit()
    world.batch.deregister_job_definition(jobDefinition="align:2")
    assert online(document).hazards == [("dependency-deleted", ROLE["address"])]


def test_our_environment_without_a_version_stays_behind(offline):
    ours = same(OURS, environment(version=None))
    assert offline(plan(ours, new_user_data())).hazards == [("template-not-applied", OURS)]
    assert offline(plan(ours, new_user_data(update_default_version=True))).is_silent


def test_lowering_desired_vcpus_is_refused(offline):
    scaled = environment(resources={"desired_vcpus": 4})
    assert offline(plan(change(ENVIRONMENT, ["update"], scaled, environment()))).hazards == [
        ("update-refused", ENVIRONMENT)
    ]
    assert offline(plan(change(ENVIRONMENT, ["update"], environment(), scaled))).is_silent
