"""Whether one environment is why a job waits (OP4, OP5, OP7, OP11, OP12, OP13)."""

import re
from datetime import datetime, timedelta
from functools import partial

from batchwright.aws import capacity, neighbours
from batchwright.diagnosis import roles, routes
from batchwright.diagnosis.report import Cause, Code, Inquiry
from batchwright.kinds.compute_environment import fit
from batchwright.kinds.compute_environment.request import resources_of
from batchwright.model.demand import Demand
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.values import Json, name_in
from batchwright.model.words import count, listed

# An instance boots and joins in a few minutes (OP21).
_JOINS_WITHIN = timedelta(minutes=8)
_LOOK_BACK = timedelta(minutes=30)
_LAUNCH_REMEDIES = {
    "vcpu ?limit|vcpu capacity|instance count exceeded|MaxSpotInstanceCount": (
        "Ask for a higher vCPU quota in Service Quotas."
    ),
    "VolumeLimit|storage limit": "Ask for a higher EBS quota, or use smaller volumes.",
    "free addresses": "Add a subnet that has free addresses.",
    "not supported in your requested Availability Zone": "Add instance types that the subnets' zones offer.",
    "capacity": "Add instance types, subnets in other zones, or an On-Demand environment behind a Spot one.",
    "": "Correct what the message names, in the environment or its launch template.",
}
_unusable = partial(Cause, Code.NO_USABLE_ENVIRONMENT, is_blocking=True)


def obstacle(inquiry: Inquiry, environment: Live, demand: Demand) -> Cause | None:
    """Why the job can never be placed there, as the environment is now."""
    name = environment.name
    if environment.status == "INVALID":
        inquiry.evidence.append(f"{name} is INVALID: {environment.status_reason}")
        if "INVALIDATED and scaled down" in environment.status_reason:  # (OP19)
            text = f"AWS has given up on {name}, whose instances never joined its cluster"
            return _do_not_join(inquiry, environment, text)
        return _unusable(f"{name} is INVALID", "Correct what AWS names, and replace it.")
    if not environment.enabled:
        return _unusable(f"{name} is DISABLED", "Enable it, or give the queue another.")
    if resources_of(environment.data).get("maxvCpus") == 0:  # a pause, which is no fault of any job
        return _unusable(f"{name} has maxvCpus 0", "Raise maxvCpus.")
    why = fit.misfit(demand, environment.data)
    names = fit.instance_types(environment.data)
    if why is None and not all(fit.surely_fits(size, names) for size in demand.sizes):
        known = inquiry.ask("the sizes of its instance types", capacity.instance_sizes, names)
        why = fit.misfit(demand, environment.data, known)
    return Cause(Code.DOES_NOT_FIT, f"{name} {why.cause}", why.remedy, True, why.is_estimate) if why else None


def progress(inquiry: Inquiry, environment: Live, demand: Demand, waiting_since: datetime) -> Cause:
    """Why the job has not started yet on an environment that it fits."""
    aws, name, resources = inquiry.aws, environment.name, resources_of(environment.data)
    cluster = environment.data.get("ecsClusterArn")
    if "eksConfiguration" in environment.data:
        inquiry.unchecked.append(f"the nodes and pods of {name}: that takes access to Kubernetes")
        cluster = None
    if resources and resources["type"] not in ("EC2", "SPOT"):
        text = f"{name} can run it, once its maxvCpus of {resources['maxvCpus']} leave room"
        return Cause(Code.WAITING, text)
    instances = None
    if cluster:
        instances = inquiry.ask(f"the instances of {name}", capacity.container_instances, cluster)
    joined = [one for one in instances or () if one.get("agentConnected") and one.get("status") == "ACTIVE"]
    none_joined = instances is not None and not joined
    if instances is not None:
        silent = sum(not one.get("agentConnected") for one in instances)
        silence = f", and {silent} whose agent is not connected" if silent else ""
        working = count(len(joined), "working instance")
        inquiry.evidence.append(f"{name} has {working} in its cluster{silence}")
    if not resources and none_joined:  # (OP12)
        fix = f"Batch starts none for it: launch instances that join {name_in(cluster or '')}."
        return Cause(Code.NO_INSTANCES, f"{name} is UNMANAGED, and has no instances", fix, True)
    if not resources:
        return Cause(Code.WAITING, f"It waits for room on the instances of {name}, which is UNMANAGED")

    desired, most = resources.get("desiredvCpus", 0), resources["maxvCpus"]
    inquiry.evidence.append(f"{name} wants {desired} of at most {most} vCPUs")
    if joined and desired + demand.vcpus > most:
        fix = "It starts when other jobs end. Raise maxvCpus to run more at once."
        return Cause(Code.WAITING, f"{name} is full", fix)
    launches = _launches(inquiry, name, waiting_since - _LOOK_BACK)
    if launches and launches[0]["StatusCode"] in ("Failed", "Cancelled"):  # (OP17)
        message = launches[0].get("StatusMessage", "")
        inquiry.evidence.append(f"Its latest launch failed: {message}")
        fixes = (text for words, text in _LAUNCH_REMEDIES.items() if re.search(words, message, re.IGNORECASE))
        return Cause(Code.LAUNCHES_FAIL, f"EC2 gives {name} no instances", next(fixes), not joined)
    # One that was launched before the job came may have joined, worked and gone.
    starts = (one["StartTime"] for one in launches if one["StatusCode"] == "Successful")
    started = [moment for moment in starts if moment >= waiting_since]
    has_waited = desired and aws.clock.now() - waiting_since > _JOINS_WITHIN
    if none_joined and (started or (instances and has_waited)):
        age = aws.clock.now() - min(started, default=waiting_since)
        if started:
            how_many = count(len(started), "instance")
            inquiry.evidence.append(f"EC2 started {how_many} for it, the first {format_duration(age)} ago")
        if age > _JOINS_WITHIN:
            text = f"The instances of {name} start, but do not join its cluster"
            return _do_not_join(inquiry, environment, text)
    if none_joined and not started and has_waited:
        inquiry.unchecked.append(f"the Spot Fleet requests of {name}, and its vCPU quota")
        fix = (
            "Look in EC2 for its instances. If there are some, they do not join; if none, look at the quotas."
        )
        return Cause(Code.NO_INSTANCES, f"{name} has asked for instances, and none has joined", fix, True)
    if instances is None and has_waited:
        return Cause(Code.UNKNOWN, f"It fits {name}, whose instances could not be looked at")
    text = f"{name} can run it, and is scaling up or making room, which takes a few minutes"
    return Cause(Code.WAITING, text)


