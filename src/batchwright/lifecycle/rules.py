"""What planning must know about a kind. `kinds/spec.py` adds the rest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.observed import Holder
from batchwright.model.tasks import Next, Planned, Task
from batchwright.model.values import Json


class Request(Protocol):
    """A kind's `request.py`."""

    @property
    def READ_ONLY(self) -> Sequence[str]:
        """The fields of a Describe reply that no request has."""

    def request_of(self, live: Live, /) -> Json:
        """The create request that a Describe reply stands for, without tags."""

    def normalised(self, request: Json, /) -> Json:
        """One spelling for each meaning, without defaults."""

    def comparable(self, held: Json, wanted: Json, /) -> tuple[Json, Json]:
        """Both normalised, less what AWS filled in where `wanted` is silent."""

    def to_send(self, request: Json, /) -> Json:
        """The request as it goes on the wire."""


class Going(Enum):
    """When the removal of what has left the file may begin."""

    AT_ONCE = auto()  # by the apply, with no mark: it starts work, and nothing waits for it
    ONCE_MARKED = auto()
    AFTER_GRACE = auto()  # it is marked, and works on for `retention.grace`


class Removal(NamedTuple):
    """How one goes once it has left the file."""

    together: Callable[[Context, Sequence[Live]], Iterable[Sequence[Live]]]  # groups them by address
    going: Going
    outlook: str
    protects: Callable[[Context, Sequence[Live]], Iterable[str]]
    finish: Callable[[Context, Live], Next] | None  # None where `carry_on` or `retire` does that


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rules:
    noun: str
    service: str
    create_operation: str
    name_field: str
    arn_format: str
    own_tags: int  # the most that Batchwright adds
    request: Request
    attributes: tuple[str, ...]  # what others may refer to
    attributes_of: Callable[[Live], Json]
    deployed: Callable[[Context, Resource], Live | None]  # what stands for it now, whatever the file says
    plan: Callable[[Context, Resource], Planned]
    holds: Callable[[str, Json], Holder] | None  # takes a name and a request; None if it starts no work
    removal: Removal
    carry_on: Callable[[Context, Sequence[Task]], Iterable[Task]]  # housekeeping beside these tasks
    retire: Callable[[Context], Iterable[Task]]  # old revisions or versions
    advise: Callable[[Context], object]  # warns, once all else is planned

    def arn(self, partition: str, region: str, account: str, name: str) -> str:
        return f"arn:{partition}:{self.service_in_arn}:{region}:{account}:{self.arn_format}{name}"

    @property
    def service_in_arn(self) -> str:
        return "states" if self.service == "stepfunctions" else self.service


def nothing(*_: object) -> tuple[()]:
    """For a field that does not apply to a kind."""
    return ()
