"""Decides what goes into the file: what was asked for, and what that links to."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from batchwright.foreign.cloudformation.members import Members
from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.found import Found, by_name, home_of
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Kind
from batchwright.operations.importing.account import Account
from batchwright.operations.importing.found import kind_and_name, linked_names
from batchwright.operations.importing.records import Records

_Key = tuple[Kind, str]
_LookUp = Callable[[Collection[_Key]], dict[_Key, Found]]


@dataclass
class Selection:
    stack: str
    chosen: dict[Address, Found] = field(default_factory=dict)
    outside: list[Found] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)

    def add(self, candidates: Iterable[Found], look_up: _LookUp | None = None) -> None:
        """With `look_up`, also all that they link to."""
        fresh = [found for found in candidates if self._admit(found)]
        if fresh and look_up:
            self.add(look_up([key for found in fresh for key in linked_names(found)]).values(), look_up)

    def _admit(self, found: Found) -> bool:
        if found is self.chosen.get(found.address) or found in self.outside:
            return False
        if reason := self._why_not(found):
            self.outside.append(found)
            self.notes.append(Problem(f"Left out: {reason}", place=str(found.address)))
            return False
        self.chosen[found.address] = found
        return True

    def _why_not(self, found: Found) -> str:
        if found.owner not in (None, self.stack):
            return f"it belongs to the stack {found.owner}"
        if tags.REMOVED in found.tags:
            return "this stack is removing it"
        for reason in KINDS[found.kind].importing.why_not(found):
            return reason
        if found.fault:
            return found.fault
        return "another resource has the same name" if found.address in self.chosen else ""


def from_account(account: Account, stack: str, names: Collection[str]) -> Selection:
    selection = Selection(stack)
    if names:
        asked = {name: _meanings(name) for name in names}
        found = account.look_up([key for keys in asked.values() for key in keys])
        matches = {
            name: [found[key] for key in keys if key in found and _is_it(name, found[key])]
            for name, keys in asked.items()
        }
        _require_all_found(matches, "this account and region", list(account.denied.values()))
        selection.add((item for items in matches.values() for item in items), account.look_up)
    else:
        selection.add(sorted(account.all(), key=lambda found: found.owner != stack))
    for kind, problem in account.denied.items():
        cause = f"A {KINDS[kind].noun} that cannot be read is not imported: {problem.cause}"
        selection.notes.append(Problem(cause, f"{problem.remedy} Or name what to import."))
    return selection


def from_records(
    records: Records, account: Account | None, stack: str, names: Collection[str], region: str
) -> Selection:
    """A resource that the tool does not manage is never brought along: someone else does."""
    selection = Selection(stack, notes=list(records.notes))
    recorded: dict[_Key, Found] = {}
    for found in records.found:
        if (home := home_of(found.arn)[0]) != region:
            selection.notes.append(Problem(f"Left out: it is in {home}", place=found.origins[0]))
        elif (first := recorded.setdefault((found.kind, found.name), found)) is not found:
            first.origins += found.origins
            first.marked = first.marked or found.marked
    lives = account.look_up(recorded) if account else {}
    current = [_as_it_is_now(found, lives.get(key), account) for key, found in recorded.items()]
    return _narrowed(selection, current, names, "that file")


def from_members(members: Members, account: Account, stack: str, names: Collection[str]) -> Selection:
    """CloudFormation says which resources it has, and AWS what they hold."""
    selection, current = Selection(stack, notes=list(members.notes)), []
    lives = account.look_up(list(members.ours.values()))
    for origin, key in members.ours.items():
        if live := lives.get(key):
            live.origins.append(origin)
            current.append(live)
            if (number := members.revisions.get(origin, live.number)) != live.number:
                live.note(f"The stack's revision is {number}; this is the newest in AWS, {live.number}")
        else:
            why = account.denied.get(key[0]) or Problem("it is no longer in AWS")
            selection.notes.append(Problem(f"Left out: {why.cause}", why.remedy, origin))
    return _narrowed(selection, current, names, "that stack")


def _narrowed(selection: Selection, current: list[Found], names: Collection[str], where: str) -> Selection:
    if not names:
        selection.add(current)
        return selection
    index = by_name(current)
    matches = {
        name: [found for found in current if any(_is_under(origin, name) for origin in found.origins)]
        or [index[key] for key in _meanings(name) if key in index]
        for name in names
    }
    _require_all_found(matches, where, [])
    asked = (found for items in matches.values() for found in items)
    selection.add(asked, lambda keys: {key: index[key] for key in keys if key in index})
    return selection


def _as_it_is_now(recorded: Found, live: Found | None, account: Account | None) -> Found:
    if account is None:
        return recorded
    if live is None:
        denied = account.denied.get(recorded.kind)
        if denied:
            recorded.note(f"Written from the recorded attributes, because {denied.cause}", denied.remedy)
        else:
            recorded.note(
                "It is not in AWS, so it is written from the recorded attributes; an apply creates it"
            )
        return recorded
    live.origins, live.marked = recorded.origins, recorded.marked
    live.aliases |= recorded.aliases
    if recorded.request.get("publish") is True:  # AWS does not tell
        live.request["publish"] = True
    if recorded.number != live.number:
        noun = "revision" if live.kind is Kind.JOB_DEFINITION else "version"
        live.note(f"The recorded {noun} is {recorded.number}; this is the newest in AWS, {live.number}")
    return live


def _is_under(origin: str, name: str) -> bool:
    """An address also stands for its instances, and a module for its resources."""
    return origin == name or (("." in name) and origin.startswith((f"{name}.", f"{name}[")))


def _meanings(name: str) -> list[_Key]:
    section, _, key = name.partition(".")
    if key and section in list(Kind):
        return [(Kind(section), key)]
    try:
        return [kind_and_name(name)] if name.startswith("arn:") else [(kind, name) for kind in Kind]
    except LookupError:
        return []


def _is_it(name: str, found: Found) -> bool:
    """An ARN of another account or region does not mean its namesake here."""
    return not name.startswith("arn:") or home_of(name) == home_of(found.arn)


def _require_all_found(matches: dict[str, list[Found]], where: str, denials: list[Problem]) -> None:
    remedy = "Give a name, an ARN, or an address such as jobDefinitions.align."
    missing = [
        Problem(f"There is nothing called {name} in {where}", remedy) for name in matches if not matches[name]
    ]
    if missing:
        raise BatchwrightError([*missing, *denials])
