"""The account's quota of environments, and of queues (QL1).

No call says whether AWS has raised it. So a creation is always tried, and only once AWS has refused it does
it wait for a place, make room, or fail.
"""

from collections.abc import Sequence

from batchwright.kinds.compute_environment import callers
from batchwright.lifecycle import evidence
from batchwright.lifecycle.changes import refused
from batchwright.lifecycle.context import Context
from batchwright.model.live import ORDER, Live
from batchwright.model.memory import Verb
from batchwright.model.observed import Need
from batchwright.model.tasks import Action, Gate, Planned, Refused, Task
from batchwright.model.values import Address, Kind
from batchwright.model.waits import On, Wait

QUOTA = 50


def admitted(context: Context, planned: Planned) -> Planned:
    task = planned.task
    if task is None or not task.steps:
        return planned
    kind = task.address.kind
    if not _may_be_full(context, kind):
        return planned._replace(takes_a_place=True)
    going = _way_to_a_place(context, task)
    if not _is_known_to_be_full(context, kind):
        _warn(context, task.address, kind, going)
        planned = planned._replace(takes_a_place=True)
        return planned if going is not None or task.gate else planned.gating(Gate.ROOM)
    context.agenda.short_of_room.add(task.address)
    if going is None:  # its dependants are still planned against what it would have been
        failed = refused(context, context.stack.resources[task.address], _no_room(context, task))
        return planned._replace(task=failed.task).gating(task.gate or Gate.ROOM)
    reason = f"the account is at its quota of {QUOTA} {context.kinds[kind].noun}s until one has gone"
    if context.stack.retention.grace and any(live.kind is Kind.JOB_QUEUE for live in going):
        reason += ", and a removed queue first works on for retention.grace, which --grace shortens"
    wait = Wait(On.OTHER_TASK, reason, _free_a_place(context, kind))
    return planned._replace(displaces=going).waiting(wait)


def has_room(context: Context, kind: Kind) -> bool:
    """As far as this run knows."""
    return not (_is_known_to_be_full(context, kind) and _may_be_full(context, kind))


def for_a_temporary_queue(context: Context) -> Wait | Refused | None:
    """None if it can be created now. Proofs take turns for the last places."""
    queues = context.observed.all(Kind.JOB_QUEUE)
    tasks = (planned.task for planned in context.planned.values() if planned.task and planned.task.gate)
    coming = sum(step.verb is Verb.CREATE and ORDER in step.params for task in tasks for step in task.steps)
    if not (_is_known_to_be_full(context, Kind.JOB_QUEUE) and len(queues) <= QUOTA <= len(queues) + coming):
        return None
    going = (queue.status == "DELETING" or (queue.is_temporary and context.owns(queue)) for queue in queues)
    if coming or any(going):
        return Wait(On.OTHER_TASK, "the account has no room for a temporary queue yet")
    return Refused(
        f"Its proof needs a temporary queue, and the account's quota of {QUOTA} job queues is used up",
        "Apply again once the account has a queue less. To go without a proof, turn its canary off.",
    )


def warn_of_the_temporary_queue(context: Context, address: Address) -> None:
    if len(context.observed.all(Kind.JOB_QUEUE)) == QUOTA:
        _warn(context, address, Kind.JOB_QUEUE, None)


def _is_known_to_be_full(context: Context, kind: Kind) -> bool:
    return context.kinds[kind].create_operation in context.memory.over_quota


def _may_be_full(context: Context, kind: Kind) -> bool:
    """More than the quota means that it has been raised."""
    existing = len(context.observed.all(kind))
    return existing <= QUOTA <= existing + len(_places_taken(context, kind))


def _places_taken(context: Context, kind: Kind) -> list[Planned]:
    return [one for address, one in context.planned.items() if address.kind is kind and one.takes_a_place]


def _warn(context: Context, address: Address, kind: Kind, going: list[Live] | None) -> None:
    if context.memory.is_running:  # the plan has said it
        return
    cause = f"This takes the account over AWS's usual quota of {QUOTA} {context.kinds[kind].noun}s"
    if going is None:
        then = "the apply fails before it changes anything else"
    else:
        then = f"{going[0].name} is removed first" if going else "it waits for one to go"
    context.warn(address, cause, f"If that has not been raised, {then}.")


def _free_a_place(context: Context, kind: Kind) -> str:
    return f"Apply again once the account has a {context.kinds[kind].noun} less, or AWS has raised the quota."


def _no_room(context: Context, task: Task) -> Refused:
    noun = context.kinds[task.address.kind].noun
    remedy = _free_a_place(context, task.address.kind)
    if task.gate is Gate.PROOF:
        remedy += " Each proof needs a place: change one at a time with --target, or turn its canary off."
    return Refused(f"This needs one more {noun}, and the account's quota of {QUOTA} is used up", remedy)


def _way_to_a_place(context: Context, task: Task) -> list[Live] | None:
    """What must go to free a place. Empty if that is under way already, and None if no place comes free."""
    kind = task.address.kind
    ours = [live for live in context.observed.all(kind) if context.owns(live)]
    names = [live.logical_name for live in ours]
    twins = [live for live in ours if names.count(live.logical_name) > 1]
    if any(live.status == "DELETING" or live.is_temporary for live in ours):
        return []
    if task.gate is Gate.PROOF:
        # Nothing that works is given up for it, and no other replacement goes ahead until it has passed.
        return [] if any(live.is_superseded or not live.enabled for live in twins) else None
    if twins:
        return []
    if going := _what_frees_a_place(context, [live for live in ours if context.is_leaving(live)]):
        return going
    return [] if any(one.action is Action.REPLACE for one in _places_taken(context, kind)) else None


def _what_frees_a_place(context: Context, leaving: Sequence[Live]) -> list[Live]:
    """The one that takes least with it, and that no other creation of this pass has counted on."""

    def queues_of(live: Live) -> list[Live]:
        if live.kind is Kind.JOB_QUEUE:
            return [live]
        queues = context.observed.all(Kind.JOB_QUEUE)
        return [queue for queue in queues if live.name in dict(queue.environment_order).values()]

    def can_let_go(queue: Live) -> bool:
        """Whatever stays must be able to move on without what is yet to be created."""
        if context.is_leaving(queue):
            holders = evidence.holders(context, Need.CALLERS).of_queue(queue.name)
            sources = (evidence.source_of(context, holder) for holder in holders)
            return not any(source and context.in_file(source) for source in sources)
        resource = context.resource_of(queue)
        existing = {context.address_of(live) for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)}
        wanted = {a for a in resource.depends_on if a.kind is Kind.COMPUTE_ENVIRONMENT} if resource else None
        return wanted is not None and wanted <= existing

    ways = [
        list(dict.fromkeys([live, *filter(context.is_leaving, queues_of(live))]))
        for live in leaving
        if all(map(can_let_go, queues_of(live))) and not callers.is_called(context, live)
    ]
    return min(
        ways, key=lambda way: (way[0] in context.making_room, not way[0].removed_at, len(way)), default=[]
    )
