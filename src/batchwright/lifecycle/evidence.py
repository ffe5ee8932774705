"""What a plan knows of who needs what: a scan of the whole region, and what the stack file will name."""

import re
from collections.abc import Iterator
from datetime import timedelta

from batchwright.lifecycle import use
from batchwright.lifecycle.context import Context, once_a_pass
from batchwright.lifecycle.rules import Going
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.observed import Holder, Need, Scan
from batchwright.model.timetable import is_spent
from batchwright.model.timing import EXPRESS_LIFETIME, LAG
from batchwright.model.values import Kind, map_leaves
from batchwright.region.holders import Gone, Holders

_REPOINTED = (Source.STATE_MACHINES, Source.SCHEDULES, Source.RULES)
_SAYS_WHERE_TO_SUBMIT = re.compile(r"queue|definition|job.?def|machine", re.IGNORECASE)


def holders(context: Context, need: Need) -> Holders:
    """Ask once every resource has been planned. `--target` narrows the writes, and none of this."""

    def index() -> Holders:
        scan = context.scan(need, is_advice=need is Need.PINS)
        standing = [*scan.holders, *(holder for holder, _ in _own_triggers(context).values())]
        staying = (_without_labels(context, h) for h in standing if not _is_being_repointed(context, h))
        scan = scan._replace(holders=[*staying, *_planned(context, need)])
        return Holders(scan) if need is Need.PINS else _indexed(context, scan)

    return context.cached(need, index)


def deployed_holders(context: Context, need: Need) -> Holders:
    """As AWS holds them now, whatever the plan will change. So it may be asked while resources are planned.

    The stack's own machines and triggers are there even if `retention.scan` leaves their kind out.
    """

    def index() -> Holders:
        scan, rules = context.scan(need, is_advice=need is Need.PINS), context.kinds[Kind.STATE_MACHINE]
        own = [holder for holder, _ in _own_triggers(context).values()]
        own += (
            rules.holds(live.name, rules.request.request_of(live))
            for live in context.observed.all(Kind.STATE_MACHINE)
            if rules.holds and context.owns(live) and live.status != "DELETING"
        )
        return Holders(scan._replace(holders=[*scan.holders, *own]), context.stack.retention.ignored_words)

    return context.cached((deployed_holders, need), index)


def _indexed(context: Context, scan: Scan) -> Holders:
    """An old revision that was used lately may be used again, and then needs what it names."""
    going = [leaving(context, kind) for kind in (Kind.JOB_DEFINITION, Kind.STATE_MACHINE, Kind.JOB_QUEUE)]
    gone = Gone(*(frozenset(live.name for live in lives if _is_gone(context, live)) for lives in going))
    ignored = context.stack.retention.ignored_words
    index = Holders(scan, ignored, gone)
    graces = {live.name: context.grace_given(live) for lives in going for live in lives}
    held_by_use = {name for name, grace in graces.items() if grace}
    idle = index.idle_revisions_that_reach(held_by_use) if held_by_use and not scan.gaps else ()
    if not idle:
        return index
    pins = {context.arn(Kind.JOB_DEFINITION, f"{name}:{number}"): (name, number) for name, number in idle}
    usages = use.of_revisions(context, dict.fromkeys(pins, max(graces.values())))
    used = [pins[arn] for arn, usage in usages.items() if usage.holds]
    return Holders(scan._replace(gaps=use.gaps_in(usages.values())), ignored, gone, used)


def _without_labels(context: Context, holder: Holder) -> Holder:
    """`repo: acme/align` on a queue does not send jobs to `align`, if `align` has that very tag too."""
    if holder.tag is None or _SAYS_WHERE_TO_SUBMIT.search(holder.tag[0]):
        return holder
    key, value = holder.tag
    labelled = {
        word
        for word in holder.mentions.words
        if any(live.tags.get(key) == value for kind in Kind for live in context.observed.named(kind, word))
    }
    return holder._replace(mentions=holder.mentions._replace(words=holder.mentions.words - labelled))


def grace_left(context: Context, live: Live) -> timedelta:
    """Of something that has left the stack."""
    return (live.removed_at or context.now) + context.removal_grace(live) - context.now


def unseen_work_lasts(context: Context, found: Holders) -> timedelta:
    """How long an Express execution may go on needing what nothing names any more (SF7)."""
    machines = (request for at, request in context.requests.items() if at.kind is Kind.STATE_MACHINE)
    is_express = found.express_machines_start_work or any(m.get("type") == "EXPRESS" for m in machines)
    return EXPRESS_LIFETIME if is_express and not context.options.is_forced else timedelta()


def source_of(context: Context, holder: Holder) -> Live | None:
    """The stack's own machine, trigger or revision that this holder is, or is a version of."""
    live = None
    if holder.source in (Source.STATE_MACHINES, Source.VERSIONS):
        live = context.observed.one(Kind.STATE_MACHINE, holder.machine)
    elif (holder.source, holder.name) in _own_triggers(context):
        live = _own_triggers(context)[holder.source, holder.name][1]
    elif holder.source is None and holder.revision:
        revisions = context.observed.named(Kind.JOB_DEFINITION, holder.revision[0])
        live = next((found for found in revisions if found.revision == holder.revision[1]), None)
    return live if live and context.owns(live) else None


@once_a_pass
def _own_triggers(context: Context) -> dict[tuple[Source | None, str], tuple[Holder, Live]]:
    """As deployed, and named as a scan names them. They hold whatever `retention.scan` leaves out."""
    triggers = {}
    for kind, rules in context.kinds.items():
        lives = context.observed.all(kind) if rules.removal.going is Going.AT_ONCE else ()
        for live in filter(context.owns, lives):
            name = live.arn.partition(f":{rules.arn_format}")[2].removeprefix("default/")
            if rules.holds and name and not is_spent(live.data, context.now):
                holder = rules.holds(name, rules.request.request_of(live))._replace(name=name)
                triggers[holder.source, name] = holder, live
    return triggers


def _is_being_repointed(context: Context, holder: Holder) -> bool:
    """So that a plan can tell what will follow. Nothing is retired in a pass that changes a machine."""
    live = source_of(context, holder) if holder.source in _REPOINTED else None
    return bool(
        live
        and context.options.tidying.retire
        and (context.in_file(live) or holder.source is not Source.STATE_MACHINES)
        and context.address_of(live) in context.changing
    )


def _planned(context: Context, need: Need) -> Iterator[Holder]:
    for address, request in context.requests.items():
        holds = context.kinds[address.kind].holds
        # The scan has met a definition's revisions. Only a new one is news, and it is never a stale caller.
        is_news = address.kind is not Kind.JOB_DEFINITION or (
            address in context.changing and need is not Need.PINS
        )
        if holds and is_news and not is_spent(request, context.now):
            yield holds(context.stack.resources[address].name, map_leaves(request, str))


def leaving(context: Context, kind: Kind) -> list[Live]:
    newest = (found[0] for found in context.observed.resources.get(kind, {}).values())
    return list(filter(context.is_leaving, newest))


def _is_gone(context: Context, live: Live) -> bool:
    if grace_left(context, live) > LAG:
        return False
    usage = use.of_removed(context, live)
    return not (usage.holds or usage.gaps)
