"""A stack's deploys, pieced together from the records on its revisions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from batchwright.kinds.job_definition.api import exact_revisions
from batchwright.model import deploys
from batchwright.model.deploys import Record
from batchwright.model.live import Live
from batchwright.model.values import Kind
from batchwright.runner.survey import Survey

# After this many revisions in a row with no record, the rest are taken to be from before there were records.
_MOST_UNRECORDED = 3


@dataclass(frozen=True)
class LedgerEntry:
    """One deploy: the revisions that it registered, each with its record."""

    revisions: Mapping[Live, Record]

    @cached_property
    def records(self) -> list[Record]:
        """Oldest first."""
        return sorted(self.revisions.values(), key=lambda record: record.time)

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def ended(self) -> datetime:
        return self.records[-1].time

    @property
    def is_whole(self) -> bool:
        return len(self.revisions) >= self.first.planned


class Ledger:
    """It starts from the ACTIVE revisions that a survey has read, and reads older ones only as needed."""

    def __init__(self, survey: Survey) -> None:
        self._aws, self._stack = survey.aws, survey.stack.name
        self._lives: defaultdict[str, dict[int, Live]] = defaultdict(dict)
        self._records: dict[Live, Record] = {}
        self._by_deploy: defaultdict[str, dict[str, Live]] = defaultdict(dict)
        self._asked: set[str] = set()
        observed = survey.observed.resources.get(Kind.JOB_DEFINITION, {})
        ours = [
            lives
            for lives in observed.values()
            if any(live.owner == self._stack and not live.is_temporary for live in lives)
        ]
        self.current = {lives[0].name: lives[0] for lives in ours}  # what callers by name get
        self._add(live for lives in ours for live in lives)

    def revision(self, name: str, number: int) -> Live | None:
        return self._lives[name].get(number)

    def record_of(self, live: Live) -> Record | None:
        """The console copies tags to a new revision. Of those with one record, the first is the deploy's."""
        record = self._records.get(live)
        return record if record and self._by_deploy[record.id][live.name] is live else None

    def has_a_record(self, name: str) -> bool:
        """On any of its revisions that have been read."""
        return any(live in self._records for live in self._lives[name].values())

    def _entry(self, deploy: str) -> LedgerEntry:
        return LedgerEntry({live: self._records[live] for live in self._by_deploy[deploy].values()})

    def latest(self, leaving_out: Iterable[str] = ()) -> LedgerEntry | None:
        """Among the revisions that have been read so far. It makes no call."""
        entries = map(self._entry, self._by_deploy.keys() - leaving_out)
        return max(entries, key=lambda entry: (entry.ended, entry.first.id), default=None)

    def entries(self) -> Iterator[LedgerEntry]:
        """Newest first. By the time that one is given, the revisions that it replaced have been read."""
        given: set[str] = set()
        while True:
            entry = self.latest(leaving_out=given)
            if self._read_back_to(entry.first.time if entry else None):
                continue
            if entry is None:
                return
            given.add(entry.first.id)
            yield entry

    def _add(self, lives: Iterable[Live]) -> None:
        for live in lives:
            self._lives[live.name][live.revision] = live
            if record := deploys.read(live, self._stack):
                self._records[live] = record
                members = self._by_deploy[record.id]
                members[live.name] = min(live, members.get(live.name, live), key=lambda one: one.revision)

    def _read_back_to(self, moment: datetime | None) -> bool:
        """One step further back for each definition, a hundred to a call. Whether there was any to take."""
        wanted = {arn for live in self.current.values() for arn in self._unread(live, moment)} - self._asked
        self._asked |= wanted
        self._add(exact_revisions(self._aws, sorted(wanted)))
        return bool(wanted)

    def _unread(self, newest: Live, moment: datetime | None) -> Iterator[str]:
        lives, prefix = self._lives[newest.name], newest.arn.rpartition(":")[0]
        unrecorded = 0
        for live in (lives[number] for number in sorted(lives, reverse=True)):
            record = self._records.get(live)
            earlier = {live.revision - 1}
            if record and record.follows not in earlier:
                # It may be a copy, whose time says nothing. The original would be just after `follows`.
                earlier |= {record.follows, record.follows + 1}
            elif record and moment and record.time < moment:
                return
            unrecorded = 0 if record else unrecorded + 1
            if unrecorded < _MOST_UNRECORDED:
                yield from (f"{prefix}:{number}" for number in earlier if number and number not in lives)
