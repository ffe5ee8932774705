"""What to mask in a job's output. The file knows only today's secrets, and the job may have older ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.kinds.job_definition.api import exact_revisions
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.secret_names import named_secrets, variables
from batchwright.model.values import leaves, values_under
from batchwright.operations.restoring import secrets_in

_SEPARATORS = re.compile(r"""[\s:@=/,;&?'"]+""")
_SHORTEST_PIECE = 4


def secrets_of(aws: Aws, stack: Stack, jobs: Sequence[Mapping[str, Any]]) -> frozenset[str]:
    described = [dict(job) for job in jobs]
    requests = [resource.request for resource in stack.resources.values()]
    # A workflow may hand a secret to a job, under a name that the file still uses.
    names = {name for name, value in variables(requests) if masking.holds_secret(value, stack.secrets)}
    handed = [
        variable["value"]
        for job in described
        for variable in job.get("container", {}).get("environment", ())
        if variable.get("name") in names and "value" in variable
    ]
    in_file = set(map(str, leaves(requests)))
    former = {*handed, *_filled_from_secrets(aws, described)} - in_file
    # A secret may be only a part of its field. What the file still says around it is no secret.
    pieces = _pieces(former) - _pieces(in_file)
    return stack.secrets.union(named_secrets(described), former, pieces)


def _filled_from_secrets(aws: Aws, jobs: list[dict[str, Any]]) -> set[str]:
    """A revision's tag says which fields those are. Without it, all that the jobs were told counts."""
    try:
        revisions = exact_revisions(aws, sorted({job["jobDefinition"] for job in jobs}))
    except AwsError:
        told = map(str, values_under(jobs, "value", "parameters", "command", "args"))
        return {text for text in told if len(text) >= _SHORTEST_PIECE}
    return {text for revision in revisions for text in secrets_in(revision)}


def _pieces(texts: Iterable[str]) -> set[str]:
    return {piece for text in texts for piece in _SEPARATORS.split(text) if len(piece) >= _SHORTEST_PIECE}
