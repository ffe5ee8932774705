"""Revisions that have lost their tags, repeat each other, or are of no more use. None of it breaks work."""

from collections import Counter
from collections.abc import Iterator, Sequence

from batchwright.findings.finding import Finding, Level, Rule
from batchwright.model.values import Kind
from batchwright.model.words import count, listed, use_text
from batchwright.region.region import Region, Revision

_A_PILE = 3


def findings(region: Region) -> Iterator[Finding]:
    for name, revisions in region.revisions.items() if Kind.JOB_DEFINITION in region.listed_kinds else ():
        if not revisions[0].is_ours:  # there, a tag goes only because the stack file drops it
            yield from _lost_tags(name, revisions)
        yield from _repeats(name, revisions)
    yield from _unused(region)


def unheld(region: Region) -> Iterator[str]:
    """Other tools' old revisions that nothing names, as `align:3`. `prune` sees to ours."""
    is_known = Kind.JOB_DEFINITION in region.listed_kinds and not region.scan.gaps
    for name, revisions in region.revisions.items() if is_known else ():
        if not any(one.is_ours for one in revisions):
            old = (one.number for one in revisions[1:] if one.is_active)
            yield from (f"{name}:{n}" for n in old if not region.holders.of_revision(name, n, False))


def _unused(region: Region) -> Iterator[Finding]:
    labels = (label for label in unheld(region) if not region.last_use(Kind.JOB_DEFINITION, label))
    unused = Counter(label.partition(":")[0] for label in labels)
    how_many = count(unused.total(), "old revision")
    if region.uses is None:
        cause = f"Still active, though nothing here names them (past jobs were not read): {how_many}."
    else:
        cause = f"Still active, though nothing here uses them ({use_text(None)}): {how_many}."
    if unused:
        remedy = "`batchwright sweep NAME --dry-run` shows which of them it would retire."
        names = [f"{name}: {number:,}" for name, number in unused.most_common()]
        yield Finding(Level.NOTE, Rule.UNUSED_REVISIONS, "job definitions", cause, remedy, names)


def _lost_tags(name: str, revisions: Sequence[Revision]) -> Iterator[Finding]:
    if revisions[1:] and (lost := revisions[1].tag_keys - revisions[0].tag_keys):
        newest, before = (f"{name}:{one.number}" for one in revisions[:2])
        cause = (
            f"{newest} lacks tags that {before} has: {listed(sorted(lost))}. Cost reports may miss its jobs."
        )
        remedy = "If that is not meant, tag it, and put the tags on the definition in your configuration."
        yield Finding(Level.NOTE, Rule.TAGS_LOST, f"job definition {name}", cause, remedy)


def _repeats(name: str, revisions: Sequence[Revision]) -> Iterator[Finding]:
    ((content, number),) = Counter(one.content for one in revisions).most_common(1)
    if number >= _A_PILE:
        numbers = listed(str(one.number) for one in revisions if one.content == content)
        cause = (
            f"{number:,} of its revisions are identical: {numbers}. Something registers one without a change."
        )
        remedy = "Look for an empty block such as `timeout {}`, or a script that always registers."
        yield Finding(Level.NOTE, Rule.IDENTICAL_REVISIONS, f"job definition {name}", cause, remedy)
