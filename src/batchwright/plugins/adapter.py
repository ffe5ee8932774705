"""What both providers do between a resource's arguments and `SingleResources`."""

import re
import secrets as randomness
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from batchwright.foreign.dialects.argument_table import ARGUMENTS, Argument
from batchwright.foreign.dialects.arguments import Dialect, Translation
from batchwright.kinds.registry import KINDS
from batchwright.model import masking
from batchwright.model.compare import differences, flatten
from batchwright.model.values import Json, Kind, Unknown, is_known, name_in
from batchwright.operations.single.records import ResourceSpec, ResourceState
from batchwright.operations.single.resources import SingleResources

Tags = Mapping[str, Any] | Unknown


def all_tags(default_tags: Tags, own: Tags) -> Json | Unknown:
    """`tags_all`. A resource's own tag wins."""
    if isinstance(default_tags, Unknown):
        return default_tags
    return own if isinstance(own, Unknown) else {**default_tags, **own}


def spec_of(
    kind: Kind,
    name: str,
    given: Translation,
    default_tags: Tags,
    *,
    instance: str | None = None,
    arn: object = None,
    secrets: frozenset[str] = frozenset(),
) -> ResourceSpec:
    """Tags whose very keys are unknown are left out, which only a preview can bear."""
    tags = all_tags(default_tags, given.tags)
    known = {} if isinstance(tags, Unknown) else tags
    spec = ResourceSpec(
        kind, name, given.request, known, given.keep_every_revision, secrets, instance, given.canary
    )
    return replace(spec, arn=arn) if arn and isinstance(arn, str) else spec


def generated_name(prefix: str) -> str:
    """For `name_prefix`: with a suffix of 26 characters that sorts by time, like the AWS provider's."""
    return f"{prefix}{datetime.now(UTC):%Y%m%d%H%M%S}{randomness.token_hex(6)}"


def read_import_id(text: str) -> tuple[str, str | None]:
    """The name and the region in NAME, NAME:REVISION or an ARN, each with an optional @REGION."""
    identifier, _, region = text.strip().partition("@")
    fields = identifier.split(":")
    in_arn = fields[3] if fields[0] == "arn" and len(fields) > 5 else None
    return name_in(identifier).partition(":")[0], region or in_arn or None


def outputs_of(dialect: Dialect, state: ResourceState) -> Json:
    """`arn`, `revision`, `status`, `service_role` and the like, and `tags_all`, as the tool names them."""
    return {
        dialect.name_of(argument): state.attributes.get(argument.attribute)
        if argument.attribute
        else dict(state.tags)
        for argument in ARGUMENTS[state.kind]
        if argument.attribute or argument.terraform == "tags_all"
    }


def same_meaning(kind: Kind, held: Json, wanted: Json) -> bool:
    """Whether two requests, or the same parts of them, differ in spelling alone."""
    return is_known([held, wanted]) and not differences(*KINDS[kind].request.comparable(held, wanted))


def arguments_of(dialect: Dialect, state: ResourceState, default_tags: Tags) -> Json:
    """For an import: the arguments that say what AWS holds, without what is unset."""
    arguments = {**dialect.write(state.kind, state.request), "name": state.name}
    own = _own_tags(state.tags, {}, (), default_tags)
    return {**arguments, "tags": own} if own else arguments


def secret_arguments(dialect: Dialect, state: ResourceState, *, by_name_too: bool) -> set[str]:
    """The arguments that an apply filled from a secret. What identifies a resource is never secret."""
    fields = {**KINDS[state.kind].request.normalised(state.request), "tags": dict(state.tags)}
    secret = {
        re.split(r"[.\[]", path)[0]
        for path, value in flatten(fields).items()
        if masking.is_sensitive(path, state.sensitive)
        or (by_name_too and masking.is_named_as_secret(path, value))
    }
    return {
        dialect.name_of(argument)
        for argument in ARGUMENTS[state.kind]
        if ("tags" if argument.terraform in ("tags", "tags_all") else argument.api) in secret
        and argument.terraform not in ("name", "type")
    }


def refresh(
    resources: SingleResources, dialect: Dialect, spec: ResourceSpec, stored: Json, default_tags: Tags
) -> tuple[Json, ResourceState] | None:
    """The stored arguments, changed only where AWS holds something that means otherwise. None if it is gone.

    `stored` is canonical and `spec` is made from it. Where AWS has no value any more, the result has None.
    Pass `tags_all` in `stored` too, so that a former default tag is not taken for the resource's own.
    """
    preview = resources.preview(spec, exists=True, drift_only=True)
    if preview.state is None:
        return None
    state, table = preview.state, ARGUMENTS[spec.kind]
    drifted = [item.path for item in preview.differences]
    arguments = _merged(dialect, table, stored, dialect.write(spec.kind, state.request), drifted, "")
    tags_all = next(dialect.name_of(argument) for argument in table if argument.terraform == "tags_all")
    before = {key: value for key, value in (stored.get("tags") or {}).items() if value is not None}
    own = _own_tags(state.tags, before, stored.get(tags_all) or (), default_tags)
    return arguments if own == before else {**arguments, "tags": own}, state


def _own_tags(held: Mapping[str, str], own: Collection[str], sent: Collection[str], defaults: Tags) -> Json:
    known = {} if isinstance(defaults, Unknown) else defaults
    return {
        key: value
        for key, value in held.items()
        if key in own or not (key in sent or known.get(key) == value)
    }


def _merged(
    dialect: Dialect, table: Sequence[Argument], stored: Json, held: Json, drifted: list[str], prefix: str
) -> Json:
    result = dict(stored)
    for argument in table:
        path, name = f"{prefix}{argument.api}", dialect.name_of(argument)
        if not argument.api or not any(f"{item}.".startswith((f"{path}.", f"{path}[")) for item in drifted):
            continue
        old, new = stored.get(name), held.get(name)
        if argument.type == "block" and argument.nesting == "one" and old and new:
            is_list = dialect.is_list(argument)
            old, new = (old[0], new[0]) if is_list else (old, new)
            inner = _merged(dialect, argument.members, old, new, drifted, f"{path}.")
            new = [inner] if is_list else inner
        result[name] = new
    return result
