"""Lays the chosen resources out as a stack file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from batchwright.kinds.registry import KINDS
from batchwright.model import tags
from batchwright.model.found import Catalogue, Found
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind
from batchwright.operations.importing import yaml_text
from batchwright.operations.importing.hiding import Hider
from batchwright.operations.importing.selection import Selection
from batchwright.operations.importing.shortening import shortened


def entries_of(selection: Selection, hider: Hider) -> dict[Found, Json]:
    """Also adds to each resource's notes."""
    catalogue = Catalogue(selection.chosen.values(), selection.outside)
    entries = {}
    for found in sorted(selection.chosen.values(), key=lambda f: (list(Kind).index(f.kind), f.name)):
        entry = shortened(found.kind, found.request)
        if "tags" not in KINDS[found.kind].in_file.refused and (own := tags.users_own(found.tags)):
            entry["tags"] = dict(sorted(own.items()))
        entry = hider.hide(found, entry)
        KINDS[found.kind].importing.link(found, entry, catalogue)
        if found.address.key != found.name:
            entry = {KINDS[found.kind].name_field: found.name, **entry}
        entries[found] = entry
    for found in entries:
        _add_notes(found, catalogue)
    return entries


def _add_notes(found: Found, catalogue: Catalogue) -> None:
    if (creator := found.tags.get(tags.CLOUDFORMATION_STACK)) and not found.origins:
        remedy = "If it is still in that stack, remove it there with DeletionPolicy: Retain before adopting."
        found.note(f"The CloudFormation stack {creator} created it", remedy)
    KINDS[found.kind].importing.add_notes(found, catalogue)


def stack_text(settings: Json, entries: Mapping[Found, Json], notes: Iterable[Problem], handover: str) -> str:
    untaggable = [found for found in entries if "tags" in KINDS[found.kind].in_file.refused]
    common = _common_tags([entry for found, entry in entries.items() if found not in untaggable] or [{}])
    # What has no tags of its own shows the stack's, if it is the stack's.
    common = next((tags.users_own(found.tags) for found in untaggable if found.owner), common)
    lines = [line for note in notes for line in yaml_text.comment(str(note))]
    lines += yaml_text.dump({**settings, "tags": common} if common else settings)
    for kind in Kind:
        section = [found for found in entries if found.kind is kind]
        lines += ["", f"{kind}:"] if section else []
        for found in section:
            entry = {key: value for key, value in entries[found].items() if key != "tags"}
            if KINDS[kind].service == "ec2":
                entry = _lower_camel(entry)
            if own := {
                key: text for key, text in entries[found].get("tags", {}).items() if common.get(key) != text
            }:
                entry["tags"] = own
            for note in found.notes:
                lines += yaml_text.comment(str(replace(note, place="")), "  ")
            lines += yaml_text.dump({found.address.key: entry}, "  ", blocks=[found.address.key])
    if handover:
        lines += ["", *yaml_text.commented_out(line.removeprefix("# ") for line in handover.splitlines())]
    return "\n".join(lines) + "\n"


def _common_tags(entries: list[Json]) -> Json:
    first, *others = (entry.get("tags", {}) for entry in entries)
    return {key: text for key, text in first.items() if others and all(o.get(key) == text for o in others)}


def _lower_camel(value: Any) -> Any:
    """EC2's keys, spelled like Batch's. A template holds no map whose keys are the user's."""
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _lower_camel(item) for key, item in value.items()}
    return [_lower_camel(item) for item in value] if isinstance(value, list) else value
