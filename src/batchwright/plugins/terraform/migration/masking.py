"""A file's text for a diff, without what its provider blocks may hold of credentials."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from batchwright.plugins.terraform.migration.hcl import Block, File, descendants, text_of

# Only what is known to be harmless is shown: a URL, or a dynamic block's for_each, may hold a secret too.
_SHOWN = {"alias", "region", "profile", "role_arn", "session_name", "duration", "sts_region"}
_SHOWN |= {"allowed_account_ids", "forbidden_account_ids", "shared_config_files", "shared_credentials_files"}
_SHOWN |= {"default_tags", "ignore_tags"}
_IN_A_URL = re.compile(r'(?<=://)(?!git@)[^/\s"]+(?=@)|(?<=[?&])(?!ref=|depth=|archive=)[\w-]+=[^&\s"]+')
_REFERENCE = re.compile(r"[A-Za-z_][\w.-]*")


def masked(file: File) -> str:
    """Every line keeps its number."""
    providers = (block for block in file.blocks if block.type == "provider")
    hidden = (node for block in providers for node in (*_values(block), *_comments(block)))
    parts, position = [], 0
    for node in sorted(hidden, key=lambda node: node.start_byte):
        if node.start_byte >= position:
            mask = b"# (sensitive)" if node.type == "comment" else b'"(sensitive)"'
            parts += [file.text[position : node.start_byte], mask, b"\n" * text_of(node).count("\n")]
            position = node.end_byte
    return without_credentials(b"".join([*parts, file.text[position:]]).decode())


def without_credentials(text: str) -> str:
    """A module's source may have a token as its URL's user, or in its query."""
    return _IN_A_URL.sub("(sensitive)", text)


def _values(block: Block) -> Iterator[Node]:
    for name, attribute in block.attributes.items():
        if name not in _SHOWN and not _REFERENCE.fullmatch(text_of(attribute.value)):
            yield attribute.value
    for inner in block.blocks:
        if inner.name not in _SHOWN:
            yield from _values(inner)


def _comments(block: Block) -> Iterator[Node]:
    return (node for node in descendants(block.node) if node.type == "comment")
