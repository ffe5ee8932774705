import pytest
from botocore.exceptions import ParamValidationError

from tests.sandbox.support import ROLE, container, refused, sizes

POD = {"podProperties": {"containers": [{"image": "busybox"}]}}


def fargate(**more):
    properties = container(executionRoleArn=ROLE) | more
    return {"platformCapabilities": ["FARGATE"], "containerProperties": properties}


def nodes(count, main, *ranges):
    spans = [{"targetNodes": span, "container": container()} for span in ranges]
    return {"nodeProperties": {"numNodes": count, "mainNode": main, "nodeRangeProperties": spans}}


def test_a_plain_definition_reads_back_as_aws_records_show(aws):
    arn = aws.register(containerProperties={"image": "i", "vcpus": 2, "memory": 64}, propagateTags=False)
    empty = ("command", "volumes", "environment", "mountPoints", "ulimits", "resourceRequirements", "secrets")
    assert aws.definition(arn) == {
        "jobDefinitionName": "job",
        "jobDefinitionArn": "arn:aws:batch:us-east-1:123456789012:job-definition/job:1",
        "revision": 1,
        "status": "ACTIVE",
        "type": "container",
        "parameters": {},
        "tags": {},
        "propagateTags": False,
        "containerOrchestrationType": "ECS",
        "containerProperties": {"image": "i", "vcpus": 2, "memory": 64, **{field: [] for field in empty}},
    }


def test_nested_blocks_gain_their_defaults(aws):
    properties = container(
        logConfiguration={"logDriver": "awslogs"}, linuxParameters={"devices": [{"hostPath": "/d"}]}
    )
    retry = {"attempts": 2, "evaluateOnExit": [{"onExitCode": "1", "action": "EXIT"}]}
    described = aws.definition(aws.register(containerProperties=properties, retryStrategy=retry))
    properties = described["containerProperties"]
    assert properties["logConfiguration"] == {"logDriver": "awslogs", "options": {}, "secretOptions": []}
    assert properties["linuxParameters"] == {"devices": [{"hostPath": "/d", "permissions": []}], "tmpfs": []}
    assert described["retryStrategy"]["evaluateOnExit"][0]["action"] == "exit"


def test_ecs_eks_and_multinode_gain_their_defaults(aws):
    ecs = {"taskProperties": [{"executionRoleArn": ROLE, "containers": [container()]}]}
    arn = aws.register(ecsProperties=ecs, platformCapabilities=["FARGATE"])
    task = aws.definition(arn)["ecsProperties"]["taskProperties"][0]
    assert (task["platformVersion"], task["volumes"], task["containers"][0]["dependsOn"]) == (
        "LATEST",
        [],
        [],
    )
    eks = aws.definition(aws.register(eksProperties=POD))
    assert eks["containerOrchestrationType"] == "EKS"
    assert eks["eksProperties"]["podProperties"]["containers"][0]["args"] == []
    span = aws.definition(aws.register(**nodes(2, 0, "0:")))["nodeProperties"]["nodeRangeProperties"][0]
    assert (span["targetNodes"], span["instanceTypes"], span["container"]["secrets"]) == ("0:", [], [])


def test_empty_blocks_may_read_back(aws, switch):
    aws.restart(empty_blocks_read_back=switch)
    described = aws.definition(aws.register(retryStrategy={}, timeout={}))
    assert ("retryStrategy" in described, "timeout" in described) == (switch, switch)


def test_a_revision_inherits_nothing(aws):
    aws.register(parameters={"a": "b"}, retryStrategy={"attempts": 3}, platformCapabilities=["EC2"])
    second = aws.definition(aws.register())
    assert second["parameters"] == {}
    assert not second.keys() & {"retryStrategy", "platformCapabilities"}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"name": "a.b"}, "is not supported pattern"),
        ({"parameters": {"big": "x" * 25000}}, "24 KiB"),
        ({"containerProperties": container(), "eksProperties": POD}, "Only one of"),
        ({"eksProperties": POD, "propagateTags": True}, "not applicable for EKS"),
        ({"platformCapabilities": ["MANAGED_INSTANCES"]}, "ecsProperties is required"),
        (nodes(2, 2, "0:"), "Main node index is out of range"),
        (nodes(4, 0, "0:1", "3"), "cover every node"),
        ({"retryStrategy": {"attempts": 11}}, "attempts must be between"),
        ({"retryStrategy": {"evaluateOnExit": [{"action": "EXIT"}]}}, "attempts is required"),
        ({"timeout": {"attemptDurationSeconds": 59}}, "at least 60"),
        ({"schedulingPriority": 10000}, "schedulingPriority"),
        ({"containerProperties": container(resourceRequirements=sizes("1.0"))}, "Value 1.0 for type VCPU"),
        ({"containerProperties": container(resourceRequirements=sizes("1", "3"))}, "at least 4"),
        ({"containerProperties": container(ephemeralStorage={"sizeInGiB": 30})}, "not applicable for EC2"),
        (fargate(executionRoleArn=""), "executionRoleArn is required for Fargate jobs."),
        (fargate(resourceRequirements=sizes("0.25", "4096")), "Fargate resource requirements"),
        (fargate(privileged=True), "privileged"),
        (fargate(ephemeralStorage={"sizeInGiB": 20}), "sizeInGiB"),
        (fargate(runtimePlatform={"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"}, user="u"), "Windows"),
        ({"tags": {str(n): "" for n in range(51)}}, "BadRequestException"),
        ({"tags": {"aws:x": ""}}, "reserved"),
        ({"tags": {"list": "a,b"}}, "characters"),
    ],
)
def test_register_refuses(aws, sandbox, request_, message):
    with refused(message):
        aws.register(**request_)
    assert sandbox.revisions == {}


