"""What the code that serves every kind asks of each. No field has a default, so none can be forgotten."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from batchwright.aws.api import KindReader, Tagging
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.rules import Rules, nothing
from batchwright.model.desired import Resource
from batchwright.model.fields import Field, Siblings
from batchwright.model.found import Catalogue, Found
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.values import Address, Deferred, Json, Kind, Path

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


class NameRule(NamedTuple):
    pattern: re.Pattern[str]
    in_words: str


BATCH_NAME = NameRule(
    re.compile(r"[A-Za-z0-9_-]{1,128}"), "1 to 128 letters, digits, hyphens and underscores"
)


class Linker(Protocol):
    """Ties one entry of a stack file to the others."""

    def target(self, value: Any, kind: Kind) -> Address | None:
        """The resource that a name, key, ARN or lone expression stands for."""

    def refer(self, target: Address, attribute: str, path: Path) -> Deferred:
        """A reference to put in the field at `path`."""


class Document(NamedTuple):
    """A `definition` in Amazon States Language, which a stack file may keep in a file of its own."""

    faults: Callable[["Aws", str, Json], list[str]]  # what AWS finds wrong with this text of that request


class InFile(NamedTuple):
    """How a stack file's entry becomes a request, and what is checked without an account."""

    reply_keys: tuple[str, ...]  # under which pasted Describe output has it
    parts: tuple[str, ...]  # the blocks that a file may hold alone
    added: Mapping[str, str]  # keys that the create request lacks, each with the operation that has it
    refused: Mapping[str, str]  # keys, each with the remedy
    has_rollout: bool
    complete: Callable[[Json], object]  # adds what may be left out
    link: Callable[[Json, Linker], object]  # turns names into references
    name_rule: NameRule
    check: Callable[[Field], None]
    check_among: Callable[[Field, Siblings], object]


class Permissions(NamedTuple):
    """IAM actions. A test holds them to the calls in the source."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    deletes: tuple[str, ...]  # allowed only on what the stack owns
    other_arns: tuple[str, ...]  # that the writes are on too, as `arn_format`s


class Importing(NamedTuple):
    """How what AWS holds becomes an entry of a stack file."""

    why_not: Callable[[Found], Iterable[str]]
    shorten: Callable[[Json, Json], object]  # changes the entry, given the whole request
    link: Callable[[Found, Json, Catalogue], object]  # changes the entry
    add_notes: Callable[[Found, Catalogue], object]
    arns_in: Callable[[Json], Iterable[str]]  # of the resources that it brings along, besides `names_used`


PLAINLY = Importing(nothing, nothing, nothing, nothing, nothing)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KindSpec(Rules):
    reader: type[KindReader]
    tagging: Tagging
    identity_in: Callable[[Verb, Json], str | None]  # of what an operation made, from its reply
    neighbours: tuple[Kind, ...]  # the kinds that must be observed to plan it
    has_status: bool  # which changes by itself, so that as a neighbour it is read again
    names_used: Callable[[Json], Iterable[tuple[Kind, str]]]  # the literal names and ARNs in a request
    name_changes: bool  # when it is replaced
    # The names that `--replace` must move away from; None if it does not apply.
    identities: Callable[[Context, Resource], Iterable[str]] | None
    details: Callable[[Context, Live], list[str]]  # for `status`
    document: Document | None
    in_file: InFile
    permissions: Permissions
    importing: Importing


def reply_field(name: str) -> Callable[[Verb, Json], str | None]:
    return lambda verb, reply: reply.get(name)


def by_status(context: Context, live: Live) -> list[str]:
    return [live.status]
