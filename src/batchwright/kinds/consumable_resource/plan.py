"""A quantity changes in place, and what has been spent is never put back (OP22, OP23)."""

import hashlib
from dataclasses import replace
from datetime import timedelta

from batchwright.kinds.consumable_resource import request as consumable
from batchwright.kinds.consumable_resource.ledger import Amount, ledger_of
from batchwright.kinds.consumable_resource.request import QUANTITY, is_spent_for_good
from batchwright.lifecycle import callers, changes, evidence, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.tasks import Next, Planned, Refused, Step

_UPDATE = "UpdateConsumableResource"
_A_TOKEN_LASTS = timedelta(hours=7)  # of AWS's eight


def plan(context: Context, resource: Resource) -> Planned:
    live, wanted = ownership.find(context, resource), resource.request.get(QUANTITY)
    is_counted = is_spent_for_good(resource.request) and wanted is not None
    if live is None:
        step = changes.create_step(context, resource)
        record = {tags.QUANTITY: str(wanted)} if is_counted else {}
        return changes.creation(context, resource, replace(step, tags={**step.tags, **record}))
    held = consumable.request_of(live)
    if is_counted and ledger_of(live) is None:
        held[QUANTITY] = wanted  # it is adopted with what it has left
    compared = changes.compare(consumable, held, resource.request)
    if "resourceType" in compared.fields:
        raise Refused(
            "A consumable resource cannot change its resourceType",
            "Give it a new name: the new one is created, and the old one goes once nothing needs it.",
        )
    if is_counted:
        steps = _counted_steps(context, resource, live) if live.owner else []  # once it is adopted
        reasons = (
            ["updated in place, by the difference: what has been spent stays spent"] if compared.found else []
        )
        return changes.in_place(context, resource, live, compared.found, steps, reasons=reasons)
    is_first_look = read_back.is_first_look(context, live)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    step = Step(
        f"update {live.name}",
        _UPDATE,
        {"consumableResource": live.arn, "operation": "SET", "quantity": wanted},
    )
    steps = (
        [read_back.aimed(context, live, step, compared.found)] if compared.found and not compared.wait else []
    )
    return changes.in_place(
        context, resource, live, compared.found, steps, compared.wait, echoes=compared.echoes
    )


def _counted_steps(context: Context, resource: Resource, live: Live) -> list[Step]:
    """Adding is not safe to repeat. So the tag first says `OLD NEW TIME`, which gives the request's token."""

    def record(text: str, summary: str) -> list[Step]:
        return ownership.tag(live, {tags.QUANTITY: text}, summary, variant=text)

    ledger, wanted, total = ledger_of(live), resource.request[QUANTITY], live.data.get(QUANTITY, 0)
    if ledger is None:
        return record(str(wanted), f"note that {live.name} has been given {wanted}")
    old, new, began = ledger
    if new is None:
        new = Amount(wanted, max(wanted, old.given - total))  # only what is there can be taken back
        summary = f"note that {live.name} goes from {old.in_file} to {wanted}"
        return [] if old.in_file == wanted else record(f"{old} {new} {tags.NOW}", summary)
    done, difference = (
        record(str(new), f"note that {live.name} has been given {new.given}"),
        new.given - old.given,
    )
    if began is None or context.now - began > _A_TOKEN_LASTS:
        cause = f"A run was cut short while it changed the quantity from {old.in_file} to {new.in_file}"
        context.warn(resource.address, cause, "That is not tried again, as it may be done: check its total.")
        return done
    if not difference:
        return done
    params = {
        "consumableResource": live.arn,
        "operation": "ADD" if difference > 0 else "REMOVE",
        "quantity": difference if difference > 0 else min(-difference, total),
        "clientToken": hashlib.sha256(f"{live.arn} {live.tags[tags.QUANTITY]}".encode()).hexdigest()[:32],
    }
    return [Step(f"change {live.name} by {difference:+}", _UPDATE, params), *done]


def finish(context: Context, live: Live) -> Next:
    """AWS would delete it under its jobs (OP23)."""
    found = evidence.holders(context, Need.CALLERS)
    unseen = evidence.unseen_work_lasts(context, found)
    step = Step(f"delete {live.name}", "DeleteConsumableResource", {"consumableResource": live.arn})
    return callers.until_uncalled(context, live, found, found.of_consumable(live.name), unseen) or [step]
