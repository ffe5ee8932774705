"""What Step Functions and the triggers ask of Batch."""

from collections.abc import Callable

from batchwright.sandbox.model.batch import environment_updates, submission
from batchwright.sandbox.model.batch.checks import Refusal
from batchwright.sandbox.model.documents import Doc, T, lower_camel, upper_camel
from batchwright.sandbox.model.records import BatchJob
from batchwright.sandbox.model.region import RegionState

UPDATE_ENVIRONMENT = ":::aws-sdk:batch:updateComputeEnvironment"


def submit_job(region: RegionState, request: object) -> BatchJob:
    return _call("SubmitJob", submission.submit, region, request)


def update_environment(region: RegionState, request: object) -> object:
    return upper_camel(_call("UpdateComputeEnvironment", environment_updates.update, region, request))


def _call(name: str, handler: Callable[[RegionState, Doc], T], region: RegionState, request: object) -> T:
    """The request is in PascalCase (SF9), and no SDK has checked it."""
    try:
        return handler(region, lower_camel(request))
    except (KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"The {name} request is malformed: {error!r}") from None
