"""The engine's differences as the paths of Pulumi's detailed diff."""

from collections.abc import Sequence

from pulumi.runtime.proto.provider_pb2 import DiffResponse, PropertyDiff

from batchwright.foreign.dialects.argument_table import ARGUMENTS
from batchwright.kinds.registry import KINDS
from batchwright.model.compare import differences
from batchwright.model.values import Json, Path
from batchwright.operations.single.records import Preview
from batchwright.plugins.pulumi import paths, wire
from batchwright.plugins.pulumi.inputs import Inputs

# The output that stands for an action when no argument does.
_STAND_INS = {"finish": "status", "drain": "status", "update": "tagsAll", "adopt": "tagsAll"}
_OUTPUTS = {item.pulumi for table in ARGUMENTS.values() for item in table if item.output and item.attribute}


def in_program(olds: Json, old: Inputs, new: Inputs) -> set[Path]:
    """The paths at which the program differs from the state, in more than spelling."""
    found = differences(*KINDS[new.kind].request.comparable(old.given.request, new.given.request))
    changed = {paths.of_field(ARGUMENTS[new.kind], item.path) for item in found}
    before, after = wire.plain(olds.get("tagsAll", {})), wire.plain(new.tags_all)
    if isinstance(after, dict):
        keys = (key for key in {**before, **after} if before.get(key) != after.get(key))
        changed.update(_tag_path(key, old, new) for key in keys)
    else:
        changed.add(("tags",))
    # A value that has become a secret must not stay in the state as plain text.
    for key, value in new.checked.items():
        if key in olds and wire.has_secret(value) and not wire.has_secret(olds[key]):
            changed.add((key,))
    return changed - {()}


def in_aws(preview: Preview, old: Inputs, new: Inputs) -> set[Path]:
    """The paths at which AWS differs from the program."""
    if preview.state is None:
        return set()

    def locate(path: str) -> Path:
        section, _, key = path.partition(".")
        return _tag_path(key, old, new) if section == "tags" else paths.of_field(ARGUMENTS[new.kind], path)

    return {locate(item.path) for item in preview.differences} - {()}


def without_arguments(preview: Preview, olds: Json, old: Inputs, new: Inputs) -> set[Path]:
    """The paths that stand for an update which is due although no argument has changed."""
    if preview.action == "update" and old.given.keep_every_revision != new.given.keep_every_revision:
        return {("deregisterOnNewRevision",)}
    if preview.action:
        return {(_STAND_INS.get(preview.action, "arn"),)}
    if preview.state is None:
        return set()
    # A run that was killed after its write left the former ARN in the state, and with dependants.
    if preview.state.attributes["arn"] != wire.plain(olds.get("arn")):
        return {("arn",)}
    # Only an update can give a state the outputs that the release which wrote it did not have.
    outputs = (item for item in ARGUMENTS[new.kind] if item.output and item.pulumi not in olds)
    return {(item.pulumi,) for item in outputs if preview.state.attributes.get(item.attribute or "")}


def response(changed: set[Path], olds: Json, news: Json, replaces: Sequence[str] = ()) -> DiffResponse:
    detailed = {}
    for path in outermost(changed | {(key,) for key in replaces}, olds, news):
        before, after = (paths.value_at(side, path) for side in (olds, news))
        is_output = len(path) == 1 and after is None and path[0] in _OUTPUTS
        kind = "UPDATE" if is_output else "DELETE" if after is None else "ADD" if before is None else "UPDATE"
        detailed[path] = PropertyDiff(
            kind=PropertyDiff.Kind.Value(kind + ("_REPLACE" if path[0] in replaces else ""))
        )
    return DiffResponse(
        changes=DiffResponse.DIFF_SOME if detailed else DiffResponse.DIFF_NONE,
        diffs=sorted({str(path[0]) for path in detailed}),
        replaces=replaces,
        detailedDiff={paths.spell(path): diff for path, diff in detailed.items()},
        hasDetailedDiff=True,
    )


def outermost(changed: set[Path], olds: Json, news: Json) -> list[Path]:
    """No path leads into a secret or an unknown, or lies within another."""
    cut = {min((_reachable(side, path) for side in (olds, news)), key=len) for path in changed}
    return sorted(path for path in cut if not any(path[:length] in cut for length in range(len(path))))


def _reachable(properties: Json, path: Path) -> Path:
    for length in range(1, len(path)):
        value = paths.value_at(properties, path[:length])
        if wire.is_secret(value) or not isinstance(value, dict | None):
            return path[:length]
    return path


def _tag_path(key: str, old: Inputs, new: Inputs) -> Path:
    is_own = any(not isinstance(tags, dict) or key in tags for tags in (old.given.tags, new.given.tags))
    return ("tags" if is_own else "tagsAll", key)
