"""Compute environments: create, describe, delete."""

from batchwright.sandbox.model.batch import environment_health as health
from batchwright.sandbox.model.batch import environment_rules as rules
from batchwright.sandbox.model.batch import scheduler
from batchwright.sandbox.model.batch.checks import STILL_ATTACHED, Refusal, check_tags, one_of, require
from batchwright.sandbox.model.batch.environment_images import choose_image, with_image_status
from batchwright.sandbox.model.batch.stateful import ENVIRONMENTS, QUEUES, STATES
from batchwright.sandbox.model.documents import Doc, pick, present
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, Environment
from batchwright.sandbox.model.region import RegionState


@answers("batch", "CreateComputeEnvironment")
def create(region: RegionState, request: Doc) -> Doc:
    name = request["computeEnvironmentName"]
    ENVIRONMENTS.check_room(region, name, region.switches.max_environments)
    kind = one_of(request["type"], "type", ("MANAGED", "UNMANAGED"))
    state = one_of(request.get("state", "ENABLED"), "state", STATES)
    require(state == "ENABLED", "Compute Environment must be created in ENABLED state.")  # CE4
    tags = check_tags(request.get("tags", {}))
    _check_eks_quota(region, request)
    environment = Environment(
        name=name,
        arn=ENVIRONMENTS.arn(region, name),
        type=kind,
        state=state,
        service_role=health.role_arn(region, request.get("serviceRole")),
        resources=_accepted_resources(region, request, kind),
        settings=pick(request, "unmanagedvCpus", "eksConfiguration", "context", "ecsSettings"),
        uuid=region.new_uuid(),
    )
    injected = region.faults_for_new_environments.pop(0) if region.faults_for_new_environments else None
    template_fault = health.resolve_templates(region, environment)
    choose_image(region, environment)
    environment.fault = injected or health.role_fault(environment.service_role) or template_fault  # CE3
    region.add(region.environments, name, environment, tags)
    region.once_settled(lambda: health.settle(region, environment))  # CE2
    return identity(environment)


@answers("batch", "DescribeComputeEnvironments")
def describe(region: RegionState, request: Doc) -> Doc:
    page, more = ENVIRONMENTS.select(region, request, "computeEnvironments")
    return {"computeEnvironments": [_describe(region, environment) for environment in page], **more}


@answers("batch", "DeleteComputeEnvironment")
def delete(region: RegionState, request: Doc) -> None:
    environment = ENVIRONMENTS.find_to_delete(region, request["computeEnvironment"])
    if environment is None:
        return
    is_listed = any(environment.name in queue.environment_names for queue in QUEUES.live(region).values())
    if is_listed or region.now < environment.attached_until:
        raise Refusal(STILL_ATTACHED)  # CE24
    ENVIRONMENTS.begin_deleting(region, environment)
    stuck = environment.undeletable  # CE27
    if environment.is_fargate and environment.jobs:  # CE25
        stuck = True
        environment.fault = "CLIENT_ERROR - The cluster cannot be deleted while tasks are active."
    for job in list(environment.jobs.values()):  # CE25
        scheduler.kill(region, job, CasualtyCause.ENVIRONMENT_DELETED, environment.name)

    def finish() -> None:
        if stuck:
            health.settle(region, environment)
        else:
            ENVIRONMENTS.finish_deleting(region, environment)

    region.once_settled(finish)


def identity(environment: Environment) -> Doc:
    return {"computeEnvironmentName": environment.name, "computeEnvironmentArn": environment.arn}


def _accepted_resources(region: RegionState, request: Doc, kind: str) -> Doc:
    if kind == "UNMANAGED":  # CE6
        require("computeResources" not in request, "computeResources is not applicable when UNMANAGED.")
        require(request.get("serviceRole"), "serviceRole is required for an UNMANAGED compute environment.")
        return {}
    require(  # ER15
        "computeResources" in request, "computeResources must be provided for a MANAGED compute environment"
    )
    require("unmanagedvCpus" not in request, "unmanagedvCpus is not applicable when MANAGED.")
    given = request["computeResources"]
    resources = given | {"type": one_of(given["type"], "computeResources.type", rules.TYPES)}
    eks = "eksConfiguration" in request
    rules.check_resources(region, resources, eks=eks)
    rules.check_image_is_offered(region, resources)
    return rules.read_back(region, resources, eks=eks)


def _check_eks_quota(region: RegionState, request: Doc) -> None:
    if "eksConfiguration" not in request:
        return
    clusters = [
        one.settings["eksConfiguration"]["eksClusterArn"]
        for one in ENVIRONMENTS.live(region).values()
        if one.is_eks
    ]
    quota = region.switches.max_environments_per_eks_cluster
    if clusters.count(request["eksConfiguration"]["eksClusterArn"]) >= quota:  # QL1
        raise Refusal(f"Maximum number of compute environments per EKS cluster ({quota}) exceeded.")


def _describe(region: RegionState, environment: Environment) -> Doc:
    return present(  # CE30
        **identity(environment),
        ecsClusterArn=environment.cluster_arn,
        tags=environment.tags,
        type=environment.type,
        state=environment.state,
        status=environment.status,
        statusReason=environment.status_reason or None,
        computeResources=with_image_status(region, environment) or None,
        serviceRole=environment.service_role,
        containerOrchestrationType="EKS" if environment.is_eks else "ECS",
        uuid=environment.uuid if environment.cluster_arn else None,  # CE3
        **environment.settings,
    )
