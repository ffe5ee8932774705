"""A schedule changes in place, in one write (EB4). One that takes another's place begins as that ends."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from batchwright.kinds.schedule import groups, namesakes, timing
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import group_of, is_group
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Next, On, Planned, Refused, Step, Wait
from batchwright.model.values import Json, Kind
from batchwright.model.words import listed

_CREATE_GROUP = "CreateScheduleGroup"


def _group(context: Context) -> tuple[str, Live | None]:
    """The stack's own, or the one that it would make or adopt."""
    found = {group_of(live): live for live in context.observed.all(Kind.SCHEDULE) if is_group(live)}
    owned = (name for name, live in found.items() if live.owner == context.stack.name)
    free = (
        name for name in groups.usual_names(context.stack.name) if name not in found or not found[name].owner
    )
    name = next(owned, None) or next(free)
    return name, found.get(name)


def deployed(context: Context, resource: Resource) -> Live | None:
    found = context.observed.named(Kind.SCHEDULE, resource.name)
    return next((live for live in found if live.owner == context.stack.name), None)


def plan(context: Context, resource: Resource) -> Planned:
    name, group = _group(context)
    unowned = [live for live in context.observed.named(Kind.SCHEDULE, resource.name) if live.owner is None]
    live = deployed(context, resource) or next((one for one in unowned if group_of(one) == name), None)
    twins = namesakes.twins(context, resource, live)
    if group and group.owner is None:
        _require_adoptable(context, group, live)
    if live is None:
        return _create(context, resource, name, group, twins)
    held = {"StartDate": schedule.spelled(live.data["CreationDate"]), **schedule.request_of(live)}
    held, wanted = timing.comparable_starts(held, resource.request, context.now)
    is_first_look = read_back.is_first_look(context, live)
    compared = changes.compare(schedule, held, wanted)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: is_first_look)
    steps, wait = list[Step](), compared.wait
    # One that comes back after a rename, or gets another's times, takes over as a new one does.
    has_new_times = _has_ended(context, live) or not timing.fire_alike(live.data, resource.request)
    before = _predecessor(context, resource) if compared.found and has_new_times else None
    if compared.found and not wait:
        step = _write(f"update {live.name}", resource.request, live)
        step, *ending = _taking_over(context, resource, step, before)
        steps = [read_back.aimed(context, live, step, compared.found), *ending]
    going = [twin for twin in twins if context.owns(twin)]
    for twin in going[:1] if not (steps or wait) else ():
        upcoming = finish(context, twin)
        steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    for twin in twins:
        if twin not in going and not _has_ended(context, twin):
            cause = f"The group {group_of(twin)} has a schedule just like it, of the same name, so both fire"
            context.warn(resource.address, cause, "" if twin.owner else "With --adopt, that one is deleted.")
    reasons = [f"{group_of(twin)}/{twin.name}, which does the same, is deleted" for twin in going]
    found = [*compared.found, *map(_its_deletion, going)]
    planned = changes.in_place(context, resource, live, found, steps, wait, reasons, echoes=compared.echoes)
    return replace(planned, decision=before, is_ready=before is None)  # or that one would go too soon


def _its_deletion(twin: Live) -> Difference:
    """As a difference, so that it is a part of the checksum."""
    return Difference("a copy in the group", group_of(twin), None)


def _require_adoptable(context: Context, group: Live, live: Live | None) -> None:
    inside = [
        one
        for one in context.observed.all(Kind.SCHEDULE)
        if not is_group(one) and group_of(one) == group_of(group)
    ]
    if others := [one.name for one in inside if not context.in_file(one)]:
        raise Refused(
            f"The group {group_of(group)} is no stack's, and the file lacks its {listed(others)}",
            "Import those too, since a stack owns all that is in its group.",
        )
    if inside:
        ownership.require_ours(context, live or inside[0])


def _create(
    context: Context, resource: Resource, name: str, group: Live | None, twins: list[Live]
) -> Planned:
    if twins[1:]:
        cause = (
            f"Several groups have a schedule just like it, of the same name: {listed(map(group_of, twins))}"
        )
        raise Refused(cause, "It can take the place of only one: give this one another name.")
    for twin in twins:
        ownership.require_ours(context, twin)
    before = next(iter(twins), None) or _predecessor(context, resource)
    planned = changes.creation(context, resource)
    assert planned.task
    upcoming = _until_there_is_a_group(context, resource, name, group) or _creation(
        context, resource, name, before
    )
    steps, wait = ([], upcoming) if isinstance(upcoming, Wait) else (upcoming, None)
    change = planned.task.change
    if before:
        reason = f"it takes over from {group_of(before)}/{before.name}, which is then deleted"
        change = replace(change, reasons=(*change.reasons, reason))
    change = replace(change, differences=(*change.differences, *map(_its_deletion, twins)))
    return replace(
        planned,
        task=replace(planned.task, change=change, steps=steps, wait=wait),
        attributes={"name": resource.name, "arn": context.arn(Kind.SCHEDULE, f"{name}/{resource.name}")},
        decision=before,
    )


