"""Chooses the revisions that a rollback goes back to, and says what it leaves as it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from batchwright.aws.client import Aws
from batchwright.kinds.job_definition.api import revisions
from batchwright.kinds.job_definition.plan import deployed
from batchwright.lifecycle.options import Options, Reporting, Tidying
from batchwright.model import deploys, tags
from batchwright.model.desired import Resource, Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed
from batchwright.operations.addresses import addresses_in
from batchwright.operations.ledger import Ledger, LedgerEntry
from batchwright.operations.recording import Occasion
from batchwright.operations.restoring import only_repoints, restore
from batchwright.operations.revisions import between
from batchwright.runner.survey import Survey

_ID = re.compile(f"[0-9a-f]{{{deploys.ID_DIGITS}}}")
_BY_NAME = "`batchwright rollback NAME --to N`"
_SEE_HISTORY = "`batchwright history` lists the deploys."
_FILE_IS_UNCHANGED = Problem(
    "The stack file is unchanged, so the next apply undoes this", "Edit it to match."
)
_ONLY_DEFINITIONS = Problem(
    "Only job definitions go back, and the references to them. Capacity, launch templates, queues, tags,"
    " other edits of state machines and triggers, and removed definitions do not",
    "To undo those too, apply the stack file as it was then.",
)


class _Choice(NamedTuple):
    """`numbers` has the revision to go back to for each name, or 0 if the definition did not exist then."""

    numbers: Mapping[str, int]
    occasion: Occasion
    notice: Problem


class _Step(NamedTuple):
    """`undoes` is the deploy of the revision that it goes back from, if that is recorded."""

    old: Live
    undoes: str
    is_done: bool


def survey_for_rollback(
    aws: Aws, stack: Stack, name: str | None, to: int | None, deploy: str | None
) -> tuple[Survey, Occasion]:
    """With neither `name` nor `deploy`, it undoes the last apply."""
    if name is not None and deploy is not None:
        raise BatchwrightError("--deploy is for the whole stack", "Give it or a NAME, not both.")
    resources = [] if name is None else _named(stack, name)
    if to is not None and len(resources) != 1:
        remedy = "Give that definition's NAME. For an earlier deploy, use --deploy ID."
        raise BatchwrightError("--to is a revision of one job definition", remedy)
    if deploy is not None and not _ID.fullmatch(deploy):
        raise BatchwrightError(f"{deploy!r} is not the id of a deploy", _SEE_HISTORY)
    tidying = Tidying(retire=False, is_thrifty=True)
    survey = Survey(aws, stack, Options(tidying=tidying, reporting=Reporting(names_stale_callers=True)))
    ledger = Ledger(survey)
    if resources:
        restored, notices = _by_name(survey, ledger, resources, to)
        restore(survey, restored, [*notices, _FILE_IS_UNCHANGED])
        return survey, Occasion(is_rollback=True)
    choice = _undoing_the_last(ledger) if deploy is None else _going_back_to(ledger, deploy)
    restored, left = _restorable(survey, ledger, choice.numbers)
    doubts = _unrecorded(ledger, choice.numbers)
    restore(survey, restored, [choice.notice, *left, *doubts, _ONLY_DEFINITIONS, _FILE_IS_UNCHANGED])
    return survey, choice.occasion


def _named(stack: Stack, name: str) -> list[Resource]:
    try:
        return [stack.resources[one] for one in addresses_in(stack, [name], kind=Kind.JOB_DEFINITION)]
    except BatchwrightError:
        if not _ID.fullmatch(name):
            raise
        remedy = f"To go back to how that deploy left them, use --deploy {name}."
        raise BatchwrightError(f"The stack has no job definition {name}", remedy) from None


def _by_name(
    survey: Survey, ledger: Ledger, resources: Sequence[Resource], to: int | None
) -> tuple[dict[Address, Live], list[Problem]]:
    """The old revisions, and warnings of what a rollback of several names may not be expected to do."""
    context, last, is_of_several = survey.context(), ledger.latest(), len(resources) > 1
    # Those that an unfinished rollback has already moved must not go back from their new revisions.
    is_unfinished = last and last.first.is_rollback and not last.is_whole
    moved = last.revisions if last and is_unfinished else {}

    def start_of(live: Live, found: Mapping[int, Live]) -> Live:
        """The revision to go back from. Several names have no --to, so a repeat must change nothing."""
        record = deploys.read(live, survey.stack.name)
        if not (record and record.is_rollback and (replaced := found.get(record.follows))):
            return live
        if is_of_several:
            is_passed_over = not record.restores
        else:
            is_passed_over = live in moved or only_repoints(replaced, live, ledger.current)
        return start_of(replaced, found) if is_passed_over else live

    def choose(resource: Resource) -> _Step | Problem:
        if (current := deployed(context, resource)) is None:
            return Problem(f"{resource.name} is not deployed", "Run `batchwright apply` first.")
        found = {live.revision: live for live in revisions(survey.aws, jobDefinitionName=resource.name)}
        found[current.revision] = current
        bad = start_of(current, found)
        record = deploys.read(bad, survey.stack.name)
        if to is not None:
            chosen = found.get(to)
        elif is_of_several and record and record.restores:
            chosen = current
        else:
            earlier = (live for live in found.values() if live.revision < bad.revision)
            chosen = next((live for live in earlier if between(live, bad)), None)
        if chosen is None:
            lack = "no earlier revision with other content" if to is None else f"no revision {to}"
            return Problem(
                f"{current.name} has {lack}", f"`batchwright revisions {current.name}` lists them."
            )
        is_done = chosen is current or (bad is not current and only_repoints(chosen, current, ledger.current))
        return _Step(chosen, record.id if record else "", is_done)

    outcomes = list(zip(resources, survey.aws.each(choose, resources), strict=True))
    steps = {resource.address: one for resource, one in outcomes if isinstance(one, _Step)}
    lacking = {resource.name: one for resource, one in outcomes if isinstance(one, Problem)}
    if not steps:
        raise BatchwrightError(next(iter(lacking.values())))
    notices = _about(lacking, "Nothing earlier to go back to, so not rolled back", _SEE_HISTORY)
    done = (step.old.name for step in steps.values() if step.is_done and is_of_several)
    notices += _about(done, "Rolled back already", "To go further back, use --deploy ID.")
    if len({step.undoes for step in steps.values()}) > 1:
        cause = "These were last changed by different deploys, so this undoes parts of more than one"
        notices.append(Problem(cause, "`batchwright rollback`, with no name, undoes only the last."))
    return {address: step.old for address, step in steps.items()}, notices


def _undoing_the_last(ledger: Ledger) -> _Choice:
    """Rollbacks are passed over, so that a repeat finishes the first and never brings the bad deploy back."""
    undone = set()
    for entry in ledger.entries():
        record = entry.first
        if record.restores:
            raise BatchwrightError(
                f"The stack has been rolled back to deploy {record.restores}, and no apply has followed",
                f"Say which deploy you want with --deploy ID. {_SEE_HISTORY}",
            )
        if record.is_rollback:
            undone.add(record.undoes)
            continue
        numbers = {live.name: one.follows for live, one in entry.revisions.items()}
        if not any(numbers.values()):
            cause = f"The last deploy, {_label(entry)}, only created job definitions, so none can go back"
            raise BatchwrightError(cause, "To go back to an earlier deploy, use --deploy ID.")
        _require_nothing_since(ledger, entry)
        notice = Problem(f"This undoes deploy {_label(entry)}, the last apply that registered a revision")
        if not entry.is_whole:
            known = f"Only {len(entry.revisions):,} of its {record.planned:,} revisions are known"
            cause = f"{notice.cause}. {known}, and what earlier deploys changed stays"
            notice = Problem(cause, f"To go further back, use --deploy ID. {_SEE_HISTORY}")
        if record.id in undone:
            cause = f"Deploy {_label(entry)} has been rolled back already, so this only does what is left"
            notice = Problem(cause, f"To go further back, use --deploy ID. {_SEE_HISTORY}")
        return _Choice(numbers, Occasion(is_rollback=True, undoes=record.id), notice)
    remedy = "`batchwright rollback NAME` rolls back one job definition, and needs no record."
    raise BatchwrightError("No apply is recorded on the stack's revisions", remedy)


def _require_nothing_since(ledger: Ledger, entry: LedgerEntry) -> None:
    """A later revision with no record may be a hot-fix, or a deploy by an earlier release."""
    pairs = ((live, ledger.current[live.name]) for live in entry.revisions)
    later = sorted(
        now.label
        for live, now in pairs
        if now.revision > live.revision and not ledger.record_of(now) and between(live, now)
    )
    if later:
        cause = f"Since deploy {_label(entry)}, something that left no record has registered {listed(later)}"
        remedy = f"Roll each of those back first with {_BY_NAME}, or choose a deploy with --deploy ID."
        raise BatchwrightError(cause, remedy)


def _going_back_to(ledger: Ledger, deploy: str) -> _Choice:
    numbers: dict[str, int] = {}
    for entry in ledger.entries():
        if entry.first.id == deploy:
            numbers |= {live.name: live.revision for live in entry.revisions}
            cause = f"This goes back to how deploy {_label(entry)} left the job definitions"
            cause += "" if entry.is_whole else f". Only {len(entry.revisions):,} of its revisions are known"
            return _Choice(numbers, Occasion(is_rollback=True, restores=deploy), Problem(cause))
        numbers |= {live.name: record.follows for live, record in entry.revisions.items()}
    raise BatchwrightError(f"The stack has no deploy {deploy}", _SEE_HISTORY)


def _restorable(
    survey: Survey, ledger: Ledger, numbers: Mapping[str, int]
) -> tuple[dict[Address, Live], list[Problem]]:
    """The old revisions, and warnings of the definitions that stay as they are."""
    context = survey.context()
    restored, created, removed, forgotten = {}, [], [], []
    for name, number in sorted(numbers.items()):
        resource = context.resource_of(ledger.current[name])
        if resource is None:
            removed += [name] if number else []
        elif not number:
            created.append(name)
        elif old := ledger.revision(name, number):
            restored[resource.address] = old
        else:
            forgotten.append(f"{name}:{number}")
    if forgotten:
        cause = f"AWS has forgotten {listed(forgotten)}, as it does 180 days after a deregistration"
        raise BatchwrightError(cause, "Put the old content in the stack file, and apply.")
    stays = _about(created, "Created since, and kept", "What you take out of the file, an apply retires.")
    stays += _about(removed, "Not in the stack file, and not rolled back", "Put it back in the file first.")
    return restored, stays


def _unrecorded(ledger: Ledger, chosen: Mapping[str, int]) -> list[Problem]:
    """Warns of unrecorded changes. A definition that has room but never had a record predates records."""

    def is_in_doubt(live: Live) -> bool:
        if live.name in chosen or ledger.record_of(live) or live.revision == 1:
            return False
        return ledger.has_a_record(live.name) or not deploys.has_room(
            live.data, len(tags.users_own(live.tags))
        )

    labels = (live.label for live in ledger.current.values() if is_in_doubt(live))
    return _about(labels, "Registered by no recorded deploy, and not rolled back", f"Use {_BY_NAME}.")


def _about(names: Iterable[str], cause: str, remedy: str) -> list[Problem]:
    return [Problem(f"{cause}: {text}", remedy)] if (text := listed(sorted(names))) else []


def _label(entry: LedgerEntry) -> str:
    record = entry.first
    details = [f"{record.time:%Y-%m-%d %H:%M} UTC", f"by {record.who}"]
    details += [f'"{record.message}"'] if record.message else []
    return f"{record.id} ({', '.join(details)})"
