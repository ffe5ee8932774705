"""Each kind's module, behind one interface."""

from typing import Protocol

from batchwright.kinds.compute_environment import request as compute_environment
from batchwright.kinds.job_definition import request as job_definition
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.scheduling_policy import request as scheduling_policy
from batchwright.kinds.state_machine import request as state_machine
from batchwright.model.live import Live
from batchwright.model.values import Json, Kind


class Rules(Protocol):
    def request_of(self, live: Live, /) -> Json:
        """The create request that a Describe reply stands for, without tags."""

    def normalised(self, request: Json, /) -> Json:
        """One spelling for each meaning, without defaults."""

    def comparable(self, held: Json, wanted: Json, /) -> tuple[Json, Json]:
        """Both normalised, less what AWS filled in where `wanted` is silent."""

    def to_send(self, request: Json, /) -> Json:
        """The request as it goes on the wire."""


RULES: dict[Kind, Rules] = {
    Kind.LAUNCH_TEMPLATE: launch_template,
    Kind.COMPUTE_ENVIRONMENT: compute_environment,
    Kind.SCHEDULING_POLICY: scheduling_policy,
    Kind.JOB_QUEUE: job_queue,
    Kind.JOB_DEFINITION: job_definition,
    Kind.STATE_MACHINE: state_machine,
}
