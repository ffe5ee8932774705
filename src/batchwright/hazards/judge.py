"""Runs every rule."""

from dataclasses import replace

from batchwright.hazards import deletions, environments, revisions, templates
from batchwright.hazards.callers import Callers
from batchwright.hazards.evidence import Evidence
from batchwright.hazards.findings import Finding, Level
from batchwright.hazards.planned import ToolPlan
from batchwright.resources.masking import redact


def judge(plan: ToolPlan, evidence: Evidence) -> list[Finding]:
    """Hazards first, then by address."""
    callers = Callers(plan)
    found = [
        *revisions.findings(plan, callers, evidence),
        *templates.findings(plan, evidence),
        *environments.findings(plan, evidence),
        *deletions.findings(plan, callers, evidence),
    ]
    addresses = {change.address for change in plan.changes}

    def masked(finding: Finding) -> Finding:
        at_risk = [item if item in addresses else redact(item, plan.secrets) for item in finding.at_risk]
        return replace(finding, cause=redact(finding.cause, plan.secrets), at_risk=tuple(at_risk))

    return sorted(map(masked, found), key=lambda finding: (finding.level is Level.NOTE, finding.address))
