"""The account's environments by logical name, the queues that use them, and the jobs on them."""

from collections.abc import Sequence
from dataclasses import replace

from batchwright.kinds.compute_environment import fit
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Need, UnfinishedJob
from batchwright.model.problems import Problem
from batchwright.model.rollouts import Group
from batchwright.model.timing import EVIDENCE_KEEPS_FOR
from batchwright.model.values import Kind, name_in
from batchwright.model.waits import On, Wait
from batchwright.model.words import count, gap_wait, listed
from batchwright.region.capacity import Capacity, takes_jobs

_Key = tuple[str | None, str]  # a group's owner and name


def is_usable(member: Live) -> bool:
    """It takes jobs, and no change is under way that could end that."""
    return takes_jobs(member) and member.settled


def is_closed(member: Live) -> bool:
    """No new job can land on it (CE3, CE23)."""
    return member.status == "INVALID" or (not member.enabled and member.settled)


def listing(queue: Live) -> Fact:
    return Fact(Claim.LISTS, queue.arn, tuple(name for _, name in queue.environment_order))


class Fleet(Capacity):
    """The region's capacity as one stack sees it, without the stack's own temporary queues."""

    def __init__(self, context: Context) -> None:
        self.context = context
        all_queues = context.observed.all(Kind.JOB_QUEUE)
        self.temporary_queues = [q for q in all_queues if q.is_temporary and q.owner == context.stack.name]
        lasting = (queue for queue in all_queues if queue not in self.temporary_queues)
        super().__init__(context.observed.all(Kind.COMPUTE_ENVIRONMENT), lasting)
        self._key_of: dict[str, _Key] = {}
        members: dict[_Key, list[Live]] = {}
        # Tagged ones first: an untagged namesake is not taken over while the stack has its own.
        for live in sorted(self.environments.values(), key=lambda live: live.owner is None):
            ours = (context.stack.name, live.logical_name)
            was_a_member = tags.NAME in live.tags or live.is_superseded  # of a stack that has released it
            taken = live.owner is None and context.owns(live) and (ours not in members or was_a_member)
            key = ours if taken else (live.owner, live.logical_name if live.owner else live.name)
            self._key_of[live.name] = key
            members.setdefault(key, []).append(live)
        self._groups = {key: self._as_marked(*key, found) for key, found in members.items()}

    @staticmethod
    def of(context: Context) -> "Fleet":
        """The fleet, with the roles that this pass has decided so far."""
        fleet = context.cached(Fleet, lambda: Fleet(context))
        for group in (planned.group for planned in context.planned.values() if planned.group):
            fleet._groups[group.owner, group.name] = group
            if group.coming:
                fleet._key_of.setdefault(group.coming, (group.owner, group.name))
        return fleet

    def _as_marked(self, owner: str | None, name: str, members: list[Live]) -> Group:
        context, owned = self.context, owner == self.context.stack.name
        in_scope = owned and context.in_scope(context.address_of(members[0]))
        moves = any(member.tags.get(tags.REPLACED) == tags.ALL_QUEUES for member in members)
        group = Group(owner, name, in_scope, owned, members, moves_foreign_queues=moves)
        standing = [member for member in members if member.status != "DELETING"] or members
        if in_scope and all(member.removed_at for member in standing) and not context.in_file(members[0]):
            return replace(group, leaving=True, outgoing=members)
        target = self.best_proved([member for member in members if not member.is_superseded])
        # With nothing to take over from it, a retired member is all that its queues have.
        going = [
            m
            for m in members
            if m.status == "DELETING" or (m.is_superseded and target) or self._is_abandoned(m)
        ]
        return replace(group, target=target, outgoing=going if owned else [])

    @property
    def our_groups(self) -> list[Group]:
        return [group for group in self._groups.values() if group.owned_and_in_scope]

    def own(self, name: str) -> Group:
        """The stack's group of that name, which may have no member yet."""
        stack = self.context.stack.name
        return self._groups.setdefault((stack, name), Group(stack, name, owned_and_in_scope=True, owned=True))

    def group_for(self, name_or_arn: str) -> Group | None:
        name = name_in(name_or_arn)
        by_logical_name = (group for group in self._groups.values() if group.name == name)
        key = self._key_of.get(name, (self.context.stack.name, name))
        return self._groups.get(key) or next(by_logical_name, None)

    def best(self, members: Sequence[Live]) -> Live | None:
        standing = (member for member in members if member.status != "DELETING")
        return max(standing, key=lambda member: member.rank(bool(self.queues_of(member))), default=None)

    def best_proved(self, members: Sequence[Live]) -> Live | None:
        return self.best([member for member in members if not self.is_unproved(member)])

    def is_unproved(self, member: Live) -> bool:
        """It has not been accepted after a proof. Whoever puts it in a queue by hand vouches for it."""
        return tags.UNPROVED in member.tags and all(tags.CANARY in q.tags for q in self.queues_of(member))

    def is_trial(self, member: Live) -> bool:
        return self.is_unproved(member) and tags.read_unproved(member.tags).is_trial

    def is_discarded(self, member: Live) -> bool:
        return self.is_unproved(member) and (not member.enabled or member.status in ("INVALID", "DELETING"))

    def _is_abandoned(self, member: Live) -> bool:
        """Whether it is discarded, or has been unproved for so long that no run can still be waiting."""
        until = tags.read_unproved(member.tags).until if self.is_unproved(member) else None
        return self.is_discarded(member) or (until is not None and self.context.now > until)

    def temporary_queue(self, member: Live) -> Live | None:
        found = (queue for queue in self.temporary_queues if queue.tags[tags.CANARY] == member.name)
        return next(found, None)

    def jobs_on(self, member: Live, queue: Live | None = None) -> list[UnfinishedJob]:
        jobs = self.context.scan(Need.JOBS).jobs
        return [j for j in jobs if self.may_be_on(j, member) and (queue is None or j.queue == queue.name)]

    def can_do_without(self, queue: Live, member: Live, closing: Sequence[Live] = ()) -> bool:
        """Whether another of the queue's environments could take any job that this one can."""
        others = (one for one in self.members_of(queue) if one is not member and one not in closing)
        return any(is_usable(other) and fit.covers(other.data, member.data) for other in others)

    def is_meant_to_be_disabled(self, group: Group) -> bool:
        is_ours = group.members and group.owned_and_in_scope
        resource = self.context.resource_of(group.members[0]) if is_ours else None
        return resource is not None and resource.request.get("state") == "DISABLED"

    def may_reopen(self, group: Group, member: Live) -> bool:
        """Whether this run may be enabling or repairing it."""
        is_planned = self.context.in_file(member) and self.context.is_active(self.context.address_of(member))
        stays = group.owned_and_in_scope and member not in group.outgoing
        return is_planned and stays and not self.is_meant_to_be_disabled(group)

    def waiting_jobs(self, queues: Sequence[Live]) -> list[UnfinishedJob]:
        names = {queue.name for queue in queues}
        return [job for job in self.context.scan(Need.JOBS).jobs if not job.running and job.queue in names]

    def until_list_is_certain(self, queue: Live) -> Wait | None:
        """A list is written whole (JQ3), so one built on a stale read would detach what that read hid."""
        names = ", ".join(name for _, name in queue.environment_order)
        return self.context.second_look(listing(queue), f"{queue.name} lists {names}")

    def until_idle(self, member: Live, queue: Live | None = None) -> Wait | None:
        """None once it is certain that no job, or none of that queue, runs on the member."""
        scan = self.context.scan(Need.JOBS)
        if jobs := self.jobs_on(member, queue):
            return Wait(On.WORK, self._describe(jobs, member), gist=(Need.JOBS, len(jobs)))
        if scan.gaps:
            return gap_wait(scan.gaps)
        idle = Fact(Claim.IDLE, member.arn, queue and queue.name)
        in_words = f"no job{f' of {queue.name}' if queue else ''} runs on {member.name}"
        if wait := self.context.second_look(idle, in_words):
            return wait
        far_gaps = self.far_gaps(member) if queue is None else ()
        return gap_wait(far_gaps) if far_gaps else None

    def _describe(self, jobs: Sequence[UnfinishedJob], member: Live) -> str:
        queues = {queue.name for queue in self.queues_of(member)}
        if sure := [job for job in jobs if job.cluster in self.clusters or job.queue in queues]:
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
        in_scope = (queue for queue in self.queues.values() if context.in_scope(context.address_of(queue)))
        own = [queue for queue in in_scope if context.owns(queue) or context.in_file(queue)]
        members = {member for group in self.our_groups for member in group.members}
        members |= {member for queue in own for member in self.members_of(queue) if is_closed(member)}
        far = context.observed.far_jobs.jobs

        def may_be_here(job: UnfinishedJob) -> bool:
            if job.cluster in self.clusters:
                return self.clusters[job.cluster] in members
            return any(job.is_eks in (None, "eksConfiguration" in member.data) for member in members)

        names = {queue.name for member in members for queue in self.queues_of(member)}
        names |= {queue.name for queue in own} | {job.queue for job in far if may_be_here(job)}
        return [queue for queue in self.queues.values() if queue.name in names]
