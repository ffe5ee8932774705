"""Runs every rule of a region."""

from batchwright.findings import callers, capacity, instances, revisions, submissions
from batchwright.findings.finding import Finding, Level, Rule
from batchwright.region.region import Region

_FAMILIES = (callers, submissions, capacity, instances, revisions)
_WORST_FIRST = list(Rule)


def of(region: Region) -> list[Finding]:
    """Reports each fault once, even where several targets of one EventBridge rule have it."""
    found: dict[object, Finding] = {}
    for one in (finding for family in _FAMILIES for finding in family.findings(region)):
        found.setdefault((_fault(one), one.level), one)
    return sorted(
        found.values(), key=lambda one: (one.level is Level.NOTE, _WORST_FIRST.index(one.rule), one.address)
    )


def new_in(after: Region, earlier: list[Finding]) -> list[Finding]:
    """Leaves out what was as bad already. A note that has become a hazard is new."""
    known = {(_fault(one), level) for one in earlier for level in (one.level, Level.NOTE)}
    return [one for one in of(after) if (_fault(one), one.level) not in known]


def _fault(finding: Finding) -> tuple[Rule, str, str]:
    return finding.rule, finding.address, finding.cause
