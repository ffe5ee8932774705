"""The public Python API: a stack file, and the operations on it."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchwright.lifecycle.options import Aim, Options
from batchwright.model import masking
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.timing import DEFAULT_WAIT
from batchwright.model.values import is_known, references, resolve
from batchwright.operations import surveys
from batchwright.operations.facade.base import stoppable
from batchwright.operations.facade.jobs import JobOperations
from batchwright.operations.facade.region import RegionOperations
from batchwright.operations.targets import aim_at_outdated_images
from batchwright.runner.results import Plan, Result, Review
from batchwright.runner.survey import Survey
from batchwright.stackfile.assembly import Given
from batchwright.stackfile.assembly import Purpose as LoadedFor

if TYPE_CHECKING:
    from batchwright.operations.access.permissions import Purpose
    from batchwright.operations.access.verify import Verification
    from batchwright.operations.history import Deploys
    from batchwright.operations.revisions import History
    from batchwright.operations.status import Status


class Deployment(JobOperations, RegionOperations):
    """One stack file in one account and region. Each operation reads the file and AWS afresh.

    An operation that fails before its first write raises BatchwrightError. After that it
    returns a Result, which says what was and was not done.
    """

    def validate(self) -> tuple[Problem, ...]:
        """Offline. Raises with every error, and returns the warnings. With no stage chosen, of them all."""
        return self._read().validate(Given(self._variables, stage=self._stage))

    @stoppable
    def render(self) -> dict[str, dict[str, Any]]:
        """The requests by section and key. A reference to another resource stays an expression."""
        from batchwright.operations.rendering import render

        return render(self._load(LoadedFor.DEPLOY))

    @stoppable
    def plan(
        self,
        *,
        targets: Collection[str] = (),
        replace: Collection[str] = (),
        refresh_images: bool = False,
        adopt: bool = False,
        grace: timedelta | None = None,
    ) -> Plan:
        """Read-only. Here and below, `grace` takes the place of `retention.grace`."""
        return self._survey_to_deploy(grace, targets, replace, refresh_images, adopt, prune=True).plan()[0]

    @stoppable
    def apply(
        self,
        *,
        targets: Collection[str] = (),
        replace: Collection[str] = (),
        refresh_images: bool = False,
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

        survey = self._survey_to_deploy(grace, targets, replace, refresh_images, adopt, prune)
        occasion = Occasion(message, checkout=self._file.parent if self._file else Path())
        return self._run(survey, on_approval(survey, occasion, review), wait, expect)

    @stoppable
    def prune(
        self,
        *,
        dry_run: bool = False,
        wait: timedelta = timedelta(),
        review: Review | None = None,
        grace: timedelta | None = None,
    ) -> Result:
        """Housekeeping alone: finishes drains and removals, and retires revisions."""
        return self._prune(surveys.survey_for_prune(*self._open(), grace), dry_run, wait, review)

    @stoppable
    def destroy(self, *, force: bool = False, review: Review | None = None) -> Result:
        """Refuses while the stack has running work, unless `force`, which ends that work."""
        survey = surveys.survey_for_destroy(*self._open(), force)
        result = self._run(survey, review)
        if result.ok and (result.pending or result.kept):
            left = Problem(
                "Part of the stack is still needed, and stays", "Run destroy again once it is not."
            )
            return replace(result, failures=(left,))
        return result

    @stoppable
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

        survey, occasion = survey_for_rollback(*self._open(), name, to, deploy)
        review = on_approval(survey, occasion._replace(message=message), review)
        return self._run(survey, review)

    @stoppable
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

        return release(*self._open(), addresses, everything, to, review, self._tell)

    @stoppable
    def outputs(self) -> dict[str, Any]:
        """As deployed now, whatever edits the file holds. One that needs a missing variable is left out."""
        aws, stack = self._open()
        needed = frozenset(ref.address for ref in references(dict(stack.outputs)))
        values = resolve(dict(stack.outputs), Survey(aws, stack, Options(Aim(needed))).deployed_attributes())
        if missing := dict.fromkeys(str(ref.address) for ref in references(values)):
            raise BatchwrightError(
                Problem("It is not deployed", "Run `batchwright apply`.", a) for a in missing
            )
        return {
            key: masking.mask_value(value, stack.secrets) for key, value in values.items() if is_known(value)
        }

    @stoppable
    def status(self) -> "Status":
        from batchwright.operations.status import status

        return status(*self._open(LoadedFor.COMPARE))

    @stoppable
    def revisions(self, name: str) -> "History":
        from batchwright.operations.revisions import revisions_of

        return revisions_of(*self._open_if_there(), name)

    @stoppable
    def history(self, *, limit: int = 10) -> "Deploys":
        """The stack's last `limit` deploys, newest first, with what each changed in its job definitions."""
        from batchwright.operations.history import history

        return history(*self._open(), limit)

    @stoppable
    def verify(self, *, skip: Collection[str] = ()) -> "Verification":
        """Read-only: the roles, images, secrets, log groups, networks and quotas that the stack needs.

        It is not `ok` if a read is denied, unless `skip` has that IAM action. There, `*` is any text.
        """
        from batchwright.operations.access.verify import verify

        return verify(*self._open(LoadedFor.DEPLOY), self._in_region, skip)

    @stoppable
    def iam_policy(self, *purposes: "Purpose") -> dict[str, Any]:
        """Narrowed to what the file names. Without a file, it serves any stack."""
        from batchwright.operations.access.permissions import LookedUp, RecordingLookups, policy

        if self._has_no_file():
            return policy(purposes, None, LookedUp(), self._region)
        seen = LookedUp(set(), set(), set(), decrypts=False, pins_images=False)
        stack = self._load(LoadedFor.DEPLOY, lambda aws: RecordingLookups(aws, seen))
        return policy(purposes, stack, seen, self._region or stack.region)

    @stoppable
    def unlock(self) -> str | None:
        """Breaks the stack's lock, and returns who held it."""
        from batchwright.operations.locking import break_lock

        return break_lock(*self._open())

    def _provider_stacks(self) -> list[str]:
        return surveys.provider_stacks(self._connect())

    def _prune_stack(
        self, name: str, dry_run: bool, wait: timedelta, review: Review | None, grace: timedelta | None = None
    ) -> Result:
        survey = surveys.survey_for_prune_by_name(self._connect(), name, grace)
        return self._prune(survey, dry_run, wait, review)

    def _survey_to_deploy(
        self,
        grace: timedelta | None,
        targets: Collection[str],
        replacing: Collection[str],
        refreshing: bool,
        adopt: bool,
        prune: surveys.Prune,
    ) -> Survey:
        """Only what is aimed at needs its values, such as an image that has been pushed."""
        survey = None
        if targets:
            aws, stack = self._open(LoadedFor.COMPARE, grace)
            survey = surveys.survey_for_apply(aws, stack, targets, replacing, adopt, prune)
        if survey is None or surveys.lacks_values(survey):
            survey = surveys.survey_for_apply(
                *self._open(LoadedFor.DEPLOY, grace), targets, replacing, adopt, prune
            )
        if refreshing:
            aim_at_outdated_images(survey)
        return survey
