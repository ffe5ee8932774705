"""What has left the file is marked, and deleted once nothing needs it (JQ5, CE25, SF14)."""

from collections.abc import Callable, Iterator, Sequence

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.kinds.launch_template.retention import template_uses
from batchwright.kinds.registry import name_in
from batchwright.lifecycle import entry_points, evidence, ownership
from batchwright.lifecycle.changes import until_gone
from batchwright.lifecycle.context import LAG, Context
from batchwright.model import tags
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.observed import LEFT_FOR_PRUNE, Need
from batchwright.model.tasks import Change, Next, On, Step, Task, Wait
from batchwright.model.values import Address, Kind
from batchwright.model.words import count, gap_wait, listed

_WORK_ON_FOR_THE_GRACE_PERIOD = (Kind.JOB_QUEUE, Kind.STATE_MACHINE)


def plan(fleet: Fleet) -> tuple[list[Task], list[Task]]:
    """The changes that mark, and the housekeeping that finishes what is marked."""
    context = fleet.context
    marking, finishing = [], []
    for lives in _leaving(fleet):
        live = lives[0]
        finish = _FINISH.get(live.kind)
        # A queue that is being disabled is still judged, so that the scans of its callers go on counting.
        is_being_disabled = live.kind is Kind.JOB_QUEUE and live.status == "UPDATING" and not live.enabled
        going = None if is_being_disabled else until_gone(context, live)
        upcoming = (going or finish(context, live)) if finish else None
        if unmarked := [item for item in lives if not item.removed_at and item.status != "DELETING"]:
            if context.is_active(context.address_of(live)):
                marking.append(_mark(fleet, unmarked, upcoming))
        elif upcoming is not None:
            finishing.append(_finishing(context, live, upcoming))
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


def _mark(fleet: Fleet, lives: Sequence[Live], upcoming: Next | None) -> Task:
    context, kind = fleet.context, lives[0].kind
    address = context.address_of(lives[0])
    mark = {**ownership.ownership_tags(context, kind), tags.REMOVED: tags.NOW}
    if kind in _WORK_ON_FOR_THE_GRACE_PERIOD:
        mark[tags.RETENTION] = tags.write_retention(context.stack.retention)  # for `prune --stack`
    steps = [
        step
        for live in lives
        for step in ownership.mark(context, live, mark, f"mark {ownership.label(live)} as removed")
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
    if kind in _WORK_ON_FOR_THE_GRACE_PERIOD and (grace := context.removal_grace(lives[0])):
        verb = f"it keeps working for {format_duration(grace)}, and then goes once nothing needs it"
    why = "the stack is destroyed" if context.options.destroy else "no longer in the stack"
    change = Change(
        str(address),
        "delete",
        (f"deleted: {why}; {verb}", *ownership.room_made(steps)),
        protects=tuple(protects),
    )
    _warn_of_missing_successors(fleet, address)
    return Task(address, change, steps, subject="remove")


def _warn_of_missing_successors(fleet: Fleet, address: Address) -> None:
    """`--target` on the old half of a rename leaves out the creation that the removal would wait for."""
    context = fleet.context
    if address.kind is not Kind.JOB_QUEUE:
        return
    queues = (
        item
        for at, item in context.stack.resources.items()
        if at.kind is address.kind and not context.in_scope(at)
    )
    if missing := [item.name for item in queues if context.observed.one(address.kind, item.name) is None]:
        cause = f"It is removed, but the file's queue {listed(missing)} does not exist yet"
        context.warn(address, cause, "If that takes its place, apply without --target.")


def _finishing(context: Context, live: Live, upcoming: Next) -> Task:
    address = context.address_of(live)

    def task(action: str, outlook: str, steps: Sequence[Step] = (), wait: Wait | None = None) -> Task:
        change = Change(str(address), action, (f"{live.name} has left the stack: {outlook}",))
        return Task(address, change, steps, wait, subject="delete")

    if isinstance(upcoming, list) and upcoming[0].only_tags:
        return task("mark", upcoming[-1].summary, upcoming)
    if live.kind in _WORK_ON_FOR_THE_GRACE_PERIOD and live.status != "DELETING" and not context.options.force:
        left = evidence.grace_left(context, live)
        if left > LAG:
            is_needed = isinstance(upcoming, Wait) and upcoming.on in (On.WORK, On.OUTSIDE)
            why = upcoming.reason if is_needed and isinstance(upcoming, Wait) else ""
            longer = f"; then {why}" if why == LEFT_FOR_PRUNE.cause else why and f", or while needed: {why}"
            return task("keep", f"it keeps working for {format_duration(left)}{longer}")
    if isinstance(upcoming, Wait):
        return task("delete", upcoming.reason, wait=upcoming)
    return task("delete", upcoming[0].summary, upcoming)


def _finish_policy(context: Context, policy: Live) -> Next:
    queues = context.observed.all(Kind.JOB_QUEUE)
    if users := [q for q in queues if name_in(q.data.get("schedulingPolicyArn", "")) == policy.name]:
        on = On.OTHER_TASK if all(map(context.owns, users)) else On.OUTSIDE
        return Wait(on, f"the queue {listed(queue.name for queue in users)} uses it")
    return [Step(f"delete {policy.name}", "DeleteSchedulingPolicy", {"arn": policy.arn})]


def _finish_template(context: Context, template: Live) -> Next:
    scan = context.scan(Need.TEMPLATE_USERS, even_if_forced=True)
    if uses := template_uses(context, template):
        ours = {
            f"environment {e.name}" for e in context.observed.all(Kind.COMPUTE_ENVIRONMENT) if context.owns(e)
        }
        on = On.OTHER_TASK if all(use.user in ours for use in uses) else On.OUTSIDE
        return Wait(on, f"{listed(use.user for use in uses)} uses it")
    if scan.gaps:
        return gap_wait(scan.gaps)
    params = {"LaunchTemplateId": template.data["LaunchTemplateId"]}
    delete = Step(f"delete {template.name}", "DeleteLaunchTemplate", params)
    return context.second_look(f"nothing uses the template {template.name}") or [delete]


# Environments are finished by `drains`, and job definitions by `retention`.
_FINISH: dict[Kind, Callable[[Context, Live], Next]] = {
    Kind.JOB_QUEUE: entry_points.finish_queue,
    Kind.STATE_MACHINE: entry_points.finish_machine,
    Kind.SCHEDULING_POLICY: _finish_policy,
    Kind.LAUNCH_TEMPLATE: _finish_template,
}
