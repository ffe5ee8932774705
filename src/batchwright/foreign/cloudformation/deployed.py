"""A stack as CloudFormation holds it, and as a change set would leave it (CF19-CF25)."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

from batchwright.aws import cloudformation
from batchwright.aws.client import Aws
from batchwright.aws.lookups import AwsLookups
from batchwright.foreign.cloudformation.documents import LARGEST_TEMPLATE, parse_template
from batchwright.foreign.cloudformation.sources import Announced, CfnSource, Pair
from batchwright.foreign.dialects.cloudformation_types import TYPES
from batchwright.foreign.planned import Location
from batchwright.kinds.job_definition.api import revisions
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, Kind
from batchwright.parsing.text import decode

_S3_URLS = (
    re.compile(r"s3://([^/]+)/([^?]+)"),
    re.compile(r"https://s3[.-][^/]+/([^/]+)/([^?]+)"),
    re.compile(r"https://([^/]+)\.s3[.-][^/]+/([^?]+)"),
)
_IS_EMPTY = re.compile(r"didn't contain changes|No updates are to be performed")  # (CF23)


def fetch(aws: Aws, location: Any) -> str:
    if isinstance(location, dict) and {"Bucket", "Key"} <= location.keys():
        bucket, key = location["Bucket"], location["Key"]
    elif found := next(filter(None, (pattern.match(str(location)) for pattern in _S3_URLS)), None):
        bucket, key = found[1], unquote(found[2])
    else:
        raise BatchwrightError("it is neither a file nor in S3", "Check a change set instead.")
    url = f"s3://{bucket}/{key}"
    return decode(AwsLookups(aws).read_object(url), url, LARGEST_TEMPLATE)


def as_deployed(aws: Aws, stack: Json, text_at: Callable[[Any], str], *, processed: bool) -> CfnSource | None:
    """None for a stack that has only a change set so far."""
    if stack["StackStatus"] == "REVIEW_IN_PROGRESS":
        return None
    ids = {
        one["LogicalResourceId"]: _physical_id(aws, one)
        for one in cloudformation.resources(aws, stack["StackId"])
    }

    def nested(logical_id: str, url: Any) -> CfnSource:
        described = cloudformation.stack(aws, ids.get(logical_id, logical_id))
        child = as_deployed(aws, described, text_at, processed=processed)
        if child is None:
            raise BatchwrightError("it is not deployed")
        return child

    body = cloudformation.template(aws, stack["StackId"], processed=processed)
    source = _source(aws, stack, body, f"the deployed stack {stack['StackName']}")
    if (status := stack["StackStatus"]).endswith(("_IN_PROGRESS", "_FAILED")):
        cause = f"it is {status}, so its resources may not be as its template says"
        source = replace(source, gaps=(Problem(cause, "Check again once it has settled.", source.place),))
    ssm_value = partial(_ssm_value_at_deploy, aws, stack)
    return replace(source, physical_ids=ids, nested=nested, text_at=text_at, ssm_value=ssm_value)


def _ssm_value_at_deploy(aws: Aws, stack: Json, name: str) -> tuple[str, bool]:
    """CloudFormation does not keep what a dynamic reference gave, but SSM keeps a parameter's versions."""
    deployed_at = stack.get("LastUpdatedTime") or stack.get("CreationTime")
    if "ROLLBACK" in stack["StackStatus"] or not deployed_at:
        cause = "the stack was rolled back, so it is not known when it last read that"
        raise BatchwrightError(cause, "Compare two templates, with --before.")
    return AwsLookups(aws).parameter_at(name, deployed_at)


def in_ascii(source: CfnSource) -> CfnSource:
    """GetTemplate returns `?` for each character outside ASCII (CF30), so both sides get the same."""

    def plain(value: Any) -> Any:
        return json.loads(json.dumps(value, ensure_ascii=False).encode("ascii", "replace"))

    return replace(
        source,
        template=plain(source.template),
        parameters=plain(source.parameters),
        nested=lambda logical_id, url: in_ascii(source.nested(logical_id, url)),
    )


def _physical_id(aws: Aws, resource: Json) -> str:
    """A definition may be known by its name alone (CF3), which is its newest revision."""
    given = str(resource["PhysicalResourceId"])
    if resource["ResourceType"] != TYPES[Kind.JOB_DEFINITION] or ":" in given:
        return given
    return next((live.arn for live in revisions(aws, jobDefinitionName=given, status="ACTIVE")), given)


def _source(aws: Aws, described: Json, body: Any, place: str) -> CfnSource:
    """`described` is what AWS says of a stack or of a change set."""
    parameters = {one["ParameterKey"]: one for one in described.get("Parameters") or ()}
    return CfnSource(
        place,
        parse_template(body, place),
        described["StackName"],
        Location(aws.account, aws.region),
        {tag["Key"]: tag["Value"] for tag in described.get("Tags") or ()},
        {key: one["ParameterValue"] for key, one in parameters.items() if "ParameterValue" in one},
        {key: one["ResolvedValue"] for key, one in parameters.items() if "ResolvedValue" in one},
        text_at=partial(fetch, aws),
        ssm_value=AwsLookups(aws).parameter,
        importers=partial(cloudformation.importers, aws),
    )


def change_set_pairs(aws: Aws, name: str, stack_name: str | None) -> list[Pair]:
    """One pair, or none if the stack is not deployed and the change set is empty."""
    change_set = cloudformation.change_set(aws, name, stack_name)
    stack = cloudformation.stack(aws, change_set["StackId"])
    before = as_deployed(aws, stack, partial(fetch, aws), processed=True)
    status, reason = change_set["Status"], change_set.get("StatusReason", "")
    if status == "FAILED" and _IS_EMPTY.search(reason):
        return [Pair(before, before)] if before else []
    if status != "CREATE_COMPLETE" or change_set.get("ExecutionStatus", "AVAILABLE") != "AVAILABLE":
        state = change_set["ExecutionStatus"] if status == "CREATE_COMPLETE" else status
        cause = f"The change set {change_set['ChangeSetName']} is {state}" + (f": {reason}" if reason else "")
        raise BatchwrightError(cause, "Check one that is ready to be executed.")
    return [Pair(before, _proposed(aws, change_set))]


def _proposed(aws: Aws, change_set: Json) -> CfnSource:
    changes = {
        change["LogicalResourceId"]: change
        for entry in change_set["Changes"]
        if (change := entry.get("ResourceChange"))
    }

    def nested(logical_id: str, url: Any) -> CfnSource:
        if "ChangeSetId" not in changes.get(logical_id, {}):
            cause = "the change set does not include it"  # (CF24)
            raise BatchwrightError(cause, "Create the change set with --include-nested-stacks.")
        return _proposed(aws, cloudformation.change_set(aws, changes[logical_id]["ChangeSetId"]))

    body = cloudformation.template(
        aws, change_set["StackId"], processed=True, change_set=change_set["ChangeSetId"]
    )
    source = _source(aws, change_set, body, f"the change set {change_set['ChangeSetName']}")
    announced = {
        key: _announced(one) for key, one in changes.items() if one["Action"] in ("Modify", "Dynamic")
    }
    return replace(source, tags=source.tags or None, announced=announced, nested=nested)


def _announced(change: Json) -> Announced:
    """Takes only the certain edits. The templates show what follows from another resource's change."""
    details = change.get("Details") or ()
    certain = (one["Target"] for one in details if one.get("Evaluation") == "Static")
    edited = (one.get("Name", "Tags") for one in certain if one["Attribute"] in ("Properties", "Tags"))
    return Announced(change.get("Replacement", "Conditional"), frozenset(edited), bool(details))
