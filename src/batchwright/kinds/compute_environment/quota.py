"""The account's quota of environments, and of queues (QL1)."""

from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds.compute_environment import callers
from batchwright.kinds.job_queue import request as job_queue
from batchwright.lifecycle.changes import refused
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.tasks import Action, On, Planned, Refused, Wait
from batchwright.model.values import Address, Kind

QUOTA = 50


def admitted(context: Context, planned: Planned) -> Planned:
    """A creation takes a place under the quota, waits for one that is coming free, or is refused."""
    task = planned.task
    if task is None or not task.steps:
        return planned
    if has_room(context, task.address.kind):
        return replace(planned, takes_a_place=True)
    try:
        return planned.waiting(_until_room(context, task.address))
    except Refused as refusal:  # its dependants are still planned against what it would have been
        return replace(planned, task=refused(context, context.stack.resources[task.address], refusal).task)


def has_room(context: Context, kind: Kind) -> bool:
    existing = len(context.observed.all(kind))
    # More than the quota means that it has been raised.
    return existing > QUOTA or existing + len(_places_taken(context, kind)) < QUOTA


def _places_taken(context: Context, kind: Kind) -> list[Planned]:
    return [one for address, one in context.planned.items() if address.kind is kind and one.takes_a_place]


def _awaits_a_canary(context: Context, address: Address) -> bool:
    """Then nothing that works is given up to make room for it."""
    resources = context.stack.resources
    unready = [address, *(other for other in resources[address].depends_on if other in context.unready)]
    return any(resources[one].lifecycle.canary for one in unready)


def _until_room(context: Context, address: Address) -> Wait:
    kind = address.kind
    noun = context.kinds[kind].noun
    ours = [live for live in context.observed.all(kind) if context.owns(live)]
    twins = len(ours) - len({live.logical_name for live in ours})
    reason = f"the account is at its quota of {QUOTA} {noun}s until one has gone"
    context.is_short_of_room = True
    if twins or any(live.status == "DELETING" or live.is_temporary for live in ours):
        return Wait(On.OTHER_TASK, reason)
    leaving = (
        [] if _awaits_a_canary(context, address) else [live for live in ours if context.is_leaving(live)]
    )
    if freed := _what_frees_a_place(context, leaving):
        context.making_room += [live for live in freed if live not in context.making_room]
        if context.stack.retention.grace and any(live.kind is Kind.JOB_QUEUE for live in freed):
            reason += ", and a removed queue first works on for retention.grace, which --grace shortens"
        return Wait(On.OTHER_TASK, reason)
    if any(one.action is Action.REPLACE for one in _places_taken(context, kind)):
        return Wait(On.OTHER_TASK, reason)
    raise Refused(
        f"This needs one more {noun}, and the account's quota of {QUOTA} is used up",
        f"Apply again once the account has a {noun} less, or use another region.",
    )


def _what_frees_a_place(context: Context, leaving: Sequence[Live]) -> list[Live]:
    """The one that takes least with it, and that no other creation of this pass has counted on."""

    def queues_of(live: Live) -> list[Live]:
        queues = context.observed.all(Kind.JOB_QUEUE) if live.kind is Kind.COMPUTE_ENVIRONMENT else []
        return [queue for queue in queues if live.name in dict(job_queue.attached(queue)).values()]

    def can_let_go(queue: Live) -> bool:
        """A queue that stays must be able to move on without what is yet to be created."""
        resource = context.resource_of(queue)
        existing = {context.address_of(live) for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)}
        wanted = {a for a in resource.depends_on if a.kind is Kind.COMPUTE_ENVIRONMENT} if resource else None
        return context.is_leaving(queue) or (wanted is not None and wanted <= existing)

    ways = [
        [live, *filter(context.is_leaving, queues_of(live))]
        for live in leaving
        if all(map(can_let_go, queues_of(live))) and not callers.is_called(context, live)
    ]
    return min(
        ways, key=lambda way: (way[0] in context.making_room, not way[0].removed_at, len(way)), default=[]
    )
