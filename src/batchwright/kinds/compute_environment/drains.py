"""Takes outgoing environments out of service: move the queues, disable, drain, detach, delete (CE23-CE29)."""

from collections.abc import Iterator

from batchwright.kinds.compute_environment import wiring
from batchwright.kinds.compute_environment.fleet import Fleet, Group, is_closed, is_usable
from batchwright.kinds.compute_environment.wiring import Wiring
from batchwright.kinds.job_queue import request as job_queue
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import unsettled
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.tasks import Change, On, Step, Task, Wait
from batchwright.model.words import listed


def plan(fleet: Fleet, wirings: dict[str, Wiring], written: set[str]) -> list[Task]:
    """`written` has the ARNs of the queues that another task updates in this pass (CE28)."""
    tasks = list(_rewire(fleet, wirings, written))
    closing: list[Live] = []
    for group in fleet.our_groups:
        for member in group.outgoing:
            steps, wait = _next(fleet, wirings, group, member, closing)
            address = fleet.context.address_of(member)
            reason = f"{member.name} is on its way out: {wait.reason if wait else steps[0].summary}"
            change = Change(str(address), "drain", (reason,))
            tasks.append(Task(address, change, steps, wait, subject=member.name, is_essential=member.enabled))
    return tasks


def _rewire(fleet: Fleet, wirings: dict[str, Wiring], written: set[str]) -> Iterator[Task]:
    for queue in fleet.queues:
        if queue.name in wirings or queue.status == "DELETING":
            continue
        groups = [fleet.group_for(name) for _, name in job_queue.attached(queue)]
        if not any(
            group and group.ours and group.outgoing and wiring.may_move(fleet, queue, group)
            for group in groups
        ):
            continue
        wired = wirings[queue.name] = wiring.wire(fleet, queue, wiring.listed_groups(fleet, queue))
        steps = [wired.step()] if wired.is_writable and queue.arn not in written else []
        if steps or (wired.wait and wired.wait.on in (On.AWS, On.SECOND_LOOK)):
            address = fleet.context.address_of(queue)
            reason = steps[0].summary if steps else wired.wait.reason if wired.wait else ""
            wait = None if steps else wired.wait
            yield Task(
                address,
                Change(str(address), "rewire", (reason,)),
                steps,
                wait,
                subject="rewire",
                is_essential=True,
            )


def _next(
    fleet: Fleet, wirings: dict[str, Wiring], group: Group, member: Live, closing: list[Live]
) -> tuple[list[Step], Wait | None]:
    if wait := unsettled(member):
        return [], wait
    queues = fleet.queues_of(member)
    if member.enabled or (group.leaving and not member.retired_at):
        waits = (_until_spared(fleet, wirings.get(q.name), q, group, member, closing) for q in queues)
        if wait := next(filter(None, waits), None):
            return [], wait
    if member.enabled:
        closing.append(member)
        return _disable(fleet, group, member)
    if not member.retired_at:  # only once it is seen disabled: later jobs are taken not to be on it
        mark = {tags.RETIRE: tags.NOW}
        return ownership.mark(fleet.context, member, mark, f"mark {member.name} as draining"), None
    if wait := fleet.until_idle(member):
        return [], wait
    if queues:
        if all(wiring.may_move(fleet, queue, group) for queue in queues):
            moving = next(filter(None, map(unsettled, queues)), None)
            return [], moving or Wait(On.OTHER_TASK, f"{listed(q.name for q in queues)} still lists it")
        return [], Wait(On.OUTSIDE, f"the queue {listed(q.name for q in queues)} lists it; detach it there")
    remedy = f"AWS says: {member.status_reason}. If its service role is gone, restore the role and run prune."
    params = {"computeEnvironment": member.arn}
    return [Step(f"delete {member.name}", "DeleteComputeEnvironment", params, if_undone=remedy)], None


def _disable(fleet: Fleet, group: Group, member: Live) -> tuple[list[Step], Wait | None]:
    context = fleet.context
    made = context.memory.made.get(context.address_of(member))
    # A stale read can show a successor as enabled just after another run has disabled it.
    trusted = group.target is None or (made is not None and made.identity == group.target.name)
    in_doubt = not trusted and fleet.queues_of(member)
    if in_doubt and (wait := context.second_look(f"{member.name} can be spared")):
        return [], wait
    outdated = ownership.untag(member, [tags.RETIRE] if tags.RETIRE in member.tags else [])
    params = {"computeEnvironment": member.arn, "state": "DISABLED"}
    return [*outdated, Step(f"disable {member.name}", "UpdateComputeEnvironment", params)], None


def _until_spared(
    fleet: Fleet, wired: Wiring | None, queue: Live, group: Group, member: Live, closing: list[Live]
) -> Wait | None:
    """None when this queue can do without the member."""
    context = fleet.context
    if wait := unsettled(queue):
        return wait
    if group.leaving and context.is_leaving(queue):
        return Wait(On.OTHER_TASK, f"the queue {queue.name} goes first")
    if wired is None or (group.leaving and group in wired.wanted) or not wiring.may_move(fleet, queue, group):
        return Wait(On.OUTSIDE, f"the queue {queue.name} still uses it")
    if member.status == "INVALID":
        return None  # it takes no job anyway, and may be what keeps its successor off the list (JQ3)
    attached = fleet.members_of(queue)
    if group not in wired.wanted:
        heirs = [m for m in attached if fleet.group_for(m.name) in wired.wanted and m not in closing]
        if wired.starved:  # the heirs get a slot only once one of the others has drained
            heirs += [m for m in attached if m is not member and m not in closing]
        if any(is_usable(heir) for heir in heirs):
            return None
    elif group.target in attached and group.target is not None and group.target.status == "VALID":
        return None
    elif group in wired.starved and not wired.differs:
        # With no spare slot the old one drains first. One at a time, so that the queue keeps the others.
        going = [m for m in attached if m is not member and _is_going(fleet, wired, m, closing)]
        return (
            Wait(On.OTHER_TASK, f"{queue.name} has no spare slot until {going[0].name} has gone")
            if going
            else None
        )
    return Wait(On.OTHER_TASK, f"{queue.name} does not have its successor yet")


def _is_going(fleet: Fleet, wired: Wiring, member: Live, closing: list[Live]) -> bool:
    group = fleet.group_for(member.name)
    if group is None or group not in wired.wanted:
        return True
    return member in closing or (member in group.outgoing and (is_closed(member) or not member.enabled))
