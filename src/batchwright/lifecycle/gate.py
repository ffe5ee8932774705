"""Until every proof in a plan has passed, nothing changes that callers can see.

Only the proofs go ahead, and what they cannot do without: a template's new version, and a canary's own
revision. Housekeeping that an earlier deploy has begun carries on.
"""

from collections.abc import Mapping
from dataclasses import replace

from batchwright.lifecycle.changes import refused
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.memory import Claim, Fact
from batchwright.model.tasks import Action, Gate, On, Planned, Refused, Task, Wait
from batchwright.model.values import Address, Kind, references, resolve
from batchwright.model.words import listed


def close(context: Context, unhindered: Mapping[Address, Planned]) -> Wait | None:
    """Holds back what has been planned, if anything gates it. Returns what other changes must wait for.

    `unhindered` has what each resource would do if it did not wait for those that it refers to.
    """
    _refuse_what_was_overtaken(context)
    proofs = _behind(context, Gate.PROOF)
    if not (gating := proofs or _behind(context, Gate.ROOM)):
        return None
    if proofs:
        needed = _let_through(context, proofs, unhindered)
    else:
        needed = set(context.stack.with_dependencies(gating) & context.unready)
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


def _let_through(
    context: Context, proofs: list[Address], unhindered: Mapping[Address, Planned]
) -> set[Address]:
    """The proofs, and what they cannot begin without. Each of these waits only for others of them."""
    needed, pending = set(proofs), list(proofs)
    while pending:
        user = context.stack.resources[pending.pop()]
        lacking = _lacking(context, user)
        if not lacking and user.address in unhindered and not _has_an_error(context.planned[user.address]):
            context.planned[user.address] = unhindered[user.address]
        for address in sorted((lacking & context.unready) - needed):
            needed.add(address)
            pending.append(address)
            _require_unseen(context, user, address, proofs)
    return needed


def _lacking(context: Context, user: Resource) -> set[Address]:
    """What gives it a value that is not known yet, or must exist before its job can start."""
    given = [context.requests[user.address], dict(user.tags), user.lifecycle.canary_definition]
    unknown = {ref.address for ref in references(resolve(given, context.attributes))}
    return unknown | {a for a in user.depends_on & context.unready if a.kind is Kind.CONSUMABLE_RESOURCE}


def _require_unseen(context: Context, user: Resource, address: Address, proofs: list[Address]) -> None:
    """Callers see nothing of a template's version, or of what did not exist."""
    canaries = references([context.stack.resources[one].lifecycle.canary_definition for one in proofs])
    is_unseen = address.kind is Kind.LAUNCH_TEMPLATE or context.planned[address].action is Action.CREATE
    if is_unseen or address in (ref.address for ref in canaries) or _has_an_error(context.planned[address]):
        return
    refusal = Refused(
        f"The proof of new capacity needs {user.address}, which refers to a value that this change makes."
        " So callers would get it before the proof",
        f"Apply it first, with --target {address}. Or refer only to its name there.",
    )
    context.planned[address] = refused(context, context.stack.resources[address], refusal)


def _has_an_error(planned: Planned) -> bool:
    return planned.task is not None and planned.task.error is not None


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
