"""A root module and the modules that it calls, as far as they are local or are to be copied."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from batchwright.model.problems import BatchwrightError
from batchwright.plugins.terraform.migration import sources, vendoring
from batchwright.plugins.terraform.migration.downloads import Download, downloads
from batchwright.plugins.terraform.migration.hcl import Block, File, read
from batchwright.plugins.terraform.migration.vendoring import Copy

_SUFFIXES = (".tf", ".tofu")

Address = tuple[str, str]  # a resource's old type, and its name


class ModuleCall(NamedTuple):
    block: Block
    source: str
    module: "Module | None"  # None if it is neither local nor copied
    download: Download | None = None

    @property
    def name(self) -> str:
        return "".join(self.block.labels)


@dataclass(eq=False)
class Module:
    directory: Path
    shown_as: str
    files: list[File]
    copy: Copy | None  # what it is a part of, if `directory` is a download
    calls: list[ModuleCall] = field(default_factory=list)
    moving: set[Address] = field(default_factory=set)  # what `resources.choose` has found can be moved

    def blocks(self, type: str) -> list[Block]:
        return [block for file in self.files for block in file.blocks if block.type == type]

    def settings(self, *types: str) -> list[Block]:
        """The blocks of these types inside its `terraform` blocks."""
        return [inner for block in self.blocks("terraform") for inner in block.blocks if inner.type in types]

    def called(self, name: str) -> "Module | None":
        return next((call.module for call in self.calls if call.name == name), None)

    def json_files(self) -> dict[str, Path]:
        """By the name under which each is shown. They are read for warnings, and never rewritten."""
        paths = filter(Path.is_file, entries_of(self.directory, ".tf.json", ".tofu.json"))
        return {f"{self.shown_as}/{path.name}": path for path in paths}


def load(root: Path, vendor: bool) -> list[Module]:
    """Each module after those that it calls, so the root comes last."""
    loader = _ModuleLoader(downloads(root), vendor)
    if not loader.module(root, str(root)).files:
        cause = "there is no .tf file in this directory"
        raise BatchwrightError(cause, "Name the one that you run terraform in.", str(root))
    _refuse_shared_copies(loader.finished)
    return loader.finished


def _refuse_shared_copies(modules: list[Module]) -> None:
    """Writing a copy must not change what another call gets."""
    for copy in dict.fromkeys(module.copy for module in modules if module.copy):
        place = copy.directory.resolve()
        inside = {module for module in modules if not module.copy and module.directory.is_relative_to(place)}
        for call in (call for module in modules if module not in inside for call in module.calls):
            if call.module in inside:
                cause = f"The module {call.name} uses {copy.shown_as}, where another module's copy belongs"
                remedy = "Give that directory another name, point this source there, and run this again."
                raise BatchwrightError(cause, remedy, call.block.place)


def entries_of(directory: Path, *suffixes: str) -> list[Path]:
    """Without those that Terraform skips: hidden files, and editors' copies."""
    found = (path for path in directory.iterdir() if path.name.endswith(suffixes) and not path.is_dir())
    return sorted(path for path in found if not path.name.startswith((".", "#")))


class _ModuleLoader:
    def __init__(self, downloaded: dict[str, Download], vendor: bool) -> None:
        self._downloaded = downloaded
        self._vendor = vendor
        self._modules: dict[Path, Module] = {}
        self._files: dict[Path, File] = {}  # one file may be linked into several modules
        self.finished: list[Module] = []

    def module(
        self, directory: Path, place: str, keys: tuple[str, ...] = (), copy: Copy | None = None
    ) -> Module:
        """`keys` are the names of the calls that lead to it."""
        real = Path(os.path.realpath(directory))
        if real in self._modules:
            return self._modules[real]
        shown = os.path.relpath(copy.place_of(real)) if copy else os.path.normpath(directory)
        try:
            paths = entries_of(real, *_SUFFIXES)
        except OSError as error:
            cause = f"the directory {shown} cannot be read: {error.strerror}"
            raise BatchwrightError(cause, "Name a Terraform module's directory.", place) from None
        files = [self._file(path, os.path.normpath(Path(shown, path.name))) for path in paths]
        module = self._modules[real] = Module(real, shown, files, copy)
        for block in module.blocks("module"):
            if given := block.attributes.get("source"):
                source, at, key = given.literal or "", given.place, (*keys, *block.labels)
                is_local = source.startswith(("./", "../", ".\\\\", "..\\\\")) or source in (".", "..")
                download = None if is_local else self._downloaded.get(".".join(key))
                called: Module | None
                if is_local:
                    called = self.module(directory / source.replace("\\\\", "/"), at, key, copy)
                else:
                    called = self._copied(module, block, download, at, key) if self._vendor else None
                module.calls.append(ModuleCall(block, source, called, download))
        called_as = {tuple(call.block.labels): call for call in module.calls}
        for block in module.blocks("module"):  # an override may give a call its providers
            call = called_as.get(tuple(block.labels))
            if call and call.module and "source" not in block.attributes:
                module.calls.append(call._replace(block=block))
        for call in module.calls:
            if call.module and call.download:
                path = os.path.relpath(_home_of(call.module), _home_of(module))
                vendoring.repoint(call.block, f"./{path}")
        self.finished.append(module)
        return module

    def _copied(
        self, caller: Module, call: Block, download: Download | None, place: str, keys: tuple[str, ...]
    ) -> Module | None:
        """None if it has no Batch resources. The copy goes beside its caller, which others may share."""
        directory = _home_of(caller) / vendoring.FOLDER / keys[-1]
        # A version that has dropped its last Batch resource may still say what becomes of those in the state.
        if download and not (download.has_batch or (directory / vendoring.RECORD).is_file()):
            return None
        source, constraints = _asked_for(caller, call, place)
        if download is None or not sources.is_what_is_asked_for(download, source, constraints):
            cause = f"The module {keys[-1]} has not been downloaded, from the source and in the version given"
            remedy = "Run `terraform get`, and then this again."
            if download:
                remedy += " If that does not help, spell the source as .terraform/modules/modules.json does."
            raise BatchwrightError(cause, remedy, place)
        return self.module(
            download.directory, place, keys, Copy(download, directory, os.path.relpath(directory))
        )

    def _file(self, path: Path, shown_as: str) -> File:
        real = Path(os.path.realpath(path))
        if real not in self._files:
            self._files[real] = File(path, shown_as, read(path, shown_as))
        return self._files[real]


def _asked_for(caller: Module, call: Block, place: str) -> tuple[str, str]:
    """The call's source and version. Raises where they cannot be told, or the call cannot be repointed."""
    origin = ("source", "version")
    for block in (one for one in caller.blocks("module") if one.labels == call.labels):
        if block.file.is_override and block.attributes.keys() & origin:
            cause = f"This overrides where the module {''.join(call.labels)} comes from, so it is not copied"
            remedy = "Set source and version in the call alone. Then run `terraform get`, and this again."
            raise BatchwrightError(cause, remedy, block.place)
    source, version = (call.attributes[name].literal if name in call.attributes else "" for name in origin)
    if source is None or version is None:
        cause = "This module's source or version is an expression, so its download may be of another"
        raise BatchwrightError(cause, "Write both as plain text, and run this again.", place)
    return source, version


def _home_of(module: Module) -> Path:
    """Where it is once the migration has been written."""
    return module.copy.place_of(module.directory) if module.copy else module.directory