def _predecessor(context: Context, resource: Resource) -> Live | None:
    """One that has left the file, and that fires when this one does: it may have been renamed."""
    taken = [planned.decision for planned in context.planned.values()]
    leaving = (
        live
        for live in context.observed.all(Kind.SCHEDULE)
        if not is_group(live) and context.is_leaving(live)
    )
    alike = [live for live in leaving if timing.fire_alike(live.data, resource.request) and live not in taken]

    def unlikeness(live: Live) -> tuple[bool, int]:
        """One that has already handed over has no firings left to take."""
        found = changes.compare(schedule, schedule.request_of(live), resource.request).found
        return _has_ended(context, live), len(found)

    return min(alike, key=unlikeness, default=None)


def _until_there_is_a_group(
    context: Context, resource: Resource, name: str, group: Live | None
) -> Next | None:
    if group:
        return changes.unsettled(group) or ownership.take_over(context, group) or None
    tasks = (planned.task for planned in context.planned.values() if planned.task)
    if any(step.operation == _CREATE_GROUP for task in tasks for step in task.steps):
        return Wait(On.OTHER_TASK, f"the group {name} comes first")
    own = {**resource.tags, tags.STACK: context.stack.name}
    return [Step(f"create the group {name}", _CREATE_GROUP, {"Name": name}, own)]


def _creation(context: Context, resource: Resource, group: str, before: Live | None) -> list[Step]:
    wanted = resource.request
    create = Step(f"create {resource.name}", "CreateSchedule", _request(wanted, group))
    create = replace(create, when_sent=partial(timing.start_of, wanted, before))
    return _taking_over(context, resource, create, before)


def _taking_over(context: Context, resource: Resource, write: Step, before: Live | None) -> list[Step]:
    """`write`, and what ends the firings of the schedule `before` it."""
    wanted = resource.request
    is_recurring = not str(wanted.get("ScheduleExpression")).startswith("at(")
    is_alike = before is not None and is_recurring and timing.fire_alike(before.data, wanted)
    if before is None or not is_alike or _has_ended(context, before):
        return [write]
    if timing.period(wanted):  # its next firing is the new one's first, so it has none left
        return [
            replace(write, when_sent=partial(timing.start_of, wanted, before)),
            _write(f"disable {before.name}", {**schedule.request_of(before), "State": "DISABLED"}, before),
        ]

    def begins(now: datetime) -> datetime:
        return max(schedule.moment(wanted.get("StartDate")) or now, timing.handover_time(now))

    write = replace(write, when_sent=lambda now: {"StartDate": schedule.spelled(begins(now))})
    return [write, _ending(before, resource.name, begins)]


def _ending(old: Live, successor: str, when: Callable[[datetime], datetime]) -> Step:
    held = schedule.request_of(old)
    step = _write(f"end {old.name} where {successor} begins", held, old)
    return replace(
        step, when_sent=lambda now: timing.start_of(held, old, now) | {"EndDate": schedule.spelled(when(now))}
    )


def _write(summary: str, wanted: Json, live: Live) -> Step:
    params = _request(wanted, group_of(live))
    return Step(summary, "UpdateSchedule", params, when_sent=partial(timing.start_of, wanted, live))


def _request(wanted: Json, group: str) -> Json:
    """Without its StartDate, which depends on when it is sent."""
    return {
        **schedule.to_send({key: value for key, value in wanted.items() if key != "StartDate"}),
        "GroupName": group,
    }


def _until_succeeded(context: Context, live: Live) -> Next | None:
    """While a successor is yet to begin, this one has the firings."""
    ends = schedule.moment(live.data.get("EndDate"))
    if ends and timing.is_being_handed_over(ends, context.now):
        return Wait(On.AWS, f"{live.name} has its last firings until {schedule.spelled(ends)}")
    staying = (one for one in context.observed.all(Kind.SCHEDULE) if one.owner == context.stack.name)
    for other in filter(
        context.in_file, () if timing.period(live.data) or _has_ended(context, live) else staying
    ):
        begins = schedule.moment(other.data.get("StartDate"))
        is_near = begins and begins > context.now and timing.is_being_handed_over(begins, context.now)
        if begins and is_near and timing.fire_alike(live.data, other.data):  # a run was cut short in between
            return [_ending(live, other.name, partial(max, begins))]
    return None


def _has_ended(context: Context, live: Live) -> bool:
    ends = schedule.moment(live.data.get("EndDate"))
    return live.data.get("State") == "DISABLED" or (ends is not None and ends <= context.now)


def by_address(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    """The group goes with the last of its schedules. An adopted namesake is left to `plan`."""
    stays = any(address.kind is Kind.SCHEDULE for address in context.stack.resources)
    return [[live] for live in lives if live.owner and not (is_group(live) and stays)]


def finish(context: Context, live: Live) -> Next:
    if is_group(live):  # deleting it would delete whatever is in it (OP27)
        lives = context.observed.all(Kind.SCHEDULE)
        if inside := [one.name for one in lives if one is not live and group_of(one) == group_of(live)]:
            return Wait(On.OTHER_TASK, f"{listed(inside)} goes first")
        delete = Step(f"delete the group {group_of(live)}", "DeleteScheduleGroup", {"Name": group_of(live)})
        return changes.unsettled(live) or [delete]
    if not context.options.is_destroy and (upcoming := _until_succeeded(context, live)):
        return upcoming
    delete = Step(f"delete {live.name}", "DeleteSchedule", {"Name": live.name, "GroupName": group_of(live)})
    return [*ownership.untag(live, groups.own_tags(live)), delete]
