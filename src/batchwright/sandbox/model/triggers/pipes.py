"""EventBridge Pipes (EB5)."""

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, omit, pick
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.paging import Pager
from batchwright.sandbox.model.records import Trigger
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime
from batchwright.sandbox.model.triggers import store

_PAGER = Pager("NextToken", "Limit", "ValidationException")
_STATUS = ("Arn", "Name", "DesiredState", "CurrentState", "CreationTime", "LastModifiedTime")


def _not_found(what: str) -> AwsError:
    return AwsError("NotFoundException", f"{what} does not exist.", 404)


store.answer_tag_calls("pipes", ("resourceArn", "tags", "tagKeys"), _not_found, as_pairs=False)


def pipe_arn(region: RegionState, name: str) -> str:
    return region.arn("pipes", f"pipe/{name}")


@answers("pipes", "CreatePipe")
def create(region: RegionState, request: Doc) -> Doc:
    arn = pipe_arn(region, request["Name"])
    if arn in region.triggers:
        raise AwsError("ConflictException", f"Pipe {request['Name']} already exists.", 409)
    body = {"Arn": arn, "DesiredState": "RUNNING", "CreationTime": as_datetime(region.now)}
    pipe = Trigger(name=request["Name"], arn=arn, kind="pipe", group="", body=body)
    region.add(region.triggers, arn, pipe, request.get("Tags", {}))
    return _change(region, pipe, omit(request, "Tags"))


@answers("pipes", "UpdatePipe")
def update(region: RegionState, request: Doc) -> Doc:
    return _change(region, _pipe(region, request), request)


@answers("pipes", "StartPipe")
def start(region: RegionState, request: Doc) -> Doc:
    return _change(region, _pipe(region, request), {"DesiredState": "RUNNING"})


@answers("pipes", "StopPipe")
def stop(region: RegionState, request: Doc) -> Doc:
    return _change(region, _pipe(region, request), {"DesiredState": "STOPPED"})


@answers("pipes", "DeletePipe")
def delete(region: RegionState, request: Doc) -> Doc:
    pipe = _pipe(region, request)
    region.remove(region.triggers, pipe.arn)
    return pick(pipe.body, *_STATUS) | {"DesiredState": "DELETED", "CurrentState": "DELETING"}


@answers("pipes", "DescribePipe")
def describe(region: RegionState, request: Doc) -> Doc:
    pipe = _pipe(region, request)
    return pipe.body | {"Tags": pipe.tags}


@answers("pipes", "ListPipes")
def list_pipes(region: RegionState, request: Doc) -> Doc:
    matching = [
        pipe
        for pipe in store.triggers_of(region, "pipe", None, request.get("NamePrefix", ""))
        if all(pipe.body[end].startswith(request.get(f"{end}Prefix", "")) for end in ("Source", "Target"))
        and all(request.get(state) in (None, pipe.body[state]) for state in ("DesiredState", "CurrentState"))
    ]
    page, more = _PAGER.by_key(region, request, matching, lambda pipe: pipe.name)
    return {"Pipes": [pick(pipe.body, *_STATUS, "Source", "Target", "Enrichment") for pipe in page], **more}


def _change(region: RegionState, pipe: Trigger, fields: Doc) -> Doc:
    body = pipe.body | fields
    body |= {"CurrentState": body["DesiredState"], "LastModifiedTime": as_datetime(region.now)}
    region.journal.set(pipe, body=body)
    return pick(body, *_STATUS)


def _pipe(region: RegionState, request: Doc) -> Trigger:
    if pipe := region.triggers.get(pipe_arn(region, request["Name"])):
        return pipe
    raise _not_found(f"Pipe {request['Name']}")
