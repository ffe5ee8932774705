"""Revisions that have lost their tags, repeat each other, or are of no more use. None of it breaks work."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from batchwright.check.findings import Finding, Level, Rule
from batchwright.model.values import Kind
from batchwright.model.words import count, listed, use_text
from batchwright.operations.audit.region import Region, Revision

_A_PILE = 3


def findings(region: Region) -> Iterator[Finding]:
    unheld: dict[str, str] = {}  # the names, by each revision's ARN
    for name, revisions in (region.revisions or {}).items():
        if not revisions[0].is_ours:  # there, a tag goes only because the stack file drops it
            yield from _lost_tags(name, revisions)
        yield from _repeats(name, revisions)
        if not any(one.is_ours for one in revisions):  # `prune` sees to those
            old = (one.number for one in revisions[1:] if one.is_active)
            labels = (f"{name}:{n}" for n in old if not region.holders.of_revision(name, n, False))
            unheld |= {region.fleet.context.arn(Kind.JOB_DEFINITION, label): name for label in labels}
    if unheld and not region.scan.gaps:
        yield from _unused(region, unheld)


def _unused(region: Region, unheld: Mapping[str, str]) -> Iterator[Finding]:
    used = region.uses_of(unheld)
    unused = Counter(name for arn, name in unheld.items() if arn not in (used or ()))
    how_many = count(unused.total(), "old revision")
    if used is None:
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
