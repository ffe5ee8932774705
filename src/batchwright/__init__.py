"""Plan and apply AWS Batch infrastructure without breaking running work.

The names in `__all__`, `batchwright.pulumi` and `batchwright.sandbox` are public.
Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from batchwright._version import __version__

if TYPE_CHECKING:
    from batchwright.engine.access.verify import Check, Verification
    from batchwright.engine.deployment import Deployment
    from batchwright.engine.history import History, Revision
    from batchwright.engine.importing.operation import Imported
    from batchwright.engine.jobs.following import Job, LogLine
    from batchwright.engine.jobs.overrides import Overrides
    from batchwright.engine.results import Event, Note, Plan, Result
    from batchwright.engine.status import Health, Status
    from batchwright.planning.tasks import Change
    from batchwright.resources.compare import Difference
    from batchwright.resources.problems import BatchwrightError, Problem

__all__ = [
    "BatchwrightError",
    "Change",
    "Check",
    "Deployment",
    "Difference",
    "Event",
    "Health",
    "History",
    "Imported",
    "Job",
    "LogLine",
    "Note",
    "Overrides",
    "Plan",
    "Problem",
    "Result",
    "Revision",
    "Status",
    "Verification",
    "__version__",
]

# Imported on first use: `--help` and `--version` must not load botocore.
_HOMES = {
    "engine.deployment": ("Deployment",),
    "engine.jobs.following": ("Job", "LogLine"),
    "engine.history": ("History", "Revision"),
    "engine.importing.operation": ("Imported",),
    "engine.jobs.overrides": ("Overrides",),
    "engine.results": ("Event", "Note", "Plan", "Result"),
    "engine.status": ("Health", "Status"),
    "engine.access.verify": ("Check", "Verification"),
    "planning.tasks": ("Change",),
    "resources.compare": ("Difference",),
    "resources.problems": ("BatchwrightError", "Problem"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
