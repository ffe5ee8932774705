"""Which AMI an environment's instances boot (CE22, CE31)."""

from dataclasses import replace

import pytest

from tests.sandbox.support import EC2, FARGATE

FLAG = {"updateToLatestImageVersion": True}


def version(number):
    return {"launchTemplate": {"launchTemplateName": "worker", "version": str(number)}}


def on_template(aws, *images):
    """An environment on version 1 of a template that has a version for each image, None being no image."""
    first, *others = ({"ImageId": image} if image else {"EbsOptimized": True} for image in images)
    aws.create_template(first)
    for data in others:
        aws.ec2.create_launch_template_version(LaunchTemplateName="worker", LaunchTemplateData=data)
    aws.create_environment(resources=EC2 | version(1))


def image(aws, **update):
    if update:
        aws.update_environment(computeResources=update)
    return aws.sandbox.environments["pool"].image.id


@pytest.mark.parametrize("removal", [version(2), {"launchTemplate": {"launchTemplateId": ""}}])
def test_a_templates_image_outlives_its_removal_until_the_flag_is_sent(aws, removal, switch):
    aws.restart(template_image_needs_update_flag=switch)
    on_template(aws, "ami-1", None)
    assert image(aws, **removal) == "ami-1"
    assert image(aws, **FLAG) == "ami-ECS_AL2023-1"


@pytest.mark.parametrize("first", ["ami-1", None])
def test_a_templates_new_image_may_need_the_flag(aws, first, switch):
    aws.restart(template_image_needs_update_flag=switch)
    on_template(aws, first, "ami-2")
    before = image(aws)
    assert image(aws, **version(2)) == (before if switch else "ami-2")
    assert image(aws, **version(2), **FLAG) == "ami-2"


def test_a_later_image_id_does_not_displace_the_templates(aws):
    on_template(aws, "ami-1", None)
    assert image(aws, imageId="ami-own", **FLAG) == "ami-1"
    assert image(aws, **version(2), **FLAG) == "ami-own"


def test_an_environments_own_image_changes_without_the_flag(aws):
    aws.create_environment(resources=EC2 | {"imageId": "ami-1"})
    assert image(aws, imageId="ami-2") == "ami-2"
    assert image(aws, ec2Configuration=[{"imageType": "ECS_AL2023", "imageIdOverride": "ami-3"}]) == "ami-3"
    assert image(aws, imageId="", ec2Configuration=[{"imageType": "ECS_AL2023"}]) == "ami-ECS_AL2023-1"


def test_batchs_image_changes_only_with_the_flag_or_the_type(aws, sandbox):
    aws.create_environment()
    sandbox.release_batch_images()
    assert image(aws, instanceTypes=["c6i"]) == "ami-ECS_AL2023-1"
    assert image(aws, **FLAG) == "ami-ECS_AL2023-2"
    assert image(aws, ec2Configuration=[{"imageType": "ECS_AL2023_NVIDIA"}]) == "ami-ECS_AL2023_NVIDIA-2"


def test_an_old_environment_keeps_the_default_of_its_day(aws, sandbox):
    aws.restart(amazon_linux_2_is_default=True)
    aws.create_environment()
    sandbox.switches = replace(sandbox.switches, amazon_linux_2_is_default=False)
    aws.update_environment(computeResources={"instanceTypes": ["c6i"], **FLAG})
    aws.create_environment("new")
    aws.create_environment("gpu", EC2 | {"instanceTypes": ["g5", "p4d.24xlarge"]})
    aws.create_environment("serverless", FARGATE)
    for name, image_type in {"pool": "ECS_AL2", "new": "ECS_AL2023", "gpu": "ECS_AL2023_NVIDIA"}.items():
        assert aws.environment(name)["computeResources"]["ec2Configuration"] == [{"imageType": image_type}]
        assert sandbox.environments[name].image.image_type == image_type
    assert sandbox.environments["serverless"].image is None
