"""Work moves from one schedule to another in two writes, at a moment when neither is due."""

from datetime import timedelta
from typing import NamedTuple

from batchwright.kinds import triggers
from batchwright.kinds.schedule import request as schedule
from batchwright.kinds.schedule.groups import is_group, label
from batchwright.lifecycle.context import Context, once_a_pass
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import On, Refused, Wait
from batchwright.model.timetable import Timetable, quiet_moment, spelled
from batchwright.model.values import Address, Json, Kind

QUIET_FOR = timedelta(seconds=30)  # for both writes, and a retry
LONGEST_WAIT = timedelta(minutes=5)


class Duty(NamedTuple):
    work: str
    times: object


def duty(context: Context, request: Json) -> Duty:
    return Duty(triggers.work_of(context, request.get("Target", {})), Timetable.of(request).pattern)


def duty_of(context: Context, live: Live) -> Duty:
    return duty(context, schedule.request_of(live))


def will_fire(context: Context, request: Json) -> bool:
    return triggers.is_enabled(request) and Timetable.of(request).next_after(context.now) is not None


def _is_in_force(context: Context, live: Live) -> bool:
    """A rate is until its EndDate, even after its last firing: made anew, it would fire at once."""
    return will_fire(context, {**live.data, "StartDate": None, "LastModificationDate": None})


def heir(context: Context, live: Live) -> Wait | None:
    """The heir's own task stops this one."""
    heirs = (address for address, giver in givers(context).items() if giver.arn == live.arn)
    return next((Wait(On.OTHER_TASK, f"{address} takes over its work first") for address in heirs), None)


@once_a_pass
def givers(context: Context) -> dict[Address, Live]:
    """For each schedule of the file that takes work over, the stack's schedule that does it now."""
    resources = (one for address, one in context.stack.resources.items() if address.kind is Kind.SCHEDULE)
    requests = {one.address: triggers.as_wanted(context, one) for one in resources}
    ours = (one for one in context.observed.all(Kind.SCHEDULE) if one.owner == context.stack.name)
    firing = {context.address_of(x): x for x in ours if not is_group(x) and _is_in_force(context, x)}
    wanted = {address: duty(context, one) for address, one in requests.items() if will_fire(context, one)}
    held = {address: duty_of(context, live) for address, live in firing.items()}
    free = {address: one for address, one in held.items() if wanted.get(address) != one}
    pairs = {}
    for address in (address for address, one in wanted.items() if held.get(address) != one):
        if source := next((old for old, one in free.items() if one == wanted[address]), None):
            pairs[address] = firing[source]
            del free[source]
    for address in (address for address in wanted if address not in pairs and address not in held):
        retimed = (old for old, one in free.items() if one.work == wanted[address].work)
        if source := next((old for old in retimed if old not in requests), None):
            pairs[address] = firing[source]
            del free[source]
    return pairs


def until_quiet(context: Context, resource: Resource, times: Timetable, giver: Live) -> Wait | None:
    """Refuses a handover that could lose or repeat a firing."""
    source, what = context.address_of(giver), f"It takes over the work of {label(giver)}"
    if giver.owner and source in givers(context):
        remedy = "Let each piece of work keep its own `name`, or move one in each apply."
        raise Refused(f"{what}, which takes over another's at the same time", remedy)
    if not context.is_active(source):
        raise Refused(f"{what}, which this run leaves out, so both would fire", f"Add --target {source}.")
    sides = ((times, resource.request), (Timetable.of(giver.data), giver.data))
    tables = [table for table, request in sides if triggers.is_enabled(request)]
    quiet = quiet_moment(tables, context.now, QUIET_FOR, context.now + timedelta(days=2))
    if quiet is None or quiet > context.now + LONGEST_WAIT:
        later = f"Apply again at {spelled(quiet)}." if quiet else "Disable that one first, if it may pause."
        keep = f" Or give this one `name: {giver.name}`, which changes only its key." if giver.owner else ""
        cause = f"{what}, and no moment is near at which no firing could be lost or repeated"
        raise Refused(cause, later + keep)
    return Wait(On.AWS, f"{giver.name} is due, so the handover waits") if quiet > context.now else None
