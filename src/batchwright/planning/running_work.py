"""The work that destroying a stack would end."""

from batchwright.planning.fleet import Fleet
from batchwright.planning.job_definitions import our_revisions
from batchwright.planning.observed import Holder, Need
from batchwright.planning.words import count, listed
from batchwright.resources.values import Kind


def running_work(fleet: Fleet) -> list[str]:
    """Needs the HOLDERS and JOBS scans. Counts others' work too, where it uses what the stack owns."""
    context = fleet.context
    scan = context.scan(Need.HOLDERS)

    def owned(kind: Kind) -> set[str]:
        return {live.name for live in context.observed.all(kind) if context.owns(live)}

    queues, machines, definitions = (
        owned(Kind.JOB_QUEUE),
        owned(Kind.STATE_MACHINE),
        owned(Kind.JOB_DEFINITION),
    )
    pins = {(name, live.revision) for name in definitions for live in our_revisions(context, name)}
    placed = {
        j.id.partition(":")[0] for group in fleet.our_groups for m in group.members for j in fleet.jobs_on(m)
    }

    def uses_the_stack(holder: Holder) -> bool:
        named = holder.mentions
        return bool(
            holder.machine in machines
            or named.pins & pins
            or named.definitions & definitions
            or named.queues & queues
        )

    jobs = [
        j
        for j in scan.jobs
        if not j.is_child and (j.queue in queues or j.definition in pins or j.id in placed)
    ]
    executions = [holder for holder in scan.holders if holder.running and uses_the_stack(holder)]
    found = [
        (len(jobs), "unfinished job", [f"{job.name} on {job.queue}" for job in jobs]),
        (len(executions), "running execution", [holder.name for holder in executions]),
    ]
    return [f"{count(number, noun)} ({listed(names)})" for number, noun, names in found if number]
