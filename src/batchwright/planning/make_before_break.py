"""Nothing is removed until what the same plan creates is ready, so a rename that fails loses nothing.

The marks wait too, or a later `prune` would finish the removal.
"""

from collections.abc import Iterable
from dataclasses import replace

from batchwright.planning.context import Context
from batchwright.planning.tasks import On, Task, Wait
from batchwright.planning.words import listed
from batchwright.resources.values import Address, Kind

# To free a place under a quota, what uses the thing must go too.
_IN_THE_WAY = {
    Kind.JOB_QUEUE: {Kind.JOB_QUEUE, Kind.STATE_MACHINE},
    Kind.COMPUTE_ENVIRONMENT: {Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE, Kind.STATE_MACHINE},
}


def awaited(context: Context, changes: Iterable[Task]) -> list[Address]:
    return [task.address for task in changes if task.address in context.unready]


def hold_back(context: Context, changes: list[Task], tasks: Iterable[Task]) -> list[Task]:
    """Those of `tasks` that would remove something wait instead."""
    unready = awaited(context, changes)
    has_failed = any(task.error for task in changes)
    freed = {kind for full in context.at_quota for kind in _IN_THE_WAY[full] if not has_failed}
    wait = Wait(On.OTHER_TASK, f"nothing is removed until {listed(map(str, unready))} is ready")

    def is_held(task: Task) -> bool:
        has_left = task.address not in context.stack.resources and task.change.action != "rewire"
        return bool(unready and task.steps) and has_left and task.address.kind not in freed

    return [replace(task, steps=(), wait=wait) if is_held(task) else task for task in tasks]
