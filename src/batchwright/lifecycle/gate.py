"""Until every proof in a plan has passed, nothing changes that callers can see.

Only the proofs go ahead, and what they cannot do without: a template's new version, and a canary's own
revision. Housekeeping that an earlier deploy has begun carries on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType

from batchwright.lifecycle.changes import refused
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.memory import Claim, Fact
from batchwright.model.tasks import Action, Gate, Planned, Refused, Task
from batchwright.model.values import Address, Kind, references, resolve
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed


def close(context: Context, unhindered: Mapping[Address, Planned]) -> tuple[Context, Wait] | None:
    """If anything gates the plan: the context with its changes held back, and what they wait for.

    `unhindered` has what each resource would do if it did not wait for those that it refers to.
    """
    plans = {**context.planned, **dict(_overtaken(context))}
    proofs = _behind(plans, Gate.PROOF)
    if not (gating := proofs or _behind(plans, Gate.ROOM)):
        return None
    if proofs:
        needed = _let_through(context, plans, proofs, unhindered)
    else:
        needed = set(context.stack.with_dependencies(gating) & context.unready)
    is_given_up = bool(needed & context.memory.failed)
    wait = Wait(On.GATE, f"it is held back until {listed(map(str, gating))} is known to work")
    for address, planned in plans.items():
        if planned.task and (is_given_up or address not in needed):
            context.watch(*(() if planned.task.error else _facts(context, address)))
            # Without these decisions, rollouts go by the marks that earlier deploys have left.
            planned = planned._replace(task=held(planned.task, wait, is_given_up), group=None, wiring=None)
        plans[address] = planned._replace(displaces=())
    return replace(context, planned=MappingProxyType(plans), is_given_up=is_given_up), wait


def _let_through(
    context: Context,
    plans: dict[Address, Planned],
    proofs: list[Address],
    unhindered: Mapping[Address, Planned],
) -> set[Address]:
    """The proofs, and what they cannot begin without. In `plans`, these then wait only for each other."""
    needed, pending = set(proofs), list(proofs)
    while pending:
        user = context.stack.resources[pending.pop()]
        lacking = _lacking(context, user)
        if not lacking and user.address in unhindered and not _has_an_error(plans[user.address]):
            plans[user.address] = unhindered[user.address]
        for address in sorted(one for one in lacking - needed if one in context.unready):
            needed.add(address)
            pending.append(address)
            if not (_is_unseen(context, address, plans[address], proofs) or _has_an_error(plans[address])):
                plans[address] = refused(context, context.stack.resources[address], _too_early(user, address))
    return needed


def _lacking(context: Context, user: Resource) -> set[Address]:
    """What gives it a value that is not known yet, or must exist before its job can start."""
    given = [context.requests[user.address], dict(user.tags), user.lifecycle.canary_definition]
    unknown = {ref.address for ref in references(resolve(given, context.attributes))}
    return unknown | {a for a in user.depends_on & context.unready if a.kind is Kind.CONSUMABLE_RESOURCE}


def _is_unseen(context: Context, address: Address, planned: Planned, proofs: list[Address]) -> bool:
    """Callers see nothing of a template's version, or of what did not exist. A canary is exempt."""
    canaries = references([context.stack.resources[one].lifecycle.canary_definition for one in proofs])
    is_unseen = address.kind is Kind.LAUNCH_TEMPLATE or planned.action is Action.CREATE
    return is_unseen or address in (ref.address for ref in canaries)


def _too_early(user: Resource, address: Address) -> Refused:
    return Refused(
        f"The proof of new capacity needs {user.address}, which refers to a value that this change makes."
        " So callers would get it before the proof",
        f"Apply it first, with --target {address}. Or refer only to its name there.",
    )


def _has_an_error(planned: Planned) -> bool:
    return planned.task is not None and planned.task.error is not None


def held(task: Task, wait: Wait, is_given_up: bool = False) -> Task:
    """Once one proof has failed, the others are discarded. That is no failure of theirs."""
    return task._replace(steps=(), wait=wait, error=None if is_given_up else task.error)


def _overtaken(context: Context) -> Iterator[tuple[Address, Planned]]:
    """A proof takes minutes. A revision that someone has registered meanwhile must not be undone unseen."""
    for address, planned in context.planned.items():
        is_due = planned.registers_revision and address not in context.memory.written
        if not (is_due and context.keep_watching(Fact(Claim.HELD_BACK, str(address)))):
            continue
        if not all(map(context.keep_watching, _facts(context, address))):
            cause = "Someone else has changed it while this deploy waited for its proof"
            failed = refused(context, context.stack.resources[address], Refused(cause, "Review a new plan."))
            yield address, failed.gating(Gate.PROOF)


def _facts(context: Context, address: Address) -> list[Fact]:
    """That a job definition is held back, and at which revision."""
    if address.kind is not Kind.JOB_DEFINITION:
        return []
    live = context.kinds[address.kind].deployed(context, context.stack.resources[address])
    return [Fact(Claim.HELD_BACK, str(address)), Fact(Claim.HELD_BACK, str(address), live and live.arn)]


def _behind(plans: Mapping[Address, Planned], gate: Gate) -> list[Address]:
    return [a for a, planned in plans.items() if planned.task and planned.task.gate is gate]
