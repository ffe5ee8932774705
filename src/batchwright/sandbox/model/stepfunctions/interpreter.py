"""Steps an execution through its states. At one that the model cannot run, it stays RUNNING."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch import scheduler, service_calls
from batchwright.sandbox.model.batch.checks import Refusal
from batchwright.sandbox.model.batch.job_views import describe_job
from batchwright.sandbox.model.batch.submission import identity
from batchwright.sandbox.model.documents import Doc, T, present, upper_camel
from batchwright.sandbox.model.records import BatchJob, Execution, Machine
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions.data_flow import Flow, JsonataFlow, JsonPathFlow
from batchwright.sandbox.model.stepfunctions.expressions import CannotRun, StateError
from batchwright.sandbox.model.timeline import as_datetime

MAX_EVENTS = 25000  # SF5
_TRANSITION_SECONDS = 0.01
_BATCH_TASK = re.compile(r"arn:[\w-]+:states:::(?:aws-sdk:)?batch:submitJob(\.sync|\.waitForTaskToken)?")

Done = Callable[[Any], None]
Failed = Callable[[StateError], None]


def run(region: RegionState, execution: Execution) -> None:
    """Starts at `execution.state`, which is also how a redrive resumes (SF5)."""
    program = execution.revision.program  # SF1
    execution.machine.running += 1
    runner = _Runner(region, execution)
    root = _Strand(
        program["States"],
        done=lambda output: end(region, execution, "SUCCEEDED", {"output": json.dumps(output)}),
        failed=lambda error: end(region, execution, "FAILED", present(error=error.error, cause=error.cause)),
    )
    runner.enter(root, execution.state, execution.state_input)
    limit = 300 if execution.machine.type == "EXPRESS" else 365 * 86400  # SF7, SF1
    if isinstance(program.get("TimeoutSeconds"), int):
        limit = min(limit, program["TimeoutSeconds"])
    runner.later(root, limit, lambda: end(region, execution, "TIMED_OUT", {"error": "States.Timeout"}))


def end(region: RegionState, execution: Execution, status: str, outcome: Doc) -> None:
    region.journal.set(execution, status=status, stopped_at=region.now, outcome=outcome)
    execution.machine.running -= 1
    for job in execution.awaited_jobs:
        scheduler.stop(region, job, "The Task state that ran this job was aborted.")
    execution.awaited_jobs = []
    remove_if_deleted(region, execution.machine)


def remove_if_deleted(region: RegionState, machine: Machine) -> None:
    """SF14: a machine is DELETING until its last execution has ended."""

    def remove() -> None:
        if region.machines.get(machine.name) is machine:
            region.remove(region.machines, machine.name)

    if machine.status == "DELETING" and not machine.running:
        region.once_settled(remove)


@dataclass
class _Strand:
    """One thread of control: the machine itself, a Parallel branch or a Map item."""

    states: Doc
    done: Done
    failed: Failed
    parent: _Strand | None = None
    abandoned: bool = False

    @property
    def live(self) -> bool:
        return not self.abandoned and (self.parent is None or self.parent.live)


@dataclass
class _Visit:
    """One stay in a state, its retries included."""

    strand: _Strand
    state: Doc
    flow: Flow
    retries: Counter[int] = field(default_factory=Counter)


class _Runner:
    def __init__(self, region: RegionState, execution: Execution) -> None:
        self._region = region
        self._execution = execution
        self._redrive = execution.redrive_count

    def later(self, strand: _Strand, seconds: float, step: Callable[[], None]) -> None:
        def guarded() -> None:
            execution = self._execution
            if execution.status != "RUNNING" or execution.redrive_count != self._redrive or not strand.live:
                return
            execution.events += 1
            if execution.machine.status == "DELETING":  # SF14
                end(self._region, execution, "ABORTED", {"cause": "The state machine was deleted."})
            elif execution.events >= MAX_EVENTS:
                outcome = {"error": "States.Runtime", "cause": "Too many events."}
                end(self._region, execution, "FAILED", outcome)
            else:
                _attempt(step, strand.failed)

        self._region.timeline.after(seconds, guarded)

    def enter(self, strand: _Strand, name: str, data: Any) -> None:
        execution, state = self._execution, strand.states[name]
        if strand.parent is None:
            execution.state, execution.state_input = name, data
        language = state.get("QueryLanguage", execution.revision.program.get("QueryLanguage"))  # SF10
        flow = JsonataFlow if language == "JSONata" else JsonPathFlow
        visit = _Visit(strand, state, flow(state, data, self._context(name), execution.variables))
        self._continue(visit, _TRANSITION_SECONDS, lambda: self._perform(visit))

    def _continue(self, visit: _Visit, seconds: float, step: Callable[[], None]) -> None:
        self.later(visit.strand, seconds, lambda: _attempt(step, lambda error: self._recover(visit, error)))

    def _perform(self, visit: _Visit) -> None:
        state, flow = visit.state, visit.flow
        match state["Type"]:
            case "Pass" | "Succeed":
                self._leave(visit, state["Result"] if "Result" in state else flow.arguments())
            case "Fail":
                raise StateError(flow.field("Error"), flow.field("Cause"))
            case "Wait":
                self._continue(visit, self._wait_seconds(flow), lambda: self._leave(visit, flow.arguments()))
            case "Parallel":
                self._fan_out(visit, [(branch, flow.arguments()) for branch in state["Branches"]], 0)
            case "Map" if "ItemReader" not in state and "ItemBatcher" not in state:
                items = flow.arguments() if flow.field("Items") is None else flow.field("Items")
                if not isinstance(items, list):
                    raise StateError("States.Runtime", "The items of a Map state must be an array.")
                processor = state.get("ItemProcessor") or state["Iterator"]
                work = [(processor, flow.item_input(index, item)) for index, item in enumerate(items)]
                self._fan_out(visit, work, flow.field("MaxConcurrency") or 0)
            case "Task" if task := _BATCH_TASK.fullmatch(state["Resource"]):  # SF9
                self._submit(visit, task[1])
            case "Task" if state["Resource"].endswith(service_calls.UPDATE_ENVIRONMENT):
                self._leave(visit, self._ask_batch(visit, service_calls.update_environment))

    def _leave(self, visit: _Visit, result: Any) -> None:
        output = visit.flow.output(result)
        if "Next" in visit.state:
            self.enter(visit.strand, visit.state["Next"], output)
        else:
            visit.strand.done(output)

    def _wait_seconds(self, flow: Flow) -> float:
        if (seconds := flow.field("Seconds")) is not None:
            return max(0.0, float(seconds))
        return max(0.0, datetime.fromisoformat(flow.field("Timestamp")).timestamp() - self._region.now)

    def _ask_batch(self, visit: _Visit, call: Callable[[RegionState, object], T]) -> T:
        try:
            return call(self._region, visit.flow.arguments())
        except AwsError as error:
            if isinstance(error, Refusal) and error.cause:
                self._region.record_casualty("execution", self._execution.arn, error.cause, error.message)
            raise StateError(f"Batch.{error.code}", error.message) from None  # SF12

    def _submit(self, visit: _Visit, pattern: str | None) -> None:
        execution, job = self._execution, self._ask_batch(visit, service_calls.submit_job)
        execution.jobs.append(job)
        if pattern is None:
            self._leave(visit, upper_camel(identity(job)))
        elif pattern == ".sync":
            execution.awaited_jobs.append(job)
            job.watchers.append(lambda _job: self._continue(visit, 0, lambda: self._job_ended(visit, job)))

    def _job_ended(self, visit: _Visit, job: BatchJob) -> None:
        result = upper_camel(describe_job(self._region, job))
        if job.status == "FAILED":
            raise StateError("States.TaskFailed", json.dumps(result))
        self._leave(visit, result)

    def _fan_out(self, visit: _Visit, work: list[tuple[Doc, Any]], at_once: int) -> None:
        results: dict[int, Any] = {}
        strands: list[_Strand] = []

        def start_next() -> None:
            index = len(strands)
            scope, data = work[index]
            strands.append(_Strand(scope["States"], lambda output: done(index, output), failed, visit.strand))
            self.enter(strands[index], scope["StartAt"], data)

        def done(index: int, output: Any) -> None:
            results[index] = output
            if len(strands) < len(work):
                start_next()
            elif len(results) == len(work):
                self._continue(visit, 0, lambda: self._leave(visit, [results[at] for at in sorted(results)]))

        def failed(error: StateError) -> None:
            for strand in strands:
                strand.abandoned = True
            self.later(visit.strand, 0, lambda: self._recover(visit, error))

        for _ in work[: at_once or None]:
            start_next()
        if not work:
            self._leave(visit, [])

    def _recover(self, visit: _Visit, error: StateError) -> None:
        for index, retrier in enumerate(visit.state.get("Retry", [])):
            if _handles(retrier, error):
                tries = visit.retries[index]
                if tries >= retrier.get("MaxAttempts", 3):
                    break
                visit.retries[index] += 1
                delay = retrier.get("IntervalSeconds", 1) * retrier.get("BackoffRate", 2) ** min(tries, 64)
                delay = min(delay, retrier.get("MaxDelaySeconds", delay))
                self._continue(visit, delay, lambda: self._perform(visit))
                return
        for catcher in visit.state.get("Catch", []):
            if _handles(catcher, error):
                output = visit.flow.output({"Error": error.error, "Cause": error.cause}, catcher)
                self.enter(visit.strand, catcher["Next"], output)
                return
        visit.strand.failed(error)

    def _context(self, state_name: str) -> Doc:
        execution = self._execution
        return {
            "Execution": {
                "Id": execution.arn,
                "Name": execution.name,
                "Input": json.loads(execution.input),
                "StartTime": as_datetime(execution.started_at).isoformat(),
                "RedriveCount": execution.redrive_count,
            },
            "StateMachine": {"Id": execution.machine.arn, "Name": execution.machine.name},
            "State": {"Name": state_name, "EnteredTime": as_datetime(self._region.now).isoformat()},
            "Task": {"Token": "sandbox"},
        }


def _attempt(step: Callable[[], None], failed: Failed) -> None:
    try:
        step()
    except StateError as error:
        failed(error)
    except CannotRun:
        return
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # Validation covers structure only, so a field may still hold nonsense.
        failed(StateError("States.Runtime", f"The state is malformed: {error!r}"))


def _handles(handler: Doc, error: StateError) -> bool:
    names = handler.get("ErrorEquals", [])
    wildcard = "States.ALL" in names or "States.TaskFailed" in names
    return error.error != "States.Runtime" and (wildcard or error.error in names)
