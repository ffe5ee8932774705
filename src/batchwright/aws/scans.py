"""Makes the scans that a plan asks for. What cannot be read becomes a gap, never an absence."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from batchwright.aws import trigger_scan
from batchwright.aws.client import Aws, AwsError
from batchwright.aws.job_scan import unfinished_jobs
from batchwright.aws.machine_scan import MachineScanner
from batchwright.planning.observed import Holder, Need, Scan, TemplateUse
from batchwright.resources.desired import Source
from batchwright.resources.problems import Problem

_T = TypeVar("_T")
_TRIGGERS = {
    Source.RULES: trigger_scan.rules,
    Source.SCHEDULES: trigger_scan.schedules,
    Source.PIPES: trigger_scan.pipes,
}
_MACHINES = {Source.STATE_MACHINES, Source.VERSIONS, Source.EXECUTIONS}


_NARROW = "If that service cannot be used here, leave it out of retention.scan."


class Scanner:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._machines = MachineScanner(aws)

    def scan(self, need: Need, sources: Collection[Source] = frozenset(Source)) -> Scan:
        """`sources` narrows Need.HOLDERS, and the triggers of Need.CALLERS."""
        aws = self._aws
        gaps: list[Problem] = []

        def attempt(read: Callable[[], list[_T]]) -> list[_T]:
            try:
                return read()
            except AwsError as error:
                gaps.extend(error.problems)
                return []

        if need is Need.JOBS:
            return Scan(jobs=attempt(lambda: unfinished_jobs(aws, with_definitions=False)), gaps=gaps)
        if need is Need.TEMPLATE_USERS:
            return Scan(template_uses=attempt(lambda: _scaling_groups(aws)), gaps=gaps)
        if need is Need.CALLERS:
            sources = {*sources, *_MACHINES} - {Source.JOBS}
        # Work flows from triggers to executions to jobs. Reading in that order, none slips between two reads.
        triggers = [read for source, read in _TRIGGERS.items() if source in sources]
        holders: list[Holder] = aws.gather(lambda read: attempt(lambda: read(aws)), triggers)
        gaps[:] = [Problem(gap.cause, f"{gap.remedy} {_NARROW}".strip()) for gap in gaps]
        if not _MACHINES.isdisjoint(sources):
            holders += attempt(lambda: self._machines.holders(sources))
        jobs = attempt(lambda: unfinished_jobs(aws, with_definitions=True)) if Source.JOBS in sources else []
        return Scan(jobs=jobs, holders=holders, gaps=sorted(gaps, key=str))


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
