"""Stops schedules."""

from collections.abc import Sequence

from batchwright.kinds import moves
from batchwright.kinds.schedule import groups, handover
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import group_of, is_group
from batchwright.lifecycle import ownership
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.tasks import Next, Step
from batchwright.model.timetable import Timetable
from batchwright.model.waits import On, Wait


def by_address(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    return [[live] for live in lives if live.owner and not is_group(live)]


def finish(context: Context, live: Live) -> Next:
    wait = moves.until_its_heir_has_it(context, live)
    if moves.duty_of(context, live).work in moves.scheduled_work(context):
        wait = wait or until_delivered(context, Timetable.of(live.data))
    elif moves.will_fire(context, live.data):
        wait = moves.until_new_ones_are_ready(context)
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
    delete = Step(f"delete {live.name if live.owner else groups.label(live)}", "DeleteSchedule", which)
    request = schedule.to_send({**schedule.request_of(live), **which, "State": "DISABLED"}, is_stopped=True)
    timed = schedule.timed(Timetable.of(live.data), context.now)
    disable = Step(f"disable {live.name}", "UpdateSchedule", request, timed=timed)
    if context.in_file(live) and moves.until_its_heir_has_it(context, live):
        return [disable._replace(otherwise=delete)]
    own_tags = [key for key in groups.OF_ONE_SCHEDULE if key in live.tags]
    otherwise = disable if moves.will_fire(context, live.data) else None
    return [delete._replace(otherwise=otherwise), *ownership.untag(live, own_tags)]
