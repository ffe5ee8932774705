"""Runs every rule."""

from dataclasses import replace

from batchwright.findings.changes import (
    cloudformation,
    deletions,
    environments,
    outcome,
    revisions,
    supports,
    templates,
    updates,
)
from batchwright.findings.changes.callers import Callers
from batchwright.findings.changes.evidence import Evidence
from batchwright.findings.finding import Finding, Level
from batchwright.foreign.cloudformation.unknowns import spoken
from batchwright.foreign.planned import Role, Tool, ToolPlan
from batchwright.kinds.compute_environment.request import RESOURCES
from batchwright.model.live import ORDER
from batchwright.model.masking import redact
from batchwright.model.problems import Problem
from batchwright.model.values import Unknown


def blind_spots(plan: ToolPlan) -> list[Problem]:
    """What the verdict depends on and the file does not show. An unknown old value is a hidden one."""
    needed = {
        Role.ENVIRONMENT: (RESOURCES, any(t.edited or t.deletes for t in plan.of(Role.TEMPLATE))),
        Role.QUEUE: (ORDER, any(e.deletes for e in plan.judged(Role.ENVIRONMENT))),
    }
    gaps = list(dict.fromkeys([*plan.gaps, *(plan.otherwise.gaps if plan.otherwise else ())]))
    if plan.tool is Tool.CLOUDFORMATION and gaps:  # they say why
        return gaps
    remedy = "Check it by hand, or upgrade botocore if it uses a value that AWS has only just added."
    return [
        *plan.gaps,
        *(
            Problem(f"its {field} is a secret or cannot be read", remedy, change.address)
            for role, (field, matters) in needed.items()
            for change in plan.judged(role)
            if change.before and isinstance(change.before.request.get(field), Unknown)
            if matters or (role is Role.ENVIRONMENT and field in change.edited)
        ),
    ]


def judge(plan: ToolPlan, evidence: Evidence) -> list[Finding]:
    """Hazards first, then by address."""
    callers = Callers(plan)
    found = [
        *revisions.findings(plan, callers, evidence),
        *templates.findings(plan, evidence),
        *environments.findings(plan, evidence),
        *deletions.findings(plan, callers, evidence),
        *supports.findings(plan, evidence),
        *updates.findings(plan),
        *outcome.findings(plan, callers, evidence),
    ]
    clashes = list(cloudformation.name_clashes(plan))
    failing = {clash.address for clash in clashes}  # the deploy stops before it deletes those
    found = [*clashes, *(one for one in found if one.address not in failing), *cloudformation.findings(plan)]
    if plan.otherwise:
        found = _with_the_worse(found, judge(plan.otherwise, evidence))
    addresses = {change.address for change in plan.changes}

    def masked(finding: Finding) -> Finding:
        at_risk = [item if item in addresses else redact(item, plan.secrets) for item in finding.at_risk]
        cause, remedy = (redact(spoken(text), plan.secrets) for text in (finding.cause, finding.remedy))
        return replace(finding, cause=cause, remedy=remedy, at_risk=tuple(at_risk))

    return sorted(map(masked, found), key=lambda finding: (finding.level is Level.NOTE, finding.address))


def _with_the_worse(found: list[Finding], otherwise: list[Finding]) -> list[Finding]:
    hazards = {(one.rule, one.address) for one in found if one.level is Level.HAZARD}
    worse = {
        (one.rule, one.address): replace(one, cause=f"If parameters keep their old values: {one.cause}")
        for one in otherwise
        if one.level is Level.HAZARD and (one.rule, one.address) not in hazards
    }
    return [*(one for one in found if (one.rule, one.address) not in worse), *worse.values()]
