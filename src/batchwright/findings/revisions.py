"""Revisions that have lost their tags, repeat each other, or are of no more use. None of it breaks work."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from batchwright.findings.finding import Finding, Level, Rule
from batchwright.model.values import Kind
from batchwright.model.words import count, listed, use_text
from batchwright.region.region import Region, Revision

_A_PILE = 3
_A_PILE_OF_NAMES = 10  # fewer are more likely to be rarely run than left behind
_MADE_UP_END = re.compile(r"(?<=[-_]).*[0-9].*")


def findings(region: Region) -> Iterator[Finding]:
    for name, revisions in region.revisions.items() if Kind.JOB_DEFINITION in region.listed_kinds else ():
        if not revisions[0].is_ours:  # one of ours loses a tag only because the stack file drops it
            yield from _lost_tags(name, revisions)
        yield from _repeats(name, revisions)
    yield from _unused(region)
    yield from _unused_names(region)


def _fully_known(region: Region) -> Mapping[str, Sequence[Revision]]:
    """Empty unless every revision, and everything that may name one, has been read."""
    return region.revisions if Kind.JOB_DEFINITION in region.listed_kinds and not region.scan.gaps else {}


def _no_sign_of_use(region: Region) -> str:
    if region.uses is None:
        return "nothing here names them (past jobs were not read)"
    return f"nothing here uses them ({use_text(None)})"


def unheld(region: Region) -> Iterator[str]:
    """Other tools' old revisions that nothing names, as `align:3`. `prune` sees to ours."""
    for name, revisions in _fully_known(region).items():
        if not any(one.is_ours for one in revisions):
            old = (one.number for one in revisions[1:] if one.is_active)
            yield from (f"{name}:{n}" for n in old if not region.holders.of_revision(name, n, False))


def _unused(region: Region) -> Iterator[Finding]:
    labels = (label for label in unheld(region) if not region.last_use(Kind.JOB_DEFINITION, label))
    unused = Counter(label.partition(":")[0] for label in labels)
    if unused:
        cause = f"Still active, though {_no_sign_of_use(region)}: {count(unused.total(), 'old revision')}."
        remedy = "`batchwright sweep NAME --dry-run` shows which of them it would retire."
        names = [f"{name}: {number:,}" for name, number in unused.most_common()]
        yield Finding(Level.NOTE, Rule.UNUSED_REVISIONS, "job definitions", cause, remedy, names)


def unheld_names(region: Region) -> list[str]:
    """The definitions that nothing names, and no stack or CloudFormation manages. Empty if they are few."""
    found = [
        name
        for name, revisions in _fully_known(region).items()
        if not any(one.is_ours or one.is_cloudformation_s for one in revisions)
        and not any(region.holders.of_revision(name, one.number, one is revisions[0]) for one in revisions)
    ]
    return found if len(found) >= _A_PILE_OF_NAMES else []


def labels_of(region: Region, name: str) -> list[str]:
    return [f"{name}:{one.number}" for one in region.revisions[name] if one.is_active]


def _unused_names(region: Region) -> Iterator[Finding]:
    names = [
        name
        for name in unheld_names(region)
        if not any(region.last_use(Kind.JOB_DEFINITION, label) for label in labels_of(region, name))
    ]
    if len(names) >= _A_PILE_OF_NAMES:
        cause = f"Whole names that are still active, though {_no_sign_of_use(region)}: {len(names):,}."
        remedy = (
            "If an engine makes a name for each job or content,"
            " `batchwright sweep 'PATTERN' --keep 0 --dry-run` shows which would go."
        )
        patterns = Counter(_MADE_UP_END.sub("*", name) for name in names).most_common()
        evidence = [f"{pattern}: {number:,}" for pattern, number in patterns]
        yield Finding(Level.NOTE, Rule.UNUSED_NAMES, "job definitions", cause, remedy, evidence)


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
