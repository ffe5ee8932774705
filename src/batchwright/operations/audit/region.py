"""Reads all that the audit's rules need. What cannot be read is a gap, and None here."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from batchwright.aws.api import PAGE
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.meter import Budget, Meter, TooCostly
from batchwright.aws.scans import Reach, Scanner
from batchwright.check.online import fleet_of
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.request import resources_of
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.desired import LeftOut, Source
from batchwright.model.live import Live
from batchwright.model.observed import Scan, Use
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, chunks
from batchwright.region.holders import Holders

_T = TypeVar("_T")
_R = TypeVar("_R")
_USE = Budget(expected_calls=1000, calls=1100)
_PREDECESSORS = 2  # of the newest revision. Most tools have deregistered them.


class Revision(NamedTuple):
    """Little of one is kept, since an account may have tens of thousands."""

    number: int
    is_active: bool
    content: bytes  # a digest
    tag_keys: frozenset[str]
    is_ours: bool


@dataclass
class Region:
    aws: Aws
    gaps: list[Problem]
    scan: Scan
    holders: Holders
    revisions: Mapping[str, Sequence[Revision]] | None  # of the names that have an active one, newest first
    queues: Mapping[str, Live] | None
    earlier_queues: frozenset[str]  # from before the scan
    environments: Mapping[str, Live] | None
    fleet: Fleet  # it knows the jobs only of environments with `minvCpus`

    def uses_of(self, revisions: Collection[str]) -> Mapping[str, Use] | None:
        """By ARN. None if that cannot be read, or would take more calls than a note is worth."""
        now = self.aws.clock.now()
        try:
            found = Scanner(self.aws).use_of_revisions(revisions, now, now, _USE)
        except TooCostly:
            return None
        self.gaps += found.gaps
        return None if found.gaps else found.uses

    def ask_each(self, what: str, read: Callable[[Aws, _T], _R], items: Sequence[_T]) -> dict[_T, _R]:
        """With progress. An item that AWS does not answer for is left out, and is a gap."""
        with Meter(self.aws) as meter:

            def attempt(item: _T) -> list[tuple[_T, _R]]:
                return _attempt(lambda: [(item, read(meter.aws, item))], self.gaps) or []

            return dict(meter.gather(what, attempt, items))


def read_region(aws: Aws, left_out: LeftOut) -> Region:
    """A scan takes time, and deploys go on. So what callers name is read both before them and after."""
    gaps: list[Problem] = []
    scanner = Scanner(aws)
    earlier_queues = _by_name(aws, Kind.JOB_QUEUE, gaps) or {}
    scan = scanner.holders(Reach.without(left_out, Source))
    revisions = _attempt(lambda: _revisions(aws), gaps)
    queues, environments = (_by_name(aws, kind, gaps) for kind in (Kind.JOB_QUEUE, Kind.COMPUTE_ENVIRONMENT))
    warm = {name for name, live in (environments or {}).items() if resources_of(live.data).get("minvCpus")}
    placed = scanner.jobs([queue for queue in (queues or {}).values() if warm & set(members_of(queue))])
    if queues is None:
        placed = replace(placed, gaps=list(gaps))
    fleet = fleet_of(aws, (environments or {}).values(), (queues or {}).values(), placed)
    gaps += [*scan.gaps, *placed.gaps]
    return Region(
        aws, gaps, scan, Holders(scan), revisions, queues, frozenset(earlier_queues), environments, fleet
    )


def members_of(queue: Live) -> list[str]:
    return [name for _, name in queue.environment_order]


def _attempt(read: Callable[[], _T], gaps: list[Problem]) -> _T | None:
    try:
        return read()
    except AwsError as error:
        gaps += () if error.missing else error.problems
        return None


def _by_name(aws: Aws, kind: Kind, gaps: list[Problem]) -> dict[str, Live] | None:
    found = _attempt(KINDS[kind].reader(aws).find, gaps)
    return None if found is None else {live.name: live for live in found if live.status != "DELETING"}


def _revisions(aws: Aws) -> dict[str, list[Revision]]:
    found: defaultdict[str, dict[int, Revision]] = defaultdict(dict)
    with Meter(aws) as meter:

        def add(**selection: object) -> None:
            for data in meter.aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", **selection):
                found[data["jobDefinitionName"]][data["revision"]] = _revision(data)

        meter.begin("comparing job definitions")
        add(status="ACTIVE", maxResults=PAGE)
        for labels in chunks([label for name in found for label in _predecessors(name, found[name])], PAGE):
            add(jobDefinitions=labels)
    return {name: sorted(held.values(), reverse=True) for name, held in found.items()}


def _predecessors(name: str, active: Mapping[int, Revision]) -> Iterator[str]:
    newest = max(active)
    return (f"{name}:{n}" for n in range(max(1, newest - _PREDECESSORS), newest) if n not in active)


def _revision(data: Json) -> Revision:
    live = Live(Kind.JOB_DEFINITION, data["jobDefinitionName"], "", data.get("tags", {}), data)
    content = json.dumps(
        job_definition.normalised(job_definition.request_of(live)), sort_keys=True, default=str
    )
    return Revision(
        live.revision,
        live.status == "ACTIVE",
        hashlib.sha256(content.encode()).digest(),
        frozenset(tags.users_own(live.tags)),
        live.owner is not None,
    )
