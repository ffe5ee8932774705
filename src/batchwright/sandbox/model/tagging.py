"""The Resource Groups Tagging API, over the resources that the model holds (QL5)."""

import re
from bisect import bisect_right

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, tags_as_pairs
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.region import RegionState

_PAGER = Pager("PaginationToken", "ResourcesPerPage", "InvalidParameterException", default_size=50)


@answers("resourcegroupstaggingapi", "GetResources")
def get_resources(region: RegionState, request: Doc) -> Doc:
    index = region.tag_index
    filters, types = request.get("TagFilters", []), request.get("ResourceTypeFilters", [])
    if request.get("ResourceARNList"):
        if filters or types:
            raise AwsError("InvalidParameterException", "ResourceARNList cannot be combined with filters.")
        arns = sorted(arn for arn in set(request["ResourceARNList"]) if arn in index.tags)
    else:
        candidates = (index.arns_by_key.get(tag_filter.get("Key"), []) for tag_filter in filters)
        arns = min(candidates, key=len, default=index.arns)
    remaining = (arns[at] for at in range(bisect_right(arns, _PAGER.position(request) or ""), len(arns)))
    matches = (
        (arn, arn)
        for arn in remaining
        if all(_has_tag(index.tags[arn], tag_filter) for tag_filter in filters)
        and (not types or _is_of_type(arn, types))
    )
    page, more = _PAGER.take(region, request, matches)
    mappings = [{"ResourceARN": arn, "Tags": tags_as_pairs(index.tags[arn])} for arn in page]
    return {"PaginationToken": "", "ResourceTagMappingList": mappings, **more}


def _has_tag(tags: dict[str, str], tag_filter: Doc) -> bool:
    key, values = tag_filter.get("Key", ""), tag_filter.get("Values")
    return key in tags and (not values or tags[key] in values)


def _is_of_type(arn: str, types: list[str]) -> bool:
    _, _, service, _, _, resource = arn.split(":", 5)
    return service in types or f"{service}:{re.split('[:/]', resource)[0]}" in types
