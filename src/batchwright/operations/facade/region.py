"""The operations that read no stack file, and serve whichever tool deploys."""

import os
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from batchwright.model.desired import LeftOut, Source
from batchwright.model.problems import BatchwrightError
from batchwright.operations.facade.base import Base, stoppable
from batchwright.runner.results import Result, Review

if TYPE_CHECKING:
    from batchwright.findings.verdict import Verdict
    from batchwright.operations.importing.operation import Imported


class RegionOperations(Base):
    """`skip` and the `ignore_` patterns narrow a scan. What they leave out is not seen."""

    @stoppable
    def audit(
        self,
        *,
        skip: Collection[str] = (),
        ignore_machines: Collection[str] = (),
        ignore_buses: Collection[str] = (),
        ignore_functions: Collection[str] = (),
    ) -> "Verdict":
        """Read-only: what is broken, or will break, in the region."""
        from batchwright.operations.audit.operation import audit

        left_out = _left_out(skip, ignore_machines, ignore_buses, ignore_functions)
        return audit(self._connect(), left_out)

    @stoppable
    def check(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        offline: bool = False,
        before: str | os.PathLike[str] | None = None,
        stacks: Sequence[str] = (),
        change_set: str | None = None,
        parameters: Mapping[str, str] | None = None,
        before_parameters: Mapping[str, str] | None = None,
        skip: Collection[str] = (),
        ignore_machines: Collection[str] = (),
        ignore_buses: Collection[str] = (),
        ignore_functions: Collection[str] = (),
    ) -> "Verdict":
        """Read-only: what another tool's plan, preview, template or change set would break."""
        from batchwright.operations.check.operation import Asked, check

        new, old = (Path(path) if path else None for path in (file, before))
        left_out = _left_out(skip, ignore_machines, ignore_buses, ignore_functions)
        asked = Asked(
            new, offline, old, stacks, change_set, parameters or {}, before_parameters or {}, left_out
        )
        return check(asked, self._region, self._connection)

    @stoppable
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
        from batchwright.operations.sweep import survey_for_sweep

        left_out = _left_out(skip, ignore_machines, ignore_buses, ignore_functions)
        survey = survey_for_sweep(self._connect(), patterns, keep, grace, left_out)
        return self._prune(survey, dry_run, timedelta(), review)

    @stoppable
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
                "An import has one source", "Give a state, an export or a CloudFormation stack."
            )
        if terraform is not None:
            return operation.from_file(
                self._connect, stack, names, "terraform", terraform, self._region, offline
            )
        if pulumi is not None:
            return operation.from_file(self._connect, stack, names, "pulumi", pulumi, self._region, offline)
        if offline:
            raise BatchwrightError("The account cannot be read offline", "Give a state or an export.")
        if cloudformation is not None:
            return operation.from_cloudformation(self._connect, stack, names, cloudformation)
        return operation.from_account(self._connect, stack, names)


def _left_out(skip: Collection[str], *patterns: Collection[str]) -> LeftOut:
    if text := next((one for one in (skip, *patterns) if isinstance(one, str)), None):
        raise BatchwrightError("What a scan leaves out is given as a list", f"Write [{text!r}].")
    if unknown := set(skip) - set(Source):
        cause = f"There is no source called {min(unknown)} to skip"
        raise BatchwrightError(cause, f"Give one of {', '.join(Source)}.")
    return LeftOut(skip, *patterns)
