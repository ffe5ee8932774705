"""`release`: gives resources up, or to another stack. Only the ownership tag changes.

Every mark stays, so that the next owner carries on with a drain or a grace period.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext

from batchwright.aws import writes
from batchwright.aws.client import Aws
from batchwright.aws.lock import Lock
from batchwright.kinds.registry import KINDS
from batchwright.lifecycle import ownership
from batchwright.lifecycle.options import Options
from batchwright.model import masking, tags
from batchwright.model.desired import Stack
from batchwright.model.live import Live
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Action, Change, Step
from batchwright.model.values import Address, Kind
from batchwright.model.words import listed
from batchwright.operations.addresses import addresses_in
from batchwright.operations.locking import holding_the_lock
from batchwright.runner.results import Event, Note, OnEvent, Plan, Result, Review
from batchwright.runner.survey import Survey
from batchwright.stackfile.settings import is_stack_name

_Going = Mapping[Address, list[Live]]


def release(
    aws: Aws,
    stack: Stack,
    texts: Collection[str],
    everything: bool,
    to: str | None,
    review: Review | None,
    tell: OnEvent,
) -> Result:
    if bool(texts) == everything:
        raise BatchwrightError("Say what to release", "Give addresses, or --all, and not both.")
    if to is not None and (not is_stack_name(to) or to == stack.name):
        raise BatchwrightError(f"Nothing can be released to {to!r}", "Give another stack's name.")
    survey = Survey(aws, stack, Options())
    asked = addresses_in(stack, texts, _held_by(survey, {stack.name, to} - {None}))
    going = _going(survey, asked, to)
    reason = f"released: it becomes the stack {to}'s" if to else "released: no stack owns it any more"
    changes = tuple(Change(str(address), Action.RELEASE, (reason,)) for address in going)
    plan = Plan(stack.name, aws.account, aws.region, changes, (), tuple(_advice(stack, going, to)), "")
    if review is not None and not review(plan):
        raise BatchwrightError("Cancelled; nothing was changed")
    with holding_the_lock(aws, stack, tell) if going else nullcontext() as lock:
        survey.refresh()  # a deploy may have added a revision while the plan was read
        now = {address: lives for address, lives in _owned(survey).items() if address in going}
        _require_drains_can_finish(survey, now, to)
        return _retag(aws, stack, plan, now, to, lock, tell)


def _owned(survey: Survey) -> _Going:
    """Oldest first, so that a release which is cut short leaves the current one with its old owner."""
    context, owned = survey.context(), defaultdict(list)
    for live in survey.observed.owned_by(survey.stack.name):
        proved = survey.observed.one(Kind.COMPUTE_ENVIRONMENT, live.tags.get(tags.CANARY, ""))
        owned[context.address_of(proved if proved and live.is_temporary else live)].append(live)
    return {address: sorted(lives, key=Live.rank) for address, lives in owned.items()}


def _held_by(survey: Survey, owners: Collection[str | None]) -> list[Address]:
    context, lives = survey.context(), survey.observed.everything()
    return [context.address_of(live) for live in lives if live.owner in owners and not live.is_temporary]


def _going(survey: Survey, asked: list[Address], to: str | None) -> _Going:
    owned, stack = _owned(survey), survey.stack
    for address in (address for address in asked if address not in owned):
        name = stack.resources[address].name if address in stack.resources else address.key
        owners = {live.owner for live in survey.observed.all(address.kind) if live.logical_name == name}
        if to not in owners:  # otherwise an earlier run has released it already
            raise BatchwrightError("This stack does not own it", "See `batchwright status`.", str(address))
    going = {address: lives for address, lives in owned.items() if address in asked or not asked}
    holders = {_tagged_through(live) for lives in going.values() for live in lives}
    tied = [a for a, lives in owned.items() if a not in going and _tagged_through(lives[0]) in holders]
    if left_out := [str(a) for a in tied if _tagged_through(owned[a][0]) != owned[a][0].arn]:
        cause = f"These share one ownership tag with what is to be released: {listed(left_out, most=20)}"
        raise BatchwrightError(cause, "Release them together.")
    _require_drains_can_finish(survey, going, to)
    return going


def _require_drains_can_finish(survey: Survey, going: _Going, to: str | None) -> None:
    """Only a stack that owns both an old environment and its queues takes it off them and deletes it."""
    fleet, context = survey.fleet(), survey.context()
    for group in fleet.our_groups:
        members = [member for member in group.members if member.status != "DELETING"]
        if not members:
            continue
        address = context.address_of(members[0])
        queues = {context.address_of(q) for m in members for q in fleet.queues_of(m) if context.owns(q)}
        loses_a_queue = address not in going and bool(queues & going.keys())
        is_left_half_done = address in going and (to is None or not queues <= going.keys())
        together = " ".join(map(str, [address, *sorted(queues)]))
        is_rolling = len(members) > 1 or fleet.is_unproved(members[0])
        if is_rolling and (loses_a_queue or is_left_half_done):
            state = "replaced"
            way = f"hand all of it to a stack, which finishes it: release {together} --to STACK"
        elif group.leaving and loses_a_queue:
            state, way = "removed", f"release them together: {together}"
        else:
            continue
        cause = f"{group.name} is being {state}, and after this release no stack could finish that"
        remedy = f"Release once `apply` or `prune` has deleted the old environment. Or {way}."
        raise BatchwrightError(cause, remedy, str(address))


def _tagged_through(live: Live) -> str:
    return KINDS[live.kind].tagging.tagged_through(live.arn)


def _advice(stack: Stack, going: _Going, to: str | None) -> Iterator[Problem]:
    if in_file := [str(address) for address in going if address in stack.resources]:
        yield Problem(f"This file still has {listed(in_file)}", "Take that out before its next apply.")
    if going and to:
        yield Problem(
            f"The next apply of {to} removes whatever its file lacks", "Add these to that file first."
        )
    if users := [
        str(a) for a, one in stack.resources.items() if a not in going and one.depends_on & going.keys()
    ]:
        remedy = "Write their names in AWS there. Give an environment that goes moveForeignQueues."
        yield Problem(f"What stays refers to what goes: {listed(users)}", remedy)


def _retag(
    aws: Aws, stack: Stack, plan: Plan, going: _Going, to: str | None, lock: Lock | None, tell: OnEvent
) -> Result:
    done, failures, retagged = list[Note](), list[Problem](), set[str]()

    def steps_for(live: Live) -> list[Step]:
        if to:
            return ownership.tag(live, {tags.STACK: to}, f"give {live.label} to {to}")
        return ownership.untag(live, [tags.STACK], f"give {live.label} up")

    def retag(address: Address) -> None:
        try:
            for live in (live for live in going[address] if _tagged_through(live) not in retagged):
                retagged.add(_tagged_through(live))
                (step,) = steps_for(live)
                if lock:
                    lock.confirm()
                writes.perform(aws, KINDS[live.kind].service, KINDS[live.kind].tagging, step)
                done.append(Note(str(address), step.summary, gist=step.gist))
                tell(Event("done", str(address), step.summary, gist=step.gist))
        except BatchwrightError as error:
            failures.append(Problem(error.problems[0].cause, error.problems[0].remedy, str(address)))

    interrupted = False
    try:
        aws.each(retag, going)
    except (Stopped, KeyboardInterrupt):
        interrupted = True
    failed = masking.redact_problems(failures, stack.secrets)
    return Result(plan, tuple(done), failures=failed, warnings=plan.warnings, interrupted=interrupted)
