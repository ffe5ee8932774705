"""Runs every rule of a region."""

from batchwright.findings import callers, capacity, instances, revisions, submissions
from batchwright.findings.finding import Finding, Level, Rule
from batchwright.region.region import Region

_FAMILIES = (callers, submissions, capacity, instances, revisions)
_WORST_FIRST = list(Rule)


def of(region: Region) -> list[Finding]:
    found = [finding for family in _FAMILIES for finding in family.findings(region)]
    return sorted(found, key=lambda one: (one.level is Level.NOTE, _WORST_FIRST.index(one.rule), one.address))


def new_in(after: Region, *before: Region) -> list[Finding]:
    """Less what was already wrong."""
    known = {(one.rule, one.address, one.cause) for region in before for one in of(region)}
    return [one for one in of(after) if (one.rule, one.address, one.cause) not in known]
