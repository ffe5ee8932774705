"""A schedule changes in place, in one write that neither repeats a firing nor moves a beat (EB4, EB8)."""

from dataclasses import replace
from datetime import datetime, timedelta

from batchwright.kinds import triggers
from batchwright.kinds.schedule import groups, handover, removal
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import group_of
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Next, On, Planned, Refused, Step, Task, Wait
from batchwright.model.timetable import Timetable
from batchwright.model.values import Kind
from batchwright.model.words import listed

_TIME_FOR_A_WRITE = timedelta(seconds=10)


def deployed(context: Context, resource: Resource) -> Live | None:
    """An update by hand may drop the signature. If its work is still the file's, it is still ours."""
    name, group = groups.of_the_stack(context)
    for live in context.observed.named(Kind.SCHEDULE, resource.name):
        if live.owner == context.stack.name:
            return live
        if group and group.owner and group_of(live) == name and _has_its_work(context, resource, live):
            return replace(live, tags=group.tags)
    return None


def _has_its_work(context: Context, resource: Resource, live: Live) -> bool:
    wanted = triggers.in_full(context, resource).request
    return handover.duty(context, wanted)[0] == handover.duty_of(context, live)[0]


def plan(context: Context, resource: Resource) -> Planned:
    name, group = groups.of_the_stack(context)
    namesakes = context.observed.named(Kind.SCHEDULE, resource.name)
    live = deployed(context, resource) or next((one for one in namesakes if group_of(one) == name), None)
    if group and group.owner is None:
        groups.require_adoptable(context, group)
    if live:
        ownership.require_ours(context, live)
    twin = _twin(context, resource, live)
    giver = twin if twin and not live else handover.givers(context).get(resource.address)
    times = Timetable.of(resource.request)
    if (before := giver or live) and not times.start:
        times = replace(times, beat=Timetable.of(before.data).beat)
    attributes = {"name": resource.name, "arn": context.arn(Kind.SCHEDULE, f"{name}/{resource.name}")}
    if times.next_after(context.now) is None:
        return replace(_spent(context, resource, times, live), attributes=attributes)
    if live:
        planned = _update(context, resource, times, live, group, giver, twin)
    else:
        write = _write(context, resource, times, None, name, giver)
        planned = changes.creation(context, resource, groups.until_ours(context, resource) or write)
    if planned.task and (going := twin or giver):
        reason = f"it takes over from {group_of(going)}/{going.name}, which starts the same work"
        copy = [Difference("a copy in the group", group_of(twin), None)] if twin else []
        change = planned.task.change
        change = replace(change, reasons=(*change.reasons, reason), differences=(*change.differences, *copy))
        planned = replace(planned, task=replace(planned.task, change=change))
    return replace(planned, attributes={**attributes, **({"arn": live.arn} if live else {})}, decision=giver)


def _twin(context: Context, resource: Resource, ours: Live | None) -> Live | None:
    """Each group has names of its own, so a namesake is the same schedule only if it does just the same."""
    wanted, twins = handover.duty(context, triggers.in_full(context, resource).request), []
    for live in context.observed.named(Kind.SCHEDULE, resource.name):
        if ours and live.arn == ours.arn:
            continue
        held, theirs = (
            handover.duty_of(context, live),
            f"The group {group_of(live)} has a schedule of this name",
        )
        if held == wanted and (ours is None or context.owns(live)):
            ownership.require_ours(context, live)
            twins.append(live)
        elif held == wanted and handover.will_fire(context, live.data):
            remedy = "" if live.owner else "With --adopt, that one is deleted."
            context.warn(resource.address, f"{theirs} that does just the same, so both fire", remedy)
        elif ours is None and (held[0] == wanted[0] or context.owns(live)):
            other = "the same work at other times" if held[0] == wanted[0] else "other work"
            context.warn(resource.address, f"{theirs} that starts {other}", "That one is left as it is.")
    if twins[1:]:
        cause = (
            f"Several groups have a schedule just like it, of the same name: {listed(map(group_of, twins))}"
        )
        raise Refused(cause, "It can take the place of only one: give this one another name.")
    return next(iter(twins), None)


