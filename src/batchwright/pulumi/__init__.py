"""AWS Batch resources for Pulumi, with the arguments of `pulumi_aws.batch`. See docs/pulumi.md."""

from importlib.util import find_spec as _find_spec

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
