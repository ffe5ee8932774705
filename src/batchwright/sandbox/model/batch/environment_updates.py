"""UpdateComputeEnvironment: which changes AWS takes in place, and what they do to running jobs."""

from batchwright.sandbox.model.batch import environment_health as health
from batchwright.sandbox.model.batch import environment_rules as rules
from batchwright.sandbox.model.batch import scheduler
from batchwright.sandbox.model.batch.checks import Refusal, check_range, one_of, require
from batchwright.sandbox.model.batch.environment_images import choose_image
from batchwright.sandbox.model.batch.environments import identity
from batchwright.sandbox.model.batch.stateful import ENVIRONMENTS, STATES
from batchwright.sandbox.model.documents import Doc, omit, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, Environment
from batchwright.sandbox.model.region import RegionState

_NOT_ON_FARGATE = (*rules.INSTANCE_FIELDS, "type", "updateToLatestImageVersion")  # CE10, CE11
_INFRASTRUCTURE = (*_NOT_ON_FARGATE, "subnets", "securityGroupIds")  # CE9
_SETTINGS = ("unmanagedvCpus", "context", "ecsSettings")
_FIXED_PROVIDER_FIELDS = ("capacityOptionType", "fipsEnabled")  # CE32


@answers("batch", "UpdateComputeEnvironment")
def update(region: RegionState, request: Doc) -> Doc:
    environment = ENVIRONMENTS.must_find(region, request["computeEnvironment"])
    require(  # CE17, ER11
        omit(request, "computeEnvironment", "updatePolicy"),
        "One of [state | compute-resources | service-role | unmanaged-vcpus] is required.",
    )
    ENVIRONMENTS.check_updatable(environment)
    state = one_of(request.get("state", environment.state), "state", STATES)
    role = _new_role(region, environment, request)
    settings = _new_settings(region, environment, request)
    resources = _new_resources(region, environment, request)
    replaces_instances = _replaces_instances(region, environment, request, resources)
    policy = request.get("updatePolicy") or environment.settings.get("updatePolicy", {})
    if replaces_instances and region.switches.omitted_template_drops_overrides:  # CE20
        resources = _without_unsent_overrides(resources, request)

    # CE2: the new values show at once, and statusReason does not change.
    region.journal.set(
        environment, status="UPDATING", state=state, service_role=role, resources=resources, settings=settings
    )
    if replaces_instances:
        template_fault = health.resolve_templates(region, environment)  # CE19
        to_latest = request["computeResources"].get("updateToLatestImageVersion", False)
        choose_image(region, environment, update_to_latest=to_latest)
        environment.fault = health.role_fault(role) or template_fault
        _replace_instances(region, environment, policy)
    elif "serviceRole" in request and "launch template" not in (environment.fault or "").lower():
        environment.fault = health.role_fault(role)  # a new role mends any fault but a template's
    if "serviceRole" in request or not environment.fault:  # CE27
        environment.undeletable = False
    awaited = (
        set(environment.jobs) if replaces_instances and region.switches.updating_until_jobs_end else set()
    )
    region.once_settled(lambda: _end_update(region, environment, awaited))
    return identity(environment)


def _end_update(region: RegionState, environment: Environment, awaited: set[str]) -> None:
    environment.awaited_jobs = awaited & environment.jobs.keys()
    if not environment.awaited_jobs:
        health.settle(region, environment)
    scheduler.place_soon(region)


def _replace_instances(region: RegionState, environment: Environment, policy: Doc) -> None:
    environment.generation += 1
    environment.is_awaiting_instances = False
    attempts = [(job, job.task_id) for job in environment.jobs.values()]

    def terminate() -> None:
        for job, task_id in attempts:
            if job.task_id == task_id and job.id in environment.jobs:
                scheduler.kill(region, job, CasualtyCause.INFRASTRUCTURE_UPDATE, environment.name)

    if policy.get("terminateJobsOnUpdate"):  # CE16
        terminate()
    elif attempts:
        region.timeline.after(policy.get("jobExecutionTimeoutMinutes", 30) * 60, terminate)


def _new_role(region: RegionState, environment: Environment, request: Doc) -> str:
    if "serviceRole" not in request:
        return environment.service_role
    role = health.role_arn(region, request["serviceRole"])
    if health.is_service_linked(role) != health.is_service_linked(environment.service_role):  # CE12
        raise Refusal("The service role cannot be changed to or from the Batch Service Linked Role.")
    return role


def _new_settings(region: RegionState, environment: Environment, request: Doc) -> Doc:
    settings = environment.settings | pick(request, *_SETTINGS)
    if "unmanagedvCpus" in request:  # CE7
        require(environment.type == "UNMANAGED", "unmanagedvCpus is not applicable when MANAGED.")
    if "eksConfiguration" in request:  # CE32
        require(environment.is_eks, "eksConfiguration is applicable only for EKS.")
        settings["eksConfiguration"] = settings["eksConfiguration"] | request["eksConfiguration"]
    if "updatePolicy" in request:
        check_range(request["updatePolicy"], "jobExecutionTimeoutMinutes", 1, 7200)  # CE16
        if environment.is_fargate:  # CE17
            if region.switches.fargate_refuses_update_policy:
                raise _refused_on_fargate()
        elif region.switches.update_policy_persists:
            defaults = {"terminateJobsOnUpdate": False, "jobExecutionTimeoutMinutes": 30}
            settings["updatePolicy"] = defaults | request["updatePolicy"]
    return settings


