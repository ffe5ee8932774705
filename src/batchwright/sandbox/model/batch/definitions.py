"""Job definitions: register, describe, deregister."""

from batchwright.sandbox.model.batch.checks import Refusal, check_name, check_tags, one_of, require
from batchwright.sandbox.model.batch.definition_read_back import read_back
from batchwright.sandbox.model.batch.definition_rules import check_definition
from batchwright.sandbox.model.batch.lookup import PAGER
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import CasualtyCause, DefinitionRevision
from batchwright.sandbox.model.region import RegionState


@answers("batch", "RegisterJobDefinition")
def register(region: RegionState, request: Doc) -> Doc:
    check_definition(request)
    tags = check_tags(request.get("tags", {}))
    revision = add_revision(region, request["jobDefinitionName"], read_back(region, request))  # JD2
    region.set_tags(revision, tags)  # JD11
    return _identity(revision)  # JD1


def add_revision(region: RegionState, name: str, body: Doc) -> DefinitionRevision:
    siblings = region.revisions_by_name.setdefault(name, [])
    number = len(siblings) + 1  # JD10
    arn = region.arn("batch", f"job-definition/{name}:{number}")
    revision = DefinitionRevision(name=name, arn=arn, number=number, body=body)
    region.journal.append(siblings, revision)
    region.journal.append(region.revisions, revision)
    return revision


@answers("batch", "DeregisterJobDefinition")
def deregister(region: RegionState, request: Doc) -> None:
    _, number = _parse(region, request["jobDefinition"])
    require(number is not None, "jobDefinition must be name:revision or the ARN of a revision.")  # JD4
    if revision := find_revision(region, request["jobDefinition"]):  # JD9
        region.journal.set(revision, status="INACTIVE")


@answers("batch", "DescribeJobDefinitions")
def describe(region: RegionState, request: Doc) -> Doc:
    status = one_of(request["status"], "status", ("ACTIVE", "INACTIVE")) if request.get("status") else None
    if references := request.get("jobDefinitions"):  # JD15
        require(len(references) <= 100, "jobDefinitions can have at most 100 entries.")
        mixed = status or request.get("jobDefinitionName")
        require(not mixed, "jobDefinitions cannot be used with other parameters.")
        found = (find_revision(region, reference) for reference in references)
        revisions = list(dict.fromkeys(revision for revision in found if revision))
    elif name := request.get("jobDefinitionName"):
        revisions = region.revisions_by_name.get(name, [])
    else:
        revisions = region.revisions
    # JD16
    page, more = PAGER.newest_first(region, request, revisions, lambda one: status in (None, one.status))
    return {"jobDefinitions": [_describe(region, one) for one in page], **more}


def find_revision(region: RegionState, reference: str) -> DefinitionRevision | None:
    """The revision that `name:number` or its ARN names."""
    name, _, number = reference.removeprefix(region.arn("batch", "job-definition/")).rpartition(":")
    siblings = region.revisions_by_name.get(name, [])
    return siblings[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(siblings) else None


def revision_to_submit(region: RegionState, reference: str) -> DefinitionRevision:
    name, number = _parse(region, reference)
    if number is None:  # JD5
        siblings = region.revisions_by_name.get(name, [])
        if newest := next((one for one in reversed(siblings) if one.status == "ACTIVE"), None):
            return newest
        raise Refusal(  # ER2
            f"JobDefinition name {name} does not exist or is not in ACTIVE status",
            cause=CasualtyCause.DEREGISTERED if siblings else CasualtyCause.REVISION_MISSING,
        )
    revision = find_revision(region, reference)
    if revision is None:
        raise Refusal(f"JobDefinition {reference} does not exist", cause=CasualtyCause.REVISION_MISSING)
    if revision.status != "ACTIVE":  # JD6, ER1
        raise Refusal(
            f"JobDefinition {revision.arn} is not in ACTIVE status", cause=CasualtyCause.DEREGISTERED
        )
    return revision


def _parse(region: RegionState, reference: str) -> tuple[str, int | None]:
    text = reference.removeprefix(region.arn("batch", "job-definition/"))
    name, _, number = text.rpartition(":")
    if name and number.isdecimal():
        return name, int(number)
    if not text.startswith("arn:"):
        check_name(text)  # JD5: `name:latest`
    return text, None


def _identity(revision: DefinitionRevision) -> Doc:
    return {"jobDefinitionName": revision.name, "jobDefinitionArn": revision.arn, "revision": revision.number}


def _describe(region: RegionState, revision: DefinitionRevision) -> Doc:
    shows_tags = revision.status == "ACTIVE" or region.switches.inactive_revisions_keep_tags  # JD4
    tags = revision.tags if shows_tags else {}
    return {**_identity(revision), "status": revision.status, **revision.body, "tags": tags}
