"""Until every proof in a plan has passed, nothing changes that callers can see.

Only the proofs go ahead, and what they cannot do without: a template's new version, and a canary's own
revision. Housekeeping that an earlier deploy has begun carries on.
"""

from dataclasses import replace

from batchwright.lifecycle.context import Context
from batchwright.model.tasks import Gate, On, Task, Wait
from batchwright.model.values import Address
from batchwright.model.words import listed


def close(context: Context) -> Wait | None:
    """Holds back what has been planned, if anything gates it. Returns what other changes must wait for."""
    gating = _behind(context, Gate.PROOF) or _behind(context, Gate.ROOM)
    if not gating:
        return None
    needed = context.stack.with_dependencies(gating) & context.unready
    context.is_given_up = bool(needed & context.memory.failed)
    wait = Wait(On.GATE, f"it is held back until {listed(map(str, gating))} is known to work")
    for address, planned in context.planned.items():
        if planned.task and (context.is_given_up or address not in needed):
            # Without its decision, rollouts go by the marks that earlier deploys have left.
            task = held(planned.task, wait, context.is_given_up)
            context.planned[address] = replace(planned, task=task, decision=None)
    context.indexes.clear()
    context.making_room.clear()
    return wait


def held(task: Task, wait: Wait, is_given_up: bool = False) -> Task:
    """Once one proof has failed, the others are discarded. That is no failure of theirs."""
    return replace(task, steps=(), wait=wait, error=None if is_given_up else task.error)


def _behind(context: Context, gate: Gate) -> list[Address]:
    return [a for a, planned in context.planned.items() if planned.task and planned.task.gate is gate]
