"""A region's environments, the queues that list them, and where jobs run."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from batchwright.model.live import Live
from batchwright.model.observed import UnfinishedJob
from batchwright.model.values import name_in

_CLOCK_SKEW = timedelta(minutes=5)  # as much as AWS accepts in a signature


def takes_jobs(environment: Live) -> bool:
    """An environment that is UPDATING goes on taking jobs (CE3)."""
    return environment.enabled and environment.status != "INVALID"


class Capacity:
    def __init__(self, environments: Iterable[Live], queues: Iterable[Live]) -> None:
        self.environments = {live.name: live for live in environments}
        self.queues = {live.name: live for live in queues}
        self.clusters: dict[str | None, Live] = {
            name_in(live.data["ecsClusterArn"]): live
            for live in self.environments.values()
            if live.data.get("ecsClusterArn")
        }
        self._queues_of: dict[str, list[Live]] = {}
        for queue in self.queues.values():
            for _, name in queue.environment_order:
                self._queues_of.setdefault(name, []).append(queue)

    def queues_of(self, environment: Live) -> Sequence[Live]:
        return self._queues_of.get(environment.name, ())

    def members_of(self, queue: Live) -> list[Live]:
        """The queue's environments in the order in which they are tried, as far as they are visible."""
        return [self.environments[name] for _, name in queue.environment_order if name in self.environments]

    def may_be_on(self, job: UnfinishedJob, environment: Live) -> bool:
        if not job.running:
            return False
        if job.cluster in self.clusters:
            return self.clusters[job.cluster] is environment
        # A job that cannot be placed counts against every environment that could have taken it (JQ18).
        closed_at = None if environment.enabled else environment.retired_at
        if closed_at is None:
            return any(queue.name == job.queue for queue in self.queues_of(environment))
        # Someone may have detached it under the job, so the queue's list proves nothing.
        is_in_time = job.created is None or job.created <= closed_at + _CLOCK_SKEW
        return is_in_time and job.is_eks in (None, "eksConfiguration" in environment.data)
