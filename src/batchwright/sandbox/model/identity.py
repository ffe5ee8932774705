"""STS: who the caller is."""

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.region import RegionState


@answers("sts", "GetCallerIdentity")
def get_caller_identity(region: RegionState, _request: Doc) -> Doc:
    return {"UserId": "AIDASANDBOX", "Account": region.account, "Arn": region.iam_arn("user/sandbox")}
