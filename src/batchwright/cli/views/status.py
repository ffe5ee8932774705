"""The deployed stack's health, and a job definition's revisions."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from batchwright.cli.output import safe, styled
from batchwright.cli.views.alike import entries
from batchwright.cli.views.fields import difference_lines
from batchwright.cli.views.plan import change_lines, diff_lines
from batchwright.cli.views.result import note_lines
from batchwright.cli.views.words import count, heading, table

if TYPE_CHECKING:
    from batchwright import Health, History, Revision, Status

_MOST_HOLDERS = 10


def status_lines(status: Status, *, full: bool = False) -> list[str]:
    """What is wrong comes first. What is fine is summed up, unless `full`."""
    lines = [heading(status.stack, status.account, status.region)]
    shown = [item for item in status.resources if not item.healthy]
    fine = [item for item in status.resources if item.healthy]
    if full:
        shown += fine
    rows = [(_health(item), item.address, item.name or "-", item.detail) for item in shown]
    if shown:
        lines.append("")
    for item, (state, *cells) in zip(shown, table(rows), strict=True):
        lines.append("  ".join(["", styled(state, "green" if item.healthy else "red"), *cells]))
    for head in status.blocked:
        lines += ["", styled(f"The queue {head.queue} is blocked by {head.job_name}", "red", bold=True)]
        lines += [
            f"  {safe(head.cause)}.",
            f"  {safe(head.fix)}",
            f"  For the evidence: batchwright why {safe(head.job_id)}",
        ]
    if status.drift:
        lines += ["", styled(f"Drift: an apply would make {count(len(status.drift), 'change')}", bold=True)]
        lines += (
            line for entry in entries(status.drift, full=full) for line in change_lines(entry, full=full)
        )
    if status.draining:
        lines += ["", styled("Draining", bold=True), *note_lines(status.draining)]
    lines.append("")
    if fine and not full:
        kinds = Counter(item.address.partition(".")[0] for item in fine)
        lines.append(f"{styled('Fine:', 'green')} {', '.join(f'{kind} {n:,}' for kind, n in kinds.items())}.")
    vcpus = f"{status.vcpus_in_use:,g} vCPU{'' if status.vcpus_in_use == 1 else 's'}"
    work = [f"{count(status.running_jobs, 'running job')} on {vcpus}", f"{status.waiting_jobs:,} waiting"]
    if status.running_executions is not None:
        work.append(count(status.running_executions, "running execution"))
    lines.append(f"Work: {', '.join(work)}.")
    if status.is_complete and not (status.drift or status.uncompared):
        lines.append("No drift: AWS matches the stack file.")
    return lines


def _health(item: Health) -> str:
    return "ok" if item.healthy else "unhealthy" if item.name else "missing"


def revision_lines(history: History) -> list[str]:
    lines = []
    for revision in history.revisions:
        label = styled(f"{history.name}:{revision.number}", bold=True, dim=revision.status != "ACTIVE")
        lines.append(f"{label}  {safe(_standing(revision))}")
        holders = [name for name in revision.holders if name != revision.last_use]
        lines += [f"    {styled(f'Held by {name}', 'cyan')}" for name in holders[:_MOST_HOLDERS]]
        if (rest := len(holders) - _MOST_HOLDERS) > 0:
            lines.append(f"    ... and by {rest:,} more")
        lines += diff_lines(line for item in revision.differences for line in difference_lines(item))
    return lines or [f"{safe(history.name)} has no revisions yet."]


def _standing(revision: Revision) -> str:
    notes = [
        revision.status,
        "current" if revision.current else "",
        "not this stack's" if revision.owned is False else "",
        revision.last_use,
        f"unused since {revision.marked}" if revision.marked else "",
    ]
    return ", ".join(filter(None, notes))
