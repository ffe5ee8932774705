"""The public Python API: a stack file, and the operations on it."""

import functools
import os
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.clock import Clock
from batchwright.lifecycle.options import Aim, Options
from batchwright.model import masking
from batchwright.model.desired import LeftOut, Stack
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.timing import DEFAULT_WAIT
from batchwright.model.values import is_known, references, resolve
from batchwright.operations import surveys
from batchwright.operations.addresses import one_definition
from batchwright.operations.workspace import DEFAULT_FILE, Workspace
from batchwright.runner.results import Event, OnEvent, Plan, Result, Review, scan_event
from batchwright.runner.survey import Survey
from batchwright.stackfile.assembly import Purpose as LoadedFor

if TYPE_CHECKING:
    from batchwright.diagnosis.report import Diagnosis
    from batchwright.operations.access.permissions import Purpose
    from batchwright.operations.access.verify import Verification
    from batchwright.operations.history import Deploys
    from batchwright.operations.importing.operation import Imported
    from batchwright.operations.jobs.following import Follower, Job, OnLog
    from batchwright.operations.jobs.listing import JobList
    from batchwright.operations.jobs.overrides import Overrides
    from batchwright.operations.revisions import History
    from batchwright.operations.status import Status

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _stoppable(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Inside, `Stopped` is no BatchwrightError, so that nothing takes it for a failed read and carries on."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except Stopped:
            raise BatchwrightError(Problem("Interrupted")) from None

    return run


class Deployment:
    """One stack file in one account and region. Each operation reads the file and AWS afresh.

    An operation that fails before its first write raises BatchwrightError. After that it
    returns a Result, which says what was and was not done.
    """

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

        def new_connection(region: str | None) -> Aws:
            return Aws(
                region=region,
                profile=profile,
                session=session,
                clock=clock,
                stop=self._stop,
                workers=concurrency,
                on_scan=lambda progress, is_over: self._tell(scan_event(progress, is_over)),
            )

        path = None if os.fspath(file) == "-" else Path(file)
        self._workspace = Workspace(path, dict(variables or {}), stage, region, lock_wait, new_connection)

    def validate(self) -> tuple[Problem, ...]:
        """Offline. Raises with every error, and returns the warnings. With no stage chosen, of them all."""
        return self._workspace.validate()

    @_stoppable
    def render(self) -> dict[str, dict[str, Any]]:
        """The requests by section and key. A reference to another resource stays an expression."""
        from batchwright.operations.rendering import render

        return render(self._workspace.load())

    @_stoppable
    def plan(
        self,
        *,
        targets: Collection[str] = (),
        replace: Collection[str] = (),
        adopt: bool = False,
        grace: timedelta | None = None,
    ) -> Plan:
        """Read-only. Here and below, `grace` takes the place of `retention.grace`."""
        return self._survey_to_deploy(grace, targets, replace, adopt, prune=True).plan()[0]

    @_stoppable
    def apply(
        self,
        *,
        targets: Collection[str] = (),
        replace: Collection[str] = (),
        adopt: bool = False,
        prune: surveys.Prune = True,
        expect: str | None = None,
        wait: timedelta = DEFAULT_WAIT,
        review: Review | None = None,
        grace: timedelta | None = None,
        message: str | None = None,
    ) -> Result:
        """`review` sees the plan first, and cancels by returning False. `wait` is for running work.

        With `prune`, what is unused is retired where scanning for its users is cheap; with "always", anyway.
        `message` is recorded on each new revision, for `history`.
        """
        from batchwright.operations.recording import Occasion, on_approval

        survey = self._survey_to_deploy(grace, targets, replace, adopt, prune)
        review = on_approval(survey, Occasion(message, checkout=self._workspace.directory), review)
        return self._run(survey, review, wait, expect)

    @_stoppable
    def prune(
        self,
        *,
        dry_run: bool = False,
        wait: timedelta = timedelta(),
        review: Review | None = None,
        grace: timedelta | None = None,
    ) -> Result:
        """Housekeeping alone: finishes drains and removals, and retires revisions."""
        return self._prune(
            surveys.survey_for_prune(*self._workspace.open_to_operate(), grace), dry_run, wait, review
        )

    @_stoppable
    def sweep(
        self,
        patterns: Collection[str],
        *,
        keep: int | None = None,
        grace: timedelta | None = None,
        skip: Collection[str] = (),
        ignore_machines: Collection[str] = (),
        ignore_buses: Collection[str] = (),
        ignore_functions: Collection[str] = (),
        dry_run: bool = False,
        review: Review | None = None,
    ) -> Result:
        """Retires other tools' old revisions, of the names that match. It reads no file."""
        from batchwright.operations.sweep import retention_for, survey_for_sweep

        retention = retention_for(keep, grace, LeftOut(skip, ignore_machines, ignore_buses, ignore_functions))
        survey = survey_for_sweep(self._workspace.connect(None), patterns, retention)
        return self._prune(survey, dry_run, timedelta(), review)

    @_stoppable
    def destroy(self, *, force: bool = False, review: Review | None = None) -> Result:
        """Refuses while the stack has running work, unless `force`, which ends that work."""
        survey = surveys.survey_for_destroy(*self._workspace.open_to_operate(), force)
        result = self._run(survey, review)
        if result.ok and (result.pending or result.kept):
            left = Problem(
                "Part of the stack is still needed, and stays", "Run destroy again once it is not."
            )
            return replace(result, failures=(left,))
        return result

    @_stoppable
    def rollback(
        self,
        name: str | None = None,
        *,
        to: int | None = None,
        deploy: str | None = None,
        message: str | None = None,
        review: Review | None = None,
    ) -> Result:
        """Registers earlier revisions' content anew and repoints their dependants. Deregisters nothing.

        It undoes the last deploy's job definitions, or goes back to `deploy`, or rolls back only `name`.
        """
        from batchwright.operations.recording import on_approval
        from batchwright.operations.rollback import survey_for_rollback

        survey, occasion = survey_for_rollback(
            *self._workspace.open_to_operate(), [] if name is None else [name], to, deploy
        )
        review = on_approval(survey, replace(occasion, message=message), review)
        return self._run(survey, review)

    @_stoppable
    def release(
        self,
        addresses: Collection[str] = (),
        *,
        everything: bool = False,
        to: str | None = None,
        review: Review | None = None,
    ) -> Result:
        """Gives resources up, or to the stack `to`. Only tags change."""
        from batchwright.operations.release import release

        return release(*self._workspace.open_to_operate(), addresses, everything, to, review, self._tell)

    @_stoppable
    def outputs(self) -> dict[str, Any]:
        """As deployed now, whatever edits the file holds. One that needs a missing variable is left out."""
        aws, stack = self._workspace.open_to_operate()
        needed = frozenset(ref.address for ref in references(dict(stack.outputs)))
        values = resolve(dict(stack.outputs), Survey(aws, stack, Options(Aim(needed))).deployed_attributes())
        if missing := dict.fromkeys(str(ref.address) for ref in references(values)):
            raise BatchwrightError(
                Problem("It is not deployed", "Run `batchwright apply`.", a) for a in missing
            )
        return {
            key: masking.mask_value(value, stack.secrets) for key, value in values.items() if is_known(value)
        }

    @_stoppable
    def status(self) -> "Status":
        from batchwright.operations.status import status

        return status(*self._workspace.open(purpose=LoadedFor.COMPARE))

    @_stoppable
    def revisions(self, name: str) -> "History":
        from batchwright.operations.revisions import revisions_of

        aws, stack = self._workspace.open_to_operate()
        return revisions_of(aws, stack, one_definition(stack, name))

    @_stoppable
    def history(self, *, limit: int = 10) -> "Deploys":
        """The stack's last `limit` deploys, newest first, with what each changed in its job definitions."""
        from batchwright.operations.history import history

        return history(*self._workspace.open_to_operate(), limit)

    @_stoppable
    def verify(self, *, skip: Collection[str] = ()) -> "Verification":
        """Read-only: the roles, images, secrets, log groups, networks and quotas that the stack needs.

        It is not `ok` if a read is denied, unless `skip` has that IAM action. There, `*` is any text.
        """
        from batchwright.operations.access.verify import verify

        return verify(*self._workspace.open(), self._workspace.in_region, skip)

    @_stoppable
    def run(
        self,
        name: str,
        overrides: "Overrides | None" = None,
        *,
        queue: str | None = None,
        follow: bool = True,
        on_log: "OnLog | None" = None,
    ) -> "Job":
        """Submits the deployed revision once. `follow` waits for the job, and `stop` leaves it running."""
        from batchwright.operations.jobs.following import Job
        from batchwright.operations.jobs.overrides import Overrides
        from batchwright.operations.jobs.submission import submit

        aws, stack = self._workspace.open_to_operate()
        try:
            job_id = submit(
                aws, stack, one_definition(stack, name), queue, overrides or Overrides(), self._tell
            )
        except BatchwrightError as error:
            raise BatchwrightError(masking.redact_problem(p, stack.secrets) for p in error.problems) from None
        return self._follower(aws, stack, job_id, on_log).follow(is_new=True) if follow else Job(job_id)

    @_stoppable
    def logs(self, job_id: str, *, follow: bool = True, on_log: "OnLog | None" = None) -> "Job":
        """Any job's, to its end with `follow`. The file is optional: it gives the region and secrets."""
        aws, stack = self._workspace.open_if_there()
        return self._follower(aws, stack, job_id, on_log).follow(to_the_end=follow)

    @_stoppable
    def why(self, job_or_queue: str) -> "Diagnosis":
        """Why a job waits or has failed; for a queue, the job at its head. The file is optional."""
        from batchwright.operations.jobs.why import why

        return why(*self._workspace.open_if_there(), job_or_queue)

    @_stoppable
    def jobs(
        self,
        *,
        failed: bool = False,
        queue: str | None = None,
        since: timedelta | None = None,
        limit: int = 100,
    ) -> "JobList":
        """Newest first. Without `since`: the last day's, and all that are unfinished."""
        from batchwright.operations.jobs.listing import list_jobs

        return list_jobs(
            *self._workspace.open_to_operate(), failed=failed, queue=queue, since=since, limit=limit
        )

    @_stoppable
    def import_stack(
        self,
        stack: str,
        names: Collection[str] = (),
        *,
        terraform: str | os.PathLike[str] | None = None,
        pulumi: str | os.PathLike[str] | None = None,
        cloudformation: str | None = None,
        offline: bool = False,
    ) -> "Imported":
        """A stack file for `names`, else for everything, in another tool's care or the account. Read-only."""
        from batchwright.operations.importing import operation

        if [terraform, pulumi, cloudformation].count(None) < 2:
            raise BatchwrightError(
                Problem("An import has one source", "Give a state, an export or a CloudFormation stack.")
            )
        if terraform is not None:
            return operation.from_file(
                self._workspace.connect, stack, names, "terraform", terraform, self._workspace.region, offline
            )
        if pulumi is not None:
            return operation.from_file(
                self._workspace.connect, stack, names, "pulumi", pulumi, self._workspace.region, offline
            )
        if offline:
            raise BatchwrightError(
                Problem("The account cannot be read offline", "Give a state or an export.")
            )
        if cloudformation is not None:
            return operation.from_cloudformation(self._workspace.connect, stack, names, cloudformation)
        return operation.from_account(self._workspace.connect, stack, names)

    @_stoppable
    def iam_policy(self, *purposes: "Purpose") -> dict[str, Any]:
        """Narrowed to what the file names. Without a file, it serves any stack."""
        from batchwright.operations.access.permissions import LookedUp, RecordingLookups, policy

        if self._workspace.has_no_file():
            return policy(purposes, None, LookedUp(), self._workspace.region)
        seen = LookedUp(set(), set(), set(), decrypts=False, pins_images=False)
        stack = self._workspace.load(lookups=lambda aws: RecordingLookups(aws, seen))
        return policy(purposes, stack, seen, self._workspace.region or stack.region)

    @_stoppable
    def unlock(self) -> str | None:
        """Breaks the stack's lock, and returns who held it."""
        from batchwright.operations.writing import break_lock

        return break_lock(*self._workspace.open_to_operate())

    def stop(self) -> None:
        """From another thread or a signal handler: finish the calls under way, and never start another."""
        self._stop.set()

    def _provider_stacks(self) -> list[str]:
        return surveys.provider_stacks(self._workspace.connect(None))

    def _prune_stack(
        self, name: str, dry_run: bool, wait: timedelta, review: Review | None, grace: timedelta | None = None
    ) -> Result:
        survey = surveys.survey_for_prune_by_name(self._workspace.connect(None), name, grace)
        return self._prune(survey, dry_run, wait, review)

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

    def _follower(self, aws: Aws, stack: Stack, job_id: str, on_log: "OnLog | None") -> "Follower":
        from batchwright.operations.jobs.following import Follower

        return Follower(aws, self._workspace.in_region, job_id, stack, on_log, self._tell)

    def _tell(self, event: Event) -> None:
        if self._on_event:
            self._on_event(event)

    def _survey_to_deploy(
        self,
        grace: timedelta | None,
        targets: Collection[str],
        replacing: Collection[str],
        adopt: bool,
        prune: surveys.Prune,
    ) -> Survey:
        """Only what is aimed at needs its values, such as an image that has been pushed."""
        if targets:
            aws, stack = self._workspace.open(grace, LoadedFor.COMPARE)
            survey = surveys.survey_for_apply(aws, stack, targets, replacing, adopt, prune)
            if not surveys.lacks_values(survey):
                return survey
        return surveys.survey_for_apply(*self._workspace.open(grace), targets, replacing, adopt, prune)
