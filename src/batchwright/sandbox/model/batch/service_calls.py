"""What Step Functions and Scheduler ask of Batch through their SDK integrations, besides SubmitJob."""

from batchwright.sandbox.model.batch import environment_updates
from batchwright.sandbox.model.batch.conventions import Refusal
from batchwright.sandbox.model.documents import Doc, lower_camel, upper_camel
from batchwright.sandbox.model.region import Region

UPDATE_ENVIRONMENT = ":::aws-sdk:batch:updateComputeEnvironment"


def update_environment(region: Region, request: object) -> Doc:
    """The request and the reply are in PascalCase (SF9), and no SDK checks the request."""
    try:
        reply: Doc = upper_camel(environment_updates.update(region, lower_camel(request)))
    except (KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"The UpdateComputeEnvironment request is malformed: {error!r}") from None
    return reply