def _launches(inquiry: Inquiry, name: str, since: datetime) -> list[Json]:
    what, told = f"the launches of {name}", len(inquiry.unchecked)
    found = inquiry.ask(what, capacity.launches, name, since)
    if found is None and len(inquiry.unchecked) == told:
        inquiry.unchecked.append(f"{what}: the region has too many others to find them")
    return found or []


def _do_not_join(inquiry: Inquiry, environment: Live, text: str) -> Cause:
    """(OP4) The role and the routes can be read. The AMI and the user data cannot be judged from outside."""
    resources = resources_of(environment.data)
    fixes = [
        inquiry.ask("the instance role", lambda _: _role_fix(inquiry, resources.get("instanceRole", ""))),
        inquiry.ask("the subnets' routes", lambda _: _route_fix(inquiry, resources)),
    ]
    overrides = [one.get("imageIdOverride") for one in resources.get("ec2Configuration", ())]
    suspects = [f"the AMI {image}" for image in (resources.get("imageId"), *overrides) if image]
    suspects += ["the launch template's AMI and user data"] * ("launchTemplate" in resources)
    look = (
        f"Look at {' and '.join(suspects) or 'the security groups and network ACLs'}: the ECS agent must"
        " start, and reach ECS. An instance's /var/log/ecs says why it does not."
    )
    return Cause(Code.INSTANCES_DO_NOT_JOIN, text, " ".join(filter(None, fixes)) or look, True)


def _role_fix(inquiry: Inquiry, name: str) -> str:
    profile = neighbours.instance_profile(inquiry.aws, name_in(name))
    if profile is None:  # no instance would have started
        inquiry.unchecked.append(f"the instance role: there is no instance profile {name} in this account")
        return ""
    if not profile.get("Roles"):
        inquiry.evidence.append(f"The instance profile {name} holds no role")
        return "Add a role to the instance profile."
    role = profile["Roles"][0]["RoleName"]
    lacking = roles.lacking_to_join(inquiry.aws, role)
    verdict = f"lacks {listed(lacking)}" if lacking else "allows joining"
    inquiry.evidence.append(f"The instance role {role} {verdict}")
    return f"Attach {roles.USUAL_POLICY} to {role}." if lacking else ""


def _route_fix(inquiry: Inquiry, resources: Json) -> str:
    reader, remedies = routes.Routes(inquiry.aws), []
    for name in sorted(resources.get("subnets", ())):
        if (subnet := neighbours.subnet(inquiry.aws, name)) is None:
            inquiry.unchecked.append(f"the routes of {name}: EC2 does not know it")
            continue
        reach = reader.reach(subnet, routes.TO_JOIN, bool(subnet.get("MapPublicIpOnLaunch")))
        (inquiry.evidence if reach.is_certain else inquiry.unchecked).append(f"{name}: {reach.in_words}")
        remedies += [f"For {name}, {reach.remedy}."] if reach.remedy else []
    if remedies and "launchTemplate" in resources:
        remedies.append("That is, unless the launch template assigns addresses or sets a proxy.")
    return " ".join(remedies)
