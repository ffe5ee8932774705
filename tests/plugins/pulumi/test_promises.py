"""The six promises, through the real provider process."""

import json
from datetime import timedelta

import grpc
import pytest
from google.protobuf.empty_pb2 import Empty

from tests import world
from tests.plugins.pulumi.driver import UNKNOWN, Failed, Plugin, Stack, definition, environment, queue


def own_tags(described):
    return {key: value for key, value in described["tags"].items() if not key.startswith("batchwright:")}


def until(aws, condition):
    clock = aws.sandbox.clock
    deadline = clock.now() + timedelta(seconds=60)
    while not condition():
        assert clock.now() < deadline
        clock.sleep(0.2)


def status(aws, job):
    return aws.batch.describe_jobs(jobs=[job])["jobs"][0]["status"]


def running_job(aws):
    request = {
        "jobQueue": "main",
        "jobDefinition": "align",
        "containerOverrides": {"command": ["sleep", "3600"]},
    }
    job = aws.batch.submit_job(jobName="work", **request)["jobId"]
    until(aws, lambda: status(aws, job) == "RUNNING")
    return job


def test_a_real_change_makes_one_revision_under_the_same_id(aws, stack):
    assert aws.writes_of(lambda: stack.preview("JobDefinition", definition())) == []
    stack.up("JobDefinition", definition())

    preview = stack.preview("JobDefinition", definition("busybox:2"))
    assert (preview.op, preview.diff) == ("update", {"containerProperties": "UPDATE"})
    assert (preview.outputs["arn"], preview.outputs["revision"]) == (UNKNOWN, UNKNOWN)
    assert preview.outputs["arnPrefix"].endswith("job-definition/align")

    step = stack.up("JobDefinition", definition("busybox:2"))
    assert list(aws.revisions()) == [1, 2]
    assert step.outputs["arn"] == aws.revisions()[2]["jobDefinitionArn"]
    assert stack.state["JobDefinition"]["id"] == "align"
    assert stack.refresh("JobDefinition").op == "same"


def test_every_revision_is_born_with_its_tags_and_a_tag_change_makes_none(aws, stack):
    stack.configure(defaultTags=json.dumps({"tags": {"cost.centre": "7", "team": "default"}}))
    for image in ("a", "b"):
        stack.up("JobDefinition", definition(image, tags={"team": "own"}))
    born = [
        own_tags(call.params) for call in aws.sandbox.writes() if call.operation == "RegisterJobDefinition"
    ]
    assert born == [{"cost.centre": "7", "team": "own"}] * 2

    stack.configure(defaultTags={"cost.centre": 8})
    preview = stack.preview("JobDefinition", definition("b", tags={"new": "x"}))
    assert preview.diff == {'tagsAll["cost.centre"]': "UPDATE", "tags.team": "DELETE", "tags.new": "ADD"}
    assert preview.outputs["revision"] == 2
    step = stack.up("JobDefinition", definition("b", tags={"new": "x"}))
    assert list(aws.revisions()) == [1, 2]
    assert own_tags(aws.revisions()[2]) == step.outputs["tagsAll"] == {"cost.centre": "8", "new": "x"}


@pytest.mark.slow
def test_a_new_template_version_replaces_the_environment_under_a_running_job(aws, stack):
    ec2 = aws.sandbox.client("ec2")
    ec2.create_launch_template(LaunchTemplateName="worker", LaunchTemplateData={"KeyName": "one"})
    spot = environment(
        type="EC2",
        allocationStrategy="BEST_FIT",
        instanceTypes=["m6i"],
        instanceRole="ecsInstanceRole",
        launchTemplate={"launchTemplateName": "worker", "version": "$Latest"},
    )
    first = stack.up("ComputeEnvironment", spot).outputs
    stack.up("JobQueue", queue(first["arn"]))
    stack.up("JobDefinition", definition())
    assert stack.refresh("ComputeEnvironment").op == "same"
    job = running_job(aws)
    ec2.create_launch_template_version(LaunchTemplateName="worker", LaunchTemplateData={"KeyName": "two"})

    preview = stack.preview("ComputeEnvironment", spot)
    assert (preview.op, preview.outputs["arn"], preview.outputs["name"]) == ("update", UNKNOWN, "spot")
    assert "AWS differs from the program in computeResources.launchTemplate" in stack.said
    assert stack.preview("JobQueue", queue(UNKNOWN)).op == "update"

    second = stack.up("ComputeEnvironment", spot, timeout=1).outputs
    assert (second["name"], stack.state["ComputeEnvironment"]["id"]) == ("spot", "spot")
    assert second["arn"] != first["arn"]
    assert "`batchwright prune`" in stack.said
    assert aws.writes_of(lambda: stack.up("JobQueue", queue(second["arn"]))) == []
    assert (
        stack.state["JobQueue"]["outputs"]["computeEnvironmentOrders"][0]["computeEnvironment"]
        == second["arn"]
    )
    assert (status(aws, job), len(aws.environments())) == ("RUNNING", 2)
    assert stack.preview("ComputeEnvironment", spot).op == "same"

    aws.batch.terminate_job(jobId=job, reason="done")
    until(aws, lambda: stack.preview("ComputeEnvironment", spot).op == "update")
    assert stack.up("ComputeEnvironment", spot).outputs["arn"] == second["arn"]
    assert [item["computeEnvironmentArn"] for item in aws.environments().values()] == [second["arn"]]
    assert (
        stack.preview("ComputeEnvironment", spot).op
        == stack.preview("JobQueue", queue(second["arn"])).op
        == "same"
    )


