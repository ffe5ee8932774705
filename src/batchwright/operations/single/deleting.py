"""Deletes one resource, unless another address has it or is about to."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from batchwright.lifecycle import ownership
from batchwright.lifecycle.options import Options, Takeover
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.masking import redact_problems
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Action
from batchwright.model.values import Address, Kind
from batchwright.operations import stranded
from batchwright.operations.single import leftovers
from batchwright.operations.single.instances import RELEASED, InstanceTag
from batchwright.operations.single.leftovers import Leftovers
from batchwright.operations.single.notices import notices
from batchwright.operations.single.records import Deletion, Outcome, Preview, ResourceSpec
from batchwright.operations.single.when_busy import as_errors
from batchwright.operations.single.workbench import (
    TIDYING,
    Pause,
    Workbench,
    deployed,
    outcome_of,
    record_instance,
    retag,
    run,
    state_of,
)
from batchwright.runner.results import Result
from batchwright.runner.survey import Survey

_SECONDS_BETWEEN_TRIES = 20
_NO_LEFTOVERS = Leftovers()


class _Wanted(Exception):
    """Another address has asked for the resource while it was being deleted."""


class _Taken(Exception):
    """A create in another provider process, such as an alias's, has taken the resource over meanwhile."""


def preview(bench: Workbench, spec: ResourceSpec, removal: Deletion) -> Preview:
    bench.claims.let_go(spec.address, spec.entry)
    if bench.claims[spec.address].is_wanted:
        return Preview(None, Action.DELETE, warnings=(_spared(spec),))
    bench.lookout.turn_to(spec.address, writes=False)
    survey = _survey(bench, spec, removal)
    warnings = notices(survey, survey.make_pass(), spec.instance)
    return Preview(None, Action.DELETE, warnings=survey.redacted(warnings))


def delete(bench: Workbench, spec: ResourceSpec, removal: Deletion, timeout: timedelta) -> Outcome:
    claims = bench.claims
    claims.let_go(spec.address, spec.entry)
    with claims.turn(spec.address):
        look = bench.look(spec.kind, spec.name, spec.arn)
        if claims[spec.address].keepers or _with_another_instance(look, spec):
            return _leave_to_its_successor(bench, spec, look)
        if claims[spec.address].is_awaited:
            return _release(bench, spec, removal, look)
        try:
            outcome, freed = _delete(bench, spec, removal, look, timeout)
        except _Wanted:
            return _release(bench, spec, removal, bench.look(spec.kind, spec.name, spec.arn))
        except _Taken:
            return _unmark(spec, bench.look(spec.kind, spec.name, spec.arn))
    for finished in (_finish(bench, address) for address in freed):
        outcome = replace(outcome, warnings=(*outcome.warnings, *finished.warnings, *finished.errors))
    return outcome


def _owned(survey: Survey, spec: ResourceSpec) -> list[Live]:
    """What the stack has under this name, apart from what AWS is deleting already."""
    lives = (live for live in survey.observed.all(spec.kind) if live.logical_name == spec.name)
    return [live for live in lives if live.owner == survey.stack.name and live.status != "DELETING"]


def _with_another_instance(survey: Survey, spec: ResourceSpec) -> list[Live]:
    """All that AWS has under its name, if a create has since taken that over."""
    lives = _owned(survey, spec)
    held = InstanceTag.of(max(lives, key=Live.rank)).id if lives else ""
    return [] if held in ("", InstanceTag.read(spec.instance).id) or held.startswith(RELEASED) else lives


def _unmark(spec: ResourceSpec, look: Survey) -> Outcome:
    """This delete's mark may have landed just after the create had looked for one."""
    for live in _with_another_instance(look, spec):
        retag(look, live, ownership.untag(live, [tags.REMOVED]))
    return Outcome(None, warnings=(_spared(spec),))


def _leave_to_its_successor(bench: Workbench, spec: ResourceSpec, look: Survey) -> Outcome:
    """The create that took it over may have stranded work, and could not fail for that. This step can."""
    state = state_of(look)
    if state is None or not bench.fails_when_busy:
        found = []
    elif state.instance.changed_at:
        found = stranded.after_revising(look, spec.name, state.request, state.instance.changed_at)
    elif bench.claims[spec.address].drops_support and state.instance.id == InstanceTag.read(spec.instance).id:
        # This read does not show yet what the create has just written, so all the work is earlier work.
        found = stranded.after_delete(look, spec.kind, spec.name)
    else:
        found = stranded.after_update(look, spec.kind, spec.name)
    return _unless_stranded(spec, look, [one for one in found if one.holds_the_step])


def _release(bench: Workbench, spec: ResourceSpec, removal: Deletion, look: Survey) -> Outcome:
    """The tool now forgets the old address. Should the create fail, this tag lets its next try take it."""
    claim, live = bench.claims[spec.address], deployed(look)
    if live is None:  # It has nothing to hand over, so what the create finds is someone else's.
        bench.claims.deleted(spec.address)
    is_judged = bench.fails_when_busy and claim.drops_support
    found = stranded.after_delete(look, spec.kind, spec.name) if is_judged else []
    if live and not found and not claim.keepers and removal.successor:
        record_instance(look, live, replace(InstanceTag.of(live), id=RELEASED + removal.successor()))
    return _unless_stranded(spec, look, found)


