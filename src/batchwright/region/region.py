"""One region as the rules see it: as it is, or as a file or another tool's plan would leave it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from batchwright.model.demand import Demand, demand_of
from batchwright.model.found import home_of
from batchwright.model.live import Live
from batchwright.model.observed import Holder, Scan, UnfinishedJob, Use
from batchwright.model.problems import Problem
from batchwright.model.reliance import Reliance
from batchwright.model.values import Json, Kind
from batchwright.region.capacity import Capacity
from batchwright.region.holders import Holders

# Stands for a definition's current revision where its number is not known. No real one is as high.
SOME_REVISION = 900_000_000


class Revision(NamedTuple):
    """Little of a revision is kept, since an account may have tens of thousands."""

    number: int
    demand: Demand
    has_priority: bool
    is_active: bool = True
    content: bytes = b""  # a digest
    tag_keys: frozenset[str] = frozenset()
    is_ours: bool = False
    is_cloudformation_s: bool = False

    @staticmethod
    def of(request: Json) -> "Revision":
        number = request.get("revision", SOME_REVISION)
        return Revision(number, demand_of(request), request.get("schedulingPriority") is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """What is absent from it may still exist, unless `would_show` says otherwise."""

    account: str | None
    name: str | None
    capacity: Capacity
    scan: Scan  # the callers, and the jobs of every queue
    revisions: Mapping[str, Sequence[Revision]] = field(default_factory=dict)  # newest first
    # By id or name, and version. None is a version that is gone.
    templates: Mapping[tuple[str, str], Json | None] = field(default_factory=dict)
    listed_kinds: Collection[Kind] = ()  # those of which it has every resource
    looked_for: Collection[tuple[Kind, str]] = ()
    gaps: Sequence[Problem] = ()

    # Only a region that has been read from AWS has these.
    read_at: datetime | None = None
    placed: Scan | None = None  # the jobs, with where each runs
    earlier_queues: Collection[str] = ()  # from before the scan
    blocked: Mapping[str, Problem] = field(default_factory=dict)  # by queue, why its first job cannot start
    aliased_versions: Collection[tuple[str, int]] = ()
    uses: Mapping[tuple[Kind, str], Use] | None = None  # a revision is named as `align:3`
    environment_reliances: Mapping[str, set[Reliance]] = field(default_factory=dict)
    revision_reliances: Mapping[tuple[str, int], set[Reliance]] = field(default_factory=dict)

    @cached_property
    def holders(self) -> Holders:
        return Holders(self.scan)

    @cached_property
    def computing(self) -> list[Holder]:
        """The running executions that work out their job definition as they go."""
        found = self.holders.may_compute_definition(self.read_at) if self.read_at else []
        return [holder for holder in found if holder.running]

    def would_show(self, kind: Kind, name: str) -> bool:
        return kind in self.listed_kinds or (kind, name) in self.looked_for

    def is_here(self, name_or_arn: str) -> bool:
        """An ARN without a region is what a task that assumes a role in this account means by a name."""
        # Offline, the ARNs in a template have these two words in the place of what is not known.
        homes = [(name, self.account or "account") for name in (self.name or "region", "")]
        return not name_or_arn.startswith("arn:") or home_of(name_or_arn) in homes

    def last_use(self, kind: Kind, name: str) -> Use | None:
        return (self.uses or {}).get((kind, name))

    def environment(self, name: str) -> Live | None:
        return self.capacity.environments.get(name)

    def jobs_on(self, name: str) -> list[UnfinishedJob]:
        live, jobs = self.environment(name), self.placed.jobs if self.placed else ()
        return [job for job in jobs if live and self.capacity.may_be_on(job, live)]
