"""Whether a queue of the stack could ever run a job."""

from collections.abc import Mapping, Sequence

from batchwright.kinds.compute_environment.fit import Misfit, Sizes, misfit
from batchwright.kinds.job_queue.request import ORDER
from batchwright.model.demand import Demand
from batchwright.model.desired import Resource
from batchwright.model.fields import Siblings
from batchwright.model.values import Address, Kind, mappings_in, references


def environments_of(queue: Resource, resources: Mapping[Address, Resource]) -> list[Resource]:
    """Empty unless all that it lists are the stack's, since any other might run anything."""
    listed = (
        references(entry.get("computeEnvironment")) for _, entry in mappings_in(queue.request.get(ORDER))
    )
    found = [resources.get(refs[0].address) if refs else None for refs in listed]
    ours = [one for one in found if one and one.address.kind is Kind.COMPUTE_ENVIRONMENT]
    return ours if len(ours) == len(found) else []


def misfit_among(
    demand: Demand, environments: Sequence[Resource], known: Sizes | None = None
) -> Misfit | None:
    """If none of them can run it: why not, of the one that comes nearest."""
    found = []
    for environment in environments:
        if (why := misfit(demand, environment.request, known)) is None:
            return None
        found.append(why._replace(cause=f"{environment.address.key} {why.cause}"))
    return min(found, key=lambda why: why.is_of_platform, default=None)


def all_environments(siblings: Siblings) -> list[Resource]:
    """Of all the stack's queues. Empty if one of them lists something else."""
    lists = [environments_of(queue, siblings) for queue in siblings.by_kind[Kind.JOB_QUEUE]]
    return list({one.address: one for found in lists for one in found}.values()) if all(lists) else []
