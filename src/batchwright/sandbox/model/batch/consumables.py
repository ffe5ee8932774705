"""Consumable resources, as far as jobs wait for them (OP22)."""

from batchwright.sandbox.model.batch.conventions import Refusal, check_name, check_tags, find, one_of
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Consumable, Job
from batchwright.sandbox.model.region import Region


@answers("batch", "CreateConsumableResource")
def create(region: Region, request: Doc) -> Doc:
    name = request["consumableResourceName"]
    check_name(name)
    if name in region.consumables:
        raise Refusal("Object already exists", status=409)  # ER3
    consumable = Consumable(
        name=name,
        arn=region.arn("batch", f"consumable-resource/{name}"),
        type=one_of(
            request.get("resourceType", "REPLENISHABLE"),
            "resourceType",
            ("REPLENISHABLE", "NON_REPLENISHABLE"),
        ),
        total=request.get("totalQuantity", 0),
        created_at=region.now,
    )
    region.set_tags(consumable, check_tags(request.get("tags", {})))
    region.journal.put(region.consumables, name, consumable)
    return {"consumableResourceName": name, "consumableResourceArn": consumable.arn}


@answers("batch", "DescribeConsumableResource", may_be_stale=True)
def describe(region: Region, request: Doc) -> Doc:
    found = find(region.consumables, request["consumableResource"])
    if found is None:
        raise Refusal(f"{request['consumableResource']} does not exist")
    return {
        "consumableResourceName": found.name,
        "consumableResourceArn": found.arn,
        "resourceType": found.type,
        "totalQuantity": found.total,
        "inUseQuantity": found.spent,
        "availableQuantity": found.total - found.spent,
        "createdAt": round(found.created_at * 1000),
        "tags": found.tags,
    }


def _wanted(region: Region, job: Job) -> list[tuple[Consumable | None, int]]:
    entries = job.spec.get("consumableResourceProperties", {}).get("consumableResourceList", [])
    return [
        (find(region.consumables, one.get("consumableResource", "")), one.get("quantity", 0))
        for one in entries
    ]


def are_available(region: Region, job: Job) -> bool:
    """A job waits for one that does not exist, too (OP23)."""
    return all(found and found.total - found.spent >= quantity for found, quantity in _wanted(region, job))


def take(region: Region, job: Job) -> None:
    for found, quantity in _wanted(region, job):
        if found:
            region.journal.set(found, spent=found.spent + quantity)


def give_back(region: Region, job: Job) -> None:
    for found, quantity in _wanted(region, job):
        if found and found.type == "REPLENISHABLE":
            region.journal.set(found, spent=found.spent - quantity)
