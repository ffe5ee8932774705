"""How a kind is read and tagged, and Batch's own way of doing so. It loads no botocore."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from batchwright.model.live import Live
from batchwright.model.observed import Listing, Motion
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind

if TYPE_CHECKING:
    from batchwright.aws.client import Aws

PAGE = 100


class KindReader(ABC):
    """Reads one kind, in as few calls as it allows.

    `tagged` is given when all that the stack owns is wanted. It takes resource types, by default every
    reader's `tagging_type`, and hints at ARNs: the tagging API lags, and lists what once had the tag (QL5).
    """

    lists_all = False  # so `find` does not care for names
    tagging_type: str | None = None
    has_too_many = False  # of others', to have listed them all
    listing: Listing | None = None  # its latest, if it reads job definitions

    def __init__(self, aws: "Aws", stack: str = "", tagged: Callable[..., list[str]] | None = None) -> None:
        self.aws = aws
        self.stack = stack
        self.tagged = tagged
        self.unread: dict[str, Problem] = {}  # the places, such as an event bus, that it could not look in
        self.gaps: list[Problem] = []  # those of them in which the stack owns something

    @abstractmethod
    def find(self, names: Collection[str] | None = None) -> list[Live]:
        """At least those with these names, whoever owns them. Without `names`, all."""

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        """For one pass of a run. Without `motion`, anything may have changed."""
        return self.find(names)


class Tagging:
    """Batch's way, which other services override."""

    actions: tuple[str, ...] = ("batch:TagResource", "batch:UntagResource")
    takes_any_text = False

    def tagged_through(self, arn: str) -> str:
        """The ARN of what has its ownership tag."""
        return arn

    def on_create(self, request: Json, tags: Mapping[str, str]) -> Json:
        return {**request, "tags": dict(tags)}

    def add(self, aws: "Aws", arn: str, tags: Callable[[], Mapping[str, str]]) -> None:
        aws.call_with("batch", "TagResource", lambda: {"resourceArn": arn, "tags": dict(tags())})

    def remove(self, aws: "Aws", arn: str, keys: list[str]) -> None:
        aws.call("batch", "UntagResource", resourceArn=arn, tagKeys=keys)


def as_lives(kind: Kind, name_field: str, arn_field: str, described: Iterable[Json]) -> list[Live]:
    lives = (Live(kind, data[name_field], data[arn_field], data.get("tags", {}), data) for data in described)
    return [live for live in lives if live.status != "DELETED"]  # (CE1)


def queues(aws: "Aws") -> list[Live]:
    """Here, since every scan for jobs begins with it."""
    found = aws.items("batch", "DescribeJobQueues", "jobQueues", maxResults=PAGE)
    return as_lives(Kind.JOB_QUEUE, "jobQueueName", "jobQueueArn", found)
