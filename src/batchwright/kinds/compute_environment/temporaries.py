"""Clears away what a proof has used: its job, its queue, and the probe's job definition."""

from collections.abc import Iterator

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.lifecycle.changes import unsettled
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import CanariesIn, ProbesOf
from batchwright.model.tasks import Action, Next, Step, Task
from batchwright.model.values import Kind, name_in
from batchwright.model.waits import Wait

_FINISHED = ("SUCCEEDED", "FAILED")


def clear_up(fleet: Fleet) -> Iterator[Task]:
    context = fleet.context
    for queue in fleet.temporary_queues:
        member = fleet.environments.get(queue.tags[tags.CANARY])
        address = context.address_of(member or queue)
        if context.in_scope(address) and not (member and _is_being_proved(fleet, member) and queue.enabled):
            upcoming = _remove(context, queue)
            outlook = upcoming.reason if isinstance(upcoming, Wait) else upcoming[-1].summary
            reason = f"a temporary queue goes: {outlook}"
            yield Task.chore(address, queue.name, Action.DELETE, reason, upcoming)._replace(is_essential=True)
    yield from _stray_probes(fleet)


def _is_being_proved(fleet: Fleet, member: Live) -> bool:
    """Its job is the only record of the outcome, until it is marked as passed or is disabled."""
    is_open = fleet.is_unproved(member) and not fleet.is_discarded(member)
    return is_open and not tags.read_unproved(member.tags).passed


def _remove(context: Context, queue: Live) -> Next:
    if wait := unsettled(queue):
        return wait
    if not queue.enabled:
        probes = map(_deregister, context.scan(ProbesOf(queue.name), even_if_forced=True).probes)
        params, which = {"jobQueue": queue.arn}, (queue.kind, queue.name)
        return [*probes, Step(f"delete {queue.name}", "DeleteJobQueue", params, deletes=which)]
    stops = [
        Step(f"end the job {job.id}", "TerminateJob", {"jobId": job.id, "reason": "The proof is over"})
        for job in context.scan(CanariesIn(queue.name)).canaries
        if job.status not in _FINISHED
    ]
    disable = Step(f"disable {queue.name}", "UpdateJobQueue", {"jobQueue": queue.arn, "state": "DISABLED"})
    return [*stops, disable]


def _stray_probes(fleet: Fleet) -> Iterator[Task]:
    """Those whose queue has gone without them, as when someone deletes it by hand."""
    context, queues = fleet.context, {queue.name for queue in fleet.temporary_queues}
    for live in context.observed.all(Kind.JOB_DEFINITION):
        if not (live.is_temporary and context.owns(live) and context.in_scope(context.address_of(live))):
            continue
        with_its_queue = Fact(Claim.CLEARED, live.arn)
        if live.name in queues:
            context.watch(with_its_queue)
        elif not context.keep_watching(with_its_queue):
            wait = context.second_look(Fact(Claim.UNUSED, live.arn), f"no probe needs {live.label}")
            reason, upcoming = "is left over from a probe", wait or [_deregister(live.arn)]
            yield Task.chore(
                context.address_of(live), live.label, Action.DEREGISTER, reason, upcoming, live.label
            )


def _deregister(arn: str) -> Step:
    params, which = {"jobDefinition": arn}, (Kind.JOB_DEFINITION, arn.rpartition("/")[2])
    return Step(f"deregister the probe {name_in(arn)}", "DeregisterJobDefinition", params, deletes=which)
