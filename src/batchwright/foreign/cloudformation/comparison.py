"""Stacks before and after, as the changes that CloudFormation would make."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from batchwright.foreign.cloudformation import documents
from batchwright.foreign.cloudformation.api_requests import request_of
from batchwright.foreign.cloudformation.parameters import kept_by_a_deploy
from batchwright.foreign.cloudformation.resource_types import Fate, besides_tags
from batchwright.foreign.cloudformation.sources import Pair
from batchwright.foreign.cloudformation.stacks import App, CfnResource, CfnStack
from batchwright.foreign.cloudformation.unknowns import Unknowns
from batchwright.foreign.planned import (
    Export,
    Location,
    PlannedChange,
    Role,
    Side,
    Tool,
    ToolAction,
    ToolPlan,
)
from batchwright.foreign.sides import BATCH_KINDS, names_a_revision, qualified
from batchwright.model.mentions import REVISION_ARN
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Json, as_list, leaves

_CALLERS = (Role.MACHINE, Role.RULE_TARGET, Role.SCHEDULE, Role.PIPE)
_STATES = ("State", "DesiredState")
_TARGETS = ("Targets", "Target", "TargetParameters", "Enrichment", "EnrichmentParameters")
_RETAINING = ("Retain", "RetainExceptOnCreate")
_SUBSTITUTION = re.compile(r"\$\{([^{}]+)\}")


def plan_of(pairs: Sequence[Pair]) -> ToolPlan:
    """`update-stack` takes a parameter's new default, and `deploy` keeps its value. Either may follow."""
    taking, keeping = ([_completed(pair, takes) for pair in pairs] for takes in (True, False))
    plan = _plan_of(taking)
    return plan if taking == keeping else replace(plan, otherwise=_plan_of(keeping))


def _plan_of(pairs: Sequence[Pair]) -> ToolPlan:
    unknowns, gaps, secrets = Unknowns(), list[Problem](), set[str]()
    old_app, new_app = App(unknowns, gaps, secrets), App(unknowns, gaps, secrets)
    stacks = []
    for before, after in pairs:
        path = f"{after.name}/" if len(pairs) > 1 else ""
        old = CfnStack(old_app, before, path, None) if before else None
        stacks.append((old, CfnStack(new_app, after, path, old)))
    changes = [change for old, new in stacks for change in _changes(old, new)]
    exports = [export for stack in new_app.stacks for export in _exports(stack, old_app)]
    regions = (change.location.region for change in changes if change.location.region)
    # The same doubt is met on both sides of the deploy, and is told once.
    once_each = list({(gap.cause, gap.remedy): gap for gap in gaps}.values())
    return ToolPlan(Tool.CLOUDFORMATION, changes, next(regions, None), once_each, frozenset(secrets), exports)


def _completed(pair: Pair, takes_new_defaults: bool) -> Pair:
    """A name, a location or tags that only one side gives are taken to hold for both."""
    before, after = pair
    if before is None:
        return pair
    location = Location(*(one or other for one, other in zip(before.location, after.location, strict=True)))
    shared: Json = {"name": before.name or after.name, "location": location}
    kept = kept_by_a_deploy(before, after, takes_new_defaults=takes_new_defaults)
    old_tags = after.tags if before.tags is None else before.tags
    new_tags = before.tags if after.tags is None else after.tags
    return Pair(
        replace(before, tags=old_tags, **shared),
        replace(after, tags=new_tags, parameters={**kept, **after.parameters}, **shared),
    )


def _changes(old: CfnStack | None, new: CfnStack | None, is_kept: bool = False) -> Iterator[PlannedChange]:
    """`is_kept` says that this is a nested stack which is retained, and so are its resources."""
    for logical_id in {**(old.declared if old else {}), **(new.declared if new else {})}:
        before, after = (stack.resource(logical_id) if stack else None for stack in (old, new))
        is_retained = is_kept or bool(
            before and not after and before.declared.get("DeletionPolicy") in _RETAINING
        )
        old_child, new_child = (stack.child(logical_id) if stack else None for stack in (old, new))
        # A nested stack that cannot be read is a gap, and no reason to think its resources deleted.
        if (old_child or new_child) and bool(old_child) == bool(before) and bool(new_child) == bool(after):
            yield from _changes(old_child, new_child, is_retained)
        sides = [(stack, one) for stack, one in ((old, before), (new, after)) if stack and one]
        if any(one.role is not Role.OTHER or names_a_revision(one.properties) for _, one in sides):
            yield from _of_one(sides, before, after, is_retained)
        for stack, one in sides:
            stack.app.gaps += sorted(_doubts(stack, one, bool(old_child or new_child)), key=str)


def _doubts(stack: CfnStack, resource: CfnResource, is_a_stack: bool) -> set[Problem]:
    """The doubts that bear on a rule. A new value in a machine or a trigger is a harmless update."""
    doubts_in = stack.unknowns.doubts_in
    if resource.role in (*BATCH_KINDS, Role.TEMPLATE):
        of_values = doubts_in(resource.properties)
    elif resource.role in _CALLERS:
        of_values = {doubt for doubt in doubts_in(resource.properties) if doubt.hides_text}
    elif is_a_stack:
        of_values = set()
    else:
        return set()
    return {doubt.problem for doubt in of_values | doubts_in(resource.condition)}