def _new_resources(region: RegionState, environment: Environment, request: Doc) -> Doc:
    old = environment.resources
    if "computeResources" not in request:
        return old
    patch = request["computeResources"]
    require(patch, "At least one compute-resources attribute must be specified")  # ER11
    require(old, "computeResources is not applicable when UNMANAGED.")
    if environment.has_instances:
        _check_instance_patch(environment, patch)
    elif environment.is_fargate:
        if any(field in patch for field in _NOT_ON_FARGATE):  # CE21: being present is enough
            raise _refused_on_fargate()
        patch = {field: value for field, value in patch.items() if value != []}  # CE21
    else:
        patch = _managed_instances_patch(old, patch)
    new = _patched(old, patch)
    if environment.has_instances and "desiredvCpus" not in patch:
        new["desiredvCpus"] = max(new["desiredvCpus"], new["minvCpus"])  # CE18: AWS raises it itself
    rules.check_resources(region, new, eks=environment.is_eks)
    return rules.read_back(region, new, eks=environment.is_eks)


def _check_instance_patch(environment: Environment, patch: Doc) -> None:
    old = environment.resources
    if fields := [field for field in _INFRASTRUCTURE if field in patch]:  # CE15, CE21, ER10
        start = f"Following fields {', '.join(fields)} can be updated only for"
        if not health.is_service_linked(environment.service_role):
            raise Refusal(f"{start} Non-fargate Compute Environment having a Batch Service Linked Role")
        strategy = old.get("allocationStrategy", "BEST_FIT")
        if not {strategy, patch.get("allocationStrategy", strategy)} <= set(rules.UPDATABLE_STRATEGIES):
            raise Refusal(f"{start} allocation strategies {', '.join(rules.UPDATABLE_STRATEGIES)}")  # CE13
    require(patch.get("type", "EC2") in ("EC2", "SPOT"), "type can change only between EC2 and SPOT.")  # CE11
    if "desiredvCpus" in patch:
        require(not environment.is_eks, "desiredvCpus is not applicable for EKS.")  # CE8
        if patch["desiredvCpus"] < old["desiredvCpus"]:  # CE18, ER9
            raise Refusal(
                "Manually scaling down compute environment is not supported. Disconnecting job queues "
                "from compute environment will cause it to scale-down to minvCpus."
            )


def _managed_instances_patch(old: Doc, patch: Doc) -> Doc:
    require(patch.get("type", old["type"]) == old["type"], "type cannot be changed.")  # CE11
    if "managedInstancesProvider" not in patch:
        return patch
    provider = old["managedInstancesProvider"] | patch["managedInstancesProvider"]
    old_template = old["managedInstancesProvider"].get("instanceLaunchTemplate", {})
    template = old_template | provider.get("instanceLaunchTemplate", {})
    for field in _FIXED_PROVIDER_FIELDS:
        require(template.get(field) == old_template.get(field), f"{field} cannot be changed.")
    return patch | {"managedInstancesProvider": provider | {"instanceLaunchTemplate": template}}


def _patched(old: Doc, patch: Doc) -> Doc:
    """CE21: omitted fields stay, and an empty value clears. CE22: the AMI flag is not kept."""
    new = old | omit(patch, "updateToLatestImageVersion")
    for field in ("ec2KeyPair", "imageId", "placementGroup"):
        if new.get(field) == "":
            del new[field]
    if "launchTemplate" in patch:
        block = {key: value for key, value in patch["launchTemplate"].items() if value not in ("", [])}
        if pick(block, "launchTemplateId", "launchTemplateName", "overrides"):
            new["launchTemplate"] = block  # CE20: overrides that are left out go
        else:
            del new["launchTemplate"]
    return new


def _without_unsent_overrides(resources: Doc, request: Doc) -> Doc:
    if "launchTemplate" in request["computeResources"] or "launchTemplate" not in resources:
        return resources
    return resources | {"launchTemplate": resources["launchTemplate"] | {"overrides": []}}


def _replaces_instances(region: RegionState, environment: Environment, request: Doc, new: Doc) -> bool:
    patch = request.get("computeResources", {})
    sent = [field for field in _INFRASTRUCTURE if field in patch]
    if not environment.has_instances or not sent:
        return False
    if region.switches.resent_field_replaces_instances or patch.get("updateToLatestImageVersion"):
        return True
    old = environment.resources
    return any(
        set(old[field]) != set(new[field])
        if field in ("subnets", "securityGroupIds")
        else old.get(field) != new.get(field)
        for field in sent
    )


def _refused_on_fargate() -> Refusal:
    fields = ", ".join(sorted({*_NOT_ON_FARGATE, "updatePolicy"} - {"scalingPolicy"}))  # ER10
    return Refusal(f"The following parameters can't be updated for Fargate compute environment: {fields}.")
