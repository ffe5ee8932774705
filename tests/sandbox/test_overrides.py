"""DescribeJobs shows what a job was submitted with (JQ20)."""

import pytest

from tests.sandbox.support import container, refused

KEPT, CHILD = {"name": "KEPT", "value": "1"}, {"name": "CHILD", "value": "child:1"}
CHANGE = {"environment": [CHILD]}


@pytest.fixture(autouse=True)
def queue(aws):
    aws.stack()


def test_container_overrides_and_parameters_show_on_an_array_and_its_children(aws):
    aws.register(containerProperties=container("echo", environment=[KEPT]), parameters={"a": "1", "b": "2"})
    changes = {**CHANGE, "command": ["sleep", "9"]}
    parent = aws.submit(containerOverrides=changes, parameters={"b": "child:1"}, arrayProperties={"size": 2})
    for job in (aws.job(parent), aws.job(f"{parent}:1")):
        assert job["parameters"] == {"a": "1", "b": "child:1"}
        assert job["container"]["environment"] == [KEPT, CHILD]
        assert job["container"]["command"] == ["sleep", "9"]
    assert aws.definition("job:2")["containerProperties"]["environment"] == [KEPT]


def test_ecs_overrides(aws):
    aws.register(ecsProperties={"taskProperties": [{"containers": [container(name=n) for n in "ab"]}]})
    job = aws.submit(ecsPropertiesOverride={"taskProperties": [{"containers": [{"name": "b", **CHANGE}]}]})
    shown = aws.job(job)["ecsProperties"]["taskProperties"][0]["containers"]
    assert [one.get("environment", []) for one in shown] == [[], [CHILD]]


def test_eks_overrides(aws):
    sized = {"image": "busybox", "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}
    pod = {"containers": [{"name": "main", **sized}], "initContainers": [{"name": "first", **sized}]}
    aws.register(eksProperties={"podProperties": {**pod, "metadata": {"labels": {"a": "1"}}}})
    changes = {
        "containers": [{"name": "main", "args": ["child:1"]}],
        "initContainers": [{"name": "first", "env": [CHILD]}],
        "metadata": {"labels": {"b": "2"}},
    }
    job = aws.job(aws.submit(eksPropertiesOverride={"podProperties": changes}))
    shown = job["eksProperties"]["podProperties"]
    assert shown["containers"][0]["args"] == ["child:1"]
    assert shown["initContainers"][0]["env"] == [CHILD]
    assert shown["metadata"]["labels"] == {"a": "1", "b": "2"}


def test_node_overrides_show_on_their_range_and_cannot_split_one(aws):
    ranges = [{"targetNodes": nodes, "container": container("sleep", "9")} for nodes in ("0:0", "1:")]
    aws.register(nodeProperties={"numNodes": 3, "mainNode": 0, "nodeRangeProperties": ranges})

    def submit(nodes):
        override = {"targetNodes": nodes, "containerOverrides": CHANGE, "instanceTypes": ["c6i.large"]}
        return aws.submit(nodeOverrides={"nodePropertyOverrides": [override]})

    job = submit("1:")
    main, workers = aws.job(job)["nodeProperties"]["nodeRangeProperties"]
    assert not main["container"].get("environment")
    assert (workers["container"]["environment"], workers["instanceTypes"]) == ([CHILD], ["c6i.large"])
    assert aws.job(f"{job}#2")["container"]["environment"] == [CHILD]
    with refused("should match job definition"):
        submit("2:2")


def test_an_eks_job_takes_no_container_overrides(aws):
    sized = {"image": "busybox", "resources": {"limits": {"cpu": "1", "memory": "512Mi"}}}
    aws.register(eksProperties={"podProperties": {"containers": [sized]}})
    with refused("should not be set for Batch on EKS jobs", "ClientException"):
        aws.submit(containerOverrides=CHANGE)
