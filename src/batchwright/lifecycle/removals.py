"""What has left the file is marked, and deleted once nothing needs it (JQ5, CE25, SF14)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from batchwright.lifecycle import evidence, ownership, retention, use
from batchwright.lifecycle.changes import NEW_RETENTION
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.rules import Going
from batchwright.model import tags
from batchwright.model.compare import Difference
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.tasks import Action, Change, Next, Task, without_detail
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.model.waits import On, Wait
from batchwright.model.words import UNTIL_PRUNE

ONCE_UNNEEDED = "it goes once nothing needs it"


def plan(context: Context) -> tuple[list[Task], list[Task]]:
    """The changes that mark, and the housekeeping that finishes what is marked."""
    marking, finishing = list[Task](), list[Task]()
    for lives in _leaving(context):
        live = lives[0]
        removal = context.kinds[live.kind].removal
        upcoming = removal.finish(context, live) if removal.finish else None
        is_active = context.is_active(context.address_of(live))
        if removal.going is Going.AT_ONCE:
            marking += [_delete(context, live, upcoming)] if upcoming and is_active else []
            continue
        unmarked = [item for item in lives if not item.removed_at and item.status != "DELETING"]
        full = [item for item in unmarked if not ownership.has_room(context, item, _marks(context, item))]
        finishing += (_left_unmarked(context, item) for item in full)
        if markable := [item for item in unmarked if item not in full]:
            marking += [_mark(context, markable, upcoming)] if is_active else []
        elif not full:
            marking += _new_retention(context, lives) if is_active else []
            finishing += [] if upcoming is None else [_finishing(context, live, upcoming)]
    return marking, finishing


def each_alone(context: Context, lives: Sequence[Live]) -> list[Sequence[Live]]:
    return [[live] for live in lives]


def _leaving(context: Context) -> Iterator[Sequence[Live]]:
    """Dependants first."""
    for kind in reversed(Kind):
        for lives in context.kinds[kind].removal.together(context, context.observed.all(kind)):
            if lives and context.is_leaving(lives[0]) and context.in_scope(context.address_of(lives[0])):
                yield lives


def _marks(context: Context, live: Live) -> dict[str, str]:
    marks = {**ownership.ownership_tags(context, live.kind), tags.REMOVED: tags.NOW}
    if context.kinds[live.kind].removal.going is Going.AFTER_GRACE or tags.RETENTION in live.tags:
        marks[tags.RETENTION] = retention.record_of(context.stack)
    return marks


def _mark(context: Context, lives: Sequence[Live], upcoming: Next | None) -> Task:
    address = context.address_of(lives[0])
    removal = context.kinds[address.kind].removal
    outlook = removal.outlook
    if removal.going is Going.AFTER_GRACE and (grace := context.removal_grace(lives[0])):
        outlook = f"it keeps working for {format_duration(grace)}, and then goes once nothing needs it"
    steps = [
        step
        for live in lives
        for step in ownership.mark(context, live, _marks(context, live), f"mark {live.label} as removed")
    ]
    reasons = [_reason(context, outlook + _last_use(context, lives[0])), *ownership.room_made(steps)]
    protects = list(removal.protects(context, lives))
    if upcoming == UNTIL_PRUNE:  # nothing is known to need it
        reasons.append(UNTIL_PRUNE.reason)
    elif why := _why_needed(upcoming):
        protects.insert(0, f"{lives[0].name} stays for now: {why}")
    found = _retention_changes(context, lives[0])
    change = Change(str(address), Action.DELETE, tuple(reasons), found, protects=tuple(protects))
    return Task(address, change, steps, subject="remove")


def _left_unmarked(context: Context, live: Live) -> Task:
    reason = f"has left the stack, and stays: it {ownership.NO_ROOM}"
    address = context.address_of(live)
    return Task.chore(address, f"unmarked {live.label}", Action.KEEP, reason, [], live.label, is_held=True)


def _new_retention(context: Context, lives: Sequence[Live]) -> list[Task]:
    """A record that stayed as it was would bind `prune` for as long as its resource exists."""
    outdated = [live for live in lives if _retention_changes(context, live)]
    if not outdated:
        return []
    address, record = context.address_of(lives[0]), {tags.RETENTION: retention.record_of(context.stack)}
    change = Change(str(address), Action.UPDATE, (NEW_RETENTION,), _retention_changes(context, outdated[0]))
    steps = [step for live in outdated for step in ownership.tag(live, record)]
    return [Task(address, change, steps, subject="retention")]


def _retention_changes(context: Context, live: Live) -> tuple[Difference, ...]:
    is_going_now = context.options.is_destroy or live.status == "DELETING"
    return () if is_going_now else tuple(retention.differences(context, live))


def _last_use(context: Context, live: Live) -> str:
    """Where use holds it, the wait says so instead."""
    usage = use.of_removed(context, live)
    return f" ({usage.text})" if usage.text and not usage.holds else ""


def _delete(context: Context, live: Live, upcoming: Next) -> Task:
    reason = _reason(context, context.kinds[live.kind].removal.outlook)
    return Task.chore(context.address_of(live), "remove", Action.DELETE, reason, upcoming)


def _reason(context: Context, outlook: str) -> str:
    cause = "the stack is destroyed" if context.options.is_destroy else "no longer in the stack"
    return f"deleted: {cause}; {outlook}"


def _why_needed(upcoming: Next | None) -> str:
    return upcoming.reason if isinstance(upcoming, Wait) and upcoming.on in (On.WORK, On.OUTSIDE) else ""


def _finishing(context: Context, live: Live, upcoming: Next) -> Task:
    def task(action: Action, outlook: str, then: Next, is_held: bool = False) -> Task:
        reason = f"has left the stack: {outlook}"
        chore = Task.chore(context.address_of(live), "delete", action, reason, then, live.name, is_held)
        change = replace(chore.change, general_reasons=(without_detail(reason, upcoming),))
        return chore._replace(change=change)

    if isinstance(upcoming, list) and upcoming[-1].only_tags:
        action = Action.UNMARK if upcoming[-1].verb is Verb.UNTAG else Action.MARK
        return task(action, upcoming[-1].summary, upcoming)
    works_on = context.kinds[live.kind].removal.going is Going.AFTER_GRACE and live.status != "DELETING"
    why, last_use = _why_needed(upcoming), _last_use(context, live)
    if works_on and not context.options.is_forced and (left := evidence.grace_left(context, live)) > LAG:
        longer = f"; then {why}" if upcoming == UNTIL_PRUNE else why and f", or while needed: {why}"
        return task(Action.KEEP, f"it keeps working for {format_duration(left)}{last_use}{longer}", [])
    if why and use.of_removed(context, live).holds:
        return task(Action.KEEP, f"it stays while it is in use: {why}", [], is_held=True)
    outlook = upcoming.reason if isinstance(upcoming, Wait) else upcoming[-1].summary
    return task(Action.DELETE, outlook if why else outlook + last_use, upcoming)
