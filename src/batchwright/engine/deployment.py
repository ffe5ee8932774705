"""The public Python API: a stack file, and the operations on it."""

import os
import threading
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.clock import Clock
from batchwright.aws.lookups import AwsLookups
from batchwright.engine import operations
from batchwright.engine.results import OnEvent, Plan, Result, Review
from batchwright.engine.survey import Survey
from batchwright.planning.context import Options
from batchwright.resources import masking, tags
from batchwright.resources.desired import Stack
from batchwright.resources.problems import BatchwrightError, Problem
from batchwright.resources.values import is_known, references, resolve
from batchwright.stack.load import load_stack

if TYPE_CHECKING:
    from batchwright.engine.history import History
    from batchwright.engine.status import Status


class Deployment:
    """One stack file in one account and region. Each operation reads the file and AWS afresh.

    An operation that fails before its first write raises BatchwrightError. After that it
    returns a Result, which says what was and was not done.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] = "batchwright.yaml",
        *,
        variables: Mapping[str, str] | None = None,
        profile: str | None = None,
        region: str | None = None,
        session: Session | None = None,
        clock: Clock | None = None,
        concurrency: int = 16,
        on_event: OnEvent | None = None,
    ) -> None:
        self._file = Path(file)
        self._variables = dict(variables or {})
        self._profile = profile
        self._region = region
        self._session = session
        self._clock = clock
        self._concurrency = concurrency
        self._on_event = on_event
        self._stop = threading.Event()
        self._connections: dict[str | None, Aws] = {}

    def validate(self) -> tuple[Problem, ...]:
        """Offline. Raises with every error in the file, and returns its warnings."""
        return self._load(online=False).warnings

    def render(self) -> dict[str, dict[str, Any]]:
        """The requests by section and key. A reference to another resource stays an expression."""
        from batchwright.engine.rendering import render

        return render(self._load())

    def plan(
        self, *, targets: Collection[str] = (), replace: Collection[str] = (), adopt: bool = False
    ) -> Plan:
        """Read-only."""
        return operations.survey_for_apply(*self._open(), targets, replace, adopt, prune=True).plan()[0]

    def apply(
        self,
        *,
        targets: Collection[str] = (),
        replace: Collection[str] = (),
        adopt: bool = False,
        prune: bool = True,
        expect: str | None = None,
        wait: timedelta = operations.DEFAULT_WAIT,
        review: Review | None = None,
    ) -> Result:
        """`review` sees the plan first, and cancels by returning False. `wait` is for running work."""
        survey = operations.survey_for_apply(*self._open(), targets, replace, adopt, prune)
        return operations.review_and_run(
            survey, wait=wait, expect=expect, review=review, on_event=self._on_event
        )

    def prune(
        self, *, dry_run: bool = False, wait: timedelta = timedelta(), review: Review | None = None
    ) -> Result:
        """Housekeeping alone: finishes drains and removals, and retires revisions."""
        return self._prune(operations.survey_for_prune(*self._open()), dry_run, wait, review)

    def destroy(self, *, force: bool = False, review: Review | None = None) -> Result:
        """Refuses while the stack has running work, unless `force`, which ends that work."""
        survey = operations.survey_for_destroy(*self._open(), force)
        result = operations.review_and_run(survey, review=review, on_event=self._on_event)
        if result.ok and (result.pending or result.kept):
            left = Problem(
                "Part of the stack is still needed, and stays", "Run destroy again once it is not."
            )
            return replace(result, failures=(left,))
        return result

    def rollback(self, name: str, *, to: int | None = None, review: Review | None = None) -> Result:
        """Registers an earlier revision's content anew and repoints its dependants. Deregisters nothing."""
        from batchwright.engine.history import survey_for_rollback

        survey = survey_for_rollback(*self._open(), name, to)
        return operations.review_and_run(survey, review=review, on_event=self._on_event)

    def outputs(self) -> dict[str, Any]:
        """As deployed now, whatever edits the file holds."""
        aws, stack = self._open()
        needed = frozenset(ref.address for ref in references(dict(stack.outputs)))
        values = resolve(dict(stack.outputs), Survey(aws, stack, Options(scope=needed)).deployed_attributes())
        if not is_known(values):
            missing = dict.fromkeys(str(ref.address) for ref in references(values))
            raise BatchwrightError(
                Problem("It is not deployed", "Run `batchwright apply`.", a) for a in missing
            )
        return {key: masking.mask_value(value, stack.secrets) for key, value in values.items()}

    def status(self) -> "Status":
        from batchwright.engine.status import status

        return status(*self._open())

    def revisions(self, name: str) -> "History":
        from batchwright.engine.history import history

        return history(*self._open(), name)

    def unlock(self) -> str | None:
        """Breaks the stack's lock, and returns who held it."""
        return operations.break_lock(*self._open())

    def stop(self) -> None:
        """From another thread or a signal handler: finish the calls under way, and start no more."""
        self._stop.set()

    def _prune_stack(self, name: str, dry_run: bool, wait: timedelta, review: Review | None) -> Result:
        """Without the file: by the marks and the retention that a provider left on the resources."""
        survey = operations.survey_for_prune(self._connect(None), Stack(name), has_retention=False)
        return self._prune(survey, dry_run, wait, review)

    def _prune(self, survey: Survey, dry_run: bool, wait: timedelta, review: Review | None) -> Result:
        if dry_run:
            plan = survey.plan()[0]
            return Result(plan, warnings=plan.warnings)
        return operations.review_and_run(survey, wait=wait, review=review, on_event=self._on_event)

    def _open(self) -> tuple[Aws, Stack]:
        stack = self._load()
        return self._connect(stack.region), stack

    def _load(self, online: bool = True) -> Stack:
        connect = (lambda region: AwsLookups(self._connect(region))) if online else None
        stack = load_stack(self._file, self._variables, connect=connect)
        if stack.name.startswith(tags.PROVIDER_STACK_PREFIX):
            cause = f"Stack names that begin with {tags.PROVIDER_STACK_PREFIX!r} belong to the providers"
            raise BatchwrightError(Problem(cause, "Choose another name.", str(self._file)))
        return stack

    def _connect(self, region_in_file: str | None) -> Aws:
        region = self._region or region_in_file
        if region not in self._connections:
            self._connections[region] = Aws(
                region=region,
                profile=self._profile,
                session=self._session,
                clock=self._clock,
                stop=self._stop,
                workers=self._concurrency,
            )
        return self._connections[region]
