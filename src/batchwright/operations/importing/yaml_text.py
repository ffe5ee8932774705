"""YAML as a person would write it, that reads back as exactly the same values."""

import re
import textwrap
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import yaml

from batchwright.model.found import escaped
from batchwright.model.messages import CONTROL, spell_out
from batchwright.model.values import Json

_WIDTH = 110
_LONGEST_INLINE = 80
_NO_FOLDING = 10**9
_FIRST_KEYS = ("name", "type", "order", "image", "Key", "Comment", "StartAt", "Type", "Resource")
_LAST_KEYS = ("userData", "definition", "Next", "End")
_PLACES = {key: place for place, key in enumerate((*_FIRST_KEYS, "", *_LAST_KEYS), -len(_FIRST_KEYS))}
# What either version of YAML reads as something other than text, beyond what PyYAML knows of.
_RETYPED = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?|0o[0-7]+|[yYnN]")
_UNPRINTABLE = re.compile(f"{CONTROL.pattern}|[\ufeff\ufffe\uffff]")


def comment(text: str, indent: str = "") -> list[str]:
    plain = spell_out(text, _UNPRINTABLE)
    lines = textwrap.wrap(plain, _WIDTH - len(indent) - 2, break_long_words=False, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def commented_out(lines: Iterable[str]) -> list[str]:
    return [f"# {_UNPRINTABLE.sub('?', line)}".rstrip() for line in lines]


def dump(mapping: Json, indent: str = "", blocks: Collection[str] = ()) -> list[str]:
    """The values of the keys in `blocks` are never written on one line."""
    node = _node(mapping, False, blocks)
    text = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING)
    return [indent + line if line else "" for line in text.removesuffix("\n").split("\n")]


def _node(value: Any, inline: bool = True, blocks: Collection[str] = ()) -> yaml.Node:
    flow = inline and _inline_length(value) <= _LONGEST_INLINE
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: _PLACES.get(key, 0))
        pairs = [(_node(key), _node(value[key], inline=key not in blocks)) for key in keys]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=flow)
    if isinstance(value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", [_node(item) for item in value], flow_style=flow)
    if not isinstance(value, str | datetime):
        return yaml.representer.SafeRepresenter().represent_data(value)
    text = escaped(value) if isinstance(value, str) else value.isoformat()
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=_style(text))


def _inline_length(value: Any, depth: int = 0) -> float:
    """Infinite for what reads badly on one line: deep nesting, several lines, or a reference."""
    if not isinstance(value, dict | list):
        return float("inf") if "\n" in str(value) or "${{" in str(value) else len(str(value)) + 2
    items = [*value, *value.values()] if isinstance(value, dict) else value
    if items and depth > 1:
        return float("inf")
    return sum(_inline_length(item, depth + 1) for item in items)


def _style(text: str) -> str | None:
    if _UNPRINTABLE.search(text.replace("\n", "").replace("\t", "")) or _RETYPED.fullmatch(text):
        return '"'
    if "\n" not in text:
        return None
    # A block cannot begin with white space unless it states its indentation, nor end the file with a blank.
    return '"' if text[0].isspace() or text.endswith("\n\n") else "|"


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> Any:
        style = super().choose_scalar_style()
        event: Any = self.event
        if event.style == "|" and not self.flow_level and not self.simple_key_context:
            return "|"  # PyYAML declines for a tab or a trailing space, and scripts have both
        return '"' if style == "'" and not set(event.value) & set('"\\') else style

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """A line of the file for each line of the text."""
        lines = re.findall(r"[^\n]*\n|[^\n]+", text) if split and not self.flow_level else []
        if len(lines) < 2:
            super().write_double_quoted(text, split)
            return
        quoted = (yaml.safe_dump(line, default_style='"', width=_NO_FOLDING).strip()[1:-1] for line in lines)
        margin = "\\\n" + " " * (self.indent or 0)
        self.write_indicator(f'"{margin}' + margin.join(re.sub("^ ", r"\\ ", q) for q in quoted) + '"', True)
