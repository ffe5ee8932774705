"""The inputs of one planning pass, and what its parts hand to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from batchwright.lifecycle.holders import Holders
from batchwright.model import tags
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.observed import Need, Observed, Scan, VersionsOf
from batchwright.model.problems import Problem
from batchwright.model.tasks import On, Rescan, Wait
from batchwright.model.values import Address, Json, Kind

# Reads lag, and executions start on an old definition, for "a few seconds" (QL4, SF3).
# Whatever cannot be undone therefore needs the same answer from two looks this far apart.
LAG = timedelta(seconds=5)
# A write that still does not show after this long is not going to.
READ_BACK_WITHIN = timedelta(seconds=30)
# What cannot be undone is done on no evidence older than this.
EVIDENCE_KEEPS_FOR = timedelta(seconds=30)
# Express executions cannot be listed, and last five minutes at most (SF7).
EXPRESS_LIFETIME = timedelta(minutes=6)


@dataclass(frozen=True)
class Options:
    """`active` limits the changes and `scope` everything, housekeeping included. None is no limit."""

    scope: frozenset[Address] | None = None
    active: frozenset[Address] | None = None
    replace: Mapping[Address, frozenset[str]] = field(default_factory=dict)  # what must not stay current
    adopt: bool = False
    claim: bool = False  # a provider's state says it is ours; the tags follow with the first real change
    destroy: bool = False
    force: bool = False
    retire: bool = True
    retention_on_tags: bool = False  # a provider has no stack file for `prune` to read
    has_retention: bool = True
    grace: timedelta | None = None  # from --grace, for when there is no stack file to put it in
    names_stale_callers: bool = False
    counts_waiting_jobs: bool = False
    is_thrifty: bool = False  # housekeeping that needs a costly scan is left to `prune`


class Made(NamedTuple):
    """From the reply to a write, which outranks a read (QL4)."""

    operation: str
    identity: str


@dataclass(frozen=True)
class Memory:
    """What this run has learnt. Nothing depends on it surviving the run."""

    made: Mapping[Address, Made] = field(default_factory=dict)
    true_since: Mapping[str, datetime] = field(default_factory=dict)
    writes_against: Mapping[str, int] = field(default_factory=dict)  # by difference, while it lasts
    is_running: bool = False  # the steps will be performed, and not only shown


@dataclass
class Context:
    stack: Stack
    observed: Observed
    options: Options
    memory: Memory
    now: datetime
    attributes: dict[Address, dict[str, Any]] = field(default_factory=dict)
    unready: set[Address] = field(default_factory=set)
    changing: set[Address] = field(default_factory=set)
    requests: dict[Address, Json] = field(default_factory=dict)  # the file's, as far as they are resolved
    involved: set[Address] = field(default_factory=set)
    making_room: list[Live] = field(default_factory=list)  # what must go to free a place under a quota
    is_short_of_room: bool = False  # then no scan is too costly: the deploy waits for it
    left_for_prune: list[str] = field(default_factory=list)
    first_seen: dict[str, datetime] = field(default_factory=dict)  # by fact, where an earlier scan showed it
    rescans: dict[Need, Rescan] = field(default_factory=dict)
    holders: dict[Need, Holders] = field(default_factory=dict)
    needs: set[Need | VersionsOf] = field(default_factory=set)
    watching: set[str] = field(default_factory=set)
    warnings: list[Problem] = field(default_factory=list)
    created: dict[Kind, int] = field(default_factory=dict)
    replacements: int = 0

    @cached_property
    def _addresses(self) -> dict[tuple[Kind, str], Address]:
        return {(address.kind, item.name): address for address, item in self.stack.resources.items()}

    def address_of(self, live: Live) -> Address:
        return self._addresses.get((live.kind, live.logical_name), Address(live.kind, live.logical_name))

    def in_file(self, live: Live) -> bool:
        return (live.kind, live.logical_name) in self._addresses

    def resource_of(self, live: Live) -> Resource | None:
        return self.stack.resources[self.address_of(live)] if self.in_file(live) else None

    def in_scope(self, address: Address) -> bool:
        return self.options.scope is None or address in self.options.scope

    def is_active(self, address: Address) -> bool:
        return self.in_scope(address) and (self.options.active is None or address in self.options.active)

    def owns(self, live: Live) -> bool:
        """Ours already, or untagged and being taken over by this run."""
        if live.owner is not None:
            return live.owner == self.stack.name
        address = self.address_of(live)
        if self.options.claim:
            return self.options.scope is not None and address in self.options.scope
        return self.options.adopt and self.in_file(live) and self.in_scope(address)

    def is_leaving(self, live: Live) -> bool:
        """Ours, gone from the file, and marked so or about to be."""
        if not self.owns(live) or self.in_file(live):
            return False
        return live.removed_at is not None or self.is_active(self.address_of(live))

    def removal_grace(self, live: Live) -> timedelta:
        """How long a removed queue or machine keeps working."""
        if self.options.has_retention:
            return self.stack.retention.grace
        if self.options.grace is not None:
            return self.options.grace
        recorded = tags.read_retention(live.tags.get(tags.RETENTION))
        return recorded.grace if recorded else timedelta()  # what marked it did not wait either

    def scan(self, need: Need | VersionsOf, *, even_if_forced: bool = False) -> Scan:
        """A scan that has not been made yet is one big gap."""
        if self.options.force and not even_if_forced:
            return Scan()
        if need not in self.observed.scans:
            self.needs.add(need)
            return Scan(gaps=[Problem("not scanned yet")])
        return self.observed.scans[need]

    def has_lasted(self, fact: str, duration: timedelta) -> bool:
        """Call it in each pass in which `fact` is true."""
        self.watching.add(fact)
        return fact in self.memory.true_since and self.now - self.memory.true_since[fact] >= duration

    def was_true(self, fact: str) -> bool:
        """In the pass before. Call it in each pass in which `fact` is true."""
        self.watching.add(fact)
        return fact in self.memory.true_since

    def writes_against(self, difference: str) -> int:
        """Call it in each pass that finds the difference."""
        self.watching.add(difference)
        return self.memory.writes_against.get(difference, 0)

    def second_look(self, fact: str) -> Wait | None:
        """None once `fact` has been true in every pass for long enough."""
        if self.has_lasted(fact, LAG) or self.options.force:
            return None
        return Wait(On.SECOND_LOOK, f"making sure that {fact}")

    def second_scan(self, need: Need, fact: str, not_before: datetime) -> Wait | None:
        """None once `fact` has been true in two scans: the second a fresh one, begun after `not_before`."""
        scan = self.scan(need)
        self.watching.add(fact)
        self.first_seen[fact] = scan.ended or self.now
        due = max(self.memory.true_since.get(fact, self.first_seen[fact]) + LAG, not_before)
        if self.options.force or (scan.is_fresh and scan.began is not None and scan.began >= due):
            return None
        # One scan is to serve all the facts, so it waits for the last of them.
        others = self.rescans.get(need, Rescan(due, True))
        self.rescans[need] = Rescan(
            max(due, others.due), others.is_remembered and fact in self.memory.true_since
        )
        return Wait(On.SECOND_LOOK, f"making sure that {fact}")

    def warn(self, address: Address, cause: str, remedy: str = "") -> None:
        self.warnings.append(Problem(cause, remedy, str(address)))
