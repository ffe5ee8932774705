"""The `batchwright:` tags. They are a stored format: see docs/tags.md before changing one."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from batchwright.resources.desired import Retention, Source

PREFIX = "batchwright:"
STACK = PREFIX + "stack"
NAME = PREFIX + "name"
GENERATION = PREFIX + "generation"
REMOVED = PREFIX + "removed"
RETIRE = PREFIX + "retire"
REPLACED = PREFIX + "replaced"
SENSITIVE = PREFIX + "sensitive"
RETENTION = PREFIX + "retention"
INSTANCE = PREFIX + "instance"

# The values of REPLACED: whose queues may be moved to the successor.
OWN_QUEUES = "own-queues"
ALL_QUEUES = "all-queues"

PROVIDER_STACK_PREFIX = "provider:"
LONGEST_VALUE = 256  # (JD12)


def users_own(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tags.items() if not key.startswith((PREFIX, "aws:"))}


def write_time(moment: datetime) -> str:
    """Rounded up, so that whatever began before the moment began before the mark."""
    rounded = moment.astimezone(UTC) + timedelta(microseconds=999_999)
    return rounded.strftime("%Y-%m-%dT%H:%M:%SZ")


def read_time(text: str | None) -> datetime | None:
    """None for a missing or damaged mark, which is then written anew."""
    try:
        return datetime.strptime(text or "", "%Y-%m-%dT%H:%M:%S%z")
    except ValueError:
        return None


def write_version_marks(marks: Mapping[int, datetime]) -> str:
    """As many as fit, lowest first: a template's versions have no tags of their own (LT5)."""
    entries = [f"{number}@{write_time(moment)}" for number, moment in sorted(marks.items())]
    while len(" ".join(entries)) > LONGEST_VALUE:
        entries.pop()
    return " ".join(entries)


def read_version_marks(text: str | None) -> dict[int, datetime]:
    entries = (entry.partition("@") for entry in (text or "").split())
    return {int(n): moment for n, _, time in entries if n.isdecimal() and (moment := read_time(time))}


def write_retention(retention: Retention) -> str:
    text = f"keep={retention.keep or 'all'} grace={round(retention.grace.total_seconds())}s"
    if retention.scan != frozenset(Source):
        text += " scan=" + "+".join(sorted(retention.scan))
    return text


def read_retention(text: str | None) -> Retention | None:
    fields = {key: value for key, _, value in (entry.partition("=") for entry in (text or "").split())}
    try:
        keep = None if fields["keep"] == "all" else max(1, int(fields["keep"]))
        scan = frozenset(map(Source, fields["scan"].split("+")) if "scan" in fields else Source)
        return Retention(keep, timedelta(seconds=int(fields["grace"].removesuffix("s"))), scan)
    except (KeyError, ValueError, OverflowError):
        return None
