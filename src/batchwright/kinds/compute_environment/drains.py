"""Takes outgoing environments out of service: move the queues, disable, drain, detach, delete (CE23-CE29)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from batchwright.kinds.compute_environment import callers, temporaries, wiring
from batchwright.kinds.compute_environment.fleet import Fleet, is_closed, is_usable, listing
from batchwright.kinds.compute_environment.rollout import NEXT, Move, Phase, Seen, phase_of
from batchwright.lifecycle import ownership
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.live import ORDER, SLOTS, Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Need
from batchwright.model.rollouts import Group, Wiring
from batchwright.model.tasks import Action, Next, Step, Task
from batchwright.model.values import references
from batchwright.model.waits import On, Wait
from batchwright.model.words import count, gap_wait, listed


def plan(context: Context, others: Sequence[Task]) -> list[Task]:
    """A queue that one of the `others` updates in this pass is left alone (CE28)."""
    fleet = Fleet.of(context)
    wirings = {one.wiring.queue.name: one.wiring for one in context.planned.values() if one.wiring}
    written = {step.params.get("jobQueue") for task in others for step in task.steps}
    tasks = [*_rewire(fleet, wirings, written), *temporaries.clear_up(fleet)]
    context.watch(*map(listing, fleet.queues.values()))
    closing: list[Live] = []
    for group in (_without_proofs(fleet, group) for group in fleet.our_groups):
        for member in group.outgoing:
            phase = phase_of(fleet, group, member)
            seen, wait = _observe(fleet, wirings, group, member, phase, closing)
            move = NEXT[phase][seen]
            closing += [member] if move is Move.DISABLE else []
            upcoming = _make(move, fleet, group, member, wait)
            outlook = upcoming.reason if isinstance(upcoming, Wait) else upcoming[0].summary
            reason = f"is on its way out: {outlook}"
            task = Task.chore(
                context.address_of(member), member.name, Action.DRAIN, reason, upcoming, member.name
            )
            tasks.append(task._replace(is_essential=phase is Phase.SUPERSEDED))
    return tasks


def _without_proofs(fleet: Fleet, group: Group) -> Group:
    """Once one proof has failed, all that this run was proving goes."""
    context = fleet.context
    unproved = (member for member in group.members if context.is_given_up and fleet.is_unproved(member))
    going = [member for member in unproved if context.is_active(context.address_of(member))]
    return replace(group, outgoing=list(dict.fromkeys([*group.outgoing, *going])))


def members_by_name(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    return [group.members for group in Fleet.of(context).our_groups]


def protects(context: Context, members: Sequence[Live]) -> Iterator[str]:
    """Of an environment that has left the file."""
    fleet = Fleet.of(context)
    for live in members:
        if jobs := fleet.jobs_on(live):
            yield f"{live.name} stays until its jobs end: {count(len(jobs), 'running job')}"
        if queues := [queue.name for queue in fleet.queues_of(live) if not context.owns(queue)]:
            yield f"{live.name} stays while the queue {listed(queues)}, not this stack's, lists it"


def _rewire(fleet: Fleet, wirings: dict[str, Wiring], written: set[str | None]) -> Iterator[Task]:
    for queue in fleet.queues.values():
        if queue.name in wirings or queue.status == "DELETING":
            continue
        groups = [fleet.group_for(name) for _, name in queue.environment_order]
        if not any(
            group and group.owned_and_in_scope and group.outgoing and wiring.may_move(fleet, queue, group)
            for group in groups
        ):
            continue
        wired = wirings[queue.name] = wiring.wire(fleet, queue, wiring.listed_groups(fleet, queue))
        task = partial(Task.chore, fleet.context.address_of(queue), "rewire", Action.REWIRE)
        if wired.is_writable and queue.arn not in written:
            step = wiring.step(fleet, wired)
            yield task(step.summary, [step])._replace(is_essential=True)
        elif wired.wait and wired.wait.on in (On.AWS, On.SECOND_LOOK):
            yield task(wired.wait.reason, wired.wait)._replace(is_essential=True)


def _observe(
    fleet: Fleet, wirings: dict[str, Wiring], group: Group, member: Live, phase: Phase, closing: list[Live]
) -> tuple[Seen, Wait | None]:
    """In this order, since the last question costs a scan."""
    closed_while_idle = fleet.context.keep_watching(Fact(Claim.CLOSED_WHILE_IDLE, member.arn))
    if wait := unsettled(member):
        return Seen.SETTLING, wait
    if closed_while_idle and phase is Phase.DRAINING and member.status == "VALID":
        queues = (
            q for q in fleet.queues_of(member) if q.name in wirings and _lacks_a_slot(fleet, wirings[q.name])
        )
        if any(not fleet.can_do_without(queue, member) for queue in queues) and fleet.jobs_on(member):
            return Seen.MISSED, None
    if phase is Phase.SUPERSEDED or (group.leaving and not member.retired_at):
        waits = (
            _until_spared(fleet, wirings.get(q.name), q, group, member, closing)
            for q in fleet.queues_of(member)
        )
        if wait := next(filter(None, waits), None):
            return Seen.NEEDED, wait
    if phase is Phase.SUPERSEDED:
        return Seen.SPARE, None
    if not member.retired_at:  # marked only once it is seen disabled: later jobs are taken not to be on it
        return Seen.UNMARKED, None
    if queue := fleet.temporary_queue(member):
        return Seen.BUSY, Wait(On.OTHER_TASK, f"{queue.name} goes first")
    if fleet.is_unproved(member):  # only a canary has run there
        return Seen.IDLE, None
    is_unused = (
        phase is Phase.DETACHED and not fleet.jobs_on(member) and not fleet.context.scan(Need.JOBS).gaps
    )
    wait = callers.until_uncalled(fleet, member) if is_unused else None
    # Making sure that it is idle lists every queue's jobs, which is wasted on one that has to stay anyway.
    if wait is None or wait.on is not On.OUTSIDE:
        until_idle = fleet.until_idle(member)
        wait = wait or until_idle
    return Seen.BUSY if wait else Seen.IDLE, wait


def _make(move: Move, fleet: Fleet, group: Group, member: Live, wait: Wait | None) -> Next:
    match move:
        case Move.DISABLE:
            return _disable(fleet, group, member)
        case Move.REOPEN:
            params = {"computeEnvironment": member.arn, "state": "ENABLED"}
            return [
                Step(f"enable {member.name} again: a job got there first", "UpdateComputeEnvironment", params)
            ]
        case Move.MARK:
            return ownership.mark(
                fleet.context, member, {tags.RETIRE: tags.NOW}, f"mark {member.name} as draining"
            )
        case Move.DETACH:
            queues = fleet.queues_of(member)
            names = listed(queue.name for queue in queues)
            if not all(wiring.may_move(fleet, queue, group) for queue in queues):
                return Wait(On.OUTSIDE, f"the queue {names} lists it; detach it there")
            return next(filter(None, map(unsettled, queues)), Wait(On.OTHER_TASK, f"{names} still lists it"))
        case Move.DELETE:
            remedy = f"AWS says: {member.status_reason}."
            remedy += " If its service role is gone, restore the role and run prune."
            params = {"computeEnvironment": member.arn}
            return [Step(f"delete {member.name}", "DeleteComputeEnvironment", params, if_undone=remedy)]
    assert move is Move.WAIT and wait
    return wait


def _disable(fleet: Fleet, group: Group, member: Live) -> Next:
    context = fleet.context
    written = context.memory.written.get(context.address_of(member))
    # A stale read can show a successor as enabled just after another run has disabled it.
    trusted = group.target is None or (written is not None and written.identity == group.target.name)
    # It can also hide that a removed queue has just been moved from one member to this one.
    in_doubt = (not trusted and fleet.queues_of(member)) or (group.leaving and len(group.members) > 1)
    if in_doubt and (
        wait := context.second_look(Fact(Claim.SPARE, member.arn), f"{member.name} can be spared")
    ):
        return wait
    outdated = ownership.untag(member, [tags.RETIRE] if tags.RETIRE in member.tags else [])
    params = {"computeEnvironment": member.arn, "state": "DISABLED"}
    # A caller may enable it again. The mark of the last closing makes this a new write, and no repeat.
    return [
        *outdated,
        Step(f"disable {member.name}", "UpdateComputeEnvironment", params, variant=member.retired_at),
    ]


def _until_spared(
    fleet: Fleet, wired: Wiring | None, queue: Live, group: Group, member: Live, closing: list[Live]
) -> Wait | None:
    """None when this queue can do without the member."""
    context = fleet.context
    if wait := unsettled(queue):
        return wait
    if group.leaving and context.is_leaving(queue):
        # Until an INVALID one is disabled and marked, any job that cannot be placed counts as being on it.
        return (
            None if member.status == "INVALID" else Wait(On.OTHER_TASK, f"the queue {queue.name} goes first")
        )
    if wired is None or (group.leaving and group in wired.wanted) or not wiring.may_move(fleet, queue, group):
        return Wait(On.OUTSIDE, f"the queue {queue.name} still uses it")
    if member.status == "INVALID":
        return None  # it takes no job anyway, and may be what keeps its successor off the list (JQ3)
    attached = fleet.members_of(queue)
    if group not in wired.wanted:
        successors = [m for m in attached if fleet.group_for(m.name) in wired.wanted and m not in closing]
        if not _lacks_a_slot(fleet, wired):
            if any(map(is_usable, successors)):
                return None
        elif any(is_usable(m) for m in attached if m is not member and m not in closing):
            return _until_nothing_needs_it(fleet, queue, member, closing)
    elif group.target in attached and group.target is not None and group.target.status == "VALID":
        if group.target.enabled or is_closed(member) or fleet.is_meant_to_be_disabled(group):
            return None
        return Wait(On.OTHER_TASK, f"its successor {group.target.name} has been disabled")
    elif group in wired.starved and not wired.differs:
        # With no spare slot the old one drains first. One at a time, so that the queue keeps the others.
        going = [m for m in attached if m is not member and _is_going(fleet, wired, m, closing)]
        if not going:
            return _until_nothing_needs_it(fleet, queue, member, closing)
        # A provider drains that one in another step, so this run has nothing else to stay for.
        on = On.OTHER_TASK if context.in_scope(context.address_of(going[0])) else On.WORK
        return Wait(on, f"{queue.name} has no spare slot until {going[0].name} has gone")
    return Wait(On.OTHER_TASK, f"{queue.name} does not have its successor yet")


def _lacks_a_slot(fleet: Fleet, wired: Wiring) -> bool:
    """For an environment that gets one only once another has drained. `prune` sees that in the file alone."""
    context, attached = fleet.context, fleet.members_of(wired.queue)
    resource = context.resource_of(wired.queue) if context.owns(wired.queue) else None
    if wired.starved or resource is None or len(attached) < SLOTS:
        return bool(wired.starved)
    given = {ref.address for ref in references(resource.request.get(ORDER))}
    return not given <= set(map(context.address_of, attached))


def _until_nothing_needs_it(fleet: Fleet, queue: Live, member: Live, closing: list[Live]) -> Wait | None:
    """A full queue runs without the member until it has drained.

    A job that fits nowhere else would block the queue for that long, and a time limit may cancel it (JQ9).
    So such a member is disabled only when it is idle, and the swap takes seconds.
    """
    if not is_usable(member):
        return None
    if fleet.can_do_without(queue, member, closing):  # unless a stale read hides that the other is disabled
        return fleet.context.second_look(Fact(Claim.SPARE, member.arn), f"{member.name} can be spared")
    if gaps := fleet.context.scan(Need.JOBS).gaps:
        return gap_wait(gaps)
    if jobs := fleet.jobs_on(member):
        return Wait(
            On.WORK,
            f"it serves on until it is idle ({count(len(jobs), 'running job')}), because {queue.name} has no"
            " spare slot and nothing else for its largest jobs. To drain it regardless, disable it by hand",
        )
    fleet.context.watch(Fact(Claim.CLOSED_WHILE_IDLE, member.arn))
    return None


def _is_going(fleet: Fleet, wired: Wiring, member: Live, closing: list[Live]) -> bool:
    group = fleet.group_for(member.name)
    # Two replaced ones may each have left a queue that the other fills. One must close first.
    if group is None or (group not in wired.wanted and (group.leaving or member not in group.outgoing)):
        return True
    phase = phase_of(fleet, group, member)
    return member in closing or phase is Phase.DRAINING or (phase is Phase.SUPERSEDED and is_closed(member))
