"""Queues and state machines that are deleted with work in them (JQ5, SF14)."""

from collections.abc import Iterator

from batchwright.hazards.callers import Caller, Callers
from batchwright.hazards.evidence import Evidence, Sight, holder_labels, is_certain, job_labels
from batchwright.hazards.findings import Finding, Level, Rule, hazard_if
from batchwright.hazards.planned import Action, PlannedChange, Role, ToolPlan
from batchwright.hazards.remedies import Remedy
from batchwright.planning.words import count
from batchwright.resources.desired import Source


def findings(plan: ToolPlan, callers: Callers, evidence: Evidence) -> Iterator[Finding]:
    for queue in plan.judged(Role.QUEUE):
        if queue.deletes:
            sight = evidence.look(queue, set(Source) - {Source.JOBS}, fleet=True)
            yield from _queue(plan, queue, callers, sight)
    for caller in callers.all:
        if caller.is_machine and caller.change.deletes:
            yield from _machine(plan, caller, evidence.look(caller.change, [Source.EXECUTIONS]))


def _verb(change: PlannedChange) -> str:
    return "Deleting" if change.action is Action.DELETE else "Replacing"


def _heir(plan: ToolPlan, change: PlannedChange) -> PlannedChange | None:
    """What takes over its AWS name."""
    namesakes = (other for other in plan.of(change.role, change) if other.new_name == change.old_name)
    return next(namesakes, None) if change.old_name else None


def _remedy(plan: ToolPlan, change: PlannedChange, otherwise: Remedy) -> str:
    heir = _heir(plan, change)
    return Remedy.MOVE.spelled(plan, heir) if heir and heir is not change else otherwise.spelled(plan)


def _queue(plan: ToolPlan, queue: PlannedChange, callers: Callers, sight: Sight | None) -> Iterator[Finding]:
    name = queue.old_name
    jobs = [job for job in sight.scan.jobs if job.queue == name and not job.is_child] if sight else []
    submitters: list[str] = []
    if _heir(plan, queue) is None:
        nearby = [caller for caller in callers.all if caller.change.location.may_be(queue.location)]
        submitters = [caller.change.address for caller in nearby if name in caller.after.queues]
        # What has ended, or was published long ago, is no reason to keep a queue.
        live = [
            holder
            for holder in (sight.scan.holders if sight else ())
            if name in holder.mentions.queues
            and (holder.running or holder.source not in (Source.EXECUTIONS, Source.VERSIONS))
        ]
        judged = [caller for caller in nearby if name in caller.before.queues]
        submitters += holder_labels(callers.outside(live, judged, queue))
    effects = []
    if jobs:
        effects.append(f"terminates its {count(len(jobs), 'unfinished job')}")
    elif not is_certain(sight):
        effects.append("terminates any job in it, running or waiting")
    if submitters:
        effects.append("breaks what still submits to it")
    if effects:
        is_open = queue.before is not None and queue.before.request.get("state") != "DISABLED"
        yield Finding(
            hazard_if(jobs or submitters or is_open),
            Rule.QUEUE_DELETED,
            queue.address,
            f"{_verb(queue)} {name or 'it'} {' and '.join(effects)}.",
            _remedy(plan, queue, Remedy.DRAIN_QUEUE),
            job_labels(jobs) + submitters,
        )


def _machine(plan: ToolPlan, caller: Caller, sight: Sight | None) -> Iterator[Finding]:
    machine, named = caller.change, caller.before
    name = machine.old_name
    running = [h for h in sight.scan.holders if h.running and h.machine == name] if sight else []
    if running:
        level, victims = Level.HAZARD, f"its {count(len(running), 'running execution')}"
    elif caller.is_express or not is_certain(sight):  # (SF7)
        submits_jobs = named.definitions or named.computes_definition or caller.is_hidden
        level, victims = hazard_if(submits_jobs), "any running execution"
    else:
        return
    cause = f"{_verb(machine)} {name or 'it'} ends {victims} at the next step."
    remedy = _remedy(plan, machine, Remedy.DRAIN_MACHINE)
    yield Finding(level, Rule.MACHINE_DELETED, machine.address, cause, remedy, holder_labels(running))
