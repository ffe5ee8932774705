"""The services that the sandbox answers itself. Importing a module registers its operations."""

from batchwright.sandbox.model import (
    batch,
    functions,
    identity,
    launch_templates,
    stepfunctions,
    tagging,
    triggers,
)

__all__ = ["batch", "functions", "identity", "launch_templates", "stepfunctions", "tagging", "triggers"]
