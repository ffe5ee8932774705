"""What a failed job's reasons mean (OP6, OP8, OP9, OP10)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from batchwright.diagnosis.report import Cause, Code, FailureGroup
from batchwright.model.demand import containers_of
from batchwright.model.values import Json

_MOST_RANGES = 20
_NEEDS_A_ROUTE = "`batchwright verify` checks the image, the roles and the subnets' routes."
# The first pattern that matches the job's reason, or one of its last log lines, gives the cause.
_KNOWN = {
    "exec format error": Cause(
        Code.WRONG_ARCHITECTURE,
        "Its image is built for another processor architecture, or its script has no #! line",
        "Build the image for the architecture of the queue's instances, as with `docker build --platform`.",
    ),
    "no space left": Cause(
        Code.DISK_FULL,
        "The disk was full",
        "Give the launch template a larger volume, or on Fargate raise ephemeralStorage.",
    ),
    "could not transition|DockerTimeoutError": Cause(
        Code.DOCKER_TIMEOUT,
        "Docker timed out on the instance, which as a rule means that its disk is full or overloaded",
        "Give the launch template a larger or faster volume, and retry on this reason.",
    ),
    r"(CannotStartContainer|ResourceInitialization)Error.*\blog(ging driver|ger|s:| ?group| ?stream)": Cause(
        Code.CANNOT_LOG,
        "Its container could not open its log",
        "Create the log group. Allow logs:CreateLogStream and logs:PutLogEvents to the execution role, or the"
        " instance role if there is none.",
    ),
    "CannotPullContainerError|pull registry auth": Cause(
        Code.CANNOT_PULL, "Its image could not be pulled", f"Check the image's name and tag. {_NEEDS_A_ROUTE}"
    ),
    "ResourceInitializationError": Cause(
        Code.CANNOT_INITIALISE, "It could not fetch a secret or mount a volume", _NEEDS_A_ROUTE
    ),
    "CannotStartContainerError|CannotCreateContainerError": Cause(
        Code.CANNOT_START, "Its container could not start", "Check its command, entry point and mounts."
    ),
    "OutOfMemoryError: Container": Cause(
        Code.OUT_OF_MEMORY, "It used more memory than it asked for", "Raise its MEMORY requirement."
    ),
    "attempt duration exceeded timeout": Cause(
        Code.TIMED_OUT, "It ran for longer than its timeout", "Raise timeout.attemptDurationSeconds."
    ),
    "Host EC2.*terminated|Spot Task was interrupted": Cause(
        Code.HOST_LOST,
        "Its instance was taken away, as Spot instances are",
        'Retry it: retryStrategy.evaluateOnExit with onStatusReason "Host EC2*".',
    ),
    "Dependent Job failed": Cause(Code.DEPENDENCY, "A job that it depends on failed"),
    "JobStateTimeLimit": Cause(
        Code.STOPPED,
        "It blocked its queue until a time-limit action cancelled it",
        "Submit it again and ask `batchwright why` while it waits.",
    ),
}


def attempts_of(job: Mapping[str, Any]) -> list[Json]:
    """An EKS job lists its attempts under another key."""
    return [*job.get("attempts", ()), *job.get("eksAttempts", ())]


def essential_containers(job: Mapping[str, Any]) -> list[Json]:
    """The job's own and its last attempt's, because AWS may put an exit code or a reason in either."""
    containers = containers_of(job)
    for last in attempts_of(job)[-1:]:
        containers += [*containers_of(last), *last.get("initContainers", ()), *last.get("containers", ())]
    return [container for container in containers if container.get("essential", True)]


def reason_of(job: Mapping[str, Any]) -> str:
    """Takes a job or its summary. A container's reason comes first, since it says more than the job's."""
    containers = essential_containers(job)
    code = next((container["exitCode"] for container in containers if container.get("exitCode")), None)
    own = next((container["reason"] for container in containers if container.get("reason")), None)
    general = job.get("statusReason")
    is_plain_exit = (code or own) and general == "Essential container in task exited"
    return "; ".join(filter(None, [code and f"exit code {code}", own, None if is_plain_exit else general]))


def cause_of(job: Json, last_lines: Sequence[str]) -> Cause:
    reason = reason_of(job)
    if job.get("isCancelled") or job.get("isTerminated"):
        return Cause(Code.STOPPED, "Someone cancelled or terminated it")
    # A program may print anything, so only the two that leave no other trace are looked for in its log.
    for texts, patterns in (([reason], list(_KNOWN)), (last_lines[-3:], list(_KNOWN)[:2])):
        for pattern in patterns:
            if any(re.search(pattern, text, re.IGNORECASE | re.DOTALL) for text in texts):
                return _KNOWN[pattern]
    if any(container.get("exitCode") for container in (*containers_of(job), *essential_containers(job))):
        return Cause(
            Code.EXITED, "Its own program failed", f"`batchwright logs {job['jobId']}` has its whole log."
        )
    return Cause(Code.UNKNOWN, "It failed, for a reason that Batchwright does not know")


def grouped(children: Iterable[Mapping[str, Any]]) -> tuple[FailureGroup, ...]:
    """An array's failed children, the commonest reason first."""
    indexes = defaultdict(list)
    for child in children:
        indexes[reason_of(child) or "no reason given"].append(int(child["jobId"].rpartition(":")[2]))
    groups = (
        FailureGroup(reason, len(found), ranges(found), min(found)) for reason, found in indexes.items()
    )
    return tuple(sorted(groups, key=lambda group: (-group.count, group.reason)))


def ranges(numbers: list[int]) -> str:
    runs = [
        [n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    ]
    shown = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_MOST_RANGES])
    rest = sum(map(len, runs[_MOST_RANGES:]))
    return f"{shown} and {rest:,} more" if rest else shown
