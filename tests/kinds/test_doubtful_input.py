"""Input that AWS may well accept is deployed, and the plan after it is empty."""

import json

import pytest

from batchwright import BatchwrightError
from batchwright.foreign.dialects.arguments import PULUMI, TERRAFORM
from batchwright.model.values import Kind
from tests.world import ROLE, definition, environment, fargate, queue

SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbCdEf"


def test_a_guess_only_warns(world):
    container = {
        "environment": [{"name": "AWS_BATCH_STAGE", "value": "1"}],
        "executionRoleArn": "arn:aws:iam::123456789012:role/YOUR_ROLE",
        "secrets": [{"name": "KEY", "valueFrom": f"{SECRET}:api key::"}] * 2,
        "volumes": [{"name": "scratch"}] * 2,
        "mountPoints": [{"sourceVolume": "other", "containerPath": "/x"}],
    }
    order = [{"order": -1, "computeEnvironment": "pool"}]
    stack = {
        "stack": "s",
        "computeEnvironments": {"pool": environment(resources={"instanceRole": ROLE})},
        "jobQueues": {"REPLACE_ME": queue(computeEnvironmentOrder=order)},
        "jobDefinitions": {"align": definition(container=container)},
    }
    assert len(world.deployment(stack).validate()) == 10
    world.apply()
    world.assert_converged()


def with_environments(names, **settings):
    environments = {name: environment(resources=settings if name == "a" else None) for name in "abcd"}
    return {"stack": "s", "computeEnvironments": environments, "jobQueues": {"main": queue(*names)}}


@pytest.mark.parametrize("first", ["abcd", "abc"])
def test_a_fourth_environment_where_the_quota_was_raised(make_world, first):
    world = make_world(max_environments_per_queue=4)
    world.apply(with_environments(first))
    world.apply(with_environments("abcd"))
    assert world.members() == list("abcd")
    world.apply(with_environments("abcd", allocationStrategy="BEST_FIT"), wait=600)
    assert [name[0] for name in world.members()] == list("abcd")
    assert world.members()[0] != "a"
    world.assert_converged()


def test_a_fourth_environment_is_left_for_aws_to_refuse(world):
    world.apply(with_environments("abc"))
    result = world.try_apply(with_environments("abcd"))
    assert "at most 3" in str(result.failures[0])
    assert world.members() == list("abc")


def managed_instances(*options):
    def one(option):
        network = {"subnets": ["subnet-1"], "securityGroups": ["sg-1"]}
        template = {
            "ec2InstanceProfileArn": ROLE,
            "networkConfiguration": network,
            "capacityOptionType": option,
        }
        provider = {"infrastructureRoleArn": ROLE, "instanceLaunchTemplate": template}
        resources = {"type": "ECS_MANAGED_INSTANCES", "maxvCpus": 4, "managedInstancesProvider": provider}
        return {"computeResources": resources}

    environments = {f"e{number}": one(option) for number, option in enumerate(options)}
    return {"stack": "s", "computeEnvironments": environments, "jobQueues": {"main": queue(*environments)}}


@pytest.mark.parametrize("on_demand", ["ON_DEMAND", None])
def test_on_managed_instances_spot_comes_last(world, on_demand):
    assert not world.deployment(managed_instances(on_demand, "SPOT", "SPOT")).validate()
    stack = managed_instances("SPOT", on_demand)
    with pytest.raises(BatchwrightError, match=r"Spot environment cannot come before .* order above 2"):
        world.deployment(stack).validate()
    stack["jobQueues"]["main"]["computeEnvironmentOrder"][0]["order"] = 3  # the number counts, not the place
    assert not world.deployment(stack).validate()
    stack["computeEnvironments"]["e0"] = fargate()
    with pytest.raises(BatchwrightError, match="cannot mix Fargate and Managed Instances"):
        world.deployment(stack).validate()


