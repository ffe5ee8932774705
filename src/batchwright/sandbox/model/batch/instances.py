"""An environment's instances: their launches (OP17), and those that have joined its cluster (OP4, OP19)."""

import hashlib
import math

from batchwright.sandbox.model.batch import environment_health as health
from batchwright.sandbox.model.documents import Doc, present
from batchwright.sandbox.model.records import Environment, Job
from batchwright.sandbox.model.region import Region
from batchwright.sandbox.model.timeline import as_datetime

NEVER_JOINED = (  # OP19
    "CLIENT_ERROR - Your compute environment has been INVALIDATED and scaled down because none of the "
    "instances joined the underlying ECS Cluster."
)


def come_up(region: Region, environment: Environment, job: Job) -> bool:
    """Launches an instance if the environment has none, and says whether the job then has one to run on."""
    if not environment.has_instances:
        return bool(environment.resources) or environment.has_own_instances
    if environment.jobs or (
        environment.is_awaiting_instances and (environment.is_dead or environment.launch_failure)
    ):
        return not (environment.is_dead or environment.launch_failure)
    _launch(region, environment)
    environment.is_awaiting_instances = bool(environment.is_dead or environment.launch_failure)
    if environment.is_awaiting_instances:
        desired = max(environment.resources["desiredvCpus"], math.ceil(job.vcpus))
        region.journal.set(environment, resources=environment.resources | {"desiredvCpus": desired})
    return not environment.is_awaiting_instances


def give_up(region: Region, environment: Environment, generation: int) -> None:
    if environment.is_dead and environment.generation == generation and environment.status == "VALID":
        resources = environment.resources | {"desiredvCpus": environment.resources["minvCpus"]}
        region.journal.set(environment, resources=resources)
        health.invalidate(region, environment, NEVER_JOINED)


def instance_id(seed: str) -> str:
    return "i-" + hashlib.sha256(seed.encode()).hexdigest()[:17]


def _launch(region: Region, environment: Environment) -> None:
    prefix = "AWSBatch-" if health.is_service_linked(environment.service_role) else ""  # OP17
    instance, failure = (
        instance_id(f"{environment.uuid} {len(environment.activities)}"),
        environment.launch_failure,
    )
    activity: Doc = present(
        ActivityId=instance.removeprefix("i-"),
        AutoScalingGroupName=f"{prefix}{environment.name}-asg-{environment.uuid}",
        Description="Launching a new EC2 instance"
        + (f".  Status Reason: {failure}" if failure else f": {instance}"),
        Cause="An instance was started in response to a difference between desired and actual capacity.",
        StartTime=as_datetime(region.now),
        StatusCode="Failed" if failure else "Successful",
        StatusMessage=failure,
    )
    region.journal.append(environment.activities, activity)
