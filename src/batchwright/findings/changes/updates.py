"""Updates that AWS refuses, so that the deploy fails half-way (CE18, CF7, ER9, JQ6)."""

from collections.abc import Iterator

from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule
from batchwright.foreign.planned import PlannedChange, Role, Tool, ToolAction, ToolPlan
from batchwright.kinds.compute_environment.request import RESOURCES, Impact, comparable, impact
from batchwright.kinds.job_queue.request import why_its_policy_cannot_change
from batchwright.model.compare import differences
from batchwright.model.values import is_known


def findings(plan: ToolPlan) -> Iterator[Finding]:
    for change in (*plan.judged(Role.ENVIRONMENT), *plan.judged(Role.QUEUE)):
        for cause, remedy in _refusals(plan, change):
            yield Finding(Level.HAZARD, Rule.UPDATE_REFUSED, change.address, cause, remedy.spelled(plan))


def _refusals(plan: ToolPlan, change: PlannedChange) -> Iterator[tuple[str, Remedy]]:
    if change.action is not ToolAction.UPDATE or change.before is None or change.after is None:
        return
    if change.role is Role.QUEUE:
        if why := why_its_policy_cannot_change(change.before.request, change.after.request):
            yield f"{why}. The deploy fails.", Remedy.NEW_QUEUE
        return
    if reasons := why_not_in_place(plan, change):
        cause = f"It is updated in place, which AWS refuses: {reasons[0]}."
        yield f"{cause} The deploy fails.", Remedy.REPLACE_SAFELY
    now, wanted = (side.attributes.get("desiredVcpus") for side in (change.before, change.after))
    if isinstance(now, int) and isinstance(wanted, int) and wanted < now and RESOURCES in change.edited:
        cause = f"Batch has scaled {change.old_name} to {now} vCPUs, and this sets it back to {wanted}."
        yield f"{cause} AWS refuses that, so the apply fails.", Remedy.OMIT_DESIRED


def why_not_in_place(plan: ToolPlan, environment: PlannedChange) -> list[str]:
    """Terraform and Pulumi replace what AWS cannot update, so under them only the role can be refused."""
    if environment.action is not ToolAction.UPDATE or environment.before is None or environment.after is None:
        return []
    before, after = comparable(environment.before.request, environment.after.request)
    fields = {"serviceRole"} & environment.edited if is_known(after.get("serviceRole")) else set()
    if plan.tool is Tool.CLOUDFORMATION and is_known([before, after]):
        fields.add(RESOURCES)
    found = (item for item in differences(before, after) if item.path.startswith(tuple(fields)))
    level, reasons = impact(before, after, found)
    return reasons if level is Impact.REPLACEMENT else []
