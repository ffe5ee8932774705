"""What AWS holds, as far as it has been read. The rules ask, and a second pass has the answers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from batchwright.foreign.planned import Location, PlannedChange
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.observed import Holder, Scan, UnfinishedJob, Use
from batchwright.model.reliance import Reliance
from batchwright.model.values import Kind
from batchwright.model.words import holder_text
from batchwright.region.holders import Holders


@dataclass
class Questions:
    sources: set[Source] = field(default_factory=set)
    going: set[PlannedChange] = field(default_factory=set)  # with `sources`: when each was last used
    fleet: bool = False  # the environments, the queues, and where each job is
    reliances: bool = False  # with `fleet`: what each busy or draining environment relies on
    revision_reliances: bool = False  # with `sources`: what each revision with running work relies on


class Reliances(NamedTuple):
    of_environments: Mapping[str, set[Reliance]]
    of_revisions: Mapping[tuple[str, int], set[Reliance]]


class Region:
    """One account and region. Unless it is `complete`, what is absent from it may still exist."""

    def __init__(self, scan: Scan, fleet: Fleet, reliances: Reliances, complete: bool) -> None:
        self.reliances = reliances
        self.scan = scan
        self.fleet = fleet
        self.complete = complete
        self.holders = Holders(scan)
        self.computing = [h for h in self.holders.may_compute_definition(fleet.context.now) if h.running]

    def last_use(self, kind: Kind, name: str) -> Use | None:
        """A revision is named as `align:3`."""
        return self.scan.uses.get(self.fleet.context.arn(kind, name))

    def environment(self, name: str) -> Live | None:
        return self.fleet.environments.get(name)

    def jobs_on(self, name: str) -> list[UnfinishedJob]:
        live = self.environment(name)
        return self.fleet.jobs_on(live) if live else []


class Evidence:
    def __init__(self, regions: Mapping[Location, Region] | None = None) -> None:
        self._regions = regions or {}
        self.questions: dict[Location, Questions] = {}

    def look(
        self,
        change: PlannedChange,
        sources: Collection[Source] = (),
        *,
        fleet: bool = False,
        reliances: bool = False,
        revision_reliances: bool = False,
    ) -> Region | None:
        """None where AWS has not been read."""
        asked = self.questions.setdefault(change.location, Questions())
        asked.sources.update(sources)
        asked.fleet |= fleet or reliances
        asked.reliances |= reliances
        asked.revision_reliances |= revision_reliances
        return self._regions.get(change.location)

    def look_for_users(self, going: PlannedChange) -> Region | None:
        """Every holder, and the last use of what this change deletes or deregisters."""
        self.questions.setdefault(going.location, Questions()).going.add(going)
        return self.look(going, set(Source))


def is_certain(seen: Region | None) -> bool:
    return seen is not None and seen.complete


def is_sure_to_break(holder: Holder) -> bool:
    """Work under way is. Not what has only a bare word, nor what nobody may ever start or redrive again."""
    is_dormant = holder.source is Source.VERSIONS or (
        holder.source is Source.EXECUTIONS and not holder.running
    )
    return holder.running or not (holder.word or is_dormant)


def job_labels(jobs: Iterable[UnfinishedJob]) -> list[str]:
    return [f"{'running' if job.running else 'waiting'} job {job.label}" for job in jobs]


def holder_labels(holders: Iterable[Holder]) -> list[str]:
    return list(dict.fromkeys(map(holder_text, holders)))
