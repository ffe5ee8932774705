"""The stack as its author wants it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeVar

from batchwright.model.problems import Problem
from batchwright.model.values import Address, Json, Kind

# Three times the lock's lease, so that it outlasts a run that died and most that have not.
LOCK_WAIT = timedelta(minutes=15)

_T = TypeVar("_T")


class Source(StrEnum):
    """A place that is scanned for things that still need a revision."""

    RULES = "rules"
    SCHEDULES = "schedules"
    PIPES = "pipes"
    SUBSCRIBERS = "subscribers"
    FUNCTIONS = "functions"
    QUEUE_TAGS = "queueTags"
    STATE_MACHINES = "stateMachines"
    VERSIONS = "versions"
    EXECUTIONS = "executions"
    JOBS = "jobs"


class LeftOut(NamedTuple):
    """What a command with no stack file is told not to scan. All but the sources are patterns of names."""

    sources: Collection[str] = ()
    machines: Collection[str] = ()
    buses: Collection[str] = ()
    functions: Collection[str] = ()


@dataclass(frozen=True)
class Retention:
    """`keep` counts the current revision; None keeps every revision."""

    keep: int | None = 5
    grace: timedelta = timedelta(days=2)
    scan: frozenset[Source] = frozenset(Source)
    ignored_machines: frozenset[str] = frozenset()  # others' machines that are not scanned; `*` is any text
    ignored_words: frozenset[str] = frozenset()  # names that do not hold as bare words
    only_machines: frozenset[str] = frozenset()  # if any: all of others' machines that are scanned
    ignored_buses: frozenset[str] = frozenset()  # event buses whose rules are not scanned
    ignored_functions: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Canary:
    """A job that proves a new environment before any queue is given it.

    One with no job definition is the built-in probe, which only has to get a host.
    """

    job_definition: Any = None  # an ARN or a name, or what stands for one that is not known yet
    timeout: timedelta = timedelta(minutes=20)

    @property
    def is_probe(self) -> bool:
        return self.job_definition is None


PROBE = Canary()


@dataclass(frozen=True)
class Lifecycle:
    rollout: Literal["auto", "in-place", "replace"] = "auto"
    move_foreign_queues: bool = False
    canary: Canary | None = PROBE  # None proves nothing. Only an environment's counts.
    ignore: tuple[tuple[str, ...], ...] = ()  # paths: members by name, and items of a list by their key

    @property
    def canary_definition(self) -> Any:
        """None unless the file names one."""
        return self.canary and self.canary.job_definition


CALLERS = {
    Kind.STATE_MACHINE: Source.STATE_MACHINES,
    Kind.SCHEDULE: Source.SCHEDULES,
    Kind.RULE: Source.RULES,
}


@dataclass(frozen=True)
class Resource:
    """One resource. `request` is its create request in the API's spelling, name included, tags not.

    Any leaf may be `Deferred` or `Unknown`. Two fields are held readable and encoded only when sent:
    a launch template's `UserData` is plain text, and a state machine's `definition` is a parsed document.
    """

    address: Address
    name: str
    request: Json
    tags: Mapping[str, Any] = field(default_factory=dict)  # the stack's and its own; no `batchwright:` ones
    lifecycle: Lifecycle = Lifecycle()
    depends_on: frozenset[Address] = frozenset()  # what `request` or `tags` refers to, and follows
    names_ahead: frozenset[Address] = frozenset()  # what they refer to, but a canary makes it precede
    copy_of: Address | None = None  # the entry whose `forEach` made it
    secrets: frozenset[str] = frozenset()  # looked-up text in it that is never shown
    place: str = ""
    lacks_values: bool = False  # it is not read for a deploy, and some of its values were not to be had
    _results: dict[object, tuple[Any, Any]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def derived(self, key: object, inputs: object, work: Callable[[], _T]) -> _T:
        """What `work` makes of this resource and `inputs`. Passes share it while the inputs are equal."""
        if key not in self._results or self._results[key][0] != inputs:
            self._results[key] = inputs, work()
        result: _T = self._results[key][1]
        return result


class Stack(NamedTuple):
    """`resources` are in dependency order."""

    name: str
    resources: Mapping[Address, Resource] = {}
    region: str | None = None
    allowed_accounts: tuple[str, ...] = ()
    retention: Retention = Retention()
    lasting_retention: Retention | None = None  # what is recorded, if this run alone goes by `retention`
    lock: str | None = None
    lock_wait: timedelta = LOCK_WAIT  # how long a run waits for another to give the lock up
    outputs: Mapping[str, Any] = {}
    secrets: frozenset[str] = frozenset()  # those of every resource and output
    warnings: tuple[Problem, ...] = ()
    ignored_tags: frozenset[str] = frozenset()  # others' keys; `*` is any text
    missing_values: tuple[Problem, ...] = ()  # why resources lack values

    def of_kind(self, kind: Kind) -> list[Resource]:
        return [resource for address, resource in self.resources.items() if address.kind is kind]

    def with_dependencies(self, addresses: Iterable[Address]) -> frozenset[Address]:
        found = set(addresses)
        for address, resource in reversed(list(self.resources.items())):
            if address in found:
                found |= resource.depends_on
        return frozenset(found)
