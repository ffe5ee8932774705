"""The account's resources, read when first asked for."""

from collections import defaultdict
from collections.abc import Collection

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.found import Found
from batchwright.model.live import Live
from batchwright.model.problems import Problem
from batchwright.model.values import Kind
from batchwright.operations.importing.found import of_live


class Account:
    def __init__(self, aws: Aws, stack: str) -> None:
        self._aws = aws
        self._stack = stack
        self._found: dict[tuple[Kind, str | None, str], Found] = {}
        self._by_name: dict[tuple[Kind, str], list[Found]] = {}
        self._asked: set[tuple[Kind, str | None]] = set()
        self.denied: dict[Kind, Problem] = {}

    def all(self) -> list[Found]:
        for kind in Kind:
            self._read(kind, None)
        return list(self._found.values())

    def look_up(self, wanted: Collection[tuple[Kind, str]]) -> dict[tuple[Kind, str], Found]:
        for kind in Kind:
            if names := {name for of, name in wanted if of is kind and (kind, name) not in self._asked}:
                self._read(kind, None if KINDS[kind].reader.lists_all else names)
        # Two stacks may each have an environment of one logical name.
        return {
            key: max(self._by_name[key], key=lambda f: (key[1] in f.aliases, f.owner == self._stack))
            for key in wanted
            if key in self._by_name
        }

    def _read(self, kind: Kind, names: set[str] | None) -> None:
        if (kind, None) in self._asked:
            return
        self._asked |= {(kind, None)} if names is None else {(kind, name) for name in names}
        reader = KINDS[kind].reader(self._aws, self._stack)
        try:
            lives = reader.find(names)
        except AwsError as error:
            if not error.denied:
                raise
            self.denied[kind] = error.problems[0]
            return
        if reader.unread:
            self.denied[kind] = next(iter(reader.unread.values()))
        groups: defaultdict[tuple[Kind, str | None, str], list[Live]] = defaultdict(list)
        for live in lives:
            if live.status != "DELETING":
                owner = live.owner if KINDS[kind].name_changes else None
                groups[kind, owner, live.logical_name if owner else live.name].append(live)
        for key, members in groups.items():
            if key not in self._found:
                found = self._found[key] = self._current(members)
                for name in {found.name, *found.aliases}:
                    self._by_name.setdefault((kind, name), []).append(found)

    def _current(self, members: list[Live]) -> Found:
        """Of a definition's revisions, or of an environment and those that it replaces."""
        members = sorted(members, key=Live.rank, reverse=True)
        found = of_live(members[0])
        found.aliases.update(member.name for member in members)
        # A name is another stack's even when someone has since registered an untagged revision.
        owner = next((member.owner for member in members if member.owner), None)
        if owner and members[0].owner is None:
            found.tags = {**found.tags, tags.STACK: owner}
        return found
