from contextlib import nullcontext

import pytest

from batchwright.sandbox import CasualtyCause
from tests.sandbox.support import EC2, FARGATE, ROLE, encoded, refused, without

SERVICE_LINKED = "arn:aws:iam::123456789012:role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch"
EKS = {"eksClusterArn": "arn:aws:eks:us-east-1:123456789012:cluster/k", "kubernetesNamespace": "batch"}
WORKER = {"launchTemplateName": "worker"}
NEW_TYPES = {"instanceTypes": ["c6i"]}


def refused_if(condition, text):
    return refused(text) if condition else nullcontext()


def delete(aws):
    aws.batch.delete_compute_environment(computeEnvironment="pool")


def test_ec2_and_fargate_read_back_as_aws_records_show(aws):
    template = {"launchTemplateId": aws.create_template()}
    sent = without(EC2, "allocationStrategy") | {"launchTemplate": template}
    aws.create_environment(resources=sent)
    described = aws.environment()
    assert without(described, "uuid", "ecsClusterArn") == {
        "computeEnvironmentName": "pool",
        "computeEnvironmentArn": "arn:aws:batch:us-east-1:123456789012:compute-environment/pool",
        "type": "MANAGED",
        "state": "ENABLED",
        "status": "VALID",
        "statusReason": "ComputeEnvironment Healthy",
        "tags": {},
        "serviceRole": SERVICE_LINKED,
        "containerOrchestrationType": "ECS",
        "computeResources": sent
        | {
            "desiredvCpus": 0,
            "tags": {},
            "ec2Configuration": [{"imageType": "ECS_AL2023"}],
            "launchTemplate": template | {"overrides": []},
        },
    }
    aws.create_environment("fargate", FARGATE)
    added = {"instanceTypes": [], "ec2Configuration": [], "tags": {}}
    assert aws.environment("fargate")["computeResources"] == FARGATE | added


def test_it_takes_one_change_at_a_time(aws):
    aws.create_environment(settle=0)
    assert aws.environment()["status"] == "CREATING"
    with refused("is being modified"):
        aws.update_environment(state="DISABLED")
    aws.advance(1)
    first_uuid = aws.environment()["uuid"]
    with refused("Cannot delete an enabled compute environment"):
        delete(aws)
    aws.update_environment(state="DISABLED", settle=0)
    changing = aws.environment()
    assert (changing["state"], changing["status"]) == ("DISABLED", "UPDATING")
    assert changing["statusReason"] == "ComputeEnvironment Healthy"
    with refused("Cannot delete, resource is being modified"):
        delete(aws)
    aws.advance(1)
    delete(aws)
    assert aws.environment()["status"] == "DELETING"
    with refused("Object already exists"):
        aws.create_environment()
    aws.advance(1)
    assert aws.environment() is None
    aws.create_environment()
    assert aws.environment()["uuid"] != first_uuid


def test_a_deleted_environment_may_linger_without_holding_its_name(aws, switch):
    aws.restart(deleted_lingers_seconds=60, deleting_absent_is_error=switch)
    aws.create_environment()
    aws.update_environment(state="DISABLED")
    delete(aws)
    aws.advance(1)
    assert aws.environment()["status"] == "DELETED"
    with refused_if(switch, "does not exist"):
        delete(aws)
    aws.create_environment(settle=120)
    assert aws.environment()["status"] == "VALID"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"state": "DISABLED"}, "ENABLED state"),
        ({"resources": without(EC2, "subnets")}, "Resource subnets are required."),
        ({"resources": without(EC2, "securityGroupIds")}, "securityGroupIds"),
        ({"resources": without(EC2, "instanceRole")}, "instanceRole"),
        ({"resources": without(EC2, "minvCpus")}, "minvCpus"),
        ({"resources": EC2 | {"instanceTypes": ["g4dn", "c7gn.large"]}}, "same architecture"),
        ({"resources": without(EC2, "allocationStrategy") | {"type": "SPOT"}}, "spotIamFleetRole"),
        ({"resources": without(EC2, "allocationStrategy"), "eksConfiguration": EKS}, "required for EKS"),
        ({"resources": FARGATE | {"minvCpus": 0}}, "minvCpus is not applicable for Fargate"),
        ({"resources": EC2 | {"launchTemplate": WORKER | {"launchTemplateId": "lt-1"}}}, "not both"),
        (
            {"resources": EC2 | {"launchTemplate": {"overrides": [{"targetInstanceTypes": ["r6i"]}]}}},
            "not among",
        ),
    ],
)
def test_create_refuses(aws, request_, message):
    with refused(message, "ClientException"):
        aws.create_environment(**request_)


