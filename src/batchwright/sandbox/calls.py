"""The record of one API call."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

_READ_VERBS = ("Describe", "List", "Get", "Head", "Validate", "BatchGet", "Filter", "Query", "Scan")
_READS = ("AssumeRole", "SimulatePrincipalPolicy", "SimulateCustomPolicy")
_IAM_PREFIXES = {"stepfunctions": "states", "resourcegroupstaggingapi": "tag", "eventbridgev2": "events"}
_IAM_ACTIONS = {
    "batch:CancelJobs": "batch:CancelJob",
    "batch:TerminateJobs": "batch:TerminateJob",
    "s3:HeadObject": "s3:GetObject",
    "s3:HeadBucket": "s3:ListBucket",
    "s3:ListObjects": "s3:ListBucket",
    "s3:ListObjectsV2": "s3:ListBucket",
}


@dataclass(slots=True)
class Call:
    service: str  # botocore's name for it, such as "stepfunctions"
    operation: str
    params: dict[str, Any]
    caller: str
    is_write: bool
    error: str | None  # the code that the caller was given, or the name of the exception that it got
    time: datetime
    region: str = ""
    performed: bool = False  # AWS carried it out, whether or not the reply arrived

    @property
    def action(self) -> str:
        """The IAM action that allows this call."""
        action = f"{_IAM_PREFIXES.get(self.service, self.service)}:{self.operation}"
        return _IAM_ACTIONS.get(action, action)


Callback = Callable[[Call], object]


@cache
def is_write(operation: str) -> bool:
    return not operation.startswith(_READ_VERBS) and operation not in _READS
