"""Says the same change on many resources once, and then the exceptions."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from batchwright import Change, Difference, Note, Problem
from batchwright.model.values import Deferred, Kind, Ref, Unknown
from batchwright.model.words import listed, shared_start

MANY = 3
_MANY_NEW = 9  # fewer creations each keep their own summary
_NAMES_ON_A_LINE = 6
_AS_ABOVE = "as above, and:"
_END_OF_A_NAME = re.compile(r".*[:/@]", re.DOTALL)
# How the paths of these fields end.
_IMAGE = (".image",)
_RIGHTS = (".privileged", "roleArn", "RoleArn")
_PIN = re.compile(r"arn:.*:job-definition/([\w-]+):[0-9]+")
_T = TypeVar("_T")
_Gist = tuple[str, ...]


@dataclass(frozen=True)
class Together(Change):
    """Stands for several changes. Its `address` reads like `56 job definitions`."""

    keys: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """In lines. What is deleted or given away is named in full."""
        if self.action not in ("delete", "release"):
            return [listed(self.keys, _NAMES_ON_A_LINE)]
        starts = range(0, len(self.keys), _NAMES_ON_A_LINE)
        return [", ".join(self.keys[start : start + _NAMES_ON_A_LINE]) for start in starts]


def entries(changes: Sequence[Change], *, full: bool) -> list[Change]:
    if full:
        return list(changes)

    def sort_of(change: Change) -> Hashable:
        is_special = change.steps or change.protects  # it touches running work
        return id(change) if is_special else (change.address.partition(".")[0], change.action)

    return [entry for group in grouped(map(_with_pins_folded, changes), sort_of) for entry in _folded(group)]


def grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def many(address: str, number: int) -> str:
    """`56 job definitions`, from the address of one."""
    return f"{number:,} {re.sub('[A-Z]', lambda letter: f' {letter[0].lower()}', address.partition('.')[0])}"


def notes_once(notes: Sequence[Note]) -> list[Note]:
    def sort_of(note: Note) -> Hashable:
        address = _address_at(note.address)
        return (address.partition(".")[0], note.gist or note.message) if address else id(note)

    found, notes = [], [replace(note, message=note.brief or note.message) for note in notes]
    for group in grouped(notes, sort_of):
        addresses = list(dict.fromkeys(_address_at(note.address) for note in group))
        if len(addresses) < MANY:
            found += group
        else:
            more = "" if all(note.message == group[0].message for note in group) else ", and likewise"
            found.append(Note(many(addresses[0], len(addresses)), group[0].message + more))
    return found


def _address_at(place: str) -> str:
    """A problem's place may be `file:line: address`. This is empty for one that names no resource."""
    address = place.rpartition(": ")[2]
    return address if address.partition(".")[0] in tuple(Kind) else ""


def warnings_once(problems: Iterable[Problem]) -> list[Problem]:
    return [
        one
        for group in grouped(problems, lambda problem: replace(problem, place=""))
        for one in (group if len(group) < MANY else [replace(group[0], place=listed(p.place for p in group))])
    ]


def chores_once(chores: Sequence[Change]) -> list[str]:
    """The reasons for one action."""
    found: list[str] = []
    for group in grouped(chores, lambda chore: chore.general_reasons if chore.about else id(chore)):
        if len(group) < MANY:
            found += (chore.brief for chore in group)
        else:
            found.append(f"{listed((one.about for one in group), MANY)}: each {group[0].general_reasons[0]}")
    return found


def _folded(changes: list[Change]) -> list[Change]:
    """Folds changes of one kind and action: first those with the commonest difference, then the rest."""
    if changes[0].action == "create":
        return changes if len(changes) < _MANY_NEW else _created(changes)
    if len(changes) < MANY:
        return changes
    gist_of = {id(item): _gist(item) for change in changes for item in change.differences}
    gists = {id(change): {gist_of[id(item)] for item in change.differences} for change in changes}
    found: list[Change] = []
    rest = changes
    while len(rest) >= MANY:
        counts = Counter(gist for one in rest for gist in sorted(gists[id(one)]) or [()])
        commonest, number = counts.most_common(1)[0]
        if number < MANY:
            break
        members = [one for one in rest if commonest in (gists[id(one)] or [()])]
        rest = [one for one in rest if commonest not in (gists[id(one)] or [()])]
        shared = set.intersection(*(gists[id(one)] for one in members))
        found += [_together(members, shared), *_exceptions(members, shared, gist_of)]
    return [*found, *rest]


