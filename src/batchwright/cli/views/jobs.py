"""Jobs, and what is wrong with one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from batchwright.cli.output import safe, styled
from batchwright.cli.views.words import table
from batchwright.model.durations import format_duration

if TYPE_CHECKING:
    from batchwright import Diagnosis, FailureGroup, JobList

_COLOURS = {"FAILED": "red", "SUCCEEDED": "green", "RUNNING": None}
_MOST_GROUPS = 5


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
            "; ".join(filter(None, [counted(job.children), "" if job.failures else job.reason])),
        )
        for job in found.jobs
    ]
    head, *cells = table([("STATUS", "AGE", "ID", "NAME", "REVISION", "QUEUE", "REASON"), *rows])
    lines = [styled("  ".join(head), bold=True)]
    for job, (status, *rest) in zip(found.jobs, cells, strict=True):
        lines.append("  ".join([styled(status, _COLOURS.get(job.status, "yellow")), *rest]).rstrip())
        lines += failure_lines(job.failures)
    if found.truncated:
        lines += ["", "There are more: narrow it with --since, --queue or --failed, or raise --limit."]
    return lines


def counted(children: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in children.items())


def failure_lines(groups: Sequence[FailureGroup]) -> list[str]:
    lines = [
        safe(f"  {group.count:,} failed with {group.reason}: {group.indexes}")
        for group in groups[:_MOST_GROUPS]
    ]
    rest = sum(group.count for group in groups[_MOST_GROUPS:])
    return [*lines, f"  {rest:,} failed for other reasons; --output json has them all"] if rest else lines
