"""When a removed queue or state machine may go. Work comes in through both, so they stay while it might."""

from collections.abc import Sequence
from datetime import timedelta

from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import evidence, ownership
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import EXPRESS_LIFETIME, LAG, Context
from batchwright.lifecycle.holders import Holders
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Holder, Need
from batchwright.model.tasks import Next, On, Step, Wait
from batchwright.model.words import count_jobs, gap_wait, holders_text


def finish_queue(context: Context, queue: Live) -> Next:
    """It stays enabled while anything may submit to it: a disabled queue fails those callers (JQ4)."""
    found = evidence.holders(context, Need.CALLERS)
    computing = found.may_compute_queue(
        queue.name, began_before=context.now + evidence.grace_left(context, queue)
    )
    unseen = evidence.unseen_work_lasts(context, found)
    uncalled = _until_uncalled(context, queue, found, [*found.of_queue(queue.name), *computing], unseen)
    if (jobs := found.jobs_in(queue.name)) and not isinstance(uncalled, list):
        return Wait(On.WORK, count_jobs(jobs))
    if uncalled:
        return uncalled
    if wait := unsettled(queue):
        return wait
    if queue.enabled:
        params = {"jobQueue": queue.arn, "state": "DISABLED"}
        disable = Step(f"disable {queue.name}", "UpdateJobQueue", params)
        return [disable]
    # It takes no more jobs, but may have taken one just before.
    scan = context.scan(Need.JOBS)
    if jobs := [job for job in scan.jobs if job.queue == queue.name and not job.is_child]:
        return Wait(On.WORK, count_jobs(jobs))
    if scan.gaps:
        return gap_wait(scan.gaps)
    delete = Step(f"delete {queue.name}", "DeleteJobQueue", {"jobQueue": queue.arn})
    return context.second_look(f"the disabled queue {queue.name} is empty") or [delete]


def finish_machine(context: Context, machine: Live) -> Next:
    if context.options.force and (stops := _stop_executions(context, machine)):
        return stops
    found = evidence.holders(context, Need.CALLERS)
    computing = found.may_compute_machine(began_before=context.now + evidence.grace_left(context, machine))
    is_express = machine.data.get("type") == "EXPRESS"
    unseen = EXPRESS_LIFETIME if is_express else evidence.unseen_work_lasts(context, found)
    if uncalled := _until_uncalled(
        context, machine, found, [*found.of_machine(machine.name), *computing], unseen
    ):
        return uncalled
    # A scan of a large region may have read this machine's executions minutes before it ended.
    watched = "" if is_express or context.options.force else machine.arn
    params = {"stateMachineArn": machine.arn}
    return [Step(f"delete {machine.name}", "DeleteStateMachine", params, unless_running=watched)]


def _until_uncalled(
    context: Context, live: Live, found: Holders, callers: Sequence[Holder], unseen: timedelta
) -> Next | None:
    """Work that cannot be listed is waited out from when the last caller was seen to be gone (SF7)."""
    removed_at, retired_at = live.removed_at, live.retired_at
    uncalled_since = retired_at if removed_at and retired_at and retired_at >= removed_at else None
    if callers and uncalled_since:
        return ownership.untag(live, [tags.RETIRE], f"clear the mark on {live.name}, which has callers again")
    if callers:
        return _wait_for(context, callers)
    if found.gaps:
        return gap_wait(found.gaps)
    not_before = max((removed_at or context.now) + LAG, context.now + evidence.grace_left(context, live))
    if unseen and not context.options.destroy:
        if removed_at and uncalled_since is None:
            return ownership.mark(context, live, {tags.RETIRE: tags.NOW}, f"mark {live.name} as unused")
        if uncalled_since is None or context.now < uncalled_since + unseen:
            return Wait(On.WORK, "Express executions cannot be listed, and may run for five minutes")
    if not_before - context.now > 2 * LAG and not context.options.force:
        return Wait(On.OTHER_TASK, "its grace period comes first")
    # The second scan comes well after the mark, which tells everyone else to stay away.
    wait = context.second_scan(
        Need.CALLERS, f"nothing uses the {KINDS[live.kind].noun} {live.name}", not_before
    )
    return wait if removed_at else Wait(On.OTHER_TASK, "it is marked first")


def _wait_for(context: Context, callers: Sequence[Holder]) -> Wait:
    def is_ours_to_change(holder: Holder) -> bool:
        live = evidence.source_of(context, holder)
        return live is not None and (context.is_leaving(live) or context.address_of(live) in context.changing)

    if any(holder.running for holder in callers):
        return Wait(On.WORK, holders_text(callers))
    on = On.OTHER_TASK if all(map(is_ours_to_change, callers)) else On.OUTSIDE
    return Wait(on, f"named by {holders_text(callers)}")


def _stop_executions(context: Context, machine: Live) -> list[Step]:
    """A deleted machine lingers until each execution's next transition, which may be months away (SF14)."""
    prefix = machine.arn.replace(":stateMachine:", ":execution:")
    return [
        Step(f"stop {h.name}", "StopExecution", {"executionArn": f"{prefix}:{h.name.partition('/')[2]}"})
        for h in context.scan(Need.CALLERS, even_if_forced=True).holders
        if h.running and h.machine == machine.name
    ]
