"""`check`: what a Terraform plan or a Pulumi preview would break."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from batchwright.cli.options import StackOptions, aws_options, output_option
from batchwright.cli.output import (
    markdown,
    markdown_code,
    print_json,
    print_lines,
    print_problems,
    safe,
    styled,
)

if TYPE_CHECKING:
    from batchwright.hazards.findings import Finding, Verdict

_MOST_AT_RISK = 10
_MOST_OF_A_KIND = {"hazard": 20, "note": 5}
_COLOURS = {"hazard": "red", "note": "yellow"}


@click.command()
@click.argument("file", type=click.Path(readable=False, allow_dash=True))
@click.option("--offline", is_flag=True, help="Judge the file alone, without asking AWS what is running.")
@aws_options
@output_option("markdown")
def check(file: str, offline: bool, stack: StackOptions, output: str) -> int:
    """Say what applying a Terraform plan or a Pulumi preview would break. Writes nothing.

    \b
    FILE, or - for standard input, is the output of one of:
      terraform show -json PLAN
      pulumi preview --json --show-sames --show-replacement-steps

    The region is each resource's own, unless --region is given. Exits 2 on a hazard, 0 on none,
    and 1 on an error or when there is none in what could be read.
    """
    from batchwright.engine.check import check_offline, check_online
    from batchwright.providers.plans.files import read_plan

    plan = read_plan(sys.stdin.buffer if file == "-" else Path(file))
    if offline:
        verdict = check_offline(plan)
    else:
        verdict = check_online(plan, region=stack.region, profile=stack.profile, **stack.connection)
    status = 2 if verdict.hazards else 1 if verdict.gaps else 0
    print_problems(verdict.gaps, "error" if status == 1 else "warning")
    if output == "json":
        facts = {"ok": status == 0, "tool": verdict.tool, "online": verdict.online}
        print_json({**facts, "hazards": verdict.hazards, "notes": verdict.notes, "errors": verdict.gaps})
    else:
        print_lines(_markdown(verdict) if output == "markdown" else _text(verdict))
    return status


def _summary(verdict: "Verdict") -> str:
    hazards, notes = len(verdict.hazards), len(verdict.notes)
    found = f"{hazards or 'No'} hazard{'' if hazards == 1 else 's'}"
    found += f", {notes} note{'' if notes == 1 else 's'}" if notes else ""
    if verdict.gaps:
        return f"{found} so far. The check is incomplete."
    return f"{found}." if verdict.online else f"{found}. Offline: running work was not looked at."


def _shortened(findings: Sequence["Finding"]) -> tuple[list["Finding"], list[str]]:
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


def _at_risk(finding: "Finding") -> list[str]:
    more = len(finding.at_risk) - _MOST_AT_RISK
    return [*finding.at_risk[:_MOST_AT_RISK], *([f"and {more} more"] if more > 0 else [])]


def _text(verdict: "Verdict") -> Iterator[str]:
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


def _markdown(verdict: "Verdict") -> Iterator[str]:
    shown, left_out = _shortened(verdict.findings)
    yield from ("### Batchwright check", "", _summary(verdict))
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
