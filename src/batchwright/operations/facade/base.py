"""What every operation of a `Deployment` shares: the file, the connection, and stopping."""

import functools
import os
import threading
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.clock import Clock
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.operations.workspace import DEFAULT_FILE, Workspace
from batchwright.runner.results import Event, OnEvent, Result, Review, scan_event
from batchwright.runner.survey import Survey

_P = ParamSpec("_P")
_R = TypeVar("_R")


def stoppable(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Inside, `Stopped` is no BatchwrightError, so that nothing takes it for a failed read and carries on."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except Stopped:
            raise BatchwrightError(Problem("Interrupted")) from None

    return run


class Base:
    def __init__(
        self,
        file: str | os.PathLike[str] = DEFAULT_FILE,
        *,
        variables: Mapping[str, str] | None = None,
        profile: str | None = None,
        region: str | None = None,
        session: Session | None = None,
        clock: Clock | None = None,
        concurrency: int = 16,
        on_event: OnEvent | None = None,
        stage: str | None = None,
        lock_wait: timedelta | None = None,
    ) -> None:
        self._on_event = on_event
        self._stop = threading.Event()

        self._connection: dict[str, Any] = {
            "profile": profile,
            "session": session,
            "clock": clock,
            "stop": self._stop,
            "workers": concurrency,
            "on_scan": lambda progress, is_over: self._tell(scan_event(progress, is_over)),
        }
        path = None if os.fspath(file) == "-" else Path(file)
        self._workspace = Workspace(
            path,
            dict(variables or {}),
            stage,
            region,
            lock_wait,
            lambda one: Aws(region=one, **self._connection),
        )

    def stop(self) -> None:
        """From another thread or a signal handler: finish the calls under way, and never start another."""
        self._stop.set()

    def _prune(self, survey: Survey, dry_run: bool, wait: timedelta, review: Review | None) -> Result:
        if dry_run:
            plan, this_pass = survey.plan()
            return Result(plan, failures=survey.redacted(this_pass.failures), warnings=plan.warnings)
        return self._run(survey, review, wait)

    def _run(
        self, survey: Survey, review: Review | None, wait: timedelta = timedelta(), expect: str | None = None
    ) -> Result:
        from batchwright.operations.writing import review_and_run

        return review_and_run(survey, wait=wait, expect=expect, review=review, on_event=self._on_event)

    def _tell(self, event: Event) -> None:
        if self._on_event:
            self._on_event(event)
