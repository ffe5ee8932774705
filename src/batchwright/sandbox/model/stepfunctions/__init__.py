"""AWS Step Functions."""

from batchwright.sandbox.model.stepfunctions import executions, machines, versions

__all__ = ["executions", "machines", "versions"]
