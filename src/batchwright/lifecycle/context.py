"""The read-only inputs of one planning pass, and the agenda that the pass returns to the run."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar

from batchwright.lifecycle.options import Options, Takeover
from batchwright.model import tags
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.memory import Fact, Memory
from batchwright.model.observed import Need, Observed, Question, Scan
from batchwright.model.problems import Problem
from batchwright.model.tasks import Agenda, Planned, Rescan
from batchwright.model.timing import LAG
from batchwright.model.values import FORMER, Address, Json, Kind
from batchwright.model.waits import On, Wait

if TYPE_CHECKING:
    from batchwright.lifecycle.rules import Rules

_T = TypeVar("_T")
NOT_SCANNED = Scan(gaps=[Problem("not scanned yet")])


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    """A planner returns its decisions in `Planned`. What it asks of the run goes on the `agenda`."""

    kinds: Mapping[Kind, "Rules"]
    stack: Stack
    observed: Observed
    options: Options
    memory: Memory
    now: datetime
    # This makes a scan when a planner first asks for it. Without it, a pass has only `observed.scans`.
    scanner: Callable[[Question], Scan] | None = None

    # These are read-only views of what `runner/planner.py` has recorded so far.
    planned: Mapping[Address, Planned] = field(default_factory=dict)
    attributes: Mapping[Address, Mapping[str, Any]] = field(default_factory=dict)
    unready: Set[Address] = frozenset()
    changing: Set[Address] = frozenset()
    requests: Mapping[Address, Json] = field(default_factory=dict)  # the file's, as far as they are resolved
    is_given_up: bool = False  # a proof has failed, so the others are discarded

    agenda: Agenda = field(default_factory=Agenda)
    _cache: dict[object, Any] = field(default_factory=dict, init=False)

    def cached(self, key: object, work: Callable[[], _T]) -> _T:
        if key not in self._cache:
            self._cache[key] = work()
        found: _T = self._cache[key]
        return found

    @property
    def making_room(self) -> list[Live]:
        """What must go to free a place under a quota."""
        return [live for planned in self.planned.values() for live in planned.displaces]

    def arn(self, kind: Kind, name: str) -> str:
        observed = self.observed
        return self.kinds[kind].arn(observed.partition, observed.region, observed.account, name)

    @cached_property
    def _addresses(self) -> dict[tuple[Kind, str], Address]:
        return {(address.kind, item.name): address for address, item in self.stack.resources.items()}

    def address_of(self, live: Live) -> Address:
        if in_file := self._addresses.get((live.kind, live.logical_name)):
            return in_file
        address = Address(live.kind, live.logical_name)
        return address._replace(key=address.key + FORMER) if address in self.stack.resources else address

    def in_file(self, live: Live) -> bool:
        return (live.kind, live.logical_name) in self._addresses

    def resource_of(self, live: Live) -> Resource | None:
        return self.stack.resources[self.address_of(live)] if self.in_file(live) else None

    def in_scope(self, address: Address) -> bool:
        return self.options.aim.scope is None or address in self.options.aim.scope

    def is_active(self, address: Address) -> bool:
        active = self.options.aim.active
        return self.in_scope(address) and (active is None or address in active)

    def owns(self, live: Live) -> bool:
        """Ours already, or untagged and being taken over by this run."""
        if live.owner is not None:
            return live.owner == self.stack.name
        address = self.address_of(live)
        if self.options.takeover is Takeover.CLAIM:
            aim, namesakes = self.options.aim, self.observed.named(live.kind, live.name)
            # Once the state's own revision is deregistered, the untagged ones that are left are others'.
            is_as_known = aim.revision is None or any(one.arn == aim.revision for one in namesakes)
            return aim.scope is not None and address in aim.scope and is_as_known
        return self.options.takeover is Takeover.ADOPT and self.in_file(live) and self.in_scope(address)

    def is_leaving(self, live: Live) -> bool:
        """Ours, gone from the file, and marked so or about to be."""
        if not self.owns(live) or self.in_file(live) or live.is_temporary:
            return False
        return live.removed_at is not None or self.is_active(self.address_of(live))

    def grace_given(self, live: Live) -> timedelta:
        """What the user has set for something that has been removed."""
        if self.options.has_retention:
            return self.stack.retention.grace
        if self.options.tidying.grace is not None:
            return self.options.tidying.grace
        recorded = tags.read_retention(live.tags.get(tags.RETENTION))
        return recorded.grace if recorded else timedelta()  # what marked it did not wait either

    def removal_grace(self, live: Live) -> timedelta:
        """How long it keeps working in any case."""
        return timedelta() if self.options.tidying.skips_grace else self.grace_given(live)

    def scan(self, need: Question, *, even_if_forced: bool = False, is_advice: bool = False) -> Scan:
        """A pass gets the same answer each time. With `is_advice`, gaps cause no warning."""
        if self.options.is_forced and not even_if_forced:
            return Scan()
        if need not in self.agenda.scans:
            answer = self.scanner(need) if self.scanner else self.observed.scans.get(need, NOT_SCANNED)
            self.agenda.scans[need] = answer
        found = self.agenda.scans[need]
        for gap in () if is_advice or found is NOT_SCANNED else found.gaps:
            self.agenda.gaps.setdefault(gap, "Whatever may still be needed stays")
        return found

    @property
    def scans(self) -> Mapping[Question, Scan]:
        """Those that have been made so far, for a planner that would not pay for one of its own."""
        return {**self.observed.scans, **self.agenda.scans}

    def watch(self, *facts: Fact) -> None:
        """Says that the facts are true in this pass. The run forgets a fact that a pass does not watch."""
        self.agenda.watched.update(facts)

    def true_for(self, fact: Fact, duration: timedelta = timedelta()) -> bool:
        """Whether every earlier pass has watched the fact, for at least that long."""
        since = self.memory.true_since.get(fact)
        return since is not None and (not duration or self.now - since >= duration)

    def keep_watching(self, fact: Fact) -> bool:
        """Whether this pass or the last has watched the fact. If so, the next pass will know it too."""
        if self.true_for(fact):
            self.watch(fact)
        return fact in self.agenda.watched

    def writes_against(self, difference: Fact) -> int:
        """How often this run has tried to remove the difference. The count lasts while it is watched."""
        self.watch(difference)
        return self.memory.writes_against.get(difference, 0)

    def second_look(self, fact: Fact, in_words: str) -> Wait | None:
        """None once `fact` has been true in every pass for long enough."""
        self.watch(fact)
        return None if self.true_for(fact, LAG) or self.options.is_forced else _making_sure(fact, in_words)

    def second_scan(self, need: Need, fact: Fact, in_words: str, not_before: datetime) -> Wait | None:
        """None once `fact` has been true in two scans: the second a fresh one, begun after `not_before`."""
        scan, agenda = self.scan(need), self.agenda
        self.watch(fact)
        agenda.first_seen[fact] = scan.ended or self.now
        due = max(self.memory.true_since.get(fact, agenda.first_seen[fact]) + LAG, not_before)
        if self.options.is_forced or (scan.is_fresh and scan.began is not None and scan.began >= due):
            return None
        # One scan is to serve all the facts, so it waits for the last of them.
        others = agenda.rescans.get(need, Rescan(due, True))
        agenda.rescans[need] = Rescan(max(due, others.due), others.is_remembered and self.true_for(fact))
        return _making_sure(fact, in_words)

    def warn(self, address: Address, cause: str, remedy: str = "") -> None:
        self.agenda.warnings.append(Problem(cause, remedy, str(address)))


def _making_sure(fact: Fact, in_words: str) -> Wait:
    return Wait(On.SECOND_LOOK, f"making sure that {in_words}", gist=fact.claim)


def once_a_pass(work: Callable[[Context], _T]) -> Callable[[Context], _T]:
    return wraps(work)(lambda context: context.cached(work, lambda: work(context)))
