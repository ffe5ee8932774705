"""Finds what state machines, their versions and their executions name (SF1-SF8)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import takewhile

from batchwright.aws.client import Aws, AwsError
from batchwright.planning.context import LAG
from batchwright.planning.observed import Holder, Version, VersionsOf
from batchwright.planning.words import listed
from batchwright.resources import state_machine
from batchwright.resources.desired import Source
from batchwright.resources.kinds import KINDS
from batchwright.resources.mentions import Mentions, mentions, with_input
from batchwright.resources.problems import Problem
from batchwright.resources.values import Json, Kind

_REDRIVABLE_FOR = timedelta(days=14)  # (SF5)
_LONGEST_EXECUTION = timedelta(days=366)
_READ_AFTER_AN_UPDATE = 4
_MOST_DOUBTED = 100


@dataclass(frozen=True)
class _Definition:
    revision: str | None
    updated: datetime
    text: str
    mentions: Mentions = field(compare=False)

    def may_lag_at(self, start: datetime) -> bool:
        return self.revision is not None and start < self.updated + LAG


@dataclass(frozen=True)
class _Version:
    is_ours: bool
    mentions: Mentions


def _number_of(version_arn: str) -> int:
    return int(version_arn.rpartition(":")[2])


def _gap(unread: list[tuple[str, Problem]]) -> Problem:
    """Of machines that failed in the same way."""
    names, problem = sorted(name for name, _ in unread), min(unread, key=lambda pair: pair[0])[1]
    noun = "state machines" if names[1:] else "state machine"
    ignore = "A machine that submits no job of this stack can be left out, with retention.ignoreMachines."
    return Problem(
        f"The {noun} {listed(names)} cannot be read: {problem.cause}", f"{problem.remedy} {ignore}".strip()
    )


def _with_earlier_revisions(named: Mentions, earlier: Mentions) -> Mentions:
    seen = dict(sorted(earlier.pins))
    between = {
        (name, older)
        for name, revision in named.pins
        for older in range(max(seen.get(name, 0) + 1, revision - _MOST_DOUBTED), revision)
    }
    return replace(named, pins=named.pins | between)


class MachineScanner:
    """Remembers versions and executions, whose definitions never change. Use one for one run."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._versions: dict[str, _Version] = {}
        self._inputs: dict[str, Mentions] = {}
        self._executions: dict[str, _Definition] = {}

    def holders(
        self, sources: Collection[Source], skipped: Collection[str], gaps: list[Problem]
    ) -> list[Holder]:
        """Adds to `gaps` the machines that cannot be read."""
        unread: defaultdict[str, list[tuple[str, Problem]]] = defaultdict(list)

        def scan(machine: Json) -> list[Holder]:
            try:
                return self._aws.unless_missing(lambda: self._scan(machine, sources))
            except AwsError as error:
                if not error.code and (error.unsure or error.unreachable):
                    raise  # an outage, which every other machine would meet too
                unread[error.problems[0].remedy].append((machine["name"], error.problems[0]))
                return []

        machines = self._aws.items("stepfunctions", "ListStateMachines", "stateMachines", maxResults=1000)
        found = self._aws.gather(scan, (machine for machine in machines if machine["name"] not in skipped))
        gaps.extend(map(_gap, unread.values()))
        return found

    def old_versions(self, which: VersionsOf) -> list[Version]:
        aws = self._aws
        machine = KINDS[Kind.STATE_MACHINE].arn(aws.partition, aws.region, aws.account, which.machine)
        arns = sorted(aws.unless_missing(lambda: self._version_arns(machine)), key=_number_of)
        old = arns[: -which.keep] + [arn for arn in arns[-which.keep :] if _number_of(arn) in which.also]
        is_ours = {arn: version.is_ours for arn in old for version in self._version(arn)}
        routes = self._alias_routes(machine) if any(is_ours.values()) else []
        return [
            Version(_number_of(arn), ours, tuple(alias for alias, routed in routes if routed == arn))
            for arn, ours in is_ours.items()
        ]

    def _alias_routes(self, machine: str) -> list[tuple[str, str]]:
        """Each alias's name with a version that it routes to."""
        aws = self._aws

        def routes(entry: Json) -> list[tuple[str, str]]:
            arn = entry["stateMachineAliasArn"]
            alias = aws.call("stepfunctions", "DescribeStateMachineAlias", stateMachineAliasArn=arn)
            return [
                (alias["name"], route["stateMachineVersionArn"]) for route in alias["routingConfiguration"]
            ]

        listing = aws.items(
            "stepfunctions", "ListStateMachineAliases", "stateMachineAliases", stateMachineArn=machine
        )
        return aws.gather(routes, listing)

    def _version_arns(self, machine: str) -> list[str]:
        listing = self._aws.items(
            "stepfunctions", "ListStateMachineVersions", "stateMachineVersions", stateMachineArn=machine
        )
        return [entry["stateMachineVersionArn"] for entry in listing]

    def _scan(self, machine: Json, sources: Collection[Source]) -> list[Holder]:
        """Definitions before executions, so that one started just before an update is still met."""
        aws, name, arn = self._aws, machine["name"], machine["stateMachineArn"]
        express = machine.get("type") == "EXPRESS"
        found = []
        if Source.STATE_MACHINES in sources:
            current = aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
            if current.get("status") == "DELETING":
                return []  # it starts nothing, and its executions take no further step (SF14)
            named = mentions(current["definition"])
            found.append(Holder(Source.STATE_MACHINES, name, named, machine=name, express=express))
        if Source.VERSIONS in sources:
            for version_arn in self._version_arns(arn):
                number = _number_of(version_arn)
                found += [
                    Holder(
                        Source.VERSIONS,
                        f"{name}:{number}",
                        one.mentions,
                        name,
                        express=express,
                        version=number,
                    )
                    for one in self._version(version_arn)
                ]
        if Source.EXECUTIONS in sources and not express:
            found += self._execution_holders(name, arn)
        return found

    def _version(self, arn: str) -> list[_Version]:
        def read() -> list[_Version]:
            if arn not in self._versions:
                version = self._aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
                self._versions[arn] = _Version(
                    state_machine.is_our_version(version), mentions(version["definition"])
                )
            return [self._versions[arn]]

        return self._aws.unless_missing(read)

    def _execution_holders(self, machine: str, arn: str) -> list[Holder]:
        by_version: defaultdict[str | None, list[Json]] = defaultdict(list)
        for execution in self._live_executions(arn):
            by_version[execution.get("stateMachineVersionArn")].append(execution)
        found = []
        for version, executions in by_version.items():
            if version is None:
                named = self._mentions_of(executions)
            else:
                shared = (self._versions.get(version) or self._definition(executions[0])).mentions
                named = [shared] * len(executions)
            found += [
                Holder(
                    Source.EXECUTIONS,
                    f"{machine}/{e['name']}",
                    self._with_input(e, m) if m.passes_its_input else m,
                    machine,
                    e["startDate"],
                    e["status"] == "RUNNING",
                    version=_number_of(version) if version else None,
                )
                for e, m in zip(executions, named, strict=True)
            ]
        return found

    def _with_input(self, execution: Json, named: Mentions) -> Mentions:
        arn = execution["executionArn"]
        if arn not in self._inputs:
            try:
                reply = self._aws.call("stepfunctions", "DescribeExecution", executionArn=arn)
            except AwsError as error:
                if not error.denied and not error.code.startswith("Kms"):
                    raise AwsError(error.problems[0]) from error
                return replace(named, computes_definition=True, computes_queue=True)  # it may name anything
            self._inputs[arn] = with_input(named, reply.get("input", ""))
        return self._inputs[arn]

    def _live_executions(self, arn: str) -> list[Json]:
        """Running or redrivable, oldest first. RUNNING is listed twice, since one can move either way."""
        now = self._aws.clock.now()
        found: dict[str, Json] = {}
        for status in ("RUNNING", "FAILED", "TIMED_OUT", "ABORTED", "RUNNING"):
            query: Json = {"stateMachineArn": arn, "statusFilter": status, "maxResults": 1000}
            listing = self._aws.items("stepfunctions", "ListExecutions", "executions", **query)
            recent = takewhile(lambda e: e.get("stopDate", now) >= now - _REDRIVABLE_FOR, listing)  # (SF4)
            for execution in reversed(list(recent)):
                if execution["startDate"] > now - _LONGEST_EXECUTION:
                    found[execution["executionArn"]] = execution
        return sorted(found.values(), key=lambda execution: execution["startDate"])

    def _mentions_of(self, executions: list[Json]) -> list[Mentions]:
        """One for each. An execution between two that share a definition shares it too.

        That may be untrue just after an update (SF3). An unread execution from then is taken to
        name the earlier revisions too, back to those of the last definition that was seen.
        """
        read = self._sample(executions)
        found, earlier, newest = [], Mentions(), read[0]
        seen: set[_Definition] = {newest}
        doubted: set[_Definition] = set()
        for index, execution in enumerate(executions):
            if index in read and read[index] not in seen and read[index].updated >= newest.updated:
                seen.add(read[index])
                earlier, newest = newest.mentions, read[index]
            named = read.get(index, newest).mentions
            if index not in read and newest.may_lag_at(execution["startDate"]) and newest not in doubted:
                doubted.add(newest)
                named = _with_earlier_revisions(named, earlier)
            found.append(named)
        return found

    def _sample(self, executions: list[Json]) -> dict[int, _Definition]:
        """AWS allows one read a second (SF16), so this reads the ends of each run, and its first few."""
        starts = [execution["startDate"] for execution in executions]
        read: dict[int, _Definition] = {}

        def at(index: int) -> _Definition:
            if index not in read:
                read[index] = self._definition(executions[index])
            return read[index]

        spans = [(0, len(executions) - 1)]
        while spans:
            low, high = spans.pop()
            if at(low) != at(high) and high - low > 1:
                boundary = bisect_left(starts, at(high).updated, low, high)
                guesses = (boundary - 1, boundary, (low + high) // 2)
                middle = next(index for index in guesses if low < index < high)
                spans += [(low, middle), (middle, high)]
        firsts = {definition: index for index, definition in sorted(read.items(), reverse=True)}
        for definition, first in firsts.items():
            for index in range(first + 1, min(first + 1 + _READ_AFTER_AN_UPDATE, len(executions))):
                if definition.may_lag_at(starts[index]):
                    at(index)
        return read

    def _definition(self, execution: Json) -> _Definition:
        arn = execution["executionArn"]
        if arn not in self._executions:
            try:
                reply = self._aws.call("stepfunctions", "DescribeStateMachineForExecution", executionArn=arn)
            except AwsError as error:
                # Without its code, so that one unreadable execution is a gap and not a deleted machine.
                raise AwsError(error.problems[0]) from error
            text = reply["definition"]
            self._executions[arn] = _Definition(
                reply.get("revisionId"), reply["updateDate"], text, mentions(text)
            )
        return self._executions[arn]
