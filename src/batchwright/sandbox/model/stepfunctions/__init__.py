"""AWS Step Functions."""

from batchwright.sandbox.model.stepfunctions import executions, machines, metrics, versions

__all__ = ["executions", "machines", "metrics", "versions"]
