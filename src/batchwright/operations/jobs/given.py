"""What a job was submitted with. AWS shows only the result, so that is compared with its revision."""

from collections.abc import Iterator, Mapping

from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json
from batchwright.operations.jobs import containers
from batchwright.operations.jobs.containers import Changes, Place

_RESERVED_VARIABLES = "AWS_BATCH"  # (JQ24)
_RESERVED_TAGS = ("aws:", tags.PREFIX)
_BATCH_S_LABELS = "batch.amazonaws.com/"


def given_to(job: Json, its_own: Live, target: Live) -> tuple[Changes, dict[int | None, Json]]:
    """The changes and fields for `containers.spelled`, to suit `target`: its own revision or another."""
    ran, defined, wanted = (containers.by_place(one) for one in (job, its_own.data, target.data))
    if ran.keys() != defined.keys():
        cause = f"AWS describes the job with other containers than {its_own.label} has"
        raise BatchwrightError(f"{cause}, so what it was given is not known", "Submit it anew.")
    parameters = job.get("parameters", {})
    changes = {
        place: dict(_of_a_container(place, one, defined[place], wanted.get(place, {}), parameters))
        for place, one in ran.items()
    }
    holders = containers.holders_of(its_own.data)
    fields = {key: dict(_of_a_holder(one, holders[key])) for key, one in containers.holders_of(job).items()}
    fields[None] = fields.get(None, {}) | dict(_of_the_job(job, its_own.data))
    places = {None, *wanted, *containers.holders_of(target.data)}
    if any(given and place not in places for place, given in (*changes.items(), *fields.items())):
        cause = (
            f"{target.label} has other containers than {its_own.label}, for which the job's overrides were"
        )
        raise BatchwrightError(cause, "Submit it anew.")
    return changes, fields


def _of_a_container(
    place: Place, ran: Json, defined: Json, wanted: Json, parameters: Mapping[str, str]
) -> Iterator[tuple[str, object]]:
    for field in ("command", "args"):
        words = defined.get(field, [])
        filled = [parameters.get(w.removeprefix("Ref::"), w) if w.startswith("Ref::") else w for w in words]
        if ran.get(field) and ran[field] not in (words, filled):
            yield field, ran[field]
    variables = (one for one in ran.get(place.variables, ()) if one not in defined.get(place.variables, ()))
    if added := [one for one in variables if not one["name"].startswith(_RESERVED_VARIABLES)]:
        yield place.variables, added
    yield from _differing(ran, defined, *(("image", "resources") if place.is_of_a_pod else ()))
    yield from _differing(ran, defined, *(("instanceType",) if place.node_range is not None else ()))
    sizes = containers.sizes_of(ran).items() - containers.sizes_of(defined).items()
    yield from containers.sized(wanted, dict(sorted(sizes))).items()


def _of_a_holder(ran: Json, defined: Json) -> Iterator[tuple[str, object]]:
    yield from _differing(ran, defined, "instanceTypes")
    for _, consumables in _differing(ran, defined, "consumableResourceProperties"):
        yield "consumableResourcePropertiesOverride", consumables
    shown, held = (containers.pod_of(one).get("metadata", {}) for one in (ran, defined))
    metadata = dict(_differing(shown, held, "namespace")) if held.get("namespace") else {}
    for field in ("labels", "annotations"):
        added = _added(shown.get(field, {}), held.get(field, {}), _BATCH_S_LABELS)
        metadata |= {field: added} if added else {}
    if metadata:
        yield "eksPropertiesOverride", {"podProperties": {"metadata": metadata}}


def _of_the_job(job: Json, defined: Json) -> Iterator[tuple[str, object]]:
    yield from _differing(job, defined, "retryStrategy", "timeout", "shareIdentifier")
    if job.get("propagateTags", False) != defined.get("propagateTags", False):
        yield "propagateTags", job.get("propagateTags", False)
    if job.get("schedulingPriority") not in (None, defined.get("schedulingPriority")):
        yield "schedulingPriorityOverride", job["schedulingPriority"]
    if parameters := _added(job.get("parameters", {}), defined.get("parameters", {})):
        yield "parameters", parameters
    # AWS may show a job's own ARN among its tags (JQ25).
    if own := _added(job.get("tags", {}), {"resourceArn": job.get("jobArn", "")}, *_RESERVED_TAGS):
        yield "tags", own
    nodes = dict(_differing(job.get("nodeProperties", {}), defined.get("nodeProperties", {}), "numNodes"))
    if nodes:
        yield "nodeOverrides", nodes


def _differing(ran: Json, defined: Json, *fields: str) -> Iterator[tuple[str, object]]:
    return (
        (field, ran[field])
        for field in fields
        if _is_set(ran.get(field)) and ran[field] != defined.get(field)
    )


def _is_set(value: object) -> bool:
    """AWS shows a block that was left out with its empty lists (RB3)."""
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)


def _added(shown: Mapping[str, str], held: Mapping[str, str], *reserved: str) -> dict[str, str]:
    return {
        key: text for key, text in shown.items() if held.get(key) != text and not key.startswith(reserved)
    }
