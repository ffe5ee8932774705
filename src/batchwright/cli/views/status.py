"""The deployed stack's health, and a job definition's history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from batchwright.cli.output import safe, styled
from batchwright.cli.views.fields import difference_lines
from batchwright.cli.views.plan import change_lines, diff_lines
from batchwright.cli.views.result import note_lines
from batchwright.cli.views.words import count, table

if TYPE_CHECKING:
    from batchwright import History, Revision, Status

_MOST_HOLDERS = 10


def status_lines(status: Status) -> list[str]:
    place = f"account {safe(status.account)}, {safe(status.region)}"
    lines = [f"Stack {styled(status.stack, bold=True)} in {place}", ""]
    rows = [
        (
            "ok" if item.healthy else "unhealthy" if item.name else "missing",
            item.address,
            item.name or "-",
            item.detail,
        )
        for item in status.resources
    ]
    for item, (state, *cells) in zip(status.resources, table(rows), strict=True):
        lines.append("  ".join(["", styled(state, "green" if item.healthy else "red"), *cells]))
    if status.draining:
        lines += ["", styled("Draining", bold=True), *note_lines(status.draining)]
    if not status.drift:
        return [*lines, "", "No drift: AWS matches the stack file."]
    lines += ["", styled(f"Drift: an apply would make {count(len(status.drift), 'change')}", bold=True)]
    return [*lines, *(line for change in status.drift for line in change_lines(change))]


def history_lines(history: History) -> list[str]:
    lines = []
    for revision in history.revisions:
        label = styled(f"{history.name}:{revision.number}", bold=True, dim=revision.status != "ACTIVE")
        lines.append(f"{label}  {safe(_standing(revision))}")
        lines += [f"    {styled(f'Held by {name}', 'cyan')}" for name in revision.holders[:_MOST_HOLDERS]]
        if (rest := len(revision.holders) - _MOST_HOLDERS) > 0:
            lines.append(f"    ... and by {rest:,} more")
        lines += diff_lines(line for item in revision.differences for line in difference_lines(item))
    return lines or [f"{safe(history.name)} has no revisions yet."]


def _standing(revision: Revision) -> str:
    notes = [
        revision.status,
        "current" if revision.current else "",
        "" if revision.owned else "not this stack's",
        f"unused since {revision.marked}" if revision.marked else "",
    ]
    return ", ".join(filter(None, notes))
