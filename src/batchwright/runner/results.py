"""What the operations return and report. Secrets are already masked in all of it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from batchwright.model.problems import Problem
from batchwright.model.tasks import Change


@dataclass(frozen=True)
class Plan:
    """`changes` bring AWS in line with the file. `housekeeping` is tidying, and is no pending change."""

    stack: str
    account: str
    region: str
    changes: tuple[Change, ...]
    housekeeping: tuple[Change, ...]
    warnings: tuple[Problem, ...]
    checksum: str
    is_complete: bool = True  # Otherwise a change may be missing, and a warning names the denied read.


@dataclass(frozen=True)
class Note:
    """Something about one resource. Notes that say the same of different resources have the same `gist`."""

    address: str
    message: str
    gist: Hashable = field(default=None, repr=False, compare=False, kw_only=True)
    brief: str = field(default="", repr=False, compare=False, kw_only=True)  # the message, for a summary


@dataclass(frozen=True)
class Event:
    """Progress: a write that was `done`, a step that `failed`, what a resource is `waiting` for.

    A wait that has ended is sent again as `resumed`. A slow scan is a wait whose address is `scan`.
    """

    kind: Literal["done", "failed", "waiting", "resumed"]
    address: str
    message: str
    gist: Hashable = field(default=None, repr=False, compare=False, kw_only=True)


def scan_event(progress: str, is_over: bool) -> Event:
    return Event("resumed" if is_over else "waiting", "scan", progress)


@dataclass(frozen=True)
class Result:
    """How a run ended. `pending` is what a later apply or prune finishes; `kept` is what it protected.

    `held_back` is None unless the run failed before its proofs had passed, and so changed nothing that
    callers can see but a canary's own revision. It then has the addresses of the other changes.
    """

    plan: Plan
    done: tuple[Note, ...] = ()
    pending: tuple[Note, ...] = ()
    kept: tuple[Note, ...] = ()
    failures: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    outputs: Mapping[str, Any] = field(default_factory=dict)
    interrupted: bool = False
    held_back: tuple[str, ...] | None = None

    @property
    def ok(self) -> bool:
        return not self.failures and not self.interrupted


OnEvent = Callable[[Event], None]
Review = Callable[[Plan], bool]
