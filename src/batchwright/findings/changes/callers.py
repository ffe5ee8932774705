"""The resources of a plan that name a job definition or a queue, before it and after it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from batchwright.foreign.planned import PlannedChange, Role, Side, ToolAction, ToolPlan
from batchwright.model.desired import Source
from batchwright.model.mentions import (
    REVISION_ARN,
    Mentions,
    mentions,
    mentions_of_definition,
    mentions_of_variables,
)
from batchwright.model.observed import Holder
from batchwright.model.values import as_list, is_known, leaves

SOURCES = {
    Role.MACHINE: Source.STATE_MACHINES,
    Role.RULE_TARGET: Source.RULES,
    Role.SCHEDULE: Source.SCHEDULES,
    Role.PIPE: Source.PIPES,
    Role.FUNCTION: Source.FUNCTIONS,
}
# The source under which a scan reports each of them as a holder.
_HOLDS_AS = {**SOURCES, Role.JOB_DEFINITION: None, Role.QUEUE: Source.QUEUE_TAGS}


@dataclass(frozen=True, eq=False)
class Caller:
    """An unknown value mentions nothing: it is worked out during the apply, from the new revisions."""

    change: PlannedChange
    before: Mentions
    after: Mentions

    @property
    def is_machine(self) -> bool:
        return self.change.role is Role.MACHINE

    @property
    def is_express(self) -> bool:
        return bool(self.change.old_attribute("type") == "EXPRESS")

    @property
    def is_hidden(self) -> bool:
        """What it names now is a secret that the file leaves out."""
        before = self.change.before
        return self.change.role in SOURCES and before is not None and not is_known(before.request)


class Callers:
    def __init__(self, plan: ToolPlan) -> None:
        self.all = [
            Caller(change, _mentioned(change, change.before), _mentioned(change, change.after))
            for change in plan.changes
        ]
        self.hidden = [caller for caller in self.all if caller.is_hidden]
        self._by_definition: defaultdict[str, list[Caller]] = defaultdict(list)
        self._by_identity: defaultdict[tuple[Source | None, str | None], list[Caller]] = defaultdict(list)
        for caller in self.all:
            sides = (caller.before, caller.after)
            for name in {n for side in sides for n in (*side.definitions, *(pin for pin, _ in side.pins))}:
                self._by_definition[name].append(caller)
            if caller.change.role in _HOLDS_AS:
                self._by_identity[_HOLDS_AS[caller.change.role], caller.change.old_name].append(caller)

    def naming(self, name: str, near: PlannedChange) -> list[Caller]:
        found = self._by_definition.get(name, [])
        return [c for c in found if c.change is not near and c.change.location.may_be(near.location)]

    def outside(
        self, holders: Iterable[Holder], judged: Iterable[Caller], near: PlannedChange
    ) -> list[Holder]:
        """Drops the holders that the plan deletes or secretly rewrites, and those already `judged`."""
        known = set(judged)

        def planned(source: Source | None, name: str) -> list[Caller]:
            found = self._by_identity.get((source, name), [])
            return [caller for caller in found if caller.change.location.may_be(near.location)]

        def is_settled(holder: Holder) -> bool:
            if holder.source is None and holder.revision:  # the plan has only a definition's current revision
                found = planned(None, holder.revision[0])
                return any(caller in known or caller.change.action is not ToolAction.KEEP for caller in found)
            if holder.tag:
                return any(_drops_tag(c.change, *holder.tag) for c in planned(holder.source, holder.name))
            # A function's aliases are taken to follow it.
            name = holder.name.partition(":")[0] if holder.source is Source.FUNCTIONS else holder.name
            return any(c.change.deletes for c in planned(Source.STATE_MACHINES, holder.machine)) or any(
                caller in known or (caller.is_hidden and caller.change.action is not ToolAction.KEEP)
                for caller in planned(holder.source, name)
            )

        return [holder for holder in holders if not is_settled(holder)]


def _drops_tag(queue: PlannedChange, key: str, value: str) -> bool:
    if queue.after is None or queue.action is ToolAction.KEEP:
        return queue.after is None
    held = queue.after.attributes.get("tags")
    return not isinstance(held, dict) or held.get(key) != value


def _mentioned(change: PlannedChange, side: Side | None) -> Mentions:
    if side is None:
        return Mentions()
    if change.role is Role.JOB_DEFINITION:
        return mentions_of_definition(side.name or "", side.request)
    if change.role in SOURCES and change.role is not Role.FUNCTION:
        return mentions(side.request)
    named = mentions_of_variables(_variables(side)) if change.role is Role.FUNCTION else Mentions()
    # Elsewhere `name:1` is more likely an image, so only an ARN counts.
    text = "\n".join(leaf for leaf in leaves(side.request) if isinstance(leaf, str))
    pins = {(name, int(number)) for name, number in REVISION_ARN.findall(text)}
    return named._replace(pins=named.pins | pins)


def _variables(function: Side) -> dict[str, str]:
    """In each tool's spelling. Terraform makes a list of the block."""
    blocks = as_list(function.request.get("environment", function.request.get("Environment")))
    given = (block.get("variables", block.get("Variables")) for block in blocks if isinstance(block, dict))
    pairs = (pair for variables in given if isinstance(variables, dict) for pair in variables.items())
    return {name: value for name, value in pairs if isinstance(value, str)}
