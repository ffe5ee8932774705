"""The planned state: the configuration, with what the engine's preview says of the computed attributes.

Terraform plans again during the apply, and a value that was known may not change. So whether an argument
keeps its prior spelling depends on that argument alone, and never on the preview.
"""

import copy
from collections.abc import Sequence
from typing import Any

from batchwright.foreign.dialects.argument_table import ARGUMENTS, Argument
from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.model.values import UNKNOWN, Json, Kind, Unknown, is_known
from batchwright.operations.single.records import Preview, ResourceState
from batchwright.plugins import adapter

GENERATED_PREFIX = "terraform-"

_INERT = {
    "compute_resources": ("desired_vcpus",),
    "update_policy": ("job_execution_timeout_minutes", "terminate_jobs_on_update"),
}
_ANY_CASE = ("action", "allocation_strategy", "state", "type")
_ROLLOUT = ("arn", "physical_name", "ecs_cluster_arn", "status", "status_reason")


def wanted_arguments(kind: Kind, config: Json, prior: Json) -> Json:
    """The configuration, in the prior state's spelling wherever that means the same."""
    wanted = copy.deepcopy(config)
    for argument in ARGUMENTS[kind]:
        if _is_respelled(kind, argument, config[argument.terraform], prior[argument.terraform]):
            wanted[argument.terraform] = prior[argument.terraform]
    _keep_letter_case(ARGUMENTS[kind], wanted, prior)
    if kind is not Kind.COMPUTE_ENVIRONMENT:
        return wanted
    for block, names in _INERT.items():
        new, old = _only(wanted[block]), _only(prior[block])
        new.update(
            (name, old[name]) for name in names if old.get(name) is not None and is_known(new.get(name))
        )
    if _ignores_all_changes(config, prior):
        wanted["service_role"] = prior["service_role"]
        _template(wanted)["version"] = _template(prior).get("version")
        for new, old in zip(_images(wanted), _images(prior), strict=False):
            new["image_id_override"] = old["image_id_override"]
    wanted.update((name, prior[name]) for name in ("name", "name_prefix") if config[name] is None)
    return wanted


def renaming_argument(config: Json, prior: Json) -> str | None:
    """The argument that asks for another name, which makes it another resource."""
    if config["name"]:
        return "name" if config["name"] != prior["name"] else None
    prefix = config.get("name_prefix") or ""
    return "name_prefix" if isinstance(prefix, Unknown) or not prior["name"].startswith(prefix) else None


def planned_creation(kind: Kind, wanted: Json) -> Json:
    planned = copy.deepcopy(wanted)
    planned.update((argument.terraform, UNKNOWN) for argument in _left_to_aws(kind, wanted))
    planned["name"] = UNKNOWN if wanted["name"] is None else wanted["name"]
    planned["id"] = identifier(kind, planned)
    if _template(planned).get("version", "") is None:
        _template(planned)["version"] = UNKNOWN
    return planned


def planned_update(kind: Kind, wanted: Json, prior: Json, preview: Preview | None) -> Json:
    """`preview` is None when AWS cannot be asked yet."""
    if preview is None or preview.state is None:
        return {**planned_creation(kind, wanted), "id": prior["id"]}
    planned, held = copy.deepcopy(wanted), adapter.outputs_of(TERRAFORM, preview.state)
    planned["id"] = prior["id"]
    for argument in _left_to_aws(kind, wanted):
        name = argument.terraform
        moves_by_itself = name in ("status", "status_reason")
        planned[name] = prior[name] if moves_by_itself else held[name]
        if argument.attribute in preview.unknown:
            planned[name] = UNKNOWN
    if kind is Kind.COMPUTE_ENVIRONMENT:
        _plan_environment(planned, wanted, prior, preview, preview.state)
    if preview.action and planned == prior:  # work that no argument shows, such as a new retention
        planned["tags_all"] = UNKNOWN
    return planned


def filled(kind: Kind, planned: Json, state: ResourceState) -> Json:
    """The planned state, with what AWS holds in place of each unknown."""
    result = copy.deepcopy(planned)
    held = {**adapter.outputs_of(TERRAFORM, state), "name": state.name}
    result.update((name, value) for name, value in held.items() if not is_known(planned[name]))
    result["id"] = planned["id"] if is_known(planned["id"]) else identifier(kind, result)
    if isinstance(_template(result).get("version"), Unknown):
        _template(result)["version"] = _held_version(state)
    return result


def identifier(kind: Kind, values: Json) -> Any:
    """As in the AWS provider, except that a job definition's does not name a revision."""
    return values["name" if kind in (Kind.JOB_DEFINITION, Kind.COMPUTE_ENVIRONMENT) else "arn"]


def _left_to_aws(kind: Kind, wanted: Json) -> list[Argument]:
    """The outputs, and `service_role` where the configuration gives none."""
    return [one for one in ARGUMENTS[kind] if one.attribute and (one.output or wanted[one.terraform] is None)]


def _plan_environment(
    planned: Json, wanted: Json, prior: Json, preview: Preview, state: ResourceState
) -> None:
    template, version = _template(planned), _template(wanted).get("version")
    if template and version is None and _template(prior).get("version") is not None:
        template["version"] = _held_version(state)
    if preview.action or planned != prior:
        planned.update(status=UNKNOWN, status_reason=UNKNOWN)
    # The same apply may give the template a new version, which the second plan then has to roll out.
    floats = bool(template) and not str(version).isdecimal()
    if "arn" in preview.unknown or (floats and planned != prior):
        planned.update(dict.fromkeys(_ROLLOUT, UNKNOWN))
        if wanted["service_role"] is None:
            planned["service_role"] = UNKNOWN
        if template and version is None:
            template["version"] = UNKNOWN


def _is_respelled(kind: Kind, argument: Argument, new: Any, old: Any) -> bool:
    if not argument.api or argument.type == "block" or new is None or old is None or new == old:
        return False
    held, given = (TERRAFORM.read(kind, {argument.terraform: value}).request for value in (old, new))
    return adapter.same_meaning(kind, held, given)


def _keep_letter_case(table: Sequence[Argument], wanted: Json, prior: Json) -> None:
    """The AWS provider stores `retry` for RETRY. Inside a block, too, a plan may keep the prior value."""
    for argument in table:
        name = argument.terraform
        new, old = wanted.get(name), prior.get(name)
        if name in _ANY_CASE and isinstance(new, str) and isinstance(old, str) and new.lower() == old.lower():
            wanted[name] = old
        elif argument.type == "block" and argument.nesting != "set" and isinstance(new, list):
            for block, before in zip(new, old or (), strict=False):
                if isinstance(block, dict):
                    _keep_letter_case(argument.members, block, before)


def _ignores_all_changes(config: Json, prior: Json) -> bool:
    """For `ignore_changes = all`, Terraform sends the prior state with every computed attribute null."""
    is_anonymous = config["name"] is None and config["name_prefix"] is None
    return is_anonymous and not prior["name"].startswith(GENERATED_PREFIX)


def _held_version(state: ResourceState) -> Any:
    return _template(TERRAFORM.write(state.kind, state.request)).get("version")


def _only(blocks: Any) -> Json:
    """The block itself, to be changed in place; a dummy if it is absent or unknown."""
    return blocks[0] if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) else {}


def _template(values: Json) -> Json:
    return _only(_only(values.get("compute_resources")).get("launch_template"))


def _images(values: Json) -> list[Json]:
    return list(_only(values["compute_resources"]).get("ec2_configuration", ()))
