"""The versions that Batchwright published follow the same retention as revisions (SF6)."""

from collections.abc import Iterator
from datetime import datetime

from batchwright.lifecycle import evidence, sweep, use
from batchwright.lifecycle.context import Context
from batchwright.model import tags
from batchwright.model.desired import Source
from batchwright.model.live import Live
from batchwright.model.mentions import Mentions, mentions
from batchwright.model.observed import Holder, Need, Scan, VersionsOf
from batchwright.model.tasks import Step, Task
from batchwright.model.values import Kind, map_leaves
from batchwright.model.words import holders_text, listed


def plan(context: Context) -> Iterator[Task]:
    # A scan for one machine's callers may meet versions of any machine, so it comes before all their plans.
    for machine in _machines(context):
        if any(one.is_ours and not one.aliases for one in _old_versions(context, machine).old_versions):
            context.scan(Need.CALLERS)
    for machine in _machines(context):
        yield from _plan_versions(context, machine)


def _machines(context: Context) -> Iterator[Live]:
    """One that no longer publishes is looked at only when a scan has met its versions anyway."""
    settled = (machine for machine in sweep.staying(context, Kind.STATE_MACHINE) if machine.settled)
    for machine in settled:
        if _publishes(context, machine) or tags.RETIRE in machine.tags or _versions_met(context, machine):
            yield machine


def _old_versions(context: Context, machine: Live) -> Scan:
    keep = context.stack.retention.keep
    return context.scan(VersionsOf(machine.name, keep, _in_the_way(context, machine))) if keep else Scan()


def _publishes(context: Context, machine: Live) -> bool:
    return bool(context.requests[context.address_of(machine)].get("publish"))


def _met(context: Context) -> Iterator[Holder]:
    return (holder for scan in context.scans.values() for holder in scan.holders)


def _versions_met(context: Context, machine: Live) -> dict[int, Mentions]:
    versions = (one for one in _met(context) if one.source is Source.VERSIONS and one.machine == machine.name)
    return {holder.version: holder.mentions for holder in versions if holder.version}


def _in_the_way(context: Context, machine: Live) -> frozenset[int]:
    """Versions that name what is on its way out. Within `keep` they would hold it for ever."""

    ignored = context.stack.retention.ignored_words
    kinds = (Kind.JOB_QUEUE, Kind.STATE_MACHINE, Kind.JOB_DEFINITION)
    left = {kind: {live.name for live in evidence.leaving(context, kind)} for kind in kinds}
    outgoing = {
        text
        for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)
        if context.owns(live) and (live.is_superseded or context.is_leaving(live))
        for text in (live.name, live.arn)
    }
    revisions = {holder.revision: holder.mentions for holder in _met(context) if holder.source is None}
    own = mentions(map_leaves(context.requests[context.address_of(machine)]["definition"], str))

    def names_what_has_left(named: Mentions, seen: frozenset[tuple[str, int]] = frozenset()) -> bool:
        if named.environments & outgoing:
            return True
        # A word that the machine still has is either a coincidence, or holds anyway.
        words = named.words - ignored - own.words
        exact = (named.queues, named.machines, named.definitions | {name for name, _ in named.pins})
        if any(left[kind] & (names | words) for kind, names in zip(kinds, exact, strict=True)):
            return True
        pins = (named.pins - seen - own.pins) & revisions.keys()
        return any(names_what_has_left(revisions[pin], seen | named.pins) for pin in pins)

    versions = _versions_met(context, machine)
    current = max(versions, default=None) if _publishes(context, machine) else None
    return frozenset(n for n, named in versions.items() if n != current and names_what_has_left(named))


def _plan_versions(context: Context, machine: Live) -> Iterator[Task]:
    retention = context.stack.retention
    scan = _old_versions(context, machine)
    versions = [version for version in scan.old_versions if version.is_ours]
    old = {v.number: f"the alias {listed(v.aliases)} routes to it" if v.aliases else "" for v in versions}
    gaps = list(scan.gaps)

    def delete(number: int, summary: str) -> Step:
        params = {"stateMachineVersionArn": f"{machine.arn}:{number}"}
        return Step(summary, "DeleteStateMachineVersion", params)

    retiring = sweep.Retiring(retention.grace, delete, Need.CALLERS)
    if not all(old.values()):
        found = evidence.holders(context, Need.CALLERS)
        gaps += found.gaps
        old = {n: why or holders_text(found.of_version(machine.name, n)) for n, why in old.items()}
        usages = {n: use.of_machine(context, machine, n) for n, why in old.items() if not (why or gaps)}
        old |= {number: usage.text for number, usage in usages.items() if usage.holds}
        gaps += use.gaps_in(usages.values())

        def delay(marked_at: datetime) -> str:
            computing = holders_text(found.may_compute_machine(began_before=marked_at + retention.grace))
            return computing and f"{computing} may work out its ARN"

        grace = max(retention.grace, evidence.unseen_work_lasts(context, found))
        retiring = retiring._replace(grace=grace, delay=delay)
    if gaps:
        sweep.leave_for_later(context, gaps, "published version", sum(not why for why in old.values()))
    else:
        yield from sweep.versions(context, machine, old, retiring)
