"""Diagnoses one job, by its status."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from batchwright.aws import jobs
from batchwright.aws.client import Aws
from batchwright.diagnosis import environment, failure
from batchwright.diagnosis.report import Cause, Code, Diagnosis, FailureGroup, Inquiry
from batchwright.model.demand import containers_of, demand_of
from batchwright.model.live import CANARY_QUEUE_PREFIX
from batchwright.model.problems import Problem
from batchwright.model.values import Json, name_in
from batchwright.model.words import count

_DEEPEST = 3  # jobs that are followed, from one to what it waits for
_LAST_LINES = 10
_SLOW_START = timedelta(minutes=10)
_IF_IT_STARTS_SLOWLY = (
    "If it stays so, the image is very large or its registry out of reach: try `batchwright verify`."
)
# AWS's own reasons (OP1), each with the causes that bear it out.
_BORNE_OUT_BY = {
    "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY": (Code.LAUNCHES_FAIL,),
    "MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE": (Code.DOES_NOT_FIT,),
    "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT": (Code.DOES_NOT_FIT,),
    "ACTION_REQUIRED": (Code.NO_USABLE_ENVIRONMENT, Code.INSTANCES_DO_NOT_JOIN),
}
# Those that only AWS can know, and that are taken at its word where nothing else is found.
_AT_ITS_WORD = {
    "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY": Cause(
        Code.LAUNCHES_FAIL,
        "AWS says that EC2 has no capacity for it",
        "Add instance types, or subnets in other zones.",
        True,
    ),
    "MISCONFIGURATION:SERVICE_ROLE_PERMISSIONS": Cause(
        Code.SERVICE_ROLE,
        "AWS says that the environment's service role lacks permissions",
        "Use Batch's service-linked role, by leaving serviceRole out.",
        True,
    ),
    "MISCONFIGURATION:EC2_INSTANCE_CONFIGURATION_UNSUPPORTED": Cause(
        Code.LAUNCHES_FAIL,
        "AWS says that EC2 does not support the environment's instances as they are configured",
        "Check the instance types against the subnets' zones, the AMI and the launch template.",
        True,
    ),
}


def diagnose(aws: Aws, job: Json, depth: int = 0) -> Diagnosis:
    """`job` is from DescribeJobs."""
    inquiry, lines, groups = Inquiry(aws), list[str](), tuple[FailureGroup, ...]()
    status, children = job["status"], jobs.children_by_status(job)
    if children.get("FAILED"):
        groups = inquiry.ask("its failed children", _failed_children, job["jobId"]) or ()
    if children:
        counts = (f"{number:,} {state}" for state, number in children.items())
        inquiry.evidence.append(f"Its children: {', '.join(counts)}")
    if status == "FAILED":
        cause, lines = _failed(inquiry, job, groups, depth)
    elif status == "RUNNABLE":
        cause = _corroborated(inquiry, job, _runnable(inquiry, job, depth))
    elif status == "PENDING":
        cause = _pending(inquiry, job, children, depth)
    elif status == "STARTING":  # (OP18)
        is_slow = aws.clock.now() - _waiting_since(job) > _SLOW_START
        fix = _IF_IT_STARTS_SLOWLY if is_slow else ""
        cause = Cause(Code.STARTING, "It has been placed, and its image is being pulled", fix)
    else:
        verb = "has" if status == "SUCCEEDED" else "is"
        cause = Cause(Code.NOT_STUCK, f"It is not stuck: it {verb} {status}")
    return Diagnosis(
        job["jobId"],
        job["jobName"],
        name_in(job["jobQueue"]),
        status,
        cause.code.value,
        cause.text,
        cause.fix,
        cause.is_blocking,
        tuple(dict.fromkeys(inquiry.evidence)),
        tuple(dict.fromkeys(inquiry.unchecked)),
        tuple(lines),
        groups,
        cause.is_estimate,
    )


def _failed_children(aws: Aws, job_id: str) -> tuple[FailureGroup, ...]:
    return failure.grouped(jobs.children(aws, job_id, "FAILED"))


def of_queue(aws: Aws, queue: str) -> Diagnosis | None:
    """Diagnoses the job at the head of the queue (OP3). None if no job is RUNNABLE."""
    found = jobs.describe(aws, list(jobs.front_of(aws, queue))[:1])
    return diagnose(aws, dict(found[0])) if found else None


def explain_canary(aws: Aws, job_id: str) -> Problem | None:
    described = Inquiry(aws).ask("the job", jobs.describe, [job_id])
    if not described:
        return None
    job = dict(described[0])
    found = diagnose(aws, job)
    lines = found.last_lines or (_last_lines(Inquiry(aws), job) if job["status"] == "RUNNING" else [])
    details = [*found.evidence, *(f"Not checked: {what}" for what in found.unchecked)]
    details += ["Its last log lines:", *(f"  {line}" for line in lines)] if lines else []
    if found.code == Code.NOT_STUCK:
        return Problem("", "Raise the canary's timeout if it needs longer.", details=tuple(details))
    fix = "Raise the canary's timeout." if found.code in (Code.WAITING, Code.STARTING) else found.fix
    return Problem(found.cause, fix, details=tuple(details))


def _through(inquiry: Inquiry, job_id: str, depth: int) -> Diagnosis | None:
    """The diagnosis of another job, whose evidence becomes this one's."""
    if depth >= _DEEPEST or not (found := inquiry.ask(f"the job {job_id}", jobs.describe, [job_id])):
        return None
    other = diagnose(inquiry.aws, dict(found[0]), depth + 1)
    inquiry.evidence += other.evidence
    inquiry.unchecked += other.unchecked
    return other