def _unless_stranded(spec: ResourceSpec, look: Survey, found: list[stranded.Stranded]) -> Outcome:
    if found:
        return Outcome(state_of(look), errors=redact_problems(as_errors(found), spec.secrets))
    return Outcome(None, warnings=(_spared(spec),))


def _spared(spec: ResourceSpec) -> Problem:
    return Problem(
        f"{spec.name} is left as it is: another resource has that name now, and takes it over",
        "If that step fails, run it again: until then a destroy does not know of it.",
    )


def _delete(
    bench: Workbench, spec: ResourceSpec, removal: Deletion, look: Survey, timeout: timedelta
) -> tuple[Outcome, list[Address]]:
    """Also returns what may have been waiting for it to go."""
    bench.lookout.turn_to(spec.address, writes=True)
    bench.claims.give_up(spec.address)
    # Before anything is deregistered, so that the tool still finds it next time.
    is_judged = bench.fails_when_busy and spec.kind is Kind.JOB_DEFINITION
    if is_judged and (found := stranded.after_delete(look, spec.kind, spec.name)):
        return _unless_stranded(spec, look, found), []
    with bench.turn(spec.kind) as pause:
        left = leftovers.find(bench, look, spec)
        survey = _survey(bench, spec, removal, left)
        result, errors = _run(bench, spec, survey, timeout, pause)
    has_failed = bool(errors) or not result.ok
    _say_whether_it_is_managed(survey, spec, has_failed)
    if has_failed:
        return outcome_of(state_of(look), result, errors), []
    bench.claims.deleted(spec.address)
    return _left_for_prune(result), leftovers.freed(bench, survey, left)


def _say_whether_it_is_managed(survey: Survey, spec: ResourceSpec, is_still_managed: bool) -> None:
    """Records a failed delete. Otherwise another configuration's create could take what is marked."""
    for live in _owned(survey, spec):
        held = InstanceTag.of(live)
        if live.removed_at and held.is_still_managed != is_still_managed:
            with suppress(BatchwrightError, Stopped):  # the step's own outcome matters more
                record_instance(survey, live, replace(held, is_still_managed=is_still_managed))


def _finish(bench: Workbench, address: Address) -> Outcome:
    """Deletes something that an earlier delete has marked, if nothing holds it any more."""
    with bench.claims.turn(address), bench.turn(address.kind) as pause:
        held = state_of(bench.look(*address), even_if_removed=True)
        spec = ResourceSpec(*address, instance=held.instance.identity if held else None)
        survey = _survey(bench, spec, Deletion())
        survey.options = survey.options.only(())
        try:
            return _left_for_prune(_run(bench, spec, survey, timedelta(), pause)[0])
        except (_Wanted, _Taken):
            return Outcome(None)


def _left_for_prune(result: Result) -> Outcome:
    outcome = outcome_of(None, result, ())
    kept = (Problem(note.message, "`batchwright prune` retires it later.") for note in result.kept)
    return replace(outcome, warnings=(*outcome.warnings, *kept))


def _run(
    bench: Workbench, spec: ResourceSpec, survey: Survey, timeout: timedelta, pause: Pause
) -> tuple[Result, tuple[Problem, ...]]:
    """A run does not wait for an environment that a queue still uses. This does, while jobs run on it."""

    def go_on() -> None:
        if bench.claims[spec.address].is_wanted:
            raise _Wanted
        if _with_another_instance(survey, spec):
            raise _Taken

    def pause_unless_wanted(seconds: float) -> None:
        pause(seconds)
        go_on()

    clock = bench.aws.clock
    deadline = clock.now() + timeout
    while True:
        result, _ = run(survey, max(deadline - clock.now(), timedelta()), pause_unless_wanted, go_on)
        go_on()
        may_strand = spec.kind is Kind.COMPUTE_ENVIRONMENT and result.ok and (result.pending or result.kept)
        is_judged = bench.fails_when_busy and may_strand
        found = stranded.after_delete(survey, spec.kind, spec.name) if is_judged else []
        seconds = (deadline - clock.now()).total_seconds()
        if not found or seconds <= 0:
            return result, survey.redacted(as_errors(found))
        pause_unless_wanted(min(seconds, _SECONDS_BETWEEN_TRIES))
        survey.options = survey.options.only(())  # if its mark has gone, someone has taken it back
        survey.refresh()


def _survey(
    bench: Workbench, spec: ResourceSpec, removal: Deletion, left: Leftovers = _NO_LEFTOVERS
) -> Survey:
    """The leftover queues are finished if they are marked as removed, and are never marked here."""
    stack = bench.stack._replace(secrets=spec.secrets)
    if removal.is_destroy or left.is_destroy:
        stack = stack._replace(retention=replace(stack.retention, grace=timedelta()))
    aim = spec.aim._replace(scope=left.queues | {spec.address}, active=frozenset({spec.address}))
    options = Options(aim, Takeover.CLAIM, tidying=TIDYING._replace(skips_grace=not removal.may_be_awaited))
    return Survey(bench.aws, stack, options.at_any_cost(), lookout=bench.lookout)  # it was asked for by name
