"""Decides when the region is scanned for holders, and when an earlier scan will do.

Any scan serves to keep or to mark. Whatever cannot be undone asks for a fresh one.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.aws.client import Aws
from batchwright.aws.meter import Budget, TooCostly
from batchwright.aws.scans import Reach, Scanner
from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.memory import Verb
from batchwright.model.observed import Holder, Listing, Need, Scan
from batchwright.model.tasks import Step
from batchwright.model.timing import LAG
from batchwright.model.values import Address, Kind, name_in

_FRESH_FOR = timedelta(seconds=20)
_ALWAYS_KEPT_FOR = timedelta(seconds=2)
_KEPT_FOR_TIMES_ITS_LENGTH = 4  # so a run that waits spends at most a fifth of its time scanning
_SCANS_OF_A_PROVIDER = 2
_A_NEW_RUN_AFTER = timedelta(hours=1)


class Wanted(NamedTuple):
    need: Need
    reach: Reach
    budget: Budget | None
    not_before: datetime | None  # for its beginning
    is_fresh: bool
    listing: Listing | None  # to go by, in place of a new one


class Lookout:
    """For one run."""

    def __init__(self, aws: Aws) -> None:
        self.scanner = Scanner(aws)
        self.aws = aws
        self._scans: list[tuple[Reach, Scan]] = []  # oldest first
        self._too_costly: list[Reach] = []
        self._lock = threading.RLock()

    def holders(self, wanted: Wanted) -> Scan | None:
        """None if it is left for `prune`."""
        with self._lock:
            if kept := self._kept(wanted):
                return kept._replace(is_fresh=wanted.is_fresh)
            if wanted.budget and any(wanted.reach.covers(reach) for reach in self._too_costly):
                return None
            return self._scan(wanted)

    def note_write(self, address: Address, step: Step) -> None:
        kind, name = step.deletes or (None, "")
        if kind is Kind.JOB_DEFINITION:
            self._forget(lambda holder: holder.source is None and holder.name == name)
        elif kind is Kind.STATE_MACHINE:  # Its executions take no further step (SF14).
            self._forget(lambda holder: holder.machine == name)
        elif kind is Kind.JOB_QUEUE:
            self._forget(lambda holder: holder.tag is not None and holder.name == name)
        elif address.kind is Kind.JOB_QUEUE and step.only_tags:
            name = name_in(step.target)
            self._forget(
                lambda holder: bool(holder.tag and holder.name == name and holder.tag[0] in step.tags)
            )
        elif (holds := KINDS[address.kind].holds) and not step.only_tags:
            self._note_new_holder(
                lambda: holds(address.key, dict(step.params))._replace(name=f"{address.key} (just written)")
            )

    def _note_new_holder(self, holder: Callable[[], Holder]) -> None:
        self._scans = []

    def _forget(self, is_gone: Callable[[Holder], bool]) -> None:
        def without_it(scan: Scan) -> Scan:
            return scan._replace(holders=[holder for holder in scan.holders if not is_gone(holder)])

        with self._lock:
            self._scans = [(reach, without_it(scan)) for reach, scan in self._scans]

    def _kept(self, wanted: Wanted) -> Scan | None:
        return next((scan for reach, scan in self._scans if self._will_do(reach, scan, wanted)), None)

    def _will_do(self, reach: Reach, scan: Scan, wanted: Wanted) -> bool:
        assert scan.began and scan.ended
        # With more sources than were asked for, it would hold more than `retention.scan` says.
        is_alike = reach == wanted.reach or (wanted.need is Need.PINS and reach.covers(wanted.reach))
        age = self.aws.clock.now() - scan.ended
        is_recent = self._is_kept(age, scan.ended - scan.began, wanted) and (
            age <= _FRESH_FOR or not wanted.is_fresh
        )
        return is_alike and is_recent and (wanted.not_before is None or scan.began >= wanted.not_before)

    def _is_kept(self, age: timedelta, length: timedelta, wanted: Wanted) -> bool:
        return age <= max(_ALWAYS_KEPT_FOR, length * _KEPT_FOR_TIMES_ITS_LENGTH)

    def _scan(self, wanted: Wanted) -> Scan | None:
        try:
            scan = self.scanner.holders(wanted.reach, wanted.budget, wanted.listing)
        except TooCostly:
            self._too_costly.append(wanted.reach)
            return None
        self._keep(wanted.reach, scan)
        return scan._replace(is_fresh=True)

    def _keep(self, reach: Reach, scan: Scan) -> None:
        self._scans = [*(kept for kept in self._scans if kept[0] != reach), (reach, scan)]


class SharedLookout(Lookout):
    """For a provider, whose resources share two scans: the first to mark by, and the second to retire by.

    What the second comes too early or too late for is left for the next run, or for `prune`. A delete,
    which has no budget, scans as often as it must.
    """

    def __init__(self, aws: Aws) -> None:
        super().__init__(aws)
        self._made = 0
        self._last_mark: datetime | None = None
        self._previewed: dict[Address, datetime] = {}
        self._written: set[Address] = set()
        self._turning = threading.Lock()
        self._run_began = aws.clock.now()
        self._new_holders: list[tuple[datetime, Holder]] = []

    def turn_to(self, address: Address, *, writes: bool) -> None:
        """A provider is not told where one run ends. But each run comes to a resource only once."""
        now = self.aws.clock.now()
        with self._turning:
            is_seen_again = not writes and now - self._previewed.get(address, now) > LAG
            if is_seen_again or address in self._written or now - self._run_began > _A_NEW_RUN_AFTER:
                self._run_began = now
                self._new_holders = [(at, holder) for at, holder in self._new_holders if now - at <= LAG]
                self._scans, self._too_costly, self._made = [], [], 0
                self._previewed, self._written = {}, set()
            self._previewed.setdefault(address, now)
            self._written |= {address} if writes else set()

    def holders(self, wanted: Wanted) -> Scan | None:
        # Resources are applied side by side. One scan is to come late enough for all their marks.
        will_scan = wanted.is_fresh and not self._is_spent(wanted) and self._kept(wanted) is None
        while will_scan and self._last_mark and (left := self._until_marks_have_aged(self._last_mark)) > 0:
            self.aws.sleep(left)
        scan = super().holders(wanted)
        if scan is None or scan.began is None:
            return scan
        unseen = [holder for written, holder in self._new_holders if scan.began < written + LAG]
        return scan._replace(holders=[*scan.holders, *unseen])

    def _is_spent(self, wanted: Wanted) -> bool:
        return wanted.budget is not None and self._made >= _SCANS_OF_A_PROVIDER

    def note_write(self, address: Address, step: Step) -> None:
        if step.verb is Verb.TAG and tags.mark_for(step.target) in step.tags.values():
            self._last_mark = self.aws.clock.now()
        super().note_write(address, step)

    def _note_new_holder(self, holder: Callable[[], Holder]) -> None:
        """The scans are kept, so what this run has written since is added to them."""
        self._new_holders.append((self.aws.clock.now(), holder()))

    def _is_kept(self, age: timedelta, length: timedelta, wanted: Wanted) -> bool:
        if wanted.is_fresh and wanted.budget:
            return age <= LAG  # no older than any read may be (QL4)
        # A delete that waits for work to end must see it end.
        is_waiting = wanted.budget is None and wanted.not_before is not None and not wanted.is_fresh
        return not is_waiting or age <= max(_FRESH_FOR, length * _KEPT_FOR_TIMES_ITS_LENGTH)

    def _scan(self, wanted: Wanted) -> Scan | None:
        if self._is_spent(wanted):
            return None
        self._made += 1
        return super()._scan(wanted)

    def _until_marks_have_aged(self, last: datetime) -> float:
        rounding = timedelta(seconds=1)  # A mark's time is rounded up.
        return (last + LAG + rounding - self.aws.clock.now()).total_seconds()

    def _keep(self, reach: Reach, scan: Scan) -> None:
        self._scans = [*self._scans[-3:], (reach, scan)]