def _failed(
    inquiry: Inquiry, job: Json, groups: Sequence[FailureGroup], depth: int
) -> tuple[Cause, list[str]]:
    job_id = job["jobId"]
    part = lead = ""  # the child or the node whose failure explains this one
    if groups:
        part = f"{job_id}:{groups[0].lowest_index}"
        lead = f"{sum(one.count for one in groups):,} of its children failed. Child {groups[0].lowest_index}"
    elif "nodeProperties" in job and "#" not in job_id:
        part, lead = f"{job_id}#{job['nodeProperties']['mainNode']}", "Its main node"
    if part and (other := _through(inquiry, part, depth)):
        return Cause(Code(other.code), f"{lead}: {other.cause}", other.fix), list(other.last_lines)
    inquiry.evidence += [f"AWS says: {reason}"] if (reason := failure.reason_of(job)) else []
    lines = _last_lines(inquiry, job)
    cause = failure.cause_of(job, lines)
    if cause.code is Code.DEPENDENCY and (failed := _awaited(inquiry, job, lambda state: state == "FAILED")):
        cause = cause._replace(fix=f"Ask `batchwright why {failed[0]}`.")
    return cause, lines


def _last_lines(inquiry: Inquiry, job: Json) -> list[str]:
    containers = sorted(containers_of(job), key=lambda container: not container.get("exitCode"))
    container = next((one for one in containers if one.get("logStreamName")), None)
    if container is None:
        return []
    logging, here = container.get("logConfiguration", {}), inquiry.aws.region
    options = logging.get("options", {})
    if logging.get("logDriver", "awslogs") != "awslogs" or options.get("awslogs-region", here) != here:
        inquiry.unchecked.append("its log, which is not in this region's CloudWatch")
        return []
    group = options.get("awslogs-group", jobs.DEFAULT_LOG_GROUP)
    return inquiry.ask("its log", jobs.last_lines, group, container["logStreamName"], _LAST_LINES) or []


def _dependencies(inquiry: Inquiry, job: Json) -> Sequence[Mapping[str, Any]]:
    ids = [one["jobId"] for one in job.get("dependsOn", ()) if "jobId" in one]
    return inquiry.ask("its dependencies", jobs.describe, ids) or []


