"""For messages that repeat other people's text: what it may have meant, and what is unsafe to show."""

import re
from collections.abc import Iterable

# Control characters, line separators, bidirectional overrides and lone surrogates.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
SIGN_IN = "Sign in again, pass --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


def spell_out(text: str, unsafe: re.Pattern[str] = CONTROL) -> str:
    return unsafe.sub(lambda found: ascii(found[0])[1:-1], text)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for the import

    matches = get_close_matches(word, choices, 1, cutoff)
    return matches[0] if matches else None


def did_you_mean(match: str | None, otherwise: str) -> str:
    return f"Did you mean {match}?" if match else otherwise
