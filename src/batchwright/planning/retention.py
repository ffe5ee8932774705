"""Deregistering cannot be undone (JD4), so a revision is marked, left for the grace period, then swept."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from batchwright.planning import ownership
from batchwright.planning.context import EXPRESS_LIFETIME, LAG, Context
from batchwright.planning.holders import HolderIndex, definition_holder
from batchwright.planning.job_definitions import our_revisions
from batchwright.planning.observed import Holder, Need
from batchwright.planning.tasks import Change, On, Step, Task, Wait
from batchwright.planning.words import holders_text
from batchwright.resources import tags
from batchwright.resources.desired import Retention, Source
from batchwright.resources.durations import format_duration
from batchwright.resources.live import Live
from batchwright.resources.mentions import mentions
from batchwright.resources.problems import Problem
from batchwright.resources.values import Address, Json, Kind, map_leaves


def plan(context: Context, machines: Mapping[Address, Json]) -> Iterator[Task]:
    """`machines` are the stack's own state machines, as they will be."""
    index: HolderIndex | None = None
    for name in sorted(context.observed.resources.get(Kind.JOB_DEFINITION, ())):
        ours = our_revisions(context, name)
        retention = _retention(context, ours[0]) if ours else None
        if retention is None or not context.in_scope(address := context.address_of(ours[0])):
            continue
        keep = _how_many_stay(context, address, ours, retention)
        for live in ours[:keep]:
            if tags.RETIRE in live.tags and not (live is ours[0] and address in context.changing):
                yield _unmark(context, live, "it is one of the newest again")
        for live in reversed(ours[keep:]):
            scan = context.scan(Need.HOLDERS)
            index = index or HolderIndex(scan, _holders(context, machines))
            # Once a new revision is registered, callers by name no longer get this one.
            if holders := index.holding(name, live.revision, live is ours[0] and not context.in_file(live)):
                yield _unmark(context, live, holders_text(holders))
            elif scan.gaps:
                context.warnings.extend(
                    Problem(f"No revision is retired: {g.cause}", g.remedy) for g in scan.gaps
                )
                yield _task(context, live, "keep", "stays active: the scan for what needs it is incomplete")
            else:
                yield _retire(context, live, retention, index)


def _retention(context: Context, newest: Live) -> Retention | None:
    if context.options.has_retention:
        return context.stack.retention
    return tags.read_retention(newest.tags.get(tags.RETENTION))


def _how_many_stay(context: Context, address: Address, ours: list[Live], retention: Retention) -> int:
    if context.is_leaving(ours[0]):
        return 0
    if retention.keep is None:
        return len(ours)
    is_revised = address in context.changing and "revision" not in context.attributes.get(address, {})
    return retention.keep - is_revised


def _holders(context: Context, machines: Mapping[Address, Json]) -> list[Holder]:
    """A machine that this plan repoints or deletes holds what it will name, not what it names now."""
    ours = [live for live in context.observed.all(Kind.STATE_MACHINE) if context.owns(live)]
    replaced = {live.name for live in ours if context.address_of(live) in context.changing}
    found = [
        holder
        for holder in context.scan(Need.HOLDERS).holders
        if holder.source is not Source.STATE_MACHINES or holder.machine not in replaced
    ]
    if not context.options.force:
        found += map(definition_holder, context.observed.all(Kind.JOB_DEFINITION))
    for request in machines.values():
        named = mentions(map_leaves(request["definition"], str))
        found.append(
            Holder(Source.STATE_MACHINES, request["name"], named, express=request.get("type") == "EXPRESS")
        )
    return found


def _retire(context: Context, live: Live, retention: Retention, index: HolderIndex) -> Task:
    label = ownership.label(live)
    is_leaving = context.is_leaving(live) and not context.options.destroy
    may_be_express = index.express_may_submit(live.name, is_leaving)
    grace = max(retention.grace, EXPRESS_LIFETIME) if may_be_express else retention.grace
    marked_at = live.retired_at or context.now
    left = marked_at + grace - context.now
    delaying = index.computing_since_before(marked_at)
    is_due = left <= LAG and not delaying
    wait = context.second_look(f"nothing needs {label}") if is_due else None
    if delaying:
        outlook = f"stays active until {holders_text(delaying)} that compute their job definition are over"
    else:
        outlook = (
            "is deregistered: nothing needs it"
            if is_due
            else f"is unused, and goes in {format_duration(left)}"
        )

    if live.retired_at is None:
        steps = ownership.tag(live, {tags.RETIRE: tags.write_time(context.now)}, f"mark {label} as unused")
        return _task(context, live, "deregister" if is_due else "mark", outlook, steps)
    if not is_due:
        return _task(context, live, "keep", outlook)
    if wait or (left > timedelta() and not context.options.force):
        return _task(
            context, live, "deregister", outlook, wait=wait or Wait(On.AWS, "its grace period is ending")
        )
    step = Step(f"deregister {label}", "DeregisterJobDefinition", {"jobDefinition": live.arn})
    return _task(context, live, "deregister", outlook, [step])


def _unmark(context: Context, live: Live, why: str) -> Task:
    marks = [tags.RETIRE] if tags.RETIRE in live.tags else []
    steps = ownership.untag(live, marks, f"clear the mark on {ownership.label(live)}")
    return _task(context, live, "unmark" if steps else "keep", f"stays active: {why}", steps)


def _task(
    context: Context,
    live: Live,
    action: str,
    outlook: str,
    steps: list[Step] | None = None,
    wait: Wait | None = None,
) -> Task:
    address, label = context.address_of(live), ownership.label(live)
    return Task(
        address, Change(str(address), action, (f"{label} {outlook}",)), steps or (), wait, subject=label
    )
