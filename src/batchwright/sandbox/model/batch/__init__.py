"""AWS Batch."""

from batchwright.sandbox.model.batch import (
    definitions,
    environment_updates,
    environments,
    job_views,
    policies,
    queues,
    submission,
    tags,
    tasks,
)

__all__ = [
    "definitions",
    "environment_updates",
    "environments",
    "job_views",
    "policies",
    "queues",
    "submission",
    "tags",
    "tasks",
]
