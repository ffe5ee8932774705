"""The engine, narrowed to one resource: its survey, its run, and the state that AWS holds of it."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from batchwright.aws import writes
from batchwright.aws.api import KindReader
from batchwright.aws.client import Aws
from batchwright.kinds.compute_environment import wiring
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import ownership
from batchwright.lifecycle.options import Options, RetentionFrom, Takeover, Tidying
from batchwright.model import tags
from batchwright.model.desired import Stack
from batchwright.model.live import ORDER, Live
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Step
from batchwright.model.values import Kind
from batchwright.operations.single.claims import Claims
from batchwright.operations.single.instances import InstanceTag
from batchwright.operations.single.records import Outcome, ResourceSpec, ResourceState
from batchwright.operations.single.shared_reads import ForAPreview, ForAWrite, Listing, ReadBacks
from batchwright.runner.lookout import SharedLookout
from batchwright.runner.results import Result
from batchwright.runner.run import Limits, Run
from batchwright.runner.survey import Survey

Pause = Callable[[float], None]

TIDYING = Tidying(is_thrifty=True, retention_from=RetentionFrom.PROVIDER)
_LAST_LOOK_SECONDS = 15


@dataclass(frozen=True)
class Workbench:
    """What all the calls to one provider share, for one region."""

    aws: Aws
    stack: Stack
    fails_when_busy: bool
    lookout: SharedLookout
    claims: Claims
    wiring_lock: threading.Lock
    listing: Listing
    read_backs: ReadBacks

    def survey(self, spec: ResourceSpec, definitions: KindReader | None = None) -> Survey:
        """The tool's state says what it manages, so an untagged resource counts as its own."""
        options = Options(spec.aim, Takeover.CLAIM, tidying=TIDYING)
        readers = {Kind.JOB_DEFINITION: definitions} if definitions else {}
        return Survey(self.aws, self.stack_of(spec), options, lookout=self.lookout, readers=readers)

    def survey_to_preview(self, spec: ResourceSpec) -> Survey:
        return self.survey(spec, ForAPreview(self.aws, self.listing))

    def survey_to_put(self, spec: ResourceSpec) -> Survey:
        return self.survey(spec, ForAWrite(self.aws, self.read_backs))

    def look(self, kind: Kind, name: str, arn: str | None = None) -> Survey:
        return self.survey(ResourceSpec(kind, name, arn=arn))

    def stack_of(self, spec: ResourceSpec) -> Stack:
        resource, retention = spec.resource, self.stack.retention
        if spec.instance:
            resource = replace(resource, tags={**spec.tags, tags.INSTANCE: spec.instance})
        if spec.keep_every_revision:
            retention = replace(retention, keep=None)
        resources = {resource.address: resource}
        return self.stack._replace(resources=resources, retention=retention, secrets=spec.secrets)

    @contextmanager
    def turn(self, kind: Kind) -> Iterator[Pause]:
        """Runs that may rewrite a queue's list take turns from reading to writing, or one would undo another.

        Yields the way to pause, which lets the others go meanwhile.
        """
        if kind not in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE):
            yield self.aws.sleep
            return

        def pause(seconds: float) -> None:
            self.wiring_lock.release()
            try:
                self.aws.sleep(seconds)
            finally:
                self.wiring_lock.acquire()

        with self.wiring_lock:
            yield pause


def run(
    survey: Survey, timeout: timedelta, pause: Pause, before_write: Callable[[], None] = lambda: None
) -> tuple[Result, Mapping[str, Any]]:
    """Carries out the survey's plan. Returns the result, and the attributes of its one resource."""
    plan, this_pass = survey.plan()
    limits = Limits(work=timeout)
    running = Run(survey, limits, before_write=before_write, pause=pause)
    return running.carry_out(plan, this_pass), next(iter(running.attributes.values()), {})


def outcome_of(state: ResourceState | None, result: Result, errors: tuple[Problem, ...]) -> Outcome:
    if errors:  # these already say what is pending, so no warning repeats it
        return Outcome(state, result.warnings, errors)
    later = "A later apply, or `batchwright prune`, finishes it."
    pending = (Problem(note.message, later, note.address) for note in result.pending)
    return Outcome(state, (*result.warnings, *pending), result.failures, result.interrupted)


def record_instance(survey: Survey, live: Live, instance: InstanceTag) -> None:
    """Changes only the tags that say who owns the resource, and none of its content."""
    values = {tags.STACK: survey.stack.name, tags.INSTANCE: str(instance)}
    steps = ownership.tag(live, values) if str(instance) else ownership.untag(live, [tags.INSTANCE])
    retag(survey, live, steps)


def retag(survey: Survey, live: Live, steps: Sequence[Step]) -> None:
    rules = KINDS[live.kind]
    for step in steps:
        writes.perform(survey.aws, rules.service, rules.tagging, step)


def deployed(survey: Survey) -> Live | None:
    (resource,) = survey.stack.resources.values()
    return KINDS[resource.address.kind].deployed(survey.context(), resource)


def last_look(survey: Survey) -> ResourceState | None:
    """A run that was cut short has not seen its last write, and the provider must not forget it."""
    aws = survey.aws.unstopped()
    limit = threading.Timer(_LAST_LOOK_SECONDS, aws.stop.set)
    limit.start()
    try:
        return state_of(Survey(aws, survey.stack, survey.options))
    except (BatchwrightError, Stopped):
        return state_of(survey)
    finally:
        limit.cancel()


def state_of(survey: Survey, even_if_removed: bool = False) -> ResourceState | None:
    (resource,) = survey.stack.resources.values()
    kind, fleet = resource.address.kind, survey.fleet()
    live = KINDS[kind].deployed(fleet.context, resource)
    if live is None or (live.removed_at and not even_if_removed):
        return None
    request = {**KINDS[kind].request.request_of(live), KINDS[kind].name_field: resource.name}
    if kind is Kind.JOB_QUEUE and ORDER in request:
        serving = (
            (order, group.target or fleet.best(group.members))
            for order, group in wiring.listed_groups(fleet, live)
        )
        request[ORDER] = [{"order": order, "computeEnvironment": m.arn} for order, m in serving if m]
    attributes = {**KINDS[kind].attributes_of(live), "name": resource.name, "physicalName": live.name}
    reported = ("status", "statusReason", "ecsClusterArn", "serviceRole")
    attributes.update((key, live.data[key]) for key in reported if key in live.data)
    # A tool expects to read back what it has set, so for an ignored tag it gets its own value, not AWS's.
    ignored = survey.stack.ignored_tags
    held = {key: text for key, text in tags.users_own(live.tags).items() if not tags.is_ignored(key, ignored)}
    held |= {key: text for key, text in resource.tags.items() if tags.is_ignored(key, ignored)}
    instance = InstanceTag.of(live)
    is_tagged, sensitive = live.owner is not None, tags.read_sensitive(live.tags)
    return ResourceState(kind, resource.name, request, held, attributes, instance, is_tagged, sensitive)
