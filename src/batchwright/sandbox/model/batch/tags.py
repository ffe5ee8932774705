"""Tags on Batch's resources (JD11, JD12, CE14)."""

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.batch.checks import Refusal, check_tags, does_not_exist
from batchwright.sandbox.model.batch.definitions import find_revision
from batchwright.sandbox.model.batch.lookup import find
from batchwright.sandbox.model.batch.stateful import ENVIRONMENTS, QUEUES
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Taggable
from batchwright.sandbox.model.region import RegionState


@answers("batch", "TagResource")
def tag(region: RegionState, request: Doc) -> None:
    resource = _resource(region, request["resourceArn"])
    if not request["tags"]:
        raise AwsError("BadRequestException", "tags must have at least one entry.")
    region.set_tags(resource, check_tags(request["tags"], resource.tags))


@answers("batch", "UntagResource")
def untag(region: RegionState, request: Doc) -> None:
    resource = _resource(region, request["resourceArn"])
    if not 0 < len(request["tagKeys"]) <= 50:
        raise AwsError("BadRequestException", "tagKeys must have between 1 and 50 entries.")
    if any(key.startswith("aws:") for key in request["tagKeys"]):
        raise Refusal("Tags with the reserved prefix aws: cannot be removed.")
    region.remove_tags(resource, request["tagKeys"])


@answers("batch", "ListTagsForResource")
def list_tags(region: RegionState, request: Doc) -> Doc:
    return {"tags": _resource(region, request["resourceArn"]).tags}


def _resource(region: RegionState, arn: str) -> Taggable:
    found = (
        find_revision(region, arn)
        or ENVIRONMENTS.find(region, arn)
        or QUEUES.find(region, arn)
        or find(region.policies, arn)
        or find(region.consumables, arn)
        or region.jobs.get(arn.rpartition("/")[2])
    )
    if found is None or found.arn != arn:
        raise does_not_exist(arn)
    return found
