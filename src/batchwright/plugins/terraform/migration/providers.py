"""Gives each AWS provider configuration that a Batch resource uses a twin, and passes that to modules."""

import json
import re
from collections.abc import Iterator, Sequence

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json
from batchwright.plugins.terraform.install import ADDRESS
from batchwright.plugins.terraform.migration import twins
from batchwright.plugins.terraform.migration.hcl import Attribute, Block, text_of
from batchwright.plugins.terraform.migration.modules import Module
from batchwright.plugins.terraform.migration.resources import NEW_TYPES, provider_of

_OURS = "batchwright"
_NOT_CALLED_AWS = "The AWS provider here is not called aws, so Batch resources would not get its account"
_SOURCE_IN_JSON = re.compile(rf'"{_OURS}": {{[^{{}}]*"source": "([^"]+)"')

Alias = str  # empty for the default configuration


def configure(modules: Sequence[Module]) -> list[Problem]:
    """Returns warnings, and raises BatchwrightError if a resource might end up in another account.

    `modules` come after those that they call. What is there already is left alone.
    """
    needs: dict[Module, set[Alias]] = {}  # the configurations that each gets from its caller
    warnings: list[Problem] = []
    refusals: list[Problem] = []
    source = _declared_source(modules[-1]) or ADDRESS
    for module in modules:
        used = {
            _alias(provider_of(block))
            for block in module.blocks("resource")
            if tuple(block.labels) in module.moving or set(block.labels[:1]) & NEW_TYPES
        }
        for call in module.calls:
            if call.module and (wanted := needs.get(call.module)):
                used |= _pass_on(call.block, wanted, refusals)
        is_root = module is modules[-1]
        defined = {name: _configurations(module, name, is_root) for name in ("aws", _OURS)}
        for alias in sorted(used):
            ours = defined[_OURS].get(alias, [])
            for block in defined["aws"].get(alias, ()):
                refusals += twins.refusals(block, ours)
                warnings += twins.warnings(block, ours)
                if not ours:
                    block.file.insert_after(block.node, f"\n{twins.twin_of(block, _OURS)}")
        needs[module] = used - defined["aws"].keys() - defined[_OURS].keys()
        if used:
            warnings += _require(module, source, sorted(needs[module] - {""}))
        if used - defined[_OURS].keys():
            refusals += _configured_elsewhere(module, is_root)
        if "" in needs[module]:
            refusals += _under_another_name(module)
        if any(needs.values()):
            refusals += _passed_in_json(module)
    if refusals:
        raise BatchwrightError(dict.fromkeys(refusals))
    return warnings


def _json_files(module: Module, *keys: str) -> Iterator[tuple[str, str]]:
    """The place of each JSON file that has the first key at its top and the others below, and that part."""
    for place, path in module.json_files().items():
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            remedy = "Correct it: `terraform validate` says how."
            raise BatchwrightError("this cannot be read as JSON", remedy, place) from None
        bodies: list[Json] = document if isinstance(document, list) else [document]
        part = json.dumps([body.get(keys[0]) for body in bodies if isinstance(body, dict)])
        if all(f'"{key}":' in part for key in keys[1:]):
            yield place, part


def _configured_elsewhere(module: Module, is_root: bool) -> Iterator[Problem]:
    if any(_json_files(module, "provider", _OURS)):
        return
    places = [place for place, _ in _json_files(module, "provider", "aws")]
    if is_root and (module.directory / "terragrunt.hcl").exists():
        places.append(f"{module.shown_as}/terragrunt.hcl")
    for place in places:
        yield Problem(
            "This file may set the AWS provider's account or region, and cannot be copied from",
            'Write a provider "batchwright" block with the same settings, in a .tf file of its own, for each '
            "aws block that Batch resources use. Then run this again.",
            place,
        )


def _passed_in_json(module: Module) -> Iterator[Problem]:
    for place, calls in _json_files(module, "module", "providers"):
        if f'"{_OURS}' not in calls:
            cause = "This file chooses a module's providers, and JSON is not rewritten"
            yield Problem(
                cause, "Pass a batchwright provider beside each aws one, and run this again.", place
            )


def _under_another_name(module: Module) -> Iterator[Problem]:
    """Terraform matches a default configuration by its provider's source, whatever its local name is."""
    lists = (one for block in module.blocks("terraform") for one in block.blocks)
    required = (entry for one in lists for entry in one.attributes.values())
    names = {entry.name for entry in required if 'hashicorp/aws"' in text_of(entry.value).lower()} - {"aws"}
    for block in module.blocks("provider"):
        if names.intersection(block.labels) and "alias" not in block.attributes:
            remedy = 'Write a provider "batchwright" block with the same settings, and run this again.'
            yield Problem(_NOT_CALLED_AWS, remedy, block.place)


def _alias(reference: str) -> Alias:
    return reference.partition("[")[0].partition(".")[2]


def _as_ours(reference: str) -> str:
    return reference.replace("aws", _OURS, 1)


