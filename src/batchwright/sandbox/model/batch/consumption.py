"""How jobs take consumable resources and give them back (OP23)."""

from batchwright.sandbox.model.batch.lookup import find
from batchwright.sandbox.model.records import BatchJob, Consumable
from batchwright.sandbox.model.region import RegionState


def wanted_by(region: RegionState, job: BatchJob) -> list[tuple[Consumable | None, int]]:
    entries = job.spec.get("consumableResourceProperties", {}).get("consumableResourceList", [])
    return [
        (find(region.consumables, one.get("consumableResource", "")), one.get("quantity", 0))
        for one in entries
    ]


def are_available(region: RegionState, job: BatchJob) -> bool:
    """A job also waits for a resource that does not exist (OP23)."""
    return all(found and found.total - found.spent >= quantity for found, quantity in wanted_by(region, job))


def take(region: RegionState, job: BatchJob) -> None:
    for found, quantity in wanted_by(region, job):
        if found and found.type != "REPLENISHABLE" and region.switches.spending_lowers_total:
            region.journal.set(found, total=found.total - quantity)
        elif found:
            region.journal.set(found, spent=found.spent + quantity)


def give_back(region: RegionState, job: BatchJob) -> None:
    for found, quantity in wanted_by(region, job):
        if found and found.type == "REPLENISHABLE":
            region.journal.set(found, spent=max(0, found.spent - quantity))
