"""What people and their workloads do in the account, outside Terraform."""

import base64
import json

from tests.plugins.terraform.workspace import until
from tests.world import ROLE, definition, submit_task

MIME = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/bash\necho {}\n--B--\n'  # noqa: E501


class Account:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.batch, self.ec2, self.states = map(sandbox.client, ("batch", "ec2", "stepfunctions"))

    def publish_template(self, text):
        """Creates the template `worker`, or its next version."""
        exists = "worker" in self.sandbox.templates
        create = self.ec2.create_launch_template_version if exists else self.ec2.create_launch_template
        user_data = base64.b64encode(MIME.format(text).encode()).decode()
        create(LaunchTemplateName="worker", LaunchTemplateData={"UserData": user_data})

    def revisions(self, name="align", status="ACTIVE"):
        found = self.batch.describe_job_definitions(jobDefinitionName=name, status=status)["jobDefinitions"]
        return dict(sorted((item["revision"], item) for item in found))

    def environments(self):
        found = self.batch.describe_compute_environments()["computeEnvironments"]
        return {item["computeEnvironmentName"]: item for item in found}

    def queues(self):
        return {item["jobQueueName"]: item for item in self.batch.describe_job_queues()["jobQueues"]}

    def members(self, queue="main"):
        order = sorted(self.queues()[queue]["computeEnvironmentOrder"], key=lambda entry: entry["order"])
        return [entry["computeEnvironment"].rpartition("/")[2] for entry in order]

    def run_job(self, queue="main", job_definition="align"):
        overrides = {"command": ["sleep", "3600"]}
        job = self.batch.submit_job(
            jobName="work", jobQueue=queue, jobDefinition=job_definition, containerOverrides=overrides
        )["jobId"]
        self.until(lambda: self.job_status(job) == "RUNNING")
        return job

    def job_status(self, job):
        return self.batch.describe_jobs(jobs=[job])["jobs"][0]["status"]

    def point_machine_at(self, pinned):
        """The machine `nightly` runs a long job, and then submits the pinned revision."""
        if not self.revisions("first"):
            self.batch.register_job_definition(jobDefinitionName="first", **definition())
        long = submit_task("first", Next="Second")
        long["Parameters"]["ContainerOverrides"] = {"Command": ["sleep", "3600"]}
        text = json.dumps(
            {"StartAt": "First", "States": {"First": long, "Second": submit_task(pinned, End=True)}}
        )
        if "nightly" in self.sandbox.machines:
            self.states.update_state_machine(stateMachineArn=self.machine_arn("nightly"), definition=text)
        else:
            self.states.create_state_machine(name="nightly", definition=text, roleArn=ROLE)

    def start_execution(self, machine="nightly"):
        """Returns a function that ends its first job, and then says how the execution ended."""
        before = set(self.sandbox.jobs)
        arn = self.states.start_execution(stateMachineArn=self.machine_arn(machine))["executionArn"]

        def status():
            return self.states.describe_execution(executionArn=arn)["status"]

        (job,) = self.until(lambda: status() and set(self.sandbox.jobs) - before)
        self.until(lambda: self.job_status(job) == "RUNNING")

        def finish():
            self.sandbox.finish_job(job)
            self.until(lambda: status() != "RUNNING")
            return status()

        return finish

    def until(self, condition):
        """On a manual clock, time passes meanwhile."""
        return until(lambda: self.sandbox.clock.sleep(0.1) or condition())

    def machine_arn(self, name):
        return f"arn:aws:states:us-east-1:123456789012:stateMachine:{name}"
