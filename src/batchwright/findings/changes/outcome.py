"""Holds the region that a plan would leave to the rules of any region."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from batchwright.findings import rules
from batchwright.findings.changes.callers import SOURCES, Callers
from batchwright.findings.changes.evidence import Evidence
from batchwright.findings.finding import Finding
from batchwright.findings.stacks import to_be
from batchwright.foreign.planned import PlannedChange, Role, Side, ToolAction, ToolPlan
from batchwright.foreign.sides import BATCH_KINDS
from batchwright.kinds.compute_environment.request import template_in, template_uses, version_in
from batchwright.model.desired import Source
from batchwright.model.mentions import Mentions
from batchwright.model.observed import STANDING_CALLERS, Holder, Scan
from batchwright.model.submissions import submissions
from batchwright.model.values import values_under
from batchwright.region.capacity import Capacity
from batchwright.region.region import SOME_REVISION, Region, Revision


def findings(plan: ToolPlan, callers: Callers, evidence: Evidence) -> Iterator[Finding]:
    by_region = defaultdict(list)
    for change in plan.changes:
        by_region[change.location.region or plan.region].append(change)
    for name, changes in by_region.items():
        outside = _outside(changes, name, callers, evidence)
        before = _with(outside, changes, lambda change: change.before)
        addresses: dict[tuple[object, str], str] = {
            **{(BATCH_KINDS.get(one.role), one.new_name or one.address): one.address for one in changes},
            **{(SOURCES.get(one.role), one.address): one.address for one in changes},
        }
        for one in rules.new_in(_with(outside, changes, lambda change: change.after), before):
            address = addresses.get(one.subject[:2], one.address)
            yield replace(one, address=address, cause=f"After this plan: {one.cause}")


def _outside(
    changes: Sequence[PlannedChange], name: str | None, callers: Callers, evidence: Evidence
) -> Region:
    """What the plan does not manage. It is read only if the plan disables something."""
    for change in filter(_disables, changes):
        sources = {*STANDING_CALLERS, Source.EXECUTIONS} if change.role is Role.QUEUE else set()
        if seen := evidence.look(change, sources, fleet=change.role is Role.ENVIRONMENT):
            others = callers.outside(seen.scan.holders, callers.all, change)
            return Region(seen.account, seen.name, seen.capacity, Scan(holders=others))
    account = next((change.location.account for change in changes if change.location.account), None)
    return Region(account, name, Capacity((), ()), Scan())


def _disables(change: PlannedChange) -> bool:
    states = [side and side.request.get("state") for side in (change.before, change.after)]
    is_capacity = change.role in (Role.QUEUE, Role.ENVIRONMENT)
    return is_capacity and change.action is ToolAction.UPDATE and states[0] != states[1] == "DISABLED"


def _with(
    outside: Region, changes: Sequence[PlannedChange], side_of: Callable[[PlannedChange], Side | None]
) -> Region:
    sides = defaultdict[Role, list[tuple[PlannedChange, Side]]](list)
    for change in changes:
        if side := side_of(change):
            sides[change.role].append((change, side))
    environments, queues = (
        [to_be(BATCH_KINDS[role], side.name or change.address, side.request) for change, side in sides[role]]
        for role in (Role.ENVIRONMENT, Role.QUEUE)
    )
    planned = [
        Holder(
            source, change.address, Mentions(submissions=submissions(side.request)), is_paused=_is_off(side)
        )
        for role, source in SOURCES.items()
        for change, side in sides[role]
    ]
    revisions = {side.name or "": [_revision(side)] for _, side in sides[Role.JOB_DEFINITION]}
    named = (
        (key, side) for _, side in sides[Role.TEMPLATE] for key in (side.name, side.attributes.get("id"))
    )
    contents = {key: side.request for key, side in named if isinstance(key, str)}
    uses = (use for live in environments for use in template_uses(live.data))
    capacity = Capacity(
        [*outside.capacity.environments.values(), *environments], [*outside.capacity.queues.values(), *queues]
    )
    templates = {(template_in(use), version_in(use)): contents.get(template_in(use)) for use in uses}
    scan = Scan(holders=[*outside.scan.holders, *planned])
    return replace(outside, capacity=capacity, scan=scan, revisions=revisions, templates=templates)


def _revision(definition: Side) -> Revision:
    number = definition.attributes.get("revision")
    return Revision.of(definition.request)._replace(
        number=number if isinstance(number, int) else SOME_REVISION
    )


def _is_off(trigger: Side) -> bool:
    return "DISABLED" in values_under(dict(trigger.attributes), "state")
