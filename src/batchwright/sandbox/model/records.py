"""What the model holds. Tests may read these records; only the model changes them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from batchwright.sandbox.model.documents import Doc

UNFINISHED = ("SUBMITTED", "PENDING", "RUNNABLE", "STARTING", "RUNNING")  # JQ12
FINISHED = ("SUCCEEDED", "FAILED")


class CasualtyCause(StrEnum):
    ENVIRONMENT_DELETED = "environment deleted"
    QUEUE_DELETED = "queue deleted"
    INFRASTRUCTURE_UPDATE = "infrastructure update"
    DETACHED = "environment detached"
    DEREGISTERED = "revision deregistered"
    REVISION_MISSING = "revision missing"
    QUEUE_MISSING = "queue missing"
    QUEUE_DISABLED = "queue disabled"
    MACHINE_DELETED = "state machine deleted"
    REFUSED = "refused"  # a trigger's target refused the call for some other reason


@dataclass(frozen=True)
class Casualty:
    """Work that was lost to a change of infrastructure."""

    kind: str  # "job", "execution" or "trigger"
    subject: str  # the job's id, or the ARN of the execution or trigger
    cause: CasualtyCause
    detail: str
    time: datetime


@dataclass(eq=False, kw_only=True)
class Taggable:
    name: str
    arn: str
    tags: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class DefinitionRevision(Taggable):
    number: int
    body: Doc  # as it reads back, without its identity, status and tags
    status: str = "ACTIVE"


class ImageSource(StrEnum):
    BATCH = "batch"  # Batch's own, for the image type
    TEMPLATE = "template"
    ENVIRONMENT = "environment"  # its `imageId` or `imageIdOverride`


@dataclass(frozen=True)
class Image:
    id: str
    source: ImageSource
    image_type: str | None = None  # of Batch's own


@dataclass(eq=False, kw_only=True)
class Environment(Taggable):
    type: str
    state: str
    service_role: str
    resources: Doc  # `computeResources` as it reads back; empty when unmanaged
    settings: Doc  # the other top-level fields
    uuid: str
    status: str = "CREATING"
    status_reason: str = ""
    cluster_arn: str | None = None
    template_id: str | None = None
    template_version: int | None = None  # what its instances really use (CE19)
    override_templates: list[tuple[str, int]] = field(default_factory=list)
    image: Image | None = None  # what its instances boot (CE22)
    fault: str | None = None  # why it is INVALID, or is about to be
    undeletable: bool = False  # CE27
    generation: int = 1  # counts the times that its instances were replaced
    attached_until: float = 0.0  # CE24
    jobs: dict[str, BatchJob] = field(default_factory=dict, repr=False)  # STARTING or RUNNING on it
    used_vcpus: float = 0.0
    awaited_jobs: set[str] = field(default_factory=set)  # these keep it UPDATING
    activities: list[Doc] = field(default_factory=list, repr=False)  # of its Auto Scaling group (OP17)
    launch_failure: str | None = None  # why EC2 gives it no instance
    is_awaiting_instances: bool = False  # it has asked for one, which has not come or not joined
    has_launched: bool = False  # an instance, at any time
    has_own_instances: bool = False  # someone has joined some to an unmanaged one (OP12)

    @property
    def is_dead(self) -> bool:
        """Its instances start, and never join the cluster (OP19)."""
        return self.image is not None and self.image.id.startswith("ami-dead")

    @property
    def is_fargate(self) -> bool:
        return self.resources.get("type") in ("FARGATE", "FARGATE_SPOT")

    @property
    def has_instances(self) -> bool:
        return self.resources.get("type") in ("EC2", "SPOT")

    @property
    def is_eks(self) -> bool:
        return "eksConfiguration" in self.settings

    @property
    def platform(self) -> str:
        """As a job definition's `platformCapabilities` spells it, or EKS."""
        if self.resources.get("type") == "ECS_MANAGED_INSTANCES":
            return "MANAGED_INSTANCES"
        return "EKS" if self.is_eks else "FARGATE" if self.is_fargate else "EC2"

    @property
    def usable(self) -> bool:
        """Whether new jobs are placed on it (CE3, CE16, CE23)."""
        return self.state == "ENABLED" and self.status in ("VALID", "UPDATING") and not self.fault


@dataclass(eq=False, kw_only=True)
class Queue(Taggable):
    state: str
    priority: int
    order: list[Doc]  # `computeEnvironmentOrder` as it reads back
    settings: Doc
    status: str = "CREATING"
    jobs: list[BatchJob] = field(default_factory=list, repr=False)  # array children too
    runnable: deque[BatchJob] = field(default_factory=deque, repr=False)

    @property
    def environment_names(self) -> list[str]:
        """In the order in which they are tried."""
        entries = sorted(self.order, key=lambda entry: entry["order"])
        return [entry["computeEnvironment"].rpartition("/")[2] for entry in entries]


@dataclass(eq=False, kw_only=True)
class Policy(Taggable):
    body: Doc


@dataclass(eq=False, kw_only=True)
class Consumable(Taggable):
    type: str
    total: int
    created_at: float
    spent: int = 0
    tokens: dict[str, float] = field(default_factory=dict)  # of updates, each with its time


