"""Holds the region that a plan would leave to the rules of any region."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from batchwright.findings import rules
from batchwright.findings.changes.callers import SOURCES, Callers
from batchwright.findings.changes.evidence import Evidence, Topic
from batchwright.findings.finding import Finding
from batchwright.findings.stacks import to_be
from batchwright.foreign.planned import Location, PlannedChange, Role, Side, ToolAction, ToolPlan
from batchwright.foreign.sides import BATCH_KINDS
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.model.desired import Source
from batchwright.model.mentions import Mentions
from batchwright.model.observed import STANDING_CALLERS, Holder, Scan
from batchwright.model.values import Json
from batchwright.region.capacity import Capacity
from batchwright.region.region import SOME_REVISION, Region, Revision


def findings(plan: ToolPlan, callers: Callers, evidence: Evidence) -> Iterator[Finding]:
    by_home, places = defaultdict(list), {change.location for change in plan.changes}
    homes = {place: _home(place, places) for place in places}
    for caller in callers.all:
        by_home[homes[caller.change.location]].append(caller)
    for home, members in by_home.items():
        changes = [member.change for member in members]
        outside = _outside(changes, home, callers, evidence)
        before = _with(outside, [(one.change, one.change.before, one.before) for one in members])
        after = _with(outside, [(one.change, one.change.after, one.after) for one in members])
        addresses: dict[tuple[object, str], str] = {
            **{(BATCH_KINDS.get(one.role), one.new_name or one.address): one.address for one in changes},
            **{(SOURCES.get(one.role), one.address): one.address for one in changes},
        }
        for one in rules.new_in(after, rules.of(before)):
            address = addresses.get(one.subject[:2], one.address)
            yield replace(one, address=address, cause=f"After this plan: {one.cause}")


def _home(place: Location, places: Collection[Location]) -> Location:
    """A new resource has no ARN to locate it. If all the others are in one place, it is put there too."""
    parts = (set(part) - {None} for part in zip(*filter(place.may_be, places), strict=True))
    return Location(*(part.pop() if len(part) == 1 else None for part in parts))


def _outside(
    changes: Sequence[PlannedChange], home: Location, callers: Callers, evidence: Evidence
) -> Region:
    """What the plan does not manage. It is read only if the plan disables something."""
    managed = {(BATCH_KINDS.get(change.role), change.old_name) for change in changes}
    for change in filter(_disables, changes):
        asked = (*STANDING_CALLERS, Source.EXECUTIONS) if change.role is Role.QUEUE else (Topic.FLEET,)
        if seen := evidence.look(change, *asked):
            environments, queues = (
                [live for live in found.values() if (live.kind, live.name) not in managed]
                for found in (seen.capacity.environments, seen.capacity.queues)
            )
            others = callers.outside(seen.scan.holders, callers.all, change)
            scan = Scan(seen.placed.jobs if seen.placed else (), others)
            return Region(seen.account, seen.name, Capacity(environments, queues), scan)
    return Region(*home, Capacity((), ()), Scan())


def _disables(change: PlannedChange) -> bool:
    states = [side and side.request.get("state") for side in (change.before, change.after)]
    is_capacity = change.role in (Role.QUEUE, Role.ENVIRONMENT)
    return is_capacity and change.action is ToolAction.UPDATE and states[0] != states[1] == "DISABLED"


def _with(outside: Region, members: Sequence[tuple[PlannedChange, Side | None, Mentions]]) -> Region:
    sides = defaultdict[Role, list[tuple[PlannedChange, Side]]](list)
    for change, side, _ in members:
        sides[change.role] += [(change, side)] if side else []
    rules_off = {side.name for _, side in sides[Role.RULE] if _is_off(side)}
    holders = list(outside.scan.holders)
    for change, side, mentions in members:
        if side and change.role in SOURCES:
            is_off = _is_off(side) or str(side.attributes.get("rule")) in rules_off
            holders.append(Holder(SOURCES[change.role], change.address, mentions, is_paused=is_off))
    environments, queues = (
        [to_be(BATCH_KINDS[role], side.name or change.address, side.request) for change, side in sides[role]]
        for role in (Role.ENVIRONMENT, Role.QUEUE)
    )
    revisions = {side.name: [_revision(side)] for _, side in sides[Role.JOB_DEFINITION] if side.name}
    named = {
        key: (change, side)
        for change, side in sides[Role.TEMPLATE]
        for key in (side.name, side.attributes.get("id"))
        if isinstance(key, str)
    }
    uses = ((template_in(use), version_in(use)) for live in environments for use in template_uses(live.data))
    templates = {
        (key, number): _content(*named[key], number) if key in named else None for key, number in uses
    }
    capacity = Capacity(
        [*outside.capacity.environments.values(), *environments], [*outside.capacity.queues.values(), *queues]
    )
    scan = Scan(outside.scan.jobs, holders)
    return replace(outside, capacity=capacity, scan=scan, revisions=revisions, templates=templates)


def _content(template: PlannedChange, side: Side, version: str) -> Json | None:
    """A plan shows only the latest version and the next, and an older one may hold anything."""
    latest = template.old_attribute("latestVersion")
    if template.before and isinstance(latest, int) and version.isdecimal() and int(version) <= latest:
        return template.before.request if int(version) == latest else None
    return side.request


def _revision(definition: Side) -> Revision:
    number = definition.attributes.get("revision")
    return Revision.of(definition.request)._replace(
        number=number if isinstance(number, int) else SOME_REVISION
    )


def _is_off(trigger: Side) -> bool:
    """A trigger whose state is not known counts as off, because any fault of it would be a guess."""
    states = (value for key, value in trigger.request.items() if key.lower() in ("state", "desiredstate"))
    return any(state and not str(state).startswith(("ENABLED", "RUNNING")) for state in states)
