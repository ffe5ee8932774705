"""Work that is stranded if a provider reports success too early.

Once a step has succeeded, Terraform and Pulumi delete what the resource used to depend on. They do not know
that an old environment or revision still runs jobs. Only an error stops them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from batchwright.kinds.compute_environment import reliances, wiring
from batchwright.kinds.compute_environment.fleet import Fleet, is_usable
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.kinds.job_queue import request as job_queue
from batchwright.lifecycle import evidence
from batchwright.model.live import Live
from batchwright.model.observed import Need
from batchwright.model.problems import Problem
from batchwright.model.reliance import Reliance, Support
from batchwright.model.values import Json, Kind, is_known
from batchwright.model.words import count_jobs, holder_text, holders_text, listed
from batchwright.runner.survey import Survey

_MOST_NAMED = 5


@dataclass(frozen=True)
class Stranded(Problem):
    """Its cause has names and counts only. Arguments' values are in its details. It has no remedy yet."""


def after_update(survey: Survey, kind: Kind, name: str) -> list[Stranded]:
    fleet = survey.fleet()
    if kind is Kind.JOB_QUEUE:
        return list(_queue_not_moved(fleet, name))
    group = fleet.own(name) if kind is Kind.COMPUTE_ENVIRONMENT else None
    if group is None or group.target is None or not group.outgoing:
        return []
    left_behind = (
        _not_moved(queue, group.target)
        for member in group.outgoing
        for queue in fleet.queues_of(member)
        if queue not in fleet.queues_of(group.target) and not queue.removed_at
    )
    return [*dict.fromkeys(left_behind), *_busy(survey, group.outgoing, group.target.data)]


def after_delete(survey: Survey, kind: Kind, name: str) -> list[Stranded]:
    if kind is Kind.COMPUTE_ENVIRONMENT:
        return list(_busy(survey, survey.fleet().own(name).members, None))
    return list(_revisions_in_use(survey, name)) if kind is Kind.JOB_DEFINITION else []


def by_replacing(survey: Survey, name: str, successor: Json) -> list[Stranded]:
    """What `after_update` will say, unless the jobs end in time."""
    serving = survey.fleet().own(name).target
    return list(_busy(survey, [serving], successor)) if serving else []


def _busy(survey: Survey, members: Sequence[Live], successor: Json | None) -> Iterator[Stranded]:
    for member in members:
        work, jobs = _work_on(survey, member) if member.status != "DELETING" else ("", [])
        if not work:
            continue
        lost = reliances.in_full(survey.aws, member.data, exists=True) - reliances.in_full(
            survey.aws, successor or {}
        )
        if lost:
            unshared = " that its successor does not" if successor else ""
            yield Stranded(
                f"{member.name} {work}, and uses {_nouns(lost)}{unshared}", details=_details(jobs, lost)
            )


def _work_on(survey: Survey, member: Live) -> tuple[str, list[str]]:
    gaps, fleet = survey.scan(Need.JOBS).gaps, survey.fleet()
    if jobs := fleet.jobs_on(member):
        return f"still has {count_jobs(jobs, 'running job')}", [f"running: {job.label}" for job in jobs]
    # The jobs of a queue that has nowhere else to go will start here.
    sole = [
        queue
        for queue in fleet.queues_of(member)
        if not any(is_usable(other) and not other.removed_at for other in fleet.members_of(queue))
    ]
    if is_usable(member) and (jobs := fleet.waiting_jobs(sole)):
        return f"still has {count_jobs(jobs, 'waiting job')}", [f"waiting: {job.label}" for job in jobs]
    return ("may still have jobs", [gaps[0].cause]) if gaps else ("", [])


def _revisions_in_use(survey: Survey, name: str) -> Iterator[Stranded]:
    """Work may run on a revision from before the move, or on one that is no longer active."""
    ours = our_revisions(survey.context(), name)
    at_stake = {one for live in ours for one in definition_reliances.of(live.data)}
    if not at_stake:
        return
    survey.scan(Need.HOLDERS)
    holders, newest = evidence.holders(survey.context(), Need.HOLDERS), ours[0].revision
    running = {
        (name, number): found
        for number in sorted({newest, *holders.pinned_revisions(name)})
        if (found := [h for h in holders.of_revision(name, number, number == newest) if h.running])
    }
    for (_, number), relied_on in definition_reliances.of_revisions(survey.aws, running).items():
        if lost := relied_on & at_stake:
            work = running[name, number]
            cause = f"{name}:{number} is still needed by {holders_text(work)}, and uses {_nouns(lost)}"
            yield Stranded(cause, details=_details(list(map(holder_text, work)), lost))


def _queue_not_moved(fleet: Fleet, name: str) -> Iterator[Stranded]:
    queue = fleet.context.observed.one(Kind.JOB_QUEUE, name)
    resource = fleet.context.resource_of(queue) if queue else None
    if queue is None or resource is None:
        return
    serving = {group for _, group in wiring.listed_groups(fleet, queue)}
    for entry in resource.request.get(job_queue.ORDER) or ():
        group = fleet.group_for(entry["computeEnvironment"]) if is_known(entry) else None
        if group and group.target and group not in serving:
            yield _not_moved(queue, group.target)


def _not_moved(queue: Live, wanted: Live) -> Stranded:
    names = listed(name for _, name in job_queue.attached(queue))
    return Stranded(f"The queue {queue.name} could not be moved to {wanted.name} yet: it lists {names}")


def _nouns(lost: set[Reliance]) -> str:
    nouns = sorted({one.support for one in lost})
    return " and ".join(f"{'an' if noun is Support.PROFILE else 'a'} {noun}" for noun in nouns)


def _details(work: Sequence[str], lost: set[Reliance]) -> tuple[str, ...]:
    more = [f"and {len(work) - _MOST_NAMED} more"] if len(work) > _MOST_NAMED else []
    return (*work[:_MOST_NAMED], *more, *(f"uses: {one}" for one in sorted(lost)))
