"""Observes a stack and plans it, making the scans that the plan turns out to need."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, TypeVar

from batchwright.aws.client import Aws
from batchwright.aws.observer import Observer
from batchwright.kinds.compute_environment.fleet import Fleet, is_closed
from batchwright.kinds.registry import KINDS
from batchwright.kinds.spec import Document
from batchwright.lifecycle import changes, retention
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options
from batchwright.model import masking, tags
from batchwright.model.desired import Resource, Stack
from batchwright.model.memory import Memory
from batchwright.model.observed import (
    LEFT_FOR_PRUNE,
    FarJobs,
    Motion,
    Need,
    Observed,
    Question,
    Reads,
    Scan,
)
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.tasks import Pass, Step
from batchwright.model.values import Address, Deferred, Json, Kind, Ref, map_leaves, resolve
from batchwright.runner import planner
from batchwright.runner.checksum import checksum
from batchwright.runner.lookout import Lookout
from batchwright.runner.results import Plan
from batchwright.runner.scanning import Scanning

_Answer = TypeVar("_Answer")
_LONG_SCAN = timedelta(seconds=30)


def require_allowed_account(aws: Aws, stack: Stack) -> None:
    if stack.allowed_accounts and aws.account not in stack.allowed_accounts:
        cause = f"These credentials are for account {aws.account}, which is not in allowedAccounts"
        remedy = f"Use credentials for {' or '.join(stack.allowed_accounts)}."
        raise BatchwrightError(Problem(cause, remedy))


class Survey:
    def __init__(
        self,
        aws: Aws,
        stack: Stack,
        options: Options,
        reads: Reads | None = None,
        lookout: Lookout | None = None,
    ) -> None:
        require_allowed_account(aws, stack)
        self.aws = aws
        self.stack = stack
        self.options = options
        self._observer = Observer(
            aws,
            reads or planner.reads(stack, options.aim.scope),
            {kind: spec.reader for kind, spec in KINDS.items()},
        )
        self._scanning = Scanning(lookout or Lookout(aws))
        self._scans: dict[Question, Scan] = {}
        self._far_jobs = FarJobs()
        self.obstacles: Callable[[], list[Problem]] = list  # looked for whenever a plan is made
        self.refresh()
        if not options.has_retention:
            self.stack = replace(stack, retention=retention.to_scan_without_a_file(self.observed, stack.name))

    def refresh(self, motion: Motion | None = None) -> None:
        """Also forgets the scans."""
        self._scans = {}
        self.observed_at = self.aws.clock.now()
        self._observe(motion)

    def _observe(self, motion: Motion | None) -> None:
        self._resources = self._observer.observe(motion)
        self._far_jobs = replace(self._far_jobs, closed=self._far_jobs.closed & self._closed_environments())

    def _closed_environments(self) -> frozenset[str]:
        return frozenset(e.name for e in self._resources.all(Kind.COMPUTE_ENVIRONMENT) if is_closed(e))

    @property
    def observed(self) -> Observed:
        return replace(self._resources, scans=dict(self._scans), far_jobs=self._far_jobs)

    def scan(self, need: Question, fresh_from: datetime | None = None) -> Scan:
        if need not in self._scans or fresh_from:
            found = self._scans[need] = self._scanning.make(need, self.fleet(), fresh_from)
            if need is Need.FAR_JOBS and not found.gaps:
                self._far_jobs = FarJobs(found.jobs, self._closed_environments(), self.aws.clock.now())
            if need is Need.FAR_JOBS and found.jobs:
                self._scans.pop(Need.JOBS, None)  # it may have more queues to look at now
        return self._scans[need]

    def evidence_as_of(self) -> datetime:
        """Now, unless a scan from before this pass stands in for a fresh one."""
        ends = (scan.ended for scan in self._scans.values() if scan.is_fresh and scan.ended)
        return min((end for end in ends if end < self.observed_at), default=self.aws.clock.now())

    def note_write(self, address: Address, step: Step) -> None:
        self._scanning.lookout.note_write(address, step)

    def make_pass(self, options: Options | None = None, memory: Memory | None = None) -> Pass:
        options, memory = options or self.options, memory or Memory()
        while True:
            this_pass = planner.plan(self.stack, self.observed, options, memory, self.observed_at)
            if this_pass.agenda.short_of_room and memory.is_running and self.options.tidying.is_thrifty:
                self.options = self.options.at_any_cost()
                self._scans = {need: s for need, s in self._scans.items() if LEFT_FOR_PRUNE not in s.gaps}
            elif not self._scan_for(this_pass, memory):
                return this_pass

    def _scan_for(self, this_pass: Pass, memory: Memory) -> bool:
        """Whether it needed any."""
        started = self.aws.clock.now()
        due = {
            n: r.due
            for n, r in this_pass.agenda.rescans.items()
            if r.is_remembered and r.due <= self.observed_at
        }
        # Where jobs run changes fastest, so it is read last.
        slow = sorted(this_pass.agenda.needs - {Need.JOBS}, key=str)
        for need in slow:
            self.scan(need)
        for need, fresh_from in due.items() if not slow else ():
            self.scan(need, fresh_from)
        if memory.is_running and self.aws.clock.now() - started > _LONG_SCAN:
            self._look_again()
        elif Need.JOBS in this_pass.agenda.needs:
            self.scan(Need.JOBS)
        return bool(this_pass.agenda.needs or due)

    def _look_again(self) -> None:
        """During a long scan, another run may have put what is to go back into service."""
        lives = (live for kind in Kind for live in self._resources.all(kind))
        marked = frozenset(
            (live.kind, live.name) for live in lives if live.removed_at or tags.RETIRE in live.tags
        )
        self._observe(Motion(frozenset(Kind), marked, marked))
        self._scans.pop(Need.JOBS, None)

    def context(self) -> Context:
        """For questions about what was observed, outside a plan."""
        return Context(KINDS, self.stack, self.observed, self.options, Memory(), self.observed_at)

    def answer(self, ask: Callable[[Context], _Answer]) -> _Answer:
        """The same, making the scans that `ask` turns out to need."""
        while True:
            found = ask(context := self.context())
            if not context.agenda.needs:
                return found
            for need in sorted(context.agenda.needs, key=str):
                self.scan(need)

    def fleet(self) -> Fleet:
        return Fleet.of(self.context())

    def deployed_attributes(self) -> dict[Address, Json]:
        context = self.context()
        found = {
            address: changes.as_deployed(context, item) for address, item in self.stack.resources.items()
        }
        return {address: attributes for address, attributes in found.items() if attributes}

    def plan(self) -> tuple[Plan, Pass]:
        """Raises if any change is refused, so that nothing is written."""
        this_pass = self.make_pass()
        errors = [task.error for task in this_pass.changes if task.error] + self._definition_faults(this_pass)
        if errors := errors + self.obstacles():
            raise BatchwrightError(self.redacted(errors))
        plan = Plan(
            stack=self.stack.name,
            account=self.observed.account,
            region=self.observed.region,
            changes=tuple(task.change for task in this_pass.changes),
            housekeeping=tuple(task.change for task in this_pass.housekeeping),
            warnings=self.redacted(
                [*self.stack.warnings, *this_pass.warnings, *filter(None, [this_pass.left_for_prune])]
            ),
            checksum=self._checksum(this_pass),
            is_complete=not self.observed.gaps,
        )
        return plan, this_pass

    def redacted(self, problems: Collection[Problem]) -> tuple[Problem, ...]:
        return masking.redact_problems(problems, self.stack.secrets)

    def _definition_faults(self, this_pass: Pass) -> list[Problem]:
        def stand_in(leaf: Any) -> Any:
            return (
                "".join("1" if isinstance(p, Ref) else p for p in leaf.parts)
                if isinstance(leaf, Deferred)
                else leaf
            )

        def check(edit: tuple[Resource, Document]) -> list[Problem]:
            resource, rules = edit
            document = map_leaves(resolve(resource.request["definition"], this_pass.attributes), stand_in)
            faults = rules.faults(self.aws, json.dumps(document), resource.request)
            return [Problem(fault, place=f"{resource.place}: {resource.address}") for fault in faults]

        edited = [
            (self.stack.resources[task.address], rules)
            for task in this_pass.changes
            if (rules := KINDS[task.address.kind].document)
            and any(item.path.startswith("definition") for item in task.change.differences)
        ]
        return self.aws.gather(check, edited)

    def _checksum(self, this_pass: Pass) -> str:
        """As if no job ran. Where a job would turn an update into a replacement, the plan announces both."""
        if (jobs := self.observed.scans.get(Need.JOBS)) and (jobs.jobs or jobs.gaps):
            idle = replace(self.observed, scans={**self.observed.scans, Need.JOBS: Scan()})
            this_pass = planner.plan(self.stack, idle, self.options, Memory(), self.observed_at)
        return checksum(self.stack, self.observed, this_pass)
