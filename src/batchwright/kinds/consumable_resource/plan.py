"""A quantity changes in place, and what has been spent is never put back (OP22, OP23)."""

import hashlib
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
        return changes.creation(context, resource, step._replace(tags={**step.tags, **record}))
    held = consumable.request_of(live)
    if is_counted and ledger_of(live) is None:
        held[QUANTITY] = _given_so_far(live, resource)
    compared = changes.compare(consumable, held, resource.request)
    if "resourceType" in compared.fields:
        raise Refused(
            "A consumable resource cannot change its resourceType",
            "Give it a new name: the new one is created, and the old one goes once nothing needs it.",
        )
    if is_counted:
        steps = _counted_steps(context, resource, live) if live.owner else []  # once it is adopted
        reason = "updated in place, by the difference: what has been spent stays spent"
        reasons = [reason] if compared.found else []
        return changes.in_place(context, resource, live, compared.found, steps, reasons=reasons)
    is_first_look = read_back.is_first_look(context, live)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    found, wait = compared.found, compared.wait
    params = {"consumableResource": live.arn, "operation": "SET", "quantity": wanted}
    step = Step(f"update {live.name}", _UPDATE, params)
    steps = [read_back.aimed(context, live, step, found)] if found and not wait else []
    return changes.in_place(context, resource, live, found, steps, wait, echoes=compared.echoes)


def _given_so_far(live: Live, resource: Resource) -> int:
    """For one that has no record. Spending may explain a total below the file's, but not one above it."""
    return int(max(resource.request[QUANTITY], live.data.get(QUANTITY, 0)))


def _counted_steps(context: Context, resource: Resource, live: Live) -> list[Step]:
    """Adding is not safe to repeat. So the tag first says `OLD NEW TIME`, which gives the request's token."""
    ledger, wanted = ledger_of(live), resource.request[QUANTITY]
    if ledger is None:
        given = _given_so_far(live, resource)
        return _record(live, str(given), f"note that {live.name} has been given {given}")
    old, new, began = ledger
    left = live.data.get("availableQuantity", 0)
    if new is None:
        return [] if old.in_file == wanted else _begin(context, live, old, wanted, left)
    done = _record(live, str(new), f"note that {live.name} has been given {new.given}")
    if not (difference := new.given - old.given):
        return done
    if began is None or context.now - began > _A_TOKEN_LASTS:
        return done if _was_made(live, old, new) else _begin(context, live, old, wanted, left)
    params = {
        "consumableResource": live.arn,
        "operation": "ADD" if difference > 0 else "REMOVE",
        "quantity": difference if difference > 0 else min(-difference, max(0, left)),
        "clientToken": hashlib.sha256(f"{live.arn} {live.tags[tags.QUANTITY]}".encode()).hexdigest()[:32],
    }
    return [Step(f"change {live.name} by {difference:+}", _UPDATE, params), *done]


def _begin(context: Context, live: Live, old: Amount, wanted: int, left: int) -> list[Step]:
    """Nothing is added first, so that a run that is denied the update leaves no note of one in doubt."""
    new = Amount(wanted, max(wanted, old.given - left))  # only what is left can be taken back
    nothing = {"consumableResource": live.arn, "operation": "ADD", "quantity": 0}
    # This step leaves no trace, so each pass has to send it anew.
    check = Step(f"check that {live.name} may be changed", _UPDATE, nothing, variant=context.now)
    summary = f"note that {live.name} goes from {old.in_file} to {wanted}"
    return [check, *_record(live, f"{old} {new} {tags.NOW}", summary)]


def _was_made(live: Live, old: Amount, new: Amount) -> bool:
    """For a change whose token has run out. The total tells, unless spending may have lowered it (OP23)."""
    total, in_use = live.data.get(QUANTITY, 0), live.data.get("inUseQuantity", 0)
    if total == new.given > old.given or (in_use and total in (old.given, new.given)):
        return bool(total == new.given)
    command = f"aws batch tag-resource --resource-arn {live.arn} --tags {tags.QUANTITY}="
    raise Refused(
        f"A run was cut short while it changed the quantity from {old.in_file} to {new.in_file}, "
        "and AWS does not show whether the change was made",
        f"Look for {_UPDATE} in CloudTrail. If it was made, run `{command}{new}`. "
        f"If not, run `{command}{old}`. Then apply again.",
    )


def _record(live: Live, text: str, summary: str) -> list[Step]:
    return ownership.tag(live, {tags.QUANTITY: text}, summary, variant=text)


def finish(context: Context, live: Live) -> Next:
    """AWS would delete it under its jobs (OP23)."""
    found = evidence.holders(context, Need.CALLERS)
    unseen = evidence.unseen_work_lasts(context, found)
    step = Step(f"delete {live.name}", "DeleteConsumableResource", {"consumableResource": live.arn})
    return callers.until_uncalled(context, live, found, found.of_consumable(live.name), unseen) or [step]
