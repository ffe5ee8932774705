"""An environment's instances: their launches (OP17), and those that have joined its cluster (OP4, OP19)."""

import hashlib
import math

from batchwright.sandbox.model.batch import environment_health as health
from batchwright.sandbox.model.documents import present
from batchwright.sandbox.model.records import BatchJob, Environment
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime


def come_up(region: RegionState, environment: Environment, job: BatchJob) -> bool:
    """Launches an instance if the environment has none, and says whether the job then has one to run on."""
    if not environment.has_instances:
        return bool(environment.resources) or environment.has_own_instances
    is_stuck = bool(environment.is_dead or environment.launch_failure)
    if environment.jobs or (environment.is_awaiting_instances and is_stuck):
        return not is_stuck
    _launch(region, environment)
    environment.is_awaiting_instances = is_stuck
    if is_stuck:
        desired = max(environment.resources["desiredvCpus"], math.ceil(job.vcpus))
        region.set_desired_vcpus(environment, desired)
    return not is_stuck


def instance_id(seed: str) -> str:
    return "i-" + hashlib.sha256(seed.encode()).hexdigest()[:17]


def _launch(region: RegionState, environment: Environment) -> None:
    prefix = "AWSBatch-" if health.is_service_linked(environment.service_role) else ""  # OP17
    instance = instance_id(f"{environment.uuid} {len(environment.activities)}")
    failure = environment.launch_failure
    activity = present(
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
