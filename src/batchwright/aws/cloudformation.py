"""Reads CloudFormation's stacks, templates and change sets. It never creates one (CF17-CF25)."""

from collections.abc import Iterable
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json

NESTED_STACK = "AWS::CloudFormation::Stack"
HIDDEN = "****"  # how AWS shows a NoEcho parameter
_LET_GO = ("DELETE_COMPLETE", "DELETE_SKIPPED")
_MOST_DESCRIBED = 100  # (CF17)


def _is_absent(error: AwsError, words: str = "not exist") -> bool:
    """CloudFormation has no code of its own for that."""
    return error.code == "ValidationError" and words in str(error)


def find_stack(aws: Aws, name: str) -> Json | None:
    try:
        stacks = aws.call("cloudformation", "DescribeStacks", StackName=name)["Stacks"]
    except AwsError as error:
        if _is_absent(error):
            return None
        raise
    return next((stack for stack in stacks if stack["StackStatus"] != "DELETE_COMPLETE"), None)


def stack(aws: Aws, name: str) -> Json:
    if (found := find_stack(aws, name)) is None:
        cause = f"There is no CloudFormation stack {name} in {aws.region} of account {aws.account}"
        raise BatchwrightError(cause, "Check its name, the region and the account.")
    return found


def resources(aws: Aws, stack_id: str) -> list[Json]:
    """Those that exist."""
    found = aws.items("cloudformation", "ListStackResources", "StackResourceSummaries", StackName=stack_id)
    return [one for one in found if one.get("PhysicalResourceId") and one["ResourceStatus"] not in _LET_GO]


def template(aws: Aws, stack_id: str, *, processed: bool, change_set: str | None = None) -> Any:
    """Text; or of a JSON template, what botocore has parsed it to."""
    which = {"ChangeSetName": change_set} if change_set else {}
    stage = "Processed" if processed else "Original"
    reply = aws.call("cloudformation", "GetTemplate", StackName=stack_id, TemplateStage=stage, **which)
    return reply["TemplateBody"]


def change_set(aws: Aws, name: str, stack_name: str | None = None) -> Json:
    """With every page's changes. Never with `IncludePropertyValues`, which loses some (CF22)."""
    which = {"StackName": stack_name} if stack_name else {}
    try:
        pages = list(aws.pages("cloudformation", "DescribeChangeSet", ChangeSetName=name, **which))
    except AwsError as error:
        if error.missing or _is_absent(error):
            remedy = "Check its name and the region. `check` never creates one."
            raise BatchwrightError(f"There is no change set {name}", remedy) from None
        raise
    return {**pages[0], "Changes": [change for page in pages for change in page.get("Changes", ())]}


def importers(aws: Aws, export: str) -> list[str]:
    try:
        return list(aws.items("cloudformation", "ListImports", "Imports", ExportName=export))
    except AwsError as error:
        if _is_absent(error, "not imported") or _is_absent(error):
            return []
        raise


def owner(aws: Aws, resource_type: str, physical_ids: Iterable[str]) -> str | None:
    """The stack that has a resource, by any of the ids that it may know it by. Tags do not tell (CF16)."""
    for physical_id in physical_ids:
        try:
            found = aws.call("cloudformation", "DescribeStackResources", PhysicalResourceId=physical_id)
        except AwsError as error:
            if _is_absent(error):
                continue
            raise
        listed = found["StackResources"]
        members = listed
        if len(listed) >= _MOST_DESCRIBED:  # a deleted stack is known only by its id
            members = resources(aws, listed[0].get("StackId") or listed[0]["StackName"])
        if any(
            (one.get("PhysicalResourceId"), one["ResourceType"]) == (physical_id, resource_type)
            and one["ResourceStatus"] not in _LET_GO
            for one in members
        ):
            return str(listed[0]["StackName"])
    return None
