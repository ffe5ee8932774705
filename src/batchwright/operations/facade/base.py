"""What every operation of a `Deployment` shares: the file, the connection, and stopping."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.clock import Clock
from batchwright.aws.lookups import AwsLookups
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError, Stopped
from batchwright.operations.surveys import require_duration, with_grace
from batchwright.runner.results import OnEvent, Result, Review, scan_event
from batchwright.runner.survey import Survey, require_allowed_account
from batchwright.stackfile.assembly import Given, Purpose
from batchwright.stackfile.load import StackFile

DEFAULT_FILE = "batchwright.yaml"

_P = ParamSpec("_P")
_R = TypeVar("_R")


def stoppable(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Makes `Stopped` a BatchwrightError only here, so that inner code cannot take it for a failed read."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except Stopped:
            raise BatchwrightError("Interrupted") from None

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
        self._file = None if os.fspath(file) == "-" else Path(file)  # None is standard input
        self._piped: StackFile | None = None  # standard input can be read only once
        self._variables = dict(variables or {})
        self._stage = stage
        self._region = region  # overrides the file's
        self._lock_wait = lock_wait
        self._tell: OnEvent = on_event or (lambda event: None)
        self._stop = threading.Event()
        self._connection: dict[str, Any] = {
            "profile": profile,
            "session": session,
            "clock": clock,
            "stop": self._stop,
            "workers": concurrency,
            "on_scan": lambda progress, is_over: self._tell(scan_event(progress, is_over)),
        }
        self._regions: dict[str | None, Aws] = {}
        self._connecting = threading.Lock()

    def stop(self) -> None:
        """From another thread or a signal handler: finish the calls under way, and never start another."""
        self._stop.set()

    def _has_no_file(self) -> bool:
        """A missing file that was asked for by name is an error all the same."""
        return self._file == Path(DEFAULT_FILE) and not Path(DEFAULT_FILE).exists()

    def _read(self) -> StackFile:
        if self._file is not None:
            return StackFile.at(self._file)
        if sys.stdin is None or sys.stdin.isatty():
            raise BatchwrightError("Nothing is piped to `-f -`", "Pipe the stack file in, or name it.")
        self._piped = self._piped or StackFile.piped(sys.stdin.buffer)
        return self._piped

    def _load(self, purpose: Purpose, lookups: Callable[[Aws], AwsLookups] | None = None) -> Stack:
        def connect(region: str | None) -> AwsLookups:
            aws = self._connect(region)
            return lookups(aws) if lookups else AwsLookups(aws, self._in_region)

        return self._read().load(Given(self._variables, connect=connect, stage=self._stage, purpose=purpose))

    def _open(self, purpose: Purpose = Purpose.OPERATE, grace: timedelta | None = None) -> tuple[Aws, Stack]:
        stack = with_grace(self._load(purpose), grace)
        if self._lock_wait is not None:
            require_duration(self._lock_wait, "lock_wait")
            stack = stack._replace(lock_wait=self._lock_wait)
        return self._connect(stack.region), stack

    def _open_if_there(self) -> tuple[Aws, Stack]:
        stack = Stack("") if self._has_no_file() else self._load(Purpose.OPERATE)
        aws = self._connect(stack.region)
        require_allowed_account(aws, stack)
        return aws, stack

    def _connect(self, region_in_file: str | None = None) -> Aws:
        return self._in_region(self._region or region_in_file)

    def _in_region(self, region: str | None) -> Aws:
        with self._connecting:
            if region not in self._regions:
                self._regions[region] = Aws(region=region, **self._connection)
            return self._regions[region]

    def _prune(self, survey: Survey, dry_run: bool, wait: timedelta, review: Review | None) -> Result:
        if dry_run:
            plan, this_pass = survey.plan()
            return Result(plan, failures=survey.redacted(this_pass.failures), warnings=plan.warnings)
        return self._run(survey, review, wait)

    def _run(
        self, survey: Survey, review: Review | None, wait: timedelta = timedelta(), expect: str | None = None
    ) -> Result:
        from batchwright.operations.writing import review_and_run

        return review_and_run(survey, review, wait, expect, self._tell)
