"""`userDataFile`: a launch template's user data, kept in a file of its own."""

from dataclasses import replace

from batchwright.parsing.nodes import Node, key_in
from batchwright.parsing.reader import TEXT, Reader, Shape
from batchwright.stackfile.documents import Files
from batchwright.stackfile.expressions import Expressions
from batchwright.stackfile.settings import read_setting

_DATA, _INLINE, _FILE = "LaunchTemplateData", "UserData", "userDataFile"


def allowing_a_file(shape: Shape) -> Shape:
    """It may stand where `userData` does, or beside `launchTemplateData` as `definitionFile` does."""

    def with_it(one: Shape, members: dict[str, Shape]) -> Shape:
        note = "A file with the user data, such as a script. Expressions in it are filled in."
        return replace(one, members=members | {_FILE: TEXT}, documentation=one.documentation | {_FILE: note})

    data = shape.members[_DATA]
    return with_it(shape, shape.members | {_DATA: with_it(data, data.members)})


def with_the_file_read(
    keys: dict[str, Node], reader: Reader, expressions: Expressions, files: Files
) -> dict[str, Node]:
    """For one layer of an entry, so that a stage's file replaces the text under it, and the reverse."""
    data, keys = keys.get(_DATA), dict(keys)
    fields: dict[str, Node] = dict(data.value) if data and isinstance(data.value, dict) else {}
    inner = key_in(fields, _FILE)
    named = [node for node in (keys.pop(_FILE, None), fields.pop(inner) if inner else None) if node]
    if not named:
        return keys
    at, inline = named[0], fields.pop(key_in(fields, _INLINE) or "", None)
    if data and not isinstance(data.value, dict | None):
        cause = "`userDataFile` cannot be added to a launchTemplateData that is not written as a mapping"
        reader.report.error(at, cause, "Write launchTemplateData out, or use `from`.")
        return keys
    if sum(node.value is not None for node in (*named, inline) if node) > 1:
        reader.report.error(at, "the user data is given twice", "Keep one `userData` or `userDataFile`.")
    with expressions.required():
        path = read_setting(reader, at, _FILE)
    text = files.text(path, at) if isinstance(path, str) else inline or at.holding(path)
    expressions.count_copy(text, at)
    return keys | {_DATA: replace(data or at, value=fields | {_INLINE: text})}
