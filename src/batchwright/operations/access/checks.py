"""What `verify` reports."""

from dataclasses import dataclass
from typing import Literal

from batchwright.aws.errors import AwsError

Outcome = Literal["ok", "failed", "skipped"]
Judgement = tuple[Outcome, str]


@dataclass(frozen=True)
class Check:
    """One thing that the stack names. `kind` is a noun such as role, image or quota."""

    status: Outcome
    kind: str
    name: str
    reason: str
    used_by: tuple[str, ...] = ()


def unreadable(error: AwsError) -> Judgement:
    cause = error.problems[0].cause
    if error.denied:
        return "skipped", cause.partition(": ")[0]
    is_bad_name = error.code.startswith(("Validation", "InvalidParameter"))
    return "failed" if is_bad_name else "skipped", cause
