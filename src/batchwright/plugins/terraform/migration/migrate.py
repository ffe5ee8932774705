"""Works out every edit first, and then writes all of the files or none."""

import difflib
import json
import os
import re
import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.words import listed
from batchwright.plugins.terraform.migration import modules, providers, resources
from batchwright.plugins.terraform.migration.masking import masked
from batchwright.plugins.terraform.migration.modules import Module

_DECLARES_ONE = re.compile(rf"""^\s*resource\s+"?({"|".join(resources.OLD_TYPES)})\b""", re.MULTILINE)


@dataclass(frozen=True)
class Edit:
    path: Path
    shown_as: str
    before: bytes
    after: bytes

    def diff(self) -> Iterator[str]:
        """Without the lines around a change, which may hold a secret."""
        texts = (masked(text.removeprefix(BOM_UTF8), self.shown_as) for text in (self.before, self.after))
        old, new = (re.split(r"\r?\n", text) for text in texts)
        return difflib.unified_diff(old, new, self.shown_as, self.shown_as, n=0, lineterm="")


@dataclass(frozen=True)
class Migration:
    edits: Sequence[Edit]
    moved: Sequence[str]
    warnings: Sequence[Problem]  # what it cannot do


def prepare(directory: Path) -> Migration:
    """Reads only. Raises BatchwrightError."""
    try:
        found = modules.load(directory)
        chosen = {module: resources.choose(module) for module in found}
        moving = {module: addresses for module, (addresses, _) in chosen.items()}
        warnings = [problem for _, problems in chosen.values() for problem in problems]
        warnings += [*_remote(found), *providers.configure(found, moving)]
        warnings += _once_each([problem for module in found for problem in resources.move(module, moving)])
    except OSError as error:
        raise BatchwrightError(
            Problem(f"it cannot be read: {error.strerror}", place=error.filename)
        ) from None
    files = dict.fromkeys(file for module in reversed(found) for file in module.files)
    edits = (Edit(file.path.resolve(), file.shown_as, file.original, file.edited()) for file in files)
    changed = [edit for edit in edits if edit.before != edit.after]
    if outside := [edit.shown_as for edit in changed if not edit.path.is_relative_to(found[-1].directory)]:
        cause = f"Other configurations may share {listed(outside)}"
        warnings.append(Problem(cause, "Run this in each of them too, before its next plan."))
    moved = [f"{type_}.{name}" for module in found for type_, name in sorted(moving[module])]
    return Migration(changed, moved, warnings)


def write(edits: Sequence[Edit]) -> None:
    drafts: list[Path] = []
    try:
        for edit in edits:
            handle, name = tempfile.mkstemp(prefix=".batchwright-", dir=edit.path.parent)
            drafts.append(Path(name))
            with os.fdopen(handle, "wb") as stream:
                stream.write(edit.after)
            shutil.copymode(edit.path, name)
        for edit, draft in zip(edits, drafts, strict=True):
            draft.replace(edit.path)
    except OSError as error:
        cause = f"it cannot be written: {error.strerror}"
        raise BatchwrightError(Problem(cause, "Check its directory's permissions.", edit.shown_as)) from None
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def _once_each(problems: Sequence[Problem]) -> list[Problem]:
    places: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        places.setdefault((problem.cause, problem.remedy), []).append(problem.place)
    return [Problem(cause, remedy, listed(at)) for (cause, remedy), at in places.items()]


def _remote(found: Sequence[Module]) -> Iterator[Problem]:
    """A source is never printed: a URL may hold a token."""
    downloaded, unseen = _downloaded(found[-1].directory), []
    for call in (call for module in found for call in module.calls if call.module is None):
        name = "".join(call.block.labels)
        copies = [path for key, path in downloaded.items() if name in key.split(".")]
        texts = (path.read_text(errors="replace") for copy in copies for path in copy.glob("*.tf"))
        if any(map(_DECLARES_ONE.search, texts)) or (not copies and "batch" in call.source.lower()):
            yield Problem(
                f"The Batch resources of the module {name} are not moved, because it is not local",
                "Copy it into this repository, point its source there, and run this again.",
                call.file.place(call.block.node),
            )
        elif not copies:
            unseen.append(name)
    if unseen:
        cause = f"Modules that are not local are not looked at: {listed(unseen)}"
        yield Problem(cause, "After `terraform init`, this says whether they hold Batch resources.")


def _downloaded(root: Path) -> dict[str, Path]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        entries = json.loads((root / ".terraform/modules/modules.json").read_bytes())["Modules"]
        return {str(entry["Key"]): root / entry["Dir"] for entry in entries}
    return {}
