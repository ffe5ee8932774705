"""When a removed queue may go (JQ5)."""

from collections.abc import Sequence
from dataclasses import replace

from batchwright.lifecycle import callers, evidence, ownership, use
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Need
from batchwright.model.tasks import Next, Step
from batchwright.model.timing import LAG
from batchwright.model.waits import On, Wait
from batchwright.model.words import count_jobs, gap_wait, listed


def finish(context: Context, queue: Live) -> Next:
    """It stays enabled while anything may submit to it: a disabled queue fails those callers (JQ4)."""
    # One that is being disabled is still judged, so that the scans of its callers go on counting.
    is_being_disabled = queue.status == "UPDATING" and not queue.enabled
    if not is_being_disabled and (going := unsettled(queue)):
        return going
    found = evidence.holders(context, Need.CALLERS)
    grace_left = evidence.grace_left(context, queue)
    computing = found.may_compute_queue(queue.name, began_before=context.now + grace_left)
    holders, jobs = [*found.of_queue(queue.name), *computing], found.jobs_in(queue.name)
    is_used = use.of_removed(context, queue).holds
    if (holders or jobs or is_used or grace_left > 2 * LAG) and (reopening := _reopen(queue)):
        return reopening
    unseen = evidence.unseen_work_lasts(context, found)
    uncalled = callers.until_uncalled(context, queue, found, holders, unseen)
    if jobs and isinstance(uncalled, Wait) and is_used:
        return replace(uncalled, reason=f"{count_jobs(jobs)}; {uncalled.reason}")
    if jobs and not isinstance(uncalled, list):
        return Wait(On.WORK, count_jobs(jobs))
    return uncalled or unsettled(queue) or (_close if queue.enabled else _delete)(context, queue)


def _close(context: Context, queue: Live) -> Next:
    """The mark tells a queue that was disabled for its deletion from one that someone wanted disabled."""
    summary, mark = f"mark {queue.name} as closing", {tags.CLOSED: tags.NOW}
    disable = Step(f"disable {queue.name}", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"})
    if ownership.has_room(context, queue, mark):
        return [*ownership.mark(context, queue, mark, summary), disable]
    return [disable]


def _reopen(queue: Live) -> Next | None:
    if queue.enabled or tags.CLOSED not in queue.tags:
        return None
    enable = Step(f"enable {queue.name}", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "ENABLED"})
    summary = f"keep {queue.name} open: it was being closed, and is needed again"
    return unsettled(queue) or [enable, *ownership.untag(queue, [tags.CLOSED], summary)]


def _delete(context: Context, queue: Live) -> Next:
    """It takes no more jobs, but may have taken one just before."""
    scan = context.scan(Need.JOBS)
    if jobs := [job for job in scan.jobs if job.queue == queue.name and not job.is_child]:
        return _reopen(queue) or Wait(On.WORK, count_jobs(jobs))
    if scan.gaps:
        return gap_wait(scan.gaps)
    wait = context.second_look(Fact(Claim.IDLE, queue.arn), f"the disabled queue {queue.name} is empty")
    params, which = {"jobQueue": queue.arn}, (queue.kind, queue.name)
    return wait or [Step(f"delete {queue.name}", "DeleteJobQueue", params, deletes=which)]


def warn_of_missing_successors(context: Context, lives: Sequence[Live]) -> list[str]:
    """`--target` on the old half of a rename leaves out the creation that the removal would wait for."""
    kind = lives[0].kind
    queues = (item for item in context.stack.of_kind(kind) if not context.in_scope(item.address))
    if missing := [item.name for item in queues if context.observed.one(kind, item.name) is None]:
        cause = f"It is removed, but the file's queue {listed(missing)} does not exist yet"
        context.warn(context.address_of(lives[0]), cause, "If that takes its place, apply without --target.")
    return []
