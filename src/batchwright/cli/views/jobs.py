"""Jobs, and what is wrong with one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from batchwright.cli.output import safe, styled
from batchwright.cli.views.words import count, table
from batchwright.model.durations import format_duration

if TYPE_CHECKING:
    from batchwright import Cancellation, CancelledJob, Diagnosis, FailureGroup, JobList

_COLOURS = {"FAILED": "red", "SUCCEEDED": "green", "RUNNING": None}
_MOST_GROUPS = 5
_MOST_ALIKE = 20
_COLUMNS = ("STATUS", "AGE", "ID", "NAME", "REVISION", "QUEUE", "START", "END", "VCPUS", "MIB", "REASON")
# What is wrong comes first.
_OUTCOMES = {
    "refused": ("Refused by AWS", "red"),
    "unconfirmed": ("Not known to have ended", "red"),
    "started": ("Left running", "red"),
    "to-terminate": ("To terminate, which loses the work done", "red"),
    "to-cancel": ("To cancel", "yellow"),
    "accepted": ("Cancelled, and not ended yet", "yellow"),
    "terminated": ("Terminated", "green"),
    "cancelled": ("Cancelled", "green"),
    "spared": ("Not cancelled after all", "yellow"),
    "finished": ("Over already", None),
}


def diagnosis_lines(found: Diagnosis) -> list[str]:
    if not found.job_id:
        return [f"{safe(found.cause)}."]
    is_wrong = found.blocked or found.status == "FAILED"
    lines = [
        styled(f"{found.cause.rstrip('.')}.", "red" if is_wrong else None, bold=True),
        *([f"Fix: {safe(found.fix)}"] if found.fix else []),
        "",
        safe(f"Job {found.job_name} ({found.job_id}) in {found.queue} is {found.status}."),
        *(f"  {safe(line)}" for line in found.evidence),
        *failure_lines(found.failures),
    ]
    for title, texts in (("Its last log lines", found.last_lines), ("Not checked", found.unchecked)):
        lines += ["", styled(title, bold=True), *(f"  {safe(text)}" for text in texts)] if texts else []
    return lines


def job_lines(found: JobList) -> list[str]:
    if not found.jobs:
        return ["No job was found among the newest." if found.truncated else "No jobs."]
    rows = [
        (
            job.status,
            format_duration(max(timedelta(), found.as_of - job.created)),
            job.id,
            job.name,
            job.revision,
            job.queue,
            _time(job.started),
            _time(job.stopped),
            f"{job.vcpus:g}",
            f"{job.memory:.0f}",
            "; ".join(filter(None, [counted(job.children), "" if job.failures else job.reason])),
        )
        for job in found.jobs
    ]
    head, *cells = table([_COLUMNS, *rows])
    lines = [styled("  ".join(head), bold=True)]
    for job, (status, *rest) in zip(found.jobs, cells, strict=True):
        lines.append("  ".join([styled(status, _COLOURS.get(job.status, "yellow")), *rest]).rstrip())
        lines += failure_lines(job.failures)
    if used := [(f"{hours:,.2f}", name) for name, hours in found.vcpu_hours.items() if hours]:
        lines += ["", styled(f"vCPU-hours of these jobs: {sum(found.vcpu_hours.values()):,.2f}", bold=True)]
        lines += (f"  {hours.rjust(len(used[0][0]))}  {safe(name)}" for hours, name in used)
    if found.truncated:
        lines += ["", "There are more: narrow it with --since, --queue or --failed, or raise --limit."]
    return lines


def _time(moment: datetime | None) -> str:
    return f"{moment:%m-%dT%H:%MZ}" if moment else "-"


def cancellation_lines(found: Cancellation) -> list[str]:
    """Jobs with the same outcome, for the same reason, stand together."""
    alike: defaultdict[tuple[str, str], list[CancelledJob]] = defaultdict(list)
    for job in sorted(found.jobs, key=lambda job: list(_OUTCOMES).index(job.outcome)):
        alike[job.outcome, job.detail].append(job)
    lines = []
    for (outcome, detail), jobs in alike.items():
        title, colour = _OUTCOMES[outcome]
        why = f". {safe(detail[0].upper() + detail[1:].rstrip('.'))}." if detail else ""
        lines.append(styled(f"{title}: {count(len(jobs), 'job')}", colour, bold=True) + why)
        rows = table([(job.id, job.name, job.queue, job.status) for job in jobs[:_MOST_ALIKE]])
        lines += ("  ".join(["", *row]) for row in rows)
        if rest := len(jobs[_MOST_ALIKE:]):
            lines.append(f"  and {rest:,} more; --output json has them all")
    return lines or ["There is no job to cancel."]


def counted(children: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in children.items())


def failure_lines(groups: Sequence[FailureGroup]) -> list[str]:
    lines = [
        safe(f"  {group.count:,} failed with {group.reason}: {group.indexes}")
        for group in groups[:_MOST_GROUPS]
    ]
    rest = sum(group.count for group in groups[_MOST_GROUPS:])
    return [*lines, f"  {rest:,} failed for other reasons; --output json has them all"] if rest else lines
