"""What a revision's jobs need for as long as they run."""

from batchwright.model.reliance import Reliance, Support, relying_on
from batchwright.model.values import Json, values_under


def of(request: Json) -> set[Reliance]:
    roles = values_under(request, "jobRoleArn", "executionRoleArn", "taskRoleArn")
    return relying_on(Support.ROLE, roles) | relying_on(
        Support.LOG_GROUP, values_under(request, "awslogs-group")
    )
