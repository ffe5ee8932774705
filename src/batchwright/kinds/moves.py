"""Finds the work that a deploy moves from one of the stack's triggers to another."""

import json
from collections import defaultdict
from typing import NamedTuple

from batchwright.kinds import triggers
from batchwright.lifecycle.context import Context, once_a_pass
from batchwright.model.live import Live
from batchwright.model.timetable import Timetable
from batchwright.model.values import Address, Json, Kind, mappings_in
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed

_KINDS = (Kind.SCHEDULE, Kind.RULE)
ONE_AT_A_TIME = "Change one of them in each apply, at a time when a gap or a repeat does no harm."


class Duty(NamedTuple):
    work: str
    occasion: object  # a schedule's times, or a rule's bus, pattern and times


class Transfer(NamedTuple):
    """`is_one_to_one` unless triggers are merged or split."""

    source: Live
    is_one_to_one: bool


def duty(context: Context, schedule: Json) -> Duty:
    return Duty(triggers.work_of(context, schedule.get("Target", {})), Timetable.of(schedule).pattern)


def duty_of(context: Context, schedule: Live) -> Duty:
    return duty(context, context.kinds[Kind.SCHEDULE].request.request_of(schedule))


def will_fire(context: Context, schedule: Json) -> bool:
    return triggers.is_enabled(schedule) and Timetable.of(schedule).next_after(context.now) is not None


def _duties(context: Context, kind: Kind, request: Json) -> set[Duty]:
    if kind is Kind.SCHEDULE:
        # A rate is in force until its EndDate, even after its last firing: made anew, it would fire at once.
        is_in_force = "Target" in request and will_fire(context, {**request, "StartDate": None})
        return {duty(context, request)} if is_in_force else set()
    rule = context.kinds[kind].request.normalised(request)
    parts = [rule.get(field) for field in ("EventBusName", "EventPattern", "ScheduleExpression")]
    occasion = json.dumps(parts, sort_keys=True, default=str)
    targets = mappings_in(request.get("Targets")) if triggers.is_enabled(request) else ()
    return {Duty(triggers.work_of(context, target), occasion) for _, target in targets}


@once_a_pass
def _wanted(context: Context) -> dict[Address, set[Duty]]:
    resources = (one for address, one in context.stack.resources.items() if address.kind in _KINDS)
    return {x.address: _duties(context, x.address.kind, triggers.as_wanted(context, x)) for x in resources}


@once_a_pass
def _held(context: Context) -> dict[Address, dict[Duty, Live]]:
    found = defaultdict[Address, dict[Duty, Live]](dict)
    for live in (live for kind in _KINDS for live in context.observed.all(kind)):
        if live.owner == context.stack.name or (live.kind is Kind.RULE and context.owns(live)):
            request = context.kinds[live.kind].request.request_of(live)
            found[context.address_of(live)] |= dict.fromkeys(_duties(context, live.kind, request), live)
    return found


@once_a_pass
def moves(context: Context) -> dict[Address, list[Transfer]]:
    """By the trigger that gains the work."""
    wanted, held = _wanted(context), _held(context)
    gained = [(address, one) for address in wanted for one in wanted[address] - held.get(address, {}).keys()]
    lost = [(address, one) for address in held for one in held[address].keys() - wanted.get(address, ())]
    found = defaultdict[Address, list[Transfer]](list)
    for heir, one in list(gained):
        if source := next((address for address, other in lost if other == one), None):
            found[heir].append(Transfer(held[source][one], is_one_to_one=True))
            gained.remove((heir, one))
            lost.remove((source, one))
    for heir, one in gained:
        heirs = {address for address, other in gained if other.work == one.work}
        sources = {address: held[address][other] for address, other in lost if other.work == one.work}
        # Where each trigger only changes its own times, each change is one write.
        for source in sorted(sources.keys() - {heir}) if heirs != sources.keys() else ():
            found[heir].append(Transfer(sources[source], len(heirs) == len(sources) == 1))
    return dict(found)


def heirs_of(context: Context, live: Live) -> list[Address]:
    return [heir for heir, found in moves(context).items() if any(x.source.arn == live.arn for x in found)]


def until_its_heir_has_it(context: Context, live: Live) -> Wait | None:
    """For a schedule, which the heir's own task stops. An heir with no firing left has no task."""
    schedules = (context.stack.resources[at] for at in heirs_of(context, live) if at.kind is Kind.SCHEDULE)
    heirs = (one.address for one in schedules if will_fire(context, triggers.as_wanted(context, one)))
    return next((Wait(On.OTHER_TASK, f"{heir} takes over its work first") for heir in heirs), None)


def until_new_ones_are_ready(context: Context) -> Wait | None:
    """A removed trigger goes at once, unless a new one, which may be meant in its place, is not there yet."""
    held = _held(context)
    new = (address for address, found in _wanted(context).items() if len(found) > len(held.get(address, ())))
    # A schedule that is known to take over from another is meant in the place of no other.
    renamed = {heir for heir in moves(context) if heir.kind is Kind.SCHEDULE}
    awaited = [str(one) for one in new if one in context.changing and one not in renamed]
    return Wait(On.OTHER_TASK, f"it fires until {listed(sorted(awaited))} is ready") if awaited else None


@once_a_pass
def scheduled_work(context: Context) -> set[str]:
    """Of every schedule of the file, even one that has had its last firing."""
    resources = context.stack.of_kind(Kind.SCHEDULE)
    return {duty(context, triggers.as_wanted(context, one)).work for one in resources}
