"""What planning produces: for each resource, the steps that are safe now, or what it waits for."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from batchwright.model.compare import Difference, top_field
from batchwright.model.live import Live
from batchwright.model.memory import Fact, Verb
from batchwright.model.observed import Need, Question, Scan, UnfinishedJob
from batchwright.model.problems import Problem
from batchwright.model.rollouts import Group, Wiring
from batchwright.model.values import Address, Json, Kind
from batchwright.model.waits import On, Wait

TAG = "Tag"
UNTAG = "Untag"

TaskKey = tuple[Address, str]


class Gate(Enum):
    """What the rest of a deploy waits for."""

    PROOF = auto()  # new capacity to pass its canary or probe
    ROOM = auto()  # AWS to accept a creation that may be over the account's quota


class Action(StrEnum):
    # Of a change:
    CREATE = "create"
    UPDATE = "update"
    REVISE = "revise"
    REPLACE = "replace"
    ADOPT = "adopt"
    RELEASE = "release"
    DELETE = "delete"  # of housekeeping too
    # Of housekeeping:
    DRAIN = "drain"
    REWIRE = "rewire"
    MARK = "mark"
    UNMARK = "unmark"
    KEEP = "keep"
    DEREGISTER = "deregister"


class NewJobs(NamedTuple):
    """The jobs of a queue that have started since a scan, as far as they stand in the way of a write."""

    queue: Live
    known: frozenset[str]
    is_in_the_way: Callable[[UnfinishedJob], bool]


class Step(NamedTuple):
    """One write. `tags` are those of a new resource, or for TAG and UNTAG those of `target`."""

    summary: str
    operation: str
    params: Mapping[str, Any] = {}
    tags: Mapping[str, str] = {}
    target: str = ""
    if_refused: On = On.AWS  # what a refusal that will pass is waiting for
    if_stuck: str = ""  # the remedy, should the run end while AWS still refuses it so
    if_undone: str = ""  # the remedy, should AWS accept the step and not keep it
    if_rejected: str = ""  # the remedy, should AWS refuse the step for good and name none
    unless_running: str = ""  # a machine's ARN: its executions are listed once more, just before the write
    unless_started: NewJobs | None = None  # these are looked for just before the write
    unless_relisted: Live | None = None  # a queue: its list is read once more, just before the write
    outdates: Fact | None = None  # a stale read may go on showing this, so it must be seen anew
    aims: frozenset[Fact] = frozenset()  # the differences that an update is meant to remove
    attempt: int = 0  # how often this run has already tried that
    timed: Mapping[str, Any] = {}  # more `params`, which the next pass may work out differently
    send_by: datetime | None = None  # after this, it must be planned again
    otherwise: "Step | None" = None  # another way to stop a trigger, should AWS refuse this one for good
    variant: object = None  # tells apart writes of the same tags
    deletes: tuple[Kind, str] | None = None  # the kind and label of a holder that this write ends

    @property
    def identity(self) -> str:
        """Two steps that share it are one write, which a run sends only once."""
        keys = sorted(self.tags) if self.only_tags else []
        parts = [self.operation, self.target, self.params, keys, self.variant, self.attempt]
        return json.dumps(parts, sort_keys=True, default=str)

    @property
    def verb(self) -> Verb:
        return Verb.of(self.operation)

    @property
    def gist(self) -> Hashable:
        """What the same write to other resources shares."""
        return self.operation, self.params.get("state"), tuple(self.tags) if self.only_tags else ()

    @property
    def is_irreversible(self) -> bool:
        return self.verb in (Verb.DEREGISTER, Verb.DELETE)

    @property
    def only_tags(self) -> bool:
        return self.verb in (Verb.TAG, Verb.UNTAG)


Next = list[Step] | Wait


def without_detail(text: str, upcoming: Next | None) -> str:
    return text.removesuffix(upcoming.detail) if isinstance(upcoming, Wait) else text


class Comparison(NamedTuple):
    """`echoes` are the differences that AWS makes by itself. With `wait`, a write is yet to show."""

    before: Json
    after: Json
    found: list[Difference]
    echoes: Sequence[Difference] = ()
    wait: Wait | None = None

    @property
    def fields(self) -> set[str]:
        """The top-level fields that differ."""
        return set(map(top_field, self.found))


@dataclass(frozen=True)
class Change:
    """One entry of a plan. Its `action` is one of `Action`, which compares equal to its text."""

    address: str
    action: str
    reasons: tuple[str, ...]
    differences: tuple[Difference, ...] = ()
    steps: tuple[str, ...] = ()
    protects: tuple[str, ...] = ()
    # For a summary of many changes: each of `reasons` without this resource's name. Empty if none has it.
    general_reasons: tuple[str, ...] = field(default=(), repr=False, compare=False)
    # Housekeeping says what it is `about`, and then its general reason.
    about: str = field(default="", repr=False, compare=False, kw_only=True)
    is_held: bool = field(default=False, repr=False, compare=False, kw_only=True)  # something needs it

    @property
    def brief(self) -> str:
        """Housekeeping's reason, as a summary gives it."""
        return f"{self.about} {'; '.join(self.general_reasons or self.reasons)}".lstrip()


