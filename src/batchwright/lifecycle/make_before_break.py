"""Nothing is removed until what the same plan creates is ready, so a rename that fails loses nothing.

The marks wait too, or a later `prune` would finish the removal.
"""

from collections.abc import Iterable

from batchwright.lifecycle import evidence
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.rules import Going
from batchwright.model.observed import Need
from batchwright.model.tasks import Action, Task
from batchwright.model.values import Address, Kind
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed


def awaited(context: Context, changes: Iterable[Task]) -> list[Address]:
    return [task.address for task in changes if task.address in context.unready]


def hold_back(context: Context, changes: list[Task], tasks: Iterable[Task]) -> list[Task]:
    """Those of `tasks` that would remove something wait instead."""
    unready = awaited(context, changes)
    has_failed = any(task.error for task in changes)
    freed = set() if has_failed else _making_room(context)
    wait = Wait(On.OTHER_TASK, f"nothing is removed until {listed(map(str, unready))} is ready")

    def is_held(task: Task) -> bool:
        has_left = task.address not in context.stack.resources and task.change.action is not Action.REWIRE
        # A trigger that stayed would go on starting work, so it waits only for other triggers.
        is_trigger = context.kinds[task.address.kind].removal.going is Going.AT_ONCE
        return bool(unready and task.steps) and has_left and not is_trigger and task.address not in freed

    return [task._replace(steps=(), wait=wait) if is_held(task) else task for task in tasks]


def _making_room(context: Context) -> set[Address]:
    """With the removed machines and definitions that hold those queues."""
    queues = [live.name for live in context.making_room if live.kind is Kind.JOB_QUEUE]
    holders = (holder for name in queues for holder in evidence.holders(context, Need.CALLERS).of_queue(name))
    holding = filter(None, (evidence.source_of(context, holder) for holder in holders))
    return set(map(context.address_of, [*context.making_room, *holding]))
