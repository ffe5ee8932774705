"""Which environments a queue lists right now, on the way to the list that it should have.

Detaching may end running jobs (CE26), so an environment stays listed, in last place, until it has none.
"""

from collections.abc import Sequence

from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.departures import full_ahead, tried_before
from batchwright.kinds.compute_environment.fleet import Fleet, is_closed, is_usable, listing
from batchwright.kinds.compute_environment.request import managed_capacity
from batchwright.lifecycle.changes import unsettled
from batchwright.model import tags
from batchwright.model.live import ORDER, SLOTS, Live
from batchwright.model.observed import Need
from batchwright.model.rollouts import Group, Wiring
from batchwright.model.tasks import NewJobs, Refused, Step
from batchwright.model.values import Json
from batchwright.model.waits import On, Wait
from batchwright.model.words import UNTIL_PRUNE, count, listed

NEW_QUEUE = (
    "Add a queue and an environment under new names and move the callers over;"
    " then remove the old ones, which go once their jobs are done."
)

Wanted = Sequence[tuple[int, Group]]


def step(fleet: Fleet, wired: Wiring, other_fields: Json | None = None) -> Step:
    queue, members = wired.queue, [member for _, member in wired.entries]
    closed = [member.name for member in members if is_closed(member)]
    summary = f"point {queue.name} at {', '.join(member.name for member in members)}"
    # AWS may refuse a list that has a disabled or INVALID member (JQ3), until that one has gone or is back.
    if not closed or (wired.wait and wired.wait.on is On.SECOND_LOOK):
        blocked = On.AWS
    else:
        blocked = On.WORK if wired.wait and wired.wait.on is On.WORK else On.OTHER_TASK
    return Step(
        summary,
        "UpdateJobQueue",
        {"jobQueue": queue.arn, **(other_fields or {}), ORDER: wired.order()},
        if_refused=blocked,
        if_stuck=f"Enable or repair {listed(closed)}, or take it off {queue.name}, and apply again.",
        unless_started=_last_look(fleet, queue, members),
        unless_relisted=queue,
        outdates=listing(queue),
    )


def _last_look(fleet: Fleet, queue: Live, staying: list[Live]) -> NewJobs | None:
    """An environment that stays open for other queues can take one of this queue's jobs at any moment."""
    open_ones = [one for one in fleet.members_of(queue) if one not in staying and not is_closed(one)]
    if not open_ones or fleet.context.options.is_forced:
        return None
    known = frozenset(job.id for job in fleet.context.scan(Need.JOBS).jobs if job.running)
    return NewJobs(queue, known, lambda job: any(fleet.may_be_on(job, one) for one in open_ones))


def require_compatible(queue: Live, old: Json, new: Json, remedy: str) -> None:
    for trait in (compute_environment.family, compute_environment.architecture):
        before, after = trait(old), trait(new)
        if before and after and before != after:
            raise Refused(f"The queue {queue.name} cannot move from {before} to {after} environments", remedy)


def listed_groups(fleet: Fleet, queue: Live) -> list[tuple[int, Group]]:
    """The live list by logical name, without the environments that are only there to drain."""
    current = queue.environment_order
    names = [name for _, name in current]
    groups: dict[Group, int] = {}
    departed: dict[Group, int] = {}
    is_renumbered = any(managed_capacity(member.data) for member in fleet.members_of(queue))
    for order, name in current:
        group, member = fleet.group_for(name) or Group(None, name), fleet.environments.get(name)
        is_disabled = all(one.retired_at and not one.enabled for one in group.members)
        # A removed environment stays through a removed queue's grace period, unless it takes no job anyway.
        is_of_no_use = fleet.context.is_leaving(queue) and all(map(is_closed, group.members))
        is_removed = group.leaving and (
            is_disabled or is_of_no_use or (bool(groups) and _is_planned(fleet, queue))
        )
        if is_removed or (member and _has_been_rolled_off(fleet, queue, member)):
            departed.setdefault(group, order)
        elif not (is_renumbered and member in group.outgoing and group.target and group.target.name in names):
            # With no successor listed, the group's first member has its place, so that order counts.
            groups.setdefault(group, order if member is group.target else departed.get(group, order))
    # A queue is never without an environment.
    groups = dict(sorted(groups.items(), key=lambda entry: entry[1])) or departed
    numbers = [order for order, _ in current] if is_renumbered else groups.values()  # see `_on_demand_first`
    return list(zip(numbers, groups, strict=False))


def _has_been_rolled_off(fleet: Fleet, queue: Live, member: Live) -> bool:
    """See `departures`. While its environment is changing, it may yet be put back in service."""
    context = fleet.context
    is_changing = _is_planned(fleet, queue) and context.address_of(member) in context.unready
    return member.is_superseded and queue.name in tags.read_departure(member.tags)[1] and not is_changing


def _is_planned(fleet: Fleet, queue: Live) -> bool:
    context = fleet.context
    return context.owns(queue) and context.in_file(queue) and context.in_scope(context.address_of(queue))


def may_move(fleet: Fleet, queue: Live, group: Group) -> bool:
    return group.owned and (fleet.context.owns(queue) or group.moves_foreign_queues)


