"""How fast calls go: as fast as AWS allows, but for those whose quota running work needs too."""

import threading

_FIRST_GAP = 0.02
_LONGEST_GAP = 5.0
_RECOVERY = 1.002  # of an allowance, with each call that succeeds
_LARGE_REGIONS = ("us-east-1", "us-west-2", "eu-west-1")


class Pacer:
    """Spaces the calls of all threads: wider after a throttle, slowly narrower after each success."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gap = 0.0
        self._last_slot = 0.0
        self._widened_at = 0.0

    def reserve(self, now: float) -> float:
        """The time at which the caller may send."""
        with self._lock:
            self._last_slot = max(now, self._last_slot + self._gap) if self._gap else now
            return self._last_slot

    def succeeded(self) -> None:
        with self._lock:
            self._gap = self._gap * 0.98 if self._gap > _FIRST_GAP / 4 else 0.0

    def throttled(self, slot: float) -> None:
        with self._lock:
            # Calls that were already booked at the old rate say nothing about the new one.
            if slot > self._widened_at or not self._gap:
                self._gap = min(_LONGEST_GAP, max(_FIRST_GAP, self._gap * 1.3))
                self._widened_at = self._last_slot


class Allowance:
    """Our share of a quota that running work uses too: a token bucket, which halves when AWS throttles us."""

    def __init__(self, burst: float, per_second: float) -> None:
        self._lock = threading.Lock()
        self._burst = burst
        self._full_rate = self._rate = per_second
        self._empty_until = self._slowed_at = 0.0

    def reserve(self, now: float) -> float:
        """The time at which the caller may send."""
        with self._lock:
            burst = self._burst if self._rate == self._full_rate else 1
            self._empty_until = max(self._empty_until, now - burst / self._rate) + 1 / self._rate
            return max(now, self._empty_until)

    def succeeded(self) -> None:
        with self._lock:
            self._rate = min(self._full_rate, self._rate * _RECOVERY)

    def throttled(self, slot: float) -> None:
        with self._lock:
            if slot > self._slowed_at:
                self._rate = max(1 / _LONGEST_GAP, self._rate / 2)
                self._empty_until = self._slowed_at = max(self._empty_until, slot)


def allowances(region: str) -> dict[str, Allowance]:
    """By IAM action. Half of what Step Functions publishes (SF16), and little of what nobody does (QL2)."""
    published = {
        "DescribeStateMachine": (200, 20),
        "DescribeStateMachineForExecution": (200, 1),
        "DescribeStateMachineAlias": (200, 1),
        "DescribeExecution": (300, 15) if region in _LARGE_REGIONS else (250, 10),
        "ListExecutions": (200, 5) if region in _LARGE_REGIONS else (100, 2),
        "ListStateMachines": (100, 5),
        "ListStateMachineVersions": (100, 1),
        "ListStateMachineAliases": (100, 1),
    }
    found = {f"states:{name}": Allowance(burst / 2, rate / 2) for name, (burst, rate) in published.items()}
    found |= dict.fromkeys(
        ("batch:ListJobs", "batch:DescribeJobs", "batch:ListServiceJobs"), Allowance(50, 10)
    )
    found |= dict.fromkeys(("lambda:ListFunctions", "lambda:ListAliases"), Allowance(7, 7))  # (LA3)
    triggers = (
        "events:ListTargetsByRule",
        "events:DescribeSubscriber",
        "scheduler:GetSchedule",
        "pipes:DescribePipe",
    )
    return found | {action: Allowance(25, 20) for action in triggers}
