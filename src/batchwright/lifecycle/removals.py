"""What has left the file is marked, and deleted once nothing needs it (JQ5, CE25, SF14)."""

from collections.abc import Iterator, Sequence

from batchwright.lifecycle import evidence, ownership
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.rules import Going
from batchwright.model import tags
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.tasks import Action, Change, Next, On, Task, Wait
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.model.words import UNTIL_PRUNE

ONCE_UNNEEDED = "it goes once nothing needs it"


def plan(context: Context) -> tuple[list[Task], list[Task]]:
    """The changes that mark, and the housekeeping that finishes what is marked."""
    marking, finishing = [], []
    for lives in _leaving(context):
        live = lives[0]
        removal = context.kinds[live.kind].removal
        upcoming = removal.finish(context, live) if removal.finish else None
        if removal.going is Going.AT_ONCE:
            is_due = upcoming and context.is_active(context.address_of(live))
            marking += [_delete(context, live, upcoming)] if upcoming and is_due else []
        elif unmarked := [item for item in lives if not item.removed_at and item.status != "DELETING"]:
            if context.is_active(context.address_of(live)):
                marking.append(_mark(context, unmarked, upcoming))
        elif upcoming is not None:
            finishing.append(_finishing(context, live, upcoming))
    return marking, finishing


def each_alone(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    return [[live] for live in lives]


def _leaving(context: Context) -> Iterator[Sequence[Live]]:
    """Dependants first."""
    for kind in reversed(Kind):
        for lives in context.kinds[kind].removal.together(context, context.observed.all(kind)):
            if lives and context.is_leaving(lives[0]) and context.in_scope(context.address_of(lives[0])):
                yield lives


def _mark(context: Context, lives: Sequence[Live], upcoming: Next | None) -> Task:
    address = context.address_of(lives[0])
    removal = context.kinds[address.kind].removal
    mark, outlook = (
        {**ownership.ownership_tags(context, address.kind), tags.REMOVED: tags.NOW},
        removal.outlook,
    )
    if removal.going is Going.AFTER_GRACE:
        mark[tags.RETENTION] = tags.write_retention(context.stack.retention)  # for `prune --stack`
        if grace := context.removal_grace(lives[0]):
            outlook = f"it keeps working for {format_duration(grace)}, and then goes once nothing needs it"
    steps = [
        step
        for live in lives
        for step in ownership.mark(context, live, mark, f"mark {live.label} as removed")
    ]
    protects = [f"{lives[0].name} stays for now: {why}"] if (why := _why_needed(upcoming)) else []
    protects += removal.protects(context, lives)
    reasons = (_reason(context, outlook), *ownership.room_made(steps))
    change = Change(str(address), Action.DELETE, reasons, protects=tuple(protects))
    return Task(address, change, steps, subject="remove")


def _delete(context: Context, live: Live, upcoming: Next) -> Task:
    reason = _reason(context, context.kinds[live.kind].removal.outlook)
    return Task.chore(context.address_of(live), "remove", Action.DELETE, reason, upcoming)


def _reason(context: Context, outlook: str) -> str:
    cause = "the stack is destroyed" if context.options.is_destroy else "no longer in the stack"
    return f"deleted: {cause}; {outlook}"


def _why_needed(upcoming: Next | None) -> str:
    return upcoming.reason if isinstance(upcoming, Wait) and upcoming.on in (On.WORK, On.OUTSIDE) else ""


def _finishing(context: Context, live: Live, upcoming: Next) -> Task:
    def task(action: Action, outlook: str, then: Next) -> Task:
        reason = f"{live.name} has left the stack: {outlook}"
        return Task.chore(context.address_of(live), "delete", action, reason, then)

    if isinstance(upcoming, list) and upcoming[0].only_tags:
        return task(Action.MARK, upcoming[-1].summary, upcoming)
    works_on = context.kinds[live.kind].removal.going is Going.AFTER_GRACE and live.status != "DELETING"
    if works_on and not context.options.is_forced and (left := evidence.grace_left(context, live)) > LAG:
        why = _why_needed(upcoming)
        longer = f"; then {why}" if upcoming == UNTIL_PRUNE else why and f", or while needed: {why}"
        return task(Action.KEEP, f"it keeps working for {format_duration(left)}{longer}", [])
    return task(
        Action.DELETE, upcoming.reason if isinstance(upcoming, Wait) else upcoming[0].summary, upcoming
    )
