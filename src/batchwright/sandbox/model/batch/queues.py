"""Job queues."""

from batchwright.sandbox.errors import not_modelled
from batchwright.sandbox.model.batch import scheduler
from batchwright.sandbox.model.batch.checks import Refusal, check_range, check_tags, one_of, require
from batchwright.sandbox.model.batch.environment_rules import MANAGED_INSTANCES, architectures
from batchwright.sandbox.model.batch.lookup import find
from batchwright.sandbox.model.batch.stateful import ENVIRONMENTS, QUEUES, STATES
from batchwright.sandbox.model.documents import Doc, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, Environment, Queue
from batchwright.sandbox.model.region import RegionState


@answers("batch", "CreateJobQueue")
def create(region: RegionState, request: Doc) -> Doc:
    name = request["jobQueueName"]
    QUEUES.check_room(region, name, region.switches.max_queues)
    _check_settings(region, request)
    tags = check_tags(request.get("tags", {}))
    queue = Queue(
        name=name,
        arn=QUEUES.arn(region, name),
        state=one_of(request.get("state", "ENABLED"), "state", STATES),
        priority=request["priority"],
        order=_accepted_order(region, request.get("computeEnvironmentOrder", []), None),
        settings={"jobStateTimeLimitActions": []}  # JQ10
        | pick(request, "schedulingPolicyArn", "jobQueueType", "jobStateTimeLimitActions"),
    )
    region.add(region.queues, name, queue, tags)
    region.once_settled(lambda: region.journal.set(queue, status="VALID"))
    return _identity(queue)


@answers("batch", "UpdateJobQueue")
def update(region: RegionState, request: Doc) -> Doc:
    queue = QUEUES.must_find(region, request["jobQueue"])
    QUEUES.check_updatable(queue)
    if "schedulingPolicyArn" in request:  # JQ6
        if "schedulingPolicyArn" not in queue.settings:
            raise Refusal("Only fairshare queue can have scheduling policy")
        require(request["schedulingPolicyArn"], "The scheduling policy of a queue cannot be removed.")
    _check_settings(region, request)
    state = one_of(request.get("state", queue.state), "state", STATES)
    order = queue.order
    if "computeEnvironmentOrder" in request:  # JQ3: replaced whole
        order = _accepted_order(region, request["computeEnvironmentOrder"], queue)
    before = queue.environment_names
    region.journal.set(
        queue,
        status="UPDATING",
        state=state,
        priority=request.get("priority", queue.priority),
        order=order,
        settings=queue.settings | pick(request, "schedulingPolicyArn", "jobStateTimeLimitActions"),
    )
    for name in before:
        if name not in queue.environment_names:
            _detach(region, queue, region.environments[name])
    scheduler.place_soon(region)
    region.once_settled(lambda: region.journal.set(queue, status="VALID"))
    return _identity(queue)


@answers("batch", "DeleteJobQueue")
def delete(region: RegionState, request: Doc) -> None:
    queue = QUEUES.find_to_delete(region, request["jobQueue"])
    if queue is None:
        return
    QUEUES.begin_deleting(region, queue)
    # JQ5. Newest first, so that each job is lost to the deletion and not to a failed dependency.
    for job in reversed(queue.jobs):
        if not job.finished:
            scheduler.kill(region, job, CasualtyCause.QUEUE_DELETED, queue.name)
    region.once_settled(lambda: QUEUES.finish_deleting(region, queue))


@answers("batch", "DescribeJobQueues")
def describe(region: RegionState, request: Doc) -> Doc:
    page, more = QUEUES.select(region, request, "jobQueues")
    described = [
        {
            **_identity(queue),
            "state": queue.state,
            "status": queue.status,
            "statusReason": "JobQueue Healthy",  # JQ10
            "priority": queue.priority,
            "computeEnvironmentOrder": queue.order,
            "tags": queue.tags,
            **queue.settings,
        }
        for queue in page
    ]
    return {"jobQueues": described, **more}


def _identity(queue: Queue) -> Doc:
    return {"jobQueueName": queue.name, "jobQueueArn": queue.arn}


