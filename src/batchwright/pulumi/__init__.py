"""AWS Batch resources for Pulumi, with the arguments of `pulumi_aws.batch`. See docs/pulumi.md."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import Any as _Any

if _find_spec("pulumi") is None:
    raise ModuleNotFoundError(
        "This needs the pulumi extra, batchwright[pulumi]. "
        "Install it from where Batchwright came, as in: pip install './batchwright[pulumi]'",
        name="pulumi",
    )

from batchwright.pulumi._auto_tags import register_auto_tags
from batchwright.pulumi._provider import Provider
from batchwright.pulumi._resources import ComputeEnvironment, JobDefinition, JobQueue, SchedulingPolicy

__all__ = [
    "ComputeEnvironment",
    "JobDefinition",
    "JobQueue",
    "Provider",
    "SchedulingPolicy",
    "register_auto_tags",
]


def __getattr__(name: str) -> _Any:
    """The `...Args` classes. Look-ups such as `get_job_queue` only read, so they stay `pulumi_aws`'s."""
    from batchwright.pulumi._args import CLASSES

    if name in CLASSES:
        return CLASSES[name]
    if name.startswith(("get_", "Get", "AwaitableGet")) or name == "outputs":
        if _find_spec("pulumi_aws") is None:
            raise AttributeError(f"{name} comes from pulumi_aws.batch, which is not installed")
        return getattr(_import_module("pulumi_aws.batch"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
