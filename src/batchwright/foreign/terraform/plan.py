"""The output of `terraform show -json PLAN`, and OpenTofu's."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from batchwright.foreign import sides
from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.foreign.planned import PlannedChange, Role, Tool, ToolAction, ToolPlan
from batchwright.foreign.terraform.references import Configuration, without_keys
from batchwright.foreign.terraform.state import flagged_paths, shown_resources
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import UNKNOWN, Json
from batchwright.parsing.marked import Marked

_OURS = "batchwright_"
_ACTIONS = {
    ("no-op",): ToolAction.KEEP,
    ("read",): ToolAction.KEEP,
    ("forget",): ToolAction.KEEP,
    ("create",): ToolAction.CREATE,
    ("update",): ToolAction.UPDATE,
    ("delete",): ToolAction.DELETE,
    ("delete", "create"): ToolAction.DELETE_THEN_CREATE,
    ("create", "delete"): ToolAction.CREATE_THEN_DELETE,
    ("create", "forget"): ToolAction.CREATE,
    ("forget", "create"): ToolAction.CREATE,
}
# The arguments whose values a finding can quote.
_NAMES = {"name", "compute_environment_name", "rule", "event_bus_name", "group_name"}
_PREFIXES = {"name_prefix", "compute_environment_name_prefix"}
_QUOTED = _NAMES | {"version", "job_execution_timeout_minutes"}


def read(document: Json, place: str) -> ToolPlan:
    if document.get("errored"):
        cause = "Terraform failed while making this plan, so changes are missing from it"
        raise BatchwrightError(cause, "Fix the errors of `terraform plan`, and plan again.", place)
    if not str(document.get("format_version", "1")).startswith(("0.", "1")):
        cause = f"plan format {document['format_version']} is not supported"
        raise BatchwrightError(cause, "Upgrade Batchwright.", place)
    reader = _Reader(document, place)
    entries = [entry for entry in _entries(document) if entry.get("mode") != "data"]
    changes = [change for entry in entries for change in reader.changes(entry)]
    return ToolPlan(Tool.TERRAFORM, changes, reader.region("aws"), secrets=frozenset(reader.secrets))


def _prior_resources(document: Json) -> Iterator[Json]:
    root = ((document.get("prior_state") or {}).get("values") or {}).get("root_module") or {}
    return (resource for _, resource in shown_resources(root))


def _entries(document: Json) -> Iterator[Json]:
    """The plan's changes, and then the resources that `-target` left out, which count as unchanged."""
    listed = document.get("resource_changes") or []
    yield from listed
    seen = {entry.get(key) for entry in listed for key in ("address", "previous_address")}
    for held in _prior_resources(document):
        if held["address"] not in seen and not held.get("deposed_key"):
            change = {"actions": ["no-op"], "before": held.get("values") or {}}
            yield {**held, "change": {**change, "before_sensitive": held.get("sensitive_values")}}


def _with_unknowns(value: Any, flags: Any) -> Any:
    if flags is True:
        return UNKNOWN
    if isinstance(flags, dict) and flags and isinstance(value, dict | None):
        known = value or {}
        return {key: _with_unknowns(known.get(key), flags.get(key)) for key in {**known, **flags}}
    if isinstance(flags, list) and isinstance(value, list):
        padded = value + [None] * (len(flags) - len(value))
        return [_with_unknowns(item, flags[i] if i < len(flags) else None) for i, item in enumerate(padded)]
    return value


class _Reader:
    def __init__(self, document: Json, place: str) -> None:
        self._document = document
        self._place = place
        self._configuration = Configuration(document.get("configuration") or {})
        self._written = cache(self._configuration.written)
        self._dependencies = {held["address"]: held.get("depends_on") for held in _prior_resources(document)}
        self.secrets: set[str] = set()

    def region(self, provider_key: str | None) -> str | None:
        providers = (self._document.get("configuration") or {}).get("provider_config") or {}
        provider = providers.get(provider_key) or {}
        expression = (provider.get("expressions") or {}).get("region") or {}
        value = expression.get("constant_value")
        match expression.get("references"):
            case [str(reference)] if reference.startswith("var.") and not provider.get("module_address"):
                value = (self._document.get("variables") or {}).get(reference[4:], {}).get("value")
        return value if isinstance(value, str) else None

    def changes(self, entry: Json) -> Iterator[PlannedChange]:
        change = entry["change"]
        old = change.get("before")
        new = _with_unknowns(change.get("after"), change.get("after_unknown"))
        if (role := sides.role_of(entry["type"], [old, new])) is None:
            return
        actions = tuple(change["actions"])
        if actions not in _ACTIONS:
            cause = f"{entry['address']} has actions that are not supported: {', '.join(actions)}"
            raise BatchwrightError(cause, "Upgrade Batchwright.", self._place)
        self._note_secrets(change)
        action = _ACTIONS[actions]
        if not old and action not in (ToolAction.CREATE, ToolAction.KEEP):
            raise LookupError("before")
        if "forget" in actions and action is ToolAction.CREATE:
            yield self._change(entry, role, ToolAction.KEEP, old, old)
            old = None
        yield self._change(entry, role, action, old, old if action is ToolAction.KEEP else new)

    def _change(
        self, entry: Json, role: Role, action: ToolAction, old: Json | None, new: Json | None
    ) -> PlannedChange:
        address, deposed = entry["address"], entry.get("deposed")
        declaration = without_keys(address)
        before = None if old is None else sides.side(TERRAFORM, role, old)
        after = before if new is old else None if new is None else sides.side(TERRAFORM, role, new)
        if action is ToolAction.DELETE:
            after = None
        provider_region = self.region(self._configuration.provider_key(declaration))
        is_edited = action is ToolAction.UPDATE
        has_blocks = role is Role.JOB_DEFINITION and after is not None
        return PlannedChange(
            address=f"{address} (deposed object {deposed})" if deposed else address,
            declaration=declaration,
            expression=address.removeprefix(f"{entry.get('module_address')}."),
            role=role,
            action=action,
            before=before,
            after=after,
            location=sides.location(role, before or after, provider_region),
            edited=sides.content(sides.differing(old, new) if is_edited and old and new else ()),
            empty_blocks=sides.empty_blocks(TERRAFORM, new) if has_blocks and new else (),
            written=self._written(declaration),
            dependencies=frozenset(self._dependencies.get(address) or ()),
            is_leftover=bool(deposed),
            is_batchwright=entry["type"].startswith(_OURS),
        )

    def _note_secrets(self, change: Json) -> None:
        """A value is as secret before the change as after it."""
        flags = (change.get("before_sensitive"), change.get("after_sensitive"))
        flagged = [path for mirror in flags for path in flagged_paths(mirror)]
        if any(not path or path[0] in _PREFIXES for path in flagged):
            flagged += [(name,) for name in _NAMES]
        paths = frozenset(path for path in flagged if path and path[-1] in _QUOTED and path[0] != "tags")
        for values in (change.get("before"), change.get("after")):
            self.secrets |= Marked(values, paths).secrets
