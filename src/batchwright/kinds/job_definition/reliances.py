"""What a revision's jobs need for as long as they run."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from batchwright.aws.api import PAGE
from batchwright.model.reliance import Reliance, Support, relying_on
from batchwright.model.values import Json, chunks, values_under

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


def of(request: Json) -> set[Reliance]:
    roles = values_under(request, "jobRoleArn", "executionRoleArn", "taskRoleArn")
    log_groups = values_under(request, "awslogs-group")
    return relying_on(Support.ROLE, roles) | relying_on(Support.LOG_GROUP, log_groups)


def of_revisions(aws: "Aws", pins: Iterable[tuple[str, int]]) -> dict[tuple[str, int], set[Reliance]]:
    """Active or not. One that does not exist is left out."""
    found = {}
    for labels in chunks([f"{name}:{number}" for name, number in sorted(pins)], PAGE):
        for data in aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", jobDefinitions=labels):
            found[data["jobDefinitionName"], data["revision"]] = of(data)
    return dict(sorted(found.items()))
