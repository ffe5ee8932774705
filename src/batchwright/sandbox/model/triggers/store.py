"""How rules, schedules, pipes and their groups are kept, and the tag calls that they share."""

from collections.abc import Callable

from batchwright.sandbox.errors import AwsError, validation_error
from batchwright.sandbox.model.documents import Doc, tags_as_pairs, tags_from_pairs
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.records import Taggable, Trigger, TriggerGroup
from batchwright.sandbox.model.region import RegionState


def triggers_of(region: RegionState, kind: str, group: str | None, prefix: str) -> list[Trigger]:
    return [
        trigger
        for trigger in region.triggers.values()
        if trigger.kind == kind and group in (None, trigger.group) and trigger.name.startswith(prefix)
    ]


def groups_under(region: RegionState, arn_prefix: str) -> dict[str, TriggerGroup]:
    """The buses or the schedule groups, by name. Every account has one named "default"."""
    default = f"{arn_prefix}default"
    if default not in region.trigger_groups:
        region.trigger_groups[default] = TriggerGroup(name="default", arn=default)
    return {group.name: group for arn, group in region.trigger_groups.items() if arn.startswith(arn_prefix)}


def remove_group(region: RegionState, group: TriggerGroup, kind: str) -> None:
    if group.name == "default":
        raise validation_error(f"Cannot delete {group.arn}.")
    for trigger in triggers_of(region, kind, group.name, ""):
        region.remove(region.triggers, trigger.arn)
    region.remove(region.trigger_groups, group.arn)


def answer_tag_calls(
    service: str,
    fields: tuple[str, str, str],
    not_found: Callable[[str], AwsError],
    *,
    as_pairs: bool,
    check: Callable[[dict[str, str]], None] = lambda tags: None,
) -> None:
    """Registers the three tag calls. `fields` is how the service spells the ARN, the tags and the keys."""
    arn_field, tags_field, keys_field = fields

    def resource(region: RegionState, request: Doc) -> Taggable:
        arn = request[arn_field]
        if arn in (region.arn(service, f"{group}/default") for group in ("event-bus", "schedule-group")):
            return groups_under(region, arn.removesuffix("default"))["default"]
        if (found := region.triggers.get(arn) or region.trigger_groups.get(arn)) is None:
            raise not_found(arn)
        return found

    @answers(service, "TagResource")
    def tag(region: RegionState, request: Doc) -> None:
        found, given = resource(region, request), request[tags_field]
        tags = found.tags | (tags_from_pairs(given) if as_pairs else given)
        check(tags)
        region.set_tags(found, tags)

    @answers(service, "UntagResource")
    def untag(region: RegionState, request: Doc) -> None:
        region.remove_tags(resource(region, request), request[keys_field])

    @answers(service, "ListTagsForResource")
    def list_tags(region: RegionState, request: Doc) -> Doc:
        tags = resource(region, request).tags
        return {tags_field: tags_as_pairs(tags) if as_pairs else tags}
