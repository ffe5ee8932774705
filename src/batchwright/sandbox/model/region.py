"""Everything that exists in one region of the account."""

from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from batchwright.sandbox.model.documents import Doc, omit
from batchwright.sandbox.model.records import (
    BatchJob,
    Casualty,
    CasualtyCause,
    Consumable,
    DefinitionRevision,
    Environment,
    Execution,
    Firing,
    Function,
    LaunchTemplate,
    Machine,
    Policy,
    Queue,
    Taggable,
    Trigger,
    TriggerGroup,
)
from batchwright.sandbox.model.switches import Switches
from batchwright.sandbox.model.timeline import ChangeJournal, Timeline, as_datetime

R = TypeVar("R", bound=Taggable)
_PARTITIONS = {
    "cn-": "aws-cn",
    "us-gov-": "aws-us-gov",
    "us-iso-": "aws-iso",
    "us-isob-": "aws-iso-b",
    "eu-isoe-": "aws-iso-e",
    "us-isof-": "aws-iso-f",
    "eusc-": "aws-eusc",
}


class TagIndex:
    """The tagging API's copy of the tags, with sorted listings so that a page needs no full scan."""

    def __init__(self) -> None:
        self.tags: dict[str, dict[str, str]] = {}
        self.arns: list[str] = []
        self.arns_by_key: dict[str, list[str]] = {}

    def record(self, arn: str, tags: dict[str, str]) -> None:
        if arn not in self.tags:
            if not tags:
                return  # QL5: a resource that was never tagged is not listed
            insort(self.arns, arn)
        old = self.tags.get(arn, {})
        for key in tags:
            if key not in old:
                insort(self.arns_by_key.setdefault(key, []), arn)
        for key in old:
            if key not in tags:
                self.arns_by_key[key].remove(arn)
        self.tags[arn] = tags


@dataclass(eq=False, repr=False)
class RegionState:
    name: str
    account: str
    switches: Switches
    # All the regions of an account share these four.
    timeline: Timeline
    journal: ChangeJournal
    random: Random
    casualties: list[Casualty]

    def __post_init__(self) -> None:
        self.partition = next((p for start, p in _PARTITIONS.items() if self.name.startswith(start)), "aws")

        self.revisions: list[DefinitionRevision] = []  # oldest first
        self.revisions_by_name: dict[str, list[DefinitionRevision]] = {}  # revision n is at n - 1
        self.environments: dict[str, Environment] = {}
        self.queues: dict[str, Queue] = {}
        self.policies: dict[str, Policy] = {}
        self.consumables: dict[str, Consumable] = {}
        self.jobs: dict[str, BatchJob] = {}
        self.templates: dict[str, LaunchTemplate] = {}  # by id
        self.machines: dict[str, Machine] = {}
        self.executions: dict[str, Execution] = {}  # by ARN
        self.triggers: dict[str, Trigger] = {}  # by ARN
        self.trigger_groups: dict[str, TriggerGroup] = {}  # by ARN
        self.firings: list[Firing] = []
        self.functions: dict[str, Function] = {}

        self.tag_index = TagIndex()
        self.log_streams: dict[tuple[str, str], list[Doc]] = {}  # by group and stream
        self.client_tokens: dict[tuple[str, str], tuple[Doc, Doc | None]] = {}  # request and reply
        self.faults_for_new_environments: list[str] = []
        self.batch_image_release = 1
        self.placement_due = False

    @property
    def now(self) -> float:
        return self.timeline.now

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.name}:{self.account}:{resource}"

    def iam_arn(self, resource: str) -> str:
        return f"arn:{self.partition}:iam::{self.account}:{resource}"

    def new_hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(digits * 4):0{digits}x}"

    def new_uuid(self) -> str:
        text = self.new_hex(30)
        return f"{text[:8]}-{text[8:12]}-4{text[12:15]}-a{text[15:18]}-{text[18:]}"

    def record_casualty(self, kind: str, subject: str, cause: CasualtyCause, detail: str) -> None:
        self.casualties.append(Casualty(kind, subject, cause, detail, as_datetime(self.now)))

    def once_settled(self, event: Callable[[], object]) -> None:
        """Runs `event` when a CREATING, UPDATING or DELETING status that begins now has ended."""
        self.timeline.after(self.switches.settle_seconds, event)

    def add(self, table: dict[str, R], key: str, resource: R, tags: dict[str, str]) -> None:
        self.set_tags(resource, tags)
        self.journal.put(table, key, resource)

    def remove(self, table: dict[str, R], key: str) -> None:
        self.note_deleted(table[key])
        self.journal.drop(table, key)

    def set_desired_vcpus(self, environment: Environment, vcpus: int) -> None:
        resources = environment.resources | {"desiredvCpus": vcpus}
        self.journal.set(environment, resources=resources, has_launched=environment.has_launched or vcpus > 0)

    def set_tags(self, resource: Taggable, tags: dict[str, str]) -> None:
        if tags or resource.tags:
            self.journal.set(resource, tags=tags)
        self._index_later(resource.arn, tags)

    def remove_tags(self, resource: Taggable, keys: list[str]) -> None:
        self.set_tags(resource, omit(resource.tags, *keys))

    def note_deleted(self, resource: Taggable) -> None:
        if not self.switches.deleted_resources_keep_tags:
            self._index_later(resource.arn, {})

    def _index_later(self, arn: str, tags: dict[str, str]) -> None:
        self.timeline.after(self.switches.tagging_lag_seconds, lambda: self.tag_index.record(arn, tags))
