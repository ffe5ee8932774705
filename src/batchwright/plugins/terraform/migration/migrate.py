"""Works out every edit of a migration, and writes nothing."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.words import listed
from batchwright.plugins.terraform.migration import former_addresses, modules, outlook, providers, resources
from batchwright.plugins.terraform.migration.files import Write
from batchwright.plugins.terraform.migration.hcl import File
from batchwright.plugins.terraform.migration.masking import masked
from batchwright.plugins.terraform.migration.modules import Module, ModuleCall
from batchwright.plugins.terraform.migration.vendoring import Copy


class _Line(str):
    """Equal to any line that differs only in its spacing."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and "".join(self.split()) == "".join(other.split())

    def __hash__(self) -> int:
        return hash("".join(self.split()))


@dataclass(frozen=True)
class Edit:
    path: Path
    shown_as: str
    before: bytes
    after: bytes

    def diff(self) -> Iterator[str]:
        """Without the lines around a change, and those that are only realigned, which may hold a secret."""
        texts = (masked(File(self.path, self.shown_as, text)) for text in (self.before, self.after))
        old, new = ([*map(_Line, re.split(r"\r?\n", text))] for text in texts)
        return difflib.unified_diff(old, new, self.shown_as, self.shown_as, n=0, lineterm="")


@dataclass(frozen=True)
class Migration:
    edits: Sequence[Edit]
    moved: Sequence[str]
    warnings: Sequence[Problem]  # what it cannot do, and what will break later
    copies: Sequence[Copy]
    not_local: Sequence[str]  # the modules whose Batch resources only a copy could move
    writes: Sequence[Write]


def prepare(directory: Path, *, vendor: bool = False) -> Migration:
    """With `vendor`, downloaded modules that have Batch resources are copied. Raises BatchwrightError."""
    try:
        return _prepare(modules.load(directory, vendor))
    except OSError as error:
        cause = f"it cannot be read: {error.strerror}"
        raise BatchwrightError(cause, place=error.filename) from None


def _prepare(found: Sequence[Module]) -> Migration:
    remote = [call for module in found for call in module.calls if call.module is None]
    warnings = [problem for module in found for problem in resources.choose(module)]
    warnings += [*_not_moved(remote), *providers.configure(found)]
    advice = [problem for module in found for problem in resources.move(module)]
    former_addresses.add_twins(found)
    warnings += _once_each([*advice, *outlook.warnings(found)])

    files = dict.fromkeys(file for module in reversed(found) for file in module.files)
    edits = (Edit(file.path.resolve(), file.shown_as, file.original, file.edited()) for file in files)
    changed = [edit for edit in edits if edit.before != edit.after]
    copies = list(dict.fromkeys(module.copy for module in found if module.copy))
    in_place = [
        one for one in changed if not any(one.path.is_relative_to(c.download.package) for c in copies)
    ]
    if outside := [edit.shown_as for edit in in_place if not edit.path.is_relative_to(found[-1].directory)]:
        cause = f"Other configurations may share {listed(outside)}"
        warnings.append(Problem(cause, "Run this in each of them too, before its next plan."))
    # The copies come first, so that a run that is killed leaves no call pointing at half of one.
    writes = [one for copy in copies for one in copy.writes({edit.path: edit.after for edit in changed})]
    writes += (Write(edit.path, edit.after, mode_of=edit.path) for edit in in_place)
    moved = [f"{type_}.{name}" for module in found for type_, name in sorted(module.moving)]
    not_local = [call.name for call in remote if _may_have_batch(call)]
    return Migration(changed, moved, warnings, copies, not_local, writes)


def _once_each(problems: Sequence[Problem]) -> list[Problem]:
    places: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        places.setdefault((problem.cause, problem.remedy), []).append(problem.place)
    return [Problem(cause, remedy, listed(at)) for (cause, remedy), at in places.items()]


def _may_have_batch(call: ModuleCall) -> bool:
    return call.download.has_batch if call.download else "batch" in call.source.lower()


def _not_moved(remote: Sequence[ModuleCall]) -> Iterator[Problem]:
    """A source is never printed: a URL may hold a token."""
    for call in filter(_may_have_batch, remote):
        yield Problem(
            f"The Batch resources of the module {call.name} are not moved, because it is not local",
            "With --vendor, it is copied into this repository and moved.",
            call.block.place,
        )
    if unseen := [call.name for call in remote if not (call.download or _may_have_batch(call))]:
        cause = f"Modules that are not local are not looked at: {listed(unseen)}"
        yield Problem(cause, "After `terraform init`, this says whether they hold Batch resources.")
