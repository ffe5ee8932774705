"""Makes the scans that a plan asks for. What cannot be read becomes a gap, never an absence."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple, ParamSpec, TypeVar

from batchwright.aws import api, job_scan, use_scan
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.aws.function_scan import function_holders
from batchwright.aws.machine_scan import MachineScanner, list_machines
from batchwright.aws.meter import Budget, Meter, TooCostly
from batchwright.aws.trigger_scan import TriggerScanner, list_triggers
from batchwright.model import tags
from batchwright.model.desired import LeftOut, Retention, Source
from batchwright.model.live import Live
from batchwright.model.mentions import NOTHING, Mentions, among, mentions_of_definition, mentions_of_variables
from batchwright.model.observed import (
    STANDING_CALLERS,
    TRIGGERS,
    Holder,
    Listing,
    Need,
    Scan,
    TemplateUse,
    UnfinishedJob,
    UseOf,
    VersionsOf,
)
from batchwright.model.problems import Problem
from batchwright.model.timing import LAG
from batchwright.model.values import Json

_T = TypeVar("_T")
_P = ParamSpec("_P")
_MACHINES = frozenset({Source.STATE_MACHINES, Source.VERSIONS, Source.EXECUTIONS})
_LISTINGS_OF_A_QUEUE = 5  # at the least
_LISTINGS_OF_WHAT_MAY_RUN = 3


class Narrowing(NamedTuple):
    """How the user leaves out what cannot be read. Each ends a gap's remedy, and `{}` is the source."""

    of_a_service: str
    of_a_machine: str
    of_a_bus: str
    of_a_function: str


BY_RETENTION = Narrowing(
    "Or leave `{}` out of retention.scan, and apply: they then hold nothing.",
    *(
        f"A {noun} that starts no work of this stack can be left out: list it in retention.{key}, and apply."
        for noun, key in (
            ("machine", "ignoreMachines"),
            ("bus", "ignoreBuses"),
            ("function", "ignoreFunctions"),
        )
    ),
)
BY_FLAGS = Narrowing(
    "Or pass --skip {}: what they name is then not seen.",
    *(
        f"A {noun} that starts none of this work can be left out, with --ignore-{noun}."
        for noun in ("machine", "bus", "function")
    ),
)


class Reach(NamedTuple):
    """Where a scan for holders looks. The machines in `own` are read whatever the patterns say."""

    sources: frozenset[Source] = frozenset(Source)
    only_machines: frozenset[str] = frozenset()
    ignored_machines: frozenset[str] = frozenset()
    ignored_buses: frozenset[str] = frozenset()
    ignored_functions: frozenset[str] = frozenset()
    own: frozenset[str] = frozenset()
    narrowing: Narrowing = BY_RETENTION

    @staticmethod
    def of(need: Need, retention: Retention, own: Collection[str], narrowing: Narrowing) -> "Reach":
        sources = retention.scan
        if need is Need.CALLERS:  # deleting a queue or a machine ends the work in it
            sources |= _MACHINES | {Source.JOBS}
        elif need is Need.PINS:
            sources &= STANDING_CALLERS
        ignored = retention.ignored_machines, retention.ignored_buses, retention.ignored_functions
        reach = Reach(sources, retention.only_machines, *ignored, narrowing=narrowing)
        return reach._replace(own=frozenset(name for name in own if not reach.has_machine(name)))

    @staticmethod
    def without(left_out: LeftOut, sources: Iterable[Source]) -> "Reach":
        kept = frozenset(source for source in sources if source not in left_out.sources)
        machines, buses, functions = map(frozenset, (left_out.machines, left_out.buses, left_out.functions))
        return Reach(kept, frozenset(), machines, buses, functions, narrowing=BY_FLAGS)

    def has_machine(self, name: str) -> bool:
        is_chosen = not self.only_machines or _matches(name, self.only_machines)
        return name in self.own or (is_chosen and not _matches(name, self.ignored_machines))

    def has_bus(self, name: str) -> bool:
        return not _matches(name, self.ignored_buses)

    def has_function(self, name: str) -> bool:
        return not _matches(name, self.ignored_functions)

    def covers(self, other: "Reach") -> bool:
        return self.sources >= other.sources and self._replace(sources=other.sources) == other


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _or_a_gap(scan: Callable[_P, Scan]) -> Callable[_P, Scan]:
    def attempt(*args: _P.args, **kwargs: _P.kwargs) -> Scan:
        try:
            return scan(*args, **kwargs)
        except AwsError as error:
            return Scan(gaps=error.problems)

    return attempt


