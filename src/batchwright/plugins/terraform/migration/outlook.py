"""What will break after a migration, although every file can be rewritten."""

import re
from collections.abc import Iterator, Sequence

from batchwright.model.problems import Problem
from batchwright.plugins.terraform.migration.hcl import Attribute, descendants, steps_after, text_of
from batchwright.plugins.terraform.migration.modules import Module
from batchwright.plugins.terraform.migration.name_reads import Reference, uses

_MOVES_SINCE = (1, 8, 0)
_CONSTRAINT = re.compile(r"(~>|[<>!]?=|[<>])?\s*v?(\d+(?:\.\d+){0,2})")
_RENAMED_IN_AWS = (
    "After its first replacement, an environment's name in AWS has a suffix, and its name and id here do not",
    "Where AWS's own is meant, use physical_name or arn.",
)


def warnings(modules: Sequence[Module]) -> Iterator[Problem]:
    """`modules` come after those that they call."""
    if not any(module.moving for module in modules):
        return
    root, exposed = modules[-1], dict[Module, set[str]]()
    yield from _as_a_module(root)
    for module in modules:
        yield from _names_read(module, exposed)
        for settings in module.blocks("terraform"):
            if given := settings.attributes.get("required_version"):
                yield from _too_old(given.literal or "", given.place, module is root)
    for block in root.settings("backend", "cloud"):
        if block.type == "cloud" or block.labels == ["remote"]:
            remedy = "Commit the built provider under terraform.d/plugins, or put it in a private registry."
            yield Problem("Remote runs cannot see a provider on this machine", remedy, block.place)


def _as_a_module(root: Module) -> Iterator[Problem]:
    has_callers = root.blocks("variable") or root.blocks("output")
    is_configured = any(block.attributes.keys() != {"alias"} for block in root.blocks("provider"))
    if has_callers and not is_configured and not root.settings("backend", "cloud"):
        yield Problem(
            "If others call this module, each must now give it a batchwright provider. Without one, Batch "
            "resources go to the default account and region, whatever their aws provider says",
            "Run this in each of those configurations, before its next plan.",
            root.shown_as,
        )


def _too_old(constraints: str, place: str, is_root: bool) -> Iterator[Problem]:
    allows_old = True
    for operator, text in _CONSTRAINT.findall(constraints):
        parts = tuple(map(int, text.split(".")))
        version = (*parts, 0, 0)[:3]
        is_capped = operator in ("", "=", "<=") or (operator == "~>" and (len(parts) == 3 or parts[0] == 0))
        if (is_capped and version < _MOVES_SINCE) or (operator == "<" and version <= _MOVES_SINCE):
            yield Problem("The move needs Terraform 1.8 or later, which this rules out", "Raise it.", place)
            return
        allows_old &= operator in ("<", "<=", "!=") or version < _MOVES_SINCE
    if allows_old and is_root:
        yield Problem(
            "This allows a Terraform below 1.8, which cannot make the move", "Require >= 1.8.", place
        )


def _names_read(module: Module, exposed: dict[Module, set[str]]) -> Iterator[Problem]:
    """Follows whole environments through locals and outputs, and adds this module's outputs to `exposed`."""
    own: set[Reference] = {one for one in module.moving if one[0] == "aws_batch_compute_environment"}
    passed: set[Reference] = {
        ("module", *call.block.labels, output)
        for call in module.calls
        if call.module
        for output in exposed.get(call.module, ())
    }
    values = [one for block in module.blocks("locals") for one in block.attributes.values()]
    while more := {("local", one.name) for one in values if _is_whole(one, own | passed)} - passed:
        passed |= more
    outputs = (
        (block.labels[0], block.attributes.get("value")) for block in module.blocks("output") if block.labels
    )
    exposed[module] = {name for name, value in outputs if value and _is_whole(value, own | passed)}
    for file in module.files if own or passed else ():
        for step in (node for node in uses(file, file.root, own | passed) if node.type != "attribute"):
            yield Problem(*_RENAMED_IN_AWS, file.place(step))
        for node in (node for node in descendants(file.root) if node.type == "variable_expr"):
            steps = steps_after(node)
            words = tuple(map(text_of, [node, *steps]))
            for step in steps[2:] if {words[:2], words[:3]} & passed else ():
                if text_of(step) == "compute_environment_name":
                    file.replace(step, "name")


def _is_whole(value: Attribute, references: set[Reference]) -> bool:
    return bool(references) and value.node in uses(value.file, value.value, references)