def test_fargate_echoes_a_decimal_vcpu(aws):
    arn = aws.register(**fargate(resourceRequirements=sizes("1.0"), privileged=False))
    assert aws.definition(arn)["containerProperties"]["resourceRequirements"] == sizes("1.0")


def test_clients_keep_their_validation_and_typed_exceptions(aws):
    with pytest.raises(ParamValidationError):
        aws.register(timeout=None)
    with pytest.raises(aws.batch.exceptions.ClientException):
        aws.batch.deregister_job_definition(jobDefinition="job")


def test_a_bare_name_is_the_newest_active_revision(aws):
    aws.stack()
    second = aws.register()
    assert aws.job(aws.submit(second.removesuffix(":2")))["jobDefinition"] == second
    for reference in ("job:2", "job:2", "job:9"):
        aws.batch.deregister_job_definition(jobDefinition=reference)
    assert aws.job(aws.submit("job"))["jobDefinition"].endswith(":1")
    with refused(f"JobDefinition {second} is not in ACTIVE status"):
        aws.submit("job:2", jobQueue="missing")
    with refused("is not supported pattern"):
        aws.submit("job:latest")
    aws.batch.deregister_job_definition(jobDefinition="job:1")
    with refused("JobDefinition name job does not exist or is not in ACTIVE status"):
        aws.submit("job")
    assert aws.register().endswith(":3")


def test_describe_selects_and_pages(aws, sandbox):
    def revisions(**request):
        pages = aws.batch.get_paginator("describe_job_definitions").paginate(**request)
        return [[one["revision"] for one in page["jobDefinitions"]] for page in pages]

    aws.restart(page_size_cap=2)
    sandbox.seed_revisions(["job"], 4)
    aws.batch.deregister_job_definition(jobDefinition="job:3")
    assert revisions() == [[4, 3], [2, 1]]
    assert revisions(jobDefinitionName="job", status="ACTIVE") == [[4, 2], [1]]
    assert revisions(jobDefinitions=["job", "job:3"]) == [[3]]
    assert revisions(jobDefinitionName="other") == [[]]
    with refused("cannot be used with other parameters"):
        revisions(jobDefinitions=["job:1"], status="ACTIVE")
    with refused("Invalid nextToken"):
        aws.batch.describe_job_definitions(nextToken="nonsense")


def test_fifty_thousand_revisions_page_by_the_hundred(aws, sandbox):
    sandbox.seed_revisions(
        (f"other-{n}" for n in range(500)), 100, tags={"aws:cloudformation:stack-name": "s"}
    )
    first = aws.batch.describe_job_definitions(status="ACTIVE")
    aws.register()
    second = aws.batch.describe_job_definitions(status="ACTIVE", nextToken=first["nextToken"])
    assert {one["jobDefinitionName"] for one in second["jobDefinitions"]} == {"other-498"}
    assert len(second["jobDefinitions"]) == 100


def test_tags_change_without_a_revision_even_when_inactive(aws, sandbox):
    arn = aws.register(tags={"a": "1", "b": "2"})
    aws.batch.deregister_job_definition(jobDefinition=arn)
    aws.batch.tag_resource(resourceArn=arn, tags={"c": "3"})
    aws.batch.untag_resource(resourceArn=arn, tagKeys=["a"])
    assert aws.batch.list_tags_for_resource(resourceArn=arn)["tags"] == {"b": "2", "c": "3"}
    assert list(sandbox.revisions) == ["job:1"]
    with refused("does not exist"):
        aws.batch.tag_resource(resourceArn=arn.removesuffix(":1"), tags={"c": "3"})
