"""Runs chosen indexes of an array as a smaller array.

Batch numbers an array's children itself, and the variable that tells them is reserved (JQ24). So a shell
in the container puts the original index there, and then becomes the job's own command.
"""

from collections.abc import Sequence
from copy import deepcopy

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json
from batchwright.operations.jobs import containers
from batchwright.operations.jobs.containers import Changes

MOST = 1000  # so that they fit in the 8 KiB that ECS allows for a task's overrides

_INDEXES, _SIZE = "BATCHWRIGHT_RETRY_INDEXES", "BATCHWRIGHT_RETRY_SIZE"
# It has no `$(`, which Kubernetes would expand. A job that is no array takes the first index.
_SCRIPT = (
    'pick() { shift "${AWS_BATCH_JOB_ARRAY_INDEX:-0}"; AWS_BATCH_JOB_ARRAY_INDEX=$1; }; '
    f"pick ${_INDEXES}; AWS_BATCH_JOB_ARRAY_SIZE=${_SIZE}; "
    'export AWS_BATCH_JOB_ARRAY_INDEX AWS_BATCH_JOB_ARRAY_SIZE; exec "$@"'
)
_SHELL = ["sh", "-c", _SCRIPT, "sh"]


def choosing(definition: Json, changes: Changes, indexes: Sequence[int], size: int) -> Changes:
    """The changes, with every container that has a command told the original index. `size` is its array's."""
    told = {_INDEXES: " ".join(map(str, indexes)), _SIZE: str(size)}
    variables = [{"name": name, "value": value} for name, value in told.items()]
    wrapped = dict(changes)
    for place, container in containers.by_place(definition).items():
        change = changes.get(place, {})
        command = change.get("command") or container.get("command")
        if command and not command[0].startswith("-"):
            wrapped[place] = containers.merged(
                change, {"command": _SHELL + command, place.variables: variables}
            )
        elif container.get("essential", True):
            cause = "Its program is its image's own, to which a job cannot pass another array index"
            remedy = "If the image has no ENTRYPOINT, give the command after `--`. Or run them all: --all."
            raise BatchwrightError(cause, remedy)
    return wrapped


def chosen_in(job: Json) -> tuple[list[int], int] | None:
    """The original indexes, in the order of its own, and their array's size. None if it runs its own."""
    for place, container in containers.by_place(job).items():
        told = {one["name"]: one.get("value", "") for one in container.get(place.variables, ())}
        words = [told.get(_SIZE, ""), *told.get(_INDEXES, "").split()]
        if words[1:] and all(word.isascii() and word.isdecimal() for word in words):
            return list(map(int, words[1:])), int(words[0])
    return None


def without_the_choice(job: Json) -> Json:
    bare = deepcopy(job)
    for place, container in containers.by_place(bare).items():
        if container.get("command", [])[: len(_SHELL)] == _SHELL:
            del container["command"][: len(_SHELL)]
        variables = container.get(place.variables, ())
        container[place.variables] = [one for one in variables if one["name"] not in (_INDEXES, _SIZE)]
    return bare
