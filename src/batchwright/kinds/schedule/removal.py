"""Stops schedules."""

from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds import triggers
from batchwright.kinds.schedule import groups, handover
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import group_of, is_group
from batchwright.lifecycle import ownership
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.tasks import Next, On, Step, Wait
from batchwright.model.timetable import Timetable
from batchwright.model.values import Kind


def by_address(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    return [[live] for live in lives if live.owner and not is_group(live)]


def finish(context: Context, live: Live) -> Next:
    work, wait = handover.duty_of(context, live).work, handover.heir(context, live)
    resources = (one for address, one in context.stack.resources.items() if address.kind is Kind.SCHEDULE)
    if any(handover.duty(context, triggers.as_wanted(context, one)).work == work for one in resources):
        wait = wait or until_delivered(context, Timetable.of(live.data))
    elif handover.will_fire(context, live.data):
        wait = triggers.until_new_ones_are_ready(context)
    return wait or stop(context, live)


def until_delivered(context: Context, times: Timetable) -> Wait | None:
    """Its last firing may still be on its way, for a day if it has a flexible window."""
    if times.next_after(context.now) or times.is_spent(context.now):
        return None
    on = On.AWS if times.is_spent(context.now + handover.LONGEST_WAIT) else On.OUTSIDE
    return Wait(on, "its last firing may not have been delivered yet")


def stop(context: Context, live: Live) -> list[Step]:
    """Deletes it, or disables it if the file keeps it. Should AWS refuse the one, the other is tried."""
    which = {"Name": live.name, "GroupName": group_of(live)}
    delete = Step(f"delete {live.name}", "DeleteSchedule", which)
    request = schedule.to_send({**schedule.request_of(live), **which, "State": "DISABLED"}, is_stopped=True)
    timed = schedule.timed(Timetable.of(live.data), context.now)
    disable = Step(f"disable {live.name}", "UpdateSchedule", request, timed=timed)
    is_a_giver = live.arn in (one.arn for one in handover.givers(context).values())
    if is_a_giver and context.in_file(live):
        return [replace(disable, otherwise=delete)]
    own_tags = [key for key in groups.OF_ONE_SCHEDULE if key in live.tags]
    otherwise = disable if handover.will_fire(context, live.data) else None
    return [replace(delete, otherwise=otherwise), *ownership.untag(live, own_tags)]
