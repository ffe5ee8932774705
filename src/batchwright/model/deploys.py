"""The record that a deploy leaves on each revision that it registers.

It is a stored format: see docs/internals/tags.md.
"""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.values import Json

ID_DIGITS = 8
LONGEST_WHO = 48
_CHECK_DIGITS = 6
_OUR_TAGS = 5  # the record, and the four that a stack file has to leave room for
_LEFT_FOR_A_JOB = 25  # of the 50 tags that a job and its definition share under `propagateTags` (JD13)
_CUT = "..."


class Record(NamedTuple):
    """All the revisions of one deploy share `id`, even if it took a second run to finish the deploy."""

    id: str
    time: datetime
    who: str
    planned: int  # how many definitions the deploy set out to register
    names: str  # the digest of their names, by which a later run knows that it finishes this deploy
    follows: int = 0  # the revision that callers by name got until then, or 0 if there was none
    commit: str = ""
    message: str = ""
    is_rollback: bool = False
    undoes: str = ""  # the id of the deploy that a rollback undoes
    restores: str = ""  # the id of the deploy that a rollback goes back to


def has_room(request: Json, users_tags: int) -> bool:
    """Nobody can tell how many tags a job will bring, so a definition that propagates them leaves plenty."""
    for_a_job = _LEFT_FOR_A_JOB if request.get("propagateTags") else 0
    return users_tags + _OUR_TAGS + for_a_job <= tags.MOST


def digest(parts: Iterable[str], digits: int = _CHECK_DIGITS) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:digits]


def write(record: Record, stack: str, name: str) -> str:
    """It ends with a digest of what it is for, because people and tools copy tags to what they create."""
    time = record.time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    fields = {
        "follows": record.follows,
        "of": f"{record.planned}/{record.names}",
        "by": _escaped(record.who, LONGEST_WHO, keeping="+@"),
        "commit": record.commit,
        "command": "rollback" if record.is_rollback else "",
        "undoes": record.undoes,
        "restores": record.restores,
    }
    text = " ".join([record.id, time, *(f"{key}={value}" for key, value in fields.items() if value)])
    if record.message:
        text += " message="
        text += _escaped(record.message, tags.LONGEST_VALUE - len(text) - 1 - _CHECK_DIGITS, keeping=" +:@")
    return f"{text} {digest([stack, name, text])}"


def read(live: Live, stack: str) -> Record | None:
    """None if there is none, or if it was edited, or made for another name or stack."""
    text, _, check = live.tags.get(tags.DEPLOY, "").rpartition(" ")
    if live.owner != stack or check != digest([stack, live.name, text]):
        return None
    head, _, message = text.partition(" message=")
    try:
        deploy, time, *entries = head.split()
        fields = {key: value for key, _, value in (entry.partition("=") for entry in entries)}
        planned, _, names = fields["of"].partition("/")
        record = Record(
            deploy,
            datetime.fromisoformat(time).astimezone(UTC),
            _unescaped(fields.get("by", "")),
            int(planned),
            names,
            int(fields.get("follows", 0)),
            fields.get("commit", ""),
            _unescaped(message),
            fields.get("command") == "rollback",
            fields.get("undoes", ""),
            fields.get("restores", ""),
        )
    except (KeyError, ValueError):
        return None
    return record if record.follows < live.revision else None


@lru_cache(maxsize=16)  # The revisions of a deploy share their texts.
def _escaped(text: str, room: int, keeping: str) -> str:
    """A byte that a tag may not hold becomes `=` and two hex digits (JD12). No character is cut in half."""
    pieces = [
        quote(character, f"/{keeping}", errors="replace").replace("~", "%7E").replace("%", "=")
        for character in text[: room + 1]
    ]
    if sum(map(len, pieces)) <= room:
        return "".join(pieces)
    while pieces and sum(map(len, pieces)) > room - len(_CUT):
        pieces.pop()
    return "".join(pieces) + _CUT


def _unescaped(text: str) -> str:
    return unquote(text.replace("=", "%"))