class Task(NamedTuple):
    """`subject` tells apart the housekeeping tasks of one address, such as its revisions."""

    address: Address
    change: Change
    steps: Sequence[Step] = ()
    wait: Wait | None = None
    error: Problem | None = None
    subject: str = ""
    lacks_a_resource: bool = False
    may_replace: bool = False
    notice: str = ""  # one of its reasons, which a provider must show too
    causes: Sequence[str] = ()  # of a replacement, without the plan's "replaced: "
    is_essential: bool = False  # housekeeping without which a change has not arrived
    gate: Gate | None = None  # until it is through, nothing changes that callers can see

    @staticmethod
    def chore(
        address: Address,
        subject: str,
        action: Action,
        reason: str,
        upcoming: Next,
        about: str = "",
        is_held: bool = False,
    ) -> "Task":
        """Housekeeping, which either has steps or waits. With `about`, the reason goes on from that name."""
        said, general = f"{about} {reason}".lstrip(), without_detail(reason, upcoming)
        change = Change(
            str(address), action, (said,), general_reasons=(general,), about=about, is_held=is_held
        )
        return Task.of(address, change, upcoming, subject)

    @staticmethod
    def of(address: Address, change: Change, upcoming: Next, subject: str = "") -> "Task":
        steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
        return Task(address, change, steps, wait, subject=subject)

    @property
    def key(self) -> TaskKey:
        return self.address, self.subject

    @property
    def is_due(self) -> bool:
        """Whether a run that does not stay for running work would get anywhere with it."""
        return bool(self.steps) or (self.wait is not None and self.wait.on in (On.AWS, On.SECOND_LOOK))


class Planned(NamedTuple):
    """A planner's answer for one resource. Its dependants wait until it `is_ready`."""

    task: Task | None
    attributes: Mapping[str, Any]  # those that are known before the task is done
    is_ready: bool = True
    takes_a_place: bool = False  # under a quota
    involves: frozenset[Address] = frozenset()  # what it may have to change too
    displaces: Sequence[Live] = ()  # what must go first, to free a place under a quota
    group: Group | None = None  # an environment's members, in the roles that they should have
    wiring: Wiring | None = None  # a queue's list, if this change takes charge of it

    @property
    def action(self) -> str | None:
        return self.task.change.action if self.task else None

    @property
    def registers_revision(self) -> bool:
        return self.action is Action.REVISE

    def gating(self, gate: Gate) -> "Planned":
        return self._replace(task=self.task and self.task._replace(gate=gate))

    def waiting(self, wait: Wait) -> "Planned":
        return self._replace(task=self.task and self.task._replace(steps=(), wait=wait))


class Rescan(NamedTuple):
    """A fresh scan is wanted from `due` on, once the run remembers what the last one showed."""

    due: datetime
    is_remembered: bool


@dataclass(frozen=True, eq=False, repr=False)
class Agenda:
    """What a pass asks the run to scan, to remember and to tell the user."""

    scans: dict[Question, Scan] = field(default_factory=dict)  # each with the answer that the pass went by
    rescans: dict[Need, Rescan] = field(default_factory=dict)
    watched: set[Fact] = field(default_factory=set)
    first_seen: dict[Fact, datetime] = field(default_factory=dict)  # when an earlier scan showed the fact
    short_of_room: set[Address] = field(default_factory=set)  # while these wait, no scan is too costly
    takeovers: dict[Address, Live] = field(default_factory=dict)  # untagged namesakes that become the stack's
    left_for_prune: list[str] = field(default_factory=list)
    gaps: dict[Problem, str] = field(default_factory=dict)  # each with what follows from it
    warnings: list[Problem] = field(default_factory=list)


class Pass(NamedTuple):
    """One round of planning: every resource's task, and what the planners ask of the run."""

    changes: Sequence[Task]
    housekeeping: Sequence[Task]
    warnings: Sequence[Problem]
    failures: Sequence[Problem]  # what could not be read, where tidying is the command's whole task
    attributes: Mapping[Address, Mapping[str, Any]]
    unready: frozenset[Address]
    involved: frozenset[Address]  # what a change has announced that it may have to change too
    left_for_prune: Problem | None
    agenda: Agenda

    @property
    def is_gated(self) -> bool:
        return any(task.gate for task in self.changes)

    @property
    def may_write(self) -> bool:
        return bool(self.changes) or any(task.steps or task.wait for task in self.housekeeping)


class Refused(Exception):
    """A change that cannot be made."""

    def __init__(self, cause: str, remedy: str, details: tuple[str, ...] = ()) -> None:
        self.cause = cause
        self.remedy = remedy
        self.details = details


class Lacking(Refused):
    """It names something that does not exist. A provider's next resource may be that very thing."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The {what} does not exist", "Create it, or correct the name.")
