"""The inputs of one planning pass, and what its parts hand to each other."""

from collections.abc import Callable, Mapping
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
from batchwright.model.tasks import On, Planned, Rescan, Wait
from batchwright.model.timing import LAG
from batchwright.model.values import FORMER, Address, Json, Kind

if TYPE_CHECKING:
    from batchwright.lifecycle.rules import Rules


@dataclass
class Context:
    kinds: Mapping[Kind, "Rules"]
    stack: Stack
    observed: Observed
    options: Options
    memory: Memory
    now: datetime

    # What has been planned so far. Planners only read these.
    planned: dict[Address, Planned] = field(default_factory=dict)
    attributes: dict[Address, Mapping[str, Any]] = field(default_factory=dict)
    unready: set[Address] = field(default_factory=set)
    changing: set[Address] = field(default_factory=set)
    requests: dict[Address, Json] = field(default_factory=dict)  # the file's, as far as they are resolved

    # What the pass asks of the run, and tells the user.
    needs: set[Question] = field(default_factory=set)
    rescans: dict[Need, Rescan] = field(default_factory=dict)
    watching: set[Fact] = field(default_factory=set)
    first_seen: dict[Fact, datetime] = field(default_factory=dict)  # where an earlier scan showed it
    making_room: list[Live] = field(default_factory=list)  # what must go to free a place under a quota
    namesakes: dict[Address, Live] = field(default_factory=dict)  # untagged, and being taken over
    is_short_of_room: bool = False  # then no scan is too costly: the deploy waits for it
    is_given_up: bool = False  # a proof has failed, so the others are discarded
    left_for_prune: list[str] = field(default_factory=list)
    gaps: dict[Problem, str] = field(default_factory=dict)  # each with what follows from it
    warnings: list[Problem] = field(default_factory=list)

    indexes: dict[object, Any] = field(default_factory=dict)  # what is worked out once in a pass

    def record(self, address: Address, planned: Planned) -> None:
        self.planned[address] = planned
        if planned.attributes:
            self.attributes[address] = planned.attributes
        if not planned.is_ready:
            self.unready.add(address)
        if planned.task:
            self.changing.add(address)

    def arn(self, kind: Kind, name: str) -> str:
        return self.kinds[kind].arn(
            self.observed.partition, self.observed.region, self.observed.account, name
        )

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
        return self.in_scope(address) and (
            self.options.aim.active is None or address in self.options.aim.active
        )

    def owns(self, live: Live) -> bool:
        """Ours already, or untagged and being taken over by this run."""
        if live.owner is not None:
            return live.owner == self.stack.name
        address = self.address_of(live)
        if self.options.takeover is Takeover.CLAIM:
            return self.options.aim.scope is not None and address in self.options.aim.scope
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
        """A scan that has not been made yet is one big gap. Nothing rests on one that `is_advice`."""
        if self.options.is_forced and not even_if_forced:
            return Scan()
        if need not in self.observed.scans:
            self.needs.add(need)
            return Scan(gaps=[Problem("not scanned yet")])
        found = self.observed.scans[need]
        for gap in () if is_advice else found.gaps:
            self.gaps.setdefault(gap, "Whatever may still be needed stays")
        return found

    def has_lasted(self, fact: Fact, duration: timedelta) -> bool:
        """Call it in each pass in which `fact` is true."""
        self.watching.add(fact)
        return fact in self.memory.true_since and self.now - self.memory.true_since[fact] >= duration

    def was_true(self, fact: Fact) -> bool:
        """In the pass before. Call it in each pass in which `fact` is true."""
        self.watching.add(fact)
        return fact in self.memory.true_since

    def remembers(self, fact: Fact) -> bool:
        """Whether an earlier pass has watched it. Call it in each pass, or it is forgotten."""
        if fact in self.memory.true_since:
            self.watching.add(fact)
        return fact in self.memory.true_since

    def writes_against(self, difference: Fact) -> int:
        """Call it in each pass that finds the difference."""
        self.watching.add(difference)
        return self.memory.writes_against.get(difference, 0)

    def second_look(self, fact: Fact, in_words: str) -> Wait | None:
        """None once `fact` has been true in every pass for long enough."""
        if self.has_lasted(fact, LAG) or self.options.is_forced:
            return None
        return Wait(On.SECOND_LOOK, f"making sure that {in_words}")

    def second_scan(self, need: Need, fact: Fact, in_words: str, not_before: datetime) -> Wait | None:
        """None once `fact` has been true in two scans: the second a fresh one, begun after `not_before`."""
        scan = self.scan(need)
        self.watching.add(fact)
        self.first_seen[fact] = scan.ended or self.now
        due = max(self.memory.true_since.get(fact, self.first_seen[fact]) + LAG, not_before)
        if self.options.is_forced or (scan.is_fresh and scan.began is not None and scan.began >= due):
            return None
        # One scan is to serve all the facts, so it waits for the last of them.
        others = self.rescans.get(need, Rescan(due, True))
        self.rescans[need] = Rescan(
            max(due, others.due), others.is_remembered and fact in self.memory.true_since
        )
        return Wait(On.SECOND_LOOK, f"making sure that {in_words}")

    def warn(self, address: Address, cause: str, remedy: str = "") -> None:
        self.warnings.append(Problem(cause, remedy, str(address)))


_T = TypeVar("_T")


def once_a_pass(work: Callable[[Context], _T]) -> Callable[[Context], _T]:
    @wraps(work)
    def remembered(context: Context) -> _T:
        if work not in context.indexes:
            context.indexes[work] = work(context)
        found: _T = context.indexes[work]
        return found

    return remembered
