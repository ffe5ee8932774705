"""The output of `pulumi preview --json`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from batchwright.foreign import sides
from batchwright.foreign.dialects.arguments import PULUMI
from batchwright.foreign.planned import REPLACEMENTS, PlannedChange, Role, Side, Tool, ToolAction, ToolPlan
from batchwright.foreign.pulumi.export import reveal
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Json, Unknown, is_known, map_leaves, name_in

COMMAND = "pulumi preview --json --show-sames --show-replacement-steps"

_OURS = "batchwright:index:"
_SECRET = Unknown("(a secret)")
_STAND_INS = {"04da6b54-80e4-46f7-96ec-b56ff0331ba9": UNKNOWN, "[secret]": _SECRET}
_ACTIONS = {"create": ToolAction.CREATE, "update": ToolAction.UPDATE, "delete": ToolAction.DELETE}
_REPLACING = {"replace", "create-replacement", "delete-replaced"}
_IMPORTING = {"import-replacement", "read-replacement"}


def read(document: Json, place: str) -> ToolPlan:
    if any(entry.get("severity") == "error" for entry in document.get("diagnostics") or ()):
        cause = "Pulumi failed while making this preview, so changes are missing from it"
        raise BatchwrightError(cause, "Fix the errors of `pulumi preview`, and preview again.", place)
    steps = document.get("steps") or []
    region = (document.get("config") or {}).get("aws:region")
    region = region if isinstance(region, str) and region not in _STAND_INS else None
    by_urn = defaultdict(list)
    for step in steps:
        if step["op"] != "refresh":
            by_urn[step["urn"]].append(step)
    changes = [
        change
        for urn, own in by_urn.items()
        for action, step in _actions(own)
        if (change := _change(urn, action, step, region))
    ]
    held = (change.before for change in changes if change.before)
    secrets = frozenset(side.name for side in held if side.name and side.attributes.get("name") is _SECRET)
    return ToolPlan(Tool.PULUMI, changes, region, _missing_flags(document, changes, by_urn, place), secrets)


def _missing_flags(
    document: Json, changes: Sequence[PlannedChange], by_urn: dict[str, list[Json]], place: str
) -> list[Problem]:
    """A missing flag is a gap only where the verdict could depend on what the preview leaves out."""
    risky = [c for c in changes if not c.is_batchwright and c.before and (c.deletes or c.edited)]
    risky = [change for change in risky if change.role in (*sides.BATCH_KINDS, Role.TEMPLATE)]
    shown = sum(step["op"] == "same" for own in by_urn.values() for step in own)
    lacks = {}
    hides_sames = (document.get("changeSummary") or {}).get("same", 0) > shown
    if hides_sames and any(c.deletes or c.role in (Role.JOB_DEFINITION, Role.TEMPLATE) for c in risky):
        lacks["--show-sames"] = "unchanged resources"
    if any({step["op"] for step in by_urn.get(change.address, ())} == {"replace"} for change in risky):
        lacks["--show-replacement-steps"] = "the order of replacements"
    cause = f"this preview leaves out {' and '.join(lacks.values())}"
    return [Problem(cause, f"Add {' and '.join(lacks)} to `pulumi preview --json`.", place)] if lacks else []


def _actions(steps: list[Json]) -> Iterator[tuple[ToolAction, Json]]:
    """A replacement is up to three steps. An old copy that awaits deletion shares its successor's URN."""
    replacing = [step for step in steps if step["op"] in _REPLACING]
    main = next((step for step in replacing if step["op"] != "delete-replaced"), None)
    is_imported = any(step["op"] in _IMPORTING for step in steps)
    if main and not is_imported:
        identity = (main.get("oldState") or {}).get("id")
        own = [s for s in replacing if s["op"] != "delete-replaced" or s["oldState"].get("id") == identity]
        order = [step["op"] for step in own if step["op"] != "replace"]
        # Without the steps, a name that stays can only be freed first.
        names = [(main.get(key) or {}).get("inputs", {}).get("name") for key in ("oldState", "newState")]
        deletes_first = order[0] == "delete-replaced" if order else names[0] == names[1]
        yield ToolAction.DELETE_THEN_CREATE if deletes_first else ToolAction.CREATE_THEN_DELETE, main
        steps = [step for step in steps if step not in own]
    for step in steps:
        if step["op"] == "delete-replaced":
            yield ToolAction.DELETE, step
        elif step["op"] not in _REPLACING:
            yield _ACTIONS.get(step["op"], ToolAction.KEEP), step


def _plain(properties: Json | None) -> Json:
    def convert(leaf: Any) -> Any:
        if isinstance(leaf, float) and leaf.is_integer():
            return int(leaf)
        return _STAND_INS.get(leaf, leaf) if isinstance(leaf, str) else leaf

    plain: Json = map_leaves(reveal(properties or {}).value, convert)
    return plain


def _side(role: Role, state: Json, identity: str | None) -> Side:
    outputs = _plain(state.get("outputs"))
    found = sides.side(PULUMI, role, _plain(state.get("inputs")) or outputs, {**outputs, "id": identity})
    if found.attributes.get("name") is _SECRET and identity:  # an id is never secret, and holds the name
        name = name_in(identity).rpartition(":stateMachine:")[2].partition(":")[0]
        return replace(found, name=name)
    return found


def _change(urn: str, action: ToolAction, step: Json, region: str | None) -> PlannedChange | None:
    old, new = step.get("oldState") or {}, step.get("newState") or {}
    _, _, types, name = urn.split("::", 3)
    token = types.rpartition("$")[2]
    if (role := sides.role_of(token, [old, new])) is None:
        return None
    if not old and action not in (ToolAction.CREATE, ToolAction.KEEP):
        raise LookupError("oldState")
    if old.get("retainOnDelete") or old.get("external"):  # its delete only forgets it
        if action is ToolAction.DELETE:
            action = ToolAction.KEEP
        elif action in REPLACEMENTS:
            action, old = ToolAction.CREATE, {}
    is_update = action is ToolAction.UPDATE
    before = _side(role, old, old.get("id")) if old else None
    if action is ToolAction.KEEP:
        before = after = before or _side(role, new, new.get("id"))
    elif action is ToolAction.DELETE:
        after = None
    else:
        # Outputs in a preview may be the old ones, so only the inputs count.
        after = _side(role, {"inputs": new.get("inputs")}, old.get("id") if is_update else None)
    is_leftover = bool(old.get("delete")) and action is ToolAction.DELETE
    inputs = _plain(new.get("inputs"))
    return PlannedChange(
        address=f"{urn} (old copy)" if is_leftover else urn,
        declaration=urn,
        expression=f"`{name}`",
        role=role,
        action=action,
        before=before,
        after=after,
        location=sides.location(role, before or after, region),
        edited=_edited(step, _plain(old.get("inputs")), inputs) if is_update else frozenset(),
        empty_blocks=sides.empty_blocks(PULUMI, inputs) if role is Role.JOB_DEFINITION else (),
        dependencies=frozenset((new or old).get("dependencies") or ()),
        is_leftover=is_leftover,
        is_batchwright=token.startswith(_OURS),
    )


def _edited(step: Json, old: Json, new: Json) -> frozenset[str]:
    """The engine's own word is best: it can compare secrets, and knows of drift."""
    paths = [*(step.get("diffReasons") or ()), *(step.get("detailedDiff") or ())]
    named = [re.split(r"[.\[]", path)[0] for path in paths]
    hidden = [key for key, value in new.items() if not is_known(value)]
    edited = named or sides.differing(old, new) or hidden
    return sides.content(key for key in edited if not key.startswith("__"))
