"""Small helpers for the sentences in a plan."""

from collections import Counter
from collections.abc import Iterable, Sequence

from batchwright.planning.observed import Holder, Scan
from batchwright.planning.tasks import On, Wait
from batchwright.resources.desired import Source

_COUNTED: dict[Source | None, str] = {Source.JOBS: "unfinished job", Source.EXECUTIONS: "running execution"}
_NAMED: dict[Source | None, str] = {
    None: "job definition",
    Source.STATE_MACHINES: "state machine",
    Source.VERSIONS: "published version",
    Source.RULES: "rule",
    Source.SCHEDULES: "schedule",
    Source.PIPES: "pipe",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + more


def noun_for(holder: Holder) -> str:
    if holder.source is Source.EXECUTIONS and not holder.running:
        return "redrivable execution"
    return _COUNTED.get(holder.source) or _NAMED[holder.source]


def holders_text(holders: Sequence[Holder]) -> str:
    counts = Counter(noun_for(holder) for holder in holders if holder.source in _COUNTED)
    named = [f"{noun_for(holder)} {holder.name}" for holder in holders if holder.source in _NAMED]
    return listed([*(count(number, noun) for noun, number in counts.items()), *named], most=6)


def gap_wait(scan: Scan) -> Wait:
    return Wait(On.OUTSIDE, f"the scan is incomplete: {scan.gaps[0]}")
