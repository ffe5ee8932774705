"""A diagnosis, and the evidence that is gathered for it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model import masking
from batchwright.model.values import Json

_T = TypeVar("_T")
_P = ParamSpec("_P")


class Code(StrEnum):
    """A cause, for programs to go by."""

    # It will not start until someone does something:
    NO_USABLE_ENVIRONMENT = "no-usable-environment"
    DOES_NOT_FIT = "does-not-fit"
    NO_INSTANCES = "no-instances"
    INSTANCES_DO_NOT_JOIN = "instances-do-not-join"
    LAUNCHES_FAIL = "launches-fail"
    SERVICE_ROLE = "service-role"
    BEHIND_A_BLOCKED_JOB = "behind-a-blocked-job"
    # It waits, and may start by itself:
    CONSUMABLE = "consumable"
    DEPENDENCY = "dependency"
    WAITING = "waiting"
    STARTING = "starting"
    # It has failed:
    DISK_FULL = "disk-full"
    DOCKER_TIMEOUT = "docker-timeout"
    WRONG_ARCHITECTURE = "wrong-architecture"
    CANNOT_PULL = "cannot-pull"
    CANNOT_INITIALISE = "cannot-initialise"
    CANNOT_LOG = "cannot-log"
    CANNOT_START = "cannot-start"
    OUT_OF_MEMORY = "out-of-memory"
    TIMED_OUT = "timed-out"
    HOST_LOST = "host-lost"
    STOPPED = "stopped"
    EXITED = "exited"
    # Or:
    NOT_STUCK = "not-stuck"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class FailureGroup:
    """The children of an array that failed in one way. `indexes` reads like `0-3, 7`."""

    reason: str
    count: int
    indexes: str
    lowest_index: int = field(default=0, repr=False, compare=False)


@dataclass(frozen=True)
class Diagnosis:
    """`blocked` says that it will not start by itself. `unchecked` is what could not be looked at."""

    job_id: str
    job_name: str
    queue: str
    status: str
    code: str
    cause: str
    fix: str = ""
    blocked: bool = False
    evidence: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    last_lines: tuple[str, ...] = ()
    failures: tuple[FailureGroup, ...] = ()
    is_estimate: bool = field(default=False, repr=False, compare=False)


class Cause(NamedTuple):
    code: Code
    text: str
    fix: str = ""
    is_blocking: bool = False
    is_estimate: bool = False


@dataclass
class Inquiry:
    """What has been found out about one job so far, and what could not be looked at."""

    aws: Aws
    evidence: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def ask(
        self, what: str, read: Callable[Concatenate[Aws, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T | None:
        """Calls `read` with the client. If AWS does not answer, notes that as unchecked and returns None."""
        try:
            return read(self.aws, *args, **kwargs)
        except AwsError as error:
            self.unchecked.append(f"{what}: {error.problems[0].cause}")
            return None


def masked(found: Diagnosis, secrets: Collection[str]) -> Diagnosis:
    hidden = masking.by_line(secrets)

    def clean(texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(masking.redact(text, hidden) for text in texts)

    cause, fix = clean([found.cause, found.fix])
    failures = tuple(replace(group, reason=masking.redact(group.reason, hidden)) for group in found.failures)
    texts: Json = {name: clean(getattr(found, name)) for name in ("evidence", "unchecked", "last_lines")}
    return replace(found, cause=cause, fix=fix, failures=failures, **texts)
