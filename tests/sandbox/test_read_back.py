"""The switch that makes any kind read back differently from how it is stored."""

from dataclasses import replace

import botocore.session
import pytest

from batchwright.sandbox import ReadBack, serve
from tests.sandbox.support import chain, container, wait

DISKS = [{"DeviceName": "a", "Ebs": {"VolumeSize": 9}}, {"DeviceName": "b", "Ebs": {"Throughput": 500}}]
THROUGHPUT = ReadBack("launchTemplates", "BlockDeviceMappings[].Ebs.Throughput", 125)


def surprise(aws, *read_back):
    aws.sandbox.switches = replace(aws.sandbox.switches, read_back=read_back)


def template_data(ec2):
    reply = ec2.describe_launch_template_versions(LaunchTemplateName="worker")
    return reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]


def test_every_kind_gains_a_field_and_nothing_is_stored(aws):
    aws.stack()
    aws.create_template()
    policy = aws.batch.create_scheduling_policy(name="fair")["arn"]
    machine = aws.create_machine(chain(wait(1)))

    def read():
        return [
            template_data(aws.ec2).get("EbsOptimized"),
            aws.environment()["computeResources"].get("bidPercentage"),
            aws.batch.describe_job_queues()["jobQueues"][0].get("jobQueueType"),
            aws.batch.describe_scheduling_policies(arns=[policy])["schedulingPolicies"][0]["tags"].get("a"),
            aws.definition("job:1")["containerProperties"].get("user"),
            aws.states.describe_state_machine(stateMachineArn=machine).get("label"),
        ]

    surprise(
        aws,
        ReadBack("launchTemplates", "EbsOptimized", False),
        ReadBack("computeEnvironments", "computeResources.bidPercentage", 100),
        ReadBack("jobQueues", "jobQueueType", "ECS"),
        ReadBack("schedulingPolicies", "tags.a", "b"),
        ReadBack("jobDefinitions", "containerProperties.user", "root"),
        ReadBack("stateMachines", "label", "new"),
    )
    assert read() == [False, 100, "ECS", "b", "root", "new"]
    surprise(aws)
    assert read() == [None] * 6


def test_a_constant_fills_only_gaps_in_blocks_that_exist(aws):
    aws.create_template({"BlockDeviceMappings": [*DISKS, {"DeviceName": "c"}]})
    surprise(aws, THROUGHPUT, ReadBack("launchTemplates", "MetadataOptions.State", "applied"))
    first = {"DeviceName": "a", "Ebs": {"VolumeSize": 9, "Throughput": 125}}
    assert template_data(aws.ec2) == {"BlockDeviceMappings": [first, DISKS[1], {"DeviceName": "c"}]}


def test_a_function_reshapes_adds_or_drops(aws):
    aws.register(containerProperties=container("a", "b", user="me"))
    surprise(
        aws,
        ReadBack("jobDefinitions", "containerProperties.command", lambda words: words.reverse() or words),
        ReadBack("jobDefinitions", "containerProperties.user", lambda _: None),
        ReadBack("jobDefinitions", "schedulingPriority", lambda stored: stored or 0),
    )
    for _ in range(2):
        read = aws.definition("job:1")
        assert (read["containerProperties"]["command"], read["schedulingPriority"]) == (["b", "a"], 0)
        assert "user" not in read["containerProperties"]
    assert aws.sandbox.revisions["job:1"].body["containerProperties"]["command"] == ["a", "b"]


def test_it_shows_over_the_wire(aws):
    aws.create_template({"BlockDeviceMappings": DISKS})
    surprise(aws, THROUGHPUT)
    with serve(aws.sandbox) as served:
        ec2 = botocore.session.Session().create_client("ec2", endpoint_url=served.url)
        assert template_data(ec2)["BlockDeviceMappings"][0]["Ebs"]["Throughput"] == 125


@pytest.mark.parametrize(
    ("kind", "path", "value", "text"),
    [
        ("queues", "priority", 1, "Use one of launchTemplates, "),
        ("jobQueues", "priorty", 1, "Did you mean priority"),
        ("jobQueues", "priority.more", 1, "no field 'more'"),
        ("jobQueues", "computeEnvironmentOrder.order", 1, "is a list"),
        ("jobQueues", "priority[].order", 1, "not a list"),
        ("jobQueues", "computeEnvironmentOrder[]", 1, "ends at a field"),
        ("jobQueues", "", 1, "ends at a field"),
        ("jobQueues", "priority", "high", "does not fit"),
    ],
)
def test_what_aws_could_not_return_is_an_error(kind, path, value, text):
    with pytest.raises(ValueError, match=text):
        ReadBack(kind, path, value)


def test_any_switch_can_change_on_a_running_sandbox(aws):
    aws.create_environment("first")
    aws.sandbox.switches = replace(aws.sandbox.switches, settle_seconds=60)
    aws.create_environment("second")
    assert [one.status for one in aws.sandbox.environments.values()] == ["VALID", "CREATING"]
