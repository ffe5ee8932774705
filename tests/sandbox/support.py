"""Short ways to build things on a sandbox with plain botocore clients."""

import json
from base64 import b64encode
from contextlib import contextmanager

import pytest
from botocore.exceptions import ClientError

from batchwright.sandbox import ManualClock, Switches

ROLE = "arn:aws:iam::123456789012:role/custom"
SYNC = "arn:aws:states:::batch:submitJob.sync"
FARGATE = {"type": "FARGATE", "maxvCpus": 8, "subnets": ["subnet-a"], "securityGroupIds": ["sg-a"]}
EC2 = {
    **FARGATE,
    "type": "EC2",
    "allocationStrategy": "BEST_FIT_PROGRESSIVE",
    "minvCpus": 0,
    "instanceTypes": ["m6i"],
    "instanceRole": "ecsInstanceRole",
}


def managed_instances(capacity="ON_DEMAND", **resources):
    template = {
        "ec2InstanceProfileArn": "arn:aws:iam::123456789012:instance-profile/ecsInstanceRole",
        "networkConfiguration": {"subnets": ["subnet-a"], "securityGroups": ["sg-a"]},
        "capacityOptionType": capacity,
    }
    provider = {"infrastructureRoleArn": ROLE, "instanceLaunchTemplate": template}
    return {"type": "ECS_MANAGED_INSTANCES", "maxvCpus": 8, "managedInstancesProvider": provider, **resources}


def without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


def sizes(vcpus="1", memory="2048"):
    return [{"type": "VCPU", "value": vcpus}, {"type": "MEMORY", "value": memory}]


def container(*command, **more):
    return {"image": "busybox", "command": list(command), "resourceRequirements": sizes(), **more}


def encoded(text):
    return b64encode(text.encode()).decode()


def user_data(script):
    header = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n'
    return encoded(f"{header}\n--B\nContent-Type: text/x-shellscript\n\n{script}\n--B--\n")


def order(*names):
    return [{"order": at, "computeEnvironment": name} for at, name in enumerate(names, 1)]


def task(definition, resource=SYNC):
    request = {"JobName": "step", "JobQueue": "main", "JobDefinition": definition}
    return {"Type": "Task", "Resource": resource, "Parameters": request}


def wait(seconds):
    return {"Type": "Wait", "Seconds": seconds}


def chain(*states, prefix="S"):
    named = {f"{prefix}{at}": {**state, "Next": f"{prefix}{at + 1}"} for at, state in enumerate(states)}
    last = states[-1]
    named[f"{prefix}{len(states) - 1}"] = (
        last if last["Type"] in ("Succeed", "Fail") else {**last, "End": True}
    )
    return {"StartAt": f"{prefix}0", "States": named}


@contextmanager
def refused(text, code=None):
    with pytest.raises(ClientError) as caught:
        yield
    error = caught.value.response["Error"]
    assert text in f"{error['Code']}: {error['Message']}"
    assert code in (None, error["Code"])


class Aws:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.batch = sandbox.client("batch")
        self.states = sandbox.client("stepfunctions")
        self.advance = sandbox.advance

    @property
    def ec2(self):
        return self.sandbox.client("ec2")

    def restart(self, seed=0, **switches):
        self.sandbox.reset(clock=ManualClock(), switches=Switches(**switches), seed=seed)

    def causes(self):
        return [(casualty.kind, casualty.cause) for casualty in self.sandbox.casualties]

    def register(self, name="job", *command, **request):
        if not request.keys() & {"ecsProperties", "eksProperties", "nodeProperties"}:
            request.setdefault("containerProperties", container(*command))
        request.setdefault("type", "multinode" if "nodeProperties" in request else "container")
        return self.batch.register_job_definition(jobDefinitionName=name, **request)["jobDefinitionArn"]

    def definition(self, reference):
        return self.batch.describe_job_definitions(jobDefinitions=[reference])["jobDefinitions"][0]

    def create_environment(self, name="pool", resources=EC2, settle=1, **request):
        self.batch.create_compute_environment(
            computeEnvironmentName=name, type="MANAGED", computeResources=resources, **request
        )
        self.advance(settle)

    def update_environment(self, name="pool", settle=1, **request):
        self.batch.update_compute_environment(computeEnvironment=name, **request)
        self.advance(settle)

    def environment(self, name="pool"):
        found = self.batch.describe_compute_environments(computeEnvironments=[name])["computeEnvironments"]
        return found[0] if found else None

    def create_queue(self, *environments, name="main", **request):
        self.batch.create_job_queue(
            jobQueueName=name, **{"priority": 1, **request}, computeEnvironmentOrder=order(*environments)
        )
        self.advance(1)

    def update_queue(self, *environments, settle=1, **request):
        if environments:
            request["computeEnvironmentOrder"] = order(*environments)
        self.batch.update_job_queue(jobQueue="main", **request)
        self.advance(settle)

    def stack(self, resources=EC2):
        """The environment "pool", the queue "main" and the definition "job", which runs for an hour."""
        self.create_environment(resources=resources)
        self.create_queue("pool")
        if resources["type"].startswith("FARGATE"):
            serverless = container("sleep", "3600", executionRoleArn=ROLE)
            self.register("job", containerProperties=serverless, platformCapabilities=["FARGATE"])
        else:
            self.register("job", "sleep", "3600")

    def submit(self, definition="job", settle=1, **request):
        request = {"jobName": "run", "jobQueue": "main", "jobDefinition": definition, **request}
        job_id = self.batch.submit_job(**request)["jobId"]
        self.advance(settle)
        return job_id

    def job(self, job_id):
        return self.batch.describe_jobs(jobs=[job_id])["jobs"][0]

    def status(self, job_id):
        return self.job(job_id)["status"]

    def listed(self, **request):
        return [job["jobId"] for job in self.batch.list_jobs(**request)["jobSummaryList"]]

    def create_template(self, data=None, name="worker", **request):
        data = data or {"UserData": user_data("one")}
        reply = self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data, **request)
        return reply["LaunchTemplate"]["LaunchTemplateId"]

    def add_version(self, script="two", **request):
        reply = self.ec2.create_launch_template_version(
            LaunchTemplateName="worker", LaunchTemplateData={"UserData": user_data(script)}, **request
        )
        return reply["LaunchTemplateVersion"]["VersionNumber"]

    def create_machine(self, program, name="flow", **request):
        request = {"name": name, "definition": json.dumps(program), "roleArn": ROLE, **request}
        return self.states.create_state_machine(**request)["stateMachineArn"]

    def update_machine(self, arn, program, **request):
        return self.states.update_state_machine(
            stateMachineArn=arn, definition=json.dumps(program), **request
        )

    def start(self, machine, data=None):
        return self.states.start_execution(stateMachineArn=machine, input=json.dumps(data or {}))[
            "executionArn"
        ]

    def execution(self, arn):
        return self.states.describe_execution(executionArn=arn)
