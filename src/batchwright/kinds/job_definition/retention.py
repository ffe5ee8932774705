"""Deregistering cannot be undone (JD4), so a revision is marked, left for the grace period, then swept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.kinds.job_definition.plan import our_revisions
from batchwright.lifecycle import evidence, ownership, sweep, use
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Retention
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import LEFT_FOR_PRUNE, Holder, Need
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Next, Step, Task
from batchwright.model.values import Address, Kind
from batchwright.model.words import holders_text
from batchwright.region.holders import Holders


class _Old(NamedTuple):
    """A revision outside `keep`.

    The newest of a name that goes whole `stands_in_for` the older ones. Their jobs may have come by name
    (JQ14), and without it the next would silently run an older image.
    """

    live: Live
    retention: Retention
    holders: list[Holder]
    stands_in_for: Sequence[Live]


class _Series(NamedTuple):
    """The revisions of one name that this run may retire, newest first, and how many of them stay."""

    revisions: Sequence[Live]
    keep: int
    retention: Retention


def plan(context: Context) -> Iterator[Task]:
    old: dict[tuple[str, int], _Old] = {}
    for revisions, keep, retention in _series(context):
        newest = revisions[0]
        for live in revisions[:keep]:
            is_replaced = live is newest and context.address_of(newest) in context.changing
            if tags.RETIRE in live.tags and not is_replaced:
                yield _unmark(context, live, "it is one of the newest again")
        for live in reversed(revisions[keep:]):
            # Once a new revision is registered, callers by name no longer get this one.
            answers_to_its_name = live is newest and not context.in_file(live)
            found = evidence.holders(context, Need.HOLDERS)
            holders = found.of_revision(live.name, live.revision, answers_to_its_name)
            older = revisions[1:] if answers_to_its_name else ()
            if not context.owns(live):  # Nobody has removed this name, so all of it must be unused.
                holders += (
                    holder for one in older for holder in found.of_revision(one.name, one.revision, False)
                )
            old[live.name, live.revision] = _Old(live, retention, holders, older)
    if old:
        yield from _plan_old(context, old)


def _plan_old(context: Context, old: Mapping[tuple[str, int], _Old]) -> Iterator[Task]:
    found = evidence.holders(context, Need.HOLDERS)
    tasks: dict[Live, Task | None] = dict.fromkeys(one.live for one in old.values())
    unheld: list[_Old] = []
    for pin, one in old.items():
        live, holders = one.live, _without_circles(old, pin)
        if holders and not _all_leave_together(context, live, holders):
            tasks[live] = _unmark(context, live, holders_text(holders, has_settings=context.owns(live)))
        elif found.gaps:
            tasks[live] = _unknown(context, live, found.gaps)
        elif why := _why_not_marked(context, live, found):
            tasks[live] = _unmark(context, live, why)
        else:
            unheld.append(one._replace(holders=holders))

    def judge_by_use(which: Sequence[_Old], read_after: datetime | None = None) -> None:
        graces = {live.arn: one.retention.grace for one in which for live in (one.live, *one.stands_in_for)}
        usages = use.of_revisions(context, graces, read_after)
        tasks.update((one.live, _retire(context, one, found, _usage(one, usages))) for one in which)

    judge_by_use(unheld)
    # That reading may be old by now. What is about to go is read again, after the second scan began.
    going = [one for one in unheld if one.retention.grace and _deregisters(tasks[one.live])]
    judge_by_use(going, context.scan(Need.HOLDERS).began)
    return filter(None, tasks.values())


def _usage(old: _Old, usages: Mapping[str, use.Usage]) -> use.Usage:
    own = usages[old.live.arn]
    used = (live for live in old.stands_in_for if usages[live.arn].holds and not own.holds)
    if (older := next(used, None)) is None:
        return own
    usage = usages[older.arn]
    return usage._replace(text=f"callers by name would get {older.label}, which is in use ({usage.text})")


def _deregisters(task: Task | None) -> bool:
    return task is not None and any(step.is_irreversible for step in task.steps)


def _unknown(context: Context, live: Live, gaps: Sequence[Problem]) -> Task | None:
    sweep.leave_for_later(context, gaps, "revision")
    if LEFT_FOR_PRUNE in gaps:
        return None
    return _task(
        context, live, Action.KEEP, "stays active: the scan for what needs it is incomplete", [], is_held=True
    )


def _series(context: Context) -> Iterator[_Series]:
    swept = context.options.tidying.sweeps
    for name, revisions in sorted(context.observed.resources.get(Kind.JOB_DEFINITION, {}).items()):
        if swept is not None:
            # A stack may have adopted the name since the sweep began.
            # What is registered meanwhile is for the next sweep, or this one might never end.
            known = [live for live in revisions if live.revision <= swept.get(name, 0)]
            if known and all(live.owner is None for live in revisions):
                retention = context.stack.retention
                keep = len(known) if retention.keep is None else retention.keep
                yield _Series(known, keep or int(any(map(is_cloudformation_s, revisions))), retention)
            continue
        ours = our_revisions(context, name)
        recorded = _retention(context, ours[0]) if ours else None
        if recorded and not ours[0].is_temporary and context.in_scope(address := context.address_of(ours[0])):
            yield _Series(ours, _how_many_stay(context, address, ours, recorded), recorded)


def is_cloudformation_s(live: Live) -> bool:
    return tags.CLOUDFORMATION_STACK in live.tags


def _why_not_marked(context: Context, live: Live, found: Holders) -> str:
    """Of a revision that nothing holds."""
    if not ownership.has_room(context, live, [tags.RETIRE]):
        return "its tags leave no room for a mark"
    if context.owns(live):
        return ""
    revisions = context.observed.named(live.kind, live.name)
    # The scan is the later reading. What was the newest all along has been judged by its name's callers.
    if live is not revisions[0] and not found.has_newer_revision(live.name, live.revision):
        return "it has become the newest"
    stack = live.tags.get(tags.CLOUDFORMATION_STACK)  # its `Ref` still gives the last one that it made
    if stack and live is next(one for one in revisions if one.tags.get(tags.CLOUDFORMATION_STACK) == stack):
        return f"it is the current one of the CloudFormation stack {stack}"
    return ""


def _without_circles(old: Mapping[tuple[str, int], _Old], pin: tuple[str, int]) -> list[Holder]:
    """Old revisions that pin each other, and that nothing else holds, do not hold each other."""

    def all_holding(start: tuple[str, int]) -> set[tuple[str, int] | None]:
        """None stands for a holder that is no old revision."""
        seen: set[tuple[str, int] | None] = set()
        pending = [start]
        while pending:
            for holder in old[pending.pop()].holders:
                revision = holder.revision if holder.source is None and holder.revision in old else None
                pending += [revision] if revision and revision not in seen else []
                seen.add(revision)
        return seen

    if None in all_holding(pin):
        return old[pin].holders
    return [
        holder for holder in old[pin].holders if holder.revision and pin not in all_holding(holder.revision)
    ]


def _retention(context: Context, newest: Live) -> Retention | None:
    if context.options.has_retention:
        return context.stack.retention
    recorded = tags.read_retention(newest.tags.get(tags.RETENTION))
    if recorded and context.options.tidying.grace is not None:
        return replace(recorded, grace=context.options.tidying.grace)
    return recorded


def _how_many_stay(context: Context, address: Address, ours: list[Live], retention: Retention) -> int:
    if context.is_leaving(ours[0]):
        return 0
    if retention.keep is None:
        return len(ours)
    planned = context.planned.get(address)
    return retention.keep - 1 if planned and planned.registers_revision else retention.keep


def _all_leave_together(context: Context, live: Live, holders: Sequence[Holder]) -> bool:
    """Then their grace periods run side by side, and the revision goes just after its holders."""
    lives = [live, *(evidence.source_of(context, holder) for holder in holders)]
    return all(one is not None and context.is_leaving(one) for one in lives)


def _retire(context: Context, old: _Old, found: Holders, usage: use.Usage) -> Task | None:
    if usage.gaps:
        return _unknown(context, old.live, usage.gaps)
    return _unmark(context, old.live, usage.text) if usage.holds else _count_down(context, old, found, usage)


def _count_down(context: Context, old: _Old, found: Holders, usage: use.Usage) -> Task:
    live, retention, going_first, _ = old
    grace = timedelta() if context.options.tidying.skips_grace else retention.grace
    unseen = timedelta() if context.options.is_destroy else evidence.unseen_work_lasts(context, found)
    countdown = sweep.Countdown(context, live.retired_at, max(grace, unseen))
    delaying = found.may_compute_definition(began_before=countdown.began + grace)
    is_due = countdown.is_over and not delaying and not going_first
    if not countdown.is_over:
        outlook = f"{'' if usage.is_recent else 'is unused, and '}goes in {format_duration(countdown.left)}"
    elif delaying:
        outlook = f"stays active for {holders_text(delaying)}, which may compute its name"
    elif going_first:
        outlook = f"goes after {holders_text(going_first)}"
    else:
        outlook = f"is deregistered: {'there is no grace period' if usage.is_recent else 'nothing needs it'}"
    outlook += f" ({usage.text})" if usage.text else ""

    unused = Fact(Claim.UNUSED, live.arn)
    wait = countdown.until_certain(Need.HOLDERS, unused, f"nothing needs {live.label}") if is_due else None
    if live.retired_at is None:
        steps = ownership.mark(context, live, {tags.RETIRE: tags.NOW}, f"mark {live.label} as unused")
        outlook = "; ".join([outlook, *ownership.room_made(steps)])
        return _task(context, live, Action.DEREGISTER if is_due else Action.MARK, outlook, steps)
    if not is_due:
        return _task(context, live, Action.KEEP, outlook, [], is_held=countdown.is_over and bool(delaying))
    step = Step(
        f"deregister {live.label}",
        "DeregisterJobDefinition",
        {"jobDefinition": live.arn},
        deletes=(live.kind, live.label),
    )
    return _task(context, live, Action.DEREGISTER, outlook, wait or [step])


def _unmark(context: Context, live: Live, why: str) -> Task:
    marks = [tags.RETIRE] if tags.RETIRE in live.tags else []
    steps = ownership.untag(live, marks, f"clear the mark on {live.label}")
    return _task(
        context, live, Action.UNMARK if steps else Action.KEEP, f"stays active: {why}", steps, is_held=True
    )


def _task(
    context: Context, live: Live, action: Action, outlook: str, upcoming: Next, is_held: bool = False
) -> Task:
    return Task.chore(context.address_of(live), live.label, action, outlook, upcoming, live.label, is_held)
