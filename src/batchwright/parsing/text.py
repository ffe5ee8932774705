"""Files as editors and shells save them, turned into text with `\\n` line ends."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar

from batchwright.model.problems import BatchwrightError, Problem

MIB = 1024 * 1024
LARGEST_FILE = 256 * MIB
_T = TypeVar("_T")


class ZipArchiveError(BatchwrightError):
    """Lets `check` say that the archive is probably Terraform's binary plan file."""


_ARCHIVES = {b"PK\x03\x04": ("zip", ZipArchiveError), b"\x1f\x8b": ("gzip", BatchwrightError)}


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    try:
        with path.open("rb") as file:
            data = read_up_to(file, limit)
    except FileNotFoundError:
        raise BatchwrightError("there is no such file", "Check the path.", str(path)) from None
    except IsADirectoryError:
        raise BatchwrightError("this is a directory, not a file", "Name a file in it.", str(path)) from None
    except (OSError, ValueError) as error:
        cause = f"the file cannot be read: {getattr(error, 'strerror', None) or error}"
        raise BatchwrightError(cause, "Check its path and permissions.", str(path)) from None
    return decode(data, str(path), limit)


def read_up_to(file: BinaryIO, limit: int) -> bytes:
    """Stops just past the limit. One `read(limit)` would reserve that much memory for the smallest file."""
    pieces, size = [], 0
    while size <= limit and (piece := file.read(MIB)):
        pieces.append(piece)
        size += len(piece)
    return b"".join(pieces)


def within_memory(read: Callable[[], _T], place: str) -> _T:
    """A file within the size limit can still need many times its size once it is parsed."""
    try:
        return read()
    except MemoryError:
        pass  # leaving the handler frees what was read, which makes room for the message
    raise BatchwrightError("there is not enough memory to read this file", "Run with more memory.", place)


def decode(data: bytes, place: str, limit: int = LARGEST_FILE) -> str:
    if len(data) > limit:
        cause = f"the file is larger than the limit of {limit // MIB} MiB"
        raise BatchwrightError(cause, "Check that it is the right file, or split it.", place)
    for magic, (kind, refusal) in _ARCHIVES.items():
        if data.startswith(magic):
            cause = f"this is a {kind} archive, not a text file"
            raise refusal(Problem(cause, "Give a YAML or JSON file.", place))
    encoding = json.detect_encoding(data)  # YAML tells UTF-8, UTF-16 and UTF-32 apart by the same rule
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and b"\0" in data:
            raise _binary(place) from None
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        cause = f"byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        raise BatchwrightError(cause, "Save the file as UTF-8.", f"{place}:{line}") from None
    if "\0" in text:
        raise _binary(place)
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _binary(place: str) -> BatchwrightError:
    return BatchwrightError("this is a binary file, not text", "Give a YAML or JSON file.", place)
