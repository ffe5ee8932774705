"""Until every proof in a plan has passed, nothing changes that callers can see.

Only the proofs go ahead, and what they cannot do without: a template's new version, and a canary's own
revision. Housekeeping that an earlier deploy has begun carries on.
"""

from dataclasses import replace

from batchwright.lifecycle.changes import refused
from batchwright.lifecycle.context import Context
from batchwright.model.memory import Claim, Fact
from batchwright.model.tasks import Gate, On, Refused, Task, Wait
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed


def close(context: Context) -> Wait | None:
    """Holds back what has been planned, if anything gates it. Returns what other changes must wait for."""
    _refuse_what_was_overtaken(context)
    gating = _behind(context, Gate.PROOF) or _behind(context, Gate.ROOM)
    if not gating:
        return None
    needed = context.stack.with_dependencies(gating) & context.unready
    context.is_given_up = bool(needed & context.memory.failed)
    wait = Wait(On.GATE, f"it is held back until {listed(map(str, gating))} is known to work")
    for address, planned in context.planned.items():
        if planned.task and (context.is_given_up or address not in needed):
            context.watching.update(_facts(context, address) if not planned.task.error else ())
            # Without its decision, rollouts go by the marks that earlier deploys have left.
            task = held(planned.task, wait, context.is_given_up)
            context.planned[address] = replace(planned, task=task, decision=None)
    context.indexes.clear()
    context.making_room.clear()
    return wait


def held(task: Task, wait: Wait, is_given_up: bool = False) -> Task:
    """Once one proof has failed, the others are discarded. That is no failure of theirs."""
    return replace(task, steps=(), wait=wait, error=None if is_given_up else task.error)


def _refuse_what_was_overtaken(context: Context) -> None:
    """A proof takes minutes. A revision that someone has registered meanwhile must not be undone unseen."""
    for address, planned in context.planned.items():
        is_due = planned.registers_revision and address not in context.memory.written
        if not (is_due and context.remembers(Fact(Claim.HELD_BACK, str(address)))):
            continue
        if not all(map(context.remembers, _facts(context, address))):
            cause = "Someone else has changed it while this deploy waited for its proof"
            failed = refused(context, context.stack.resources[address], Refused(cause, "Review a new plan."))
            context.planned[address] = failed.gating(Gate.PROOF)


def _facts(context: Context, address: Address) -> list[Fact]:
    """That a job definition is held back, and at which revision."""
    if address.kind is not Kind.JOB_DEFINITION:
        return []
    live = context.kinds[address.kind].deployed(context, context.stack.resources[address])
    return [Fact(Claim.HELD_BACK, str(address)), Fact(Claim.HELD_BACK, str(address), live and live.arn)]


def _behind(context: Context, gate: Gate) -> list[Address]:
    return [a for a, planned in context.planned.items() if planned.task and planned.task.gate is gate]
