"""Creates and updates one resource."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from batchwright.lifecycle.options import Takeover
from batchwright.model.problems import BatchwrightError, Stopped
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.operations import stranded
from batchwright.operations.single import namesakes
from batchwright.operations.single.claims import NameClaim
from batchwright.operations.single.instances import InstanceTag
from batchwright.operations.single.records import Outcome, ResourceSpec, ResourceState
from batchwright.operations.single.when_busy import as_errors
from batchwright.operations.single.workbench import (
    Pause,
    Workbench,
    deployed,
    last_look,
    outcome_of,
    record_instance,
    run,
    state_of,
)
from batchwright.runner.survey import Survey

# Long enough for the tool to start the old address's delete, and for its mark to show in a read.
_WAIT_FOR_THE_DELETE = 2 * LAG
_SECONDS_BETWEEN_LOOKS = 1


def create(bench: Workbench, spec: ResourceSpec, timeout: timedelta) -> Outcome:
    """Raises BatchwrightError for a namesake that is not known to be this configuration's."""
    bench.claims.learn(spec.address, NameClaim(is_awaited=True))
    # A tool that names its configuration never runs the delete beside the create.
    patience = timedelta() if InstanceTag.read(spec.instance).configuration else _WAIT_FOR_THE_DELETE
    deadline = bench.aws.clock.now() + patience
    while True:
        with bench.claims.turn(spec.address), bench.turn(spec.kind) as pause:
            survey = bench.survey_to_put(spec)
            refusal = namesakes.refusal(survey, spec, bench.claims[spec.address])
            if refusal is None:
                return _take(bench, survey, spec, timeout, pause)
        if bench.aws.clock.now() >= deadline:
            raise BatchwrightError(refusal)
        bench.aws.sleep(_SECONDS_BETWEEN_LOOKS)


def _take(bench: Workbench, survey: Survey, spec: ResourceSpec, timeout: timedelta, pause: Pause) -> Outcome:
    held = state_of(survey)
    # An untagged resource gets its tags even if nothing else changes: they make a later delete spare it.
    takeover = Takeover.ADOPT if held and not held.is_tagged else Takeover.NONE
    aim = survey.options.aim._replace(named=frozenset({spec.address}))  # `namesakes` has said that it is ours
    survey.options = survey.options._replace(takeover=takeover, aim=aim)
    outcome = _put(bench, survey, spec, timeout, pause, may_fail_when_busy=False)
    has_failed = outcome.errors or outcome.interrupted
    instance = InstanceTag.read(spec.instance)
    if outcome.state is None or (has_failed and outcome.state.instance.id != instance.id):
        return replace(outcome, state=None)  # a namesake that was not taken must not enter the state
    bench.claims.created(spec.address, spec.entry)
    return outcome


def update(bench: Workbench, spec: ResourceSpec, timeout: timedelta) -> Outcome:
    bench.claims.keep(spec.address, spec.entry)
    with bench.turn(spec.kind) as pause:
        return _put(bench, bench.survey_to_put(spec), spec, timeout, pause, may_fail_when_busy=True)


def _put(
    bench: Workbench,
    survey: Survey,
    spec: ResourceSpec,
    timeout: timedelta,
    pause: Pause,
    *,
    may_fail_when_busy: bool,
) -> Outcome:
    """A create never fails for work that it strands: Terraform answers an error there by tainting it."""
    instance = _instance_to_write(bench, survey, spec)
    survey.stack = bench.stack_of(replace(spec, instance=str(instance)))
    result, attributes = run(survey, timeout, pause)
    if not result.ok:
        return outcome_of(last_look(survey), result, ())
    state, found = state_of(survey), []
    if state is not None and spec.kind is Kind.JOB_DEFINITION:
        state = replace(state, attributes={**state.attributes, **attributes})
        if instance.changed_at:
            # If a create cannot tell, the tag stays, and the next plan has a step that can fail.
            with suppress(*(() if may_fail_when_busy else (BatchwrightError, Stopped))):
                found = _settle_change(bench, survey, spec, state, instance)
    elif may_fail_when_busy and bench.fails_when_busy and result.pending:
        found = stranded.after_update(survey, spec.kind, spec.name)
    errors = as_errors(one for one in found if one.holds_the_step and may_fail_when_busy)
    outcome = outcome_of(state, result, survey.redacted(errors))
    too_late = survey.redacted([one for one in found if not one.holds_the_step])
    return replace(outcome, warnings=(*outcome.warnings, *too_late))


def _settle_change(
    bench: Workbench, survey: Survey, spec: ResourceSpec, state: ResourceState, instance: InstanceTag
) -> list[stranded.Stranded]:
    """Clears the time of the change once no earlier work uses what the change has dropped."""
    found = []
    if bench.fails_when_busy and instance.changed_at:
        found = stranded.after_revising(survey, spec.name, spec.request, instance.changed_at)
    if (live := deployed(survey)) and not any(one.holds_the_step for one in found):
        newest = replace(live, arn=state.attributes["arn"])  # the last read may have been a stale one
        record_instance(survey, newest, replace(instance, changed_at=None))
    return found


def _instance_to_write(bench: Workbench, survey: Survey, spec: ResourceSpec) -> InstanceTag:
    """A revision that drops a role is registered with that time, so that a killed run cannot lose it."""
    instance, held = InstanceTag.read(spec.instance), state_of(survey, even_if_removed=True)
    if spec.kind is not Kind.JOB_DEFINITION or held is None:
        return instance
    if bench.fails_when_busy and stranded.drops_support(survey, spec.kind, spec.name, spec.request):
        return replace(instance, changed_at=bench.aws.clock.now())
    return replace(instance, changed_at=held.instance.changed_at)
