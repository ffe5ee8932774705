"""What was read from AWS: the resources, and the scans for work that depends on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.mentions import NOTHING, Mentions
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind


class Need(Enum):
    """A scan. Scans are costly, so one is made only when a plan asks for it."""

    CALLERS = auto()  # HOLDERS, with machines, executions and jobs whatever `retention.scan` says
    HOLDERS = auto()  # job definitions, and the sources that `retention.scan` names
    PINS = auto()  # of those, only job definitions and STANDING_CALLERS
    JOBS = auto()  # the jobs of the stack's queues, and of those that list its environments
    FAR_JOBS = auto()  # where every other queue's jobs run: it may once have listed an environment
    TEMPLATE_USERS = auto()  # users of launch templates outside Batch


# The gap of a scan that was not made, because it would have cost too much.
LEFT_FOR_PRUNE = Problem("it is left for `batchwright prune`, which scans the whole region")

# These start work again and again, on whatever they name.
TRIGGERS = (Source.RULES, Source.SCHEDULES, Source.PIPES, Source.SUBSCRIBERS)
STANDING_CALLERS = frozenset({*TRIGGERS, Source.FUNCTIONS, Source.STATE_MACHINES})


class VersionsOf(NamedTuple):
    """A scan of one machine's published versions, but for the newest `keep` that are not in `also`."""

    machine: str
    keep: int
    also: frozenset[int]


@dataclass(frozen=True)
class CanariesIn:
    """A scan of a temporary queue's jobs, finished ones too."""

    queue: str


@dataclass(frozen=True)
class ProbesOf:
    """A scan for the active revisions of the probe's job definition, which has its queue's name."""

    queue: str


@dataclass(frozen=True)
class DiagnosisOf:
    """Why a canary has failed, or has not started."""

    job: str


@dataclass(frozen=True)
class UseOf:
    """When a queue, a state machine or a published version was last used."""

    arn: str
    version: int | None = None
    is_express: bool = False


@dataclass(frozen=True)
class UseOfRevisions:
    """When these were last used, in any queue. Without `read_after`, this run's first reading will do."""

    arns: frozenset[str]
    read_after: datetime | None = None


Question = Need | VersionsOf | CanariesIn | ProbesOf | DiagnosisOf | UseOf | UseOfRevisions


class Use(NamedTuple):
    """The last job or execution of the past week, whoever started it."""

    name: str
    age: timedelta


class CanaryJob(NamedTuple):
    id: str
    name: str
    status: str
    created: datetime
    got_a_host: bool


class Version(NamedTuple):
    number: int
    is_ours: bool
    aliases: tuple[str, ...]


class UnfinishedJob(NamedTuple):
    """An unfinished job. `cluster` is None where AWS does not say where it runs (JQ17)."""

    id: str
    name: str
    queue: str
    running: bool
    created: datetime | None = None
    cluster: str | None = None
    definition: tuple[str, int] | None = None
    is_child: bool = False
    is_eks: bool | None = None
    started: datetime | None = None
    mentions: Mentions = NOTHING  # in what it was submitted with
    vcpus: float = 0
    stands_for: int = 1  # how many like it, itself included
    runs_in_sagemaker: bool = False  # it is not `running`, since it is on no compute environment

    @property
    def has_started(self) -> bool:
        return self.running or self.runs_in_sagemaker

    @property
    def label(self) -> str:
        others = f" and {self.stands_for - 1:,} like it" if self.stands_for > 1 else ""
        return f"{self.name} ({self.id}){others}"


class Holder(NamedTuple):
    """Something that may still submit a job. A rerunnable execution has ended, so is not `running`."""

    source: Source | None  # None for a job definition that names another, as a head job's does
    name: str
    mentions: Mentions
    machine: str = ""
    started: datetime | None = None
    running: bool = False
    express: bool = False
    version: int | None = None  # the published version that it is, or was started through
    revision: tuple[str, int] | None = None  # the revision that it is, or that the job runs
    stands_for: int = 1
    is_paused: bool = False  # a trigger that is disabled. It holds all the same.
    tag: tuple[str, str] | None = None  # the key and the value, of a queue's tag
    word: str = ""  # in an answer: the bare word that it holds by


class TemplateUse(NamedTuple):
    user: str
    template: str  # id or name
    version: str
    is_ours: bool = False


class Scan(NamedTuple):
    """With `gaps`, something could not be read, and an absence proves nothing."""

    jobs: Sequence[UnfinishedJob] = ()
    holders: Sequence[Holder] = ()
    template_uses: Sequence[TemplateUse] = ()
    old_versions: Sequence[Version] = ()
    canaries: Sequence[CanaryJob] = ()
    probes: Sequence[str] = ()  # ARNs
    diagnosis: Problem | None = None
    uses: Mapping[str, Use] = {}  # by ARN
    gaps: Sequence[Problem] = ()
    # A scan for holders may serve several passes. Only a fresh one lets anything be retired.
    began: datetime | None = None
    ended: datetime | None = None
    is_fresh: bool = False


class FarJobs(NamedTuple):
    """The latest complete FAR_JOBS scan. No job has landed on the environments in `closed` since."""

    jobs: Sequence[UnfinishedJob] = ()
    closed: frozenset[str] = frozenset()
    read_at: datetime | None = None


class Reads(NamedTuple):
    """What to observe: these names of each kind, and with `discover` whatever else the stack owns."""

    stack: str
    names: Mapping[Kind, frozenset[str]]
    discover: bool = False


class Motion(NamedTuple):
    """What may have changed since the last pass. The names are for kinds that are read one by one."""

    kinds: frozenset[Kind]
    written: frozenset[tuple[Kind, str]] = frozenset()
    retagged: frozenset[tuple[Kind, str]] = frozenset()

    def covers(self, other: "Motion") -> bool:
        return other.kinds <= self.kinds and other.written <= self.written and other.retagged <= self.retagged


class Listing(NamedTuple):
    """Every ACTIVE revision of the region, whoever owns it, as AWS describes it."""

    began: datetime
    revisions: Sequence[Json]


class Observed(NamedTuple):
    """`resources` maps a kind and an AWS name to what exists: one thing, or revisions, newest first."""

    partition: str
    region: str
    account: str
    resources: Mapping[Kind, Mapping[str, Sequence[Live]]] = {}
    gaps: Sequence[Problem] = ()  # with any, the stack may own more than `resources`
    unread: Mapping[Kind, Mapping[str, Problem]] = {}  # places, such as a bus
    is_crowded: bool = False  # of some kind, others have too many to have listed them all
    listing: Listing | None = None  # if that was the cheapest way to read the stack's job definitions
    scans: Mapping[Question, Scan] = {}
    far_jobs: FarJobs = FarJobs()

    def named(self, kind: Kind, name: str) -> Sequence[Live]:
        return self.resources.get(kind, {}).get(name, ())

    def one(self, kind: Kind, name: str) -> Live | None:
        found = self.named(kind, name)
        return found[0] if found else None

    def all(self, kind: Kind) -> list[Live]:
        return [live for _, found in sorted(self.resources.get(kind, {}).items()) for live in found]

    def everything(self) -> list[Live]:
        return [live for kind in Kind for live in self.all(kind)]

    def owned_by(self, stack: str) -> list[Live]:
        return [live for live in self.everything() if live.owner == stack]
