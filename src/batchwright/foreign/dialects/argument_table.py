"""The one table of argument names: those of `aws_batch_*` 6.46 and of `pulumi_aws.batch` 7.

Both providers derive their schemas from `ARGUMENTS`. `arguments.py` translates by it.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from batchwright.foreign.dialects.spelling import camel, snake
from batchwright.model.values import Kind

Type = Literal["string", "integer", "float", "boolean", "json", "block"]
Nesting = Literal["one", "list", "set", "map"]


@dataclass(frozen=True)
class Argument:
    """An argument, or an exported attribute.

    `type` is that of one item, and `json` is a JSON document in a string. A `block` whose nesting is `one`
    is an object in Pulumi, and in Terraform a list of at most one (but `timeouts` is an object in both).
    """

    terraform: str
    pulumi: str
    api: str | None  # its field in the create request; None if it is never sent
    type: Type = "string"
    nesting: Nesting = "one"
    members: tuple["Argument", ...] = ()
    required: bool = False
    computed: bool = False  # the provider may fill it in where the user is silent
    attribute: str | None = None  # its key in the engine's `State.attributes`
    output: bool = False  # only the provider sets it
    most: int = 0  # items; 0 is no limit
    zero_is_unset: bool = False

    def pulumi_type(self, owner: str) -> str:
        """Of a block of the type `owner`, as pulumi-aws names it: a list's items are in the singular."""
        name = owner + self.pulumi[0].upper() + self.pulumi[1:]
        return name if self.nesting == "one" else name.removesuffix("s")

    @property
    def python(self) -> str:
        """As Pulumi's Python SDK spells it."""
        return snake(self.pulumi)


def _value(name: str, type: Type = "string", nesting: Nesting = "one", **rest: Any) -> Argument:
    """Pulumi names a list or a set in the plural."""
    pulumi = camel(name).removesuffix("s") + "s" if nesting in ("list", "set") else camel(name)
    return Argument(name, pulumi, rest.pop("api", camel(name)), type, nesting, **rest)


def _count(name: str, **rest: Any) -> Argument:
    """The AWS provider stores 0 for it when it is unset, and never sends 0."""
    return _value(name, "integer", zero_is_unset=True, **rest)


def _block(name: str, *members: Argument, nesting: Nesting = "one", **rest: Any) -> Argument:
    return _value(name, "block", nesting, members=members, **rest)


def _output(name: str, type: Type = "string") -> Argument:
    return _value(name, type, api=None, computed=True, output=True, attribute=camel(name))


_NAME = _value("name", api=None, required=True)
_COMMON = (
    _output("arn"),
    _value("region", api=None, computed=True),
    _value("tags", "string", "map", api=None),
    _value("tags_all", "string", "map", api=None, computed=True, output=True),
)
TIMEOUTS = _block("timeouts", *(_value(name, api=None) for name in ("create", "update", "delete")), api=None)

_CONTAINER = (
    _value("name"),
    _value("image", required=True),
    _value("image_pull_policy"),
    _value("command", "string", "list"),
    _value("args", "string", "list"),
    _block("env", _value("name", required=True), _value("value", required=True), nesting="set"),
    _block("resources", _value("limits", "string", "map"), _value("requests", "string", "map")),
    _block(
        "security_context",
        _value("allow_privilege_escalation", "boolean"),
        _value("privileged", "boolean"),
        _value("read_only_root_file_system", "boolean", api="readOnlyRootFilesystem"),
        _value("run_as_group", "integer"),
        _value("run_as_non_root", "boolean"),
        _value("run_as_user", "integer"),
    ),
    _block(
        "volume_mounts",
        _value("mount_path", required=True),
        _value("name", required=True),
        _value("read_only", "boolean"),
        nesting="list",
    ),
)
_POD = _block(
    "pod_properties",
    _value("dns_policy"),
    _value("host_network", "boolean"),
    _value("service_account_name"),
    _value("share_process_namespace", "boolean"),
    _block("containers", *_CONTAINER, nesting="list", required=True, most=10),
    _block("init_containers", *_CONTAINER, nesting="list", most=10),
    _block("image_pull_secret", _value("name", required=True), nesting="list", api="imagePullSecrets"),
    _block("metadata", _value("labels", "string", "map")),
    _block(
        "volumes",
        _value("name"),
        _block("empty_dir", _value("medium"), _value("size_limit", required=True)),
        _block("host_path", _value("path", required=True)),
        _block("secret", _value("optional", "boolean"), _value("secret_name", required=True)),
        nesting="list",
    ),
    required=True,
)
_JOB_DEFINITION = (
    _NAME,
    _value("type", required=True),
    _value("container_properties", "json"),
    _value("ecs_properties", "json"),
    _value("node_properties", "json"),
    _block("eks_properties", _POD),
    _value("parameters", "string", "map"),
    _value("platform_capabilities", "string", "set"),
    _value("propagate_tags", "boolean"),
    _count("scheduling_priority"),
    _block(
        "retry_strategy",
        _count("attempts"),
        _block(
            "evaluate_on_exit",
            _value("action", required=True),
            _value("on_exit_code"),
            _value("on_reason"),
            _value("on_status_reason"),
            nesting="list",
            most=5,
        ),
    ),
    _block("timeout", _count("attempt_duration_seconds")),
    _value("deregister_on_new_revision", "boolean", api=None),
    _output("arn_prefix"),
    _output("revision", "integer"),
    *_COMMON,
)

