"""What a command asks of a plan, beyond what the stack says."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from batchwright.model.deploys import Record
from batchwright.model.values import Address


class Aim(NamedTuple):
    """`active` limits the changes, and `scope` everything, housekeeping included. None is no limit."""

    scope: frozenset[Address] | None = None
    active: frozenset[Address] | None = None
    replace: Mapping[Address, frozenset[str]] = {}  # what must not stay current
    named: frozenset[Address] = frozenset()  # what may be adopted although it differs from the file
    revision: str | None = None  # the ARN that a provider's state has of the job definition in `scope`


class Takeover(Enum):
    """What becomes of an untagged resource that has the name of one of the stack's."""

    NONE = auto()
    ADOPT = auto()
    CLAIM = auto()  # a provider's state says it is ours; the tags follow with the first real change


class Teardown(Enum):
    NONE = auto()
    IF_IDLE = auto()
    FORCED = auto()


class RetentionFrom(Enum):
    FILE = auto()
    PROVIDER = auto()  # which records it on tags, as there is no file for `prune` to read
    TAGS = auto()


class Tidying(NamedTuple):
    retire: bool = True
    is_the_task: bool = False  # as for `prune`, which fails if it cannot scan. A deploy only warns.
    is_thrifty: bool = False  # what needs a costly scan is left to `prune`
    retention_from: RetentionFrom = RetentionFrom.FILE
    grace: timedelta | None = None  # from --grace, for when there is no stack file to put it in
    skips_grace: bool = False  # for a provider's delete. Unlike with `grace: 0s`, recent use still holds.
    sweeps: Mapping[str, int] | None = None  # other tools' names, each with its newest revision at the start


class Reporting(NamedTuple):
    names_stale_callers: bool = False
    counts_waiting_jobs: bool = False


class Options(NamedTuple):
    aim: Aim = Aim()
    takeover: Takeover = Takeover.NONE
    teardown: Teardown = Teardown.NONE
    tidying: Tidying = Tidying()
    reporting: Reporting = Reporting()
    deploy: Record | None = None  # what each new revision is tagged with, once the plan has been approved

    @property
    def is_destroy(self) -> bool:
        return self.teardown is not Teardown.NONE

    @property
    def is_forced(self) -> bool:
        return self.teardown is Teardown.FORCED

    @property
    def has_retention(self) -> bool:
        return self.tidying.retention_from is not RetentionFrom.TAGS

    def only(self, active: Iterable[Address]) -> "Options":
        return self._replace(aim=self.aim._replace(active=frozenset(active)))

    def retiring(self, retire: bool) -> "Options":
        return self._replace(tidying=self.tidying._replace(retire=retire))

    def recording(self, deploy: Record) -> "Options":
        return self._replace(deploy=deploy)

    def at_any_cost(self) -> "Options":
        return self._replace(tidying=self.tidying._replace(is_thrifty=False))
