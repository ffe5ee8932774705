"""Machines, executions and triggers that name what is gone, closed or old (JD4, JD5, SF1-SF6)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from batchwright.findings.finding import Finding, Level, Rule, Subject, hazard_if
from batchwright.model.desired import Source
from batchwright.model.observed import Holder
from batchwright.model.values import Kind, name_in
from batchwright.model.words import holder_text, listed
from batchwright.region.region import Region


class _Caller(Enum):
    """Each with its address, in which `{}` is the machine or the trigger."""

    STANDING = "{}"
    RUNNING = "running executions of {}"
    REDRIVABLE = "failed executions of {}"
    VERSION = "published versions of {}"


class _Fault(NamedTuple):
    rule: Rule
    what: str  # what it names, and what is wrong with that
    is_certain: bool = True


_STOP_REDEPLOYS = (
    "To stop this recurring, have your tool keep old revisions, and `batchwright sweep` retire them."
)
_REMEDIES = {
    Rule.MISSING_REVISION: "Point it at an active revision, or at the definition's name alone, which means "
    f"the newest. {_STOP_REDEPLOYS}",
    Rule.MISSING_QUEUE: "Point it at a queue that exists, or create one of that name.",
    Rule.QUEUE_DISABLED: "Enable the queue, or point this at another.",
    Rule.STALE_REVISION: "If that is not meant, point it at the newest revision, or at the name alone.",
}
# An execution or a version keeps its definition for good (SF1, SF6).
_FOR_EXECUTIONS = {
    Rule.MISSING_REVISION: "A revision cannot be brought back, so start the work again on a machine that "
    f"names an active one. {_STOP_REDEPLOYS}",
    Rule.MISSING_QUEUE: "Create a queue of that name before they reach it.",
    Rule.QUEUE_DISABLED: "Enable the queue until they have ended.",
    Rule.STALE_REVISION: "Keep that revision active until they have ended.",
}
_FOR_VERSIONS = "Publish a version that names what is there now, and move aliases and triggers to it."
_CONSEQUENCES = {
    _Caller.STANDING: "What it submits there fails.",
    _Caller.RUNNING: "Those that have yet to submit it will fail.",
    _Caller.REDRIVABLE: "A redrive would fail there.",
    _Caller.VERSION: "An execution started through them fails.",
}


def findings(region: Region) -> Iterator[Finding]:
    faulty, started = _faulty(region), _started_versions(region)
    grouped: defaultdict[tuple[_Caller, str, Rule, bool], list[tuple[Holder, _Fault]]] = defaultdict(list)
    for holder, fault in faulty:
        caller = _caller(holder)
        if caller is _Caller.VERSION:
            is_live = (holder.machine, holder.version) in started
        else:
            is_live = caller is _Caller.RUNNING or (caller is _Caller.STANDING and not holder.is_paused)
        if _breaks(fault) or (fault.rule is Rule.STALE_REVISION and is_live) or caller is _Caller.STANDING:
            subject = holder_text(holder) if caller is _Caller.STANDING else holder.machine
            grouped[caller, subject, fault.rule, is_live and _breaks(fault)].append((holder, fault))
    for (caller, subject, rule, is_hazard), found in grouped.items():
        yield _finding(caller, subject, rule, hazard_if(is_hazard), found)


def machines_with_broken_versions(region: Region) -> list[str]:
    """The audit reads the aliases of these machines only, since no other alias can lead to a fault."""
    broken = (holder for holder, fault in _faulty(region) if _breaks(fault))
    return sorted({holder.machine for holder in broken if holder.source is Source.VERSIONS})


def is_standing(holder: Holder) -> bool:
    """A machine, a trigger or a function, as against work that is under way or a published version."""
    return holder.source is not None and _caller(holder) is _Caller.STANDING


def _faulty(region: Region) -> list[tuple[Holder, _Fault]]:
    known = _Known(region)
    return [(one, fault) for one in region.scan.holders if one.source for fault in known.faults(one)]


def _breaks(fault: _Fault) -> bool:
    return fault.is_certain and fault.rule is not Rule.STALE_REVISION


def _caller(holder: Holder) -> _Caller:
    if holder.source is Source.EXECUTIONS:
        return _Caller.RUNNING if holder.running else _Caller.REDRIVABLE
    return _Caller.VERSION if holder.source is Source.VERSIONS else _Caller.STANDING


def _finding(
    caller: _Caller, subject: str, rule: Rule, level: Level, found: Sequence[tuple[Holder, _Fault]]
) -> Finding:
    named = listed((fault.what for _, fault in found), separator="; ")
    cause = f"{'It names' if caller is _Caller.STANDING else 'They name'} {named}."
    if found[0][0].is_paused:
        cause += " It does not fire now."
    elif any(_breaks(fault) for _, fault in found):
        is_unused = caller is _Caller.VERSION and level is Level.NOTE
        cause += " No alias or trigger starts them." if is_unused else f" {_CONSEQUENCES[caller]}"
    remedy = {
        _Caller.STANDING: _REMEDIES[rule],
        _Caller.RUNNING: _FOR_EXECUTIONS[rule],
        _Caller.REDRIVABLE: "Start the work anew, in place of a redrive.",
        _Caller.VERSION: _FOR_VERSIONS,
    }[caller]
    at_risk = () if caller is _Caller.STANDING else dict.fromkeys(holder_text(holder) for holder, _ in found)
    first = Subject(found[0][0].source, found[0][0].name)
    return Finding(level, rule, caller.value.format(subject), cause, remedy, tuple(at_risk), first)


def _started_versions(region: Region) -> set[tuple[str, int]]:
    """The published versions that an alias, a machine or a trigger starts."""
    callers = (one for one in region.scan.holders if one.running or (is_standing(one) and not one.is_paused))
    return {*region.aliased_versions, *(version for one in callers for version in one.mentions.versions)}


class _Known:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._active: defaultdict[str, set[int]] = defaultdict(set)
        for name, revisions in region.revisions.items():
            self._active[name].update(one.number for one in revisions if one.is_active)
        for holder in region.scan.holders:  # a revision that was active during the scan counts too
            if holder.source is None and holder.revision:
                self._active[holder.revision[0]].add(holder.revision[1])

    def faults(self, holder: Holder) -> Iterator[_Fault]:
        given = holder.mentions.submissions
        for text in self._here(given.definitions):
            yield from self._of_definition(text)
        for text in self._here(given.passed_on):
            yield from (one._replace(is_certain=False) for one in self._of_definition(text) if _breaks(one))
        region = self._region
        for name in self._here(given.queues):
            queue = region.capacity.queues.get(name)
            if queue and not queue.enabled:
                yield _Fault(Rule.QUEUE_DISABLED, f"the queue {name}, which is disabled")
            elif not queue and region.would_show(Kind.JOB_QUEUE, name) and name not in region.earlier_queues:
                yield _Fault(Rule.MISSING_QUEUE, f"the queue {name}, which does not exist")

    def _here(self, texts: frozenset[str]) -> list[str]:
        """Returns their names. What is in another account or region is not judged."""
        return sorted({name_in(text) for text in texts if self._region.is_here(text)})

    def _of_definition(self, label: str) -> Iterator[_Fault]:
        name, _, number = label.partition(":")
        if not self._region.would_show(Kind.JOB_DEFINITION, name):
            return
        active = self._active.get(name)
        if not active:
            yield _Fault(Rule.MISSING_REVISION, f"{label}, and {name} has no active revision")
        elif number and int(number) not in active:
            yield _Fault(Rule.MISSING_REVISION, f"{label}, which is not active (the newest is {max(active)})")
        elif number and int(number) < max(active):
            yield _Fault(Rule.STALE_REVISION, f"{label}, and the newest revision is {max(active)}")
