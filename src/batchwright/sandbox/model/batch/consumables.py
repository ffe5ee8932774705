"""Consumable resources (OP22, OP23)."""

import math

from batchwright.sandbox.model.batch.checks import Refusal, check_new_name, check_tags, does_not_exist, one_of
from batchwright.sandbox.model.batch.consumption import wanted_by
from batchwright.sandbox.model.batch.lookup import PAGER, find, matches
from batchwright.sandbox.model.batch.scheduler import place_soon
from batchwright.sandbox.model.documents import Doc, omit
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, Consumable
from batchwright.sandbox.model.region import RegionState

_TYPES = ("REPLENISHABLE", "NON_REPLENISHABLE")
_TOKEN_SECONDS = 8 * 3600


@answers("batch", "CreateConsumableResource")
def create(region: RegionState, request: Doc) -> Doc:
    name = request["consumableResourceName"]
    check_new_name(name, region.consumables)
    consumable = Consumable(
        name=name,
        arn=region.arn("batch", f"consumable-resource/{name}"),
        type=one_of(request.get("resourceType", "REPLENISHABLE"), "resourceType", _TYPES),
        total=request.get("totalQuantity", 0),
        created_at=region.now,
    )
    region.add(region.consumables, name, consumable, check_tags(request.get("tags", {})))
    place_soon(region)
    return _identity(consumable)


@answers("batch", "DescribeConsumableResource")
def describe(region: RegionState, request: Doc) -> Doc:
    return _described(_must_find(region, request))


@answers("batch", "ListConsumableResources")
def list_all(region: RegionState, request: Doc) -> Doc:
    patterns = [value.lower() for one in request.get("filters", ()) for value in one["values"]] or ["*"]
    found = [
        one for one in region.consumables.values() if any(matches(p, one.name.lower()) for p in patterns)
    ]
    page, more = PAGER.by_key(region, request, found, lambda one: one.name)
    hidden = ("availableQuantity", "createdAt", "tags")
    return {"consumableResources": [omit(_described(one), *hidden) for one in page], **more}


@answers("batch", "UpdateConsumableResource")
def update(region: RegionState, request: Doc) -> Doc:
    found = _must_find(region, request)
    quantity, token = request.get("quantity", 0), request.get("clientToken", "")
    operation = one_of(request.get("operation", "SET"), "operation", ("SET", "ADD", "REMOVE"))
    total = {"SET": quantity, "ADD": found.total + quantity, "REMOVE": found.total - quantity}[operation]
    if not token or region.now - found.tokens.get(token, -math.inf) > _TOKEN_SECONDS:
        if min(quantity, total) < 0:
            raise Refusal("The quantity must be a non-negative value")
        found.tokens[token] = region.now
        region.journal.set(found, total=total)
        place_soon(region)
    return _identity(found) | {"totalQuantity": found.total}


@answers("batch", "DeleteConsumableResource")
def delete(region: RegionState, request: Doc) -> None:
    """AWS deletes it even while jobs use it."""
    found = _must_find(region, request)
    for job in region.jobs.values():
        if not job.finished and any(one is found for one, _ in wanted_by(region, job)):
            region.record_casualty("job", job.id, CasualtyCause.REFUSED, found.arn)
    region.remove(region.consumables, found.name)


def _must_find(region: RegionState, request: Doc) -> Consumable:
    found = find(region.consumables, request["consumableResource"])
    if found is None:
        raise does_not_exist(request["consumableResource"])
    return found


def _identity(found: Consumable) -> Doc:
    return {"consumableResourceName": found.name, "consumableResourceArn": found.arn}


def _described(found: Consumable) -> Doc:
    return {
        **_identity(found),
        "resourceType": found.type,
        "totalQuantity": found.total,
        "inUseQuantity": found.spent,
        "availableQuantity": found.total - found.spent,
        "createdAt": round(found.created_at * 1000),
        "tags": found.tags,
    }
