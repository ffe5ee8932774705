"""Tells a plan or a preview from the files that people mistake for one."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from batchwright.foreign.planned import ToolPlan
from batchwright.foreign.pulumi import preview as pulumi
from batchwright.foreign.terraform import plan as terraform
from batchwright.model.problems import BatchwrightError
from batchwright.parsing.marked import load_json
from batchwright.parsing.text import (
    LARGEST_FILE,
    ZipArchiveError,
    decode,
    read_text,
    read_up_to,
    within_memory,
)

_EITHER = (
    "Give the output of `terraform show -json PLAN`, where PLAN is from `terraform plan -out=PLAN`, "
    f"or of `{pulumi.COMMAND}`."
)
_TERRAFORM = "Run `terraform plan -out=tfplan`, then check the output of `terraform show -json tfplan`."
_PULUMI = f"Check the output of `{pulumi.COMMAND}`."
_DOCUMENT_START = re.compile(r'(?:^|(?<=\}))\{\s*"(?:format_version|config|steps)"', re.MULTILINE)
_TEMPLATE = re.compile(
    r"""(?:^'?|")(Resources|AWSTemplateFormatVersion|TemplateBody)["']? *:""", re.MULTILINE
)
_WRAPPED = (
    "other lines come before the JSON, such as those that a CI wrapper prints",
    "Save the command's own output alone. With setup-terraform, set `terraform_wrapper: false`.",
)
_FOR_PEOPLE = re.compile(
    r"(?:Terraform|OpenTofu) (?:will perform|used the selected)|No changes\.|Refreshing state"
)


class Template(NamedTuple):
    """The file is CloudFormation's, which needs another to be compared with."""

    text: str


class SavedChangeSet(NamedTuple):
    """The output of `aws cloudformation describe-change-set`, which lacks the templates."""

    id: str


def read_plan(source: Path | BinaryIO) -> ToolPlan | Template | SavedChangeSet:
    place = str(source) if isinstance(source, Path) else "standard input"
    return within_memory(lambda: _read(source, place), place)


def _read(source: Path | BinaryIO, place: str) -> ToolPlan | Template | SavedChangeSet:
    try:
        text = (
            read_text(source) if isinstance(source, Path) else decode(read_up_to(source, LARGEST_FILE), place)
        )
    except OSError as error:
        raise BatchwrightError(f"it cannot be read: {error.strerror}", _EITHER, place) from None
    except ZipArchiveError:
        cause, remedy = "this is a binary plan file", "Check the output of `terraform show -json` on it."
        raise BatchwrightError(cause, remedy, place) from None
    try:
        document = load_json(text, place, _EITHER)
    except BatchwrightError:
        if mistake := _mistaken_text(text):
            raise BatchwrightError(*mistake, place) from None
        if _TEMPLATE.search(text) and not _DOCUMENT_START.search(text):
            return Template(text)  # it is YAML, or broken JSON whose fault the template's parser will name
        raise
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"Resources", "TemplateBody", "AWSTemplateFormatVersion"}:
        return Template(text)
    if "ChangeSetId" in keys:
        return SavedChangeSet(str(document["ChangeSetId"]))
    try:
        if keys & {"resource_changes", "planned_values", "errored"}:
            return terraform.read(document, place)
        if keys & {"steps", "changeSummary", "diagnostics"}:
            return pulumi.read(document, place)
    except RecursionError:
        raise BatchwrightError("its values are nested too deeply to read", _EITHER, place) from None
    except (LookupError, TypeError, AttributeError, ValueError):
        raise BatchwrightError("this is not a complete plan or preview", _EITHER, place) from None
    neither = "this is neither a Terraform plan nor a Pulumi preview, nor a CloudFormation template"
    cause, remedy = _mistake(document) or (neither, _EITHER)
    raise BatchwrightError(cause, remedy, place)


def _mistaken_text(text: str) -> tuple[str, str] | None:
    """The cause and the remedy, for text that is not one JSON document."""
    starts = [found.start() for found in _DOCUMENT_START.finditer(text)]
    if len(starts) > 1:
        return f"the file holds {len(starts)} documents", "Check one plan at a time."
    if starts:
        return _WRAPPED if text[: starts[0]].strip() else None
    with suppress(ValueError, RecursionError):  # a stream of events has one document on each line
        if mistake := _mistake(json.loads(text.lstrip().partition("\n")[0])):
            return mistake
    if _FOR_PEOPLE.search(text):
        return "this is a plan as Terraform prints it for people", _TERRAFORM
    if "Previewing update" in text:
        return "this is a preview as Pulumi prints it for people", _PULUMI
    return None


def _mistake(document: Any) -> tuple[str, str] | None:
    keys = document.keys() if isinstance(document, dict) else set()
    if "@level" in keys:
        return "these are the events of `terraform plan -json`, which leave out the values", _TERRAFORM
    if "sequence" in keys or any(key.endswith("Event") for key in keys):
        return (
            "these are Pulumi's engine events",
            f"{_PULUMI} Unset PULUMI_ENABLE_STREAMING_JSON_PREVIEW first.",
        )
    if keys & {"deployment", "checkpoint"}:
        return "this is a Pulumi stack export, which holds no changes", _PULUMI
    if "encrypted_data" in keys:
        return "this plan or state is encrypted", "Check the output of `tofu show -json` on a plan file."
    if keys & {"lineage", "terraform_version", "format_version", "backend"}:
        return "this is a Terraform state, which holds no changes", _TERRAFORM
    if "artifacts" in keys:
        return "this is the manifest of a CDK app", "Give the folder that holds it."
    if "summary" in keys and "steps" not in keys:
        return "this is the summary of `pulumi preview --output json`, which leaves out the values", _PULUMI
    return None
