"""Observes a stack and plans it, making the scans that the plan turns out to need."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.readers import Observer
from batchwright.aws.scans import Scanner
from batchwright.aws.writes import definition_faults
from batchwright.engine.results import Plan
from batchwright.planning import changes, planner
from batchwright.planning.context import Context, Memory, Options
from batchwright.planning.fleet import Fleet
from batchwright.planning.observed import Need, Observed, Reads, Scan
from batchwright.planning.tasks import Draft
from batchwright.resources import masking, tags
from batchwright.resources.desired import Source, Stack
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
        self.refresh()

    def refresh(self, kinds: Collection[Kind] = tuple(Kind)) -> None:
        """Also forgets every scan."""
        self.observed_at = self.aws.clock.now()
        self.observed: Observed = self._observer.observe(kinds)

    def scan(self, need: Need) -> Scan:
        if need not in self.observed.scans:
            found = self._scanner.scan(need, self._sources())
            self.observed = replace(self.observed, scans={**self.observed.scans, need: found})
        return self.observed.scans[need]

    def _sources(self) -> frozenset[Source]:
        if self.options.has_retention:
            return self.stack.retention.scan
        revisions = self.observed.all(Kind.JOB_DEFINITION)
        recorded = (tags.read_retention(live.tags.get(tags.RETENTION)) for live in revisions)
        scans = [retention.scan for retention in recorded if retention]
        return frozenset(source for scan in scans for source in scan) if scans else frozenset(Source)

    def draft(self, options: Options | None = None, memory: Memory | None = None) -> Draft:
        while True:
            draft = planner.plan(
                self.stack, self.observed, options or self.options, memory or Memory(), self.observed_at
            )
            if not draft.needs:
                return draft
            for need in Need:
                if need in draft.needs:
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
        if errors:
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
        """Of what would be done, and to what. Counts of jobs and housekeeping move by themselves."""
        entries: list[Any] = [self.stack.name, self.observed.account, self.observed.region]
        entries.append(tags.write_retention(self.stack.retention))
        for task in sorted(draft.changes, key=lambda task: task.key):
            resource = self.stack.resources.get(task.address)
            wanted = resolve([resource.request, dict(resource.tags)], draft.attributes) if resource else None
            found = sorted((item.path, repr(item.before)) for item in task.change.differences)
            entries.append([task.change.address, task.change.action, found, wanted])
        return hashlib.sha256(json.dumps(entries, sort_keys=True, default=str).encode()).hexdigest()[:16]
