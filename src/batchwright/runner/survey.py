"""Observes a stack and plans it, making the scans that the planners ask for."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from batchwright.aws.api import KindReader
from batchwright.aws.client import Aws
from batchwright.aws.observer import Observer
from batchwright.findings import stacks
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
from batchwright.model.timing import EVIDENCE_KEEPS_FOR, LAG
from batchwright.model.values import Address, Deferred, Json, Kind, Ref, map_leaves, resolve
from batchwright.runner import planner
from batchwright.runner.checksum import checksum
from batchwright.runner.results import Plan

if TYPE_CHECKING:
    from batchwright.runner.lookout import Lookout
    from batchwright.runner.scanning import Scanning

_Answer = TypeVar("_Answer")
_LONG_SCAN = timedelta(seconds=30)
_JOBS_KEEP_FOR = timedelta(seconds=1)


def require_allowed_account(aws: Aws, stack: Stack) -> None:
    if stack.allowed_accounts and aws.account not in stack.allowed_accounts:
        cause = f"These credentials are for account {aws.account}, which is not in allowedAccounts"
        remedy = f"Use credentials for {' or '.join(stack.allowed_accounts)}."
        raise BatchwrightError(cause, remedy)


class Survey:
    def __init__(
        self,
        aws: Aws,
        stack: Stack,
        options: Options,
        reads: Reads | None = None,
        lookout: "Lookout | None" = None,
        readers: Mapping[Kind, KindReader] | None = None,
    ) -> None:
        require_allowed_account(aws, stack)
        self.aws = aws
        self.stack = stack
        self.options = options
        self._observer = Observer(
            aws,
            reads or planner.reads(stack, options.aim.scope),
            {kind: spec.reader for kind, spec in KINDS.items()},
            readers or {},
        )
        self._lookout, self._began = lookout, aws.clock.now()
        self._scans: dict[Question, Scan] = {}
        self._far_jobs = FarJobs()
        self._slow_scans = timedelta()  # the latest pass's time on scans of anything but jobs
        self.obstacles: Callable[[], list[Problem]] = list  # looked for whenever a plan is made
        self.refresh()
        if not options.has_retention:
            self.stack = stack._replace(retention=retention.to_scan_without_a_file(self.observed, stack.name))

    @cached_property
    def _scanning(self) -> "Scanning":
        """Imported on first use, since a plan with nothing to replace or retire makes no scan."""
        from batchwright.runner.lookout import Lookout
        from batchwright.runner.scanning import Scanning

        return Scanning(self._lookout or Lookout(self.aws), self._began)

    def refresh(self, motion: Motion | None = None) -> None:
        """Also forgets the scans."""
        self._scans = {}
        self.observed_at = self._jobs_read_at = self.aws.clock.now()
        self._observe(motion)

    def has_just_read(self, motion: Motion) -> bool:
        """Whether the latest reading has all of it, and came after this run's last write."""
        read = self._read_since_the_last_write
        return self.aws.clock.now() - self.observed_at < LAG and (read is None or read.covers(motion))

    def _observe(self, motion: Motion | None) -> None:
        self._resources = self._observer.observe(motion)
        self._read_since_the_last_write = motion
        self._far_jobs = self._far_jobs._replace(closed=self._far_jobs.closed & self._closed_environments())

    def _closed_environments(self) -> frozenset[str]:
        return frozenset(e.name for e in self._resources.all(Kind.COMPUTE_ENVIRONMENT) if is_closed(e))

    @property
    def observed(self) -> Observed:
        return self._resources._replace(scans=dict(self._scans), far_jobs=self._far_jobs)

    def scan(self, need: Question, fresh_from: datetime | None = None) -> Scan:
        if need in self._scans and not fresh_from:
            return self._scans[need]
        started = self.aws.clock.now()
        found = self._scans[need] = self._scanning.make(need, self.fleet(), fresh_from)
        now = self.aws.clock.now()
        if need is Need.JOBS:
            self._jobs_read_at = now
            return found
        self._slow_scans += now - started
        if need is Need.FAR_JOBS and not found.gaps:
            self._far_jobs = FarJobs(found.jobs, self._closed_environments(), now)
        # Jobs that were found elsewhere may give the scan of jobs more queues to look at.
        if (need is Need.FAR_JOBS and found.jobs) or now - self._jobs_read_at > _JOBS_KEEP_FOR:
            self._scans.pop(Need.JOBS, None)
        return found

    def evidence_as_of(self) -> datetime:
        """Now, unless a scan from before this pass stands in for a fresh one."""
        ends = (scan.ended for scan in self._scans.values() if scan.is_fresh and scan.ended)
        return min((end for end in ends if end < self.observed_at), default=self.aws.clock.now())

    def note_write(self, address: Address, step: Step) -> None:
        self._read_since_the_last_write = Motion(frozenset())
        self._scanning.lookout.note_write(address, step)

    def make_pass(self, options: Options | None = None, memory: Memory | None = None) -> Pass:
        """Scans are made as the planners ask. It plans again only if newer evidence has come in."""
        options, memory = options or self.options, memory or Memory()
        while True:
            self._slow_scans = timedelta()
            this_pass = planner.plan(self.stack, self.observed, options, memory, self.observed_at, self.scan)
            if this_pass.agenda.short_of_room and memory.is_running and self.options.tidying.is_thrifty:
                self.options = self.options.at_any_cost()
                self._scans = {need: s for need, s in self._scans.items() if LEFT_FOR_PRUNE not in s.gaps}
                has_news = True
            else:
                has_news = self._scan_again(this_pass)
            if memory.is_running and self._slow_scans > _LONG_SCAN:
                self._renew_holders(this_pass)
                self._look_again()
            elif not has_news and not self._jobs_have_moved(this_pass):
                return this_pass

    def _scan_again(self, this_pass: Pass) -> bool:
        """Makes the second scans that are due, and says whether there were any."""
        rescans = this_pass.agenda.rescans.items()
        due = {need: one.due for need, one in rescans if one.is_remembered and one.due <= self.observed_at}
        for need, fresh_from in due.items():
            self.scan(need, fresh_from)
        return bool(due)

    def _jobs_have_moved(self, this_pass: Pass) -> bool:
        """Where jobs run changes fastest, so `scan` drops that reading when a later scan has taken time."""
        if (earlier := this_pass.agenda.scans.get(Need.JOBS)) is None:
            return False
        latest = self.scan(Need.JOBS)
        return (latest.jobs, latest.gaps) != (earlier.jobs, earlier.gaps)

    def _renew_holders(self, this_pass: Pass) -> None:
        """Before a deletion, holders are read last. Otherwise a long scan of use would hide a new one.

        It counts as the earlier scan, prolonged, so that what had to be read after that is not read again.
        """
        steps = (step for task in (*this_pass.changes, *this_pass.housekeeping) for step in task.steps)
        if not any(step.is_irreversible for step in steps):
            return
        for need, scan in list(self._scans.items()):
            now = self.aws.clock.now()
            if scan.is_fresh and scan.ended and now - scan.ended > EVIDENCE_KEEPS_FOR:
                self._scans[need] = self.scan(need, now)._replace(began=scan.began)

    def _look_again(self) -> None:
        """During a long scan, another run may have put what is to go back into service."""
        lives = self._resources.everything()
        marked = frozenset((one.kind, one.name) for one in lives if one.removed_at or tags.RETIRE in one.tags)
        self._observe(Motion(frozenset(Kind), marked, marked))
        self._scans.pop(Need.JOBS, None)

    def context(self) -> Context:
        """For questions about what was observed, outside a plan."""
        return Context(KINDS, self.stack, self.observed, self.options, Memory(), self.observed_at)

    def answer(self, ask: Callable[[Context], _Answer]) -> _Answer:
        """The same, making the scans that `ask` wants."""
        return ask(replace(self.context(), scanner=self.scan))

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
                [
                    *self.stack.warnings,
                    *self._findings(),
                    *this_pass.warnings,
                    *filter(None, [this_pass.left_for_prune]),
                ]
            ),
            checksum=self._checksum(this_pass),
            is_complete=not self.observed.gaps,
        )
        return plan, this_pass

    def _findings(self) -> list[Problem]:
        return stacks.of_a_deploy(self.stack, self.observed, self.observed_at, self.options.aim.scope)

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
            place = f"{resource.place}: {resource.address}"
            return [Problem(fault, place=place, subject=str(resource.address)) for fault in faults]

        edited = [
            (self.stack.resources[task.address], rules)
            for task in this_pass.changes
            if (rules := KINDS[task.address.kind].document)
            and any(item.path.startswith("definition") for item in task.change.differences)
        ]
        return self.aws.gather(check, edited)

    def _checksum(self, this_pass: Pass) -> str:
        """As if no job ran. Where a job would turn an update into a replacement, the plan announces both."""
        if (jobs := this_pass.agenda.scans.get(Need.JOBS)) and (jobs.jobs or jobs.gaps):
            idle = self.observed._replace(scans={**self.observed.scans, Need.JOBS: Scan()})
            this_pass = planner.plan(self.stack, idle, self.options, Memory(), self.observed_at)
        return checksum(self.stack, self.observed, this_pass)
