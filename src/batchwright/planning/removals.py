"""What has left the file is marked, and deleted once nothing needs it (JQ5, CE25, SF14)."""

from collections.abc import Callable, Iterator, Sequence

from batchwright.planning import ownership
from batchwright.planning.changes import until_gone
from batchwright.planning.context import EXPRESS_LIFETIME, Context
from batchwright.planning.fleet import Fleet
from batchwright.planning.holders import definition_holder
from batchwright.planning.job_definitions import our_revisions
from batchwright.planning.observed import Holder, Need
from batchwright.planning.tasks import Change, On, Step, Task, Wait
from batchwright.planning.template_retention import template_uses
from batchwright.planning.words import count, gap_wait, holders_text, listed
from batchwright.resources import tags
from batchwright.resources.desired import Source
from batchwright.resources.kinds import name_in
from batchwright.resources.live import Live
from batchwright.resources.values import Kind

_Next = list[Step] | Wait


def plan(fleet: Fleet) -> tuple[list[Task], list[Task]]:
    """The changes that mark, and the housekeeping that finishes what is marked."""
    context = fleet.context
    marking, finishing = [], []
    for lives in _leaving(fleet):
        live, address = lives[0], context.address_of(lives[0])
        finish = _FINISH.get(live.kind)
        upcoming = (until_gone(context, live) or finish(context, live)) if finish else None
        if unmarked := [item for item in lives if not item.removed_at and item.status != "DELETING"]:
            if context.is_active(address):
                marking.append(_mark(fleet, unmarked, upcoming))
        elif upcoming is not None:
            steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
            reason = f"{live.name} has left the stack: {wait.reason if wait else steps[0].summary}"
            finishing.append(
                Task(address, Change(str(address), "delete", (reason,)), steps, wait, subject="delete")
            )
    return marking, finishing


def _leaving(fleet: Fleet) -> Iterator[Sequence[Live]]:
    """Dependants first."""
    context = fleet.context
    for kind in reversed(Kind):
        candidates: list[Sequence[Live]]
        if kind is Kind.COMPUTE_ENVIRONMENT:
            candidates = [group.members for group in fleet.our_groups]
        elif kind is Kind.JOB_DEFINITION:
            names = sorted(context.observed.resources.get(kind, {}).items())
            candidates = [
                our_revisions(context, name) for name, found in names if not context.in_file(found[0])
            ]
        else:
            candidates = [[live] for live in context.observed.all(kind)]
        for lives in candidates:
            if lives and context.is_leaving(lives[0]) and context.in_scope(context.address_of(lives[0])):
                yield lives


def _mark(fleet: Fleet, lives: Sequence[Live], upcoming: _Next | None) -> Task:
    context, kind = fleet.context, lives[0].kind
    address = context.address_of(lives[0])
    mark = {**ownership.ownership_tags(context, kind), tags.REMOVED: tags.write_time(context.now)}
    steps = [
        s for live in lives for s in ownership.tag(live, mark, f"mark {ownership.label(live)} as removed")
    ]
    protects = []
    if isinstance(upcoming, Wait) and upcoming.on in (On.WORK, On.OUTSIDE):
        protects.append(f"{lives[0].name} stays for now: {upcoming.reason}")
    for live in lives if kind is Kind.COMPUTE_ENVIRONMENT else ():
        if jobs := fleet.jobs_on(live):
            protects.append(f"{live.name} stays until its jobs end: {count(len(jobs), 'running job')}")
        if queues := [queue.name for queue in fleet.queues_of(live) if not context.owns(queue)]:
            protects.append(f"{live.name} stays while the queue {listed(queues)}, not this stack's, lists it")
    verb = "its revisions are retired" if kind is Kind.JOB_DEFINITION else "it goes once nothing needs it"
    why = "the stack is destroyed" if context.options.destroy else "no longer in the stack"
    change = Change(str(address), "delete", (f"deleted: {why}; {verb}",), protects=tuple(protects))
    return Task(address, change, steps, subject="remove")


def _until_uncalled(context: Context, holders: Sequence[Holder]) -> Wait | None:
    scan = context.scan(Need.CALLERS)
    if not holders:
        return gap_wait(scan) if scan.gaps else None
    if any(holder.running for holder in holders):
        return Wait(On.WORK, holders_text(holders))

    def is_ours_to_change(holder: Holder) -> bool:
        machine = context.observed.one(Kind.STATE_MACHINE, holder.machine)
        return machine is not None and (
            context.is_leaving(machine) or context.address_of(machine) in context.changing
        )

    on = On.OTHER_TASK if all(map(is_ours_to_change, holders)) else On.OUTSIDE
    return Wait(on, f"named by {holders_text(holders)}")


