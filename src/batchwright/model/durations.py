"""Durations as people write them: 0s, 30m, 12h, 2d, 1h30m."""

import re
from datetime import timedelta

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)([dhms])")
LONGEST = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    """Raises ValueError, with a message fit for the user."""
    compact = text.strip().lower()
    if compact == "0":
        return timedelta()
    if not compact or _PART.sub("", compact):
        raise ValueError(f"{text!r} is not a duration such as 0s, 30m, 12h or 2d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(compact))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text!r} is longer than the limit of {LONGEST.days}d")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """The two largest units, and no seconds beyond an hour."""
    left, parts = max(0, round(duration.total_seconds())), []
    left = round(left / 60) * 60 if left > 3600 else left
    for unit, seconds in _UNITS.items():
        count, left = divmod(left, seconds)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"


def format_age(age: timedelta) -> str:
    """The largest unit alone, rounded down."""
    seconds = max(0, int(age.total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds >= size), "0s")


def parse_timeout(text: str) -> timedelta:
    """A duration in which something can happen."""
    if not (duration := parse_duration(text)):
        raise ValueError(f"nothing can succeed in {text}")
    return duration