_COMPUTE_RESOURCES = _block(
    "compute_resources",
    _value("type", required=True),
    _value("allocation_strategy"),
    _count("bid_percentage"),
    _count("min_vcpus", api="minvCpus"),
    _value("max_vcpus", "integer", required=True, api="maxvCpus"),
    _value("desired_vcpus", "integer", computed=True, api=None),  # AWS moves it itself (CE18)
    _value("ec2_key_pair"),
    _value("image_id"),
    _value("instance_role"),
    _value("instance_type", "string", "set", api="instanceTypes"),
    _value("placement_group"),
    _value("security_group_ids", "string", "set"),
    _value("spot_iam_fleet_role"),
    _value("subnets", "string", "set", required=True),
    _value("tags", "string", "map"),
    _block(
        "ec2_configuration",
        _value("image_id_override", computed=True),
        _value("image_kubernetes_version"),
        _value("image_type"),
        nesting="list",
        most=2,
    ),
    _block(
        "launch_template",
        _value("launch_template_id"),
        _value("launch_template_name"),
        _value("version", computed=True),
    ),
)
_COMPUTE_ENVIRONMENT = (
    replace(_NAME, required=False, computed=True),
    _value("name_prefix", api=None, computed=True),
    _value("type", required=True),
    _value("state"),
    _value("service_role", computed=True, attribute="serviceRole"),
    _COMPUTE_RESOURCES,
    _block(
        "eks_configuration",
        _value("eks_cluster_arn", required=True),
        _value("kubernetes_namespace", required=True),
    ),
    # The engine updates in place only when idle, and always with the longest job timeout (CE16).
    _block(
        "update_policy",
        _value("job_execution_timeout_minutes", "integer", computed=True, api=None),
        _value("terminate_jobs_on_update", "boolean", computed=True, api=None),
        api=None,
    ),
    # Ours alone.
    _block(
        "canary",
        _value("enabled", "boolean", api=None),
        _value("job_definition", api=None),
        _value("timeout", api=None),
        api=None,
    ),
    TIMEOUTS,
    _output("ecs_cluster_arn"),
    _output("physical_name"),
    _output("status"),
    _output("status_reason"),
    *_COMMON,
)

_JOB_QUEUE = (
    _NAME,
    _value("state", required=True),
    _value("priority", "integer", required=True),
    _value("scheduling_policy_arn"),
    _block(
        "compute_environment_order",
        _value("compute_environment", required=True),
        _value("order", "integer", required=True),
        nesting="list",
    ),
    _block(
        "job_state_time_limit_action",
        _value("action", required=True),
        _value("max_time_seconds", "integer", required=True),
        _value("reason", required=True),
        _value("state", required=True),
        nesting="list",
        api="jobStateTimeLimitActions",
    ),
    TIMEOUTS,
    *_COMMON,
)

_SCHEDULING_POLICY = (
    _NAME,
    _block(
        "fair_share_policy",
        _count("compute_reservation"),
        _count("share_decay_seconds"),
        _block(
            "share_distribution",
            _value("share_identifier", required=True),
            _value("weight_factor", "float", zero_is_unset=True),
            nesting="set",
            most=500,
        ),
        api="fairsharePolicy",
    ),
    *_COMMON,
)

# `id` is not listed: each protocol has its own rules for it.
ARGUMENTS: dict[Kind, tuple[Argument, ...]] = {
    Kind.JOB_DEFINITION: _JOB_DEFINITION,
    Kind.COMPUTE_ENVIRONMENT: _COMPUTE_ENVIRONMENT,
    Kind.JOB_QUEUE: _JOB_QUEUE,
    Kind.SCHEDULING_POLICY: _SCHEDULING_POLICY,
}

# What follows `aws_batch_` or `batchwright_` in a Terraform type, and what ends a Pulumi token.
TERRAFORM_TYPES = {kind: kind.name.lower() for kind in ARGUMENTS}
PULUMI_TYPES = {kind: camel(f"_{name}") for kind, name in TERRAFORM_TYPES.items()}
PULUMI_AWS_TYPES = {
    kind: f"aws:batch/{camel(name)}:{PULUMI_TYPES[kind]}" for kind, name in TERRAFORM_TYPES.items()
}
