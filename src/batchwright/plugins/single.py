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
from batchwright.operations import stranded
from batchwright.operations.writing import DEFAULT_WAIT
from batchwright.plugins.notices import notices
from batchwright.plugins.when_busy import WhenBusy, as_errors, as_warnings
from batchwright.runner.lookout import SharedLookout
from batchwright.runner.results import Result
from batchwright.runner.run import Limits, Run
from batchwright.runner.survey import Survey

TERRAFORM_STACK = tags.PROVIDER_STACK_PREFIX + "terraform"
PULUMI_STACK = tags.PROVIDER_STACK_PREFIX + "pulumi"

_Pause = Callable[[float], None]

_LAST_LOOK_SECONDS = 15
_SECONDS_BETWEEN_TRIES = 20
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
    """`action` is that of a plan's change, or None.

    Or it is `finish` for a drain that can now be completed, or `drain` for one that must be waited for.
    """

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


def _removed_queues(survey: Survey, spec: ResourceSpec) -> frozenset[Address]:
    """Those of an environment that have left the tool's state, but not AWS. Its delete finishes them."""
    fleet = survey.fleet()
    members = fleet.own(spec.name).members if spec.kind is Kind.COMPUTE_ENVIRONMENT else ()
    queues = (queue for member in members for queue in fleet.queues_of(member))
    return frozenset(Address(q.kind, q.name) for q in queues if q.removed_at and q.owner == survey.stack.name)


