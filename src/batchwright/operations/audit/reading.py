"""Reads a whole region for the audit. What cannot be read is a gap."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from batchwright.aws.api import PAGE
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.machine_scan import aliased_versions
from batchwright.aws.meter import Budget, Meter, TooCostly
from batchwright.aws.scans import Reach, Scanner
from batchwright.diagnosis.job import of_queue
from batchwright.findings import callers, capacity, revisions
from batchwright.kinds.compute_environment.request import resources_of
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.job_definition.retention import is_cloudformation_s
from batchwright.kinds.launch_template.api import one_version
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.desired import LeftOut, Source
from batchwright.model.live import Live
from batchwright.model.observed import Use
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, chunks, name_in
from batchwright.region.capacity import Capacity
from batchwright.region.region import Region, Revision

_T = TypeVar("_T")
_R = TypeVar("_R")
_USE = Budget(expected_calls=1000, calls=1100)
_PREDECESSORS = 2  # of the newest revision. Most tools have deregistered them.


class RegionReader:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._gaps: list[Problem] = []
        self._listed: set[Kind] = set()

    def read(self, left_out: LeftOut) -> Region:
        """A scan takes time, and deploys go on. So what callers name is read both before them and after."""
        aws, scanner = self._aws, Scanner(self._aws)
        earlier_queues = {queue.name for queue in self._all(Kind.JOB_QUEUE)}
        scan = scanner.holders(Reach.without(left_out, Source))
        definitions = self._listing(Kind.JOB_DEFINITION, lambda: _revisions(aws)) or {}
        queues = self._all(Kind.JOB_QUEUE)
        found = Capacity(self._all(Kind.COMPUTE_ENVIRONMENT), queues)
        # Where jobs run matters only for the environments that keep instances warm.
        warm = (
            q for q in queues if any(resources_of(one.data).get("minvCpus") for one in found.members_of(q))
        )
        placed = scanner.jobs(list(warm)) if Kind.JOB_QUEUE in self._listed else None
        self._gaps += [*scan.gaps, *(placed.gaps if placed else ())]
        region = Region(aws.account, aws.region, found, scan, definitions, listed_kinds=self._listed)
        region = replace(region, read_at=aws.clock.now(), placed=placed, earlier_queues=earlier_queues)
        return replace(
            region,
            aliased_versions=self._aliased_versions(region),
            templates=self._templates(region),
            blocked=self._blocked(region),
            uses=self._uses(region),
            gaps=self._gaps,
        )

    def _attempt(self, read: Callable[[], _T]) -> _T | None:
        try:
            return read()
        except AwsError as error:
            self._gaps += () if error.missing else error.problems
            return None

    def _listing(self, kind: Kind, read: Callable[[], _T]) -> _T | None:
        found = self._attempt(read)
        self._listed = self._listed - {kind} if found is None else self._listed | {kind}
        return found

    def _all(self, kind: Kind) -> list[Live]:
        found = self._listing(kind, KINDS[kind].reader(self._aws).find)
        return [live for live in found or () if live.status != "DELETING"]

    def _ask_each(self, what: str, read: Callable[[Aws, _T], _R], items: Sequence[_T]) -> dict[_T, _R]:
        """Reads each item, and shows progress. An item that AWS does not answer for is left out."""
        with Meter(self._aws) as meter:

            def attempt(item: _T) -> list[tuple[_T, _R]]:
                return self._attempt(lambda: [(item, read(meter.aws, item))]) or []

            return dict(meter.gather(what, attempt, items))

    def _arn(self, kind: Kind, name: str) -> str:
        return KINDS[kind].arn(self._aws.partition, self._aws.region, self._aws.account, name)

    def _aliased_versions(self, region: Region) -> set[tuple[str, int]]:
        found = self._ask_each(
            "state machines' aliases",
            lambda aws, name: aliased_versions(aws, self._arn(Kind.STATE_MACHINE, name)),
            callers.machines_with_broken_versions(region),
        )
        return {(name, number) for name, numbers in found.items() for number in numbers}

    def _templates(self, region: Region) -> dict[tuple[str, str], Json | None]:
        uses = (use for live in region.capacity.environments.values() for use in template_uses(live.data))
        wanted = {(template_in(use), version) for use in uses for version in ("$Latest", version_in(use))}
        return self._ask_each("launch templates", lambda aws, pair: one_version(aws, *pair), sorted(wanted))

    def _blocked(self, region: Region) -> dict[str, Problem]:
        stopped, with_jobs = capacity.stopped_queues(region), {job.queue for job in region.scan.jobs}
        queues = (q for q in region.capacity.queues.values() if q.environment_order and not q.is_temporary)
        names = [q.name for q in queues if q not in stopped and (q.name in with_jobs or region.scan.gaps)]
        heads = self._ask_each(
            "the heads of queues", lambda aws, name: of_queue(aws.noting_denials(self._gaps), name), names
        )
        return {
            name: Problem(
                f"{head.job_name} ({head.job_id}), at its head, will not start. {head.cause}.",
                f"{head.fix} `batchwright why {head.job_id}` has the evidence.".lstrip(),
            )
            for name, head in heads.items()
            if head and head.blocked
        }

    def _uses(self, region: Region) -> dict[tuple[Kind, str], Use] | None:
        """None if they cannot be read, or would take more calls than a note is worth."""
        labels = set(revisions.unheld(region))
        labels.update(
            one for name in revisions.unheld_names(region) for one in revisions.labels_of(region, name)
        )
        if not (arns := [self._arn(Kind.JOB_DEFINITION, label) for label in sorted(labels)]):
            return None
        now = self._aws.clock.now()
        try:
            found = Scanner(self._aws).use_of_revisions(arns, now, now, _USE)
        except TooCostly:
            return None
        if found.gaps:
            self._gaps += found.gaps
            return None
        return {(Kind.JOB_DEFINITION, name_in(arn)): use for arn, use in found.uses.items()}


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
    return {name: [held[number] for number in sorted(held, reverse=True)] for name, held in found.items()}


def _predecessors(name: str, active: Mapping[int, Revision]) -> Iterator[str]:
    newest = max(active)
    return (f"{name}:{n}" for n in range(max(1, newest - _PREDECESSORS), newest) if n not in active)


def _revision(data: Json) -> Revision:
    live = Live(Kind.JOB_DEFINITION, data["jobDefinitionName"], "", data.get("tags", {}), data)
    content = json.dumps(
        job_definition.normalised(job_definition.request_of(live)), sort_keys=True, default=str
    )
    return Revision.of(data)._replace(
        is_active=live.status == "ACTIVE",
        content=hashlib.sha256(content.encode()).digest(),
        tag_keys=frozenset(tags.users_own(live.tags)),
        is_ours=live.owner is not None,
        is_cloudformation_s=is_cloudformation_s(live),
    )
