"""A schedule changes in place, in one write that neither repeats a firing nor moves a beat (EB4, EB8)."""

from dataclasses import replace
from datetime import datetime, timedelta

from batchwright.kinds import moves, triggers
from batchwright.kinds.schedule import groups, handover, removal
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import group_of, label
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Comparison, Next, Planned, Refused, Step, Task
from batchwright.model.timetable import Timetable
from batchwright.model.values import Kind
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed

_TIME_FOR_A_WRITE = timedelta(seconds=10)


def deployed(context: Context, resource: Resource) -> Live | None:
    """An update by hand may drop the signature. If its work is still the file's, it is still ours."""
    name, group = groups.of_the_stack(context)
    for live in context.observed.named(Kind.SCHEDULE, resource.name):
        if live.owner == context.stack.name:
            return live
        if group and group.owner and group_of(live) == name:
            wanted = moves.duty(context, triggers.in_full(context, resource).request)
            if wanted.work == moves.duty_of(context, live).work:
                return replace(live, tags=group.tags)
    return None


def plan(context: Context, resource: Resource) -> Planned:
    name, group = groups.of_the_stack(context)
    namesakes = context.observed.named(Kind.SCHEDULE, resource.name)
    live = deployed(context, resource) or next((one for one in namesakes if group_of(one) == name), None)
    if group and group.owner is None:
        groups.require_adoptable(context, group)
    if live:
        ownership.require_ours(context, live)
    groups.require_room_for_secrets(context, resource)
    if not live:
        resource = _like_its_predecessor(context, resource)
    times = Timetable.of(resource.request)
    twin = _twin(context, resource, live) if times.next_after(context.now) else None
    giver = twin if twin and not live else handover.giver_of(context, resource.address)
    if (before := giver or live) and not times.start:
        times = times._replace(beat=Timetable.of(before.data).beat)
    attributes = {"name": resource.name, "arn": context.arn(Kind.SCHEDULE, f"{name}/{resource.name}")}
    if times.next_after(context.now) is None:
        return _spent(context, resource, times, live, giver)._replace(attributes=attributes)
    if live:
        planned = _update(context, resource, times, live, giver, twin)
    else:
        write = _write(context, resource, times, None, giver)
        planned = changes.creation(context, resource, groups.until_ours(context, resource) or write)
    if planned.task and (going := twin or giver):
        change = planned.task.change
        if twin and not live:  # it is made anew in the stack's group, and shown as what happens to the twin
            found = _compare(context, resource, times, twin).found
            change = changes.describe(resource, twin, Action.UPDATE if found else Action.ADOPT, [], found)
        reason = f"it takes over from {label(going)}, which starts the same work"
        change = replace(change, reasons=(*change.reasons, reason))
        planned = planned._replace(task=planned.task._replace(change=change))
    return planned._replace(attributes={**attributes, **({"arn": live.arn} if live else {})})


def _like_its_predecessor(context: Context, resource: Resource) -> Resource:
    """For a new schedule, which may be the new name of one that people have edited or paused."""
    wanted = moves.duty(context, triggers.in_full(context, resource).request)
    for live in groups.members(context):
        if context.in_file(live) or moves.duty_of(context, live) != wanted:
            continue
        if not live.owner and moves.will_fire(context, live.data):
            cause = f"{label(live)} lacks the stack's signature and does just the same, so both would fire"
            raise Refused(cause, f"If that is this schedule, give this one `name: {live.name}`.")
        is_paused = live.owner and not triggers.is_enabled(live.data) and not live.is_superseded
        if is_paused and ("State",) in resource.lifecycle.ignore:
            return replace(resource, request={**resource.request, "State": "DISABLED"})
    return resource


def _twin(context: Context, resource: Resource, ours: Live | None) -> Live | None:
    """Each group has names of its own, so a namesake is the same schedule only if it does just the same."""
    wanted, twins = moves.duty(context, triggers.in_full(context, resource).request), []
    for live in context.observed.named(Kind.SCHEDULE, resource.name):
        if ours and live.arn == ours.arn:
            continue
        held, theirs = moves.duty_of(context, live), f"{label(live)} has the same name"
        if held == wanted and (ours is None or context.owns(live)):
            ownership.require_ours(context, live)
            twins.append(live)
        elif held == wanted and moves.will_fire(context, live.data):
            remedy = "" if live.owner else "With --adopt, that one is deleted."
            context.warn(resource.address, f"{theirs} and does just the same, so both fire", remedy)
        elif ours is None and (held.work == wanted.work or context.owns(live)):
            other = "the same work at other times" if held.work == wanted.work else "other work"
            context.warn(resource.address, f"{theirs} and starts {other}", "That one is left as it is.")
    if twins[1:]:
        remedy = "It can take the place of only one: give this one another name."
        raise Refused(f"Several schedules are just like it: {listed(map(label, twins))}", remedy)
    return next(iter(twins), None)