def with_names(empty):
    def names(*keys):
        return {} if empty is None else dict.fromkeys(keys, empty)

    resources = {
        **names("ec2KeyPair", "imageId", "placementGroup", "spotIamFleetRole"),
        "securityGroupIds": ["sg-1", empty],
        "launchTemplate": {"launchTemplateName": "worker", **names("launchTemplateId", "version")},
        "ec2Configuration": [{"imageType": "ECS_AL2023", **names("imageIdOverride")}],
    }
    container = {
        **names("jobRoleArn", "executionRoleArn"),
        "repositoryCredentials": names("credentialsParameter"),
    }
    data = {"ebsOptimized": True, **names("keyName", "imageId"), "iamInstanceProfile": names("arn", "name")}
    machine = {
        "roleArn": ROLE,
        "definition": {"StartAt": "a", "States": {"a": {"Type": "Succeed"}}},
        "encryptionConfiguration": {"type": "AWS_OWNED_KEY", **names("kmsKeyId")},
    }
    return {
        "stack": "s",
        "vars": {"none": ""},
        "launchTemplates": {"worker": {"launchTemplateData": data}},
        "computeEnvironments": {"pool": environment(resources=resources, **names("serviceRole"))},
        "jobQueues": {"main": queue("pool", **names("schedulingPolicyArn", "jobQueueName"))},
        "jobDefinitions": {"align": definition(container=container)},
        "stateMachines": {"nightly": machine},
    }


@pytest.mark.parametrize("empty", ["", " ", "${{ vars.none }}"])
def test_an_empty_optional_name_is_unset(world, empty):
    assert world.deployment(with_names(empty)).render() == world.deployment(with_names(None)).render()
    world.apply(with_names(empty))
    world.assert_converged()


def test_an_empty_name_that_aws_holds_is_no_difference(world):
    held = definition(container={"jobRoleArn": ""})
    world.batch.register_job_definition(jobDefinitionName="align", **held)
    world.apply({"stack": "s", "jobDefinitions": {"align": held}}, adopt=True)
    assert world.active() == [1]


def test_an_empty_required_name_is_an_error(world):
    container = {"secrets": [{"name": "KEY", "valueFrom": ""}]}
    with pytest.raises(BatchwrightError, match="valueFrom is empty"):
        world.plan({"stack": "s", "jobDefinitions": {"align": definition(container=container)}})


@pytest.mark.parametrize(
    ("dialect", "key"), [(TERRAFORM, "container_properties"), (PULUMI, "containerProperties")]
)
def test_the_providers_read_an_empty_name_as_unset(dialect, key):
    given = dialect.read(Kind.JOB_DEFINITION, {key: json.dumps({"image": "a", "jobRoleArn": ""})})
    assert given.request == {"containerProperties": {"image": "a"}}


def test_text_is_read_as_a_number_only_where_the_language_takes_one(world):
    def machine(spell):
        rule = {"Not": {"Variable": "$.n", "NumericEquals": spell(1.5)}, "Next": "wait"}
        wait = {"Type": "Wait", "Seconds": spell(30), "Next": "data"}
        data = {"Type": "Pass", "Result": {"Seconds": "30", "End": "true"}, "End": spell(True)}
        states = {"if": {"Type": "Choice", "Choices": [rule], "Default": "data"}, "wait": wait, "data": data}
        branch = {"StartAt": "if", "States": states}
        retry = [{"ErrorEquals": ["States.ALL"], "MaxAttempts": spell(2)}]
        both = {"Type": "Parallel", "Branches": [branch], "Retry": retry, "End": True}
        return {"StartAt": "both", "TimeoutSeconds": spell(60), "States": {"both": both}}

    world.apply(
        {"stack": "s", "stateMachines": {"nightly": {"roleArn": ROLE, "definition": machine(json.dumps)}}}
    )
    assert json.loads(world.machine_text()) == machine(lambda value: value)
    world.assert_converged()
