"""The paths in `lifecycle.ignore`, in the API's spelling."""

import re

from batchwright.kinds.registry import KINDS
from batchwright.model.compare import LIST_KEYS
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Kind
from batchwright.parsing.nodes import Node, field_of, locate
from batchwright.parsing.reader import ANY, Reader
from batchwright.parsing.report import suggest
from batchwright.parsing.shapes import request_shape
from batchwright.stackfile.settings import PLAIN_LIFECYCLE

_PATH = re.compile(r"(\.[^.\[\]]+|\[[^\[\]]+\])+")
_STEP = re.compile(r"\.([^.\[\]]+)|\[\"?([^\[\]]+?)\"?\]")
_NEVER = {
    "tags": "List the tags' keys in `ignoreTags`, at the top of the file.",
    "computeEnvironmentOrder": "A replacement has to rewrite it. Remove it from the list.",
}


def read_ignored(reader: Reader, lifecycle: Node, kind: Kind) -> tuple[tuple[str, ...], ...]:
    block = reader.container(lifecycle, PLAIN_LIFECYCLE, "lifecycle")
    if (node := field_of(block, "ignore")) is None:
        return ()
    given, paths = reader.read(node, PLAIN_LIFECYCLE.members["ignore"], "ignore"), []
    for index, text in enumerate(given if isinstance(given, list) else ()):
        try:
            paths += [_path(text, kind)] if isinstance(text, str) else []
        except BatchwrightError as error:
            reader.report.include_at(locate(node, (index,)), error)
    return tuple(paths)


def _path(text: str, kind: Kind) -> tuple[str, ...]:
    if not _PATH.fullmatch(f".{text}"):
        raise BatchwrightError(
            f"{text!r} is not a field's path", "Write it as a plan shows it: computeResources.maxvCpus."
        )
    shape, steps = request_shape(kind), list[str]()
    for member, label in _STEP.findall(f".{text}"):
        step = member or label
        if shape.type == "structure":
            if step.lower() not in shape.by_lower_case:
                raise BatchwrightError(
                    f"ignore: there is no field {step!r} in {text}", suggest(step, shape.members)
                )
            step = shape.by_lower_case[step.lower()]
            shape = shape.members[step]
        elif shape.type == "list" and shape.item and steps[-1] in LIST_KEYS:
            step = shape.item.members[LIST_KEYS[steps[-1]]].by_lower_case.get(step.lower(), step)
            shape = shape.item
        elif shape.type in ("map", "document", "any") or (shape.type == "list" and step.isdecimal()):
            shape = shape.item or ANY
        else:
            raise BatchwrightError(
                f"ignore: {'.'.join(steps)} has no part {step!r}", "Ignore the whole field."
            )
        steps.append(step)
    if remedy := {**_NEVER, KINDS[kind].name_field: "It says which resource is meant."}.get(steps[0]):
        raise BatchwrightError(f"{steps[0]} cannot be ignored", remedy)
    return tuple(steps)
