"""The `batchwright:` tags. They are a stored format: see docs/internals/tags.md before changing one."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from batchwright.model.desired import Retention, Source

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
READ_BACK = PREFIX + "read-back"
DEPARTING = PREFIX + "departing"
UNPROVED = PREFIX + "unproved"
CLOSED = PREFIX + "closed"
CANARY = PREFIX + "canary"
QUANTITY = PREFIX + "quantity"
DEPLOY = PREFIX + "deploy"
UNSIGNED = PREFIX + "unsigned-until"
CLOUDFORMATION_STACK = "aws:cloudformation:stack-name"  # AWS sets it, on some kinds (CF16)

EVERY_FIELD = "all"  # a value of SENSITIVE

# The values of REPLACED: whose queues may be moved to the successor.
OWN_QUEUES = "own-queues"
ALL_QUEUES = "all-queues"

PROVIDER_STACK_PREFIX = "provider:"
LONGEST_VALUE = 256  # (JD12)
MOST = 50

# In a mark, this becomes the time at which the mark is sent. A scan may take minutes, and a waiting
# period that counted from its start would not cover the work that began during it.
NOW = "0000-00-00T00:00:00Z"
# In SENSITIVE, the word that fingerprints follow when READ_BACK would be one tag too many.
_FINGERPRINTS_FOLLOW = "read-back"
_OUR_VERSION = "batchwright"
_ANY_TEXT = "/"  # a tag cannot hold `*` (JD12), and where a bus's name has this, it matches that too
_MOST_IN_A_RANGE = 10_000
_IGNORED = {
    "ignore-machine": "ignored_machines",
    "ignore-word": "ignored_words",
    "ignore-bus": "ignored_buses",
    "ignore-function": "ignored_functions",
}


def users_own(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tags.items() if not key.startswith((PREFIX, "aws:"))}


def is_ignored(key: str, patterns: Collection[str]) -> bool:
    """Whether it is one of others' tags. Ours never is."""
    if not patterns:
        return False
    expressions = (".*".join(map(re.escape, pattern.split("*"))) for pattern in patterns)
    return not key.startswith(PREFIX) and any(re.fullmatch(one, key, re.DOTALL) for one in expressions)


def write_time(moment: datetime) -> str:
    """Rounded up, so that whatever began before the moment began before the mark."""
    rounded = moment.astimezone(UTC) + timedelta(microseconds=999_999)
    return rounded.strftime("%Y-%m-%dT%H:%M:%SZ")


def stamped(values: Mapping[str, str], moment: datetime) -> dict[str, str]:
    time = write_time(moment)
    return {key: text.replace(NOW, time) if key.startswith(PREFIX) else text for key, text in values.items()}


def mark_for(arn: str) -> str:
    """A new mark. It says what it is for, because people and tools copy tags to what they create."""
    return f"{NOW} {_digest(arn)}"


def read_mark(text: str | None, arn: str) -> datetime | None:
    """None if it was made for something else. Up to format 2, a mark was the time alone."""
    time, _, made_for = (text or "").partition(" ")
    return read_time(time) if time and made_for in ("", _digest(arn)) else None


def _digest(arn: str) -> str:
    return hashlib.sha256(arn.encode()).hexdigest()[:8]


@lru_cache(maxsize=4096)  # every pass reads every mark, and parsing a time is slow
def read_time(text: str | None) -> datetime | None:
    """None for a missing or damaged mark, which is then written anew."""
    try:
        return datetime.strptime(text or "", "%Y-%m-%dT%H:%M:%S%z")
    except ValueError:
        return None


def write_version_marks(marks: Mapping[int, datetime | None]) -> str:
    """As many as fit, lowest first: versions have no tags of their own (LT5). None is a new mark."""
    times = [(number, write_time(moment) if moment else NOW) for number, moment in sorted(marks.items())]
    entries = [f"{number}@{time}" for number, time in times]
    if len(" ".join(entries)) > LONGEST_VALUE:
        entries = []
        for (_, time), run in groupby(enumerate(times), lambda item: (item[1][0] - item[0], item[1][1])):
            numbers = [number for _, (number, _) in run]
            entries.append(f"{numbers[0]}-{numbers[-1]}@{time}" if numbers[1:] else f"{numbers[0]}@{time}")
    return _as_many_as_fit(entries)