def test_amazon_linux_2_may_be_blocked(aws, switch):
    aws.restart(amazon_linux_2_blocked=switch)
    with refused_if(switch, "Amazon Linux 2"):
        aws.create_environment(resources=EC2 | {"ec2Configuration": [{"imageType": "ECS_AL2"}]})


def test_quotas(aws):
    aws.restart(max_environments=2, max_environments_per_eks_cluster=1)
    aws.create_environment("a", eksConfiguration=EKS)
    with refused("per EKS cluster"):
        aws.create_environment("b", eksConfiguration=EKS)
    aws.create_environment("b")
    with refused("Maximum number of compute environments"):
        aws.create_environment("c")


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"resources": EC2 | {"launchTemplate": WORKER}}, "UserData is not MIME multipart format"),
        ({"resources": EC2 | {"launchTemplate": WORKER | {"version": "7"}}}, "version 7 does not exist"),
        ({"serviceRole": "AWSServiceRoleForBatch"}, "sts:AssumeRole"),
        ({"serviceRole": "not a role"}, "sts:AssumeRole"),
    ],
)
def test_create_succeeds_and_then_it_is_invalid(aws, request_, reason):
    aws.create_template({"UserData": encoded("#!/bin/bash")})
    aws.create_environment(**request_)
    described = aws.environment()
    assert described["status"] == "INVALID"
    assert described["statusReason"].startswith("CLIENT_ERROR - ") and reason in described["statusReason"]
    assert not described.keys() & {"uuid", "ecsClusterArn"}


def test_an_invalid_environment_stays_so_until_repaired(aws, sandbox):
    sandbox.invalidate_next_environment()
    aws.create_environment()
    aws.update_environment(state="DISABLED")
    assert aws.environment()["status"] == "INVALID"
    aws.update_environment(computeResources=NEW_TYPES)
    assert aws.environment()["status"] == "VALID"


def test_a_lost_role_blocks_deletion_until_it_is_replaced(aws, sandbox):
    aws.create_environment(serviceRole=ROLE)
    sandbox.invalidate_environment("pool", undeletable=True)
    aws.update_environment(state="DISABLED")
    delete(aws)
    aws.advance(1)
    assert aws.environment()["status"] == "INVALID"
    aws.update_environment(serviceRole=f"{ROLE}-2")
    delete(aws)
    aws.advance(1)
    assert aws.environment() is None


@pytest.mark.parametrize(
    ("resources", "update", "message"),
    [
        (EC2, {"updatePolicy": {"terminateJobsOnUpdate": True}}, "One of [state"),
        (EC2, {"computeResources": {}}, "At least one compute-resources attribute"),
        (EC2, {"computeResources": {"allocationStrategy": "BEST_FIT"}}, "can be updated only for"),
        (EC2, {"computeResources": {"type": "FARGATE"}}, "between EC2 and SPOT"),
        (EC2, {"serviceRole": ROLE}, "Service Linked Role"),
        (EC2 | {"desiredvCpus": 4}, {"computeResources": {"maxvCpus": 2}}, "desiredvCpus must be between"),
        (without(EC2, "allocationStrategy"), {"computeResources": {"subnets": ["subnet-a"]}}, "only for"),
        (FARGATE, {"computeResources": {"type": "FARGATE"}}, "can't be updated for Fargate"),
        (FARGATE, {"computeResources": {"minvCpus": 0}}, "minvCpus is not applicable for Fargate"),
    ],
)
def test_update_refuses(aws, resources, update, message):
    aws.create_environment(resources=resources)
    before = aws.environment()
    with refused(message):
        aws.update_environment(**update)
    assert aws.environment() == before


def test_an_update_is_a_patch_in_which_empty_values_clear(aws):
    aws.create_template()
    aws.create_environment(resources=EC2 | {"ec2KeyPair": "k", "imageId": "ami-1", "launchTemplate": WORKER})
    aws.update_environment(
        computeResources={"ec2KeyPair": "", "launchTemplate": {"launchTemplateId": ""}, "minvCpus": 2}
    )
    resources = aws.environment()["computeResources"]
    assert (resources["imageId"], resources["desiredvCpus"]) == ("ami-1", 2)
    assert not resources.keys() & {"ec2KeyPair", "launchTemplate"}
    aws.create_environment("fargate", FARGATE)
    aws.update_environment("fargate", computeResources={"subnets": [], "securityGroupIds": ["sg-b"]})
    assert aws.environment("fargate")["computeResources"]["subnets"] == ["subnet-a"]


