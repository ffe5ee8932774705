"""Makes what AWS holds ready for a stack file."""

from collections.abc import Iterator

from batchwright.kinds.registry import KINDS
from batchwright.model.found import Found, is_local
from batchwright.model.live import Live
from batchwright.model.values import Kind, Unknown, name_in
from batchwright.parsing.nodes import DEEPEST, is_deeper_than

# Stands for a value that its source marks secret.
SECRET = Unknown("(secret)")
ALL_TAGS = "batchwright:*"  # among recorded tags: all that are not listed are secret
TOO_DEEP = f"it is nested deeper than a stack file's limit of {DEEPEST} levels"


def drop_if_too_deep(found: Found) -> None:
    """A stack file could not hold it, under its section and its key."""
    if is_deeper_than(DEEPEST - 2, found.request):
        found.request, found.fault = {}, TOO_DEEP


def linked_names(found: Found) -> Iterator[tuple[Kind, str]]:
    spec = KINDS[found.kind]
    in_document = spec.importing.arns_in(found.request)
    for kind, text in spec.names_used(found.request):
        if is_local(text, found.arn):
            yield kind, (name_in(text) if text.startswith("arn:") else text).partition(":")[0]
    yield from (kind_and_name(arn) for arn in in_document if is_local(arn, found.arn))


def of_live(live: Live) -> Found:
    name, spec = live.logical_name if live.owner else live.name, KINDS[live.kind]
    attributes = spec.attributes_of(live)
    found = Found(
        live.kind, name, live.arn, {}, live.tags, {live.name, attributes.get("id", live.name)}, live=live
    )
    found.number = attributes.get("version", live.revision)
    found.default_version = live.data.get("DefaultVersionNumber", 0)
    try:
        found.request = spec.request.request_of(live)
    except RecursionError:
        found.fault = TOO_DEEP
    drop_if_too_deep(found)
    return found


def kind_and_name(arn: str) -> tuple[Kind, str]:
    """Raises LookupError for the ARN of anything else."""
    resource = arn.split(":", 5)[5]
    for kind, spec in KINDS.items():
        if resource.startswith(spec.arn_format):
            return kind, name_in(resource.removeprefix(spec.arn_format)).partition(":")[0]
    raise LookupError(arn)