def _detach(region: RegionState, queue: Queue, environment: Environment) -> None:
    environment.attached_until = round(region.now + region.switches.relationship_lingers_seconds, 6)  # CE24
    if region.switches.detach_kills_jobs:  # CE26
        for job in [job for job in environment.jobs.values() if job.queue is queue]:
            scheduler.kill(region, job, CasualtyCause.DETACHED, environment.name)


def _check_settings(region: RegionState, request: Doc) -> None:
    if request.get("serviceEnvironmentOrder"):  # JQ11
        raise not_modelled("service environments")
    require(request.get("priority", 0) >= 0, "priority must not be negative.")
    policy = request.get("schedulingPolicyArn")
    if policy is not None and not (policy.startswith("arn:") and find(region.policies, policy)):
        raise Refusal(f"SchedulingPolicy {policy} not found.")  # ER14
    for action in request.get("jobStateTimeLimitActions", []):  # JQ9
        check_range(action, "maxTimeSeconds", 600, 86400)
        one_of(action["state"], "state", ("RUNNABLE",))
        one_of(action["action"], "action", ("CANCEL",))


def _accepted_order(region: RegionState, entries: list[Doc], queue: Queue | None) -> list[Doc]:
    most = region.switches.max_environments_per_queue
    require(entries, "computeEnvironmentOrder must name at least one compute environment.")  # JQ3
    require(len(entries) <= most, f"A job queue can have at most {most} compute environments.")  # JQ2
    attached = queue.environment_names if queue else []
    members = []
    for entry in entries:
        environment = ENVIRONMENTS.find(region, entry["computeEnvironment"])
        if environment is None:  # ER12
            raise Refusal(
                "Compute Environments must be created and valid before attaching them to a job queue"
            )
        is_new = environment.name not in attached
        if (is_new and environment.status != "VALID") or (queue and _blocks_update(region, environment)):
            raise Refusal(  # JQ2, ER12
                f"Compute Environment {environment.arn} is not valid. "
                "It must be valid before attaching it to the job queue"
            )
        members.append(environment)
    families = {_family(environment) for environment in members}
    mixed = " and ".join(sorted(families))
    require(len(families) == 1, f"A job queue cannot mix {mixed} environments.")  # JQ2
    in_use = set().union(*(architectures(environment.resources) for environment in members))
    require(len(in_use) <= 1, "The compute environments of a job queue must share one architecture.")  # JQ2
    _check_spot_goes_last(entries, members)
    if attached and region.switches.queue_family_is_fixed:  # JQ3
        family = _family(region.environments[attached[0]])
        require(families == {family}, f"This job queue takes only {family} compute environments.")
    return [  # JQ3: names read back as ARNs
        {"order": entry["order"], "computeEnvironment": environment.arn}
        for entry, environment in zip(entries, members, strict=True)
    ]


def _check_spot_goes_last(entries: list[Doc], members: list[Environment]) -> None:
    """JQ19. Only Managed Instances have this rule, and only they have a capacity option."""
    spot: list[int] = []
    on_demand: list[int] = []
    for entry, environment in zip(entries, members, strict=True):
        template = environment.resources.get("managedInstancesProvider", {}).get("instanceLaunchTemplate", {})
        (spot if template.get("capacityOptionType") == "SPOT" else on_demand).append(entry["order"])
    require(
        not spot or not on_demand or max(on_demand) < min(spot),
        "Spot compute environments cannot be ordered before On-Demand compute environments.",
    )


def _blocks_update(region: RegionState, environment: Environment) -> bool:
    switches = region.switches  # JQ3
    return (
        (environment.status == "INVALID" and switches.invalid_member_blocks_queue_update)
        or (environment.status == "UPDATING" and switches.updating_member_blocks_queue_update)
        or (environment.state == "DISABLED" and switches.disabled_member_blocks_queue_update)
    )


def _family(environment: Environment) -> str:
    """Its platform, as the messages about queues spell it."""
    spellings = {"FARGATE": "Fargate", "MANAGED_INSTANCES": MANAGED_INSTANCES}
    return spellings.get(environment.platform, environment.platform)
