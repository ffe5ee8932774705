"""What a create or an update of one resource would do."""

from dataclasses import replace

from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import changes
from batchwright.lifecycle.options import Reporting
from batchwright.model.compare import Difference
from batchwright.model.masking import mask_differences
from batchwright.model.tasks import Action, Pass
from batchwright.model.values import Kind, is_known
from batchwright.operations import stranded
from batchwright.operations.single import namesakes
from batchwright.operations.single.claims import NameClaim
from batchwright.operations.single.instances import InstanceTag
from batchwright.operations.single.notices import notices
from batchwright.operations.single.records import Preview, ResourceSpec, ResourceState
from batchwright.operations.single.when_busy import as_warnings
from batchwright.operations.single.workbench import Workbench, state_of
from batchwright.runner.survey import Survey

_REPLACED_ATTRIBUTES = frozenset({"arn", "physicalName", "ecsClusterArn", "status", "statusReason"})


def of_create(bench: Workbench, spec: ResourceSpec) -> Preview:
    """A namesake is previewed as if it were taken over, because the run may yet let go of it."""
    survey = bench.survey(spec)
    refusal = namesakes.refusal(survey, spec, bench.claims[spec.address])
    preview = _preview(bench, survey, spec, state_of(survey), drift_only=False)
    drops = bool(preview.differences) and stranded.drops_support(survey, spec.kind, spec.name, spec.request)
    bench.claims.learn(spec.address, NameClaim(is_awaited=True, drops_support=drops))
    return replace(preview, errors=(refusal, *preview.errors)) if refusal else preview


def of_update(bench: Workbench, spec: ResourceSpec, drift_only: bool) -> Preview:
    survey = bench.survey_to_preview(spec)
    # After a delete that failed, the tool must go on seeing it, or it would delete what it depends on.
    may_be_held = spec.kind in (Kind.COMPUTE_ENVIRONMENT, Kind.JOB_DEFINITION) and bench.fails_when_busy
    return _preview(bench, survey, spec, state_of(survey, even_if_removed=may_be_held), drift_only)


def _preview(
    bench: Workbench, survey: Survey, spec: ResourceSpec, state: ResourceState | None, drift_only: bool
) -> Preview:
    survey.options = survey.options.retiring(False)
    if state and state.instance.changed_at:  # which is no difference, but work to wait for
        instance = replace(InstanceTag.read(spec.instance), changed_at=state.instance.changed_at)
        survey.stack = bench.stack_of(replace(spec, instance=str(instance)))
    this_pass = survey.make_pass()
    task = next(iter(this_pass.changes), None)
    if task is None:
        return _preview_drain(bench, spec, survey, this_pass, state)
    if not drift_only and spec.kind is Kind.JOB_DEFINITION:  # only a change pays for the scan
        bench.lookout.turn_to(task.address, writes=False)
        this_pass = survey.make_pass(
            survey.options.retiring(True)._replace(reporting=Reporting(names_stale_callers=True))
        )
    refusals = [task.error] if task.error else []
    is_final = is_known(spec.request) and not task.lacks_a_resource
    warnings = notices(survey, this_pass, spec.instance)
    if not is_final and not task.lacks_a_resource:  # which the same run may be about to create
        warnings += refusals
    may_roll = task.change.action in (Action.REPLACE, Action.REVISE) or task.lacks_a_resource
    if may_roll and bench.fails_when_busy and not drift_only:
        warnings += as_warnings(stranded.by_replacing(survey, spec.kind, spec.name, spec.request))
    return Preview(
        state,
        task.change.action,
        _refused_differences(spec, state) if refusals else task.change.differences,
        _unknown(spec, state, this_pass),
        survey.redacted(warnings),
        survey.redacted(refusals if is_final else ()),
    )


def _preview_drain(
    bench: Workbench, spec: ResourceSpec, survey: Survey, this_pass: Pass, state: ResourceState | None
) -> Preview:
    """Of a resource that is as it should be, but for what it replaced.

    With no step here, nothing would hold back the deletions that an earlier error put off.
    """
    action, warnings = None, notices(survey, this_pass, spec.instance)
    if state and state.instance.changed_at:
        action = "drain"
    elif spec.kind is Kind.COMPUTE_ENVIRONMENT:
        if bench.fails_when_busy and (found := stranded.after_update(survey, spec.kind, spec.name)):
            action, warnings = "drain", [*warnings, *as_warnings(found)]
        elif any(task.is_due for task in this_pass.housekeeping):
            action = "finish"
    return Preview(state, action, warnings=survey.redacted(warnings))


def _refused_differences(spec: ResourceSpec, state: ResourceState | None) -> tuple[Difference, ...]:
    """A refusal names no fields, but a refresh still has to show the drift."""
    if state is None:
        return ()
    found = changes.compare(KINDS[spec.kind].request, state.request, spec.resource.request).found
    return mask_differences(found, spec.secrets)


def _unknown(spec: ResourceSpec, state: ResourceState | None, this_pass: Pass) -> frozenset[str]:
    address = spec.address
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