def _awaited(inquiry: Inquiry, job: Json, matters: Callable[[str], bool]) -> list[str]:
    """The ids of the dependencies whose status matters. Each is added to the evidence."""
    found = [other for other in _dependencies(inquiry, job) if matters(other["status"])]
    inquiry.evidence += (
        f"It depends on {one['jobName']} ({one['jobId']}), which is {one['status']}" for one in found
    )
    return [other["jobId"] for other in found]


def _pending(inquiry: Inquiry, job: Json, children: Mapping[str, int], depth: int) -> Cause:
    if children.get("RUNNABLE"):
        first = inquiry.ask(
            "its children", lambda aws: next(jobs.children(aws, job["jobId"], "RUNNABLE"), None)
        )
        if first and (child := _through(inquiry, first["jobId"], depth)):
            text = f"Its children wait. {child.cause}"
            return Cause(Code(child.code), text, child.fix, child.blocked, child.is_estimate)
    if children.get("RUNNING") or children.get("STARTING"):
        return Cause(Code.NOT_STUCK, "It is not stuck: an array is PENDING while its children run")  # (JQ16)
    awaited = _awaited(inquiry, job, lambda status: status != "SUCCEEDED")
    for other in filter(None, (_through(inquiry, job_id, depth) for job_id in awaited[:_DEEPEST])):
        if other.blocked:
            text = f"It waits for {other.job_name} ({other.job_id}), which is blocked. {other.cause}"
            return Cause(Code.DEPENDENCY, text, other.fix, True)
    how_many = count(len(awaited), "job") if awaited else "the jobs"
    return Cause(Code.DEPENDENCY, f"It waits for {how_many} that it depends on")


def _runnable(inquiry: Inquiry, job: Json, depth: int) -> Cause:
    demand = demand_of(job)
    inquiry.evidence.append(f"It asks for {' and '.join(dict.fromkeys(map(str, demand.sizes)))}")
    found = inquiry.ask("its queue", jobs.queue_with_environments, job["jobQueue"])
    if found is None:
        return Cause(Code.UNKNOWN, "It waits, and its queue cannot be read")
    queue, members = found
    obstacles = [environment.obstacle(inquiry, member, demand) for member in members]
    causes = [cause for cause in obstacles if cause]
    if causes and len(causes) == len(members):
        return _none_can_run_it(inquiry, job, causes)
    inquiry.evidence += (cause.text for cause in causes)
    front = inquiry.ask("its place in the queue", jobs.front_of, job["jobQueue"]) or {}
    if cause := _consumables(inquiry, job) or _behind(inquiry, job, queue, list(front), depth):
        return cause
    fitting = [member for member, cause in zip(members, obstacles, strict=True) if cause is None]
    ends = (other.get("stoppedAt", 0) for other in _dependencies(inquiry, job))
    since = _waiting_since(job, front.get(job["jobId"], 0), *ends)
    outlooks = [environment.progress(inquiry, member, demand, since) for member in fitting]
    if not outlooks:
        return Cause(Code.UNKNOWN, "It waits, and its queue lists no environment that can be read")
    worst = min(outlooks, key=lambda cause: (not cause.is_blocking, cause.code is Code.WAITING))
    if worst.is_blocking and (hopeful := next((cause for cause in outlooks if not cause.is_blocking), None)):
        return worst._replace(text=f"{worst.text}. It may start elsewhere: {hopeful.text}", is_blocking=False)
    return worst


def _none_can_run_it(inquiry: Inquiry, job: Json, causes: Sequence[Cause]) -> Cause:
    # An unusable environment comes before a misfit, since it might have run the job.
    first = min(causes, key=lambda cause: cause.code is Code.DOES_NOT_FIT)
    name, fix = name_in(job["jobQueue"]), first.fix
    text = f"No environment of {name} can run it: " + "; ".join(cause.text for cause in causes)
    if first.code is Code.DOES_NOT_FIT and not name.startswith(CANARY_QUEUE_PREFIX):
        # All the children of an array ask for the same, so the next would block the queue as well.
        command = f"batchwright cancel {job['jobId'].partition(':')[0]} --region {inquiry.aws.region}"
        fix += f" Or, if {job['jobName']} is not wanted: `{command}`."
    return first._replace(text=text, fix=fix, is_estimate=any(cause.is_estimate for cause in causes))


