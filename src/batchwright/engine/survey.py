"""Observes a stack and plans it, making the scans that the plan turns out to need."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.readers import Observer
from batchwright.aws.scans import Reach, Scanner
from batchwright.aws.writes import definition_faults
from batchwright.engine.checksum import checksum
from batchwright.engine.results import Plan
from batchwright.planning import changes, planner
from batchwright.planning.context import Context, Memory, Options
from batchwright.planning.fleet import Fleet
from batchwright.planning.observed import Need, Observed, Reads, Scan, VersionsOf
from batchwright.planning.tasks import Draft
from batchwright.resources import masking, tags
from batchwright.resources.desired import Retention, Stack
from batchwright.resources.problems import BatchwrightError, Problem
from batchwright.resources.values import Address, Deferred, Kind, Ref, map_leaves, resolve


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
        scanner: Scanner | None = None,
    ) -> None:
        require_allowed_account(aws, stack)
        self.aws = aws
        self.stack = stack
        self.options = options
        self._observer = Observer(aws, reads or planner.reads(stack, options.scope))
        self._scanner = scanner or Scanner(aws)
        self.obstacles: Callable[[], list[Problem]] = list  # looked for whenever a plan is made
        self.refresh()
        if not options.has_retention:
            self.stack = replace(stack, retention=self._recorded_retention())

    def refresh(self, kinds: Collection[Kind] = tuple(Kind)) -> None:
        """Also forgets every scan."""
        self.observed_at = self.aws.clock.now()
        self.observed: Observed = self._observer.observe(kinds)

    def scan(self, need: Need | VersionsOf) -> Scan:
        if need not in self.observed.scans:
            self.observed = replace(self.observed, scans={**self.observed.scans, need: self._make_scan(need)})
        return self.observed.scans[need]

    def _make_scan(self, need: Need | VersionsOf) -> Scan:
        if isinstance(need, VersionsOf):
            return self._scanner.old_versions(need)
        if need is Need.JOBS:
            return self._scanner.jobs()
        if need is Need.TEMPLATE_USERS:
            return self._scanner.template_users()
        retention = self.stack.retention
        ours = {live.name for live in self.observed.all(Kind.STATE_MACHINE) if live.owner == self.stack.name}
        ours |= {
            item.name for address, item in self.stack.resources.items() if address.kind is Kind.STATE_MACHINE
        }
        reach = Reach(
            retention.scan, retention.ignored_machines - ours, only_if_cheap=self.options.is_thrifty
        )
        for twin in (Need.CALLERS, Need.HOLDERS):
            if twin in self.observed.scans and reach.of(twin) == reach.of(need):
                return self.observed.scans[twin]
        return self._scanner.holders(reach.of(need))

    def _recorded_retention(self) -> Retention:
        """Where to scan and what to overlook, by what a provider left on the resources."""
        lives = (live for kind in Kind for live in self.observed.all(kind))
        texts = {live.tags.get(tags.RETENTION) for live in lives if live.owner == self.stack.name}
        recorded = [retention for retention in map(tags.read_retention, texts) if retention]
        return Retention(
            scan=frozenset(source for one in recorded or [Retention()] for source in one.scan),
            ignored_machines=frozenset(name for one in recorded for name in one.ignored_machines),
            ignored_words=frozenset(word for one in recorded for word in one.ignored_words),
        )

    def draft(self, options: Options | None = None, memory: Memory | None = None) -> Draft:
        while True:
            draft = planner.plan(
                self.stack, self.observed, options or self.options, memory or Memory(), self.observed_at
            )
            if not draft.needs:
                return draft
            # Where jobs run changes fastest, so it is read last.
            for need in sorted(draft.needs, key=lambda need: (need is Need.JOBS, str(need))):
                self.scan(need)

    def fleet(self) -> Fleet:
        return Fleet(Context(self.stack, self.observed, self.options, Memory(), self.observed_at))

    def deployed_attributes(self) -> dict[Address, dict[str, Any]]:
        fleet = self.fleet()
        found = ((address, planner.deployed(fleet, item)) for address, item in self.stack.resources.items())
        return {address: changes.attributes_of(live) for address, live in found if live}

    def plan(self) -> tuple[Plan, Draft]:
        """Raises if any change is refused, so that nothing is written."""
        draft = self.draft()
        errors = [task.error for task in draft.changes if task.error] + self._definition_faults(draft)
        if errors := errors + self.obstacles():
            raise BatchwrightError(self.redacted(errors))
        plan = Plan(
            stack=self.stack.name,
            account=self.observed.account,
            region=self.observed.region,
            changes=tuple(task.change for task in draft.changes),
            housekeeping=tuple(task.change for task in draft.housekeeping),
            warnings=self.redacted([*self.stack.warnings, *draft.warnings]),
            checksum=self._checksum(draft),
        )
        return plan, draft

    def redacted(self, problems: Collection[Problem]) -> tuple[Problem, ...]:
        return masking.redact_problems(problems, self.stack.secrets)

    def _definition_faults(self, draft: Draft) -> list[Problem]:
        def stand_in(leaf: Any) -> Any:
            return (
                "".join("1" if isinstance(p, Ref) else p for p in leaf.parts)
                if isinstance(leaf, Deferred)
                else leaf
            )

        def check(address: Address) -> list[Problem]:
            resource = self.stack.resources[address]
            document = map_leaves(resolve(resource.request["definition"], draft.attributes), stand_in)
            faults = definition_faults(
                self.aws, json.dumps(document), resource.request.get("type", "STANDARD")
            )
            place = f"{resource.place}: {address}"
            return [
                Problem(f"Step Functions refuses the definition: {fault}", place=place) for fault in faults
            ]

        edited = [
            task.address
            for task in draft.changes
            if task.address.kind is Kind.STATE_MACHINE
            and any(item.path.startswith("definition") for item in task.change.differences)
        ]
        return self.aws.gather(check, edited)

    def _checksum(self, draft: Draft) -> str:
        """As if no job ran. Where a job would turn an update into a replacement, the plan announces both."""
        if (jobs := self.observed.scans.get(Need.JOBS)) and (jobs.jobs or jobs.gaps):
            idle = replace(self.observed, scans={**self.observed.scans, Need.JOBS: Scan()})
            draft = planner.plan(self.stack, idle, self.options, Memory(), self.observed_at)
        return checksum(self.stack, self.observed, draft)
