"""Chooses a stage, and lays its settings over the file's."""

import re
from typing import NamedTuple

from batchwright.model.values import Kind
from batchwright.parsing.nodes import Node, fatal
from batchwright.parsing.reader import COMMENT_KEYS, Reader
from batchwright.parsing.report import Report, suggest
from batchwright.stackfile.merging import merged
from batchwright.stackfile.settings import STACK_FILE, STAGE, mapping_in

VARIABLE = "BATCHWRIGHT_STAGE"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_MOST = 100
_BY_ENTRY = ("templates", *Kind)  # merged once it is known what kind of request each entry is


class Staged(NamedTuple):
    """`top` is the file's top level with the stage's settings, and `own` the stage alone."""

    name: str | None
    top: dict[str, Node]
    own: dict[str, Node]


def stages_in(top: dict[str, Node], report: Report) -> dict[str, Node]:
    given = mapping_in(report, top.get("stages"), "stages")
    stages = {name: node for name, node in given.items() if not name.startswith(COMMENT_KEYS)}
    for name, node in stages.items():
        if not _NAME.fullmatch(name):
            raise fatal(node, f"a stage cannot be called {name!r}", "Use letters, digits, - and _.")
    if len(stages) > _MOST:
        raise fatal(top["stages"], f"there are more stages than the limit of {_MOST}", "Split the file.")
    return stages


def staged(root: Node, top: dict[str, Node], name: str | None, report: Report) -> Staged:
    stages = stages_in(top, report)
    if name is None and not stages:
        return Staged(None, top, {})
    if not stages:
        raise fatal(root, f"the file has no `stages`, so there is no stage {name!r}", "Leave --stage out.")
    if name is None:
        remedy = f"Pass --stage, or set {VARIABLE}, to one of: {', '.join(stages)}."
        raise fatal(top["stages"], "the file has stages, and none is chosen", remedy)
    if name not in stages:
        raise fatal(top["stages"], f"there is no stage {name!r}", suggest(name, stages))
    reader, where = Reader(report), f"the stage {name}"
    own = reader.entries(mapping_in(report, stages[name], where), STAGE, where)
    laid = dict(top)
    for key, node in own.items():
        if key in _BY_ENTRY:
            continue
        are_mappings = key in top and isinstance(top[key].value, dict) and isinstance(node.value, dict)
        laid[key] = merged(reader, top[key], node, STACK_FILE.members[key]) if are_mappings else node
        if node.value is None:
            del laid[key]
    return Staged(name, laid, own)
