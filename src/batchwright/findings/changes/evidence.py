"""What AWS holds, as far as it has been read. The rules ask, and a second pass has the answers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from batchwright.foreign.planned import Location, PlannedChange
from batchwright.model.desired import Source
from batchwright.model.observed import Holder, UnfinishedJob
from batchwright.model.words import holder_text
from batchwright.region.region import Region


@dataclass
class Questions:
    sources: set[Source] = field(default_factory=set)
    going: set[PlannedChange] = field(default_factory=set)  # with `sources`: when each was last used
    fleet: bool = False  # the environments, the queues, and where each job is
    reliances: bool = False  # with `fleet`: what each busy or draining environment relies on
    revision_reliances: bool = False  # with `sources`: what each revision with running work relies on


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
    return seen is not None and not seen.gaps


def is_sure_to_break(holder: Holder) -> bool:
    """Running work is sure to break. A bare word may be chance, and what is dormant may never run."""
    is_dormant = holder.source is Source.VERSIONS or (
        holder.source is Source.EXECUTIONS and not holder.running
    )
    return holder.running or not (holder.word or is_dormant)


def job_labels(jobs: Iterable[UnfinishedJob]) -> list[str]:
    return [f"{'running' if job.running else 'waiting'} job {job.label}" for job in jobs]


def holder_labels(holders: Iterable[Holder]) -> list[str]:
    return list(dict.fromkeys(map(holder_text, holders)))
