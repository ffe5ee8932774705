"""The four resource classes. Nested blocks are `...Args` objects, or dicts in snake_case or camelCase."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from pulumi import Input, Output, ResourceOptions

from batchwright.model.values import Kind
from batchwright.pulumi._base import BatchResource, as_in_pulumi_aws

Block: TypeAlias = Input[Mapping[str, Any]]
Blocks: TypeAlias = Input[Sequence[Block]]
Document: TypeAlias = Input[str] | Block
Texts: TypeAlias = Input[Mapping[str, Input[str]]]


class JobDefinition(BatchResource):
    """A job definition's name and all its revisions. `arn` and `revision` are the current one's."""

    _kind = Kind.JOB_DEFINITION

    arn_prefix: Output[str]
    revision: Output[int]
    type: Output[str]
    container_properties: Output[str | None]
    deregister_on_new_revision: Output[bool | None]
    ecs_properties: Output[str | None]
    eks_properties: Output[Mapping[str, Any] | None]
    node_properties: Output[str | None]
    parameters: Output[Mapping[str, str] | None]
    platform_capabilities: Output[Sequence[str] | None]
    propagate_tags: Output[bool | None]
    retry_strategy: Output[Mapping[str, Any] | None]
    scheduling_priority: Output[int | None]
    timeout: Output[Mapping[str, Any] | None]

    @as_in_pulumi_aws
    def __init__(
        self,
        resource_name: str,
        opts: ResourceOptions | None = None,
        *,
        type: Input[str],
        container_properties: Document | None = None,
        deregister_on_new_revision: Input[bool] | None = None,
        ecs_properties: Document | None = None,
        eks_properties: Block | None = None,
        name: Input[str] | None = None,
        node_properties: Document | None = None,
        parameters: Texts | None = None,
        platform_capabilities: Input[Sequence[Input[str]]] | None = None,
        propagate_tags: Input[bool] | None = None,
        region: Input[str] | None = None,
        retry_strategy: Block | None = None,
        scheduling_priority: Input[int] | None = None,
        tags: Texts | None = None,
        timeout: Block | None = None,
    ) -> None:
        self._register(resource_name, opts, locals())


class ComputeEnvironment(BatchResource):
    """A compute environment. When it has to be replaced, `name` and `id` stay and `arn` changes."""

    _kind = Kind.COMPUTE_ENVIRONMENT

    ecs_cluster_arn: Output[str]
    physical_name: Output[str]
    status: Output[str]
    status_reason: Output[str]
    type: Output[str]
    canary: Output[Mapping[str, Any] | None]
    compute_resources: Output[Mapping[str, Any] | None]
    eks_configuration: Output[Mapping[str, Any] | None]
    name_prefix: Output[str | None]
    service_role: Output[str | None]
    state: Output[str | None]
    timeouts: Output[Mapping[str, Any] | None]
    update_policy: Output[Mapping[str, Any] | None]

    @as_in_pulumi_aws
    def __init__(
        self,
        resource_name: str,
        opts: ResourceOptions | None = None,
        *,
        type: Input[str],
        canary: Block | None = None,
        compute_resources: Block | None = None,
        eks_configuration: Block | None = None,
        name: Input[str] | None = None,
        name_prefix: Input[str] | None = None,
        region: Input[str] | None = None,
        service_role: Input[str] | None = None,
        state: Input[str] | None = None,
        tags: Texts | None = None,
        timeouts: Block | None = None,
        update_policy: Block | None = None,
    ) -> None:
        self._register(resource_name, opts, locals())

    @property
    def compute_environment_name(self) -> Output[str]:
        return self.name

    @property
    def compute_environment_name_prefix(self) -> Output[str | None]:
        return self.name_prefix


class JobQueue(BatchResource):
    """A job queue."""

    _kind = Kind.JOB_QUEUE

    priority: Output[int]
    state: Output[str]
    compute_environment_orders: Output[Sequence[Mapping[str, Any]] | None]
    job_state_time_limit_actions: Output[Sequence[Mapping[str, Any]] | None]
    scheduling_policy_arn: Output[str | None]
    timeouts: Output[Mapping[str, Any] | None]

    @as_in_pulumi_aws
    def __init__(
        self,
        resource_name: str,
        opts: ResourceOptions | None = None,
        *,
        priority: Input[int],
        state: Input[str],
        compute_environment_orders: Blocks | None = None,
        job_state_time_limit_actions: Blocks | None = None,
        name: Input[str] | None = None,
        region: Input[str] | None = None,
        scheduling_policy_arn: Input[str] | None = None,
        tags: Texts | None = None,
        timeouts: Block | None = None,
    ) -> None:
        self._register(resource_name, opts, locals())

    @property
    def compute_environments(self) -> Output[Sequence[str]]:
        def in_order(entries: Sequence[Mapping[str, Any]] | None) -> Sequence[str]:
            return [one["compute_environment"] for one in sorted(entries or (), key=itemgetter("order"))]

        return self.compute_environment_orders.apply(in_order)


class SchedulingPolicy(BatchResource):
    """A fair-share scheduling policy."""

    _kind = Kind.SCHEDULING_POLICY

    fair_share_policy: Output[Mapping[str, Any] | None]

    @as_in_pulumi_aws
    def __init__(
        self,
        resource_name: str,
        opts: ResourceOptions | None = None,
        *,
        fair_share_policy: Block | None = None,
        name: Input[str] | None = None,
        region: Input[str] | None = None,
        tags: Texts | None = None,
    ) -> None:
        self._register(resource_name, opts, locals())
