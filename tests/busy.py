"""An account that others keep busy. None of it is the stack's."""

import json
from dataclasses import dataclass, replace

from tests.world import ROLE, WEEK, definition, environment, queue, submit_task, wait_then

_YEAR = 360 * 86400


@dataclass(frozen=True)
class Size:
    machines: int = 500  # with two versions each
    machines_with_executions: int = 100
    executions: int = 10_000  # half running, half redrivable
    queued_jobs: int = 20_000
    array: int = 10_000
    arrays: int = 1
    queues: int = 50
    rules: int = 300
    schedules: int = 2_000
    finished_jobs: int = 0
    functions: int = 0

    def times_ten(self):
        """Ten times the machines, executions and unfinished jobs."""
        grown = ("machines", "machines_with_executions", "executions", "queued_jobs", "arrays")
        return replace(self, **{name: getattr(self, name) * 10 for name in grown})


BUSY = Size(finished_jobs=7 * 100_000, functions=500)
SMALLER = Size(40, 8, 160, 1_500, 200, 1, 12, 30, 200, 1_500, 20)  # the same shape, for tests


def fill(world, size):
    """Step Functions' rates apply once this returns, which is a while after the others' last deploy."""
    box = world.sandbox
    world.switch(step_functions_throttles=False, max_queues=size.queues + 50)

    def call(service, operation, **params):
        return box.call(service, operation, params, caller="others")

    call(
        "batch", "CreateComputeEnvironment", computeEnvironmentName="theirs", state="ENABLED", **environment()
    )
    call("batch", "RegisterJobDefinition", jobDefinitionName="theirs", **definition())
    world.advance(5)
    queues = [f"theirs{number}" for number in range(size.queues)]
    for name in queues:
        call("batch", "CreateJobQueue", jobQueueName=name, state="ENABLED", **queue("theirs"))
    world.advance(5)
    for name in queues if size.finished_jobs else ():
        add_finished_jobs(world, name, size.finished_jobs // len(queues), WEEK, "theirs")
    for number in range(size.functions):
        variables = {"Variables": {"QUEUE": "theirs0", "DEFINITION": "theirs"}}
        call(
            "lambda",
            "CreateFunction",
            FunctionName=f"theirs{number}",
            Role=ROLE,
            Code={},
            Environment=variables,
        )
    _machines(world, call, size)
    _triggers(call, size)
    for number in range(size.arrays + size.queued_jobs):
        command = ["sleep", str(_YEAR)]
        shape = {"arrayProperties": {"size": size.array}} if number < size.arrays else {}
        overrides = {"command": command, "environment": [{"name": "SAMPLE", "value": f"sample-{number}"}]}
        request = {"jobName": "work", "jobQueue": queues[number % len(queues)], "jobDefinition": "theirs"}
        call("batch", "SubmitJob", **request, **shape, containerOverrides=overrides)
    world.advance(600)
    world.switch(step_functions_throttles=True)
    box.calls.clear()


def add_finished_jobs(world, job_queue, number, seconds=0, job_definition="theirs"):
    """Spread over the past `seconds`, as far as that is after the queue's last job."""
    if not world.sandbox.state().revisions_by_name.get(job_definition.partition(":")[0]):
        world.batch.register_job_definition(jobDefinitionName=job_definition, **definition())
    world.sandbox.seed_finished_jobs(job_queue, job_definition, number, seconds)


def _machines(world, call, size):
    arns = [world.machine_arn(f"theirs{number}") for number in range(size.machines)]
    first, second = (json.dumps(wait_then(submit_task("theirs:1", "theirs0"), _YEAR - n)) for n in (0, 1))
    for arn in arns:
        name = arn.rpartition(":")[2]
        call("stepfunctions", "CreateStateMachine", name=name, roleArn=ROLE, definition=first, publish=True)
        call("stepfunctions", "UpdateStateMachine", stateMachineArn=arn, definition=second, publish=True)
    world.advance(60)
    for number in range(size.executions):
        arn = arns[number // 2 % size.machines_with_executions]
        started = call("stepfunctions", "StartExecution", stateMachineArn=arn)
        if number % 2:
            call("stepfunctions", "StopExecution", executionArn=started["executionArn"])


def _triggers(call, size):
    request = json.dumps({"JobName": "tick", "JobQueue": "theirs0", "JobDefinition": "theirs"})
    for number in range(size.rules):
        call("events", "PutRule", Name=f"theirs{number}", ScheduleExpression="rate(1 day)")
        target = {"Id": "1", "Arn": "arn:aws:lambda:us-east-1:123456789012:function:theirs"}
        call("events", "PutTargets", Rule=f"theirs{number}", Targets=[target])
    for number in range(size.schedules):
        call(
            "scheduler",
            "CreateSchedule",
            Name=f"theirs{number}",
            ScheduleExpression="cron(0 0 1 7 ? *)",  # so that the account keeps its size
            FlexibleTimeWindow={"Mode": "OFF"},
            Target={"Arn": "arn:aws:scheduler:::aws-sdk:batch:submitJob", "RoleArn": ROLE, "Input": request},
        )