def _of_one(
    sides: Sequence[tuple[CfnStack, CfnResource]],
    before: CfnResource | None,
    after: CfnResource | None,
    is_retained: bool,
) -> Iterator[PlannedChange]:
    (stack, resource), found = sides[-1], [_side(*side) for side in sides]
    old, new = found[0] if before else None, found[-1] if after else None
    address = stack.path + resource.logical_id
    change = PlannedChange(
        address, address, resource.logical_id, resource.role, ToolAction.KEEP, old, new, stack.source.location
    )
    if before is None:
        yield replace(change, action=ToolAction.CREATE)
    elif after is None:
        yield replace(change, after=old) if is_retained else replace(change, action=ToolAction.DELETE)
    elif after.fate is Fate.REPLACED and after.declared.get("UpdateReplacePolicy") == "Retain":  # (CF18)
        yield replace(change, address=f"{address} (retained)", after=old)
        yield replace(change, action=ToolAction.CREATE, before=None)
    elif after.fate in (Fate.REPLACED, Fate.CREATED):
        yield replace(change, action=ToolAction.CREATE_THEN_DELETE)
    elif after.fate is Fate.SAME and old and new and old.request == new.request:
        yield change
    else:
        yield _updated(change, before, after, stack)


def _updated(
    change: PlannedChange, before: CfnResource, after: CfnResource, stack: CfnStack
) -> PlannedChange:
    renamed = {"VersionDescription": "description"}
    edited = frozenset(renamed.get(key, key[0].lower() + key[1:]) for key in besides_tags(after.edited))
    is_in_doubt = "Tags" in after.edited and after.logical_id not in (stack.source.announced or {})  # (CF11)
    change = replace(
        change,
        action=ToolAction.UPDATE,
        edited=edited,
        may_be_replaced=is_in_doubt and change.role in (Role.JOB_DEFINITION, Role.QUEUE),
    )
    if change.role is Role.ENVIRONMENT and {"ReplaceComputeEnvironment", "ComputeResources"} <= after.edited:
        return replace(change, may_stick=True)
    if change.role is Role.JOB_DEFINITION and change.after:
        # The policy is taken to protect only once it has been deployed (CF4).
        attributes = {
            "deregisterOnNewRevision": not (_skips(before) and _skips(after)),
            "beginsToKeep": _skips(after),
        }
        return replace(change, after=replace(change.after, attributes=attributes))
    return change


def _skips(definition: CfnResource) -> bool:
    policy = definition.properties.get("ResourceRetentionPolicy")
    return isinstance(policy, dict) and policy.get("SkipDeregisterOnUpdate") == "true"


def _side(stack: CfnStack, resource: CfnResource) -> Side:
    role, given, (name, identity, number) = resource.role, resource.properties, resource.identity
    if role in BATCH_KINDS:
        return Side(name, request_of(BATCH_KINDS[role], given), {"revision": number})
    if role is Role.MACHINE:
        request = {"definition": _definition(stack, resource), "events": given.get("Events")}
        if request["definition"] is UNKNOWN:
            request["substitutions"] = given.get("DefinitionSubstitutions")
        return Side(name, request, {"type": given.get("StateMachineType")})
    if role in _CALLERS:
        group = given.get("GroupName") or given.get("EventBusName")
        return Side(
            qualified(group, name), {key: given[key] for key in (*_TARGETS, *_STATES) if key in given}, {}
        )
    return Side(name, given, {"id": identity, "role": next(iter(as_list(given.get("Roles"))), None)})


def _definition(stack: CfnStack, machine: CfnResource) -> Any:
    """The machine's definition with its substitutions filled in (CF13). One that cannot be read is a gap."""
    given = machine.properties
    try:
        body = given.get("DefinitionString") or given.get("Definition")
        body = body or stack.source.text_at(given.get("DefinitionS3Location"))
        stack.require_own_file(given.get("DefinitionS3Location"))
        values = given.get("DefinitionSubstitutions")
        values = values if isinstance(values, dict) else {}
        text = _SUBSTITUTION.sub(
            lambda found: str(values.get(found[1], found[0])),
            body if isinstance(body, str) else json.dumps(body),
        )
        if "States" not in text:
            raise BatchwrightError("it cannot be worked out", "Give the parameters that it is made of.")
        # A number that is unknown leaves JSON that cannot be parsed. Its text still shows what it names.
        return text if text.lstrip().startswith("{") else documents.parse(text, machine.logical_id)
    except BatchwrightError as error:
        stack.note_unread(f"the definition of {machine.logical_id}", error)
        return UNKNOWN


def _exports(stack: CfnStack, old_app: App) -> Iterator[Export]:
    """The exports of a revision's ARN that the deploy adds, removes or changes."""
    deployed = stack.earlier.exports if stack.earlier else {}
    for name, output in (deployed | stack.exports).items():
        before = stack.earlier.output(deployed[name]) if stack.earlier and name in deployed else None
        after = stack.output(output) if name in stack.exports else None
        if before == after or not any(REVISION_ARN.search(str(leaf)) for leaf in leaves(before or after)):
            continue
        importers = sorted(importer for export, importer in old_app.imports if export == name) or None
        try:
            if stack.source.importers and before:
                importers = stack.source.importers(name)
        except BatchwrightError as error:
            stack.app.gaps += error.problems
        yield Export(f"{stack.path}Outputs.{output}", name, before is not None, importers)