def read_version_marks(text: str | None) -> dict[int, datetime]:
    marks = {}
    for numbers, _, time in (entry.partition("@") for entry in (text or "").split()):
        first, _, last = numbers.partition("-")
        if (first + last).isdecimal() and first and (moment := read_time(time)):
            marks.update(dict.fromkeys(range(int(first), int(last or first) + 1)[:_MOST_IN_A_RANGE], moment))
    return marks


def sign_version(note: object) -> str:
    """A version has no tags. Its description tells that it is ours to retire (LT5, SF6)."""
    return f"{_OUR_VERSION}: {note}" if note else _OUR_VERSION


def is_our_version(description: object) -> bool:
    return str(description).partition(":")[0] == _OUR_VERSION


class Unproved(NamedTuple):
    """The value of UNPROVED."""

    until: datetime | None  # after this, no run can still be waiting for it
    is_trial: bool = False  # it stands in for an environment that is to be updated in place
    passed: str = ""  # a digest of the canary that has passed on it


def write_unproved(until: datetime, is_trial: bool, passed: str = "") -> str:
    return " ".join(filter(None, [write_time(until), "trial" * is_trial, passed and f"passed={passed}"]))


def read_unproved(held: Mapping[str, str]) -> Unproved:
    time, *words = held.get(UNPROVED, "").split(" ")
    passed = (word.removeprefix("passed=") for word in words if word.startswith("passed="))
    return Unproved(read_time(time), "trial" in words, next(passed, ""))


def write_departure(queues: Iterable[str]) -> str:
    return _as_many_as_fit([NOW, *sorted(queues)])


def read_departure(held: Mapping[str, str]) -> tuple[datetime | None, list[str]]:
    """Since when, and from which queues."""
    time, _, queues = held.get(DEPARTING, "").partition(" ")
    return read_time(time), queues.split()


def read_sensitive(held: Mapping[str, str]) -> str:
    return held.get(SENSITIVE, "").partition(_FINGERPRINTS_FOLLOW)[0].strip()


def read_fingerprints(held: Mapping[str, str]) -> list[str]:
    return (held.get(READ_BACK) or held.get(SENSITIVE, "").partition(_FINGERPRINTS_FOLLOW)[2]).split()


def with_fingerprints(wanted: Mapping[str, str], fingerprints: Sequence[str]) -> dict[str, str]:
    """One tag stays free for a mark. Only a resource with secrets can lack room, so SENSITIVE is there."""
    text = " ".join(fingerprints)
    if not text:
        return dict(wanted)
    if len(wanted) + 2 <= MOST or SENSITIVE not in wanted:
        return {**wanted, READ_BACK: text}
    tail = f" {_FINGERPRINTS_FOLLOW} {text}"
    fields = wanted[SENSITIVE] if len(wanted[SENSITIVE] + tail) <= LONGEST_VALUE else EVERY_FIELD
    return {**wanted, SENSITIVE: fields + tail}


@lru_cache
def write_retention(retention: Retention) -> str:
    """A name that is left out for lack of room only makes `prune` keep more."""
    entries = [f"keep={retention.keep or 'all'}", f"grace={round(retention.grace.total_seconds())}s"]
    if retention.scan != frozenset(Source):
        entries.append("scan=" + "+".join(sorted(retention.scan)))
    only = [f"only-machine={name}" for name in sorted(retention.only_machines)]
    entries += only if len(" ".join(entries + only)) <= LONGEST_VALUE else []  # some of them would scan less
    for key, field in _IGNORED.items():
        entries += [f"{key}={name}" for name in sorted(getattr(retention, field))]
    return _as_many_as_fit(entries).replace("*", _ANY_TEXT)


def read_retention(text: str | None) -> Retention | None:
    entries = [entry.partition("=") for entry in (text or "").split()]
    fields = {key: value for key, _, value in entries}
    names = {
        field: frozenset(value.replace(_ANY_TEXT, "*") for key, _, value in entries if key == wanted)
        for wanted, field in {**_IGNORED, "only-machine": "only_machines"}.items()
    }
    try:
        keep = None if fields["keep"] == "all" else max(1, int(fields["keep"]))
        scan = frozenset(
            map(Source, fields["scan"].replace("+", " ").split()) if "scan" in fields else Source
        )
        grace = timedelta(seconds=int(fields["grace"].removesuffix("s")))
        return Retention(keep, grace, scan, **names)
    except (KeyError, ValueError, OverflowError):
        return None


def _as_many_as_fit(entries: list[str]) -> str:
    text = " ".join(entries)
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE + 1].rpartition(" ")[0]