def _consumables(inquiry: Inquiry, job: Json) -> Cause | None:
    """A job waits until as much of each consumable resource is free as it asks for (OP22)."""
    for wanted in job.get("consumableResourceProperties", {}).get("consumableResourceList", ()):
        name, quantity = name_in(wanted["consumableResource"]), wanted.get("quantity", 0)
        held = inquiry.ask(f"the consumable resource {name}", jobs.consumable, wanted["consumableResource"])
        if held == {}:
            text = f"It needs the consumable resource {name}, which does not exist"
            return Cause(Code.CONSUMABLE, text, "Create it.", True)
        if held and (free := held.get("availableQuantity", 0)) < quantity:
            total = held.get("totalQuantity", 0)
            is_final = quantity > total or held.get("resourceType") == "NON_REPLENISHABLE"
            text = f"It needs {quantity} of {name}, and {free} of {total} are free"
            fix = "Raise its quantity." if is_final else "It starts when other jobs give theirs back."
            return Cause(Code.CONSUMABLE, text, fix, is_final)
    return None


def _behind(inquiry: Inquiry, job: Json, queue: Json, front: list[str], depth: int) -> Cause | None:
    place = front.index(job["jobId"]) if job["jobId"] in front else None
    if place == 0 or (place is None and len(front) < jobs.FRONT_OF_A_QUEUE):
        return None
    ahead = count(place, "job") if place else f"{len(front)} or more jobs"
    inquiry.evidence.append(f"It is behind {ahead}. The first is {front[0]}")
    told = len(inquiry.evidence)
    head = _through(inquiry, front[0], _DEEPEST - 1) if depth < _DEEPEST else None
    inquiry.evidence[told:] = (
        f"Of that job: {line}" for line in inquiry.evidence[told:] if line not in inquiry.evidence[:told]
    )
    if head is None or head.code == Code.CONSUMABLE:
        return None
    if head.code != Code.DOES_NOT_FIT:  # any other cause holds for this job too
        text = head.cause if head.blocked else f"It waits behind other work. {head.cause}"
        return Cause(Code(head.code), text, head.fix, head.blocked)
    if queue.get("schedulingPolicyArn"):
        inquiry.unchecked.append("the order of a fair-share queue, in which another share may go first")
    text = f"It is behind {head.job_name} ({head.job_id}), which blocks the queue. {head.cause}"
    return Cause(Code.BEHIND_A_BLOCKED_JOB, text, head.fix, not queue.get("schedulingPolicyArn"))


def _corroborated(inquiry: Inquiry, job: Json, cause: Cause) -> Cause:
    """Adds AWS's reason as evidence. It can be false (OP2), so it is the cause only if none is found."""
    reason = job.get("statusReason", "")
    said = next((code for code in {**_BORNE_OUT_BY, **_AT_ITS_WORD} if reason.startswith(code)), None)
    if said in _AT_ITS_WORD and not cause.is_blocking and cause.code is not Code.LAUNCHES_FAIL:
        cause = _AT_ITS_WORD[said]
    elif said in _BORNE_OUT_BY and cause.code in _BORNE_OUT_BY[said]:
        reason += " (confirmed)"
    elif said == "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT":
        reason += " (not confirmed: AWS also says this while an instance that fits is starting)"
    elif said in _BORNE_OUT_BY:
        reason += " (not confirmed)"
    inquiry.evidence += [f"AWS says: {reason}"] if reason else []
    return cause


def _waiting_since(job: Json, *later: int) -> datetime:
    """`later` are other times, in milliseconds, before which it could not have been placed."""
    ends = [attempt["stoppedAt"] for attempt in failure.attempts_of(job) if attempt.get("stoppedAt")]
    return datetime.fromtimestamp(max([job["createdAt"], *ends, *later]) / 1000, UTC)
