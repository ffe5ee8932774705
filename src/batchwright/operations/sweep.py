"""`sweep`: retires other tools' old revisions, by the rules that retire a stack's own."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from fnmatch import fnmatchcase

from batchwright.aws.client import Aws
from batchwright.aws.meter import Meter
from batchwright.kinds.job_definition.retention import is_cloudformation_s
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.options import Options, Tidying
from batchwright.model.desired import LeftOut, Retention, Source, Stack
from batchwright.model.live import Live
from batchwright.model.observed import Reads
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Kind
from batchwright.model.words import listed
from batchwright.operations.surveys import require_duration
from batchwright.runner.survey import Survey

_PATTERN = re.compile(r"[A-Za-z0-9_*?\[\]!-]{1,256}")
_WILDCARD = re.compile(r"[*?\[]")


def survey_for_sweep(
    aws: Aws, patterns: Collection[str], keep: int | None, grace: timedelta | None, left_out: LeftOut
) -> Survey:
    """For `keep` and `grace`, None is the default."""
    retention = Retention(
        Retention.keep if keep is None else keep,
        Retention.grace if grace is None else grace,
        frozenset(source for source in Source if source not in left_out.sources),
        ignored_machines=frozenset(left_out.machines),
        ignored_buses=frozenset(left_out.buses),
        ignored_functions=frozenset(left_out.functions),
    )
    _require_usable(patterns, retention)
    names = None if any(map(_WILDCARD.search, patterns)) else set(patterns)
    with Meter(aws) as meter:
        meter.begin("listing job definitions")
        revisions = KINDS[Kind.JOB_DEFINITION].reader(meter.aws).find(names)
    matching = [live for live in revisions if any(fnmatchcase(live.name, one) for one in patterns)]
    swept = frozenset(live.name for live in matching) - {live.name for live in matching if _is_owned(live)}
    stack = Stack("", retention=retention, warnings=tuple(_warnings(patterns, matching, retention)))
    newest = dict(sorted((live.name, live.revision) for live in matching if live.name in swept))
    options = Options(tidying=Tidying(is_the_task=True, sweeps=newest)).only(())
    return Survey(aws, stack, options, Reads(stack.name, {Kind.JOB_DEFINITION: swept}))


def _is_owned(live: Live) -> bool:
    return live.owner is not None


def _require_usable(patterns: Collection[str], retention: Retention) -> None:
    if isinstance(patterns, str) or not patterns:
        raise BatchwrightError("A sweep needs a list of patterns", "Give one such as 'align-*'.")
    if unusable := [pattern for pattern in patterns if not _PATTERN.fullmatch(pattern)]:
        raise BatchwrightError(
            f"No job definition's name can match {listed(map(repr, unusable))}",
            "Give names without a revision. Quote a pattern, or the shell expands it: 'nf-*'.",
        )
    if not isinstance(retention.keep, int) or retention.keep < 0:
        raise BatchwrightError(f"keep cannot be {retention.keep!r}", "Give 0 or more.")
    require_duration(retention.grace)


def _warnings(patterns: Collection[str], matching: list[Live], retention: Retention) -> Iterator[Problem]:
    names = {live.name for live in matching}
    if idle := [one for one in patterns if not any(fnmatchcase(name, one) for name in names)]:
        yield Problem(f"No active job definition matches {listed(idle)}", "Check the name and the region.")
    if owned := sorted({live.name for live in matching if _is_owned(live)}):
        cause = f"Left alone, because Batchwright manages them: {listed(owned)}"
        yield Problem(cause, "`batchwright prune` retires their revisions.")
    managed = sorted({live.name for live in matching if is_cloudformation_s(live)})
    if retention.keep == 0 and managed:
        cause = f"These keep their newest revision, because CloudFormation manages them: {listed(managed)}"
        yield Problem(cause)
