"""The one answer to "what needs this?", for revisions, queues, environments, machines and their versions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from batchwright.model.desired import Source
from batchwright.model.mentions import Mentions
from batchwright.model.observed import LEFT_FOR_PRUNE, Holder, Scan, UnfinishedJob

_Revision = tuple[str, int]
_OF_A_MACHINE = (Source.STATE_MACHINES, Source.VERSIONS)


class Gone(NamedTuple):
    """The names that have left the stack and outlived their grace period: nobody may still count on them."""

    definitions: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    queues: frozenset[str] = frozenset()


class _InUse(NamedTuple):
    revisions: set[_Revision]
    machines: set[str]  # of those that are gone
    queues: set[str]  # the same


_NOTHING_GONE = Gone()


class Holders:
    """A scan, indexed by what each holder names. A holder that matches by a bare word has its `word` set.

    An old revision, or a machine or a queue that is gone, holds only while something else may start work
    there, or if it is among the revisions `used` lately. Otherwise last month's head revision would keep a
    renamed queue, and two things that name each other would stay.
    """

    def __init__(
        self,
        scan: Scan,
        ignored_words: Collection[str] = (),
        gone: Gone = _NOTHING_GONE,
        used: Collection[_Revision] = (),
    ) -> None:
        self._used = used
        self.gaps = scan.gaps
        self.is_left_for_prune = LEFT_FOR_PRUNE in scan.gaps
        self._jobs = [job for job in scan.jobs if not job.is_child]
        self._all = [*map(_job_holder, self._jobs), *scan.holders]
        self._ignored_words = frozenset(ignored_words)
        self._gone = gone
        # Thousands of executions or jobs share one set of mentions.
        self._by_mentions: defaultdict[Mentions, list[Holder]] = defaultdict(list)
        self._newest: dict[str, int] = {}
        for holder in self._all:
            self._by_mentions[holder.mentions].append(holder)
            if holder.source is None and holder.revision:
                name, number = holder.revision
                self._newest[name] = max(number, self._newest.get(name, 0))

    def of_revision(self, name: str, number: int, answers_to_its_name: bool) -> list[Holder]:
        """A bare name stands for the newest ACTIVE revision (JD5). Even an idle revision's pin holds."""
        found = list(self._by_pin.get((name, number), ()))
        for named in self._by_name.get(name, ()):
            is_named = name in named.words or name in named.definitions
            if number in named.numbers and is_named and name not in self._ignored_words:
                found += (holder._replace(word=name) for holder in self._by_mentions[named])
        if answers_to_its_name:
            by_name = self._naming(name, lambda named: named.definitions)
            found += self._that_may_run(by_name, self._in_use)
        return _once_each(found)

    def of_queue(self, name: str) -> list[Holder]:
        """What may submit to it. Its own jobs are in `jobs_in`."""
        naming = self._naming(name, lambda named: named.queues)
        return self._that_may_run((h for h in naming if not (h.tag and h.name == name)), self._in_use)

    def of_consumable(self, name: str) -> list[Holder]:
        """Even an idle revision: a job of it would wait for ever (OP23)."""
        return _once_each(self._naming(name, lambda named: named.consumables))

    def of_environment(self, name: str, arn: str) -> list[Holder]:
        """Words such as `spot` are everywhere, so a bare one holds only if it may reach a call."""
        computing = {h.machine for h in self._all if h.mentions.computes_environment}
        found: list[Holder] = []
        for named, group in self._by_mentions.items():
            may_compute = named.computes_environment or named.machines & computing
            if named.environments & {name, arn}:
                found += group
            elif may_compute and name in named.words and name not in self._ignored_words:
                found += (holder._replace(word=name) for holder in group)
        callers = [holder for holder in found if holder.source is not Source.QUEUE_TAGS]
        return self._that_may_run(callers, self._in_use) if callers else []

    @cached_property
    def environments_are_called(self) -> bool:
        return any(named.environments or named.computes_environment for named in self._by_mentions)

    @cached_property
    def express_machines_call_environments(self) -> bool:
        express = (holder.mentions for holder in self._all if holder.express)
        return any(named.environments or named.computes_environment for named in express)

    def jobs_in(self, queue: str) -> list[UnfinishedJob]:
        return [job for job in self._jobs if job.queue == queue]

    def of_machine(self, name: str) -> list[Holder]:
        """Its running executions, and what may start one."""
        callers = [h for h in self._naming(name, lambda named: named.machines) if h.machine != name]
        running = [holder for holder in self._all if holder.machine == name and holder.running]
        return running + self._that_may_run(callers, self._in_use_without_gone_machines)

    def redrivable_in(self, machine: str) -> list[Holder]:
        executions = (holder for holder in self._all if holder.source is Source.EXECUTIONS)
        return [holder for holder in executions if holder.machine == machine and not holder.running]

    def idle_revisions_that_reach(self, names: Set[str]) -> set[_Revision]:
        """Those that would hold one of `names`, or start a revision that does, if anyone used them."""
        idle = {
            holder.revision: holder.mentions
            for holder in self._all
            if holder.source is None and holder.revision and holder.revision not in self._in_use.revisions
        }
        found = {pin for pin, m in idle.items() if names & (m.queues | m.machines | m.definitions | m.words)}
        while more := {pin for pin, named in idle.items() if named.pins & found} - found:
            found |= more
        return found

    def of_version(self, machine: str, number: int) -> list[Holder]:
        """AWS itself refuses to delete one that has an alias (SF6)."""
        executions = (holder for holder in self._all if holder.source is Source.EXECUTIONS)
        found = [holder for holder in executions if (holder.machine, holder.version) == (machine, number)]
        named = (
            h for m, group in self._by_mentions.items() if (machine, number) in m.versions for h in group
        )
        return found + list(named)

    def is_current_revision(self, holder: Holder) -> bool:
        return holder.source is None and bool(holder.revision and holder.revision in self._newest.items())

    def revisions_at_work(self) -> set[tuple[str, int]]:
        """Those that a job runs, or that running work is going to submit."""
        running = [holder for holder in self._all if holder.running]
        named = {holder.mentions for holder in running}
        pins = {pin for one in named for pin in one.pins if pin[0] in self._newest}
        by_name = {pin for pin in self._newest.items() if any(pin[0] in one.definitions for one in named)}
        return pins | by_name | {holder.revision for holder in running if holder.revision}

    def has_newer_revision(self, name: str, number: int) -> bool:
        return self._newest.get(name, 0) > number

    def active_revisions(self, name: str) -> list[int]:
        found = (holder.revision for holder in self._all if holder.source is None and holder.revision)
        return sorted(number for of, number in found if of == name)

    def pinned_revisions(self, name: str) -> set[int]:
        return {number for pinned, number in self._by_pin if pinned == name}

    def may_compute_definition(self, began_before: datetime) -> list[Holder]:
        """Executions that work out their job definition as they run, and so may arrive at any revision."""
        return self._executions(lambda named: named.computes_definition, began_before)

    def may_compute_queue(self, name: str, began_before: datetime) -> list[Holder]:
        by_a_revision = self._is_named_by_a_revision(name, lambda named: named.queues)
        return self._executions(
            lambda named: named.computes_queue or (named.computes_definition and by_a_revision), began_before
        )

    def may_compute_machine(self, began_before: datetime) -> list[Holder]:
        return self._executions(lambda named: named.computes_machine, began_before)

    @cached_property
    def express_machines_start_work(self) -> bool:
        """Their executions cannot be listed (SF7), and may run on a definition that has since changed."""
        return any(holder.express and holder.mentions.starts_work for holder in self._all)

    @cached_property
    def _by_pin(self) -> dict[_Revision, list[Holder]]:
        found = defaultdict(list)
        for holder in self._all:
            for pin in holder.mentions.pins:
                found[pin].append(holder)
            if holder.source is Source.JOBS and holder.revision:
                found[holder.revision].append(holder)
        return dict(found)

    @cached_property
    def _by_name(self) -> dict[str, list[Mentions]]:
        """A sweep asks about thousands of names, and each of their revisions is a holder too."""
        found = defaultdict(list)
        for named in self._by_mentions:
            for name in named.words.union(named.definitions, named.queues, named.machines, named.consumables):
                found[name].append(named)
        return dict(found)

    def _naming(self, name: str, exactly: Callable[[Mentions], frozenset[str]]) -> Iterator[Holder]:
        for named in self._by_name.get(name, ()):
            group = self._by_mentions[named]
            if name in exactly(named):
                yield from group
            elif name in named.words and name not in self._ignored_words:
                yield from (holder._replace(word=name) for holder in group)

    def _is_named_by_a_revision(self, name: str, exactly: Callable[[Mentions], frozenset[str]]) -> bool:
        return any(holder.source is None for holder in self._naming(name, exactly))

    def _executions(self, computes: Callable[[Mentions], bool], began_before: datetime) -> list[Holder]:
        found = (holder for named, group in self._by_mentions.items() if computes(named) for holder in group)
        return [holder for holder in found if holder.started and holder.started <= began_before]

    def _that_may_run(self, holders: Iterable[Holder], in_use: _InUse) -> list[Holder]:
        return _once_each(holder for holder in holders if self._may_run(holder, in_use))

    def _may_run(self, holder: Holder, in_use: _InUse) -> bool:
        if holder.source is None and holder.revision:
            return holder.revision in in_use.revisions
        if holder.source in _OF_A_MACHINE and holder.machine in self._gone.machines:
            return holder.machine in in_use.machines
        if holder.source is Source.QUEUE_TAGS and holder.name in self._gone.queues:
            return holder.name in in_use.queues
        return True

    @cached_property
    def _in_use(self) -> _InUse:
        """A removed machine holds its queues and definitions until it is deleted."""
        return self._reach(set(self._gone.machines))

    @cached_property
    def _in_use_without_gone_machines(self) -> _InUse:
        return self._reach(set())

    def _reach(self, machines: set[str]) -> _InUse:
        """Follows names from whatever may run by itself, to the revisions and machines that it may start."""
        current = {pin for pin in self._newest.items() if pin[0] not in self._gone.definitions}
        at_work = {job.definition for job in self._jobs if job.definition}
        in_use = _InUse({*current, *at_work, *self._used}, machines, {job.queue for job in self._jobs})
        unread = dict(self._by_mentions)
        while reached := [m for m, group in unread.items() if any(self._may_run(h, in_use) for h in group)]:
            for named in reached:
                del unread[named]
                words = named.words - self._ignored_words
                by_name = (name for name in named.definitions | words if name in self._newest)
                in_use.revisions.update(named.pins, ((name, self._newest[name]) for name in by_name))
                in_use.revisions.update((name, number) for number in named.numbers for name in words)
                in_use.machines.update(self._gone.machines & (named.machines | words))
                in_use.queues.update(self._gone.queues & (named.queues | words))
        return in_use


def _job_holder(job: UnfinishedJob) -> Holder:
    return Holder(
        Source.JOBS, job.label, job.mentions, running=True, revision=job.definition, stands_for=job.stands_for
    )


def _once_each(holders: Iterable[Holder]) -> list[Holder]:
    """A machine is there twice when the stack file gives it too."""
    found: dict[tuple[Source | None, str], Holder] = {}
    for holder in holders:
        found.setdefault((holder.source, holder.name), holder)
    return list(found.values())