def _callers(context: Context) -> list[Holder]:
    found = [h for h in context.scan(Need.CALLERS).holders if h.running or h.source is not Source.EXECUTIONS]
    in_use = {job.definition for job in context.scan(Need.JOBS).jobs}
    for name, revisions in sorted(context.observed.resources.get(Kind.JOB_DEFINITION, {}).items()):
        current = None if context.is_leaving(revisions[0]) else revisions[0]
        found += [definition_holder(r) for r in revisions if r is current or (name, r.revision) in in_use]
    return found


def _until_express_is_over(context: Context, live: Live, may_be_used: bool) -> Wait | None:
    """An Express execution that began before the removal cannot be listed, nor its definition read (SF7)."""
    is_recent = context.now < (live.removed_at or context.now) + EXPRESS_LIFETIME
    if may_be_used and is_recent and not context.options.destroy:
        return Wait(On.WORK, "Express executions cannot be listed, and may run for five minutes")
    return None


def _finish_queue(context: Context, queue: Live) -> _Next:
    """It stays enabled while anything may submit to it: a disabled queue fails those callers (JQ4)."""
    removed_at = queue.removed_at or context.now

    def may_submit(holder: Holder) -> bool:
        began_before = holder.started is not None and holder.started <= removed_at
        return queue.name in holder.mentions.queues or (holder.mentions.computes_queue and began_before)

    callers = _callers(context)
    express = any(holder.express and holder.mentions.submits_jobs for holder in callers)
    called = _until_uncalled(context, list(filter(may_submit, callers)))
    called = called or _until_express_is_over(context, queue, express)
    scan = context.scan(Need.JOBS)
    if jobs := [job for job in scan.jobs if job.queue == queue.name and not job.is_child]:
        return Wait(On.WORK, count(len(jobs), "unfinished job"))
    if wait := called or (gap_wait(scan) if scan.gaps else None):
        return wait
    if queue.enabled:
        disable = Step(
            f"disable {queue.name}", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"}
        )
        return context.second_look(f"nothing uses the queue {queue.name}") or [disable]
    delete = Step(f"delete {queue.name}", "DeleteJobQueue", {"jobQueue": queue.arn})
    return context.second_look(f"the disabled queue {queue.name} is empty") or [delete]


def _finish_machine(context: Context, machine: Live) -> _Next:
    if context.options.force and (stops := _stop_executions(context, machine)):
        return stops

    def needs_it(holder: Holder) -> bool:
        if holder.machine == machine.name:
            return holder.running
        return machine.name in holder.mentions.machines

    if wait := _until_uncalled(context, list(filter(needs_it, _callers(context)))):
        return wait
    if wait := _until_express_is_over(context, machine, machine.data.get("type") == "EXPRESS"):
        return wait
    delete = Step(f"delete {machine.name}", "DeleteStateMachine", {"stateMachineArn": machine.arn})
    return context.second_look(f"nothing runs or starts {machine.name}") or [delete]


def _stop_executions(context: Context, machine: Live) -> list[Step]:
    """A deleted machine lingers until each execution's next transition, which may be months away (SF14)."""
    prefix = machine.arn.replace(":stateMachine:", ":execution:")
    return [
        Step(f"stop {h.name}", "StopExecution", {"executionArn": f"{prefix}:{h.name.partition('/')[2]}"})
        for h in context.scan(Need.CALLERS, even_if_forced=True).holders
        if h.running and h.machine == machine.name
    ]


def _finish_policy(context: Context, policy: Live) -> _Next:
    queues = context.observed.all(Kind.JOB_QUEUE)
    if users := [q for q in queues if name_in(q.data.get("schedulingPolicyArn", "")) == policy.name]:
        on = On.OTHER_TASK if all(map(context.owns, users)) else On.OUTSIDE
        return Wait(on, f"the queue {listed(queue.name for queue in users)} uses it")
    return [Step(f"delete {policy.name}", "DeleteSchedulingPolicy", {"arn": policy.arn})]


def _finish_template(context: Context, template: Live) -> _Next:
    scan = context.scan(Need.TEMPLATE_USERS, even_if_forced=True)
    if uses := template_uses(context, template):
        ours = {
            f"environment {e.name}" for e in context.observed.all(Kind.COMPUTE_ENVIRONMENT) if context.owns(e)
        }
        on = On.OTHER_TASK if all(use.user in ours for use in uses) else On.OUTSIDE
        return Wait(on, f"{listed(use.user for use in uses)} uses it")
    if scan.gaps:
        return gap_wait(scan)
    params = {"LaunchTemplateId": template.data["LaunchTemplateId"]}
    delete = Step(f"delete {template.name}", "DeleteLaunchTemplate", params)
    return context.second_look(f"nothing uses the template {template.name}") or [delete]


# Environments are finished by `drains`, and job definitions by `retention`.
_FINISH: dict[Kind, Callable[[Context, Live], _Next]] = {
    Kind.JOB_QUEUE: _finish_queue,
    Kind.STATE_MACHINE: _finish_machine,
    Kind.SCHEDULING_POLICY: _finish_policy,
    Kind.LAUNCH_TEMPLATE: _finish_template,
}