def _configurations(module: Module, name: str, is_root: bool) -> dict[Alias, list[Block]]:
    found: dict[Alias, list[Block]] = {}
    for block in module.blocks("provider"):
        # An empty block in a called module only stands for a configuration that its caller passes.
        is_a_proxy = not (is_root or block.blocks or block.attributes.keys() - {"alias"})
        if block.labels == [name] and not is_a_proxy:
            alias = block.attributes.get("alias")
            found.setdefault((alias and alias.literal) or "", []).append(block)
    return found


def _pass_on(call: Block, wanted: set[Alias], refusals: list[Problem]) -> set[Alias]:
    """Returns the caller's own configurations that the module gets."""
    given = call.attributes.get("providers")
    entries = {entry.name: entry for entry in given.entries} if given else {}
    used = set()
    for alias in sorted(wanted):
        theirs, ours = (".".join(filter(None, [name, alias])) for name in ("aws", _OURS))
        entry = entries.get(ours) or entries.get(theirs)
        if entry and ours not in entries and not re.match(r'"?aws(?![\w-])', text_of(entry.value)):
            remedy = "Write a batchwright provider with the same settings, pass it here, and run this again."
            refusals.append(Problem(_NOT_CALLED_AWS, remedy, entry.place))
            continue
        used.add(_alias(text_of(entry.value).strip('"')) if entry else "")
        if given and entry and ours not in entries:
            _add_entry(given, entry, f"{ours} = {_as_ours(text_of(entry.value))}")
    return used


def _add_entry(mapping: Attribute, beside: Attribute, text: str) -> None:
    """Inserts it before `beside`, so that the comma and the comment after that entry stay with it."""
    has_its_own_line = beside.node.start_point.row > mapping.value.start_point.row
    separator = f"\n{beside.file.indent_of(beside.node)}" if has_its_own_line else ", "
    beside.file.insert(beside.node.start_byte, text + separator)


def _declared_source(module: Module) -> str | None:
    """Of our provider, which may be in a private registry."""
    lists = sorted(module.settings("required_providers"), key=lambda block: block.file.is_override)
    entries = (entry for one in lists if _OURS in one.attributes for entry in one.attributes[_OURS].entries)
    in_json = (part for _, part in _json_files(module, "terraform", "required_providers"))
    found = [one for part in in_json for one in _SOURCE_IN_JSON.findall(part)]
    found += (entry.literal for entry in entries if entry.name == "source")
    return found[-1] if found else None


def _require(module: Module, source: str, aliases: Sequence[Alias]) -> Iterator[Problem]:
    if (_declared_source(module) or source).lower() != source.lower():
        cause = "Its batchwright provider has another source than the root module's, which makes it two"
        yield Problem(cause, "Give both the same source in required_providers.", module.shown_as)
    names = ", ".join(f"{_OURS}.{alias}" for alias in aliases)
    passed = f", configuration_aliases = [{names}]" if aliases else ""
    entry = f'{_OURS} = {{ source = "{source}"{passed} }}'
    settings = [block for block in module.blocks("terraform") if not block.file.is_override]
    lists = [block for block in module.settings("required_providers") if not block.file.is_override]
    for given in (one.attributes[_OURS] for one in lists if _OURS in one.attributes):
        if any(f"{_OURS}.{alias}" not in text_of(given.value) for alias in aliases):
            yield Problem(f"It needs configuration_aliases = [{names}]", "Add that.", given.place)
        return
    for place, part in _json_files(module, "terraform", "required_providers"):
        if f'"{_OURS}":' not in part:
            yield Problem("Its required_providers is not changed", f"Add {entry} there, as JSON.", place)
        return  # a module may have only one such block
    new_list = f"required_providers {{\n    {entry}\n  }}"
    if lists:
        _add_last(lists[0], entry)
    elif settings:
        _add_last(settings[0], new_list)
    else:
        files = [file for file in module.files if file.blocks and not file.is_override]
        changed = (file for file in files if any("batch" in "".join(b.labels[:1]) for b in file.blocks))
        file = next(changed, files[0])
        file.insert_before(file.blocks[0].node, f"terraform {{\n  {new_list}\n}}\n\n")


def _add_last(block: Block, text: str) -> None:
    """A blank line goes before the text, so that `terraform fmt` has nothing to align."""
    file = block.file
    indent, closing = file.indent_of(block.node), block.node.children[-1]
    inner = [*(one.node for one in block.attributes.values()), *(one.node for one in block.blocks)]
    step = file.indent_of(inner[0]).removeprefix(indent) if inner else ""
    line = ("\n" if inner else "") + f"{indent}{step or '  '}{text}\n"
    if file.begins_a_line(closing):
        file.insert(closing.start_byte - closing.start_point.column, line)
        return
    if inner and not file.begins_a_line(inner[0]):  # a block on one line may hold only one argument
        file.insert(inner[0].start_byte, f"\n{indent}  ")
    file.insert(closing.start_byte, f"\n{line}{indent}")
