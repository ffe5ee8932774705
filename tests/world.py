"""A stack file, the real engine and an in-process sandbox on a clock that the test moves."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from batchwright import Deployment
from batchwright.sandbox import ManualClock, Sandbox, Switches

ENGINE = "batchwright"
ROLE = "arn:aws:iam::123456789012:role/pipeline"
CUSTOM_SERVICE_ROLE = "arn:aws:iam::123456789012:role/BatchServiceRole"
AT_ONCE = {"keep": 1, "grace": "0s"}
DAY = 86400
WEEK = 7 * DAY


def definition(image="busybox:1", **fields):
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "512"}]
    container = {"image": image, "command": ["true"], "resourceRequirements": sizes}
    return {
        "type": "container",
        "containerProperties": {**container, **fields.pop("container", {})},
        **fields,
    }


def environment(template=None, strategy="BEST_FIT_PROGRESSIVE", resources=None, **fields):
    compute = {
        "type": "EC2",
        "allocationStrategy": strategy,
        "minvCpus": 0,
        "maxvCpus": 64,
        "instanceTypes": ["m6i"],
        "instanceRole": "ecsInstanceRole",
        "subnets": ["subnet-1"],
        "securityGroupIds": ["sg-1"],
        **({"launchTemplate": template} if template else {}),
        **(resources or {}),
    }
    return {"type": "MANAGED", "computeResources": compute, **fields}


def fargate(**resources):
    compute = {"type": "FARGATE", "maxvCpus": 16, "subnets": ["subnet-1"], "securityGroupIds": ["sg-1"]}
    return {"type": "MANAGED", "computeResources": {**compute, **resources}}


def managed_instances(capacity="ON_DEMAND", subnet="subnet-1"):
    template = {
        "ec2InstanceProfileArn": "arn:aws:iam::123456789012:instance-profile/ecsInstanceRole",
        "networkConfiguration": {"subnets": [subnet], "securityGroups": ["sg-1"]},
        "capacityOptionType": capacity,
    }
    provider = {"infrastructureRoleArn": ROLE, "instanceLaunchTemplate": template}
    compute = {"type": "ECS_MANAGED_INSTANCES", "maxvCpus": 8, "managedInstancesProvider": provider}
    return {"type": "MANAGED", "computeResources": compute}


def passing(**values):
    """A definition whose jobs get these environment variables."""
    return definition(container={"environment": [{"name": k, "value": v} for k, v in values.items()]})


def queue(*environments, **fields):
    order = [{"order": number, "computeEnvironment": name} for number, name in enumerate(environments, 1)]
    return {"priority": 1, "computeEnvironmentOrder": order, **fields}


def template(text="one"):
    return {"launchTemplateData": {"userData": f"#!/bin/bash\necho {text}\n"}}


def submit_task(job_definition, job_queue="main", **fields):
    request = {"JobName": "step", "JobQueue": job_queue, "JobDefinition": job_definition}
    return {
        "Type": "Task",
        "Resource": "arn:aws:states:::batch:submitJob.sync",
        "Parameters": request,
        **fields,
    }


def schedule(job_definition="align", job_queue="main", expression="cron(0 2 * * ? *)", **fields):
    request = {
        "JobName": "fired",
        "JobQueue": "${{ jobQueues." + job_queue + ".arn }}",
        "JobDefinition": "${{ jobDefinitions." + job_definition + ".arn }}",
    }
    target = {"arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "roleArn": ROLE, "input": request}
    return {"scheduleExpression": expression, "target": target, **fields}


def rule(job_definition="align", job_queue="main", target_id="job", **fields):
    job = {"jobName": "fired", "jobDefinition": "${{ jobDefinitions." + job_definition + ".arn }}"}
    target = {"id": target_id, "arn": "${{ jobQueues." + job_queue + ".arn }}", "roleArn": ROLE}
    return {"eventPattern": {"source": ["lab"]}, "targets": [{**target, "batchParameters": job}], **fields}


def subscriber(name, job=None, target="arn:aws:events:::aws-sdk:batch:submitJob"):
    """A CreateSubscriber request. `job` is what it submits."""
    invoking = {"RoleArn": ROLE, "TargetArn": target}
    invoking |= {"UniversalTargetParameters": {"Input": json.dumps(job)}} if job else {}
    bus = f"arn:aws:events:us-east-1:123456789012:event-busv2/lab/{'a' * 25}"
    return {"Name": name, "EventBusArn": bus, "InvokeConfiguration": invoking}


def needing(consumable, image="busybox:1"):
    wanted = [{"consumableResource": consumable, "quantity": 1}]
    return definition(image, consumableResourceProperties={"consumableResourceList": wanted})


def wait_then(task, seconds=600):
    first = {"Type": "Wait", "Seconds": seconds, "Next": "Second"}
    return {"StartAt": "First", "States": {"First": first, "Second": {**task, "End": True}}}


def pipeline(image="busybox:1", user_data="one", **top):
    """A template, an environment, a queue, a definition, and a machine that waits and then submits."""
    task = submit_task("${{ jobDefinitions.align.arn }}", "${{ jobQueues.main.arn }}")
    return {
        "stack": "pipeline",
        "launchTemplates": {"worker": template(user_data)},
        "computeEnvironments": {"spot": environment({"launchTemplateName": "worker"})},
        "jobQueues": {"main": queue("spot")},
        "jobDefinitions": {"align": definition(image)},
        "stateMachines": {"nightly": {"roleArn": ROLE, "definition": wait_then(task)}},
        "outputs": {"align": "${{ jobDefinitions.align.arn }}"},
        **top,
    }


def about_aws(report):
    """Its warnings, without those about the file."""
    return [warning for warning in report.warnings if ".yaml:" not in warning.place]


class World:
    def __init__(self, directory, **switches):
        self.file = directory / "batchwright.yaml"
        self.clock = ManualClock()
        self.sandbox = Sandbox(clock=self.clock, switches=Switches(**switches))
        self.events = []
        self.session = self.sandbox.session(ENGINE)
        # Making a client takes longer than most applies, so each is made once.
        self.session.create_client = lambda service, region, config: self.sandbox.client(
            service, ENGINE, region
        )

    def __getattr__(self, service):
        """`world.batch`, `world.stepfunctions` and so on are clients for changes made by hand."""
        return self.sandbox.client(service)

    def deployment(self, stack=None, **options):
        if stack is not None:
            self.file.write_text(json.dumps(stack, indent=1))
        options = {"concurrency": 1, "on_event": self.events.append, **options}
        return Deployment(self.file, session=self.session, clock=self.clock, **options)

    def drop_the_file(self, monkeypatch):
        """As for someone who deploys with another tool: the default file is not there."""
        self.file.unlink()
        monkeypatch.chdir(self.file.parent)
        self.file = Path(self.file.name)

    def plan(self, stack=None, **options):
        return self.deployment(stack).plan(**options)

    def try_apply(self, stack=None, wait=0, **options):
        return self.deployment(stack).apply(wait=timedelta(seconds=wait), **options)

    def apply(self, stack=None, **options):
        result = self.try_apply(stack, **options)
        assert result.ok, "\n".join(map(str, result.failures))
        return result

    def prune(self, **options):
        result = self.deployment().prune(**options)
        assert result.ok, "\n".join(map(str, result.failures))
        return result

    def writes_of(self, action):
        """The operations that the engine sends while `action` runs."""
        before = len(self.sandbox.writes(ENGINE))
        action()
        return [call.operation for call in self.sandbox.writes(ENGINE)[before:]]

    def assert_converged(self):
        assert self.plan().changes == ()
        assert self.writes_of(self.apply) == []

    def during(self, operation, action):
        """Runs `action` once, just after the next call of that operation."""
        todo = [action]
        self.sandbox.after_call.append(lambda call: call.operation == operation and todo and todo.pop()())

    def switch(self, **switches):
        self.sandbox.switches = replace(self.sandbox.switches, **switches)

    def advance(self, seconds):
        self.sandbox.advance(seconds)

    def revisions(self, name="align", status="ACTIVE"):
        pages = self.batch.get_paginator("describe_job_definitions").paginate(
            jobDefinitionName=name, status=status
        )
        found = {item["revision"]: item for page in pages for item in page["jobDefinitions"]}
        return dict(sorted(found.items()))

    def active(self, name="align"):
        return list(self.revisions(name))

    def environments(self):
        found = self.batch.describe_compute_environments()["computeEnvironments"]
        return {item["computeEnvironmentName"]: item for item in found}

    def queues(self):
        return {item["jobQueueName"]: item for item in self.batch.describe_job_queues()["jobQueues"]}

    def members(self, name="main"):
        order = sorted(self.queues()[name]["computeEnvironmentOrder"], key=lambda entry: entry["order"])
        return [entry["computeEnvironment"].rpartition("/")[2] for entry in order]

    def submit(self, seconds=3600, job_queue="main", job_definition="align", told=None, **fields):
        """A job that is running by the time this returns. `told` are environment variables."""
        overrides = {"command": ["sleep", str(seconds)]}
        if told:
            overrides["environment"] = [{"name": name, "value": value} for name, value in told.items()]
        job = self.batch.submit_job(
            jobName="work",
            jobQueue=job_queue,
            jobDefinition=job_definition,
            **{"containerOverrides": overrides, **fields},
        )
        self.advance(3)
        return job["jobId"]

    def job_status(self, job):
        return self.batch.describe_jobs(jobs=[job])["jobs"][0]["status"]

    def machine_arn(self, name="nightly"):
        return f"arn:aws:states:us-east-1:123456789012:stateMachine:{name}"

    def machine_text(self, name="nightly"):
        return self.stepfunctions.describe_state_machine(stateMachineArn=self.machine_arn(name))["definition"]

    def start(self, machine="nightly", /, **fields):
        """An execution on the machine's current definition."""
        self.advance(2)
        return self.stepfunctions.start_execution(stateMachineArn=self.machine_arn(machine), **fields)[
            "executionArn"
        ]

    def create_function(self, name="submitter", key=None, **variables):
        self.sandbox.client("lambda").create_function(
            FunctionName=name,
            Role=ROLE,
            Code={"ZipFile": b"code"},
            Environment={"Variables": variables},
            **({"KMSKeyArn": key} if key else {}),
        )

    def execution_status(self, execution):
        return self.stepfunctions.describe_execution(executionArn=execution)["status"]
