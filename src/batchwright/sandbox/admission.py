"""What stands in front of every service: permissions and rate limits."""

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase

from batchwright.sandbox.calls import Call
from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.switches import Switches

_THROTTLED = {  # QL2, QL3
    "batch": ("TooManyRequestsException", "Too Many Requests", 429),
    "ec2": ("RequestLimitExceeded", "Request limit exceeded.", 503),
    "resourcegroupstaggingapi": ("ThrottledException", "Rate exceeded", 400),
    "scheduler": ("ThrottlingException", "Rate exceeded", 429),
    "pipes": ("ThrottlingException", "Rate exceeded", 429),
    "lambda": ("TooManyRequestsException", "Rate exceeded", 429),
    "s3": ("SlowDown", "Please reduce your request rate.", 503),
    **dict.fromkeys(("sts", "iam", "cloudformation", "autoscaling"), ("Throttling", "Rate exceeded", 400)),
}
_DENIED = {
    "ec2": ("UnauthorizedOperation", 403),
    **dict.fromkeys(("batch", "scheduler", "pipes", "lambda"), ("AccessDeniedException", 403)),
    **dict.fromkeys(("s3", "sts", "iam", "cloudformation", "autoscaling"), ("AccessDenied", 403)),
}
_STEP_FUNCTIONS_BUCKETS = {  # SF16: burst, and refill per second
    "DescribeStateMachineForExecution": (200, 1),
    "DescribeStateMachine": (200, 20),
    "DescribeStateMachineAlias": (200, 1),
    "DescribeExecution": (250, 10),
    "ListExecutions": (100, 2),
    "ListStateMachines": (100, 5),
    "CreateStateMachine": (100, 1),
    "UpdateStateMachine": (100, 1),
    "DeleteStateMachine": (100, 1),
    "ListTagsForResource": (100, 1),
    "ListStateMachineVersions": (100, 1),
    "ListStateMachineAliases": (100, 1),
    "ListMapRuns": (100, 1),
}
_LARGE_REGIONS = ("us-east-1", "us-west-2", "eu-west-1")
_LARGE_REGION_BUCKETS = _STEP_FUNCTIONS_BUCKETS | {"DescribeExecution": (300, 15), "ListExecutions": (200, 5)}


def throttled(service: str) -> AwsError:
    """The error with which this service asks its caller to slow down."""
    return AwsError(*_THROTTLED.get(service, ("ThrottlingException", "Rate exceeded", 400)))


@dataclass(slots=True)
class TokenBucket:
    burst: float
    per_second: float
    spent: float = 0.0
    checked_at: float = 0.0

    def take(self, now: float) -> bool:
        self.spent = max(0.0, self.spent - (now - self.checked_at) * self.per_second)
        self.checked_at = now
        # Epoch seconds as floats are a little coarse, and a caller at exactly the rate must pass.
        if self.spent + 1 > self.burst + 1e-3:
            return False
        self.spent += 1
        return True


@dataclass(slots=True)
class KeyFault:
    key_id: str
    code: str
    caller: str | None = None  # None for all
    calls_left: float = math.inf


class Admission:
    def __init__(self, account: str) -> None:
        self.denials: list[tuple[str, str | None]] = []  # an action pattern, and the caller or None for all
        self.key_faults: list[KeyFault] = []
        self.rate_limit: TokenBucket | None = None
        self._account = account
        self._step_functions: dict[tuple[str, str], TokenBucket] = {}

    def admit(self, call: Call, now: float, switches: Switches) -> None:
        if self.rate_limit and not self.rate_limit.take(now):
            raise throttled(call.service)
        if self._denies(call.caller, call.action):
            raise self._denied(call)
        if switches.step_functions_throttles and call.service == "stepfunctions":
            bucket = self._step_functions_bucket(call)
            if bucket and not bucket.take(now):
                raise throttled(call.service)

    def admit_key_use(self, caller: str, key_id: str, action: str = "kms:Decrypt") -> None:
        """Refuses a call whose KMS key is denied to the caller, disabled or throttled (SF18)."""
        messages = {
            "KmsAccessDeniedException": f"{self._not_authorized(caller, action)} on resource: {key_id}",
            "KmsInvalidStateException": f"{key_id} is disabled.",
            "KmsThrottlingException": "Rate exceeded",
        }
        if self._denies(caller, action):
            raise AwsError("KmsAccessDeniedException", messages["KmsAccessDeniedException"])
        for fault in self.key_faults:
            if fault.key_id == key_id and fault.caller in (None, caller) and fault.calls_left > 0:
                fault.calls_left -= 1
                raise AwsError(fault.code, messages[fault.code])

    def admit_to_bus(self, call: Call, key_id: str, *, names_kms: bool) -> None:
        """EventBridge reports every fault of a bus's key as a denial (EB9)."""
        try:
            self.admit_key_use(call.caller, key_id)
        except AwsError as error:
            if names_kms:
                raise AwsError("AccessDeniedException", error.message) from None
            raise self._denied(call) from None

    def _denies(self, caller: str, action: str) -> bool:
        return any(
            denied_to in (None, caller) and fnmatchcase(action.lower(), pattern.lower())
            for pattern, denied_to in self.denials
        )

    def _step_functions_bucket(self, call: Call) -> TokenBucket | None:
        key = (call.region, call.operation)
        limits = _LARGE_REGION_BUCKETS if call.region in _LARGE_REGIONS else _STEP_FUNCTIONS_BUCKETS
        if key not in self._step_functions and call.operation in limits:
            self._step_functions[key] = TokenBucket(*limits[call.operation])
        return self._step_functions.get(key)

    def _denied(self, call: Call) -> AwsError:
        code, status = _DENIED.get(call.service, ("AccessDeniedException", 400))
        return AwsError(code, self._not_authorized(call.caller, call.action), status)

    def _not_authorized(self, caller: str, action: str) -> str:
        return f"User: arn:aws:iam::{self._account}:user/{caller} is not authorized to perform: {action}"
