"""Environments that are deleted, replaced or rebuilt under their queues and jobs (CE16, CE24, CE25)."""

from collections.abc import Iterator, Sequence

from batchwright.findings.changes.evidence import Evidence, Topic, is_certain, job_labels
from batchwright.findings.changes.remedies import PROVIDER_LONGEST_TIMEOUT_MINUTES, Remedy
from batchwright.findings.changes.templates import rebuilds_instances
from batchwright.findings.changes.updates import why_not_in_place
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import PlannedChange, Role, Side, Tool, ToolAction, ToolPlan
from batchwright.model.live import ORDER
from batchwright.model.observed import UnfinishedJob
from batchwright.model.values import Unknown, mappings_in, name_in
from batchwright.model.words import count, listed
from batchwright.region.region import Region

_DEFAULT_TIMEOUT_MINUTES = 30  # (CE16)


def findings(plan: ToolPlan, evidence: Evidence) -> Iterator[Finding]:
    for change in plan.judged(Role.ENVIRONMENT):
        if (name := change.old_name) is None:
            continue
        if change.deletes:
            yield from _deleted(plan, change, name, evidence.look(change, Topic.FLEET))
        elif rebuilds_instances(plan, change) and not why_not_in_place(plan, change):
            yield from _rebuilt(plan, change, name, evidence.look(change, Topic.FLEET))
    for change in plan.of(Role.ENVIRONMENT):
        if change.is_batchwright and change.action is ToolAction.UPDATE:
            yield from _under_a_queue_left_behind(plan, change, evidence)


def _under_a_queue_left_behind(
    plan: ToolPlan, change: PlannedChange, evidence: Evidence
) -> Iterator[Finding]:
    """The AWS provider knows nothing of drains, and writes a queue's list whole (CE26)."""
    arn = change.old_attribute("arn")
    name = name_in(arn) if isinstance(arn, str) else ""
    for queue in plan.judged(Role.QUEUE):
        if queue.action is ToolAction.UPDATE and name in _members(queue.before) - _members(queue.after):
            seen = evidence.look(change, Topic.FLEET)
            jobs = [job for job in seen.jobs_on(name) if job.queue == queue.old_name] if seen else []
            if jobs or not is_certain(seen):
                cause = (
                    f"If {name} is replaced, the AWS provider detaches it, which may end its running jobs."
                )
                rule, remedy = Rule.ENVIRONMENT_UNDER_JOBS, Remedy.MOVE_QUEUE.spelled(plan)
                yield Finding(hazard_if(jobs), rule, queue.address, cause, remedy, job_labels(jobs))


def _members(queue: Side | None) -> set[str]:
    entries = mappings_in(queue.request.get(ORDER)) if queue else []
    given = (entry.get("computeEnvironment") for _, entry in entries)
    return {name_in(arn) for arn in given if isinstance(arn, str)}


def _deleted(plan: ToolPlan, change: PlannedChange, name: str, seen: Region | None) -> Iterator[Finding]:
    verb = "deleted" if change.action is ToolAction.DELETE else "replaced"
    if change.action is ToolAction.CREATE_THEN_DELETE and change.new_name == name:
        cause = f"Its replacement is created first, under the same name, {name}. AWS will refuse that."
        remedy = Remedy.REPLACE_SAFELY.spelled(plan)
        yield Finding(Level.HAZARD, Rule.NAME_CLASH, change.address, cause, remedy)
        return
    planned = plan.of(Role.QUEUE, change)
    queues = [queue for queue in planned if name in _members(queue.before)]
    blocking = [queue.address for queue in queues if _is_attached_at_delete(plan, queue, change, name)]
    if seen and (live := seen.environment(name)):
        judged = {queue.old_name for queue in queues} | {q.old_name for q in planned if q.deletes}
        blocking += [f"job queue {q.name}" for q in seen.capacity.queues_of(live) if q.name not in judged]
    jobs = seen.jobs_on(name) if seen else []
    if blocking:
        actor = "CloudFormation" if plan.tool is Tool.CLOUDFORMATION else "The provider"
        cause = (
            f"{name} is {verb} while {count(len(blocking), 'queue')} still "
            f"{'uses' if len(blocking) == 1 else 'use'} it. {actor} disables it, AWS refuses "
            'the delete ("found existing JobQueue relationship"), and it is left disabled, starting no jobs.'
        )
        remedy = _how_to_remove(plan, change, name)
        yield Finding(Level.HAZARD, Rule.ENVIRONMENT_UNDER_QUEUE, change.address, cause, remedy, blocking)
    if jobs:
        cause = f"{name} is {verb} under {count(len(jobs), 'running job')}. AWS does not wait for them."
    elif not blocking and not is_certain(seen):
        cause = f"{name} is {verb} without waiting for its jobs. Any that are running will fail."
    else:
        return
    level, remedy = hazard_if(jobs or (queues and change.was_enabled)), Remedy.DRAIN_ENVIRONMENT.spelled(plan)
    yield Finding(level, Rule.ENVIRONMENT_UNDER_JOBS, change.address, cause, remedy, job_labels(jobs))


