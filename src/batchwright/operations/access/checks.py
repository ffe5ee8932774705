"""What `verify` reports."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.problems import Problem

Outcome = Literal["ok", "failed", "skipped"]
Judgement = tuple[Outcome, str]
InRegion = Callable[[str], Aws]  # the client for a region


@dataclass(frozen=True)
class Check:
    """One thing that the stack names. `kind` is a noun such as role, image or quota."""

    status: Outcome
    kind: str
    name: str
    reason: str
    used_by: tuple[str, ...] = ()


class Unread:
    """Turns failed reads into judgements, and remembers those that leave the verification incomplete."""

    def __init__(self, skipped: Collection[str]) -> None:
        self._skipped = skipped
        self._gaps: dict[str, Problem] = {}

    @property
    def gaps(self) -> list[Problem]:
        return [problem for _, problem in sorted(self._gaps.items())]

    def judge(self, error: AwsError, *, is_elsewhere: bool = False) -> Judgement:
        """What is in another account is not expected to be readable."""
        cause = error.problems[0].cause
        if error.code.startswith(("Validation", "InvalidParameter")):
            return "failed", cause
        if not error.denied:
            self._gaps[cause] = Problem(f"Some checks could not be made: {cause}", "Try again.")
            return "skipped", cause
        action = error.action
        if not is_elsewhere and not any(fnmatchcase(action.lower(), one.lower()) for one in self._skipped):
            remedy = f"Allow it for these credentials, or leave those checks out with --skip {action}."
            self._gaps[action] = Problem(f"Some checks could not be made: {action} was denied", remedy)
        return "skipped", f"{action} was denied"
