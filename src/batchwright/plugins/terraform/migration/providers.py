"""Gives each AWS provider configuration that a Batch resource uses a twin, and passes that to modules."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from batchwright.model.problems import Problem
from batchwright.model.words import listed
from batchwright.plugins.terraform.install import ADDRESS
from batchwright.plugins.terraform.migration.hcl import Attribute, Block, File, text_of
from batchwright.plugins.terraform.migration.modules import Module, entries_of
from batchwright.plugins.terraform.migration.resources import NEW_TYPES, Address, provider_of
from batchwright.plugins.terraform.schema import SETTINGS

_OURS = "batchwright"
_COPIED = {"alias", "for_each", *(setting.terraform for setting in SETTINGS)}
_ROLE_SETTINGS = {m.terraform for s in SETTINGS if s.terraform == "assume_role" for m in s.members}
# Without one of these, the twin may act in another account, or with other rights.
_MISSED = {"access_key", "assume_role_with_web_identity", "endpoints", "forbidden_account_ids"}
_MISSED |= {"shared_config_files", "shared_credentials_files"}

Alias = str  # empty for the default configuration


def configure(modules: Sequence[Module], moving: dict[Module, set[Address]]) -> list[Problem]:
    """`modules` come after those that they call. What is there already is left alone."""
    needs: dict[Module, set[Alias]] = {}  # from its caller
    problems: list[Problem] = []
    for module in modules:
        used = {
            _alias(provider_of(block))
            for _, block in module.blocks("resource")
            if tuple(block.labels) in moving[module] or set(block.labels[:1]) & NEW_TYPES
        }
        for call in module.calls:
            if call.module and (wanted := needs.get(call.module)):
                used |= _pass_on(call.file, call.block, wanted, problems)
        is_root = module is modules[-1]
        defined = {name: _configurations(module, name, is_root) for name in ("aws", _OURS)}
        for alias in sorted(used):
            for file, block in defined["aws"].get(alias, ()):
                ours = defined[_OURS].get(alias)
                problems += (
                    _not_in_twin(file, block, [one for _, one in ours]) if ours else _add_twin(file, block)
                )
        needs[module] = used - defined["aws"].keys() - defined[_OURS].keys()
        if used:
            problems += _require(module, sorted(needs[module] - {""}))
        if used or any(needs.values()):
            problems += _configured_elsewhere(module)
    return problems


def _json_files(module: Module, *keys: str) -> list[Path]:
    paths = (path for path in entries_of(module.directory, ".tf.json", ".tofu.json") if path.is_file())
    return [path for path in paths if any(f'"{key}"' in path.read_text(errors="replace") for key in keys)]


def _configured_elsewhere(module: Module) -> Iterator[Problem]:
    generators = entries_of(module.directory, "terragrunt.hcl")
    for path in (*_json_files(module, "provider", "module", "required_providers"), *generators):
        yield Problem(
            "Providers and modules that this file sets up are not changed",
            "Add the batchwright provider there by hand, or it uses the SDK's usual account and region.",
            f"{module.shown_as}/{path.name}",
        )


def _not_in_twin(file: File, block: Block, ours: Sequence[Block]) -> Iterator[Problem]:
    def settings(one: Block) -> set[str]:
        return {*one.attributes, *(inner.name for inner in one.blocks)}

    if lacking := sorted((settings(block) & _COPIED).difference(*map(settings, ours))):
        cause = f"The batchwright provider block that exists lacks this one's {listed(lacking)}"
        yield Problem(cause, "Copy them, unless that is meant.", file.place(block.node))


def _alias(reference: str) -> Alias:
    return reference.partition("[")[0].partition(".")[2]


def _as_ours(reference: str) -> str:
    return reference.replace("aws", _OURS, 1)


def _configurations(module: Module, name: str, is_root: bool) -> dict[Alias, list[tuple[File, Block]]]:
    found: dict[Alias, list[tuple[File, Block]]] = {}
    for file, block in module.blocks("provider"):
        is_a_proxy = not (is_root or block.blocks or block.attributes.keys() - {"alias"})  # for its caller's
        if block.labels == [name] and not is_a_proxy:
            alias = block.attributes.get("alias")
            found.setdefault((alias and alias.literal) or "", []).append((file, block))
    return found


def _pass_on(file: File, call: Block, wanted: set[Alias], problems: list[Problem]) -> set[Alias]:
    """Returns the caller's own configurations that the module gets."""
    given = call.attributes.get("providers")
    entries = {entry.name: entry for entry in given.entries} if given else {}
    used = set()
    for alias in sorted(wanted):
        theirs, ours = (".".join(filter(None, [name, alias])) for name in ("aws", _OURS))
        entry = entries.get(ours) or entries.get(theirs)
        if entry and ours not in entries and not re.match(r'"?aws(?![\w-])', text_of(entry.value)):
            cause = "This module's AWS provider is not called aws, so it gets no batchwright provider"
            problems.append(Problem(cause, "Add one, and pass it by hand.", file.place(entry.node)))
            continue
        used.add(_alias(text_of(entry.value).strip('"')) if entry else "")
        if given and entry and ours not in entries:
            _add_entry(file, given, entry, f"{ours} = {_as_ours(text_of(entry.value))}")
    return used