class NodeSize(NamedTuple):
    vcpus: float = 0
    memory: float = 0
    gpus: float = 0


@dataclass(eq=False, kw_only=True)
class BatchJob(Taggable):
    id: str
    queue: Queue = field(repr=False)
    revision: DefinitionRevision = field(repr=False)
    spec: Doc = field(repr=False)  # the definition's body with the submitter's overrides
    command: list[str]
    sizes: frozenset[NodeSize]
    vcpus: float
    created_at: float
    status: str = "SUBMITTED"
    status_reason: str | None = None
    started_at: float | None = None
    stopped_at: float | None = None
    exit_code: int | None = None
    container_reason: str | None = None
    blocked_by: str | None = None  # why it has nowhere to go, at the head of its queue
    blocked_since: float = 0.0
    runnable_at: float = 0
    first_in_line_at: float | None = None
    environment: Environment | None = field(default=None, repr=False)  # of its latest attempt
    task_id: str | None = None  # of its latest attempt
    attempts: list[Doc] = field(default_factory=list, repr=False)
    flags: Doc = field(default_factory=dict)  # isCancelled, isTerminated
    parent: BatchJob | None = field(default=None, repr=False)
    index: int | None = None
    children: list[BatchJob] = field(default_factory=list, repr=False)
    waits_for: int = 0  # unfinished dependencies, or children
    was_held: bool = False
    watchers: list[Callable[[BatchJob], None]] = field(default_factory=list, repr=False)

    @property
    def finished(self) -> bool:
        return self.status in FINISHED


@dataclass(frozen=True)
class TemplateVersion:
    number: int
    data: Doc
    description: str | None
    created_at: float


@dataclass(eq=False, kw_only=True)
class LaunchTemplate(Taggable):
    id: str
    created_at: float
    versions: dict[int, TemplateVersion] = field(default_factory=dict)
    default_version: int = 1
    versions_made: int = 0

    def resolve(self, version: str) -> TemplateVersion | None:
        if version == "$Latest":
            return self.versions[max(self.versions)]
        if version == "$Default":
            return self.versions[self.default_version]
        return self.versions.get(int(version)) if version.isdecimal() else None


@dataclass(frozen=True)
class MachineRevision:
    settings: Doc  # definition, roleArn, and the logging, tracing and encryption blocks
    program: Doc = field(repr=False)  # the definition, parsed
    revision_id: str | None
    updated_at: float

    @property
    def definition(self) -> str:
        return str(self.settings["definition"])


@dataclass(frozen=True)
class MachineVersion:
    arn: str
    revision: MachineRevision
    description: str | None
    created_at: float


@dataclass(eq=False, kw_only=True)
class Machine(Taggable):
    type: str
    created_at: float
    current: MachineRevision
    earlier: list[MachineRevision] = field(default_factory=list, repr=False)
    status: str = "ACTIVE"
    versions: dict[int, MachineVersion] = field(default_factory=dict, repr=False)
    versions_made: int = 0
    aliases: dict[str, Doc] = field(default_factory=dict)
    executions: list[Execution] = field(default_factory=list, repr=False)
    running: int = 0


@dataclass(eq=False, kw_only=True)
class Execution:
    name: str
    arn: str
    machine: Machine = field(repr=False)
    revision: MachineRevision = field(repr=False)  # SF1
    input: str
    started_through: Doc  # the version and alias ARNs, if any
    started_at: float
    status: str = "RUNNING"
    stopped_at: float | None = None
    outcome: Doc = field(default_factory=dict)  # output, or error and cause
    redrive_count: int = 0
    redriven_at: float | None = None
    events: int = 0
    state: str = ""  # the top-level state that it is in, where a redrive resumes
    state_input: object = None
    variables: Doc = field(default_factory=dict)
    jobs: list[BatchJob] = field(default_factory=list, repr=False)  # all that it submitted
    awaited_jobs: list[BatchJob] = field(default_factory=list, repr=False)  # these stop when it does


@dataclass(eq=False, kw_only=True)
class Trigger(Taggable):
    """An EventBridge rule, a schedule, a pipe or a subscriber."""

    kind: str  # "rule", "schedule", "pipe" or "subscriber"
    group: str  # a rule's bus or a schedule's group
    body: Doc  # as it reads back
    targets: dict[str, Doc] = field(default_factory=dict)  # a rule's, by id
    targets_busy_until: float = 0.0  # after a write to a rule
    counted_from: float = 0.0  # the moment from which a rate with no start date is counted


@dataclass(frozen=True)
class Firing:
    """A firing of a schedule or rule that came due by the clock, and was delivered."""

    trigger: str  # its ARN
    due: datetime
    requests: list[Doc]


@dataclass(eq=False, kw_only=True)
class TriggerGroup(Taggable):
    """An event bus or a schedule group."""

    body: Doc = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Function(Taggable):
    versions: dict[str, Doc]  # the settings of `$LATEST` and of each published version
    aliases: dict[str, Doc] = field(default_factory=dict)
