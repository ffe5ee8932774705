"""One resource at a time: the interface that the Terraform and Pulumi providers share.

The provider's state says what it manages, so an untagged resource in that state counts as its own.
"""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from batchwright.aws.client import Aws
from batchwright.kinds.checks import check_resource
from batchwright.kinds.compute_environment import wiring
from batchwright.kinds.job_queue import request as job_queue
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import changes
from batchwright.lifecycle.options import Aim, Options, Reporting, RetentionFrom, Takeover, Tidying
from batchwright.model import tags
from batchwright.model.compare import Difference
from batchwright.model.desired import Canary, Lifecycle, Resource, Retention, Stack
from batchwright.model.masking import mask_differences, redact_problem
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Action, Pass
from batchwright.model.values import Address, Json, Kind, is_known
from batchwright.operations.writing import DEFAULT_WAIT
from batchwright.plugins.notices import notices
from batchwright.runner.lookout import SharedLookout
from batchwright.runner.results import Result
from batchwright.runner.run import Limits, Run
from batchwright.runner.survey import Survey

TERRAFORM_STACK = tags.PROVIDER_STACK_PREFIX + "terraform"
PULUMI_STACK = tags.PROVIDER_STACK_PREFIX + "pulumi"

_Pause = Callable[[float], None]

_LAST_LOOK_SECONDS = 15
_REPLACED_ATTRIBUTES = frozenset({"arn", "physicalName", "ecsClusterArn", "status", "statusReason"})


def new_instance() -> str:
    """Tells a resource from the one it replaces under the same name, whose delete must then spare it."""
    return uuid.uuid4().hex[:12]


@dataclass(frozen=True)
class ResourceSpec:
    """`request` is the API's create request without tags, and may hold `Unknown` anywhere in a preview."""

    kind: Kind
    name: str
    request: Json = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)  # default tags included
    keep_every_revision: bool = False
    secrets: frozenset[str] = frozenset()
    instance: str | None = None
    canary: Canary | None = None


@dataclass(frozen=True)
class State:
    """What AWS holds. `name` stays the same when an environment is replaced; `physicalName` does not."""

    kind: Kind
    name: str
    request: Json
    tags: Mapping[str, str]
    attributes: Mapping[str, Any]
    instance: str | None


@dataclass(frozen=True)
class Preview:
    """`action` is that of a plan's change, `finish` for a drain that can now be completed, or None."""

    state: State | None
    action: str | None = None
    differences: tuple[Difference, ...] = ()
    unknown: frozenset[str] = frozenset()  # the attributes that applying may change
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """`state` is the state reached, errors or not."""

    state: State | None
    warnings: tuple[Problem, ...] = ()
    errors: tuple[Problem, ...] = ()
    interrupted: bool = False


def findings(spec: ResourceSpec) -> tuple[list[Problem], list[Problem]]:
    """The errors and the warnings that need no account."""
    found = [
        (
            item.is_warning,
            redact_problem(Problem(item.cause, item.remedy, ".".join(map(str, item.path))), spec.secrets),
        )
        for item in check_resource(_resource(spec))
    ]
    return [p for is_warning, p in found if not is_warning], [p for is_warning, p in found if is_warning]


def _resource(spec: ResourceSpec) -> Resource:
    request = {**spec.request, KINDS[spec.kind].name_field: spec.name}
    lifecycle = Lifecycle(move_foreign_queues=True, canary=spec.canary)
    return Resource(
        Address(spec.kind, spec.name), spec.name, request, spec.tags, lifecycle, secrets=spec.secrets
    )


def _refused_differences(spec: ResourceSpec, state: State | None) -> tuple[Difference, ...]:
    """A refusal names no fields, but a refresh still has to show the drift."""
    if state is None:
        return ()
    found = changes.compare(KINDS[spec.kind].request, state.request, _resource(spec).request).found
    return mask_differences(found, spec.secrets)


