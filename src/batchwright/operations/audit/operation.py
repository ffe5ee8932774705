"""Runs every rule of the audit. It only reads."""

from collections import defaultdict
from collections.abc import Iterable

from batchwright.aws.client import Aws
from batchwright.findings import rules
from batchwright.findings.verdict import Verdict
from batchwright.model.desired import LeftOut
from batchwright.model.problems import Problem
from batchwright.operations.audit.reading import RegionReader


def audit(aws: Aws, left_out: LeftOut) -> Verdict:
    account = aws.account  # without credentials, this is the one error
    region = RegionReader(aws).read(left_out)
    return Verdict(None, rules.of(region), _once_each(region.gaps), True, account, aws.region)


def _once_each(gaps: Iterable[Problem]) -> list[Problem]:
    """AWS names the resource in a denial, so one missing permission has many causes and one remedy."""
    alike = defaultdict(list)
    for gap in gaps:
        alike[gap.remedy or gap.cause].append(gap)
    return [min(found, key=str) for found in alike.values()]
