"""A resource on its way into a stack file, and the others that it may link to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.tags import STACK
from batchwright.model.values import Address, Json, Kind


class Expression(str):
    """Text whose `${{ ... }}` are meant, and whose literal parts are already escaped."""

    __slots__ = ()


def escaped(text: str) -> str:
    return text if isinstance(text, Expression) else text.replace("${{", "$${{")


@dataclass(eq=False)
class Found:
    """`name` is the one that the stack file uses. `aliases` are what else others may call it."""

    kind: Kind
    name: str
    arn: str
    request: Json
    tags: Mapping[str, str]
    aliases: set[str] = field(default_factory=set)
    number: int = 0  # a definition's current revision, or a template's latest version
    default_version: int = 0
    live: Live | None = None
    origins: list[str] = field(default_factory=list)  # its Terraform addresses or Pulumi URNs
    marked: Json = field(default_factory=dict)  # the recorded request and tags, with SECRET in places
    fault: str = ""  # why the request cannot be used
    notes: list[Problem] = field(default_factory=list)

    @property
    def address(self) -> Address:
        # The stack file would take such a key for a comment.
        is_comment = self.name.startswith(("_comment", "//"))
        return Address(self.kind, f"x{self.name}" if is_comment else self.name)

    @property
    def owner(self) -> str | None:
        return self.tags.get(STACK)

    def note(self, cause: str, remedy: str = "") -> None:
        problem = Problem(cause, remedy, str(self.address))
        if problem not in self.notes:
            self.notes.append(problem)


class Catalogue:
    """What goes into the file, and what stays outside, by kind and any of their names."""

    def __init__(self, chosen: Iterable[Found], outside: Iterable[Found]) -> None:
        self.chosen = by_name(chosen)
        self.outside = by_name(outside)
        self.users: defaultdict[Found, set[Found]] = defaultdict(set)  # as far as they have been linked


def by_name(everything: Iterable[Found]) -> dict[tuple[Kind, str], Found]:
    return {(found.kind, name): found for found in everything for name in (found.name, *found.aliases)}


def home_of(arn: str) -> tuple[str, str]:
    """The region and the account, or empty texts."""
    region, account = [*arn.split(":"), "", "", "", ""][3:5]
    return region, account


def is_local(name_or_arn: str, beside: str) -> bool:
    return not name_or_arn.startswith("arn:") or home_of(name_or_arn) == home_of(beside)
