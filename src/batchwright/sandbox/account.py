"""How a test inspects and steers the modelled account without any API call."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from random import Random

from batchwright.sandbox.clock import TimeSource
from batchwright.sandbox.model.batch import definitions, environment_health, scheduler
from batchwright.sandbox.model.batch.definition_read_back import read_back
from batchwright.sandbox.model.batch.stateful import ENVIRONMENTS, QUEUES
from batchwright.sandbox.model.records import (
    BatchJob,
    Casualty,
    DefinitionRevision,
    Environment,
    Execution,
    Firing,
    LaunchTemplate,
    Machine,
    Policy,
    Queue,
    Trigger,
)
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.switches import Switches
from batchwright.sandbox.model.timeline import ChangeJournal, Timeline
from batchwright.sandbox.model.triggers import firing, pipes, rules, schedules

_INJECTED_FAULT = "CLIENT_ERROR - Made invalid by the sandbox"
_NO_CAPACITY = "We currently do not have sufficient capacity in the Availability Zone you requested."
_PLAIN_DEFINITION = {
    "type": "container",
    "containerProperties": {
        "image": "busybox",
        "resourceRequirements": [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "512"}],
    },
}


class AccountState:
    """Properties and controls are about the home region; `state(region)` reaches the others."""

    def __init__(self, region: str, account: str) -> None:
        self.region = region
        self.account = account
        self._lock = threading.RLock()

    def _start_afresh(self, clock: TimeSource, switches: Switches, seed: int) -> None:
        self.clock = clock
        self._switches = switches
        self.seed = seed
        self._random = Random(seed)
        self._timeline = Timeline(clock.now().timestamp())
        self._journal = ChangeJournal(self._timeline)
        self._casualties: list[Casualty] = []
        self._regions: dict[str, RegionState] = {}

    @property
    def switches(self) -> Switches:
        """Assign new ones to change how AWS behaves from now on, keeping all state."""
        return self._switches

    @switches.setter
    def switches(self, switches: Switches) -> None:
        with self._home():  # this first runs what is already due, under the old switches
            self._switches = switches
            for region in self._regions.values():
                region.switches = switches

    def advance(self, seconds: float) -> None:
        """Sleeps on the clock, and lets everything happen that is due."""
        self.clock.sleep(seconds)
        self.state()

    def state(self, region: str | None = None) -> RegionState:
        """The live records of a region, brought up to the clock."""
        name = region or self.region
        with self._lock:
            self._timeline.advance_to(self.clock.now().timestamp())
            if name not in self._regions:
                shared = self._timeline, self._journal, self._random, self._casualties
                self._regions[name] = RegionState(name, self.account, self.switches, *shared)
            return self._regions[name]

    @contextmanager
    def _home(self) -> Iterator[RegionState]:
        with self._lock:
            yield self.state()

    @property
    def casualties(self) -> list[Casualty]:
        """All the work that was lost, in any region."""
        with self._home():
            return list(self._casualties)

    @property
    def firings(self) -> list[Firing]:
        """What schedules and rules have sent by the clock."""
        with self._home() as home:
            return list(home.firings)

    @property
    def revisions(self) -> dict[str, DefinitionRevision]:
        """By `name:number`, INACTIVE ones included."""
        with self._home() as home:
            return {f"{revision.name}:{revision.number}": revision for revision in home.revisions}

    @property
    def environments(self) -> dict[str, Environment]:
        with self._home() as home:
            return dict(sorted(ENVIRONMENTS.live(home).items()))

    @property
    def queues(self) -> dict[str, Queue]:
        with self._home() as home:
            return dict(sorted(QUEUES.live(home).items()))

    @property
    def policies(self) -> dict[str, Policy]:
        with self._home() as home:
            return dict(home.policies)

    @property
    def jobs(self) -> dict[str, BatchJob]:
        """By id, array children included."""
        with self._home() as home:
            return dict(home.jobs)

    @property
    def templates(self) -> dict[str, LaunchTemplate]:
        with self._home() as home:
            return {template.name: template for template in home.templates.values()}

    @property
    def machines(self) -> dict[str, Machine]:
        with self._home() as home:
            return dict(home.machines)

    @property
    def executions(self) -> dict[str, Execution]:
        """By ARN."""
        with self._home() as home:
            return dict(home.executions)

    @property
    def triggers(self) -> dict[str, Trigger]:
        """Rules, schedules, pipes and subscribers, by ARN."""
        with self._home() as home:
            return dict(home.triggers)

    def invalidate_environment(
        self, name: str, reason: str = _INJECTED_FAULT, *, undeletable: bool = False
    ) -> None:
        """Makes it INVALID until its role or infrastructure is updated.

        With `undeletable`, a delete fails too, as it does when the role is lost (CE27).
        """
        with self._home() as home:
            home.environments[name].undeletable = undeletable
            environment_health.invalidate(home, home.environments[name], reason)

    def invalidate_next_environment(self, reason: str = _INJECTED_FAULT) -> None:
        with self._home() as home:
            home.faults_for_new_environments.append(reason)

    def fail_launches(self, name: str, message: str | None = _NO_CAPACITY) -> None:
        """EC2 gives the environment no more instances, and says `message` (OP17). None ends the fault."""
        with self._home() as home:
            home.environments[name].launch_failure = message
            home.environments[name].is_awaiting_instances = False
            scheduler.place_soon(home)

    def join_instances(self, name: str) -> None:
        """Gives an unmanaged environment instances, without which it runs nothing (OP12)."""
        with self._home() as home:
            home.environments[name].has_own_instances = True
            scheduler.place_soon(home)

    def give_reason(self, job_id: str, reason: str) -> None:
        """Sets a waiting job's `statusReason`, which need not be true (OP2)."""
        with self._home() as home:
            home.journal.set(home.jobs[job_id], status_reason=reason)

    def move_desired_vcpus(self, name: str, vcpus: int) -> None:
        """Changes `desiredvCpus`, as AWS does when it scales (CE18)."""
        with self._home() as home:
            home.set_desired_vcpus(home.environments[name], vcpus)

    def release_batch_images(self) -> None:
        """Batch gets a newer AMI of every image type. No environment takes it by itself (CE22)."""
        with self._home() as home:
            home.batch_image_release += 1

    def finish_job(self, job_id: str) -> None:
        """Makes the job succeed now, whatever its status."""
        with self._home() as home:
            scheduler.stop(home, home.jobs[job_id], "Essential container in task exited", "SUCCEEDED")

    def fail_job(self, job_id: str, exit_code: int | None = 1, reason: str | None = None) -> None:
        """Its attempt fails now, with the container's `reason`, and its retry strategy applies.

        A job with no attempt fails for good.
        """
        with self._home() as home:
            job = home.jobs[job_id]
            if job.status in ("STARTING", "RUNNING"):
                home.journal.set(job, container_reason=reason)
                scheduler.end_attempt(home, job, exit_code)
            else:
                scheduler.stop(home, job, "Failed by the sandbox")

    def fire(self, trigger_arn: str, *, retry_after: float | None = None) -> list[str]:
        """The job ids and execution ARNs that it started. With `retry_after`, delivery is that late (EB6)."""
        with self._home() as home:
            return firing.fire(home, home.triggers[trigger_arn], retry_after)

    def fire_rule(self, name: str, bus: str = "default", *, retry_after: float | None = None) -> list[str]:
        return self.fire(rules.rule_arn(self.state(), bus, name), retry_after=retry_after)

    def fire_schedule(
        self, name: str, group: str = "default", *, retry_after: float | None = None
    ) -> list[str]:
        return self.fire(schedules.schedule_arn(self.state(), group, name), retry_after=retry_after)

    def fire_pipe(self, name: str, *, retry_after: float | None = None) -> list[str]:
        return self.fire(pipes.pipe_arn(self.state(), name), retry_after=retry_after)

    def seed_revisions(
        self, names: Iterable[str], revisions_each: int = 1, *, tags: dict[str, str] | None = None
    ) -> None:
        """Registers in bulk and unchecked, so `tags` may hold the `aws:` keys that only AWS can write."""
        with self._home() as home:
            body = read_back(home, _PLAIN_DEFINITION)
            for name in names:
                for _ in range(revisions_each):
                    revision = definitions.add_revision(home, name, body)
                    revision.tags = dict(tags or {})
                    home.tag_index.record(revision.arn, revision.tags)

    def seed_finished_jobs(self, queue: str, job_definition: str, number: int, seconds: float = 0) -> None:
        """Adds jobs that have succeeded, spread over the past `seconds` but after the queue's last job."""
        with self._home() as home:
            found, revision = home.queues[queue], definitions.revision_to_submit(home, job_definition)
            start = max([home.now - seconds, *(job.created_at for job in found.jobs[-1:])])
            for index in range(1, number + 1):
                job_id, moment = home.new_uuid(), start + (home.now - start) * index / number
                job = BatchJob(
                    name="seeded",
                    arn=home.arn("batch", f"job/{job_id}"),
                    id=job_id,
                    queue=found,
                    revision=revision,
                    spec=revision.body,
                    command=[],
                    sizes=frozenset(),
                    vcpus=1,
                    created_at=moment,
                    status="SUCCEEDED",
                    stopped_at=moment,
                )
                home.jobs[job_id] = job
                found.jobs.append(job)
