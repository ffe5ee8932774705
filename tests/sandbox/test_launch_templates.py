import pytest

from tests.sandbox.support import EC2, encoded, refused


def versions(aws, *asked):
    reply = aws.ec2.describe_launch_template_versions(LaunchTemplateName="worker", Versions=list(asked))
    return reply["LaunchTemplateVersions"]


def numbers(aws, *asked):
    return [version["VersionNumber"] for version in versions(aws, *asked)]


def test_a_new_version_is_latest_but_not_default_and_inherits_only_on_request(aws):
    aws.create_template({"ImageId": "ami-1", "SecurityGroupIds": []})
    aws.add_version()
    aws.add_version(SourceVersion="1")
    assert (numbers(aws), numbers(aws, "$Latest"), numbers(aws, "$Default")) == ([3, 2, 1], [3], [1])
    fields = [list(version["LaunchTemplateData"]) for version in versions(aws)]
    assert fields == [["ImageId", "UserData"], ["UserData"], ["ImageId"]]


def test_only_a_client_token_makes_a_repeat_harmless(aws):
    aws.create_template()
    assert [aws.add_version(), aws.add_version()] == [2, 3]
    assert [aws.add_version(ClientToken="t"), aws.add_version(ClientToken="t")] == [4, 4]
    with refused("IdempotentParameterMismatch"):
        aws.add_version("other", ClientToken="t")


def test_the_default_version_stays_and_numbers_are_not_reused(aws):
    aws.create_template()
    aws.add_version()
    reply = aws.ec2.delete_launch_template_versions(LaunchTemplateName="worker", Versions=["1", "2", "9"])
    assert [one["VersionNumber"] for one in reply["UnsuccessfullyDeletedLaunchTemplateVersions"]] == [1, 9]
    assert aws.add_version() == 3


def test_deleting_a_version_in_use_may_break_the_environment(aws, switch):
    aws.restart(template_in_use_can_be_deleted=switch)
    aws.create_template()
    aws.add_version()
    aws.create_environment(
        resources=EC2 | {"launchTemplate": {"launchTemplateName": "worker", "version": "2"}}
    )
    aws.ec2.delete_launch_template_versions(LaunchTemplateName="worker", Versions=["2"])
    assert (numbers(aws), aws.environment()["status"]) == (([1], "INVALID") if switch else ([2, 1], "VALID"))


def test_what_is_missing_is_an_error_unless_filtered_for(aws):
    with refused("InvalidLaunchTemplateName.NotFoundException"):
        aws.ec2.describe_launch_templates(LaunchTemplateNames=["worker"])
    by_name = [{"Name": "launch-template-name", "Values": ["work*"]}]
    assert aws.ec2.describe_launch_templates(Filters=by_name)["LaunchTemplates"] == []
    aws.create_template()
    assert len(aws.ec2.describe_launch_templates(Filters=by_name)["LaunchTemplates"]) == 1
    with refused("InvalidLaunchTemplateId.VersionNotFound"):
        numbers(aws, "2")
    with refused("InvalidLaunchTemplateName.AlreadyExistsException"):
        aws.create_template()


@pytest.mark.parametrize("text", ["#!/bin/bash", encoded("x" * 16385)])
def test_user_data_must_be_short_base64(aws, text):
    with refused("InvalidUserData.Malformed"):
        aws.create_template({"UserData": text})


def test_tags(aws):
    tags = [{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}]
    template = aws.create_template(TagSpecifications=[{"ResourceType": "launch-template", "Tags": tags}])
    aws.create_template(name="untagged")
    aws.ec2.create_tags(Resources=[template], Tags=[{"Key": "c", "Value": "3"}])
    aws.ec2.delete_tags(Resources=[template], Tags=[{"Key": "a"}, {"Key": "b", "Value": "other"}])
    found = aws.ec2.describe_tags(Filters=[{"Name": "resource-id", "Values": [template]}])["Tags"]
    assert [tag["Key"] for tag in found] == ["b", "c"]
    (tagged,) = aws.ec2.describe_launch_templates(Filters=[{"Name": "tag:c", "Values": ["3"]}])[
        "LaunchTemplates"
    ]
    assert tagged["LaunchTemplateId"] == template
