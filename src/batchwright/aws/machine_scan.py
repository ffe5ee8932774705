"""Finds what state machines, their versions and their executions name (SF1-SF8)."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError, unreadable
from batchwright.aws.execution_scan import Executions, ExecutionScan, version_number
from batchwright.aws.meter import Meter
from batchwright.model import tags
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.mentions import Mentions, mentions
from batchwright.model.observed import Holder, Version, VersionsOf
from batchwright.model.problems import Problem
from batchwright.model.timing import LAG
from batchwright.model.values import Json

# Three calls, of which AWS allows few (SF16). So this many machines can be scanned thrice within one burst.
_COST_OF_A_MACHINE = 6
_FEW_MACHINES = 16


class _Version(NamedTuple):
    is_ours: bool
    mentions: Mentions


@dataclass
class _Machine:
    """What is remembered of one, from scan to scan."""

    name: str
    arn: str
    is_express: bool
    is_deleting: bool = False
    revision: tuple[str | None, int] | None = None
    revision_seen_at: datetime | None = None
    versions: dict[str, _Version] = field(default_factory=dict)
    has_all_versions: bool = False
    executions: Executions = field(default_factory=Executions)


def list_machines(meter: Meter, is_wanted: Callable[[str], bool]) -> list[Json]:
    found: list[Json] = []
    for page in meter.aws.pages("stepfunctions", "ListStateMachines", maxResults=1000):
        wanted = [machine for machine in page["stateMachines"] if is_wanted(machine["name"])]
        found += wanted
        meter.expect(len(wanted) * _COST_OF_A_MACHINE)
    return found


class MachineScanner:
    def __init__(self) -> None:
        self._known: dict[tuple[str, datetime], _Machine] = {}  # a namesake numbers its versions anew

    def holders(
        self, meter: Meter, listing: list[Json], sources: Collection[Source], gaps: list[Problem]
    ) -> list[Holder]:
        """Definitions before executions, so that one started just before an update is still met.

        Adds to `gaps` the machines that cannot be read.
        """
        aws, machines = meter.aws, list(map(self._machine, listing))
        unread: dict[str, Problem] = {}
        is_crowded = len(machines) > _FEW_MACHINES

        def read_all(what: str, read: Callable[[_Machine], list[Holder]]) -> list[Holder]:
            def attempt(machine: _Machine) -> list[Holder]:
                try:
                    return aws.unless_missing(lambda: read(machine))
                except AwsError as error:
                    if error.is_outage:
                        raise
                    unread[machine.name] = error.problems[0]
                    return []

            return meter.gather(
                what, attempt, [m for m in machines if m.name not in unread and not m.is_deleting]
            )

        found = []
        if Source.STATE_MACHINES in sources:
            found += read_all("state machines", lambda machine: _definition(aws, machine))
        if Source.VERSIONS in sources:
            trusts_memory = is_crowded and Source.STATE_MACHINES in sources
            found += read_all(
                "state machines' versions", lambda machine: _versions(aws, machine, trusts_memory)
            )
        if Source.EXECUTIONS in sources:
            found += read_all("state machines' executions", lambda machine: _executions(aws, machine))
        gaps += unreadable(unread, "state machine", "state machines")
        return found

    def old_versions(self, aws: Aws, live: Live, which: VersionsOf) -> list[Version]:
        machine = self._machine(live.data)
        arns = sorted(aws.unless_missing(lambda: _version_arns(aws, machine)), key=version_number)
        old = arns[: -which.keep] + [arn for arn in arns[-which.keep :] if version_number(arn) in which.also]
        is_ours = {arn: version.is_ours for arn in old for version in _version(aws, machine, arn)}
        routes = _alias_routes(aws, machine.arn) if any(is_ours.values()) else []
        return [
            Version(version_number(arn), ours, tuple(alias for alias, routed in routes if routed == arn))
            for arn, ours in is_ours.items()
        ]

    def _machine(self, entry: Json) -> _Machine:
        new = _Machine(entry["name"], entry["stateMachineArn"], entry.get("type") == "EXPRESS")
        machine = self._known.setdefault((new.arn, entry["creationDate"]), new)
        machine.is_deleting = False
        return machine


def _definition(aws: Aws, machine: _Machine) -> list[Holder]:
    current = aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=machine.arn)
    revision = current.get("revisionId"), hash(current["definition"])
    if revision != machine.revision:
        machine.revision, machine.revision_seen_at = revision, aws.clock.now()
        machine.has_all_versions = False
    machine.is_deleting = current.get("status") == "DELETING"
    if machine.is_deleting:
        return []  # it starts nothing, and its executions take no further step (SF14)
    named = mentions(current["definition"])
    return [Holder(Source.STATE_MACHINES, machine.name, named, machine.name, express=machine.is_express)]


def _versions(aws: Aws, machine: _Machine, trusts_memory: bool) -> list[Holder]:
    """Only the current revision can be published (SF6). While that stays, a new version names nothing new."""
    if not (trusts_memory and machine.has_all_versions):
        is_settled = (
            machine.revision_seen_at is not None and aws.clock.now() >= machine.revision_seen_at + LAG
        )
        arns = _version_arns(aws, machine)
        machine.versions = {arn: version for arn in arns for version in _version(aws, machine, arn)}
        # A run may delete those that Batchwright published.
        machine.has_all_versions = is_settled and not any(
            version.is_ours for version in machine.versions.values()
        )
    numbered = ((version_number(arn), version.mentions) for arn, version in machine.versions.items())
    return [
        Holder(
            Source.VERSIONS, f"{machine.name}:{n}", named, machine.name, express=machine.is_express, version=n
        )
        for n, named in numbered
    ]


def _executions(aws: Aws, machine: _Machine) -> list[Holder]:
    if machine.is_express:
        return []  # (SF7)
    versions = {arn: version.mentions for arn, version in machine.versions.items()}
    return ExecutionScan(aws, machine.executions).holders(machine.name, machine.arn, versions)


def _version_arns(aws: Aws, machine: _Machine) -> list[str]:
    query: Json = {"stateMachineArn": machine.arn, "maxResults": 1000}
    listing = aws.items("stepfunctions", "ListStateMachineVersions", "stateMachineVersions", **query)
    return [entry["stateMachineVersionArn"] for entry in listing]


def _version(aws: Aws, machine: _Machine, arn: str) -> list[_Version]:
    def read() -> list[_Version]:
        if arn not in machine.versions:
            found = aws.call("stepfunctions", "DescribeStateMachine", stateMachineArn=arn)
            machine.versions[arn] = _Version(
                tags.is_our_version(found.get("description")), mentions(found["definition"])
            )
        return [machine.versions[arn]]

    return aws.unless_missing(read)


def aliased_versions(aws: Aws, machine_arn: str) -> set[int]:
    return {version_number(routed) for _, routed in _alias_routes(aws, machine_arn)}


def _alias_routes(aws: Aws, machine_arn: str) -> list[tuple[str, str]]:
    """Each alias's name with a version that it routes to."""

    def routes(entry: Json) -> list[tuple[str, str]]:
        arn = entry["stateMachineAliasArn"]
        alias = aws.call("stepfunctions", "DescribeStateMachineAlias", stateMachineAliasArn=arn)
        return [(alias["name"], route["stateMachineVersionArn"]) for route in alias["routingConfiguration"]]

    query = {"stateMachineArn": machine_arn}
    return aws.gather(
        routes, aws.items("stepfunctions", "ListStateMachineAliases", "stateMachineAliases", **query)
    )
