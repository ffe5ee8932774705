"""What AWS holds, as far as it has been read. The rules ask, and a second pass has the answers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from batchwright.foreign.planned import Location, PlannedChange
from batchwright.model.desired import Source
from batchwright.model.observed import Holder, UnfinishedJob
from batchwright.model.words import holder_text
from batchwright.region.region import Region


class Topic(Enum):
    FLEET = auto()  # the environments, the queues, and where each job is
    ENVIRONMENT_RELIANCES = auto()  # with FLEET: what each busy or draining environment relies on
    REVISION_RELIANCES = auto()  # with sources: what each revision with running work relies on


# A source asks for its holders. A change asks when what it deletes or deregisters was last used.
Question = Topic | Source | PlannedChange


class Evidence:
    def __init__(self, regions: Mapping[Location, Region] | None = None) -> None:
        self._regions = regions or {}
        self.questions: defaultdict[Location, set[Question]] = defaultdict(set)

    def look(self, change: PlannedChange, *questions: Question) -> Region | None:
        """Notes the questions, and returns the change's region. None where AWS has not been read."""
        self.questions[change.location].update(questions)
        return self._regions.get(change.location)

    def look_for_users(self, going: PlannedChange) -> Region | None:
        """Every holder, and the last use of what this change deletes or deregisters."""
        return self.look(going, going, *Source)


def is_certain(seen: Region | None) -> bool:
    return seen is not None and not seen.gaps


def job_labels(jobs: Iterable[UnfinishedJob]) -> list[str]:
    return [f"{'running' if job.running else 'waiting'} job {job.label}" for job in jobs]


def holder_labels(holders: Iterable[Holder]) -> list[str]:
    return list(dict.fromkeys(map(holder_text, holders)))