class SingleResources:
    """Safe to call from many threads. Setting `aws.stop` ends every call soon.

    A call that fails before its first write raises BatchwrightError, or Stopped.
    """

    def __init__(
        self,
        aws: Aws,
        stack: str,
        retention: Retention,
        ignored_tags: frozenset[str] = frozenset(),
        *,
        when_busy: WhenBusy = WhenBusy.FAIL,
        allowed_accounts: tuple[str, ...] = (),
    ) -> None:
        self._aws = aws
        self._stack = Stack(
            stack, retention=retention, ignored_tags=ignored_tags, allowed_accounts=allowed_accounts
        )
        self._fails_when_busy = when_busy is WhenBusy.FAIL
        self._lookout = SharedLookout(aws)
        self._wiring = threading.Lock()

    def read(self, kind: Kind, name: str) -> State | None:
        return self._state(self._survey(ResourceSpec(kind, name), exists=True, retire=False))

    def preview(self, spec: ResourceSpec, *, exists: bool, drift_only: bool = False) -> Preview:
        """`exists` says that the provider's state has it. `drift_only` skips the scan for holders."""
        survey = self._survey(spec, exists=exists, retire=False)
        # After a delete that failed, the tool must go on seeing it, or it would delete what it depends on.
        may_be_held = spec.kind in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_DEFINITION) and self._fails_when_busy
        this_pass, state = survey.make_pass(), self._state(survey, even_if_removed=exists and may_be_held)
        task = next(iter(this_pass.changes), None)
        if task is None:
            return self._preview_drain(spec, survey, this_pass, state)
        if not drift_only and spec.kind is Kind.JOB_DEFINITION:  # only a change pays for the scan
            self._lookout.turn_to(task.address, writes=False)
            this_pass = survey.make_pass(
                replace(survey.options.retiring(True), reporting=Reporting(names_stale_callers=True))
            )
        refusals = [task.error] if task.error else []
        is_final = is_known(spec.request) and not task.lacks_a_resource
        warnings = notices(survey, this_pass, spec.instance)
        if not is_final and not task.lacks_a_resource:  # which the same run may be about to create
            warnings += refusals
        may_roll = task.change.action is Action.REPLACE or task.lacks_a_resource
        if may_roll and spec.kind is Kind.COMPUTE_ENVIRONMENT and self._fails_when_busy and not drift_only:
            warnings += as_warnings(stranded.by_replacing(survey, spec.name, spec.request))
        return Preview(
            state,
            task.change.action,
            _refused_differences(spec, state) if refusals else task.change.differences,
            self._unknown(spec, state, this_pass),
            survey.redacted(warnings),
            survey.redacted(refusals if is_final else ()),
        )

    def _preview_drain(
        self, spec: ResourceSpec, survey: Survey, this_pass: Pass, state: State | None
    ) -> Preview:
        """Of a resource that is as it should be, but for what it replaced."""
        action, warnings = None, notices(survey, this_pass, spec.instance)
        if spec.kind is Kind.COMPUTE_ENVIRONMENT:
            # With no step here, nothing would hold back the deletions that an earlier error put off.
            if self._fails_when_busy and (found := stranded.after_update(survey, spec.kind, spec.name)):
                action, warnings = "drain", [*warnings, *as_warnings(found)]
            elif any(task.is_due for task in this_pass.housekeeping):
                action = "finish"
        return Preview(state, action, warnings=survey.redacted(warnings))

    def put(self, spec: ResourceSpec, *, exists: bool, timeout: timedelta | None = None) -> Outcome:
        """Creates or updates. A drain that outlasts `timeout` is a warning, unless it would be stranded."""
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=True)
        with self._turn(spec.kind) as pause:
            survey = self._survey(spec, exists=exists)
            result, attributes = self._run(survey, timeout, pause)
        state = self._state(survey) if result.ok else self._last_look(survey)
        if state is not None and spec.kind is Kind.JOB_DEFINITION and result.ok:
            state = replace(state, attributes={**state.attributes, **attributes})
        # Never on a create: Terraform answers an error there by deleting the resource.
        is_judged = exists and self._fails_when_busy and result.ok and result.pending
        found = stranded.after_update(survey, spec.kind, spec.name) if is_judged else []
        return self._outcome(state, result, survey.redacted(as_errors(found)))

    def preview_delete(self, spec: ResourceSpec) -> Preview:
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=False)
        survey = self._survey(spec, exists=True, deleting=True)
        warnings = notices(survey, survey.make_pass(), spec.instance)
        return Preview(None, Action.DELETE, warnings=survey.redacted(warnings))

    def delete(self, spec: ResourceSpec, *, timeout: timedelta | None = None) -> Outcome:
        """What work still needs is marked and kept. That is an error if it would be stranded."""
        first_look = self._survey(ResourceSpec(spec.kind, spec.name), exists=True, retire=False)
        state = self._state(first_look)
        if state is not None and state.instance not in (None, spec.instance):
            return self._delete_replaced(spec, first_look, state)
        self._lookout.turn_to(Address(spec.kind, spec.name), writes=True)
        with self._turn(spec.kind) as pause:
            survey = self._survey(spec, exists=True, deleting=True, also=_removed_queues(first_look, spec))
            survey.options = survey.options.at_any_cost()  # asked for by name
            # Before anything is deregistered, so that the tool still finds it next time.
            is_judged = self._fails_when_busy and spec.kind is Kind.JOB_DEFINITION
            if is_judged and (found := stranded.after_delete(survey, spec.kind, spec.name)):
                return Outcome(state, errors=survey.redacted(as_errors(found)))
            result, errors = self._run_delete(spec, survey, timeout, pause)
        outcome = self._outcome(None if result.ok and not errors else state, result, errors)
        kept = (Problem(note.message, "`batchwright prune` retires it later.") for note in result.kept)
        return outcome if errors else replace(outcome, warnings=(*outcome.warnings, *kept))

    def _delete_replaced(self, spec: ResourceSpec, survey: Survey, state: State) -> Outcome:
        """The create that replaced it may have begun a drain, and could not fail for that. This step can."""
        if self._fails_when_busy and (found := stranded.after_update(survey, spec.kind, spec.name)):
            return Outcome(state, errors=survey.redacted(as_errors(found)))
        cause = f"{spec.name} is left as it is: it has since been created again under the same name"
        return Outcome(None, warnings=(Problem(cause),))

    def _run_delete(
        self, spec: ResourceSpec, survey: Survey, timeout: timedelta | None, pause: _Pause
    ) -> tuple[Result, tuple[Problem, ...]]:
        """A run does not wait for an environment that a queue still uses. This does, while jobs run on it."""
        clock = self._aws.clock
        deadline = clock.now() + (DEFAULT_WAIT if timeout is None else timeout)
        while True:
            result, _ = self._run(survey, max(deadline - clock.now(), timedelta()), pause)
            is_judged = self._fails_when_busy and result.ok and (result.pending or result.kept)
            found = stranded.after_delete(survey, spec.kind, spec.name) if is_judged else []
            seconds = (deadline - clock.now()).total_seconds()
            if not found or seconds <= 0 or spec.kind is not Kind.COMPUTE_ENVIRONMENT:
                return result, survey.redacted(as_errors(found))
            pause(min(seconds, _SECONDS_BETWEEN_TRIES))
            survey.refresh()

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
        self,
        spec: ResourceSpec,
        *,
        exists: bool,
        retire: bool = True,
        deleting: bool = False,
        also: frozenset[Address] = frozenset(),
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
            Aim(also | {resource.address}),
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

    def _outcome(self, state: State | None, result: Result, errors: tuple[Problem, ...]) -> Outcome:
        if errors:  # they say what is pending
            return Outcome(state, result.warnings, errors)
        later = "A later apply, or `batchwright prune`, finishes it."
        pending = (Problem(note.message, later, note.address) for note in result.pending)
        return Outcome(state, (*result.warnings, *pending), result.failures, result.interrupted)

    def _state(self, survey: Survey, even_if_removed: bool = False) -> State | None:
        (resource,) = survey.stack.resources.values()
        kind, fleet = resource.address.kind, survey.fleet()
        live = KINDS[kind].deployed(fleet.context, resource)
        if live is None or (live.removed_at and not even_if_removed):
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
