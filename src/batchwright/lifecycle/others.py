"""What others control: the fields in `lifecycle.ignore`, and the tags in `ignoreTags`.

AWS's values are put in the place of the file's before anything is planned. So they make no change, and
whatever is made anew, such as a revision or a replacement, has them too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from batchwright.lifecycle.context import Context
from batchwright.model import masking, tags
from batchwright.model.compare import LIST_KEYS
from batchwright.model.desired import Resource


def with_their_values(context: Context, resource: Resource) -> Resource:
    patterns, paths = context.stack.ignored_tags, resource.lifecycle.ignore
    if not (patterns or paths):
        return resource
    rules = context.kinds[resource.address.kind]
    if (live := rules.deployed(context, resource)) is None:
        return resource
    # They change a job definition by registering a revision, which need not have the stack's tag.
    newest = context.observed.named(live.kind, live.name)[0] if live.revision else live
    request, held, taken = resource.request, rules.request.request_of(newest), dict[str, Any]()
    for path in paths:
        is_our_doing = path in (("state",), ("State",)) and (live.is_superseded or live.removed_at)
        request = request if is_our_doing else _taking(request, held, path, "")
        taken = _taking(taken, held, path, "")
    secrets = masking.sensitive_values(rules.request.normalised(taken), tags.read_sensitive(live.tags))
    theirs = tags.users_own(live.tags)
    own = {key: value for key, value in resource.tags.items() if not tags.is_ignored(key, patterns)}
    kept = {key: value for key, value in theirs.items() if tags.is_ignored(key, patterns)}
    return replace(resource, request=request, tags={**own, **kept}, secrets=resource.secrets | secrets)


def _taking(wanted: Any, held: Any, path: Sequence[str], field: str) -> Any:
    """`wanted`, with what `held` has at that path. None is absent."""
    if not path or (wanted is None and held is None):
        return held
    step, rest = path[0], path[1:]
    if isinstance(held if wanted is None else wanted, list):
        return _taking_an_item(wanted or [], held if isinstance(held, list) else [], step, rest, field)
    if not isinstance(wanted, dict | None):
        return wanted
    own = dict(wanted or {})
    own[step] = _taking(own.get(step), held.get(step) if isinstance(held, dict) else None, rest, step)
    if own[step] is None:
        del own[step]
    return own if own or wanted is not None else None


def _taking_an_item(
    wanted: list[Any], held: list[Any], label: str, rest: Sequence[str], field: str
) -> list[Any]:
    key = LIST_KEYS.get(field)

    def place(items: list[Any]) -> int | None:
        labels = (item.get(key) if key and isinstance(item, dict) else n for n, item in enumerate(items))
        return next((index for index, found in enumerate(labels) if str(found) == label), None)

    ours, theirs = place(wanted), place(held)
    if ours is None:
        return wanted if theirs is None else [*wanted, held[theirs]]
    if theirs is None and rest:  # the file's item is new, and needs all its fields
        return wanted
    item = _taking(wanted[ours], None if theirs is None else held[theirs], rest, "")
    return [*wanted[:ours], *([] if item is None else [item]), *wanted[ours + 1 :]]
