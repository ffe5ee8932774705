"""Finds a --var or a stage's key that nothing uses. If it is misspelt, the default applies unnoticed."""

from collections.abc import Collection, Iterator, Mapping

from batchwright.parsing.nodes import Node, field_of, texts_in
from batchwright.parsing.reader import COMMENT_KEYS
from batchwright.parsing.report import Report, closest, suggest

Steps = tuple[str, ...]


def check_given_variables(
    given: Collection[str], defaults: Collection[str], root: Node, used: Collection[Steps], report: Report
) -> None:
    known = {*defaults, *(steps[1] for steps in used if steps[0] == "vars")}
    for name in given:
        if name not in known and not _mentions(root, f"vars.{name}"):
            cause = f"--var {name} is not a variable of this file"
            report.error(Node(None, root.file, 0), cause, suggest(name, sorted(known)))


def check_stage(own: Mapping[str, Node], root: Node, used: Collection[Steps], report: Report) -> None:
    """`used` has the paths that the stage has read, such as ("vars", "sizes", "memory")."""
    for section in sorted(own.keys() & {"vars", "templates", "sources"}):
        for steps, node, siblings in _additions((section,), own[section], field_of(root, section)):
            name, is_a_variable = ".".join(steps), section == "vars" and len(steps) == 2
            if any(path[: len(steps)] == steps[: len(path)] for path in used) or _mentions(root, name):
                continue
            used_beside = (path[len(steps) - 1] for path in used if path[: len(steps) - 1] == steps[:-1])
            known = sorted({*siblings, *used_beside})
            # A spare template or a spare part of a variable does no harm, unless it was meant for another.
            if is_a_variable or closest(steps[-1], known):
                report.error(node, f"the stage sets {name}, which nothing uses", suggest(steps[-1], known))


def _additions(steps: Steps, own: Node, base: Node | None) -> Iterator[tuple[Steps, Node, Collection[str]]]:
    """Each key that only the stage has, with the keys that the file has there."""
    below = base.value if base and isinstance(base.value, dict) else {}
    for key, node in own.value.items() if isinstance(own.value, dict) else ():
        if key not in below and not key.startswith(COMMENT_KEYS):
            yield (*steps, key), node, below
        elif key in below and steps[0] != "templates":
            yield from _additions((*steps, key), node, below[key])


def _mentions(node: Node, variable: str) -> bool:
    """Whether the file names a variable somewhere that was not evaluated, such as an overridden default."""
    return any(variable + end in text.value for text in texts_in(node) for end in " }.[")
