"""When a removed queue may go (JQ5)."""

from collections.abc import Sequence

from batchwright.lifecycle import callers, evidence
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Need
from batchwright.model.tasks import Next, On, Step, Wait
from batchwright.model.words import count_jobs, gap_wait, listed


def finish(context: Context, queue: Live) -> Next:
    """It stays enabled while anything may submit to it: a disabled queue fails those callers (JQ4)."""
    # One that is being disabled is still judged, so that the scans of its callers go on counting.
    is_being_disabled = queue.status == "UPDATING" and not queue.enabled
    if not is_being_disabled and (going := unsettled(queue)):
        return going
    found = evidence.holders(context, Need.CALLERS)
    computing = found.may_compute_queue(
        queue.name, began_before=context.now + evidence.grace_left(context, queue)
    )
    unseen = evidence.unseen_work_lasts(context, found)
    uncalled = callers.until_uncalled(
        context, queue, found, [*found.of_queue(queue.name), *computing], unseen
    )
    if (jobs := found.jobs_in(queue.name)) and not isinstance(uncalled, list):
        return Wait(On.WORK, count_jobs(jobs))
    if uncalled:
        return uncalled
    if wait := unsettled(queue):
        return wait
    if queue.enabled:
        params = {"jobQueue": queue.arn, "state": "DISABLED"}
        return [Step(f"disable {queue.name}", "UpdateJobQueue", params)]
    # It takes no more jobs, but may have taken one just before.
    scan = context.scan(Need.JOBS)
    if jobs := [job for job in scan.jobs if job.queue == queue.name and not job.is_child]:
        return Wait(On.WORK, count_jobs(jobs))
    if scan.gaps:
        return gap_wait(scan.gaps)
    delete = Step(f"delete {queue.name}", "DeleteJobQueue", {"jobQueue": queue.arn})
    return context.second_look(Fact(Claim.IDLE, queue.arn), f"the disabled queue {queue.name} is empty") or [
        delete
    ]


def warn_of_missing_successors(context: Context, lives: Sequence[Live]) -> list[str]:
    """`--target` on the old half of a rename leaves out the creation that the removal would wait for."""
    kind = lives[0].kind
    queues = (
        item for at, item in context.stack.resources.items() if at.kind is kind and not context.in_scope(at)
    )
    if missing := [item.name for item in queues if context.observed.one(kind, item.name) is None]:
        cause = f"It is removed, but the file's queue {listed(missing)} does not exist yet"
        context.warn(context.address_of(lives[0]), cause, "If that takes its place, apply without --target.")
    return []
