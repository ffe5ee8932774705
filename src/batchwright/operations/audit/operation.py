"""Runs every rule of the audit. It only reads."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from batchwright.aws.client import Aws
from batchwright.findings import rules
from batchwright.findings.verdict import Verdict
from batchwright.foreign.planned import Location
from batchwright.model.desired import LeftOut
from batchwright.model.problems import Problem
from batchwright.operations.audit.reading import RegionReader


def audit(
    region_name: str | None, left_out: LeftOut, connection: Mapping[str, Any]
) -> tuple[Verdict, Location]:
    """`connection` is for `Aws`."""
    aws = Aws(region=region_name, **connection)
    where = Location(aws.account, aws.region)  # without credentials, this is the one error
    region = RegionReader(aws).read(left_out)
    return Verdict(None, rules.of(region), _once_each(region.gaps), online=True), where


def _once_each(gaps: Iterable[Problem]) -> list[Problem]:
    """AWS names the resource in a denial, so one missing permission has many causes and one remedy."""
    alike = defaultdict(list)
    for gap in gaps:
        alike[gap.remedy or gap.cause].append(gap)
    return [min(found, key=str) for found in alike.values()]
