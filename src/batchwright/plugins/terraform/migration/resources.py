"""Renames a module's Batch resources and the references to them, and adds their `moved` blocks."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from batchwright.foreign.dialects.argument_table import TERRAFORM_TYPES
from batchwright.foreign.dialects.arguments import FORMER_ARGUMENTS
from batchwright.model.problems import Problem
from batchwright.plugins.terraform.migration.hcl import (
    Attribute,
    Block,
    File,
    descendants,
    steps_after,
    text_of,
)
from batchwright.plugins.terraform.migration.modules import Address, Module, entries_of

OLD_TYPES = {f"aws_batch_{name}": kind for kind, name in TERRAFORM_TYPES.items()}
NEW_TYPES = {f"batchwright_{name}" for name in TERRAFORM_TYPES.values()}
_OLD, _NEW = "aws_batch", "batchwright"
_ADDRESS = re.compile(rf"(?<![\w-])(?<!data\.)({'|'.join(OLD_TYPES)})\.([\w-]+)")
_ADVICE = {
    ("aws_batch_job_definition", "id"): (
        "A job definition's id becomes its name, which always means the newest revision",
        "For the revision's ARN, use arn.",
    ),
    ("aws_batch_job_queue", "compute_environments"): (
        "A queue has no compute_environments here",
        "Use compute_environment_order[*].compute_environment.",
    ),
}


def provider_of(block: Block) -> str:
    given = block.attributes.get("provider")
    return text_of(given.value).strip('"') if given else "aws"


def choose(module: Module) -> list[Problem]:
    """Sets `module.moving` to what can be moved, and returns why the rest cannot."""
    declared = [block for block in module.blocks("resource") if len(block.labels) == 2]
    taken = {tuple(block.labels) for block in declared}
    in_json = {place: path.read_text(errors="replace") for place, path in module.json_files().items()}
    reasons: dict[Address, Problem | None] = {}
    for block in declared:
        type_, name = address = block.labels[0], block.labels[1]
        if type_ not in OLD_TYPES or reasons.get(address):
            continue
        why = None
        if (renamed(type_), name) in taken:
            why = f"{renamed(type_)}.{name} exists too"
        elif provider_of(block).partition(".")[0].partition("[")[0] != "aws":
            why = "its provider is not called aws"
        elif where := next((at for at, text in in_json.items() if type_ in text and name in text), None):
            why = f"{where} may refer to it, and JSON is not rewritten"
        cause = f"{type_}.{name} is not moved: {why}"
        reasons[address] = Problem(cause, "Move it by hand.", block.place) if why else None
    problems = [problem for problem in reasons.values() if problem]
    problems += (
        Problem("Batch resources in a JSON file are not moved", "Change what generates it.", at)
        for at, text in in_json.items()
        if any(f'"{type_}"' in text for type_ in OLD_TYPES)
    )
    module.moving = {address for address, problem in reasons.items() if problem is None}
    return problems


def move(module: Module) -> list[Problem]:
    """Returns what the user must look at."""
    ours = module.moving
    problems: list[Problem] = []
    for file in module.files:
        for block in file.blocks:
            if block.type == "resource" and tuple(block.labels) in ours:
                _declare(file, block)
            if block.type == "import":
                problems += _import(file, block, module)
            if ours and block.type not in ("moved", "removed"):  # those name former addresses on purpose
                problems += _references(file, block, ours)
    tests = [module.directory, *filter(lambda path: path.is_dir(), [module.directory / "tests"])]
    for path in (path for folder in tests for path in entries_of(folder, ".tftest.hcl", ".tofutest.hcl")):
        if path.is_file() and ours & set(_ADDRESS.findall(path.read_text(errors="replace"))):
            place = f"{module.shown_as}/{path.relative_to(module.directory)}"
            problems.append(Problem("Tests are not rewritten", "Rename the resources in it by hand.", place))
    return problems


def renamed(type_: str) -> str:
    return _NEW + type_.removeprefix(_OLD)


def _rename(file: File, node: Node, at: int = 0) -> None:
    file.replace(node, _NEW, at, len(_OLD))


def _declare(file: File, block: Block) -> None:
    (type_, name), label = block.labels, block.words[1]
    _rename(file, label, text_of(label).index(_OLD))
    if given := block.attributes.get("provider"):
        file.replace(given.value, _NEW, text_of(given.value).index("aws"), len("aws"))
    former = FORMER_ARGUMENTS.get(OLD_TYPES[type_], {})
    for attribute in block.attributes.values():
        if attribute.name == "compute_environments" and attribute.name in former:
            _as_ordered_blocks(file, attribute)
        elif attribute.name in former:
            file.replace(attribute.key, former[attribute.name].ljust(len(attribute.name)))
    for lifecycle in (inner for inner in block.blocks if inner.type == "lifecycle"):
        ignored = lifecycle.attributes.get("ignore_changes")
        for node in descendants(ignored.value) if ignored else ():
            if node.type == "variable_expr" and text_of(node) in former:
                file.replace(node, former[text_of(node)])
    if not file.is_override:
        file.insert_after(
            block.node, f"\nmoved {{\n  from = {type_}.{name}\n  to   = {renamed(type_)}.{name}\n}}"
        )


def _as_ordered_blocks(file: File, attribute: Attribute) -> None:
    """Version 5 of the AWS provider numbers the list from 0."""
    indent, block = file.indent_of(attribute.node), "compute_environment_order"
    before = after = ""
    if not file.begins_a_line(attribute.node):  # A block on one line may hold no other block.
        before, after, indent = f"\n{indent}  ", f"\n{indent}", f"{indent}  "
    opening = f'{before}dynamic "{block}" {{\n{indent}  for_each = '
    file.replace(attribute.node, opening, 0, attribute.value.start_byte - attribute.node.start_byte)
    lines = [
        "  content {",
        f"    order               = {block}.key",
        f"    compute_environment = {block}.value",
        "  }",
        "}",
    ]
    file.insert(attribute.value.end_byte, "".join(f"\n{indent}{line}" for line in lines) + after)


def _references(file: File, block: Block, ours: set[Address]) -> Iterator[Problem]:
    for node in descendants(block.node):
        if node.type != "variable_expr" or (type_ := text_of(node)) in ("data", "var", "local", "module"):
            continue
        if type_ not in OLD_TYPES:
            for step in steps_after(node):
                if text_of(step).startswith("compute_environment_name"):
                    cause = "If this is an environment's compute_environment_name, it is now called name"
                    yield Problem(cause, "Rename it by hand.", file.place(step))
            continue
        name, attribute, *_ = [*steps_after(node), None, None]
        if name is None or (type_, text_of(name)) not in ours:
            continue
        _rename(file, node)
        used = text_of(attribute) if attribute else ""
        if attribute and used.startswith("compute_environment_name"):
            used = FORMER_ARGUMENTS.get(OLD_TYPES[type_], {}).get(used, used)
            file.replace(attribute, used)
        if advice := _ADVICE.get((type_, used)):
            yield Problem(*advice, file.place(node))
    # Before Terraform 0.12, these were written in quotes.
    for depends_on in filter(None, [block.attributes.get("depends_on")]):
        for node in (node for node in descendants(depends_on.value) if node.type == "template_literal"):
            if (found := _ADDRESS.match(text_of(node))) and found.groups() in ours:
                _rename(file, node)


def _import(file: File, block: Block, module: Module) -> Iterator[Problem]:
    """Renames the target of an import block, which may be a resource of a module that this one calls."""
    to = block.attributes.get("to")
    first = (
        next((node for node in descendants(to.value) if node.type == "variable_expr"), None) if to else None
    )
    names = [first, *steps_after(first)] if first else []
    target: Module | None = module
    while target and len(names) > 2 and text_of(names[0]) == "module":
        target, names = target.called(text_of(names[1])), names[2:]
    if target is None or tuple(map(text_of, names[:2])) not in target.moving:
        return
    _rename(file, names[0])
    if given := block.attributes.get("provider"):
        file.replace(given.value, text_of(given.value).replace("aws", _NEW, 1))
    if given := block.attributes.get("identity"):
        yield Problem("This provider imports by id only", "Give the ARN as id.", given.place)
