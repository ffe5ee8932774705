"""The life of a job: held, placed, run, retried and finished."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from batchwright.sandbox.model.batch import commands, consumption, fit, instances, workload
from batchwright.sandbox.model.batch.environment_health import invalidate, settle
from batchwright.sandbox.model.batch.lookup import matches
from batchwright.sandbox.model.documents import Doc, present
from batchwright.sandbox.model.records import BatchJob, CasualtyCause, Environment
from batchwright.sandbox.model.region import RegionState

# Together, one second from SubmitJob to RUNNING.
_SUBMITTED_SECONDS = 0.25
_RUNNABLE_SECONDS = 0.25
_STARTING_SECONDS = 0.5
_EXITED = "Essential container in task exited"
_NO_CAPACITY = (  # OP1
    "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - Service cannot fulfill the capacity requested for the "
    "instance type."
)
_NEVER_JOINED = (  # OP19
    "CLIENT_ERROR - Your compute environment has been INVALIDATED and scaled down because none of the "
    "instances joined the underlying ECS Cluster."
)
_UNREACHABLE = re.compile(r"[^/]+\.invalid/")
_CANNOT_PULL = "CannotPullContainerError: no such host"
_ALL_INVALID = "ACTION_REQUIRED - CE(s) associated with the job queue are invalid."
_UNDETERMINED = "UNDETERMINED - Batch job is blocked, root cause is undetermined."


def enqueue(region: RegionState, job: BatchJob) -> None:
    _list(region, job)
    region.timeline.after(_SUBMITTED_SECONDS, lambda: _admit(region, job))


def place_soon(region: RegionState) -> None:
    if not region.placement_due:
        region.placement_due = True
        region.timeline.after(_RUNNABLE_SECONDS, lambda: _place_all(region))


def kill(region: RegionState, job: BatchJob, cause: CasualtyCause, detail: str) -> None:
    """The job loses its attempt to a change of infrastructure. It may be retried (CE16)."""
    region.record_casualty("job", job.id, cause, detail)
    if cause in (CasualtyCause.QUEUE_DELETED, CasualtyCause.DEREGISTERED):
        stop(region, job, f"Job terminated: {cause} ({detail})")
    else:
        end_attempt(region, job, None, f"Host EC2 instance terminated: {cause} ({detail})")


def stop(region: RegionState, job: BatchJob, reason: str, status: str = "FAILED") -> None:
    """Ends a job for good, wherever it is in its life."""
    if job.finished:
        return
    if job.status in ("STARTING", "RUNNING"):
        _leave_environment(region, job, 0 if status == "SUCCEEDED" else None, reason)
    _finish(region, job, status, reason)
    for child in job.children:
        stop(region, child, reason, status)


def end_attempt(region: RegionState, job: BatchJob, exit_code: int | None, reason: str = _EXITED) -> None:
    _leave_environment(region, job, exit_code, reason)
    if exit_code == 0:
        _finish(region, job, "SUCCEEDED", reason)
    elif _should_retry(job, exit_code, reason):
        _make_runnable(region, job)  # JQ13
    else:
        _finish(region, job, "FAILED", reason)


def log_stream(job: BatchJob) -> tuple[str, str]:
    """The CloudWatch Logs group and stream of its latest attempt."""
    options = workload.main_container(job.spec).get("logConfiguration", {}).get("options", {})
    prefix = options.get("awslogs-stream-prefix", job.revision.name)
    return options.get("awslogs-group", "/aws/batch/job"), f"{prefix}/default/{job.task_id}"


def milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def _list(region: RegionState, job: BatchJob) -> None:
    region.journal.put(region.jobs, job.id, job)
    region.journal.append(job.queue.jobs, job)


def _admit(region: RegionState, job: BatchJob) -> None:
    if job.finished:
        return
    dependencies = job.spec.get("dependsOn", [])
    size = job.spec.get("arrayProperties", {}).get("size")
    if not size:
        _hold(region, job, [region.jobs[one["jobId"]] for one in dependencies])
        return
    region.journal.set(job, status="PENDING")  # JQ16: for as long as its children run
    job.waits_for = size
    for index in range(size):
        child = replace(
            job,
            id=f"{job.id}:{index}",
            arn=f"{job.arn}:{index}",
            status="SUBMITTED",
            parent=job,
            index=index,
            children=[],
            waits_for=0,
            watchers=[lambda _child: _child_finished(region, job)],
        )
        region.journal.append(job.children, child)
        _list(region, child)
    for index, child in enumerate(job.children):
        awaited = [_dependency_of_child(region, job, index, one) for one in dependencies]
        _hold(region, child, [one for one in awaited if one])


def _dependency_of_child(
    region: RegionState, parent: BatchJob, index: int, dependency: Doc
) -> BatchJob | None:
    if "jobId" not in dependency:
        return parent.children[index - 1] if index else None  # SEQUENTIAL
    other = region.jobs[dependency["jobId"]]
    return other.children[index] if dependency.get("type") == "N_TO_N" and other.children else other


def _child_finished(region: RegionState, parent: BatchJob) -> None:
    parent.waits_for -= 1
    if parent.waits_for == 0 and not parent.finished:
        failed = any(child.status == "FAILED" for child in parent.children)
        _finish(region, parent, *(("FAILED", "Array Child Job failed") if failed else ("SUCCEEDED", None)))


def _hold(region: RegionState, job: BatchJob, dependencies: list[BatchJob]) -> None:
    def release(dependency: BatchJob) -> None:
        job.waits_for -= 1
        if job.finished:
            return
        if dependency.status == "FAILED":
            _finish(region, job, "FAILED", "Dependent Job failed")
        elif job.waits_for == 0 and job.flags.get("isCancelled"):
            _finish(region, job, "FAILED", job.status_reason)
        elif job.waits_for == 0:
            _make_runnable(region, job)

    if not dependencies:
        _make_runnable(region, job)
        return
    job.waits_for, job.was_held = len(dependencies), True
    region.journal.set(job, status="PENDING")
    for dependency in dependencies:
        if dependency.finished:
            release(dependency)
        else:
            dependency.watchers.append(release)


def _make_runnable(region: RegionState, job: BatchJob) -> None:
    region.journal.set(
        job, status="RUNNABLE", task_id=None, started_at=None, exit_code=None, container_reason=None
    )
    job.runnable_at, job.first_in_line_at = region.now, None
    job.queue.runnable.append(job)
    place_soon(region)


def _place_all(region: RegionState) -> None:
    region.placement_due = False
    waiting = [queue for queue in region.queues.values() if queue.runnable]  # JQ4: DISABLED ones too
    for queue in sorted(waiting, key=lambda queue: (-queue.priority, queue.name)):  # JQ2
        environments = [one for name in queue.environment_names if (one := region.environments.get(name))]
        set_aside = []  # a job that waits for a consumable resource does not block the jobs behind it
        while queue.runnable:
            job = queue.runnable[0]
            if job.status == "RUNNABLE" and not consumption.are_available(region, job):
                set_aside.append(job)
            elif job.status == "RUNNABLE" and not _place(region, job, environments):
                break
            queue.runnable.popleft()
        queue.runnable.extendleft(reversed(set_aside))


def _place(region: RegionState, job: BatchJob, environments: list[Environment]) -> bool:
    """Starts the job on the first environment with room. If no instance comes up there, it waits (OP19)."""
    job.first_in_line_at = job.first_in_line_at or region.now
    usable = [one for one in environments if one.usable]
    obstacles = [fit.obstacle(one, job) for one in usable]
    fitting = [one for one, obstacle in zip(usable, obstacles, strict=True) if obstacle is None]
    environment = next((one for one in fitting if _has_room(one, job)), None)
    if environment is None:
        is_all_invalid = all(one.status == "INVALID" for one in environments)
        without_obstacle = _ALL_INVALID if is_all_invalid else _UNDETERMINED
        _block(region, job, None if fitting else max(filter(None, obstacles), default=without_obstacle))
        return False
    was_waiting = environment.is_awaiting_instances
    if instances.come_up(region, environment, job):
        _block(region, job, None)
        _start(region, job, environment)
        return True
    if environment.is_dead and not was_waiting:
        _give_up_later(region, environment)
    _block(region, job, _NO_CAPACITY if environment.launch_failure else _UNDETERMINED)
    return False


def _has_room(environment: Environment, job: BatchJob) -> bool:
    limit: float = environment.resources.get("maxvCpus", math.inf)
    return environment.used_vcpus + job.vcpus <= limit


def _give_up_later(region: RegionState, environment: Environment) -> None:
    generation = environment.generation

    def give_up() -> None:
        if environment.is_dead and environment.generation == generation and environment.status == "VALID":
            region.set_desired_vcpus(environment, environment.resources["minvCpus"])
            invalidate(region, environment, _NEVER_JOINED)
        place_soon(region)

    region.timeline.after(region.switches.dead_environment_seconds, give_up)


def _block(region: RegionState, job: BatchJob, reason: str | None) -> None:
    """OP1: the reason shows after a while, and the queue's time-limit actions go by it (JQ9)."""
    if reason == job.blocked_by:
        return
    job.blocked_by = reason
    region.journal.set(job, status_reason=None)
    since = job.blocked_since = region.now

    def while_blocked(seconds: float, event: Callable[[], None]) -> None:
        def if_still() -> None:
            if (job.status, job.blocked_by, job.blocked_since) == ("RUNNABLE", reason, since):
                event()

        region.timeline.after(seconds, if_still)

    if reason is None:
        return
    while_blocked(
        region.switches.blocked_reason_seconds, lambda: region.journal.set(job, status_reason=reason)
    )
    code = reason.partition(" ")[0]
    limits = [
        a["maxTimeSeconds"] for a in job.queue.settings["jobStateTimeLimitActions"] if a["reason"] == code
    ]
    if limits and reason not in (_ALL_INVALID, _UNDETERMINED):
        cancelled = f"Canceled by JobStateTimeLimit action due to reason: {code}"
        while_blocked(min(limits), lambda: stop(region, job, cancelled))


