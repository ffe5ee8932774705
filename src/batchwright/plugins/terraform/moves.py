"""Taking over the state of an `aws_batch_*` resource, which needs no call to AWS."""

from collections.abc import Sequence
from typing import Any

from batchwright.foreign.dialects.argument_table import TERRAFORM_TYPES, Argument
from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json, Kind
from batchwright.plugins.terraform.schema import TABLES
from batchwright.plugins.terraform.values import conformed

# What the AWS provider stores where the configuration is silent, besides "", 0, false, [] and {}.
_DEFAULTS = {"state": "ENABLED", "deregister_on_new_revision": True, "host_network": True}
_DEFAULT_IMAGE_TYPES = ("ECS_AL2", "ECS_AL2023", "EKS_AL2", "EKS_AL2023")


def is_ours_already(provider: str) -> bool:
    """An upgraded module's chain of moves leads our own state through an `aws_batch_*` address."""
    return provider.rpartition("/")[2] == "batchwright"


def moved_state(kind: Kind, provider: str, source_type: str, source: Json) -> Json:
    """The configuration is not at hand. Where it spells out a default, the plan updates the state alone."""
    expected = f"aws_batch_{TERRAFORM_TYPES[kind]}"
    # OpenTofu sends only the last part of the provider's address.
    if provider.rpartition("/")[2] != "aws" or source_type != expected:
        cause = f"Only an {expected} can be moved to this resource, and this is {source_type}"
        raise BatchwrightError(cause, "Correct the moved block.")
    state = _without_unset(TABLES[kind], conformed(TABLES[kind], TERRAFORM.canonical(kind, source)))
    state["region"] = state["region"] or state["arn"].split(":")[3]  # version 5 has no such attribute
    if kind is Kind.JOB_DEFINITION:
        state["id"] = state["name"]
    if kind is Kind.COMPUTE_ENVIRONMENT:
        state["physical_name"] = state["name"]
        for resources in filter(_has_the_image_that_aws_chose, state["compute_resources"]):
            resources["ec2_configuration"] = []
    return state


def with_stored_zeros(wanted: Any, held: Any) -> Any:
    """In EKS blocks the AWS provider sends false and 0 for what is unset. Dropping them would be a change."""
    if isinstance(wanted, list) and isinstance(held, list):
        return [*map(with_stored_zeros, wanted, held), *wanted[len(held) :]]
    if isinstance(held, dict) and isinstance(wanted, dict | None):
        given = wanted or {}
        merged = {key: with_stored_zeros(given.get(key), held.get(key)) for key in {**held, **given}}
        return {key: value for key, value in merged.items() if value is not None} or wanted
    return held if wanted is None and held == 0 else wanted


def _has_the_image_that_aws_chose(resources: Json) -> bool:
    """The AWS provider stores that block though the configuration has none (CE31), and a plan may not."""
    match resources["ec2_configuration"]:
        case [{"image_type": image_type, "image_id_override": image, "image_kubernetes_version": None}]:
            return image_type in _DEFAULT_IMAGE_TYPES and image in (None, resources["image_id"])
    return False


def _without_unset(table: Sequence[Argument], values: Json) -> Json:
    result = dict(values)
    for argument in table:
        name, value = argument.terraform, values[argument.terraform]
        if argument.type == "block" and isinstance(value, list):
            result[name] = [_without_unset(argument.members, item) for item in value]
        elif not (argument.required or argument.output or _is_usually_written(name, values)):
            is_unset = value in ("", _DEFAULTS[name]) if name in _DEFAULTS else not value
            result[name] = None if is_unset else value
    return result


def _is_usually_written(name: str, block: Json) -> bool:
    if name == "min_vcpus":
        return str(block["type"]).upper() in ("EC2", "SPOT")
    return name in ("desired_vcpus", "terminate_jobs_on_update")  # a plan keeps these as they are