def wire(fleet: Fleet, queue: Live, wanted: Wanted) -> Wiring:
    wiring = Wiring(queue, [group for _, group in wanted])
    current = queue.environment_order
    if missing := [name for _, name in current if name not in fleet.environments]:
        wiring.wait = Wait(On.AWS, f"{missing[0]} is not visible yet")
        return wiring
    attached = [fleet.environments[name] for _, name in current]
    heads = {group: _head(fleet, queue, group, attached) for _, group in wanted}

    waits: list[Wait] = []
    kept = [member for member in attached if member in heads.values()]
    for member in attached:
        if member not in kept and (wait := _until_detachable(fleet, wiring, member, attached)):
            kept.append(member)
            waits.append(wait)
    # A group whose old member is detached now gets that slot, or the list would forget the group.
    for group, head in heads.items():
        if head is not None and head not in kept and _among(group, attached) and not _among(group, kept):
            kept.append(head)
    for order, group in wanted:
        head = heads[group]
        if head is not None and head not in kept:
            if len(kept) < max(SLOTS, len(wanted), len(attached)):  # the quota can be raised
                kept.append(head)
            else:
                wiring.starved.append(group)
                head = next(iter(_among(group, kept)), None)
        if head is not None:
            wiring.entries.append((order, head))
    # A deploy scans at any cost only if the place waits for a scan, as a removed environment's may.
    if wiring.starved and (UNTIL_PRUNE in waits or any(map(fleet.context.is_leaving, kept))):
        fleet.context.agenda.short_of_room.add(fleet.context.address_of(queue))
    placed = [member for _, member in wiring.entries]
    wiring.lingering = [member for member in kept if member not in placed]
    last = max((order for order, _ in wanted), default=0)
    wiring.entries += [(last + offset, member) for offset, member in enumerate(wiring.lingering, 1)]
    wiring.entries = _on_demand_first(wiring.entries)

    is_numbered = [order for order, _ in wiring.entries[: len(placed)]] == [
        o for o, _ in current[: len(placed)]
    ]
    is_same = is_numbered and [member for _, member in wiring.entries] == attached
    wiring.differs = not is_same and bool(wiring.entries)
    obstacle = None
    if wiring.differs:
        obstacle = next(filter(None, map(unsettled, [queue, *kept])), None) or fleet.until_list_is_certain(
            queue
        )
    wiring.is_writable = wiring.differs and obstacle is None
    wiring.wait = obstacle or min(waits, key=lambda wait: wait.on.value, default=None)
    return wiring


def _on_demand_first(entries: list[tuple[int, Live]]) -> list[tuple[int, Live]]:
    """AWS refuses On-Demand Managed Instances after Spot ones, draining or not. The numbers stay in place."""
    members = sorted((member for _, member in entries), key=lambda m: managed_capacity(m.data) == "SPOT")
    return [(order, member) for (order, _), member in zip(entries, members, strict=True)]


def _among(group: Group, environments: list[Live]) -> list[Live]:
    return [member for member in environments if member in group.members]


def _head(fleet: Fleet, queue: Live, group: Group, attached: list[Live]) -> Live | None:
    """The member that should have the group's place. A new one must be VALID (JQ2)."""
    present = _among(group, attached)
    target = group.target
    if (
        target is not None
        and (target in present or target.status == "VALID")
        and (
            not present
            or (may_move(fleet, queue, group) and all(m is target or m in group.outgoing for m in present))
        )
    ):
        return target
    return present[0] if present else None


def _until_detachable(fleet: Fleet, wiring: Wiring, member: Live, attached: list[Live]) -> Wait | None:
    queue, group = wiring.queue, fleet.group_for(member.name)
    if group in wiring.wanted and group is not None:
        if member not in group.outgoing or not may_move(fleet, queue, group):
            return Wait(On.OTHER_TASK, f"{member.name} is still in service")
        if not is_closed(member):
            return Wait(On.OTHER_TASK, f"{member.name} is not disabled yet")
    if is_closed(member) and group is not None and fleet.may_reopen(group, member):
        return Wait(On.OTHER_TASK, f"{member.name} is about to take jobs again")
    if is_closed(member):
        return fleet.until_idle(member)
    # It stays open for other queues, so this queue's jobs must have somewhere better to go first.
    if not any(map(is_usable, tried_before(member, attached))):
        if waiting := fleet.waiting_jobs([queue]):
            return Wait(On.WORK, f"{count(len(waiting), 'job')} of {queue.name} may start on {member.name}")
        if settling := next(filter(None, (unsettled(g.target) for g in wiring.wanted if g.target)), None):
            return settling
        if not any(map(fleet.is_meant_to_be_disabled, wiring.wanted)):
            is_coming = any(g.wanted or (g.target and is_usable(g.target)) for g in wiring.wanted)
            reason = f"no environment ahead of {member.name} takes the jobs of {queue.name}"
            return Wait(On.OTHER_TASK if is_coming else On.OUTSIDE, reason)
    if not fleet.jobs_on(member, queue) and (full := full_ahead(fleet, queue, member)):
        return Wait(
            On.WORK, f"{full[0].name} is full, so the next job of {queue.name} starts on {member.name}"
        )
    return fleet.until_idle(member, queue)
