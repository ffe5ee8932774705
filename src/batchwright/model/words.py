"""Small helpers for the sentences in a plan."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os.path import commonprefix

from batchwright.model.desired import Source
from batchwright.model.durations import format_age
from batchwright.model.observed import LEFT_FOR_PRUNE, Holder, UnfinishedJob, Use
from batchwright.model.problems import Problem
from batchwright.model.timing import USE_HOLDS_FOR
from batchwright.model.waits import On, Wait

_COUNTED: dict[Source | None, str] = {Source.JOBS: "unfinished job", Source.EXECUTIONS: "running execution"}
_NAMED: dict[Source | None, str] = {
    None: "job definition",
    Source.STATE_MACHINES: "state machine",
    Source.VERSIONS: "published version",
    Source.RULES: "rule",
    Source.SCHEDULES: "schedule",
    Source.PIPES: "pipe",
    Source.SUBSCRIBERS: "subscriber",
    Source.FUNCTIONS: "function",
    Source.QUEUE_TAGS: "queue",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 4, separator: str = ", ") -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return separator.join(unique[:most]) + more


def shared_start(texts: Iterable[str]) -> str:
    return commonprefix(list(texts))  # noqa: RUF071 (these are no paths)


def noun_for(holder: Holder) -> str:
    if holder.source is Source.EXECUTIONS and not holder.running:
        return "redrivable execution"
    return _COUNTED.get(holder.source) or _NAMED[holder.source]


def holder_text(holder: Holder) -> str:
    return _named(holder) + (f", by the word {holder.word!r}" if holder.word else "")


def _named(holder: Holder) -> str:
    return f"{noun_for(holder)} {holder.name}" + (f" (its tag {holder.tag[0]})" if holder.tag else "")


def use_text(use: Use | None, noun: str = "job") -> str:
    if use is None:
        return f"no {noun} in {USE_HOLDS_FOR.days} days"
    return f"last {noun} {format_age(use.age)} ago" + (f": {use.name}" if use.name else "")


def holders_text(holders: Sequence[Holder], has_settings: bool = True) -> str:
    """A bare word may be a coincidence, so its holders are named, with the setting that overrules them."""
    exact = [holder for holder in holders if not holder.word]
    counts: Counter[str] = Counter()
    for holder in exact:
        counts.update({noun_for(holder): holder.stands_for} if holder.source in _COUNTED else {})
    named = [holder_text(holder) for holder in exact if holder.source in _NAMED]
    parts = [listed([*(count(number, noun) for noun, number in counts.items()), *named], most=6)]
    if by_word := [holder for holder in holders if holder.word]:
        names = listed(map(_named, by_word))
        advice = " (if that is a coincidence, add it to retention.ignoreWords)"
        overrule = advice if has_settings and not exact else ""
        parts.append(f"{names}, by the word {by_word[0].word!r}{overrule}")
    return ", ".join(filter(None, parts))


UNTIL_PRUNE = Wait(On.OUTSIDE, LEFT_FOR_PRUNE.cause)


def gap_wait(gaps: Sequence[Problem]) -> Wait:
    detail = f": {gaps[0]}"  # A warning or an error says it too, however many things wait for it.
    wait = Wait(On.OUTSIDE, f"the scan is incomplete{detail}", detail=detail)
    return UNTIL_PRUNE if gaps[0] == LEFT_FOR_PRUNE else wait


def count_jobs(jobs: Iterable[UnfinishedJob], noun: str = "unfinished job") -> str:
    return count(sum(job.stands_for for job in jobs), noun)
