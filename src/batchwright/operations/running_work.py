"""The work that destroying a stack would end."""

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.lifecycle import evidence
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.values import Kind
from batchwright.model.words import count, count_jobs, listed


def running_work(fleet: Fleet) -> list[str]:
    """Needs the CALLERS and JOBS scans. Counts others' work too, where it uses what the stack owns."""
    context = fleet.context
    found = evidence.holders(context, Need.CALLERS)

    def owned(kind: Kind) -> list[Live]:
        return [live for live in context.observed.all(kind) if context.owns(live)]

    holders = [holder for queue in owned(Kind.JOB_QUEUE) for holder in found.of_queue(queue.name)]
    holders += [holder for machine in owned(Kind.STATE_MACHINE) for holder in found.of_machine(machine.name)]
    holders += [h for one in owned(Kind.COMPUTE_ENVIRONMENT) for h in found.of_environment(one.name, one.arn)]
    for name in {live.name for live in owned(Kind.JOB_DEFINITION)}:
        for index, live in enumerate(our_revisions(context, name)):
            holders += found.of_revision(name, live.revision, answers_to_its_name=index == 0)
    # A mention by a bare word is too weak to refuse a destroy, although what it names is still kept.
    certain = {(holder.source, holder.name) for holder in holders if holder.running and not holder.word}
    queues = {queue.name for queue in owned(Kind.JOB_QUEUE)}
    jobs = {
        job.id: job
        for job in context.scan(Need.CALLERS).jobs
        if job.queue in queues or (Source.JOBS, job.label) in certain
    }
    members = (member for group in fleet.our_groups for member in group.members)
    for job in (job for member in members for job in fleet.jobs_on(member)):
        if job.queue not in queues:
            jobs.setdefault(job.id.partition(":")[0], job)
    temporary = {queue.name for queue in fleet.temporary_queues}  # a canary is nobody's work
    jobs = {key: job for key, job in jobs.items() if job.queue not in temporary}
    executions = sorted(name for source, name in certain if source is Source.EXECUTIONS)
    work = []
    if jobs:
        names = listed(f"{job.name} on {job.queue}" for job in jobs.values())
        work.append(f"{count_jobs(jobs.values())} ({names})")
    if executions:
        work.append(f"{count(len(executions), 'running execution')} ({listed(executions)})")
    return work
