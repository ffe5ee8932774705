"""The setting that says whether work that a step strands is an error."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum

from batchwright.model.problems import BatchwrightError, Problem


class WhenBusy(StrEnum):
    FAIL = "fail"
    LEAVE = "leave"

    @staticmethod
    def read(given: object, place: str) -> "WhenBusy":
        """Raises BatchwrightError."""
        try:
            return WhenBusy(str(given or WhenBusy.FAIL).lower())
        except ValueError:
            raise BatchwrightError(f"{place} must be fail or leave", place=place) from None


def as_errors(stranded: Iterable[Problem]) -> tuple[Problem, ...]:
    """One that has a remedy of its own does not pass by waiting."""
    remedy = (
        "This step fails so that nothing is deleted from under that work. {} To go on regardless, set the "
        "provider's when_busy to leave (in Pulumi whenBusy, which a destroy sees only after an `up`)."
    )
    waiting = "Run it again when the work has ended, and it carries on."
    return tuple(replace(problem, remedy=remedy.format(problem.remedy or waiting)) for problem in stranded)


def as_warnings(stranded: Iterable[Problem]) -> tuple[Problem, ...]:
    remedy = (
        "If the work outlasts the timeout, this step fails, so that what it uses is kept. "
        "That cannot save what the same run deletes first, as Terraform does without create_before_destroy."
    )
    return tuple(replace(problem, remedy=remedy) for problem in stranded)
