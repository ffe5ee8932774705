"""What `check` or `audit` found, as text and as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from batchwright.cli.output import markdown, markdown_code, safe, styled
from batchwright.cli.views.words import count
from batchwright.findings.finding import Finding
from batchwright.findings.verdict import Verdict

_MOST_AT_RISK = 10
_MOST_OF_A_KIND = {"hazard": 20, "note": 5}
_COLOURS = {"hazard": "red", "note": "yellow"}


def _command(verdict: Verdict) -> str:
    return "check" if verdict.tool else "audit"


def _summary(verdict: Verdict) -> str:
    hazards, notes = len(verdict.hazards), len(verdict.notes)
    found = count(hazards, "hazard") if hazards else "No hazards"
    found += f", {count(notes, 'note')}" if notes else ""
    if verdict.gaps:
        return f"{found} so far. The {_command(verdict)} is incomplete."
    return f"{found}." if verdict.online else f"{found}. Offline: running work was not looked at."


def _shortened(findings: Sequence[Finding]) -> tuple[list[Finding], list[str]]:
    """A new image on a thousand definitions is one problem."""
    seen: Counter[tuple[str, str]] = Counter()
    shown = []
    for finding in findings:
        seen[finding.level, finding.rule] += 1
        if seen[finding.level, finding.rule] <= _MOST_OF_A_KIND[finding.level]:
            shown.append(finding)
    left = ((level, rule, number - _MOST_OF_A_KIND[level]) for (level, rule), number in seen.items())
    return shown, [
        f"{more} more ({level}, {rule}): see --output json." for level, rule, more in left if more > 0
    ]


def _at_risk(finding: Finding) -> list[str]:
    more = len(finding.at_risk) - _MOST_AT_RISK
    return [*finding.at_risk[:_MOST_AT_RISK], *([f"and {more} more"] if more > 0 else [])]


def verdict_lines(verdict: Verdict) -> Iterator[str]:
    shown, left_out = _shortened(verdict.findings)
    for finding in shown:
        level = styled(f"{finding.level}:", _COLOURS[finding.level], bold=True)
        yield f"{level} {styled(finding.address, bold=True)} {styled(f'({finding.rule})', dim=True)}"
        yield f"  {safe(finding.cause)}"
        yield from (f"    - {safe(item)}" for item in _at_risk(finding))
        yield f"  Fix: {safe(finding.remedy)}"
        yield ""
    yield from left_out
    yield styled(_summary(verdict), bold=True)


def _prose(text: str) -> str:
    """Keeps the code spans of a sentence, unless a backtick in a name has unbalanced them."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0 or "``" in text:
        return markdown(text)
    return "".join(
        markdown_code(piece) if index % 2 else markdown(piece) for index, piece in enumerate(pieces)
    )


def verdict_markdown(verdict: Verdict) -> Iterator[str]:
    shown, left_out = _shortened(verdict.findings)
    yield from (f"### Batchwright {_command(verdict)}", "", _summary(verdict))
    for gap in verdict.gaps:
        yield from ("", f"> **Incomplete:** {_prose(str(gap))}")
    for finding in shown:
        yield from (
            "",
            f"#### {finding.level.capitalize()}: {markdown_code(finding.address)} ({finding.rule})",
        )
        yield from ("", _prose(finding.cause), "")
        if finding.at_risk:
            yield from (*(f"- {markdown(item)}" for item in _at_risk(finding)), "")
        yield f"**Fix:** {_prose(finding.remedy)}"
    for line in left_out:
        yield from ("", markdown(line))
