"""The `retention` that was applied is recorded on tags, so that `prune` obeys no edit that nobody applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import RetentionFrom
from batchwright.model import tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Retention, Stack
from batchwright.model.durations import format_duration
from batchwright.model.live import Live
from batchwright.model.observed import Observed

_NAMES = {
    "ignored_machines": "ignoreMachines",
    "ignored_buses": "ignoreBuses",
    "ignored_functions": "ignoreFunctions",
    "ignored_words": "ignoreWords",
}


def record_of(stack: Stack) -> str:
    return tags.write_retention(stack.lasting_retention or stack.retention)


def differences(context: Context, live: Live) -> list[Difference]:
    """For the plan. A provider's tool shows a change of its settings in its own way."""
    held, wanted = live.tags.get(tags.RETENTION), record_of(context.stack)
    if held in (None, wanted) or context.options.tidying.retention_from is not RetentionFrom.FILE:
        return []
    before, after = (_settings(tags.read_retention(text)) for text in (held, wanted))
    changed = (key for key in after if before.get(key) != after[key])
    return [Difference(f"retention.{key}", before.get(key), after[key]) for key in changed]


def as_in_a_file(retention: Retention) -> dict[str, object]:
    """Without the defaults."""
    defaults = _settings(Retention())
    return {key: value for key, value in _settings(retention).items() if value != defaults[key]}


def _settings(retention: Retention | None) -> Mapping[str, object]:
    if retention is None:
        return {}
    lists = {**_NAMES, "only_machines": "onlyMachines", "scan": "scan"}
    names = {key: sorted(map(str, getattr(retention, field))) or None for field, key in lists.items()}
    return {"keep": retention.keep or "all", "grace": format_duration(retention.grace), **names}


def applied(observed: Observed, stack: str) -> list[Retention]:
    """Each different record. An old revision's is from an earlier deploy, and so is left out."""
    each_name = (found for by_name in observed.resources.values() for found in by_name.values())
    newest = (next((live for live in found if live.owner == stack), None) for found in each_name)
    return _read(filter(None, newest))


def _read(lives: Iterable[Live]) -> list[Retention]:
    texts = {live.tags.get(tags.RETENTION, "") for live in lives}
    return [retention for text in sorted(texts) if (retention := tags.read_retention(text))]


def safest(several: Sequence[Retention]) -> Retention:
    """It keeps whatever any of them keeps."""
    keeps = [one.keep for one in several]
    only = [one.only_machines for one in several]
    common = Retention(
        keep=max(filter(None, keeps)) if all(keeps) else None,
        grace=max(one.grace for one in several),
        scan=frozenset(source for one in several for source in one.scan),
        only_machines=frozenset[str]().union(*only) if all(only) else frozenset(),
    )
    ignored: dict[str, Any] = {
        field: frozenset.intersection(*(getattr(one, field) for one in several)) for field in _NAMES
    }
    return replace(common, **ignored)


def to_scan_without_a_file(observed: Observed, stack: str) -> Retention:
    """Where to scan and what to overlook. `keep` and `grace` are read from each resource's own record."""
    recorded = _read(observed.owned_by(stack)) or [Retention()]
    ignored = {field: frozenset().union(*(getattr(one, field) for one in recorded)) for field in _NAMES}
    return replace(safest(recorded), keep=Retention.keep, grace=Retention.grace, **ignored)
