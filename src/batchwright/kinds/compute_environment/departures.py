"""An environment that is taken off a queue, and stays in the stack.

It stays listed, last, until that queue's jobs on it have ended (CE26). If the queue goes on overflowing
onto it, or goes on filling the others, that never happens. It is then replaced: the old one can be
disabled, and the new is not listed.
"""

from collections.abc import Sequence

from batchwright.kinds.compute_environment import quota
from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.compute_environment.fleet import Fleet, is_usable
from batchwright.lifecycle import ownership
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import ORDER, Live
from batchwright.model.rollouts import Group
from batchwright.model.tasks import Step
from batchwright.model.values import Kind, is_known, references
from batchwright.model.words import listed


def why_replace(fleet: Fleet, resource: Resource, group: Group, member: Live) -> list[str]:
    context = fleet.context
    active = (q for q in dropping(fleet, group, member) if context.is_active(context.address_of(q)))
    queues = [queue.name for queue in active if _overflows(fleet, queue, member)]
    if not queues:
        return []
    cause = f"it may go on taking jobs from {listed(queues)}, which should no longer list it"
    foreign = [queue.name for queue in fleet.queues_of(member) if not context.owns(queue)]
    if resource.lifecycle.rollout == "in-place":
        remedy = "set lifecycle.rollout to auto"
    elif foreign and not group.moves_foreign_queues:
        remedy = f"set lifecycle.moveForeignQueues, for the queue {listed(foreign)}"
    elif not quota.has_room(context, Kind.COMPUTE_ENVIRONMENT):
        remedy = "apply when the account has room for one more environment"
    else:
        return [cause]
    context.warn(
        resource.address, f"I{cause[1:]}", f"Apply when the queue is quiet. Or, to replace it, {remedy}."
    )
    return []


def marking(fleet: Fleet, group: Group, member: Live, *, is_replaced: bool = False) -> list[Step]:
    """The mark tells later jobs from earlier ones, and tells `prune` not to list a successor.

    One that `is_replaced` is marked even while it is idle, since it takes jobs until its successor is proved.
    """
    context, queues = fleet.context, dropping(fleet, group, member)
    since, marked = tags.read_departure(member.tags)
    if not queues:
        return ownership.untag(member, [tags.DEPARTING] if tags.DEPARTING in member.tags else [])
    names = [
        queue.name
        for queue in queues
        if is_replaced
        or queue.name in marked
        or fleet.jobs_on(member, queue)
        or full_ahead(fleet, queue, member)
    ]
    text = tags.write_departure(names)
    if not names or (since and text.split()[1:] == marked):
        return []
    summary = f"mark {member.name} as leaving {listed(names)}"
    return ownership.mark(context, member, {tags.DEPARTING: text}, summary)


def returning(fleet: Fleet, group: Group, old: Live) -> list[Step]:
    """If the file has put it back on a queue since it was marked, its successor must get that place."""
    marked = tags.read_departure(old.tags)[1]
    in_file = filter(fleet.context.in_file, fleet.queues_of(old))
    queues = (queue for queue in in_file if queue.name in marked)
    if not (back := {queue.name for queue in queues if queue not in dropping(fleet, group, old)}):
        return []
    text = tags.write_departure(set(marked) - back)
    summary = f"mark {old.name} as staying on {listed(sorted(back))}"
    return ownership.mark(fleet.context, old, {tags.DEPARTING: text}, summary)


def dropping(fleet: Fleet, group: Group, member: Live) -> list[Live]:
    """The stack's queues that list the member in AWS, but no longer list it in the file."""
    context = fleet.context

    def lists_it(queue: Resource) -> bool:
        entries = queue.request.get(ORDER) or []
        if context.address_of(member) in (ref.address for ref in references(entries)):
            return True
        names = (entry["computeEnvironment"] for entry in entries if is_known(entry))
        return any(fleet.group_for(name) == group for name in names)

    queues = ((queue, context.resource_of(queue)) for queue in fleet.queues_of(member) if context.owns(queue))
    return [queue for queue, resource in queues if resource and not lists_it(resource)]


def _overflows(fleet: Fleet, queue: Live, member: Live) -> bool:
    """Whether it has taken a job although the queue had others to try first, or those are kept full."""
    jobs = fleet.jobs_on(member, queue)
    attached = fleet.members_of(queue)
    since, marked = tags.read_departure(member.tags)
    if since is None or queue.name not in marked:
        return bool(jobs) and any(map(is_usable, attached[: attached.index(member)]))
    is_demoted = any(map(is_usable, tried_before(member, attached)))
    full = full_ahead(fleet, queue, member)
    if not any(_is_about_to_grow(fleet, other) for other in full):
        jobs += (job for other in full for job in fleet.jobs_on(other))
    return is_demoted and any(job.started is None or job.started > since for job in jobs)


def full_ahead(fleet: Fleet, queue: Live, member: Live) -> list[Live]:
    """The usable environments that the queue tries before it, if all are full. Else none."""
    ahead = [other for other in tried_before(member, fleet.members_of(queue)) if is_usable(other)]
    return ahead if all(_is_full(fleet, other) for other in ahead) else []


def _is_about_to_grow(fleet: Fleet, member: Live) -> bool:
    context = fleet.context
    is_planned = context.owns(member) and context.is_active(context.address_of(member))
    resource = context.resource_of(member) if is_planned else None
    wanted = compute_environment.resources_of(resource.request).get("maxvCpus") if resource else None
    return isinstance(wanted, int) and wanted > compute_environment.resources_of(member.data)["maxvCpus"]


def _is_full(fleet: Fleet, member: Live) -> bool:
    most = compute_environment.resources_of(member.data).get("maxvCpus")
    return most is not None and sum(job.vcpus * job.stands_for for job in fleet.jobs_on(member)) >= most


def tried_before(member: Live, attached: Sequence[Live]) -> list[Live]:
    """Those ahead of it in the queue, and those that would be if AWS allowed it."""
    is_on_demand = compute_environment.managed_capacity(member.data) == "ON_DEMAND"
    spot = [other for other in attached if compute_environment.managed_capacity(other.data) == "SPOT"]
    return [*attached[: attached.index(member)], *(spot if is_on_demand else ())]
