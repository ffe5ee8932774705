"""What can go wrong only under CloudFormation (CF7, CF9, CF11, CF15)."""

from collections.abc import Iterator

from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import Export, Role, Tool, ToolPlan
from batchwright.model.words import listed

_UNIQUE_BY_NAME = (Role.ENVIRONMENT, Role.QUEUE, Role.MACHINE, Role.TEMPLATE)


def name_clashes(plan: ToolPlan) -> Iterator[Finding]:
    """CloudFormation always creates before it deletes, so a name that stays in use fails it (CF9)."""
    for role in _UNIQUE_BY_NAME if plan.tool is Tool.CLOUDFORMATION else ():
        created = {change.new_name: change for change in plan.of(role) if change.creates}
        for change in plan.of(role):
            successor = created.get(change.old_name) if change.old_name else None
            if successor and successor.location.may_be(change.location):
                is_itself = successor.declaration == change.declaration
                new = "Its replacement" if is_itself else successor.address
                cause = (
                    f"{new} is created while it still exists, "
                    f"under the same name, {change.old_name}. The deploy fails, and is rolled back."
                )
                remedy = (Remedy.RENAME if is_itself else Remedy.MOVE).spelled(plan, successor)
                yield Finding(Level.HAZARD, Rule.NAME_CLASH, change.address, cause, remedy)


def findings(plan: ToolPlan) -> Iterator[Finding]:
    for change in (change for change in plan.changes if change.may_be_replaced):
        is_queue = change.role is Role.QUEUE
        cause = "Its tags change. That is now done in place, but CloudFormation has " + (
            "replaced queues for it, ending their jobs." if is_queue else "documented it as a replacement."
        )
        rule = Rule.QUEUE_DELETED if is_queue else Rule.REVISION_DEREGISTERED
        if is_queue or not change.edited:  # else a revision is registered anyway
            yield Finding(Level.NOTE, rule, change.address, cause, Remedy.ASK_CHANGE_SET.spelled(plan))
    for change in (change for change in plan.changes if change.may_stick):
        cause = "ReplaceComputeEnvironment changes together with its resources, so a rollback can get stuck."
        yield Finding(
            Level.NOTE, Rule.UPDATE_REFUSED, change.address, cause, Remedy.SWITCH_ALONE.spelled(plan)
        )
    for export in plan.exports:
        level = hazard_if(export.changes and export.importers != [])
        at_risk = [f"stack {name}" for name in export.importers or ()]
        remedy = Remedy.EXPORT_NAME.spelled(plan)
        yield Finding(level, Rule.EXPORTED_REVISION, export.address, _cause(export), remedy, at_risk)


def _cause(export: Export) -> str:
    if not export.changes or export.importers == []:
        return "It exports a revision's ARN. Once a stack imports that, the definition can no longer change."
    who = f"{listed(export.importers)} imports it" if export.importers else "any stack imports it"
    return f"This changes or removes an exported revision's ARN. CloudFormation refuses that while {who}."
