"""How to fix each finding, in each tool's own spelling. `{it}` is the resource that the fix refers to."""

from enum import Enum
from typing import NamedTuple

from batchwright.foreign.planned import PlannedChange, ToolPlan

# Some releases of the AWS provider refuse more, though the API takes 7200 (CE16).
PROVIDER_LONGEST_TIMEOUT_MINUTES = 360


class Spellings(NamedTuple):
    terraform: str
    pulumi: str
    cloudformation: str = ""  # if it is empty, the rule does not arise there


def _everywhere(text: str) -> Spellings:
    return Spellings(text, text, text)


def _in_cloudformation(text: str) -> Spellings:
    return Spellings("", "", text)


_UPDATE_POLICY = Spellings(
    "`update_policy { terminate_jobs_on_update = false, job_execution_timeout_minutes = N }`",
    "`updatePolicy: {terminateJobsOnUpdate: false, jobExecutionTimeoutMinutes: N}`",
    "`UpdatePolicy: {TerminateJobsOnUpdate: false, JobExecutionTimeoutMinutes: N}` (CDK: `updateTimeout`)",
)
_RETAIN = "`DeletionPolicy: Retain` and `UpdateReplacePolicy: Retain` (CDK: `RemovalPolicy.RETAIN`)"


class Remedy(Enum):
    KEEP_REVISIONS = Spellings(
        "Set `deregister_on_new_revision = false` on it, or use `batchwright_job_definition`, "
        "which deregisters a revision only once nothing needs it.",
        "Set `deregisterOnNewRevision: false` on it, or use `batchwright.pulumi.JobDefinition`, "
        "which deregisters a revision only once nothing needs it.",
        "Deploy `ResourceRetentionPolicy: {SkipDeregisterOnUpdate: true}` on it first (CDK: "
        "`skipDeregisterOnUpdate: true`). `batchwright sweep` then retires the unused revisions.",
    )
    FORGET_DEFINITION = Spellings(
        "Repoint its users and let their work end first. To leave the revisions active, drop it with a "
        "`removed` block that has `lifecycle { destroy = false }`.",
        "Repoint its users and let their work end first. To leave the revisions active, deploy it with "
        "`retainOnDelete: true` before removing it.",
        "Repoint its users and let their work end first. To leave the revisions active, deploy it with "
        f"{_RETAIN} before removing or renaming it.",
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
        "Refer to `!Ref {it}` (CDK: `jobDefinitionArn`) in place of a fixed revision, or to its name alone "
        "(`jobDefinitionName`), which means the newest. From another stack, use the name.",
    )
    USE_ARN_PREFIX = Spellings(
        "The provider registers a revision for this change without planning a new `arn`. Refer to "
        "`{it}.arn_prefix`, or make the change together with one to the container.",
        "The provider registers a revision for this change without previewing a new `arn`. Refer to the "
        "`arnPrefix` of {it}, or make the change together with one to the container.",
    )
    DROP_REFERENCE = _everywhere("Point it at another job definition, or keep {it}.")
    REMOVE_BLOCK = Spellings(
        "Remove the block or give it a value. Give a `dynamic` block an empty `for_each` when it has none.",
        "Leave the property out, or give it a value.",
    )
    MOVE = Spellings(
        "If this is a rename, add a `moved` block from this address to `{it}`. Otherwise use another name.",
        "If this is a rename, give {it} the old name in `aliases`. Otherwise use another AWS name.",
        "If this is a rename, give {it} its old logical id back (CDK: `overrideLogicalId`). "
        "Otherwise give it another AWS name.",
    )
    DELETE_DEFINITION_FIRST = Spellings(
        "Remove `create_before_destroy` from it and from what depends on it, or untaint it.",
        "Set `deleteBeforeReplace: true` on it.",
        "Give it another `JobDefinitionName`, or leave the name out.",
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
        "Set `Version: !GetAtt {it}.LatestVersionNumber` in its `LaunchTemplate` (CDK: `addPropertyOverride` "
        "with `latestVersionNumber`). For running jobs, first deploy `ReplaceComputeEnvironment: false` and "
        f"{_UPDATE_POLICY.cloudformation}.",
    )
    NUMBER_VERSION = Spellings(
        "Set `version` in its `launch_template` block to the template's `latest_version`.",
        "Set `launchTemplate.version` to the template's `latestVersion`, as a string.",
        "Set `Version` in its `LaunchTemplate` to the template's `LatestVersionNumber` "
        "(CDK: `addPropertyOverride` with `latestVersionNumber`).",
    )
    KEEP_TEMPLATE = _everywhere("Move the environment to another launch template first, or keep {it}.")
    REPLACE_SAFELY = Spellings(
        "Use `batchwright_compute_environment`, which moves the queues and waits for jobs. Or add a second "
        "environment under a new name, move the queues to it, and remove this one in a later apply.",
        "Use `batchwright.pulumi.ComputeEnvironment`, which moves the queues and waits for jobs. Or add a "
        "second environment under a new name, move the queues to it, and remove this one in a later update.",
        "Add a second environment under a new logical id and name, move the queues to it, and remove this "
        "one in a later deploy, once its jobs have ended.",
    )
    DETACH_FIRST = Spellings(
        "Take it out of each queue's `compute_environment_order` in one apply, and remove it in a later "
        "one, once its jobs have ended.",
        "Take it out of each queue's `computeEnvironmentOrders` in one update, and remove it in a later "
        "one, once its jobs have ended.",
        "Take it out of each queue's `ComputeEnvironmentOrder` (CDK: `computeEnvironments`) in one deploy, "
        "and remove it in a later one, once its jobs have ended.",
    )
    DRAIN_ENVIRONMENT = Spellings(
        'Give its queues another environment, apply `state = "DISABLED"` and wait for its jobs to end. '
        "Or use `batchwright_compute_environment`, which does that.",
        'Give its queues another environment, deploy `state: "DISABLED"` and wait for its jobs to end. '
        "Or use `batchwright.pulumi.ComputeEnvironment`, which does that.",
        f"Deploy it with {_RETAIN} first, and delete it once its jobs have ended. To avoid a replacement, "
        "keep its logical id, its name and its tags, and set `ReplaceComputeEnvironment: false`.",
    )
    LENGTHEN_TIMEOUT = Spellings(
        f"Set {_UPDATE_POLICY.terraform}, with N above your longest job's minutes, or use "
        "`batchwright_compute_environment`, which waits for jobs.",
        f"Set {_UPDATE_POLICY.pulumi}, with N above your longest job's minutes, or use "
        "`batchwright.pulumi.ComputeEnvironment`, which waits for jobs.",
        f"Set {_UPDATE_POLICY.cloudformation}, with N above your longest job's minutes.",
    )
    DRAIN_QUEUE = Spellings(
        'Repoint what submits to it, apply `state = "DISABLED"`, and remove it once its jobs have ended.',
        'Repoint what submits to it, deploy `state: "DISABLED"`, and remove it once its jobs have ended.',
        f"Deploy it with {_RETAIN} first, and delete it once its jobs have ended. "
        "For a rename in CDK, `overrideLogicalId` keeps the queue.",
    )
    NEW_QUEUE = _everywhere(
        "Add a queue under a new name, move the callers to it, and remove this one once its jobs have ended."
    )
    KEEP_POLICY = _everywhere("Keep it until that work has ended, and take it away in a later deploy.")
    DRAIN_MACHINE = Spellings(
        "Stop starting it, and remove or rename it once it has been idle for a week. To leave it in AWS, "
        "drop it with a `removed` block that has `lifecycle { destroy = false }`.",
        "Stop starting it, and remove or rename it once it has been idle for a week. To leave it in AWS, "
        "deploy it with `retainOnDelete: true` first.",
        f"Deploy it with {_RETAIN} first, and delete it once it has been idle for a week.",
    )
    KEEP_DEPENDENCY = Spellings(
        "Add its successor beside it, and remove it in a later apply, once the work has ended. With "
        "`create_before_destroy` on it, `batchwright_compute_environment` holds its deletion back.",
        "Add its successor beside it, and remove it in a later update, once the work has ended. "
        "`batchwright.pulumi.ComputeEnvironment` holds its deletion back until then.",
        f"Deploy it with {_RETAIN} first, and delete it once the work has ended.",
    )
    OMIT_DESIRED = Spellings(
        "Remove `desired_vcpus`, or add `compute_resources[0].desired_vcpus` to `ignore_changes`.",
        "Remove `desiredVcpus`, or add `computeResources.desiredVcpus` to `ignoreChanges`.",
    )
    MOVE_QUEUE = Spellings(
        "Make it a `batchwright_job_queue`, which keeps the old environment until its jobs end.",
        "Make it a `batchwright.pulumi.JobQueue`, which keeps the old environment until its jobs end.",
    )
    KEEP_REVISIONS_FIRST = _in_cloudformation(
        "Deploy `SkipDeregisterOnUpdate` by itself, while nothing runs, before any other change to it."
    )
    RENAME = _in_cloudformation("Give it a new name with this change, or none, and check again.")
    EXPORT_NAME = _in_cloudformation(
        "Export the definition's name in a new output, and move the importers to that before changing it. "
        "In CDK, write its present name in the other stack, and keep the export with `exportValue` meanwhile."
    )
    SWITCH_ALONE = _in_cloudformation("Deploy `ReplaceComputeEnvironment` by itself first.")
    ASK_CHANGE_SET = _in_cloudformation("Create a change set, and check that with --change-set.")

    def spelled(self, plan: ToolPlan, it: PlannedChange | None = None) -> str:
        text: str = getattr(self.value, plan.tool)
        return text.replace("{it}", it.expression) if it else text
