"""The account's environments by logical name, the queues that use them, and the jobs on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.registry import name_in
from batchwright.lifecycle.context import EVIDENCE_KEEPS_FOR, Context
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Job, Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import On, Wait
from batchwright.model.values import Json, Kind
from batchwright.model.words import count, gap_wait, listed

_CLOCK_SKEW = timedelta(minutes=5)  # as much as AWS accepts in a signature


@dataclass(eq=False)
class Group:
    """One environment of a stack: the member that serves, and those on their way out."""

    name: str
    ours: bool = False  # and within this run's scope
    is_the_stack_s: bool = False  # in scope or not: its marks then say how a queue's list is to move on
    members: list[Live] = field(default_factory=list)
    target: Live | None = None
    outgoing: list[Live] = field(default_factory=list)
    leaving: bool = False
    moves_foreign_queues: bool = False
    wanted: Json | None = None  # its request, when this run plans it


def generation(member: Live) -> int:
    text = member.tags.get(tags.GENERATION, "")
    return int(text) if text.isdecimal() else 1


def is_superseded(member: Live) -> bool:
    return tags.REPLACED in member.tags or tags.RETIRE in member.tags


def is_usable(member: Live) -> bool:
    return member.enabled and member.status == "VALID"


def is_closed(member: Live) -> bool:
    """No new job can land on it (CE3, CE23)."""
    return member.status == "INVALID" or (not member.enabled and member.settled)


def _listing(queue: Live) -> str:
    return f"{queue.name} lists {', '.join(name for _, name in job_queue.attached(queue))}"


class Fleet:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.environments = {live.name: live for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)}
        self.queues = context.observed.all(Kind.JOB_QUEUE)
        self._clusters: dict[str | None, Live] = {
            name_in(live.data["ecsClusterArn"]): live
            for live in self.environments.values()
            if live.data.get("ecsClusterArn")
        }
        self._queues_of: dict[str, list[Live]] = {}
        for queue in self.queues:
            context.watching.add(_listing(queue))
            for _, name in job_queue.attached(queue):
                self._queues_of.setdefault(name, []).append(queue)
        self._groups: dict[tuple[str | None, str], Group] = {}
        self._group_of: dict[str, Group] = {}
        # Tagged ones first: an untagged namesake is not taken over while the stack has its own.
        for live in sorted(self.environments.values(), key=lambda live: live.owner is None):
            ours = (context.stack.name, live.logical_name)
            taken = live.owner is None and context.owns(live) and ours not in self._groups
            key = ours if taken else (live.owner, live.logical_name if live.owner else live.name)
            group = self._group_of[live.name] = self._groups.setdefault(key, Group(key[1]))
            group.members.append(live)
            group.is_the_stack_s = key == ours
            group.ours = key == ours and context.in_scope(context.address_of(live))
        for group in self._groups.values():
            self._read_marks(group)

    def _read_marks(self, group: Group) -> None:
        standing = [member for member in group.members if member.status != "DELETING"] or group.members
        removed = all(member.removed_at for member in standing)
        group.leaving = group.ours and removed and not self.context.in_file(group.members[0])
        group.moves_foreign_queues = any(m.tags.get(tags.REPLACED) == tags.ALL_QUEUES for m in group.members)
        if group.leaving:
            group.outgoing = list(group.members)
            return
        staying = [member for member in group.members if not is_superseded(member)]
        group.target = self.best(staying)
        # With nothing to take over from it, a retired member is all that its queues have.
        going = [m for m in group.members if m.status == "DELETING" or (is_superseded(m) and group.target)]
        group.outgoing = going if group.is_the_stack_s else []

    @property
    def our_groups(self) -> list[Group]:
        return [group for group in self._groups.values() if group.ours]

    def own(self, name: str) -> Group:
        """The stack's group of that name, which may have no member yet."""
        return self._groups.setdefault(
            (self.context.stack.name, name), Group(name, ours=True, is_the_stack_s=True)
        )

    def group_for(self, name_or_arn: str) -> Group | None:
        name = name_in(name_or_arn)
        by_logical_name = (group for (_, logical), group in self._groups.items() if logical == name)
        ours = self._groups.get((self.context.stack.name, name))
        return self._group_of.get(name) or ours or next(by_logical_name, None)

    def expect(self, name: str, group: Group) -> None:
        self._group_of.setdefault(name, group)

    def queues_of(self, member: Live) -> Sequence[Live]:
        return self._queues_of.get(member.name, ())

    def members_of(self, queue: Live) -> list[Live]:
        """In the order in which they are tried, as far as they are visible."""
        return [self.environments[name] for _, name in job_queue.attached(queue) if name in self.environments]

    def best(self, members: Sequence[Live]) -> Live | None:
        def rank(member: Live) -> tuple[bool, bool, bool, int]:
            valid = member.status != "INVALID"
            return not is_superseded(member), bool(self.queues_of(member)), valid, generation(member)

        return max((m for m in members if m.status != "DELETING"), key=rank, default=None)

    def jobs_on(self, member: Live, queue: Live | None = None) -> list[Job]:
        jobs = self.context.scan(Need.JOBS).jobs
        return [j for j in jobs if self._may_be_on(j, member) and (queue is None or j.queue == queue.name)]

    def _may_be_on(self, job: Job, member: Live) -> bool:
        if not job.running:
            return False
        if job.cluster in self._clusters:
            return self._clusters[job.cluster] is member
        # A job that cannot be placed counts against every environment that could have taken it (JQ18).
        closed_at = None if member.enabled else member.retired_at
        if closed_at is None:
            return any(queue.name == job.queue for queue in self.queues_of(member))
        # Someone may have detached it under the job, so the queue's list proves nothing.
        is_in_time = job.created is None or job.created <= closed_at + _CLOCK_SKEW
        return is_in_time and job.is_eks in (None, "eksConfiguration" in member.data)

    def is_meant_to_be_disabled(self, group: Group) -> bool:
        resource = self.context.resource_of(group.members[0]) if group.members and group.ours else None
        return resource is not None and resource.request.get("state") == "DISABLED"

    def may_reopen(self, group: Group, member: Live) -> bool:
        """Whether this run may be enabling or repairing it."""
        is_planned = self.context.in_file(member) and self.context.is_active(self.context.address_of(member))
        stays = group.ours and member not in group.outgoing
        return is_planned and stays and not self.is_meant_to_be_disabled(group)

    def waiting_jobs(self, queues: Sequence[Live]) -> list[Job]:
        names = {queue.name for queue in queues}
        return [job for job in self.context.scan(Need.JOBS).jobs if not job.running and job.queue in names]

    def until_list_is_certain(self, queue: Live) -> Wait | None:
        """A list is written whole (JQ3), so one built on a stale read would detach what that read hid."""
        wait = self.context.second_look(_listing(queue))
        if wait is None:
            self.context.watching.discard(_listing(queue))  # it is about to change
        return wait

    def until_idle(self, member: Live, queue: Live | None = None) -> Wait | None:
        """None once it is certain that no job, or none of that queue, runs on the member."""
        scan = self.context.scan(Need.JOBS)
        if jobs := self.jobs_on(member, queue):
            return Wait(On.WORK, self._describe(jobs, member))
        if scan.gaps:
            return gap_wait(scan.gaps)
        if wait := self.context.second_look(
            f"no job{f' of {queue.name}' if queue else ''} runs on {member.name}"
        ):
            return wait
        far_gaps = self.far_gaps(member) if queue is None else ()
        return gap_wait(far_gaps) if far_gaps else None

    def _describe(self, jobs: Sequence[Job], member: Live) -> str:
        listing = {queue.name for queue in self.queues_of(member)}
        if sure := [job for job in jobs if job.cluster in self._clusters or job.queue in listing]:
            return f"{count(len(sure), 'running job')} on {member.name}"
        return (
            f"{count(len(jobs), 'running job')} of {listed(job.queue for job in jobs)} may be on"
            f" {member.name}: AWS does not say where they run"
        )

    def far_gaps(self, member: Live) -> Sequence[Problem]:
        """Ask before taking an environment for idle: a queue that once listed it may have jobs there."""
        context, far = self.context, self.context.observed.far_jobs
        is_recent = far.read_at is not None and context.now - far.read_at <= EVIDENCE_KEEPS_FOR
        is_known = member.name in far.closed if is_closed(member) else is_recent
        return context.scan(Need.FAR_JOBS).gaps if context.memory.is_running and not is_known else ()

    def queues_to_watch(self) -> list[Live]:
        """The stack's own, and any through which a job may be on an environment that this run may touch."""
        context = self.context
        own = [
            q
            for q in self.queues
            if context.in_scope(context.address_of(q)) and (context.owns(q) or context.in_file(q))
        ]
        members = {member for group in self.our_groups for member in group.members}
        members |= {member for queue in own for member in self.members_of(queue) if is_closed(member)}
        far = context.observed.far_jobs.jobs

        def may_be_here(job: Job) -> bool:
            if job.cluster in self._clusters:
                return self._clusters[job.cluster] in members
            return any(job.is_eks in (None, "eksConfiguration" in member.data) for member in members)

        names = {queue.name for member in members for queue in self.queues_of(member)}
        names |= {queue.name for queue in own} | {job.queue for job in far if may_be_here(job)}
        return [queue for queue in self.queues if queue.name in names]
