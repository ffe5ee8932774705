"""Copies a downloaded module into the repository, where it can be migrated, and keeps that copy up."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from batchwright.model.problems import BatchwrightError
from batchwright.model.words import listed
from batchwright.plugins.terraform.install import ADDRESS
from batchwright.plugins.terraform.migration.downloads import Download
from batchwright.plugins.terraform.migration.files import Write
from batchwright.plugins.terraform.migration.hcl import Block, text_of
from batchwright.plugins.terraform.migration.masking import without_credentials

FOLDER = "vendored"
RECORD = "batchwright-vendored.json"  # a stored format: see docs/internals/providers.md

_LARGEST = 100 * 2**20
_NO_PART_OF_IT = (".git", ".terraform")
_OUR_SOURCE = re.compile(rb'(?<=batchwright = { source = ")[^"]*')


@dataclass(frozen=True)
class Copy:
    download: Download
    directory: Path
    shown_as: str

    @property
    def origin(self) -> dict[str, str]:
        return {"source": without_credentials(self.download.source), "version": self.download.version}

    def place_of(self, downloaded: Path) -> Path:
        return self.directory / downloaded.relative_to(self.download.package)

    def writes(self, edited: Mapping[Path, bytes]) -> list[Write]:
        """`edited` are the migrated files, by their downloaded paths. Raises rather than lose an edit."""
        files = {self.place_of(path): path for path in self._downloaded_files()}
        new = {place: edited.get(path.resolve()) or path.read_bytes() for place, path in files.items()}
        recorded = self._recorded()
        if in_the_way := sorted({one for place in new for one in self._in_the_way_of(place)}):
            names = listed(str(place.relative_to(self.directory)) for place in in_the_way)
            cause = f"The new version has a directory in place of a file, or the reverse, at {names}"
            raise BatchwrightError(cause, "Move that aside, and run this again.", self.shown_as)
        if changed := [place for place in {*new, *recorded} if _is_edited(place, recorded, new.get(place))]:
            names = listed(sorted(str(place.relative_to(self.directory)) for place in changed))
            remedy = "Move the directory aside, run this again, and then make your edits in the new copy."
            raise BatchwrightError(f"This would overwrite edits to {names}", remedy, self.shown_as)
        digests = {place.relative_to(self.directory).as_posix(): _digest(new[place]) for place in sorted(new)}
        record = json.dumps({**self.origin, "files": digests}, indent=2) + "\n"
        return [
            *(Write(place, new[place], mode_of=path) for place, path in files.items()),
            *(Write(place, None) for place in recorded.keys() - new.keys() if place.is_file()),
            Write(self.directory / RECORD, record.encode()),
        ]

    def _in_the_way_of(self, place: Path) -> list[Path]:
        files = [above for above in place.parents if above.is_relative_to(self.directory) and above.is_file()]
        return [place] if place.is_dir() else files

    def _downloaded_files(self) -> Iterator[Path]:
        package, size = self.download.package, 0
        for folder, folders, names in os.walk(package):
            folders[:] = sorted(set(folders) - set(_NO_PART_OF_IT))
            links = (name for name in folders if Path(folder, name).is_symlink())
            for path in (
                Path(folder, name) for name in [*names, *links] if name not in (*_NO_PART_OF_IT, RECORD)
            ):
                if not (path.is_file() and path.resolve().is_relative_to(package)):
                    raise self._not_copied(f"{path.relative_to(package)} is a link to no file of the module")
                if (size := size + path.stat().st_size) > _LARGEST:
                    raise self._not_copied(f"it comes with over {_LARGEST // 2**20} MiB")
                yield path

    def _not_copied(self, why: str) -> BatchwrightError:
        remedy = "Copy what it needs by hand, point its source there, and run this again."
        return BatchwrightError(f"The module is not copied: {why}", remedy, self.shown_as)

    def _recorded(self) -> dict[Path, str]:
        """The digest of each file that the last copy wrote."""
        try:
            digests = json.loads((self.directory / RECORD).read_bytes())["files"]
            found = {Path(os.path.normpath(self.directory / name)): str(one) for name, one in digests.items()}
        except FileNotFoundError:
            if not any(path.is_file() for path in self.directory.rglob("*")):
                return {}
            cause = f"The module's copy belongs here, but this has no {RECORD}, so it may be your own"
            remedy = "Give the directory another name, and run this again."
            raise BatchwrightError(cause, remedy, self.shown_as) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            remedy = "Restore it from version control."
            raise BatchwrightError("it is damaged", remedy, f"{self.shown_as}/{RECORD}") from None
        return {place: digest for place, digest in found.items() if place.is_relative_to(self.directory)}


def _is_edited(place: Path, recorded: Mapping[Path, str], new: bytes | None) -> bool:
    if not place.is_file():  # Version control may have ignored it, but never a file of the configuration.
        return place in recorded and new is not None and place.suffix == ".tf"
    return _digest(place.read_bytes()) not in (recorded.get(place), new is not None and _digest(new))


def _digest(content: bytes) -> str:
    """Other line ends are no edit, and nor is another address for our provider: a copy gets the root's."""
    return hashlib.sha256(_OUR_SOURCE.sub(ADDRESS.encode(), content.replace(b"\r\n", b"\n"))).hexdigest()


def repoint(call: Block, source: str) -> None:
    """What it was stays as a comment, since an upgrade begins with putting that back."""
    file, given, version = call.file, call.attributes.get("source"), call.attributes.get("version")
    if given and not file.begins_a_line(given.node):
        file.replace(given.value, f'"{source}"')
    elif given:
        file.replace(given.node, f'source = "{source}"\n{file.indent_of(given.node)}# {text_of(given.node)}')
    if version:
        file.replace(version.node, f"# {text_of(version.node)}" if file.begins_a_line(version.node) else "")
