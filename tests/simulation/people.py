"""Everyone else in the account: they run work, pin revisions, and change things by hand.

They do nothing that no tool could defend against, such as pinning a revision already marked as unused.
"""

import json
from contextlib import suppress

from botocore.exceptions import ClientError

from tests import world
from tests.simulation import stacks

STACK, REMOVED, RETIRE = "batchwright:stack", "batchwright:removed", "batchwright:retire"
THEIRS = "theirs"


class People:
    def __init__(self, sandbox, random):
        self.sandbox = sandbox
        self.random = random
        self.broken_by_hand = set()  # what was deregistered or deleted: work that names it is not our loss
        self.disturbances = dict.fromkeys(stacks.DEFINITIONS, 0)
        self.triggers = []

    def work(self):
        """What goes on at any moment, during an apply too."""
        return self._do(
            [*[self.submit] * 3, *[self.start] * 3, self.fire, self.abort, self.redrive, self.fail_attempt]
        )

    def meddle(self):
        pins = [self.pin_by_machine, self.pin_by_rule, self.pin_by_schedule, self.pin_by_pipe]
        return self._do(
            [
                *pins,
                *pins,
                self.deregister,
                self.register,
                self.delete_queue,
                self.delete_environment,
                self.disable_environment,
                self.invalidate,
                self.spoil_next_environment,
                self.attach_their_queue,
                self.retag,
            ]
        )

    def _do(self, actions):
        action = self.random.choice(actions)
        with suppress(ClientError, _NothingToChoose):
            action()
            return action.__name__
        return None

    def _call(self, service, operation, **params):
        return self.sandbox.call(service, operation, params, caller="people")

    def _choose(self, things, condition=lambda thing: True):
        candidates = [
            thing
            for thing in things.values()
            if REMOVED not in getattr(thing, "tags", ()) and condition(thing)
        ]
        if not candidates:
            raise _NothingToChoose
        return self.random.choice(candidates)

    def _queue(self):
        return self._choose(
            self.sandbox.queues, lambda queue: queue.state == "ENABLED" and queue.status != "DELETING"
        )

    def _newest(self):
        active = {
            revision.name: revision
            for revision in self.sandbox.revisions.values()
            if revision.status == "ACTIVE"
        }
        return self._choose(active, lambda revision: RETIRE not in revision.tags)

    def submit(self):
        revision = self._newest()
        request = {
            "jobName": "work",
            "jobQueue": self._queue().name,
            "jobDefinition": self.random.choice((revision.name, revision.arn)),
            "containerOverrides": {"command": ["sleep", str(self.random.choice((5, 60, 400, 3000)))]},
        }
        shape = self.random.random()
        if shape < 0.2:
            request["arrayProperties"] = {"size": 2}
        elif shape < 0.35:
            request["dependsOn"] = [
                {"jobId": self._choose(self.sandbox.jobs, lambda job: not job.finished).id}
            ]
        self._call("batch", "SubmitJob", **request)

    def fail_attempt(self):
        self.sandbox.fail_job(self._choose(self.sandbox.jobs, lambda job: job.status == "RUNNING").id)

    def start(self):
        machine = self._choose(self.sandbox.machines)
        arn = self.random.choice([machine.arn, *(version.arn for version in machine.versions.values())])
        self._call(
            "stepfunctions",
            "StartExecution",
            stateMachineArn=arn,
            input=json.dumps({"definition": self._newest().arn}),
        )

    def abort(self):
        execution = self._choose(self.sandbox.executions, lambda execution: execution.status == "RUNNING")
        self._call("stepfunctions", "StopExecution", executionArn=execution.arn)

    def redrive(self):
        """A redrivable execution holds its revisions, but not its queue or its machine."""
        execution = self._choose(self.sandbox.executions, lambda execution: execution.status == "ABORTED")
        queues = [queue for queue in self.sandbox.queues.values() if REMOVED not in queue.tags]
        if REMOVED not in execution.machine.tags and any(
            q.arn in execution.revision.definition for q in queues
        ):
            self._call("stepfunctions", "RedriveExecution", executionArn=execution.arn)

    def fire(self):
        self.sandbox.fire(self._choose(self.sandbox.triggers).arn)

    def pin_by_machine(self):
        document = stacks.program(
            self.random.choice(("pinned", "nested")), self._newest().arn, self._queue().arn
        )
        self._call(
            "stepfunctions",
            "CreateStateMachine",
            name=THEIRS,
            roleArn=world.ROLE,
            definition=json.dumps(document),
        )

    def pin_by_rule(self):
        pin = {"JobDefinition": self._newest().arn, "JobName": "fired"}
        target = {"Id": "1", "Arn": self._queue().arn, "RoleArn": world.ROLE, "BatchParameters": pin}
        with suppress(ClientError):
            self._call("events", "CreateEventBus", Name=THEIRS)
        self._call("events", "PutRule", Name=THEIRS, EventBusName=THEIRS, EventPattern='{"source": ["x"]}')
        self._call("events", "PutTargets", Rule=THEIRS, EventBusName=THEIRS, Targets=[target])

    def pin_by_schedule(self):
        revision = self._newest()
        pin = self.random.choice((revision.name, f"{revision.name}:{revision.number}"))
        request = json.dumps({"JobName": "fired", "JobQueue": self._queue().name, "JobDefinition": pin})
        target = {
            "Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob",
            "RoleArn": world.ROLE,
            "Input": request,
        }
        self._call(
            "scheduler",
            "CreateSchedule",
            Name=THEIRS,
            ScheduleExpression="rate(1 day)",
            FlexibleTimeWindow={"Mode": "OFF"},
            Target=target,
        )

    def pin_by_pipe(self):
        pin = {"BatchJobParameters": {"JobDefinition": self._newest().arn, "JobName": "fired"}}
        self._call(
            "pipes",
            "CreatePipe",
            Name=THEIRS,
            RoleArn=world.ROLE,
            Target=self._queue().arn,
            Source="arn:aws:sqs:us-east-1:123456789012:in",
            TargetParameters=pin,
        )

    def deregister(self):
        revision = self._newest()
        self.broken_by_hand |= {f"{revision.name}:{revision.number}", f"name {revision.name} "}
        self.disturbances[revision.name] += 1
        self._call("batch", "DeregisterJobDefinition", jobDefinition=revision.arn)

    def register(self):
        """On top of one of ours, so that the name stays the stack's."""
        revision = self._newest()
        self.disturbances[revision.name] += 1
        self._call(
            "batch",
            "RegisterJobDefinition",
            jobDefinitionName=revision.name,
            **stacks.job_definition("-theirs"),
        )

    def retag(self):
        thing = self._choose(
            {**self.sandbox.queues, **self.sandbox.environments}, lambda thing: STACK in thing.tags
        )
        self._call("batch", "TagResource", resourceArn=thing.arn, tags={"stray": "tag"})

    def delete_queue(self, queue=None):
        queue = queue or self._choose(
            self.sandbox.queues, lambda queue: all(job.finished for job in queue.jobs)
        )
        self.broken_by_hand |= {f"job-queue/{queue.name}", f"JobQueue {queue.name} "}
        self._call("batch", "UpdateJobQueue", jobQueue=queue.arn, state="DISABLED")
        self.sandbox.advance(self.sandbox.switches.settle_seconds)
        if all(job.finished for job in queue.jobs):
            self._call("batch", "DeleteJobQueue", jobQueue=queue.arn)

    def disable_environment(self):
        environment = self._choose(self.sandbox.environments)
        self._call("batch", "UpdateComputeEnvironment", computeEnvironment=environment.arn, state="DISABLED")
        return environment

    def delete_environment(self):
        environment = self.disable_environment()
        for queue in self.sandbox.queues.values():
            if environment.name in queue.environment_names:
                self.delete_queue(queue)
        self.sandbox.advance(10)
        if not environment.jobs:
            self._call("batch", "DeleteComputeEnvironment", computeEnvironment=environment.arn)

    def invalidate(self):
        self.sandbox.invalidate_environment(
            self._choose(self.sandbox.environments, lambda e: e.status == "VALID").name
        )

    def spoil_next_environment(self):
        self.sandbox.invalidate_next_environment()

    def attach_their_queue(self):
        environment = self._choose(self.sandbox.environments, lambda environment: environment.usable)
        order = [{"order": 1, "computeEnvironment": environment.arn}]
        self._call(
            "batch",
            "CreateJobQueue",
            jobQueueName=THEIRS,
            priority=1,
            state="ENABLED",
            computeEnvironmentOrder=order,
        )

    def withdraw_what_blocks(self):
        """Their queue, and their revisions where these have taken over a name. Batchwright refuses both."""
        self.sandbox.state().faults_for_new_environments.clear()
        while THEIRS in self.sandbox.queues:
            queue = self.sandbox.queues[THEIRS]
            with suppress(ClientError):
                self.delete_queue(queue)
                for job in [job for job in queue.jobs if not job.finished]:
                    self._call("batch", "TerminateJob", jobId=job.id, reason="done")
            self.sandbox.advance(5)
        active = [revision for revision in self.sandbox.revisions.values() if revision.status == "ACTIVE"]
        for revision in active:
            if not any(STACK in other.tags for other in active if other.name == revision.name):
                self.broken_by_hand |= {f"{revision.name}:{revision.number}", f"name {revision.name} "}
                self._call("batch", "DeregisterJobDefinition", jobDefinition=revision.arn)

    def withdraw_pins(self):
        for service, operation, params in [
            ("events", "RemoveTargets", {"Rule": THEIRS, "EventBusName": THEIRS, "Ids": ["1"]}),
            ("scheduler", "DeleteSchedule", {"Name": THEIRS}),
            ("pipes", "DeletePipe", {"Name": THEIRS}),
        ]:
            with suppress(ClientError):
                self._call(service, operation, **params)
        for machine in self.sandbox.machines.values():
            for version in list(machine.versions.values()):
                self._call("stepfunctions", "DeleteStateMachineVersion", stateMachineVersionArn=version.arn)
            if machine.name == THEIRS:
                self._call("stepfunctions", "DeleteStateMachine", stateMachineArn=machine.arn)


class _NothingToChoose(Exception):
    pass
