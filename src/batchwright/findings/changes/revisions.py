"""Job definitions: revisions deregistered while in use, dependants left behind, and empty blocks.

The AWS provider registers a revision for any change but one of tags, and then deregisters the old one
unless told not to. Its delete deregisters every active revision of the name.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from batchwright.findings.changes.callers import Caller, Callers
from batchwright.findings.changes.evidence import Evidence, holder_labels, is_certain
from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import PlannedChange, Role, ToolAction, ToolPlan, revision_label
from batchwright.model.desired import Source
from batchwright.model.mentions import REVISION_ARN, Mentions
from batchwright.model.observed import Holder
from batchwright.model.values import Kind
from batchwright.model.words import holders_text, listed, use_text
from batchwright.region.region import SOME_REVISION, Region


@dataclass(frozen=True)
class _Loss:
    """The revisions that stop being current."""

    change: PlannedChange
    name: str
    current: int
    revisions: frozenset[int] | None  # None is all of them
    deregisters: bool
    frees_name: bool  # nothing will answer to the bare name

    def pinned_by(self, named: Mentions) -> list[int]:
        pinned = (number for name, number in named.pins if name == self.name and number <= self.current)
        return sorted(number for number in pinned if self.revisions is None or number in self.revisions)

    def affects(self, named: Mentions) -> bool:
        return bool(self.pinned_by(named)) or (self.frees_name and self.name in named.definitions)

    def __str__(self) -> str:
        if self.change.deletes:
            verb = "Deleting" if self.change.action is ToolAction.DELETE else "Replacing"
            return f"{verb} it deregisters every revision of {self.name}"
        return (
            f"This change registers a new revision and deregisters {revision_label(self.name, self.current)}"
        )


def findings(plan: ToolPlan, callers: Callers, evidence: Evidence) -> Iterator[Finding]:
    by_new_name = defaultdict(list)
    for change in plan.of(Role.JOB_DEFINITION):
        by_new_name[change.new_name].append(change)
    for change in plan.judged(Role.JOB_DEFINITION):
        yield from _empty_blocks(plan, change)
        successors = [one for one in by_new_name[change.old_name] if one.location.may_be(change.location)]
        if loss := _loss(change, successors):
            yield from _successors_deregistered(plan, loss, successors)
            yield from _left_behind(plan, loss, callers)
            if loss.deregisters:
                yield from _deregistered(plan, loss, callers, evidence.look_for_users(change))


def _revision_in(arn: object) -> int | None:
    found = REVISION_ARN.search(arn) if isinstance(arn, str) else None
    return int(found[2]) if found else None


def current_revision(change: PlannedChange) -> int | None:
    held = change.before.attributes if change.before else {}
    found = _revision_in(held.get("arn")) or held.get("revision") or _revision_in(held.get("id"))
    return found if isinstance(found, int) else None


def _loss(change: PlannedChange, successors: Sequence[PlannedChange]) -> _Loss | None:
    name, current = change.old_name, current_revision(change)
    if name is None or current is None:
        return None
    if change.deletes:
        is_unnamed = change.after is not None and change.after.name is None
        frees_name = not successors and not is_unnamed
        return _Loss(change, name, current, None, deregisters=True, frees_name=frees_name)
    if change.action is not ToolAction.UPDATE or change.after is None or not change.edited:
        return None
    deregisters = change.new_attribute("deregisterOnNewRevision") is not False
    by_id = _revision_in(change.old_attribute("id"))  # Pulumi keeps the first revision's ARN as the id
    # Where the current number is not known, any fixed one may be it.
    revisions = None if current >= SOME_REVISION else frozenset({current, by_id or current})
    return _Loss(change, name, current, revisions, deregisters, frees_name=False)


def _empty_blocks(plan: ToolPlan, change: PlannedChange) -> Iterator[Finding]:
    if change.empty_blocks and change.action is not ToolAction.KEEP:
        blocks = " and ".join(f"`{name}`" for name in change.empty_blocks)
        cause = (
            f"{blocks} {'is' if len(change.empty_blocks) == 1 else 'are'} empty. AWS does not keep an empty "
            "block, so every plan shows a change and every apply registers another revision."
        )
        remedy = Remedy.REMOVE_BLOCK.spelled(plan)
        yield Finding(Level.HAZARD, Rule.EMPTY_BLOCK, change.address, cause, remedy)


def _successors_deregistered(
    plan: ToolPlan, loss: _Loss, successors: Sequence[PlannedChange]
) -> Iterator[Finding]:
    change = loss.change
    if not change.deletes:
        return
    for successor in successors:
        if successor is change and change.action is ToolAction.DELETE_THEN_CREATE:
            continue
        remedy = Remedy.DELETE_DEFINITION_FIRST if successor is change else Remedy.MOVE
        if change.is_leftover:
            remedy = Remedy.REGISTER_AGAIN
        cause = f"{loss}, which can include the one that the configuration goes on using."
        fix = remedy.spelled(plan, successor)
        yield Finding(Level.HAZARD, Rule.NAME_CLASH, change.address, cause, fix, [successor.address])


def _left_behind(plan: ToolPlan, loss: _Loss, callers: Callers) -> Iterator[Finding]:
    definition = loss.change
    for caller in callers.naming(loss.name, definition):
        if not loss.affects(caller.after):
            continue
        pinned = loss.pinned_by(caller.after)
        named = revision_label(loss.name, pinned[-1]) if pinned else loss.name
        if loss.deregisters and (loss.revisions is None or loss.current in pinned):
            cause = f"It will still name {named}, which this plan deregisters, so what it submits will fail."
        else:
            cause = f"It will still name {named} after this plan registers a newer revision."
        # A fixed revision that stays active is somebody's choice.
        level = hazard_if(loss.deregisters or caller.change.depends_on(definition))
        remedy = _how_to_follow(caller, definition).spelled(plan, definition)
        yield Finding(level, Rule.STALE_REVISION, caller.change.address, cause, remedy)
    for caller in callers.hidden:
        if caller.change.action is ToolAction.KEEP and caller.change.depends_on(definition):
            cause = f"It depends on {loss.name} and does not change with it. What it names is a secret."
            remedy = Remedy.FOLLOW_DEFINITION.spelled(plan, definition)
            yield Finding(Level.NOTE, Rule.STALE_REVISION, caller.change.address, cause, remedy)


def _how_to_follow(caller: Caller, definition: PlannedChange) -> Remedy:
    used = caller.change.attributes_used_of(definition)
    if definition.after is None:
        return Remedy.DROP_REFERENCE
    if isinstance(definition.new_attribute("arn"), str) and caller.change.depends_on(definition):
        return Remedy.USE_ARN_PREFIX
    return Remedy.USE_ARN if "id" in used else Remedy.FOLLOW_DEFINITION


def _deregistered(plan: ToolPlan, loss: _Loss, callers: Callers, seen: Region | None) -> Iterator[Finding]:
    change = loss.change
    visible = [caller for caller in callers.naming(loss.name, change) if loss.affects(caller.before)]
    hidden = [caller for caller in callers.hidden if caller.change.depends_on(change)]
    users = [caller for caller in visible + hidden if not caller.change.deletes]
    live = callers.outside(_holders(loss, seen), visible, change) if seen else []
    submitters = [
        holder for holder in live if (holder.running or not holder.word) and not _merely_runs_it(holder, loss)
    ]
    # An Express machine's executions cannot be listed (SF7).
    unseen = [c for c in users if c.is_machine and (c.is_express or not is_certain(seen))]
    repointed = [caller for caller in users if not loss.affects(caller.after)]
    at_risk = holder_labels(live)
    pinned, perhaps_by_name = _recent_uses(loss, seen) if seen else ([], [])
    if submitters:
        needed_by = holders_text(submitters, has_settings=False)
        cause = f"{loss}, which is still needed by {needed_by}. Submitting it will fail."
    elif unseen:
        machines = listed(caller.change.old_name or "a state machine" for caller in unseen)
        cause = (
            f"{loss}. Running executions of {machines} keep the definition that they started with, "
            "and will fail when they submit it."
        )
        at_risk += [f"running executions of {caller.change.address}" for caller in unseen]
    elif pinned:
        cause = f"{loss}, and it is in use. Whatever submitted those jobs will fail the next time."
        at_risk += pinned
    elif any(holder.word for holder in live):
        cause = f"{loss}. Its name is passed as a bare word, which may be a coincidence."
    elif live:
        cause = (
            f"{loss}. Jobs already submitted appear to survive that, but AWS does not promise it."  # (JD8)
        )
    elif computing := seen.computing if seen else []:
        cause = f"{loss}. Some executions work out their job definition as they run, and may arrive at it."
        at_risk = holder_labels(computing)
    elif repointed:
        cause = f"{loss} before its users are repointed. Work that they start until then can fail."
        at_risk = [caller.change.address for caller in repointed]
    elif perhaps_by_name:
        cause = (
            f"{loss}. Its recent jobs may have come by name. If they asked for that revision, the next fails."
        )
        at_risk = perhaps_by_name
    elif not users and not is_certain(seen):
        cause = f"{loss}. Nothing that this plan keeps names it, but something outside the plan may."
    else:
        return
    remedy = Remedy.FORGET_DEFINITION if change.deletes else Remedy.KEEP_REVISIONS
    level = hazard_if(submitters or unseen or pinned)
    if change.new_attribute("beginsToKeep"):
        remedy = Remedy.KEEP_REVISIONS_FIRST
        if change.edited == {"resourceRetentionPolicy"}:  # then no revision may be made at all (CF4)
            level = hazard_if(submitters)
            cause = f"The policy may not protect the deploy that adds it. If not: {cause}"
    yield Finding(level, Rule.REVISION_DEREGISTERED, change.address, cause, remedy.spelled(plan), at_risk)


def _recent_uses(loss: _Loss, seen: Region) -> tuple[list[str], list[str]]:
    """The last jobs whose callers are left with nothing, and those whose callers may get the new revision.

    No job says whether it was submitted by name, which means the newest revision (JD5).
    """
    pinned, perhaps_by_name = list[str](), list[str]()
    for number in seen.holders.active_revisions(loss.name) if loss.change.deletes else [loss.current]:
        label = f"{loss.name}:{number}"
        if use := seen.last_use(Kind.JOB_DEFINITION, label):
            is_served = not loss.frees_name and not seen.holders.has_newer_revision(loss.name, number)
            (perhaps_by_name if is_served else pinned).append(f"{label}, {use_text(use)}")
    return pinned, perhaps_by_name


def _merely_runs_it(holder: Holder, loss: _Loss) -> bool:
    return holder.source is Source.JOBS and not holder.word and not loss.affects(holder.mentions)


def _holders(loss: _Loss, seen: Region) -> list[Holder]:
    numbers = {loss.current}
    if loss.change.deletes:
        numbers.update(seen.holders.pinned_revisions(loss.name))
    found = (
        holder
        for number in sorted(numbers)
        for holder in seen.holders.of_revision(loss.name, number, loss.frees_name and number == loss.current)
    )
    return list(dict.fromkeys(found))
