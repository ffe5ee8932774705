"""Finds what state machines, their versions and their executions name (SF1-SF8)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from batchwright.aws.client import Aws, AwsError
from batchwright.planning.context import LAG
from batchwright.planning.observed import Holder
from batchwright.resources.desired import Source
from batchwright.resources.mentions import Mentions, mentions
from batchwright.resources.values import Json

_REDRIVABLE_FOR = timedelta(days=14)  # (SF5)
_LONGEST_EXECUTION = timedelta(days=366)
_READ_AFTER_AN_UPDATE = 4


@dataclass(frozen=True)
class _Definition:
    revision: str | None
    updated: datetime
    text: str
    mentions: Mentions = field(compare=False)


class MachineScanner:
    """Remembers versions and executions, whose definitions never change."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._versions: dict[str, Mentions] = {}
        self._executions: dict[str, _Definition] = {}

    def holders(self, sources: Collection[Source]) -> list[Holder]:
        machines = self._aws.items("stepfunctions", "ListStateMachines", "stateMachines", maxResults=1000)
        return self._aws.gather(lambda machine: self._scan(machine, sources), machines)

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
            listing = aws.items(
                "stepfunctions", "ListStateMachineVersions", "stateMachineVersions", stateMachineArn=arn
            )
            for version in [entry["stateMachineVersionArn"] for entry in listing]:
                label = f"{name}:{version.rpartition(':')[2]}"
                found += [
                    Holder(Source.VERSIONS, label, named, name, express=express)
                    for named in self._version(version)
                ]
        if Source.EXECUTIONS in sources and not express:
            found += self._execution_holders(name, arn)
        return found

    def _version(self, arn: str) -> list[Mentions]:
        def read() -> list[Mentions]:
            if arn not in self._versions:
                version = self._aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
                self._versions[arn] = mentions(version["definition"])
            return [self._versions[arn]]

        return self._aws.unless_missing(read)

    def _execution_holders(self, machine: str, arn: str) -> list[Holder]:
        by_version: defaultdict[str | None, list[Json]] = defaultdict(list)
        for execution in self._live_executions(arn):
            by_version[execution.get("stateMachineVersionArn")].append(execution)
        found = []
        for version, executions in by_version.items():
            if version is None:
                named = [definition.mentions for definition in self._definitions_of(executions)]
            else:
                named = [self._versions.get(version) or self._definition(executions[0]).mentions] * len(
                    executions
                )
            found += [
                Holder(
                    Source.EXECUTIONS,
                    f"{machine}/{e['name']}",
                    m,
                    machine,
                    e["startDate"],
                    e["status"] == "RUNNING",
                )
                for e, m in zip(executions, named, strict=True)
            ]
        return found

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

    def _definitions_of(self, executions: list[Json]) -> list[_Definition]:
        """One for each. AWS allows one read a second (SF16), so only the ends of each run are read.

        Executions between two that share a definition share it too. Just after an update one may
        still start on the old definition (SF3), so the first few of each run are read as well.
        """
        starts = [execution["startDate"] for execution in executions]
        read: dict[int, _Definition] = {}

        def at(index: int) -> _Definition:
            if index not in read:
                read[index] = self._definition(executions[index])
            return read[index]

        spans = [(0, len(executions) - 1)]
        while spans:
            low, high = spans.pop()
            if at(low) == at(high) or high - low < 2:
                continue
            boundary = bisect_left(starts, at(high).updated, low, high)
            middle = (
                boundary - 1
                if boundary - 1 > low
                else boundary
                if low < boundary < high
                else (low + high) // 2
            )
            spans += [(low, middle), (middle, high)]
        firsts = {definition: index for index, definition in sorted(read.items(), reverse=True)}
        for definition, first in firsts.items():
            for index in range(first + 1, min(first + 1 + _READ_AFTER_AN_UPDATE, len(executions))):
                if definition.revision is not None and starts[index] < definition.updated + LAG:
                    at(index)

        found, newest = [], at(0)
        for index in range(len(executions)):
            newest = max(read.get(index, newest), newest, key=lambda definition: definition.updated)
            found.append(read.get(index, newest))
        return found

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
