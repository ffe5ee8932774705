"""How to fix each finding, in each tool's own spelling. `{it}` is the resource that the fix refers to."""

from enum import Enum
from typing import NamedTuple

from batchwright.check.planned import PlannedChange, Tool, ToolPlan

# Some releases of the AWS provider refuse more, though the API takes 7200 (CE16).
PROVIDER_LONGEST_TIMEOUT_MINUTES = 360


class Spellings(NamedTuple):
    terraform: str
    pulumi: str


def _both(text: str) -> Spellings:
    return Spellings(text, text)


_UPDATE_POLICY = Spellings(
    "`update_policy { terminate_jobs_on_update = false, job_execution_timeout_minutes = N }`",
    "`updatePolicy: {terminateJobsOnUpdate: false, jobExecutionTimeoutMinutes: N}`",
)


class Remedy(Enum):
    KEEP_REVISIONS = Spellings(
        "Set `deregister_on_new_revision = false` on it, or use `batchwright_job_definition`, "
        "which deregisters a revision only once nothing needs it.",
        "Set `deregisterOnNewRevision: false` on it, or use `batchwright.pulumi.JobDefinition`, "
        "which deregisters a revision only once nothing needs it.",
    )
    FORGET_DEFINITION = Spellings(
        "Repoint its users and let their work end first. To leave the revisions active, drop it with a "
        "`removed` block that has `lifecycle { destroy = false }`.",
        "Repoint its users and let their work end first. To leave the revisions active, deploy it with "
        "`retainOnDelete: true` before removing it.",
    )
    USE_ARN = Spellings(
        "Refer to `{it}.arn`, not `.id`, which keeps the old revision in a plan. "
        "`.arn_prefix` always means the newest revision.",
        "Refer to the `arn` of {it}, not its `id`, which keeps the first revision for ever. "
        "`arnPrefix` always means the newest revision.",
    )
    FOLLOW_DEFINITION = Spellings(
        "Refer to `{it}.arn` or `.arn_prefix` in place of `.id`, a data source or a fixed revision, "
        "and keep that argument out of `ignore_changes`.",
        "Refer to the `arn` or `arnPrefix` of {it} in place of its `id`, a look-up or a fixed revision, "
        "and keep that property out of `ignoreChanges`.",
    )
    USE_ARN_PREFIX = Spellings(
        "The provider registers a revision for this change without planning a new `arn`. Refer to "
        "`{it}.arn_prefix`, or make the change together with one to the container.",
        "The provider registers a revision for this change without previewing a new `arn`. Refer to the "
        "`arnPrefix` of {it}, or make the change together with one to the container.",
    )
    DROP_REFERENCE = _both("Point it at another job definition, or keep {it}.")
    REMOVE_BLOCK = Spellings(
        "Remove the block or give it a value. Give a `dynamic` block an empty `for_each` when it has none.",
        "Leave the property out, or give it a value.",
    )
    MOVE = Spellings(
        "If this is a rename, add a `moved` block from this address to `{it}`. Otherwise use another name.",
        "If this is a rename, give {it} the old name in `aliases`. Otherwise use another AWS name.",
    )
    DELETE_DEFINITION_FIRST = Spellings(
        "Remove `create_before_destroy` from it and from what depends on it, or untaint it.",
        "Set `deleteBeforeReplace: true` on it.",
    )
    REGISTER_AGAIN = Spellings(
        "Apply while nothing submits it, then apply again at once, which registers it anew.",
        "Update while nothing submits it, then run `pulumi up --refresh` at once, which registers it anew.",
    )
    FOLLOW_TEMPLATE = Spellings(
        "Set `version = {it}.latest_version` in the environment's `launch_template` block, and "
        f"{_UPDATE_POLICY.terraform} to let running jobs finish.",
        "Set `launchTemplate.version` to the `latestVersion` of {it}, as a string, and "
        f"{_UPDATE_POLICY.pulumi} to let running jobs finish.",
    )
    NUMBER_VERSION = Spellings(
        "Set `version` in its `launch_template` block to the template's `latest_version`.",
        "Set `launchTemplate.version` to the template's `latestVersion`, as a string.",
    )
    KEEP_TEMPLATE = _both("Move the environment to another launch template first, or keep {it}.")
    REPLACE_SAFELY = Spellings(
        "Use `batchwright_compute_environment`, which moves the queues and waits for jobs. Or add a second "
        "environment under a new name, move the queues to it, and remove this one in a later apply.",
        "Use `batchwright.pulumi.ComputeEnvironment`, which moves the queues and waits for jobs. Or add a "
        "second environment under a new name, move the queues to it, and remove this one in a later update.",
    )
    DETACH_FIRST = Spellings(
        "Take it out of each queue's `compute_environment_order` in one apply, and remove it in a later "
        "one, once its jobs have ended.",
        "Take it out of each queue's `computeEnvironmentOrders` in one update, and remove it in a later "
        "one, once its jobs have ended.",
    )
    DRAIN_ENVIRONMENT = Spellings(
        'Give its queues another environment, apply `state = "DISABLED"` and wait for its jobs to end. '
        "Or use `batchwright_compute_environment`, which does that.",
        'Give its queues another environment, deploy `state: "DISABLED"` and wait for its jobs to end. '
        "Or use `batchwright.pulumi.ComputeEnvironment`, which does that.",
    )
    LENGTHEN_TIMEOUT = Spellings(
        f"Set {_UPDATE_POLICY.terraform}, with N above your longest job's minutes, or use "
        "`batchwright_compute_environment`, which waits for jobs.",
        f"Set {_UPDATE_POLICY.pulumi}, with N above your longest job's minutes, or use "
        "`batchwright.pulumi.ComputeEnvironment`, which waits for jobs.",
    )
    DRAIN_QUEUE = Spellings(
        'Repoint what submits to it, apply `state = "DISABLED"`, and remove it once its jobs have ended.',
        'Repoint what submits to it, deploy `state: "DISABLED"`, and remove it once its jobs have ended.',
    )
    DRAIN_MACHINE = Spellings(
        "Stop starting it, and remove or rename it once its executions have ended. To leave it in AWS, "
        "drop it with a `removed` block that has `lifecycle { destroy = false }`.",
        "Stop starting it, and remove or rename it once its executions have ended. To leave it in AWS, "
        "deploy it with `retainOnDelete: true` first.",
    )
    KEEP_DEPENDENCY = Spellings(
        "Add its successor beside it, and remove it in a later apply, once the work has ended. With "
        "`create_before_destroy` on it, `batchwright_compute_environment` holds its deletion back.",
        "Add its successor beside it, and remove it in a later update, once the work has ended. "
        "`batchwright.pulumi.ComputeEnvironment` holds its deletion back until then.",
    )
    OMIT_DESIRED = Spellings(
        "Remove `desired_vcpus`, or add `compute_resources[0].desired_vcpus` to `ignore_changes`.",
        "Remove `desiredVcpus`, or add `computeResources.desiredVcpus` to `ignoreChanges`.",
    )
    MOVE_QUEUE = Spellings(
        "Make it a `batchwright_job_queue`, which keeps the old environment until its jobs end.",
        "Make it a `batchwright.pulumi.JobQueue`, which keeps the old environment until its jobs end.",
    )

    def spelled(self, plan: ToolPlan, it: PlannedChange | None = None) -> str:
        text: str = self.value.terraform if plan.tool is Tool.TERRAFORM else self.value.pulumi
        return text.replace("{it}", it.expression) if it else text
