"""The people who pin revisions, and change things by hand between deploys."""

import json
from collections import Counter
from contextlib import suppress

from botocore.exceptions import ClientError

from tests import world
from tests.simulation import stacks
from tests.simulation.account import REMOVED, STACK, THEIRS, UNPROVED, NothingToChoose, Person
from tests.simulation.other_tool import NAMES

_VERSION_RULE = "starts-a-version"


class Meddlers(Person):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.disturbances = Counter()  # by definition: each may call for one more revision
        self.their_versions = set()

    def meddle(self):
        pins = [self.pin_by_machine, self.pin_by_rule, self.pin_by_schedule, self.pin_by_pipe]
        pins += [self.alias_a_version, self.trigger_a_version]
        pins += [self.pin_by_function, self.pin_by_subscriber]
        return self.do_one_of(
            [
                *pins,
                *pins,
                self.publish,
                self.deregister,
                self.register,
                self.delete_queue,
                self.delete_environment,
                self.disable_environment,
                self.invalidate,
                self.spoil_next_environment,
                self.attach_their_queue,
                self.retag,
                self.fill_tags,
            ]
        )

    def _version(self):
        machine = self.choose(self.sandbox.machines, self.unmarked_versions)
        return self.random.choice(self.unmarked_versions(machine))

    def alias_a_version(self):
        routes = [{"stateMachineVersionArn": self._version(), "weight": 100}]
        self.call("stepfunctions", "CreateStateMachineAlias", name=THEIRS, routingConfiguration=routes)

    def trigger_a_version(self):
        """Only one that works nothing out from its input, which a rule's would have to name."""
        arn = self._version()
        if '.$"' in self.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)["definition"]:
            raise NothingToChoose
        self.call("events", "PutRule", Name=_VERSION_RULE, ScheduleExpression="rate(1 day)")
        target = {"Id": "1", "Arn": arn, "RoleArn": world.ROLE}
        self.call("events", "PutTargets", Rule=_VERSION_RULE, Targets=[target])

    def publish(self):
        machine = self.choose(self.sandbox.machines)
        before = {version.arn for version in machine.versions.values()}
        reply = self.call("stepfunctions", "PublishStateMachineVersion", stateMachineArn=machine.arn)
        self.their_versions |= {reply["stateMachineVersionArn"]} - before

    def pin_by_machine(self):
        document = stacks.program(
            self.random.choice(("pinned", "nested")), self.newest_revision().arn, self.open_queue().arn
        )
        self.call(
            "stepfunctions",
            "CreateStateMachine",
            name=THEIRS,
            roleArn=world.ROLE,
            definition=json.dumps(document),
        )

    def pin_by_rule(self):
        pin = {"JobDefinition": self.newest_revision().arn, "JobName": "fired"}
        target = {"Id": "1", "Arn": self.open_queue().arn, "RoleArn": world.ROLE, "BatchParameters": pin}
        with suppress(ClientError):
            self.call("events", "CreateEventBus", Name=THEIRS)
        self.call("events", "PutRule", Name=THEIRS, EventBusName=THEIRS, EventPattern='{"source": ["x"]}')
        self.call("events", "PutTargets", Rule=THEIRS, EventBusName=THEIRS, Targets=[target])

    def pin_by_schedule(self):
        revision = self.newest_revision()
        pin = self.random.choice((revision.name, f"{revision.name}:{revision.number}"))
        request = json.dumps({"JobName": "fired", "JobQueue": self.open_queue().name, "JobDefinition": pin})
        target = {
            "Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob",
            "RoleArn": world.ROLE,
            "Input": request,
        }
        self.call(
            "scheduler",
            "CreateSchedule",
            Name=THEIRS,
            ScheduleExpression="rate(1 day)",
            FlexibleTimeWindow={"Mode": "OFF"},
            Target=target,
        )

    def pin_by_pipe(self):
        pin = {"BatchJobParameters": {"JobDefinition": self.newest_revision().arn, "JobName": "fired"}}
        self.call(
            "pipes",
            "CreatePipe",
            Name=THEIRS,
            RoleArn=world.ROLE,
            Target=self.open_queue().arn,
            Source="arn:aws:sqs:us-east-1:123456789012:in",
            TargetParameters=pin,
        )

    def pin_by_function(self):
        variables = {"DEFINITION": self.newest_revision().arn, "QUEUE": self.open_queue().name}
        request = {"Role": world.ROLE, "Code": {}, "Environment": {"Variables": variables}}
        self.call("lambda", "CreateFunction", FunctionName=THEIRS, **request)

    def pin_by_subscriber(self):
        job = {"JobName": "fired", "JobQueue": self.open_queue().name}
        job["JobDefinition"] = self.newest_revision().arn
        self.call("eventbridgev2", "CreateSubscriber", **world.subscriber(THEIRS, job))

    def deregister(self):
        revision = self.newest_revision()
        self.broken_by_hand |= {f"{revision.name}:{revision.number}", f"name {revision.name} "}
        self.disturbances[revision.name] += 1
        self.call("batch", "DeregisterJobDefinition", jobDefinition=revision.arn)

    def register(self):
        """On top of one of ours, so that the name stays the stack's."""
        revision = self.newest_revision()
        self.disturbances[revision.name] += 1
        self.call(
            "batch",
            "RegisterJobDefinition",
            jobDefinitionName=revision.name,
            **stacks.job_definition("-theirs"),
        )

    def retag(self):
        thing = self.choose(
            {**self.sandbox.queues, **self.sandbox.environments}, lambda thing: STACK in thing.tags
        )
        self.call("batch", "TagResource", resourceArn=thing.arn, tags={"stray": "tag"})

    def fill_tags(self):
        things = {**self.sandbox.queues, **self.sandbox.environments, **self.sandbox.revisions}
        thing = self.choose(things, lambda thing: STACK in thing.tags)
        filling = {f"stray{number}": "tag" for number in range(50 - len(thing.tags))}
        self.call("batch", "TagResource", resourceArn=thing.arn, tags=filling)

    def delete_queue(self, queue=None):
        queue = queue or self.choose(
            self.sandbox.queues, lambda queue: all(job.finished for job in queue.jobs)
        )
        self.broken_by_hand |= {f"job-queue/{queue.name}", f"JobQueue {queue.name} "}
        self.call("batch", "UpdateJobQueue", jobQueue=queue.arn, state="DISABLED")
        self.sandbox.advance(self.sandbox.switches.settle_seconds)
        if all(job.finished for job in queue.jobs):
            self.call("batch", "DeleteJobQueue", jobQueue=queue.arn)

    def disable_environment(self):
        environment = self.choose(self.sandbox.environments)
        self.call("batch", "UpdateComputeEnvironment", computeEnvironment=environment.arn, state="DISABLED")
        return environment

    def delete_environment(self):
        environment = self.disable_environment()
        for queue in self.sandbox.queues.values():
            if environment.name in queue.environment_names:
                self.delete_queue(queue)
        self.sandbox.advance(10)
        if not environment.jobs:
            self.call("batch", "DeleteComputeEnvironment", computeEnvironment=environment.arn)

    def invalidate(self):
        self.sandbox.invalidate_environment(
            self.choose(self.sandbox.environments, lambda e: e.status == "VALID").name
        )

    def spoil_next_environment(self):
        self.sandbox.invalidate_next_environment()

    def attach_their_queue(self):
        environment = self.choose(
            self.sandbox.environments, lambda one: one.usable and UNPROVED not in one.tags
        )
        order = [{"order": 1, "computeEnvironment": environment.arn}]
        self.call(
            "batch",
            "CreateJobQueue",
            jobQueueName=THEIRS,
            priority=1,
            state="ENABLED",
            computeEnvironmentOrder=order,
            tags={"DefaultDefinition": self.newest_revision().arn},
        )

    def withdraw_what_blocks(self):
        """Their queue, and their revisions where these have taken over a name. Batchwright refuses both."""
        self.sandbox.state().faults_for_new_environments.clear()
        while THEIRS in self.sandbox.queues:
            queue = self.sandbox.queues[THEIRS]
            with suppress(ClientError):
                self.delete_queue(queue)
                for job in [job for job in queue.jobs if not job.finished]:
                    self.call("batch", "TerminateJob", jobId=job.id, reason="done")
            self.sandbox.advance(5)
        active = [revision for revision in self.sandbox.revisions.values() if revision.status == "ACTIVE"]
        for revision in (one for one in active if one.name not in NAMES):
            if not any(STACK in other.tags for other in active if other.name == revision.name):
                self.broken_by_hand |= {f"{revision.name}:{revision.number}", f"name {revision.name} "}
                self.call("batch", "DeregisterJobDefinition", jobDefinition=revision.arn)

    def cancel_stranded_jobs(self):
        """Those of a removed queue whose environments these people broke: no file is left to mend them by."""
        box = self.sandbox
        for queue in box.queues.values():
            if REMOVED in queue.tags and not any(box.environments[e].usable for e in queue.environment_names):
                for job in [job for job in queue.jobs if not job.finished]:
                    self.call("batch", "TerminateJob", jobId=job.id, reason="stranded")

    def withdraw_pins(self):
        """All that these people made. The versions that Batchwright published are left to it."""
        subscribers = [arn for arn, one in self.sandbox.triggers.items() if one.kind == "subscriber"]
        for service, operation, params in [
            ("events", "RemoveTargets", {"Rule": THEIRS, "EventBusName": THEIRS, "Ids": ["1"]}),
            ("events", "RemoveTargets", {"Rule": _VERSION_RULE, "Ids": ["1"]}),
            ("scheduler", "DeleteSchedule", {"Name": THEIRS}),
            ("pipes", "DeletePipe", {"Name": THEIRS}),
            ("lambda", "DeleteFunction", {"FunctionName": THEIRS}),
            *(("eventbridgev2", "DeleteSubscriber", {"SubscriberArn": arn}) for arn in subscribers),
        ]:
            with suppress(ClientError):
                self.call(service, operation, **params)
        for thing in {**self.sandbox.queues, **self.sandbox.environments, **self.sandbox.revisions}.values():
            if stray := [key for key in thing.tags if key.startswith("stray")]:
                with suppress(ClientError):
                    self.call("batch", "UntagResource", resourceArn=thing.arn, tagKeys=stray)
        for machine in self.sandbox.machines.values():
            for alias in list(machine.aliases.values()):
                arn = alias["stateMachineAliasArn"]
                self.call("stepfunctions", "DeleteStateMachineAlias", stateMachineAliasArn=arn)
            for version in list(machine.versions.values()):
                if version.arn in self.their_versions and version.description is None:
                    self.call(
                        "stepfunctions", "DeleteStateMachineVersion", stateMachineVersionArn=version.arn
                    )
            if machine.name == THEIRS:
                self.call("stepfunctions", "DeleteStateMachine", stateMachineArn=machine.arn)
