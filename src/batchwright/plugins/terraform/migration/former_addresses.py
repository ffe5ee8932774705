"""Makes a copied module's own `moved` and `removed` blocks hold for a state that is migrated already.

They name `aws_batch_*` addresses, so after an upgrade Terraform would destroy what they mean to keep.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from batchwright.model.problems import BatchwrightError
from batchwright.plugins.terraform.migration.hcl import Block, text_of
from batchwright.plugins.terraform.migration.modules import Address, Module
from batchwright.plugins.terraform.migration.resources import NEW_TYPES, OLD_TYPES, renamed

_RESOURCE = re.compile(r'((?:module\.[\w-]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*)([\w-]+)\.([\w-]+)(\[.*)?')
_IN_JSON = re.compile(rf'"from"\s*:\s*".*({"|".join(OLD_TYPES)})\.')
_BY_HAND = "Keep the version that you have, or copy the module and move it by hand."


class _End(NamedTuple):
    """One end of a move."""

    calls: str  # such as `module.a["k"].`
    type: str
    name: str
    key: str

    def __str__(self) -> str:
        return f"{self.calls}{self.type}.{self.name}{self.key}"

    @property
    def migrated(self) -> "_End":
        return self._replace(type=renamed(self.type))

    def seen_from(self, module: Module) -> tuple[Module | None, Address]:
        found: Module | None = module
        for name in re.findall(r"module\.([\w-]+)", self.calls):
            found = found.called(name) if found else None
        return found, (self.type, self.name)


class _Move(NamedTuple):
    module: Module
    block: Block
    source: _End
    target: _End

    @property
    def is_whole(self) -> bool:
        return not (self.source.key or self.target.key)


def add_twins(modules: Sequence[Module]) -> None:
    """Raises BatchwrightError where no block could do it."""
    moves = [move for module in modules for move in _moves(module)]
    for move in (move for move in moves if move.module.copy and move.target.type not in NEW_TYPES):
        text = f"\nmoved {{\n  from = {move.source.migrated}\n  to   = {_target(move, moves)}\n}}"
        move.block.file.insert_after(move.block.node, text)
    for module in (module for module in modules if module.copy):
        for block in module.blocks("removed"):
            if (gone := _end(block, "from")) and gone.type in OLD_TYPES:
                twin = text_of(block.node).replace(
                    text_of(block.attributes["from"].value), str(gone.migrated)
                )
                block.file.insert_after(block.node, f"\n{twin}")
        for place, path in module.json_files().items():
            if _IN_JSON.search(path.read_text(errors="replace")):
                cause = "This file moves or removes a Batch resource, and JSON is not rewritten"
                raise BatchwrightError(cause, _BY_HAND, place)


def _target(move: _Move, moves: Sequence[_Move]) -> _End:
    """Terraform refuses two moves to one address, and the migration makes one to each resource.

    So the twin leads to the start of the module's own chain of moves, which ends in the migration's.
    """
    if move.target.type != move.source.type:
        cause = f"This moves {move.source} to another type, which cannot be done once it is migrated"
        raise BatchwrightError(cause, _BY_HAND, move.block.place)
    module, address = move.target.seen_from(move.module)
    if not (move.is_whole and module and address in module.moving):
        return move.target.migrated
    earlier = {one.target: one.source for one in moves if one.is_whole and one.module is move.module}
    start = move.source
    while start in earlier:
        start = earlier.pop(start)
    for other in (one for one in moves if one.is_whole and one.module is not move.module):
        if other.target.seen_from(other.module) == start.seen_from(move.module):
            cause = f"This moves to {other.target}, which that module moves on, and both cannot be migrated"
            remedy = "Take this block out once every state has been applied with it, and run this again."
            raise BatchwrightError(cause, _BY_HAND if other.module.copy else remedy, other.block.place)
    return start


def _moves(module: Module) -> Iterator[_Move]:
    for block in module.blocks("moved"):
        source, target = _end(block, "from"), _end(block, "to")
        if source and target and source.type in OLD_TYPES:
            yield _Move(module, block, source, target)


def _end(block: Block, name: str) -> _End | None:
    given = block.attributes.get(name)
    found = _RESOURCE.fullmatch(text_of(given.value)) if given else None
    return _End(*found.groups("")) if found else None