def _spent(context: Context, resource: Resource, times: Timetable, live: Live | None) -> Planned:
    """AWS would refuse to write it, or run a one-time job again (EB12). So it can only be deleted."""
    if live and handover.will_fire(context, live.data):
        change = changes.describe(
            resource, live, Action.DELETE, ["deleted: the file gives it no more firings"]
        )
        upcoming = handover.heir(context, live) or removal.until_delivered(context, times)
        return Planned(Task.of(resource.address, change, upcoming or removal.stop(context, live)), {})
    if not live or Timetable.of(live.data).pattern != times.pattern:
        remedy = "Give it a time to come, or take it out of the file."
        context.warn(resource.address, "It has no firing left, so it is not deployed", remedy)
    return changes.in_place(context, resource, live) if live else Planned(None, {})


def _update(
    context: Context,
    resource: Resource,
    times: Timetable,
    live: Live,
    group: Live | None,
    giver: Live | None,
    twin: Live | None,
) -> Planned:
    held, wanted = schedule.request_of(live), resource.request
    # A start date that is past counts only for the firing that it leads to.
    if Timetable.of(live.data).pattern != times.pattern or _next_due(context, live) == times.next_after(
        context.now
    ):
        is_to_come = times.start is not None and times.start > context.now
        held, wanted = (side if is_to_come else {**side, "StartDate": None} for side in (held, wanted))
    else:
        wanted = {**wanted, "StartDate": None, **schedule.timed(times, context.now)}
    is_first_look = read_back.is_first_look(context, live)
    compared = changes.compare(schedule, held, wanted)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    is_unsigned = not (group and groups.is_a_stack_s(group, live.data))
    upcoming: Next = compared.wait or []
    if not upcoming and (compared.found or is_unsigned or giver):
        upcoming = _write(context, resource, times, live, group_of(live), giver)
        if isinstance(upcoming, list):
            upcoming[0] = read_back.aimed(context, live, upcoming[0], compared.found)
    elif not upcoming and twin:
        upcoming = removal.stop(context, twin)
    steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    reasons = ["signed: it lacks the stack's signature in its description"] if is_unsigned else []
    planned = changes.in_place(
        context, resource, live, compared.found, steps, wait, reasons, echoes=compared.echoes
    )
    begins = handover.will_fire(context, resource.request) and not handover.will_fire(context, live.data)
    return replace(planned, is_ready=not (planned.task and (begins or giver)))


def _next_due(context: Context, live: Live) -> datetime | None:
    return Timetable.of(live.data).next_after(context.now)


def _write(
    context: Context, resource: Resource, times: Timetable, live: Live | None, group: str, giver: Live | None
) -> Next:
    """The write, and what stops the `giver`. Neither may come so near a firing that it could pass it."""
    verb, operation = ("update", "UpdateSchedule") if live else ("create", "CreateSchedule")
    step = Step(
        f"{verb} {resource.name}", operation, schedule.to_send({**resource.request, "GroupName": group})
    )
    dues = [_next_due(context, one) for one in (live, giver) if one and triggers.is_enabled(one.data)]
    wait = handover.until_quiet(context, resource, times, giver) if giver else None
    if wait := wait or (handover.heir(context, live) if live else None):
        return wait
    due = min(filter(None, [*dues, times.next_after(context.now) if giver else None]), default=None)
    if due and not giver and due <= context.now + _TIME_FOR_A_WRITE:
        return Wait(On.AWS, f"{resource.name} is about to fire")
    margin = (handover.QUIET_FOR if giver else _TIME_FOR_A_WRITE) / 2
    step = replace(step, timed=schedule.timed(times, context.now), send_by=due and due - margin)
    return [step, *(removal.stop(context, giver) if giver else ())]
