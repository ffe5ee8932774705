"""Writes all of a migration's files, or none."""

import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from batchwright.model.problems import BatchwrightError


class Write(NamedTuple):
    path: Path
    content: bytes | None  # None deletes the file
    mode_of: Path | None = None


def write(writes: Sequence[Write]) -> None:
    """Every file is drafted beside its place before the first is replaced."""
    drafts: dict[Path, Path] = {}
    with ExitStack() as tidying:
        try:
            for path, content, mode_of in (one for one in writes if one.content is not None):
                for folder in (folder for folder in reversed(path.parents) if not folder.exists()):
                    folder.mkdir()
                    tidying.callback(_remove_if_empty, folder)
                draft = drafts[path] = path.with_name(f".batchwright-{uuid.uuid4().hex}")
                tidying.callback(draft.unlink, missing_ok=True)
                draft.write_bytes(content or b"")
                if mode_of:
                    shutil.copymode(mode_of, draft)
            for path, content, _ in writes:
                if content is None:
                    path.unlink(missing_ok=True)
                else:
                    drafts[path].replace(path)
        except OSError as error:
            cause, remedy = f"it cannot be written: {error.strerror}", "Check its directory's permissions."
            raise BatchwrightError(cause, remedy, os.path.relpath(path)) from None


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
