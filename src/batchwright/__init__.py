"""Plan and apply AWS Batch infrastructure without breaking running work.

The names in `__all__`, `batchwright.pulumi` and `batchwright.sandbox` are public.
Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from batchwright._version import __version__

if TYPE_CHECKING:
    from batchwright.diagnosis.report import Diagnosis, FailureGroup
    from batchwright.findings.finding import Finding
    from batchwright.findings.verdict import Verdict
    from batchwright.model.compare import Difference
    from batchwright.model.problems import BatchwrightError, Problem
    from batchwright.model.tasks import Change
    from batchwright.operations.access.checks import Check
    from batchwright.operations.access.verify import Verification
    from batchwright.operations.deployment import Deployment
    from batchwright.operations.history import Deploy, Deploys
    from batchwright.operations.importing.operation import Imported
    from batchwright.operations.jobs.following import Job, LogLine
    from batchwright.operations.jobs.listing import JobList, ListedJob
    from batchwright.operations.jobs.outcomes import Cancellation, CancelledJob
    from batchwright.operations.jobs.overrides import Overrides
    from batchwright.operations.revisions import History, Revision
    from batchwright.operations.status import Health, Status
    from batchwright.runner.results import Event, Note, Plan, Result

__all__ = [
    "BatchwrightError",
    "Cancellation",
    "CancelledJob",
    "Change",
    "Check",
    "Deploy",
    "Deployment",
    "Deploys",
    "Diagnosis",
    "Difference",
    "Event",
    "FailureGroup",
    "Finding",
    "Health",
    "History",
    "Imported",
    "Job",
    "JobList",
    "ListedJob",
    "LogLine",
    "Note",
    "Overrides",
    "Plan",
    "Problem",
    "Result",
    "Revision",
    "Status",
    "Verdict",
    "Verification",
    "__version__",
]

# Imported on first use: `--help` and `--version` must not load botocore.
_HOMES = {
    "diagnosis.report": ("Diagnosis", "FailureGroup"),
    "operations.jobs.listing": ("JobList", "ListedJob"),
    "operations.jobs.outcomes": ("Cancellation", "CancelledJob"),
    "findings.finding": ("Finding",),
    "findings.verdict": ("Verdict",),
    "operations.deployment": ("Deployment",),
    "operations.jobs.following": ("Job", "LogLine"),
    "operations.history": ("Deploy", "Deploys"),
    "operations.revisions": ("History", "Revision"),
    "operations.importing.operation": ("Imported",),
    "operations.jobs.overrides": ("Overrides",),
    "runner.results": ("Event", "Note", "Plan", "Result"),
    "operations.status": ("Health", "Status"),
    "operations.access.verify": ("Check", "Verification"),
    "model.tasks": ("Change",),
    "model.compare": ("Difference",),
    "model.problems": ("BatchwrightError", "Problem"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