def _add_entry(file: File, mapping: Attribute, beside: Attribute, text: str) -> None:
    """Before `beside`, so that its comma and its comment stay with it."""
    has_its_own_line = beside.node.start_point.row > mapping.value.start_point.row
    file.insert(
        beside.node.start_byte, text + (f"\n{file.indent_of(beside.node)}" if has_its_own_line else ", ")
    )


def _add_twin(file: File, block: Block) -> Iterator[Problem]:
    attributes = [one for one in block.attributes.values() if one.name in _COPIED]
    width = max((len(one.name) for one in attributes), default=0)
    lines = [f"{one.name.ljust(width)} = {text_of(one.value)}" for one in attributes]
    missed = [name for name in (*block.attributes, *(one.name for one in block.blocks)) if name in _MISSED]
    for inner in (one for one in block.blocks if one.name in _COPIED):
        text = text_of(inner.node)
        settings = inner.blocks[0] if inner.type == "dynamic" and inner.blocks else inner
        for extra in settings.attributes.values() if inner.name == "assume_role" else ():
            if extra.name not in _ROLE_SETTINGS:
                missed.append(f"assume_role.{extra.name}")
                text = text.replace(text_of(extra.node), f"# {extra.name} is not supported", 1)
        lines.append(text)
    body = "".join(f"\n  {line}" for line in lines) + ("\n" if lines else "")
    file.insert_after(block.node, f'\nprovider "{_OURS}" {{{body}}}')
    if missed:
        yield Problem(
            f"The new provider block lacks {listed(dict.fromkeys(missed))}, which Batchwright does not take",
            "It uses the SDK's usual credentials. Make sure that they are for this account: set its "
            "profile, or allowed_account_ids.",
            file.place(block.node),
        )


def _require(module: Module, aliases: Sequence[Alias]) -> Iterator[Problem]:
    names = ", ".join(f"{_OURS}.{alias}" for alias in aliases)
    passed = f", configuration_aliases = [{names}]" if aliases else ""
    entry = f'{_OURS} = {{ source = "{ADDRESS}"{passed} }}'
    settings = [(file, block) for file, block in module.blocks("terraform") if not file.is_override]
    lists = [
        (file, one) for file, block in settings for one in block.blocks if one.type == "required_providers"
    ]
    for file, given in (
        (file, block.attributes[_OURS]) for file, block in lists if _OURS in block.attributes
    ):
        if any(f"{_OURS}.{alias}" not in text_of(given.value) for alias in aliases):
            yield Problem(f"It needs configuration_aliases = [{names}]", "Add that.", file.place(given.node))
        return
    if _json_files(module, "required_providers"):  # a module may have only one such block
        return
    new_list = f"required_providers {{\n    {entry}\n  }}"
    if lists:
        _add_last(*lists[0], entry)
    elif settings:
        _add_last(*settings[0], new_list)
    else:
        files = [file for file in module.files if file.blocks and not file.is_override]
        changed = (file for file in files if any("batch" in "".join(b.labels[:1]) for b in file.blocks))
        file = next(changed, files[0])
        file.insert_before(file.blocks[0].node, f"terraform {{\n  {new_list}\n}}\n\n")


def _add_last(file: File, block: Block, text: str) -> None:
    """After a blank line, so that `terraform fmt` has nothing to align."""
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
