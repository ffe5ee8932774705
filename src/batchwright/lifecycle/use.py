"""Recent use is a holder. It shows the callers that no scan can see, such as Airflow and plain code.

`grace: 0s` and `destroy` mean now. Use then holds nothing, and is read only so that the plan can name it.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.lifecycle.context import Context
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.observed import Question, Scan, UseOf, UseOfRevisions
from batchwright.model.problems import Problem
from batchwright.model.values import Kind
from batchwright.model.words import use_text


class Usage(NamedTuple):
    """`text` is empty where nothing is known. With `gaps`, it may be in use."""

    text: str = ""
    is_recent: bool = False
    holds: bool = False
    gaps: Sequence[Problem] = ()


def of_removed(context: Context, live: Live) -> Usage:
    """Of a queue or a machine. Other kinds are used only through these, or through a revision."""
    if live.kind is Kind.JOB_QUEUE and live.status != "DELETING":
        return _usages(context, UseOf(live.arn), {live.arn: context.grace_given(live)}, "job")[live.arn]
    return of_machine(context, live) if live.kind is Kind.STATE_MACHINE else Usage()


def of_machine(context: Context, machine: Live, version: int | None = None) -> Usage:
    if machine.status == "DELETING":
        return Usage()
    question = UseOf(machine.arn, version, is_express=machine.data.get("type") == "EXPRESS")
    return _usages(context, question, {machine.arn: context.grace_given(machine)}, "execution")[machine.arn]


def of_revisions(
    context: Context, graces: dict[str, timedelta], read_after: datetime | None = None
) -> dict[str, Usage]:
    """`graces` has each revision's ARN, with the grace period that the user has set for it."""
    if not graces or Source.JOBS not in context.stack.retention.scan:
        return dict.fromkeys(graces, Usage())
    return _usages(context, UseOfRevisions(frozenset(graces), read_after), graces, "job")


def _usages(
    context: Context, question: Question, graces: dict[str, timedelta], noun: str
) -> dict[str, Usage]:
    may_hold = any(graces.values())
    if not may_hold and context.memory.is_running:
        return dict.fromkeys(graces, Usage())
    scan = context.scan(question, even_if_forced=True, is_advice=not may_hold)
    return {arn: _usage(scan, arn, bool(grace), noun) for arn, grace in graces.items()}


def _usage(scan: Scan, arn: str, may_hold: bool, noun: str) -> Usage:
    if scan.gaps:
        return Usage(gaps=scan.gaps if may_hold else ())
    last = scan.uses.get(arn)
    return Usage(use_text(last, noun), is_recent=last is not None, holds=may_hold and last is not None)


def gaps_in(usages: Collection[Usage]) -> list[Problem]:
    return list(dict.fromkeys(gap for usage in usages for gap in usage.gaps))