def _is_attached_at_delete(plan: ToolPlan, queue: PlannedChange, change: PlannedChange, name: str) -> bool:
    """Terraform deletes a resource before it updates what depended on it; the others delete last."""
    deletes_last = change.action is ToolAction.CREATE_THEN_DELETE or (
        change.action is ToolAction.DELETE and (plan.tool is not Tool.TERRAFORM or change.is_leftover)
    )
    return not queue.deletes and (name in _members(queue.after) or not deletes_last)


def _how_to_remove(plan: ToolPlan, change: PlannedChange, name: str) -> str:
    if change.action is not ToolAction.DELETE:
        return Remedy.REPLACE_SAFELY.spelled(plan)
    successor = next((e for e in plan.of(Role.ENVIRONMENT, change) if e.creates and e.new_name == name), None)
    return (Remedy.MOVE if successor else Remedy.DETACH_FIRST).spelled(plan, successor)


def _rebuilt(plan: ToolPlan, change: PlannedChange, name: str, seen: Region | None) -> Iterator[Finding]:
    jobs = seen.jobs_on(name) if seen else []
    if not jobs and is_certain(seen):
        return
    minutes = _minutes_allowed(change)
    if minutes is None:
        fate = "once a timeout that is not known yet has passed"
    else:
        fate = f"after {count(minutes, 'minute')}" if minutes else "at once"
    victims = f"its {count(len(jobs), 'running job')}" if jobs else "any running job"
    fields = listed(rebuilds_instances(plan, change))
    cause = f"Changing {fields} replaces the instances of {name}, which ends {victims} {fate}."
    is_enough = minutes and _is_long_enough(minutes, _job_limits(plan, change, jobs), jobs, seen)
    level, remedy = hazard_if(not is_enough), Remedy.LENGTHEN_TIMEOUT.spelled(plan)
    yield Finding(level, Rule.UPDATE_ENDS_JOBS, change.address, cause, remedy, job_labels(jobs))


def _is_long_enough(
    minutes: int, limits: Sequence[int | None], jobs: Sequence[UnfinishedJob], seen: Region | None
) -> bool:
    # A job with no limit that has run for longer already shows how long such jobs take.
    now = seen and seen.read_at
    ages = [(now - job.started).total_seconds() for job in jobs if now and job.started]
    if any(seconds and seconds > minutes * 60 for seconds in (*limits, *ages)):
        return False
    # For jobs without a limit, a timeout that somebody raised is taken at its word, until some are seen.
    is_chosen = minutes >= PROVIDER_LONGEST_TIMEOUT_MINUTES if jobs else minutes > _DEFAULT_TIMEOUT_MINUTES
    return is_chosen or (bool(limits) and None not in limits)


def _minutes_allowed(change: PlannedChange) -> int | None:
    policy = (change.after.request.get("updatePolicy") if change.after else None) or {}
    if not isinstance(policy, dict) or isinstance(policy.get("terminateJobsOnUpdate"), Unknown):
        return None
    if policy.get("terminateJobsOnUpdate"):
        return 0
    minutes = policy.get("jobExecutionTimeoutMinutes") or _DEFAULT_TIMEOUT_MINUTES
    return minutes if isinstance(minutes, int) else None


def _job_limits(plan: ToolPlan, change: PlannedChange, jobs: Sequence[UnfinishedJob]) -> list[int | None]:
    """The seconds that each running job may take; with none seen, those of the plan's EC2 definitions."""
    limits: dict[str | None, int | None] = {}
    for definition in plan.of(Role.JOB_DEFINITION, change):
        if definition.before and definition.before.request.get("platformCapabilities") != ["FARGATE"]:
            timeout = definition.before.request.get("timeout")
            seconds = timeout.get("attemptDurationSeconds") if isinstance(timeout, dict) else None
            limits[definition.old_name] = seconds if isinstance(seconds, int) and seconds else None
    if not jobs:
        return list(limits.values())
    return [limits.get(job.definition[0]) if job.definition else None for job in jobs]