def _created(changes: list[Change]) -> list[Change]:
    """One with other rights than the rest stands apart, and so does one that lacks the usual image."""

    def fields(change: Change, endings: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(repr(item) for item in change.differences if item.path.endswith(endings))

    commonest = max(map(len, grouped(changes, lambda one: fields(one, _IMAGE))))
    telling = _RIGHTS + _IMAGE if commonest > len(changes) / 2 else _RIGHTS
    found: list[Change] = []
    for group in grouped(changes, lambda one: fields(one, telling)):
        shared = set.intersection(*({_gist(item) for item in one.differences} for one in group))
        found += group if len(group) < MANY else [_together(group, shared)]
    return found


def _together(members: list[Change], shared: set[_Gist]) -> Together:
    usual = _usual(members)
    differences = [
        _for_all([item for one in members for item in one.differences if item.path == first.path])
        for first in usual.differences
        if _gist(first) in shared
    ]
    keys = tuple(one.address.partition(".")[2] for one in members)
    return Together(
        many(usual.address, len(members)), usual.action, _why(usual), tuple(differences), keys=keys
    )


def _exceptions(members: list[Change], shared: set[_Gist], gist_of: dict[int, _Gist]) -> list[Change]:
    usual, found = _why(_usual(members)), []
    for one in members:
        more = tuple(item for item in one.differences if gist_of[id(item)] not in shared)
        own = [pair for pair in zip(one.reasons, _why(one), strict=True) if pair[1] not in usual]
        if more or own:
            reasons, general = zip((_AS_ABOVE, _AS_ABOVE), *own, strict=True)
            found.append(replace(one, reasons=reasons, general_reasons=general, differences=more))
    return _folded(found) if found and len(found) < len(members) else found


def _why(change: Change) -> tuple[str, ...]:
    return change.general_reasons or change.reasons


def _usual(members: list[Change]) -> Change:
    return max(grouped(members, _why), key=len)[0]


def _gist(item: Difference) -> _Gist:
    """`repo-a:v1 -> repo-a:v2` and `repo-b:v1 -> repo-b:v2` are the same change."""
    shortened = _shortened(item)
    return item.path, repr(shortened.before), repr(shortened.after), _followed(item)


def _shortened(item: Difference) -> Difference:
    if _followed(item):
        return Difference(item.path, Unknown("its job definition"), Unknown("the new revision of that"))
    if isinstance(item.before, str) and isinstance(item.after, str):
        start = _END_OF_A_NAME.match(shared_start([item.before, item.after]))
        if start and "\n" not in item.before + item.after:
            return Difference(
                item.path, *(f"...{text[start.end() - 1 :]}" for text in (item.before, item.after))
            )
    return item


def _for_all(items: list[Difference]) -> Difference:
    return items[0] if all(item == items[0] for item in items) else _shortened(items[0])


def _followed(item: Difference) -> str:
    """For a field that only moves on to a new revision: the definition's name, with `*` for its key."""
    if not (isinstance(item.after, Deferred) and len(item.after.parts) == 1):
        return ""
    ref, was = item.after.parts[0], _PIN.fullmatch(str(item.before))
    if not (isinstance(ref, Ref) and was and was[1].endswith(ref.address.key)):
        return ""
    return was[1].removesuffix(ref.address.key) + "*"


def _with_pins_folded(change: Change) -> Change:
    """A workflow that submits fifty definitions has fifty fields that follow them."""
    following = max(grouped(filter(_followed, change.differences), _followed), key=len, default=[])
    if len(following) <= MANY:
        return change
    first, others = following[0], (item for item in change.differences if item not in following)
    folded = replace(_shortened(first), path=f"{first.path} and {len(following) - 1:,} more")
    return replace(change, differences=(folded, *others))