class Scanner:
    """Remembers what cannot change, so a second scan costs less. Over its budget, one raises TooCostly."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._machines = MachineScanner()
        self._triggers = TriggerScanner()
        self._revisions: dict[str, Mentions] = {}
        self._plain_jobs: set[str] = set()
        self._revision_uses = use_scan.RevisionUses()

    @_or_a_gap
    def jobs(self, queues: Sequence[Live], *, counts_waiting: bool = False) -> Scan:
        with Meter(self._aws) as meter:
            read = partial(job_scan.jobs_in, meter.aws, plain=self._plain_jobs, counts_waiting=counts_waiting)
            return Scan(jobs=meter.gather("queues' jobs", read, queues))

    @_or_a_gap
    def places(self, queues: Sequence[Live], budget: Budget | None) -> Scan:
        with Meter(self._aws, budget) as meter:
            meter.expect(len(queues) * _LISTINGS_OF_WHAT_MAY_RUN)
            read = partial(job_scan.places_of, meter.aws)
            return Scan(jobs=meter.gather("other queues' jobs", read, queues))

    @_or_a_gap
    def canaries(self, queue: str) -> Scan:
        return Scan(canaries=job_scan.canaries_in(self._aws, queue))

    @_or_a_gap
    def probes(self, name: str) -> Scan:
        return Scan(probes=job_scan.probes_named(self._aws, name))

    @_or_a_gap
    def template_users(self, budget: Budget | None) -> Scan:
        with Meter(self._aws, budget) as meter:
            meter.begin("listing Auto Scaling groups")
            return Scan(template_uses=_scaling_groups(meter.aws))

    @_or_a_gap
    def old_versions(self, machine: Live, which: VersionsOf) -> Scan:
        with Meter(self._aws) as meter:
            meter.begin(f"reading the versions of {machine.name}")
            return Scan(old_versions=self._machines.old_versions(meter.aws, machine, which))

    def own_work(
        self, machines: Sequence[Live], queues: Sequence[Live], names: Set[str], budget: Budget
    ) -> Scan:
        """The executions and jobs of these alone. It says what is protected, and never that nothing is."""
        with Meter(self._aws, budget) as meter:
            listing = [machine.data for machine in machines]
            executions = _attempt(lambda: self._machines.holders(meter, listing, [Source.EXECUTIONS], []), [])
            return Scan(jobs=_attempt(lambda: _holding_jobs(meter, queues, names), []), holders=executions)

    @_or_a_gap
    def use_of_queue(self, queue: Live, now: datetime) -> Scan:
        use = use_scan.of_queue(self._aws, queue, now)
        return Scan(uses={queue.arn: use} if use else {})

    @_or_a_gap
    def use_of_machine(self, which: UseOf, now: datetime) -> Scan:
        read = use_scan.of_express_machine if which.is_express else use_scan.of_standard_machine
        use = read(self._aws, which.arn, which.version, now)
        return Scan(uses={which.arn: use} if use else {})

    @_or_a_gap
    def use_of_revisions(
        self, arns: Collection[str], read_after: datetime, now: datetime, budget: Budget | None = None
    ) -> Scan:
        with Meter(self._aws, budget) as meter:
            return Scan(uses=self._revision_uses.read(meter, arns, read_after, now))

    def holders(self, reach: Reach, budget: Budget | None = None, listing: Listing | None = None) -> Scan:
        """With a `listing`, job definitions are not listed again, and the scan counts as begun with that."""
        with Meter(self._aws, budget) as meter:
            found = self._holders(meter, reach, listing.revisions if listing else _active_revisions(meter))
            return found._replace(began=(listing or meter).began, ended=self._aws.clock.now())

    def _holders(self, meter: Meter, reach: Reach, revisions: Iterable[Json]) -> Scan:
        sources, narrowing = reach.sources, reach.narrowing
        by_advice: defaultdict[str, list[Problem]] = defaultdict(list)
        gaps = by_advice[""]

        def gaps_of(source: Source) -> list[Problem]:
            return by_advice[narrowing.of_a_service.format(source)]

        # First the listings, which tell what the rest will cost.
        machines = (
            _attempt(lambda: list_machines(meter, reach.has_machine), gaps) if sources & _MACHINES else []
        )
        has_queues = bool(sources & {Source.JOBS, Source.QUEUE_TAGS})
        queues = _attempt(lambda: api.queues(meter.aws), gaps) if has_queues else []
        meter.expect(len(queues) * _LISTINGS_OF_A_QUEUE if Source.JOBS in sources else 0)
        bus_gaps = by_advice[narrowing.of_a_bus]
        triggers = {
            source: _attempt(partial(list_triggers, meter, source, reach.has_bus, bus_gaps), gaps_of(source))
            for source in TRIGGERS
            if source in sources
        }
        holders = _attempt(lambda: list(map(self._revision, revisions)), gaps)
        names = {holder.revision[0] for holder in holders if holder.revision}
        names |= {queue.name for queue in queues} | {machine["name"] for machine in machines}

        # Work flows from triggers to executions to jobs. Read in that order, none slips between two reads.
        if Source.FUNCTIONS in sources:
            locked = by_advice[narrowing.of_a_function]
            read = partial(function_holders, meter, reach.has_function, names, locked)
            holders += _attempt(read, gaps_of(Source.FUNCTIONS))
        for source, listing in triggers.items():
            holders += _attempt(partial(self._triggers.holders, meter, source, listing), gaps_of(source))
        machine_gaps = by_advice[narrowing.of_a_machine]
        holders += _attempt(lambda: self._machines.holders(meter, machines, sources, machine_gaps), gaps)
        if has_queues and self._aws.clock.now() - meter.began > LAG:
            queues = _attempt(lambda: api.queues(meter.aws), gaps)  # work may have moved to a new one
        holders += _queue_tags(queues, names) if Source.QUEUE_TAGS in sources else ()
        jobs = _attempt(lambda: _holding_jobs(meter, queues, names), gaps) if Source.JOBS in sources else []
        advised = (
            Problem(gap.cause, f"{gap.remedy} {advice}".strip())
            for advice, found in by_advice.items()
            for gap in found
        )
        return Scan(jobs=jobs, holders=holders, gaps=sorted(dict.fromkeys(advised), key=str))

    def _revision(self, data: Json) -> Holder:
        name, revision, arn = data["jobDefinitionName"], data["revision"], data["jobDefinitionArn"]
        if arn not in self._revisions:
            named = mentions_of_definition(name, data)
            self._revisions[arn] = NOTHING if named == NOTHING else named
        return Holder(None, f"{name}:{revision}", self._revisions[arn], revision=(name, revision))


def _active_revisions(meter: Meter) -> Iterator[Json]:
    """Anyone's, since a head job's definition may be another stack's or another tool's."""
    meter.begin("listing job definitions")
    pages = meter.aws.pages("batch", "DescribeJobDefinitions", status="ACTIVE", maxResults=100)
    for number, page in enumerate(pages, 1):
        if meter.budget and page.get("nextToken") and number >= meter.budget.definition_pages:
            raise TooCostly
        yield from page.get("jobDefinitions", ())


def _holding_jobs(meter: Meter, queues: Sequence[Live], names: Set[str]) -> list[UnfinishedJob]:
    return meter.gather("queues' jobs", lambda queue: job_scan.holding_jobs(meter, queue, names), queues)


def _queue_tags(queues: Sequence[Live], names: Set[str]) -> Iterator[Holder]:
    """Some workflow engines find where to submit in a tag of the queue that they run in."""
    for queue in (queue for queue in queues if queue.status != "DELETING"):
        own = tags.users_own(queue.tags)
        numbers = mentions_of_variables(own).numbers  # a name and its revision may be in two tags
        for key, value in own.items():
            named = mentions_of_variables({key: value})._replace(numbers=numbers)
            if (named := among(named, names)) != NOTHING:
                yield Holder(Source.QUEUE_TAGS, queue.name, named, tag=(key, value))


def _attempt(read: Callable[[], list[_T]], gaps: list[Problem]) -> list[_T]:
    try:
        return read()
    except AwsError as error:
        gaps.extend(error.problems)
        return []


def _scaling_groups(aws: Aws) -> list[TemplateUse]:
    def specifications(value: Any) -> list[dict[str, str]]:
        if isinstance(value, dict) and ("LaunchTemplateId" in value or "LaunchTemplateName" in value):
            return [value]
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [found for item in inner for found in specifications(item)]

    return [
        TemplateUse(
            f"Auto Scaling group {group['AutoScalingGroupName']}",
            use.get("LaunchTemplateId") or use["LaunchTemplateName"],
            use.get("Version") or "$Default",
        )
        for group in aws.items(
            "autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroups", MaxRecords=100
        )
        for use in specifications([group.get("LaunchTemplate"), group.get("MixedInstancesPolicy")])
    ]