def _start(region: RegionState, job: BatchJob, environment: Environment) -> None:
    waited = job.attempts or job.parent or job.was_held  # JD8
    if waited and job.revision.status != "ACTIVE" and region.switches.deregistration_kills_waiting_jobs:
        kill(region, job, CasualtyCause.DEREGISTERED, job.revision.arn)
        return
    region.journal.set(job, status="STARTING", environment=environment, task_id=region.new_hex(32))
    region.journal.put(environment.jobs, job.id, job)
    _scale(region, environment, job.vcpus)
    consumption.take(region, job)
    _later_in_attempt(region, job, _STARTING_SECONDS, lambda: _run(region, job))


def _run(region: RegionState, job: BatchJob) -> None:
    tag_count = len(job.revision.tags | job.tags)
    if job.spec.get("propagateTags") and tag_count > 50:  # JD13
        stop(region, job, f"Cannot propagate {tag_count} tags: a task can have at most 50.")
        return
    if _UNREACHABLE.match(workload.main_container(job.spec).get("image", "")):  # OP31
        is_summarised = region.switches.pull_failure_is_summarised
        region.journal.set(job, container_reason=_CANNOT_PULL if is_summarised else None)
        end_attempt(region, job, None, "Task failed to start")
        return
    region.journal.set(job, status="RUNNING", started_at=region.now)
    lines = ["The sandbox runs no command. It stands in for:", " ".join(job.command) or "(the image's own)"]
    seconds, exit_code = commands.outcome(job.command)
    if job.environment and fit.is_of_another_architecture(job.environment, job):  # OP8
        lines, seconds, exit_code = [f"exec {next(iter(job.command), '/bin/sh')}: exec format error"], 0, 255
    stamp = milliseconds(region.now)
    region.log_streams[log_stream(job)] = [
        {"timestamp": stamp, "message": line, "ingestionTime": stamp} for line in lines
    ]
    timeout = job.spec.get("timeout", {}).get("attemptDurationSeconds", math.inf)
    if seconds > timeout:
        _later_in_attempt(
            region, job, timeout, lambda: stop(region, job, "Job attempt duration exceeded timeout")
        )
    else:
        _later_in_attempt(region, job, seconds, lambda: end_attempt(region, job, exit_code))


