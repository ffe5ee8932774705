"""Whether a queue of the stack could ever run a job."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from batchwright.kinds.compute_environment.fit import Misfit, Sizes, nearest_misfit
from batchwright.model.demand import Demand
from batchwright.model.desired import CALLERS, Resource
from batchwright.model.fields import Siblings
from batchwright.model.live import ORDER
from batchwright.model.submissions import Submissions, submissions
from batchwright.model.values import Address, Kind, mappings_in, references


def environments_of(queue: Resource, resources: Mapping[Address, Resource]) -> list[Resource]:
    """Empty unless all that it lists are the stack's, since any other might run anything."""
    entries = mappings_in(queue.request.get(ORDER))
    listed = (references(entry.get("computeEnvironment")) for _, entry in entries)
    found = [resources.get(refs[0].address) if refs else None for refs in listed]
    ours = [one for one in found if one and one.address.kind is Kind.COMPUTE_ENVIRONMENT]
    return ours if len(ours) == len(found) else []


def misfit_among(
    demand: Demand, environments: Sequence[Resource], known: Sizes | None = None
) -> Misfit | None:
    return nearest_misfit(demand, [(one.address.key, one.request) for one in environments], known)


def all_environments(siblings: Siblings) -> list[Resource]:
    """Of all the stack's queues. Empty if one of them lists something else."""
    lists = [environments_of(queue, siblings) for queue in siblings.by_kind[Kind.JOB_QUEUE]]
    return list({one.address: one for found in lists for one in found}.values()) if all(lists) else []


class Destination(NamedTuple):
    """Where a caller sends a job. `queue` is None if it is not the stack's."""

    queue: Resource | None
    is_resized: bool


def submissions_of(caller: Resource, siblings: Siblings) -> Submissions:
    if caller.address.kind not in CALLERS:
        return Submissions()
    known: dict[Address, Submissions] = siblings.indexes.setdefault(Submissions, {})
    if caller.address not in known:
        known[caller.address] = submissions(siblings.by_name(caller.request))
    return known[caller.address]


def destinations(definition: Resource, siblings: Siblings) -> list[Destination]:
    """As far as the stack's machines and triggers show."""
    if Destination not in siblings.indexes:
        found = siblings.indexes[Destination] = defaultdict(list)
        queues = {one.name: one for one in siblings.by_kind[Kind.JOB_QUEUE]}
        for job in (job for one in siblings.values() for job in submissions_of(one, siblings).jobs):
            name = job.definition.partition(":")[0]
            found[name].append(Destination(queues.get(job.queue), job.sizes != ()))
    return list(siblings.indexes[Destination].get(definition.name, ()))


def may_run_otherwise(definition: Resource, siblings: Siblings) -> bool:
    """Whether every caller gives it another size, or a queue outside the stack."""
    known = destinations(definition, siblings)
    return bool(known) and all(one.queue is None or one.is_resized for one in known)
