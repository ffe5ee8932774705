"""Runs every rule of the audit. It only reads."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from batchwright.aws.client import Aws
from batchwright.check.findings import Level, Rule, Verdict
from batchwright.foreign.planned import Location
from batchwright.model.desired import LeftOut
from batchwright.model.problems import Problem
from batchwright.operations.audit import callers, capacity, revisions
from batchwright.operations.audit.region import read_region

# What has stopped all work comes first, and what only costs money or clutter last.
_WORST_FIRST = (
    *(
        Rule.QUEUE_UNUSABLE,
        Rule.QUEUE_BLOCKED,
        Rule.MISSING_REVISION,
        Rule.MISSING_QUEUE,
        Rule.QUEUE_DISABLED,
    ),
    *(Rule.ENVIRONMENT_INVALID, Rule.ENVIRONMENT_DISABLED, Rule.TEMPLATE_MISSING),
    *(Rule.STALE_REVISION, Rule.TEMPLATE_NOT_APPLIED, Rule.IDLE_CAPACITY, Rule.TAGS_LOST),
    *(Rule.IDENTICAL_REVISIONS, Rule.UNUSED_REVISIONS),
)


def audit(
    region_name: str | None, left_out: LeftOut, connection: Mapping[str, Any]
) -> tuple[Verdict, Location]:
    """`connection` is for `Aws`."""
    aws = Aws(region=region_name, **connection)
    where = Location(aws.account, aws.region)  # without credentials, this is the one error
    region = read_region(aws, left_out)
    found = [*callers.findings(region), *capacity.findings(region), *revisions.findings(region)]
    found.sort(key=lambda one: (one.level is Level.NOTE, _WORST_FIRST.index(one.rule), one.address))
    return Verdict(None, found, _once_each(region.gaps), online=True), where


def _once_each(gaps: Iterable[Problem]) -> list[Problem]:
    """AWS names the resource in a denial, so one missing permission has many causes and one remedy."""
    alike = defaultdict(list)
    for gap in gaps:
        alike[gap.remedy or gap.cause].append(gap)
    return [min(found, key=str) for found in alike.values()]