def _later_in_attempt(region: RegionState, job: BatchJob, seconds: float, event: Callable[[], None]) -> None:
    attempt = job.task_id
    region.timeline.after(seconds, lambda: event() if job.task_id == attempt and not job.finished else None)


def _scale(region: RegionState, environment: Environment, change: float) -> None:
    environment.used_vcpus = round(environment.used_vcpus + change, 6)
    if environment.has_instances:  # CE18
        desired = max(environment.resources["minvCpus"], math.ceil(environment.used_vcpus))
        region.set_desired_vcpus(environment, desired)


def _leave_environment(region: RegionState, job: BatchJob, exit_code: int | None, reason: str) -> None:
    environment = job.environment
    assert environment is not None
    region.journal.drop(environment.jobs, job.id)
    _scale(region, environment, -job.vcpus)
    consumption.give_back(region, job)
    attempt = present(
        container=present(
            exitCode=exit_code,
            reason=job.container_reason,
            logStreamName=log_stream(job)[1],
            networkInterfaces=[],
        ),
        startedAt=milliseconds(job.started_at),
        stoppedAt=milliseconds(region.now),
        statusReason=reason,
    )
    region.journal.set(job, exit_code=exit_code, attempts=[*job.attempts, attempt])
    if job.id in environment.awaited_jobs:
        environment.awaited_jobs.remove(job.id)
        if not environment.awaited_jobs:
            settle(region, environment)
    place_soon(region)


def _should_retry(job: BatchJob, exit_code: int | None, reason: str) -> bool:
    strategy = job.spec.get("retryStrategy", {})
    if len(job.attempts) >= strategy.get("attempts", 1):
        return False
    facts = {
        "onExitCode": "" if exit_code is None else str(exit_code),
        "onStatusReason": reason,
        "onReason": job.container_reason or "",
    }
    for rule in strategy.get("evaluateOnExit", []):
        if all(matches(rule[field], text) for field, text in facts.items() if field in rule):
            return bool(rule["action"].lower() == "retry")
    return True  # JD18: when no rule matches


def _finish(region: RegionState, job: BatchJob, status: str, reason: str | None) -> None:
    def tell_watchers() -> None:
        for watcher in job.watchers:
            watcher(job)

    region.journal.set(job, status=status, status_reason=reason, stopped_at=region.now)
    place_soon(region)
    if job.watchers:
        # A direct call would overflow the stack when a failure runs down a chain of 10,000 dependants.
        region.timeline.after(0, tell_watchers)
