"""Work moves from one schedule to another in two writes, at a moment when neither is due."""

from datetime import timedelta

from batchwright.kinds import moves, triggers
from batchwright.kinds.schedule.groups import label
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Refused
from batchwright.model.timetable import Timetable, quiet_moment, spelled
from batchwright.model.values import Address, Kind
from batchwright.model.waits import On, Wait

QUIET_FOR = timedelta(seconds=30)  # for both writes, and a retry
LONGEST_WAIT = timedelta(minutes=5)


def giver_of(context: Context, address: Address) -> Live | None:
    """The stack's schedule that now does the work that this one is to do."""
    transfers = moves.moves(context).get(address, ())
    # A rule that only follows events has no firing in common with a schedule.
    timed = [one for one in transfers if one.source.data.get("ScheduleExpression")]
    for source, is_one_to_one in timed:
        what = f"It takes over work from {context.address_of(source)}"
        if source.kind is Kind.RULE or not is_one_to_one:
            raise Refused(f"{what}, in a way that could lose or repeat a firing", moves.ONE_AT_A_TIME)
        if context.address_of(source) in moves.moves(context):
            remedy = "Let each piece of work keep its own `name`, or move one in each apply."
            raise Refused(f"{what}, which takes over another's at the same time", remedy)
    return timed[0].source if timed else None


def until_quiet(context: Context, resource: Resource, times: Timetable, giver: Live) -> Wait | None:
    """Refuses a handover that could lose or repeat a firing."""
    source, what = context.address_of(giver), f"It takes over the work of {label(giver)}"
    if not context.is_active(source):
        raise Refused(f"{what}, which this run leaves out, so both would fire", f"Add --target {source}.")
    if not triggers.is_enabled(giver.data):
        return None
    tables = [Timetable.of(giver.data), *([times] if triggers.is_enabled(resource.request) else [])]
    quiet = quiet_moment(tables, context.now, QUIET_FOR, context.now + timedelta(days=2))
    if quiet is None or quiet > context.now + LONGEST_WAIT:
        remedy = f"Apply again at {spelled(quiet)}." if quiet else "Disable that one first, if it may pause."
        if not context.in_file(giver):
            remedy += f" Or give this one `name: {giver.name}`, which changes only its key."
        why = "no moment is near at which no firing could be lost or repeated"
        if unread := next((table.expression for table in tables if not table.is_understood), None):
            why = f"Batchwright cannot work out when {unread} is due, so a firing could be lost or repeated"
        raise Refused(f"{what}, and {why}", remedy)
    return Wait(On.AWS, f"{giver.name} is due, so the handover waits") if quiet > context.now else None