class SingleResources:
    """Safe to call from many threads. Setting `aws.stop` ends every call soon.

    A call that fails before its first write raises BatchwrightError, or Stopped.
    """

    def __init__(
        self, aws: Aws, stack: str, retention: Retention, ignored_tags: frozenset[str] = frozenset()
    ) -> None:
        self._aws = aws
        self._stack = Stack(stack, retention=retention, ignored_tags=ignored_tags)
        self._lookout = SharedLookout(aws)
        self._wiring = threading.Lock()

    def read(self, kind: Kind, name: str) -> State | None:
        return self._state(self._survey(ResourceSpec(kind, name), exists=True, retire=False))

    def preview(self, spec: ResourceSpec, *, exists: bool, drift_only: bool = False) -> Preview:
        """`exists` says that the provider's state has it. `drift_only` skips the scan for holders."""
        survey = self._survey(spec, exists=exists, retire=False)
        this_pass, state = survey.make_pass(), self._state(survey)
        task = next(iter(this_pass.changes), None)
        if task is None:
            is_due = spec.kind is Kind.COMPUTE_ENVIRONMENT and any(
                task.is_due for task in this_pass.housekeeping
            )
            return Preview(
                state, "finish" if is_due else None, warnings=survey.redacted(notices(survey, this_pass))
            )
        if not drift_only and spec.kind is Kind.JOB_DEFINITION:  # only a change pays for the scan
            self._lookout.turn_to(task.address, writes=False)
            this_pass = survey.make_pass(
                replace(survey.options.retiring(True), reporting=Reporting(names_stale_callers=True))
            )
        refusals = [task.error] if task.error else []
        is_final = is_known(spec.request) and not task.lacks_a_resource
        return Preview(
            state,
            task.change.action,
            _refused_differences(spec, state) if refusals else task.change.differences,
            self._unknown(spec, state, this_pass),
            survey.redacted([*notices(survey, this_pass), *(() if is_final else refusals)]),
            survey.redacted(refusals if is_final else ()),
        )

    def put(self, spec: ResourceSpec, *, exists: bool, timeout: timedelta | None = None) -> Outcome:
        """Creates or updates. A drain that outlasts `timeout` is a warning."""
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=True)
        with self._turn(spec.kind) as pause:
            survey = self._survey(spec, exists=exists)
            result, attributes = self._run(survey, timeout, pause)
        state = self._state(survey) if result.ok else self._last_look(survey)
        if state is not None and spec.kind is Kind.JOB_DEFINITION and result.ok:
            state = replace(state, attributes={**state.attributes, **attributes})
        return self._outcome(state, result)

    def preview_delete(self, spec: ResourceSpec) -> Preview:
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=False)
        survey = self._survey(spec, exists=True, deleting=True)
        return Preview(None, Action.DELETE, warnings=survey.redacted(notices(survey, survey.make_pass())))

    def delete(self, spec: ResourceSpec, *, timeout: timedelta | None = None) -> Outcome:
        """What work still needs is marked and kept, with a warning; `batchwright prune` finishes it."""
        state = self.read(spec.kind, spec.name)
        if state is not None and state.instance not in (None, spec.instance):
            cause = f"{spec.name} is left as it is: it has since been created again under the same name"
            return Outcome(None, warnings=(Problem(cause),))
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=True)
        with self._turn(spec.kind) as pause:
            survey = self._survey(spec, exists=True, deleting=True)
            survey.options = survey.options.at_any_cost()  # asked for by name
            result, _ = self._run(survey, timeout, pause)
        outcome = self._outcome(None if result.ok else state, result)
        kept = (Problem(note.message, "`batchwright prune` retires it later.") for note in result.kept)
        return replace(outcome, warnings=(*outcome.warnings, *kept))

    @contextmanager
    def _turn(self, kind: Kind) -> Iterator[_Pause]:
        """Runs that may rewrite a queue's list take turns from reading to writing, or one would undo another.

        Yields the way to pause, which lets the others go meanwhile.
        """
        if kind not in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_QUEUE):
            yield self._aws.sleep
            return

        def pause(seconds: float) -> None:
            self._wiring.release()
            try:
                self._aws.sleep(seconds)
            finally:
                self._wiring.acquire()

        with self._wiring:
            yield pause

    def _survey(
        self, spec: ResourceSpec, *, exists: bool, retire: bool = True, deleting: bool = False
    ) -> Survey:
        resource = _resource(spec)
        if spec.instance:
            resource = replace(resource, tags={**spec.tags, tags.INSTANCE: spec.instance})
        retention = self._stack.retention
        if deleting:  # asked for by name, as `destroy` is
            retention = replace(retention, grace=timedelta())
        elif spec.keep_every_revision:
            retention = replace(retention, keep=None)
        resources = {} if deleting else {resource.address: resource}
        stack = replace(self._stack, resources=resources, retention=retention, secrets=spec.secrets)
        options = Options(
            Aim(frozenset([resource.address])),
            Takeover.CLAIM if exists else Takeover.NONE,
            tidying=Tidying(retire, is_thrifty=True, retention_from=RetentionFrom.PROVIDER),
        )
        return Survey(self._aws, stack, options, lookout=self._lookout)

    def _run(
        self, survey: Survey, timeout: timedelta | None, pause: _Pause
    ) -> tuple[Result, Mapping[str, Any]]:
        plan, this_pass = survey.plan()
        run = Run(survey, Limits(work=DEFAULT_WAIT if timeout is None else timeout), pause=pause)
        return run.carry_out(plan, this_pass), next(iter(run.attributes.values()), {})

    def _last_look(self, survey: Survey) -> State | None:
        """A run that was cut short has not seen its last write, and the provider must not forget it."""
        aws = self._aws.unstopped()
        limit = threading.Timer(_LAST_LOOK_SECONDS, aws.stop.set)
        limit.start()
        try:
            return self._state(Survey(aws, survey.stack, survey.options))
        except (BatchwrightError, Stopped):
            return self._state(survey)
        finally:
            limit.cancel()

    def _outcome(self, state: State | None, result: Result) -> Outcome:
        later = "A later apply, or `batchwright prune`, finishes it."
        pending = (Problem(note.message, later, note.address) for note in result.pending)
        return Outcome(state, (*result.warnings, *pending), result.failures, result.interrupted)

    def _state(self, survey: Survey) -> State | None:
        (resource,) = survey.stack.resources.values()
        kind, fleet = resource.address.kind, survey.fleet()
        live = KINDS[kind].deployed(fleet.context, resource)
        if live is None or live.removed_at:
            return None
        request = {**KINDS[kind].request.request_of(live), KINDS[kind].name_field: resource.name}
        if kind is Kind.JOB_QUEUE and job_queue.ORDER in request:
            serving = (
                (order, group.target or fleet.best(group.members))
                for order, group in wiring.listed_groups(fleet, live)
            )
            request[job_queue.ORDER] = [
                {"order": order, "computeEnvironment": m.arn} for order, m in serving if m
            ]
        attributes = {**KINDS[kind].attributes_of(live), "name": resource.name, "physicalName": live.name}
        reported = ("status", "statusReason", "ecsClusterArn", "serviceRole")
        attributes.update((key, live.data[key]) for key in reported if key in live.data)
        # A tool expects to read back what it has set, so of an ignored tag it is told just that.
        ignored = self._stack.ignored_tags
        held = {
            key: text for key, text in tags.users_own(live.tags).items() if not tags.is_ignored(key, ignored)
        }
        held |= {key: text for key, text in resource.tags.items() if tags.is_ignored(key, ignored)}
        return State(kind, resource.name, request, held, attributes, live.tags.get(tags.INSTANCE))

    @staticmethod
    def _unknown(spec: ResourceSpec, state: State | None, this_pass: Pass) -> frozenset[str]:
        address = Address(spec.kind, spec.name)
        if state is None:
            return _REPLACED_ATTRIBUTES | {"revision", "arnPrefix", "serviceRole"}
        if spec.kind is Kind.JOB_DEFINITION:
            return frozenset({"arn", "revision"}) - this_pass.attributes.get(address, {}).keys()
        # An update in place becomes a replacement if a job arrives first, so neither promises the ARN.
        moved = this_pass.attributes.get(address, {}).get("arn") != state.attributes["arn"]
        # Nor does a refusal: the template that it lacks may be created by the same apply.
        task = this_pass.changes[0]
        is_rollout = moved or task.may_replace or task.error or not is_known(spec.request)
        return _REPLACED_ATTRIBUTES if spec.kind is Kind.COMPUTE_ENVIRONMENT and is_rollout else frozenset()
