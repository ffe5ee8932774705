"""Work that is stranded if a provider reports success too early.

Once a step has succeeded, Terraform and Pulumi delete what the resource used to depend on. They do not know
that an old environment or revision still runs jobs. Only an error stops them.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.kinds.compute_environment import reliances, wiring
from batchwright.kinds.compute_environment.fleet import Fleet, is_closed, is_usable
from batchwright.kinds.job_definition import reliances as definition_reliances
from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.lifecycle import evidence
from batchwright.model.desired import Source
from batchwright.model.live import ORDER, Live
from batchwright.model.observed import Holder, Need
from batchwright.model.problems import Problem
from batchwright.model.reliance import Reliance, Support
from batchwright.model.values import Json, Kind, is_known
from batchwright.model.words import count_jobs, holder_text, holders_text, listed
from batchwright.runner.survey import Survey

_MOST_NAMED = 5
_RUNNING_WORK = frozenset({Source.JOBS, Source.EXECUTIONS})
# Callers by name go on getting the old revision until the new one is registered and visible.
_CHANGE_TAKES = timedelta(minutes=1)


@dataclass(frozen=True)
class Stranded(Problem):
    """Its cause has names and counts only. Arguments' values are in its details."""

    holds_the_step: bool = True


def after_update(survey: Survey, kind: Kind, name: str) -> list[Stranded]:
    fleet = survey.fleet()
    if kind is Kind.JOB_QUEUE:
        return list(_queue_not_moved(fleet, name))
    group = fleet.own(name) if kind is Kind.COMPUTE_ENVIRONMENT else None
    if group is None or group.target is None or not group.outgoing:
        return []
    left_behind = (
        _left_on(survey, queue, member, group.target)
        for member in group.outgoing
        for queue in fleet.queues_of(member)
        if queue not in fleet.queues_of(group.target) and not queue.removed_at
    )
    return [*dict.fromkeys(left_behind), *_busy(survey, group.outgoing, group.target.data)]


def after_delete(survey: Survey, kind: Kind, name: str) -> list[Stranded]:
    if kind is Kind.COMPUTE_ENVIRONMENT:
        return list(_busy(survey, survey.fleet().own(name).members, None))
    at_stake = _relied_on(our_revisions(survey.context(), name)) if kind is Kind.JOB_DEFINITION else set()
    if not at_stake:
        return []
    work, gaps = _work_on_revisions(_of_running_work(survey), name)
    return [*_needed(name, work, lambda relied_on: relied_on & at_stake), *_unseen(name, at_stake, gaps)]


def after_revising(survey: Survey, name: str, request: Json, changed_at: datetime) -> list[Stranded]:
    """Only work that began before the change holds the step.

    While the step fails, the tool does not point the callers at the new revision. If what they submit
    meanwhile held the step too, a steady stream of work would hold it for ever.
    """
    kept, survey = definition_reliances.of(request), _of_running_work(survey)
    jobs = survey.scan(Need.HOLDERS, fresh_from=survey.observed_at).jobs
    began = {job.label: job.created for job in jobs}

    def is_earlier(holder: Holder) -> bool:
        return (holder.started or began.get(holder.name) or changed_at) <= changed_at + _CHANGE_TAKES

    work, gaps = _work_on_revisions(survey, name)
    earlier = [one._replace(holders=some) for one in work if (some := [*filter(is_earlier, one.holders)])]
    at_stake = _relied_on(our_revisions(survey.context(), name)) - kept
    if found := [*_needed(name, earlier, lambda relied_on: relied_on - kept), *_unseen(name, at_stake, gaps)]:
        return found
    remedy = "That work began after the change. Keep what it uses until its callers have the new revision."
    later = _needed(name, work, lambda relied_on: relied_on - kept)
    return [replace(one, remedy=remedy, holds_the_step=False) for one in later]


def by_replacing(survey: Survey, kind: Kind, name: str, successor: Json) -> list[Stranded]:
    """What the update will say, unless the work ends in time."""
    if kind is Kind.COMPUTE_ENVIRONMENT:
        serving = survey.fleet().own(name).target
        return list(_busy(survey, [serving], successor)) if serving else []
    if not is_known(successor) or not drops_support(survey, kind, name, successor):
        return []
    kept = definition_reliances.of(successor)
    return list(_needed(name, _work_on_revisions(survey, name)[0], lambda relied_on: relied_on - kept))


def drops_support(survey: Survey, kind: Kind, name: str, successor: Json) -> bool:
    """Whether the successor leaves out something that is relied on now. What is unknown is left out."""
    if kind is Kind.JOB_DEFINITION:
        newest = our_revisions(survey.context(), name)[:1]
        return bool(_relied_on(newest) - definition_reliances.of(successor))
    serving = survey.fleet().own(name).target if kind is Kind.COMPUTE_ENVIRONMENT else None
    return bool(serving and _lost(survey, serving, successor))