def test_any_infrastructure_update_resolves_latest_again(aws, sandbox):
    aws.create_template()
    aws.create_environment(resources=EC2 | {"launchTemplate": WORKER | {"version": "$Latest"}})
    aws.add_version()
    aws.update_environment(computeResources=NEW_TYPES)
    assert sandbox.environments["pool"].template_version == 2
    assert aws.environment()["computeResources"]["launchTemplate"]["version"] == "$Latest"


def test_overrides_go_when_left_out(aws, switch):
    aws.restart(omitted_template_drops_overrides=switch)
    aws.create_template()
    overrides = [WORKER | {"targetInstanceTypes": ["m6i.large"]}]
    aws.create_environment(resources=EC2 | {"launchTemplate": WORKER | {"overrides": overrides}})
    aws.update_environment(computeResources={"ec2KeyPair": "k"})
    assert aws.environment()["computeResources"]["launchTemplate"]["overrides"] == (
        [] if switch else overrides
    )
    aws.update_environment(computeResources={"launchTemplate": WORKER})
    assert aws.environment()["computeResources"]["launchTemplate"]["overrides"] == []


def test_the_update_policy_decides_what_happens_to_running_jobs(aws):
    aws.stack()
    patient = aws.submit()
    aws.update_environment(
        computeResources=NEW_TYPES, updatePolicy={"jobExecutionTimeoutMinutes": 61}, settle=7200
    )
    assert aws.status(patient) == "SUCCEEDED"
    retried = aws.submit(retryStrategy={"attempts": 2})
    aws.update_environment(computeResources={"ec2KeyPair": "k"}, updatePolicy={"terminateJobsOnUpdate": True})
    assert (aws.status(retried), len(aws.job(retried)["attempts"])) == ("RUNNING", 1)
    assert aws.causes() == [("job", CasualtyCause.INFRASTRUCTURE_UPDATE)]


def test_resending_an_unchanged_field_may_replace_instances(aws, switch):
    aws.restart(resent_field_replaces_instances=switch)
    aws.stack()
    job = aws.submit()
    aws.update_environment(computeResources={"instanceTypes": ["m6i"]}, settle=3600)
    assert aws.status(job) == ("FAILED" if switch else "SUCCEEDED")


def test_it_may_stay_updating_until_its_jobs_end(aws, switch):
    aws.restart(updating_until_jobs_end=switch)
    aws.stack()
    aws.submit()
    aws.update_environment(computeResources=NEW_TYPES, settle=600)
    assert aws.environment()["status"] == ("UPDATING" if switch else "VALID")
    assert aws.status(aws.submit(settle=1800)) == "RUNNING"
    assert aws.environment()["status"] == "VALID"


def test_the_update_policy_may_persist(aws, switch):
    aws.restart(update_policy_persists=switch)
    aws.create_environment()
    aws.update_environment(computeResources=NEW_TYPES, updatePolicy={"jobExecutionTimeoutMinutes": 90})
    assert ("updatePolicy" in aws.environment()) == switch


def test_fargate_may_refuse_an_update_policy(aws, switch):
    aws.restart(fargate_refuses_update_policy=switch)
    aws.create_environment(resources=FARGATE)
    with refused_if(switch, "can't be updated for Fargate"):
        aws.update_environment(
            computeResources={"maxvCpus": 4}, updatePolicy={"terminateJobsOnUpdate": False}
        )


def test_disabling_and_scaling_are_safe(aws):
    aws.stack()
    job = aws.submit()
    aws.update_environment(computeResources={"maxvCpus": 1})
    aws.update_environment(state="DISABLED", settle=3600)
    assert (aws.status(job), aws.causes()) == ("SUCCEEDED", [])


def test_an_unmanaged_environment(aws):
    request = {"computeEnvironmentName": "pool", "type": "UNMANAGED"}
    with refused("serviceRole is required"):
        aws.batch.create_compute_environment(**request)
    aws.batch.create_compute_environment(**request, serviceRole="custom")
    aws.advance(1)
    aws.update_environment(unmanagedvCpus=4)
    described = aws.environment()
    assert (described["unmanagedvCpus"], described["serviceRole"]) == (4, ROLE)
    assert "computeResources" not in described


@pytest.mark.parametrize("instance_type", ["t3", "t3.large", "t3a.micro"])
def test_burstable_types_are_refused(aws, instance_type):
    types = {"instanceTypes": ["m6i", instance_type]}
    with refused("Instance type can only be one of", "ClientException"):
        aws.create_environment(resources=EC2 | types)
    aws.create_environment(resources=EC2 | {"instanceTypes": ["trn1"]})
    with refused("Instance type can only be one of"):
        aws.update_environment(computeResources=types)
    aws.restart(burstable_types_refused=False)
    aws.create_environment(resources=EC2 | types)
