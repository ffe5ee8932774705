"""The people who run work, at any moment: during an apply too."""

import json
from collections import Counter

from tests.simulation import stacks
from tests.simulation.account import CANARY, REMOVED, Person
from tests.simulation.triggers import is_spent

LONGEST_JOB = 3000
STREAM_INTERVAL = 100
_STREAM_JOB = 280  # so that a stream needs more than a cramped environment has
_MOST_CHILDREN = 2


def orders_of(job):
    """What a head job was told to submit, and where: by its definition, its overrides or its parameters."""
    environment = job.spec["containerProperties"].get("environment", ())
    told = {entry["name"]: entry["value"] for entry in environment} | job.spec["parameters"]
    return (told["CHILD"], told["QUEUE"]) if "CHILD" in told else None


class Workers(Person):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._children = Counter()

    def work(self):
        return self.do_one_of(
            [
                *[self.submit] * 3,
                *[self.start] * 4,
                *(
                    self.submit_head,
                    self.submit_child,
                    self.fire,
                    self.abort,
                    self.redrive,
                    self.fail_attempt,
                ),
            ]
        )

    def submit(self):
        revision = self.newest_revision()
        request = self._request(self.random.choice((revision.name, revision.arn)), self.open_queue().name)
        shape = self.random.random()
        if shape < 0.2:
            request["arrayProperties"] = {"size": 2}
        elif shape < 0.35:
            waited_for = self.choose(self.sandbox.jobs, lambda job: not job.finished)
            request["dependsOn"] = [{"jobId": waited_for.id}]
        self.call("batch", "SubmitJob", **request)

    def submit_an_array(self):
        request = self._request(self.newest_revision().arn, self.open_queue().name, seconds=3600)
        self.call("batch", "SubmitJob", **request, arrayProperties={"size": 2})

    def submit_head(self):
        """A plain definition, whose job is told at submission what to submit later."""
        child, queue = self.newest_revision(stacks.DEFINITIONS), self.open_queue()
        container, others = stacks.orders_for_a_head_job(
            self.random.choice((child.arn, child.name, f"{child.name}:{child.number}")),
            self.random.choice((queue.arn, queue.name)),
            self.random.choice(("environment", "parameters")),
        )
        request = self._request(self.newest_revision(stacks.DEFINITIONS).arn, self.open_queue().name)
        request["containerOverrides"] |= container
        self.call("batch", "SubmitJob", **request, **others)

    def submit_child(self):
        """That a head job can do so at any moment is an invariant. This adds the children themselves."""

        def has_more_to_submit(job):
            return job.status == "RUNNING" and orders_of(job) and self._children[job.id] < _MOST_CHILDREN

        head = self.choose(self.sandbox.jobs, has_more_to_submit)
        self._children[head.id] += 1
        self.call("batch", "SubmitJob", **self._request(*orders_of(head)))

    def feed_the_stream(self):
        for queue in self.sandbox.queues.values():
            if not {REMOVED, CANARY} & queue.tags.keys() and len(queue.runnable) < 2:

                def stream(queue=queue):
                    definition = self.newest_revision(stacks.DEFINITIONS).name
                    self.call("batch", "SubmitJob", **self._request(definition, queue.name, _STREAM_JOB))

                self.do_one_of([stream])

    def _request(self, definition, queue, seconds=None):
        seconds = seconds or self.random.choice((5, 60, 400, LONGEST_JOB))
        overrides = {"command": ["sleep", str(seconds)]}
        return {
            "jobName": "work",
            "jobQueue": queue,
            "jobDefinition": definition,
            "containerOverrides": overrides,
        }

    def fail_attempt(self):
        self.sandbox.fail_job(self.choose(self.sandbox.jobs, lambda job: job.status == "RUNNING").id)

    def start(self):
        machine = self.choose(self.sandbox.machines)
        aliases = [alias["stateMachineAliasArn"] for alias in machine.aliases.values()]
        given = {"definition": self.newest_revision().arn, "queue": self.open_queue().name}
        if "States.Format" in json.dumps(machine.current.program):
            names = zip(("JobDefinition", "JobQueue"), given.values(), strict=True)
            given = {field: {"start": name[:-1], "end": name[-1]} for field, name in names}
        self.call(
            "stepfunctions",
            "StartExecution",
            stateMachineArn=self.random.choice([machine.arn, *self.unmarked_versions(machine), *aliases]),
            input=json.dumps(given),
        )

    def abort(self):
        execution = self.choose(self.sandbox.executions, lambda execution: execution.status == "RUNNING")
        self.call("stepfunctions", "StopExecution", executionArn=execution.arn)

    def start_and_abort(self):
        self.start()
        self.abort()

    def redrive(self):
        """A redrivable execution holds what it names, but not its own machine."""
        execution = self.choose(self.sandbox.executions, lambda execution: execution.status == "ABORTED")
        if REMOVED not in execution.machine.tags:
            self.call("stepfunctions", "RedriveExecution", executionArn=execution.arn)

    def fire(self):
        self.sandbox.fire(self.choose(self.sandbox.triggers, lambda one: not is_spent(self.sandbox, one)).arn)
