"""Finds what a state machine's running and redrivable executions name (SF1-SF8)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.desired import Source
from batchwright.model.mentions import Mentions, mentions, with_input
from batchwright.model.observed import Holder
from batchwright.model.timing import LAG
from batchwright.model.values import Json

_REDRIVABLE = ("FAILED", "TIMED_OUT", "ABORTED")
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


def _with_earlier_revisions(named: Mentions, earlier: Mentions) -> Mentions:
    seen = dict(sorted(earlier.pins))
    between = {
        (name, older)
        for name, revision in named.pins
        for older in range(max(seen.get(name, 0) + 1, revision - _MOST_DOUBTED), revision)
    }
    return named._replace(pins=named.pins | between)


@contextmanager
def _as_a_gap() -> Iterator[None]:
    """Drops an error's code, so that one unreadable execution is not taken for a deleted machine."""
    try:
        yield
    except AwsError as error:
        raise AwsError(error.problems[0]) from error


def version_number(arn: str) -> int:
    return int(arn.rpartition(":")[2])


@dataclass
class Executions:
    """What is remembered of one machine's executions. Their definitions and inputs never change."""

    definitions: dict[str, _Definition] = field(default_factory=dict)
    inputs: dict[str, Mentions] = field(default_factory=dict)
    fill_a_page: bool = False


class ExecutionScan:
    def __init__(self, aws: Aws, known: Executions) -> None:
        self._aws = aws
        self._known = known

    def holders(self, machine: str, arn: str, versions: Mapping[str, Mentions]) -> list[Holder]:
        by_version: defaultdict[str | None, list[Json]] = defaultdict(list)
        for execution in self._live_executions(arn):
            by_version[execution.get("stateMachineVersionArn")].append(execution)
        found = []
        for version, executions in by_version.items():
            if version is None:
                named = self._mentions_of(executions)
            else:
                shared = versions.get(version) or self._definition(executions[0]).mentions
                named = [shared] * len(executions)
            found += [
                Holder(
                    Source.EXECUTIONS,
                    f"{machine}/{e['name']}",
                    self._with_input(e, m) if m.passes_its_input else m,
                    machine,
                    e["startDate"],
                    e["status"] == "RUNNING",
                    version=version_number(version) if version else None,
                )
                for e, m in zip(executions, named, strict=True)
            ]
        return found

    def _with_input(self, execution: Json, named: Mentions) -> Mentions:
        arn = execution["executionArn"]
        if arn not in self._known.inputs:
            with _as_a_gap():
                reply = self._aws.call("stepfunctions", "DescribeExecution", executionArn=arn)
            self._known.inputs[arn] = with_input(named, reply.get("input", ""))
        return self._known.inputs[arn]

    def _live_executions(self, arn: str) -> list[Json]:
        """Running or redrivable, oldest first."""
        now = self._aws.clock.now()
        query: Json = {"stateMachineArn": arn, "maxResults": 1000}

        def is_recent(execution: Json) -> bool:
            return bool(execution.get("stopDate", now) >= now - _REDRIVABLE_FOR)

        listed: list[Json] = []
        if not self._known.fill_a_page:  # one page without a next is all there is
            page = self._aws.call("stepfunctions", "ListExecutions", **query)
            self._known.fill_a_page = bool(page.get("nextToken"))
            listed = [e for e in reversed(page["executions"]) if e["status"] != "SUCCEEDED" and is_recent(e)]
        if self._known.fill_a_page:
            listed = []
            for status in ("RUNNING", *_REDRIVABLE, "RUNNING"):  # twice, since one can move either way
                listing = self._aws.items(
                    "stepfunctions", "ListExecutions", "executions", statusFilter=status, **query
                )
                listed += reversed(list(takewhile(is_recent, listing)))  # (SF4)
        found = {e["executionArn"]: e for e in listed if e["startDate"] > now - _LONGEST_EXECUTION}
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
        if arn not in self._known.definitions:
            with _as_a_gap():
                reply = self._aws.call("stepfunctions", "DescribeStateMachineForExecution", executionArn=arn)
            text = reply["definition"]
            self._known.definitions[arn] = _Definition(
                reply.get("revisionId"), reply["updateDate"], text, mentions(text)
            )
        return self._known.definitions[arn]


def count_running(aws: Aws, machine_arn: str) -> int:
    query: Json = {"stateMachineArn": machine_arn, "statusFilter": "RUNNING", "maxResults": 1000}
    return sum(1 for _ in aws.items("stepfunctions", "ListExecutions", "executions", **query))
