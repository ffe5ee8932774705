"""Makes the scans that a plan asks for. What cannot be read becomes a gap, never an absence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from batchwright.aws import trigger_scan
from batchwright.aws.client import Aws, AwsError
from batchwright.aws.job_scan import unfinished_jobs
from batchwright.aws.machine_scan import MachineScanner
from batchwright.planning.observed import STANDING_CALLERS, Holder, Need, Scan, TemplateUse, VersionsOf
from batchwright.resources.desired import Source
from batchwright.resources.mentions import NOTHING, Mentions, mentions_of_definition
from batchwright.resources.problems import Problem

_T = TypeVar("_T")
_TRIGGERS = {
    Source.RULES: trigger_scan.rules,
    Source.SCHEDULES: trigger_scan.schedules,
    Source.PIPES: trigger_scan.pipes,
}
_MACHINES = {Source.STATE_MACHINES, Source.VERSIONS, Source.EXECUTIONS}
_FEW_REVISIONS = 499
_NARROW = "If that service cannot be used here, leave it out of retention.scan."


@dataclass(frozen=True)
class Reach:
    """Where a scan for holders looks."""

    sources: frozenset[Source] = frozenset(Source)
    skipped_machines: frozenset[str] = frozenset()
    definitions: bool = True
    only_if_cheap: bool = False

    def of(self, need: Need) -> "Reach":
        if need is Need.CALLERS:  # deleting a queue or a machine ends the work in it
            return replace(self, sources=self.sources | _MACHINES | {Source.JOBS})
        if need is Need.PINS:
            return replace(self, sources=self.sources & STANDING_CALLERS)
        return self


class Scanner:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._machines = MachineScanner(aws)
        self._revisions: dict[str, Mentions] = {}  # which never change

    def jobs(self) -> Scan:
        gaps: list[Problem] = []
        return Scan(
            jobs=_attempt(lambda: unfinished_jobs(self._aws, with_definitions=False), gaps), gaps=gaps
        )

    def template_users(self) -> Scan:
        gaps: list[Problem] = []
        return Scan(template_uses=_attempt(lambda: _scaling_groups(self._aws), gaps), gaps=gaps)

    def old_versions(self, which: VersionsOf) -> Scan:
        gaps: list[Problem] = []
        return Scan(old_versions=_attempt(lambda: self._machines.old_versions(which), gaps), gaps=gaps)

    def holders(self, reach: Reach) -> Scan:
        """Work flows from triggers to executions to jobs. Read in that order, none slips between reads."""
        aws, sources, gaps = self._aws, reach.sources, list[Problem]()
        triggers = [read for source, read in _TRIGGERS.items() if source in sources]
        holders: list[Holder] = aws.gather(lambda read: _attempt(lambda: read(aws), gaps), triggers)
        gaps[:] = [Problem(gap.cause, f"{gap.remedy} {_NARROW}".strip()) for gap in gaps]
        if not _MACHINES.isdisjoint(sources):
            holders += _attempt(lambda: self._machines.holders(sources, reach.skipped_machines, gaps), gaps)
        if reach.definitions:
            holders += _attempt(lambda: self._definitions(reach.only_if_cheap), gaps)
        with_jobs = Source.JOBS in sources
        jobs = _attempt(lambda: unfinished_jobs(aws, with_definitions=True), gaps) if with_jobs else []
        return Scan(jobs=jobs, holders=holders, gaps=sorted(gaps, key=str))

    def _definitions(self, only_if_cheap: bool) -> list[Holder]:
        """Anyone's, since a head job's definition may be another stack's or another tool's."""
        found: list[Holder] = []
        query = {"status": "ACTIVE", "maxResults": 100}
        for data in self._aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", **query):
            if only_if_cheap and len(found) >= _FEW_REVISIONS:
                raise AwsError(Problem("The region has many job definitions", "Run `batchwright prune`."))
            name, number, arn = data["jobDefinitionName"], data["revision"], data["jobDefinitionArn"]
            if arn not in self._revisions:
                named = mentions_of_definition(name, data)
                self._revisions[arn] = NOTHING if named == NOTHING else named
            found.append(Holder(None, f"{name}:{number}", self._revisions[arn], revision=(name, number)))
        return found


def _attempt(read: Callable[[], list[_T]], gaps: list[Problem]) -> list[_T]:
    try:
        return read()
    except AwsError as error:
        gaps.extend(error.problems)
        return []


def _scaling_groups(aws: Aws) -> list[TemplateUse]:
    def specifications(value: Any) -> list[dict[str, str]]:
        if isinstance(value, dict) and ("LaunchTemplateId" in value or "LaunchTemplateName" in value):
            return [value]
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [found for item in inner for found in specifications(item)]

    return [
        TemplateUse(
            f"Auto Scaling group {group['AutoScalingGroupName']}",
            use.get("LaunchTemplateId") or use["LaunchTemplateName"],
            use.get("Version") or "$Default",
        )
        for group in aws.items(
            "autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroups", MaxRecords=100
        )
        for use in specifications([group.get("LaunchTemplate"), group.get("MixedInstancesPolicy")])
    ]