def test_a_revision_stays_while_an_execution_may_submit_it_and_goes_afterwards(aws, stack):
    stack.configure(retention={"keep": 1, "grace": "0s"})
    first = stack.up("JobDefinition", definition("a")).outputs["arn"]
    states = aws.sandbox.client("stepfunctions")
    text = json.dumps(world.wait_then(world.submit_task(first)))
    machine = states.create_state_machine(name="nightly", roleArn=world.ROLE, definition=text)[
        "stateMachineArn"
    ]
    execution = states.start_execution(stateMachineArn=machine)["executionArn"]
    states.update_state_machine(stateMachineArn=machine, definition=text.replace(first, "other"))

    stack.preview("JobDefinition", definition("b"))
    assert "align:1 stays active: 1 running execution" in stack.said
    stack.up("JobDefinition", definition("b"))
    assert list(aws.revisions()) == [1, 2]

    states.stop_execution(executionArn=execution)
    states.delete_state_machine(stateMachineArn=machine)  # or the execution could still be redriven
    until(aws, lambda: not states.list_state_machines()["stateMachines"])
    stack.configure(retention={"keep": 1, "grace": "0s"})
    assert stack.up("JobDefinition", definition("b")).op == "same"
    stack.up("JobDefinition", definition("c"))
    assert list(aws.revisions()) == [3]


def test_no_spelling_and_no_unsent_argument_is_a_change(aws, stack):
    arn = stack.up("ComputeEnvironment", environment(subnets=["subnet-1", "subnet-2"])).outputs["arn"]
    stack.up("JobQueue", queue(arn))
    stack.up("JobDefinition", definition())
    shares = [{"shareIdentifier": "a", "weightFactor": 0.1}, {"shareIdentifier": "b"}]
    stack.up("SchedulingPolicy", {"name": "fair", "fairSharePolicy": {"shareDistributions": shares}})
    reordered = json.loads(definition()["containerProperties"])
    reordered["resourceRequirements"].reverse()
    respelled = {
        "JobDefinition": definition(
            containerProperties=json.dumps({**reordered, "environment": []}, indent=2),
            retryStrategy={},
            timeout={},
            parameters={},
            propagateTags=False,
            platformCapabilities=["EC2"],
        ),
        "ComputeEnvironment": {
            **environment(subnets=["subnet-2", "subnet-1"], desiredVcpus=4),
            "state": "ENABLED",
            "updatePolicy": {"terminateJobsOnUpdate": True, "jobExecutionTimeoutMinutes": 1},
        },
        "JobQueue": queue("spot", timeouts={"update": "1h"}, tags={}),
        "SchedulingPolicy": {
            "name": "fair",
            "fair_share_policy": {"share_distributions": shares[::-1], "compute_reservation": 0},
        },
    }
    before = len(aws.sandbox.writes())
    for type_, inputs in respelled.items():
        assert stack.refresh(type_).op == "same"
        assert stack.up(type_, inputs).op == "same"
        kept = stack.state[type_]["inputs"]
        assert stack.refresh(type_).op == "same"
        assert stack.state[type_]["inputs"] == kept
    assert len(aws.sandbox.writes()) == before


def test_what_was_deleted_by_hand_comes_back_with_or_without_a_refresh(aws, stack):
    stack.up("JobDefinition", definition())
    aws.batch.deregister_job_definition(jobDefinition="align:1")
    step = stack.up("JobDefinition", definition())
    assert (step.op, step.outputs["revision"]) == ("update", 2)

    aws.batch.deregister_job_definition(jobDefinition="align:2")
    assert stack.refresh("JobDefinition").op == "delete"
    assert stack.up("JobDefinition", definition()).op == "create"
    assert list(aws.revisions()) == [3]


