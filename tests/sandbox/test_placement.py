"""Which jobs an environment runs, and what AWS says of the others."""

import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from batchwright.sandbox.model.batch import fit
from tests.sandbox.support import EC2, FARGATE, ROLE, container, sizes

LARGE = {**EC2, "instanceTypes": ["m6i.large"]}
SPOT = {**EC2, "type": "SPOT", "allocationStrategy": "SPOT_CAPACITY_OPTIMIZED"}
DEAD = {**EC2, "imageId": "ami-dead0000000000001"}
TOO_LARGE = "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT"


def asking(vcpus="1", memory="2048", gpus=None, **more):
    wanted = sizes(vcpus, memory) + ([{"type": "GPU", "value": gpus}] if gpus else [])
    return {"containerProperties": container("sleep", "3600", resourceRequirements=wanted, **more)}


def nodes(number):
    spans = [{"targetNodes": "0:", "container": container("sleep", "3600")}]
    return {"nodeProperties": {"numNodes": number, "mainNode": 0, "nodeRangeProperties": spans}}


@pytest.mark.parametrize(
    ("resources", "job", "reason"),
    [
        (LARGE, asking(memory="7953"), None),
        (LARGE, asking(memory="7954"), TOO_LARGE),
        (LARGE, asking("4"), TOO_LARGE),
        (EC2, asking("8", "60000"), None),
        (EC2, asking("16"), "MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE"),
        (EC2, asking(gpus="1"), TOO_LARGE),
        ({**EC2, "instanceTypes": ["g5"]}, asking(gpus="1"), None),
        (FARGATE, asking(), TOO_LARGE),
        (EC2, {**asking(executionRoleArn=ROLE), "platformCapabilities": ["FARGATE"]}, TOO_LARGE),
        (EC2, nodes(2), None),
        (SPOT, nodes(2), TOO_LARGE),
    ],
)
def test_a_job_runs_where_it_fits(aws, resources, job, reason):
    aws.stack(resources)
    aws.register("it", **job)
    submitted = aws.submit("it", settle=60)
    assert "statusReason" not in aws.job(submitted)
    aws.advance(200)
    found = aws.job(submitted)
    assert found["status"] == ("RUNNABLE" if reason else "RUNNING")
    assert found.get("statusReason", "").partition(" ")[0] == (reason or "")


def test_a_job_passes_over_an_environment_that_it_does_not_fit(aws, sandbox):
    aws.create_environment("small", LARGE)
    aws.create_environment("big")
    aws.create_queue("small", "big")
    aws.register("it", **asking("4"))
    job = aws.submit("it")
    assert sandbox.jobs[job].environment.name == "big"


def test_a_blocked_head_holds_up_the_queue_until_its_time_limit(aws):
    limit = {"reason": TOO_LARGE, "state": "RUNNABLE", "maxTimeSeconds": 600, "action": "CANCEL"}
    aws.stack(LARGE)
    aws.update_queue(jobStateTimeLimitActions=[limit])
    aws.register("huge", **asking(memory="8192"))
    head, behind = aws.submit("huge"), aws.submit(settle=590)
    front = aws.batch.get_job_queue_snapshot(jobQueue="main")["frontOfQueue"]["jobs"]
    assert [one["jobArn"].rpartition("/")[2] for one in front] == [head, behind]
    aws.advance(20)
    assert (aws.status(head), aws.status(behind)) == ("FAILED", "RUNNING")


def test_a_dead_image_is_valid_and_launches_and_nothing_joins(aws, sandbox):
    aws.stack(DEAD)
    job = aws.submit(settle=3600)
    assert (aws.environment()["status"], aws.status(job)) == ("VALID", "RUNNABLE")
    (launch,) = sandbox.client("autoscaling").describe_scaling_activities()["Activities"]
    assert launch["StatusCode"] == "Successful"
    cluster = aws.environment()["ecsClusterArn"]
    assert sandbox.client("ecs").list_container_instances(cluster=cluster)["containerInstanceArns"] == []
    aws.advance(3700)
    assert "INVALIDATED and scaled down" in aws.environment()["statusReason"]
    aws.advance(200)
    assert aws.job(job)["statusReason"].startswith("ACTION_REQUIRED")


def test_a_dead_image_in_a_launch_template(aws):
    aws.create_template({"ImageId": DEAD["imageId"]})
    aws.stack({**EC2, "launchTemplate": {"launchTemplateName": "worker"}})
    assert aws.status(aws.submit(settle=600)) == "RUNNABLE"


def test_an_instance_that_has_joined_shows_its_true_memory(aws, sandbox):
    aws.stack(LARGE)
    aws.submit()
    ecs, cluster = sandbox.client("ecs"), aws.environment()["ecsClusterArn"]
    arns = ecs.list_container_instances(cluster=cluster)["containerInstanceArns"]
    (one,) = ecs.describe_container_instances(cluster=cluster, containerInstances=arns)["containerInstances"]
    assert one["agentConnected"]
    assert {entry["name"]: entry["integerValue"] for entry in one["registeredResources"]}["MEMORY"] == 7953


@pytest.mark.parametrize(("image", "status"), [("tool:arm64", "FAILED"), ("tool:amd64", "RUNNING")])
def test_an_image_of_another_architecture_is_placed_and_fails(aws, image, status):
    aws.stack()
    aws.register("it", **asking(image=image))
    assert aws.status(aws.submit("it", settle=5)) == status


def test_the_table_of_instance_types_agrees_with_what_ec2_describes():
    known = [one for family in fit._families().values() for one in family if one.name in INSTANCE_TYPES]
    assert len(known) > 500
    for one in known:
        described = INSTANCE_TYPES[one.name]
        assert (one.vcpus, one.memory) == (
            described["VCpuInfo"]["DefaultVCpus"],
            described["MemoryInfo"]["SizeInMiB"],
        )