def _lost(survey: Survey, member: Live, successor: Json) -> set[Reliance]:
    return reliances.in_full(survey.aws, member.data, exists=True) - reliances.in_full(survey.aws, successor)


def _busy(survey: Survey, members: Sequence[Live], successor: Json | None) -> Iterator[Stranded]:
    for member in members:
        work, jobs = _work_on(survey, member) if member.status != "DELETING" else ("", [])
        if not work:
            continue
        if lost := _lost(survey, member, successor or {}):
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


class _Work(NamedTuple):
    revision: int
    holders: list[Holder]
    relied_on: set[Reliance]


def _relied_on(revisions: Sequence[Live]) -> set[Reliance]:
    return {one for live in revisions for one in definition_reliances.of(live.data)}


def _of_running_work(survey: Survey) -> Survey:
    """A survey that scans for running work at any cost, and for nothing else, which could only add gaps."""
    narrow, retention = copy.copy(survey), survey.stack.retention
    narrow.stack = survey.stack._replace(retention=replace(retention, scan=retention.scan & _RUNNING_WORK))
    narrow.options = survey.options.at_any_cost()
    narrow.refresh()
    return narrow


def _work_on_revisions(survey: Survey, name: str) -> tuple[list[_Work], Sequence[Problem]]:
    """Work may run on a revision from before the move, or on one that is no longer active."""
    survey.scan(Need.HOLDERS)
    holders = evidence.holders(survey.context(), Need.HOLDERS)
    newest = [live.revision for live in our_revisions(survey.context(), name)[:1]]
    running = {
        (name, number): found
        for number in sorted({*newest, *holders.pinned_revisions(name)})
        if (found := [h for h in holders.of_revision(name, number, number in newest) if h.running])
    }
    relied_on = definition_reliances.of_revisions(survey.aws, running)
    return [_Work(pin[1], running[pin], relied_on[pin]) for pin in relied_on], holders.gaps


def _needed(
    name: str, work: Sequence[_Work], lost_of: Callable[[set[Reliance]], set[Reliance]]
) -> Iterator[Stranded]:
    for number, holders, relied_on in work:
        if lost := lost_of(relied_on):
            cause = f"{name}:{number} is still needed by {holders_text(holders)}, and uses {_nouns(lost)}"
            yield Stranded(cause, details=_details(list(map(holder_text, holders)), lost))


def _unseen(name: str, at_stake: set[Reliance], gaps: Sequence[Problem]) -> Iterator[Stranded]:
    """Work that could not be read may still be running, so a gap holds the step too."""
    if gaps:
        cause = f"{name} may still have running work, which uses {_nouns(at_stake) or 'what it has dropped'}"
        yield Stranded(cause, details=_details(list(map(str, gaps)), at_stake))


def _left_on(survey: Survey, queue: Live, old: Live, new: Live) -> Stranded:
    """AWS may refuse any list with a closed member (JQ3), and only the queue's own step can take that off.

    That step waits for this one. So this one gives way, if no job can come to need what it lets go.
    """
    fleet, found = survey.fleet(), _not_moved(queue, new)
    closed = [one.name for one in fleet.members_of(queue) if is_closed(one) and one.arn != old.arn]
    if not closed:
        return found
    gives_way = queue.owner == survey.stack.name and (is_closed(old) or not _lost(survey, old, new.data))
    cause = f"{found.cause}, and AWS may refuse a list that has {listed(closed)} while that is out of service"
    remedy = f"Enable or repair {listed(closed)}, or take it off the queue."
    return Stranded(cause, remedy, holds_the_step=not gives_way)


def _queue_not_moved(fleet: Fleet, name: str) -> Iterator[Stranded]:
    queue = fleet.context.observed.one(Kind.JOB_QUEUE, name)
    resource = fleet.context.resource_of(queue) if queue else None
    if queue is None or resource is None:
        return
    serving = {group for _, group in wiring.listed_groups(fleet, queue)}
    for entry in resource.request.get(ORDER) or ():
        group = fleet.group_for(entry["computeEnvironment"]) if is_known(entry) else None
        if group and group.target and group not in serving:
            yield _not_moved(queue, group.target)


def _not_moved(queue: Live, wanted: Live) -> Stranded:
    names = listed(name for _, name in queue.environment_order)
    return Stranded(f"The queue {queue.name} could not be moved to {wanted.name} yet: it lists {names}")


def _nouns(lost: set[Reliance]) -> str:
    nouns = sorted({one.support for one in lost})
    return " and ".join(f"{'an' if noun is Support.PROFILE else 'a'} {noun}" for noun in nouns)


def _details(work: Sequence[str], lost: set[Reliance]) -> tuple[str, ...]:
    more = [f"and {len(work) - _MOST_NAMED} more"] if len(work) > _MOST_NAMED else []
    return (*work[:_MOST_NAMED], *more, *(f"uses: {one}" for one in sorted(lost)))