def _spent(
    context: Context, resource: Resource, times: Timetable, live: Live | None, giver: Live | None
) -> Planned:
    """AWS would refuse to write it, or run a one-time job again (EB12). So it can only be deleted."""
    is_firing = live is not None and moves.will_fire(context, live.data)
    if (giver or is_firing) and moves.will_fire(context, resource.request):
        cause = "It has no firing left before its endDate, but if it were made anew it would fire at once"
        raise Refused(cause, "Take it out of the file, or give it an endDate that is past.")
    if live and is_firing:
        change = changes.describe(resource, live, Action.DELETE, ["deleted: it has no more firings"])
        upcoming = moves.until_its_heir_has_it(context, live) or removal.until_delivered(context, times)
        return Planned(Task.of(resource.address, change, upcoming or removal.stop(context, live)), {})
    is_enabled_too_late = live and triggers.is_enabled(resource.request) > triggers.is_enabled(live.data)
    if not live or is_enabled_too_late or Timetable.of(live.data).pattern != times.pattern:
        remedy = "Give it a time to come, or take it out of the file."
        context.warn(resource.address, "It has no firing left, so it is not deployed", remedy)
    return changes.in_place(context, resource, live) if live else Planned(None, {})


def _compare(context: Context, resource: Resource, times: Timetable, live: Live) -> Comparison:
    """A start date that is past counts only for the firing that it leads to."""
    held, wanted, now = schedule.request_of(live), resource.request, context.now
    if Timetable.of(live.data).pattern == times.pattern and _due(live, now) != times.next_after(now):
        wanted = {**wanted, "StartDate": None, **schedule.timed(times, now)}
    elif not (times.start and times.start > now):
        held, wanted = {**held, "StartDate": None}, {**wanted, "StartDate": None}
    return changes.compare(schedule, held, wanted)


def _update(
    context: Context, resource: Resource, times: Timetable, live: Live, giver: Live | None, twin: Live | None
) -> Planned:
    is_first_look = read_back.is_first_look(context, live)
    compared = _compare(context, resource, times, live)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    group = groups.of_the_stack(context)[1]
    is_unsigned = not (group and groups.is_a_stack_s(group, live.data))
    upcoming: Next = compared.wait or []
    if not upcoming and (compared.found or is_unsigned or giver):
        upcoming = _write(context, resource, times, live, giver)
        if isinstance(upcoming, list):
            upcoming[0] = read_back.aimed(context, live, upcoming[0], compared.found)
    elif not upcoming and twin:
        upcoming = removal.stop(context, twin)
    steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    reasons = ["signed: it lacks the stack's signature in its description"] if is_unsigned else []
    found, echoes = compared.found, compared.echoes
    return changes.in_place(context, resource, live, found, steps, wait, reasons, echoes=echoes)


def _due(live: Live, now: datetime) -> datetime | None:
    return Timetable.of(live.data).next_after(now)


def _write(
    context: Context, resource: Resource, times: Timetable, live: Live | None, giver: Live | None
) -> Next:
    """The write, and what stops the `giver`. Neither may come so near a firing that it could pass it."""
    wait = handover.until_quiet(context, resource, times, giver) if giver else None
    if wait := wait or (moves.until_its_heir_has_it(context, live) if live else None):
        return wait
    dues = [_due(one, context.now) for one in (live, giver) if one and triggers.is_enabled(one.data)]
    due = min(filter(None, [*dues, times.next_after(context.now) if giver else None]), default=None)
    if due and not giver and due <= context.now + _TIME_FOR_A_WRITE:
        return Wait(On.AWS, f"{resource.name} is about to fire")
    send_by = due and due - (handover.QUIET_FOR if giver else _TIME_FOR_A_WRITE) / 2
    group = group_of(live) if live else groups.of_the_stack(context)[0]
    request = schedule.to_send({**resource.request, "GroupName": group})
    if live:
        step = Step(f"update {resource.name}", "UpdateSchedule", request)
    else:
        step = Step(f"create {resource.name}", "CreateSchedule", request)
    step = step._replace(timed=schedule.timed(times, context.now), send_by=send_by)
    return [step, *(removal.stop(context, giver) if giver else ())]
