"""Queues and state machines that are deleted with work in them (JQ5, SF14)."""

from collections.abc import Iterator, Sequence

from batchwright.findings.changes.callers import Caller, Callers
from batchwright.findings.changes.evidence import Evidence, holder_labels, is_certain, job_labels
from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import PlannedChange, Role, ToolAction, ToolPlan
from batchwright.model.desired import Source
from batchwright.model.mentions import Mentions
from batchwright.model.observed import Holder
from batchwright.model.values import Kind
from batchwright.model.words import count, count_jobs, use_text
from batchwright.region.region import Region

_RULES = {
    Role.QUEUE: (Rule.QUEUE_DELETED, Remedy.DRAIN_QUEUE),
    Role.MACHINE: (Rule.MACHINE_DELETED, Remedy.DRAIN_MACHINE),
}


def findings(plan: ToolPlan, callers: Callers, evidence: Evidence) -> Iterator[Finding]:
    for queue in plan.judged(Role.QUEUE):
        if queue.deletes:
            yield from _queue(plan, queue, callers, evidence.look_for_users(queue))
    for caller in callers.all:
        if caller.is_machine and caller.change.deletes:
            yield from _machine(plan, caller, callers, evidence.look_for_users(caller.change))


def _successor(plan: ToolPlan, change: PlannedChange) -> PlannedChange | None:
    """The resource of the plan that takes over its AWS name."""
    namesakes = (other for other in plan.of(change.role, change) if other.new_name == change.old_name)
    return next(namesakes, None) if change.old_name else None


def _finding(
    plan: ToolPlan, change: PlannedChange, level: Level, effects: list[str], at_risk: list[str]
) -> Finding:
    rule, remedy = _RULES[change.role]
    successor = _successor(plan, change)
    if successor and successor is not change:
        remedy = Remedy.MOVE
    verb = "Deleting" if change.action is ToolAction.DELETE else "Replacing"
    cause = f"{verb} {change.old_name or 'it'} {' and '.join(effects)}."
    return Finding(level, rule, change.address, cause, remedy.spelled(plan, successor), at_risk)


def _is_sure_to_break(holder: Holder) -> bool:
    """Running work is sure to break. A bare word may be chance, and what is dormant may never run."""
    return holder.running or not (holder.word or holder.source in (Source.VERSIONS, Source.EXECUTIONS))


def _callers(
    plan: ToolPlan, change: PlannedChange, callers: Callers, live: Sequence[Holder]
) -> tuple[list[str], list[str]]:
    """The callers that will still name the queue or machine: those that will break, and those that may."""

    def names_it(named: Mentions) -> bool:
        return change.old_name in (named.queues if change.role is Role.QUEUE else named.machines)

    if _successor(plan, change) is not None:
        return [], []
    nearby = [c for c in callers.all if c.change is not change and c.change.location.may_be(change.location)]
    outside = callers.outside(live, (caller for caller in nearby if names_it(caller.before)), change)
    planned = [caller.change.address for caller in nearby if names_it(caller.after)]
    unsure = holder_labels(holder for holder in outside if not _is_sure_to_break(holder))
    return planned + holder_labels(filter(_is_sure_to_break, outside)), unsure


def _recent_use(plan: ToolPlan, change: PlannedChange, kind: Kind, seen: Region | None) -> list[str]:
    """Recent use reveals callers that no scan finds. They are safe if a successor takes over the name."""
    use = seen.last_use(kind, change.old_name) if seen and change.old_name else None
    noun = "job" if kind is Kind.JOB_QUEUE else "execution"
    return [use_text(use, noun)] if use and _successor(plan, change) is None else []


def _queue(plan: ToolPlan, queue: PlannedChange, callers: Callers, seen: Region | None) -> Iterator[Finding]:
    name = queue.old_name
    jobs = seen.holders.jobs_in(name) if seen and name else []
    sure, unsure = _callers(plan, queue, callers, seen.holders.of_queue(name) if seen and name else [])
    sure += _recent_use(plan, queue, Kind.JOB_QUEUE, seen) if queue.was_enabled and not jobs else []
    effects = []
    if jobs:
        effects.append(f"terminates its {count_jobs(jobs)}")
    elif not is_certain(seen):
        effects.append("terminates any job in it, running or waiting")
    if sure or unsure:
        effects.append("breaks what still submits to it" if sure else "may break what still names it")
    if effects:
        level = hazard_if(jobs or sure or (queue.was_enabled and not is_certain(seen)))
        yield _finding(plan, queue, level, effects, job_labels(jobs) + sure + unsure)


def _machine(plan: ToolPlan, caller: Caller, callers: Callers, seen: Region | None) -> Iterator[Finding]:
    machine, named = caller.change, caller.before
    name = machine.old_name
    live = seen.holders.of_machine(name) if seen and name else []
    running = [holder for holder in live if holder.machine == name]
    sure, unsure = _callers(plan, machine, callers, [holder for holder in live if holder.machine != name])
    sure += [] if running else _recent_use(plan, machine, Kind.STATE_MACHINE, seen)
    redrivable = seen.holders.redrivable_in(name) if seen and name else []
    effects, is_hazard = [], bool(running or sure or redrivable)
    if running:
        effects.append(f"ends its {count(len(running), 'running execution')} at the next step")
    elif caller.is_express or not is_certain(seen):  # (SF7)
        effects.append("ends any running execution at the next step")
        is_hazard |= bool(named.definitions or named.computes_definition or caller.is_hidden)
    if redrivable:
        effects.append(f"loses {count(len(redrivable), 'failed execution')} that could still be redriven")
    if sure or unsure:
        effects.append("breaks what still starts it" if sure else "may break what still names it")
    if effects:
        at_risk = holder_labels([*running, *redrivable]) + sure + unsure
        yield _finding(plan, machine, hazard_if(is_hazard), effects, at_risk)
