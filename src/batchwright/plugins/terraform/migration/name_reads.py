"""Finds where a configuration reads an environment's name, by following the environments through it."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

from batchwright.model.values import Kind
from batchwright.plugins.terraform.migration.hcl import Block, File, descendants, text_of
from batchwright.plugins.terraform.schema import TABLES

Reference = tuple[str, ...]  # such as ("local", "pools") or ("module", "batch", "compute_environments")

_NAMES = {"name", "id", "compute_environment_name"}
_OTHER_ATTRIBUTES = {argument.terraform for argument in TABLES[Kind.COMPUTE_ENVIRONMENT]} - _NAMES
_YIELD_NO_ENVIRONMENT = ("new_index", "for_cond", "binary_operation")


def uses(file: File, scope: Node, references: Collection[Reference]) -> Iterator[Node]:
    """Where each reference ends up: in a step that reads a name, or whole in an attribute."""
    for node in (node for node in descendants(scope) if node.type == "variable_expr"):
        steps = _steps_after(node)
        named = [at for at, step in enumerate(steps) if step.type == "identifier"]
        words = (text_of(node), *(text_of(steps[at]) for at in named))
        for length in (length for length in range(1, min(len(words), 3) + 1) if words[:length] in references):
            yield from _follow(file, node, steps[named[length - 2] + 1 :] if length > 1 else steps)


def _follow(file: File, node: Node, steps: list[Node]) -> Iterator[Node]:
    """Outwards. A step that is no attribute of an environment is taken for a key of a map of them."""
    while parent := node.parent:
        for step in steps:
            word = text_of(step) if step.type == "identifier" else text_of(step)[1:-1]
            if word in _NAMES:
                yield step
            if word in _NAMES or word in _OTHER_ATTRIBUTES:
                return
        if parent.type in ("for_intro", "template_for_start"):
            value = [child for child in parent.children if child.type == "identifier"][-1]
            for part in (parent.parent or parent).children:
                yield from uses(file, part, [(text_of(value),)]) if part != parent else ()
            return
        if parent.type == "attribute":
            yield from _in_each(file, parent) if text_of(parent.children[0]) == "for_each" else [parent]
            return
        function = text_of(parent.children[0]) if parent.type == "function_call" else ""
        if parent.type in _YIELD_NO_ENVIRONMENT or function in ("keys", "length"):
            return
        keys = [one for one in node.children if one.type == "expression"][1:2] if function == "lookup" else []
        node, steps = parent, [*keys, *_steps_after(parent)]


def _in_each(file: File, for_each: Node) -> Iterator[Node]:
    body = for_each.parent
    if body and body.parent and body.parent.type == "block":
        block = Block(file, body.parent)
        iterator = block.attributes.get("iterator")
        name = text_of(iterator.value) if iterator else block.name if block.type == "dynamic" else "each"
        for part in (part for part in body.children if part != for_each):
            yield from uses(file, part, [(name, "value")])


def _steps_after(node: Node) -> list[Node]:
    """The names and keys that follow a value: in `a.b["k"]`, `b` and `"k"`."""
    steps: list[Node] = []
    following = node.next_named_sibling
    while following and following.type in ("get_attr", "index", "splat"):
        for step in following.named_children[0].named_children if following.type == "splat" else [following]:
            last = step.named_children[-1] if step.named_children else step
            steps.append(last.named_children[-1] if last.type == "new_index" else last)
        following = following.next_named_sibling
    return steps