@pytest.mark.parametrize("revision", [1, 2])
def test_a_provider_killed_after_its_write_leaves_no_duplicate_and_no_stale_arn(aws, stack, revision):
    unnamed = definition("b", name=None)
    with Plugin(aws.environment, aws.sandbox.clock) as doomed:
        killed = Stack(doomed, stack.name)
        if revision == 2:
            killed.up("JobDefinition", definition("a", name=None))
        aws.sandbox.after_call.append(lambda call: call.is_write and doomed.process.kill())
        with pytest.raises((Failed, grpc.RpcError)):
            killed.up("JobDefinition", unnamed)
    aws.sandbox.after_call.clear()

    stack.state = killed.state
    assert stack.up("JobDefinition", unnamed).outputs["revision"] == revision
    assert len(aws.batch.describe_job_definitions()["jobDefinitions"]) == revision
    assert stack.up("JobDefinition", unnamed).op == "same"


def test_cancel_keeps_what_was_created_and_the_next_up_carries_on(aws, stack):
    with Plugin(aws.environment, aws.sandbox.clock) as cancelled:
        first = Stack(cancelled, stack.name)
        aws.sandbox.after_call.append(lambda call: call.is_write and cancelled.stub.Cancel(Empty()))
        with pytest.raises(Failed, match="Cancelled"):
            first.up("ComputeEnvironment", environment())
    aws.sandbox.after_call.clear()
    assert first.state["ComputeEnvironment"]["id"] == "spot"

    stack.state = first.state
    step = stack.up("ComputeEnvironment", environment())
    assert (step.op, step.outputs["status"], list(aws.environments())) == ("update", "VALID", ["spot"])
    assert stack.up("ComputeEnvironment", environment()).op == "same"


def test_a_delete_that_outlasts_its_timeout_warns_and_leaves_the_job_running(aws, stack):
    ec2 = environment(type="EC2", instanceTypes=["m6i"], instanceRole="ecsInstanceRole")
    arn = stack.up("ComputeEnvironment", ec2).outputs["arn"]
    stack.up("JobQueue", queue(arn))
    assert stack.up("JobQueue", queue(arn, timeouts={"delete": "1s"})).op == "same"
    stack.up("JobDefinition", definition())
    job = running_job(aws)

    stack.destroy("JobQueue")
    assert "batchwright prune" in stack.said
    assert (status(aws, job), list(aws.queues())) == ("RUNNING", ["main"])


@pytest.mark.slow
def test_a_canary_that_fails_keeps_the_old_environment(aws, stack):
    def register(command):
        sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "2048"}]
        box = {"command": [command], "executionRoleArn": world.ROLE, "resourceRequirements": sizes}
        request = world.definition(container=box, platformCapabilities=["FARGATE"])
        aws.batch.register_job_definition(jobDefinitionName=command, **request)
        return {"canary": {"jobDefinition": command, "timeout": "5m"}}

    good, bad = register("true"), register("false")
    arn = stack.up("ComputeEnvironment", {**environment(), **good}).outputs["arn"]
    stack.up("JobQueue", queue(arn))
    with pytest.raises(Failed, match=r"The canary .* FAILED"):
        stack.up("ComputeEnvironment", {**environment(subnets=["subnet-2"]), **bad})
    assert (list(aws.environments()), list(aws.queues())) == (["spot"], ["main"])

    step = stack.up("ComputeEnvironment", {**environment(subnets=["subnet-2"]), **good})
    assert (
        aws.queues()["main"]["computeEnvironmentOrder"][0]["computeEnvironment"] == step.outputs["arn"] != arn
    )
    assert stack.refresh("ComputeEnvironment").op == "same"


def test_the_probe_keeps_a_dead_image_from_the_queue_unless_it_is_turned_off(aws, stack):
    def instances(image, **canary):
        resources = world.environment(resources={"imageId": image})["computeResources"]
        resources = {
            "maxVcpus": resources.pop("maxvCpus"),
            "minVcpus": resources.pop("minvCpus"),
            **resources,
        }
        return {**environment(), "computeResources": resources, "canary": canary}

    stack.up("JobQueue", queue(stack.up("ComputeEnvironment", instances("ami-1")).outputs["arn"]))
    with pytest.raises(Failed, match=r"The probe .* was still RUNNABLE"):
        stack.up("ComputeEnvironment", instances("ami-dead1", timeout="2s"))
    assert (list(aws.environments()), list(aws.queues())) == (["spot"], ["main"])
    stack.up("ComputeEnvironment", instances("ami-dead1", enabled=False))
    assert aws.environments()["spot"]["computeResources"]["imageId"] == "ami-dead1"
