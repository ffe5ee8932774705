"""A root module and the local modules that it calls."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.plugins.terraform.migration.hcl import Block, File

_SUFFIXES = (".tf", ".tofu")


class ModuleCall(NamedTuple):
    file: File
    block: Block
    source: str
    module: "Module | None"  # None if it is not local


@dataclass(eq=False)
class Module:
    directory: Path
    shown_as: str
    files: list[File]
    calls: list[ModuleCall] = field(default_factory=list)

    def blocks(self, type: str) -> Iterator[tuple[File, Block]]:
        return ((file, block) for file in self.files for block in file.blocks if block.type == type)

    def json_files(self) -> dict[str, Path]:
        """By the name under which each is shown. They are read for warnings, and never rewritten."""
        paths = filter(Path.is_file, entries_of(self.directory, ".tf.json", ".tofu.json"))
        return {f"{self.shown_as}/{path.name}": path for path in paths}


def load(root: Path) -> list[Module]:
    """Each module after those that it calls, so the root comes last."""
    loader = _ModuleLoader()
    if not loader.module(root, str(root)).files:
        cause = "there is no .tf file in this directory"
        raise BatchwrightError(Problem(cause, "Name the one that you run terraform in.", str(root)))
    return loader.finished


def entries_of(directory: Path, *suffixes: str) -> list[Path]:
    """Without those that Terraform skips: hidden files, and editors' copies."""
    found = (path for path in directory.iterdir() if path.name.endswith(suffixes) and not path.is_dir())
    return sorted(path for path in found if not path.name.startswith((".", "#")))


class _ModuleLoader:
    def __init__(self) -> None:
        self._modules: dict[Path, Module] = {}
        self._files: dict[Path, File] = {}  # one file may be linked into several modules
        self.finished: list[Module] = []

    def module(self, directory: Path, place: str) -> Module:
        real = Path(os.path.realpath(directory))
        if real in self._modules:
            return self._modules[real]
        shown = os.path.normpath(directory)
        try:
            paths = entries_of(real, *_SUFFIXES)
        except OSError as error:
            cause = f"the directory {shown} cannot be read: {error.strerror}"
            raise BatchwrightError(Problem(cause, "Name a Terraform module's directory.", place)) from None
        files = [self._file(path, os.path.normpath(Path(shown, path.name))) for path in paths]
        module = self._modules[real] = Module(real, shown, files)
        for file, block in module.blocks("module"):
            if given := block.attributes.get("source"):
                source = given.literal or ""
                is_local = source.startswith(("./", "../", ".\\\\", "..\\\\")) or source in (".", "..")
                path = directory / source.replace("\\\\", "/")
                called = self.module(path, file.place(given.node)) if is_local else None
                module.calls.append(ModuleCall(file, block, source, called))
        called_as = {tuple(call.block.labels): call for call in module.calls}
        for file, block in module.blocks("module"):  # an override may give a call its providers
            call = called_as.get(tuple(block.labels))
            if call and call.module and "source" not in block.attributes:
                module.calls.append(call._replace(file=file, block=block))
        self.finished.append(module)
        return module

    def _file(self, path: Path, shown_as: str) -> File:
        real = Path(os.path.realpath(path))
        if real not in self._files:
            self._files[real] = File(path, shown_as)
        return self._files[real]
