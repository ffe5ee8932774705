"""Changed fields as lines of a diff."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from batchwright import Change, Difference
from batchwright.cli.views.words import count
from batchwright.model.masking import MASK
from batchwright.model.values import Deferred, Ref, Unknown

_WIDTH = 96
_CONTEXT = 2
_ATTRIBUTES = {"arn": "ARN", "arnPrefix": "ARN prefix"}

# The fields that say most about a new resource. The first group that matches is the field's label.
_HEADLINE = re.compile(
    r"(?:^|\.)(image|command|instanceTypes|maxvCpus|numNodes|priority|shareDecaySeconds|platformCapabilities"
    r"|ImageId|imageIdOverride|UserData|roleArn|jobRoleArn|privileged|schedulingPolicyArn|ScheduleExpression|totalQuantity)$"
    r"|^computeResources\.(type)$|resourceRequirements\[(\w+)]\.value$|\.Ebs\.(VolumeSize)$"
)
_MEMBERS = {
    "environments": re.compile(r"computeEnvironmentOrder\[(.+)]\.order"),
    "shares": re.compile(r"fairsharePolicy\.shareDistribution\[(.+)]\.\w+"),
    "states": re.compile(r"definition\.States\.([^.]+)\.Type"),
}
_MOST_HEADLINES = 6


class Line(NamedTuple):
    """`sign` is +, -, ~ or a space. `text` is not yet safe to print."""

    sign: str
    text: str


def field_lines(change: Change, *, full: bool, inline: bool = True) -> list[Line]:
    """With `inline`, a short change is one line: `old -> new`."""
    if change.action == "create" and not full:
        return _summary(change.differences)
    return [line for item in change.differences for line in difference_lines(item, inline=inline)]


def difference_lines(item: Difference, *, inline: bool = True) -> Iterator[Line]:
    old, new = _text_lines(item.before), _text_lines(item.after)
    if old is not None and new is not None and max(len(old), len(new)) > 1:
        yield Line("~" if inline else " ", f"{item.path}:")
        yield from _line_diff(old, new)
        return
    before, after = value_text(item.before), value_text(item.after)
    if item.before is None or item.after is None or not inline:
        if item.before is not None:
            yield Line("-", f"{item.path}: {before}")
        if item.after is not None:
            yield Line("+", f"{item.path}: {after}")
    elif len(item.path + before + after) <= _WIDTH:
        yield Line("~", f"{item.path}: {before} -> {after}")
    else:
        yield from (Line("~", f"{item.path}:"), Line("-", f"  {before}"), Line("+", f"  {after}"))


def value_text(value: Any) -> str:
    """Text is quoted, so that it cannot be taken for our own words."""
    if isinstance(value, Deferred) and len(value.parts) == 1 and isinstance(value.parts[0], Ref):
        return _awaited(value.parts[0])
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, Unknown) or value == MASK:
        return str(value)
    if value is None or isinstance(value, str | int | float | dict | Deferred):
        return json.dumps(value, ensure_ascii=False, default=_spelled_out)
    return str(value)


def _awaited(ref: Ref) -> str:
    return f"the new {_ATTRIBUTES.get(ref.attribute, ref.attribute)} of {ref.address}"


def _spelled_out(value: Any) -> str:
    if not isinstance(value, Deferred):
        return str(value)
    return "".join(f"<{_awaited(part)}>" if isinstance(part, Ref) else part for part in value.parts)


def _text_lines(value: Any) -> list[str] | None:
    if value is None:
        return []
    return _spelled_out(value).split("\n") if isinstance(value, str | Deferred) else None


def _line_diff(old: list[str], new: list[str]) -> Iterator[Line]:
    if all(lines[-1] == "" for lines in (old, new) if lines):
        old, new = old[:-1], new[:-1]
    reached = 0
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        if group[0][1] > reached:
            yield Line(" ", "  ...")
        for kind, old_start, reached, new_start, new_end in group:
            yield from (Line(" " if kind == "equal" else "-", f"  {text}") for text in old[old_start:reached])
            if kind != "equal":
                yield from (Line("+", f"  {text}") for text in new[new_start:new_end])
    if reached < len(old):
        yield Line(" ", "  ...")


def _summary(differences: Sequence[Difference]) -> list[Line]:
    headlines: list[str] = []
    members: dict[str, dict[str, None]] = {}
    shown = 0
    for item in differences:
        found = None if item.path.startswith(("definition.", "tags.")) else _HEADLINE.search(item.path)
        if found and len(headlines) < _MOST_HEADLINES:
            headlines.append(f"{next(filter(None, found.groups()))}: {_brief(item.after)}")
            shown += 1
        for label, pattern in _MEMBERS.items():
            if member := pattern.fullmatch(item.path):
                members.setdefault(label, {})[member[1]] = None
                shown += 1
    headlines += [f"{label}: {_clipped(', '.join(names))}" for label, names in members.items()]
    if rest := len(differences) - shown:
        headlines.append(f"and {count(rest, 'more field')}" if headlines else count(rest, "field"))
    lines: list[str] = []
    for headline in headlines:
        if lines and len(lines[-1] + headline) < _WIDTH:
            lines[-1] += f"; {headline}"
        else:
            lines.append(headline)
    return [Line(" ", line) for line in lines]


def _brief(value: Any) -> str:
    lines = _text_lines(value) or []
    return count(len(lines) - (lines[-1] == ""), "line") if len(lines) > 1 else _clipped(value_text(value))


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
