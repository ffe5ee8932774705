"""Launch template changes, and whether they reach the environments that use them (CE19, LT1)."""

from collections.abc import Iterator
from typing import Any

from batchwright.findings.changes.evidence import Evidence, Topic
from batchwright.findings.changes.remedies import Remedy
from batchwright.findings.finding import Finding, Level, Rule, hazard_if
from batchwright.foreign.planned import PlannedChange, Role, Side, ToolAction, ToolPlan
from batchwright.kinds.compute_environment.request import (
    RESOURCES,
    Impact,
    comparable,
    family,
    field_of,
    impact,
    normalised,
    resources_of,
)
from batchwright.kinds.launch_template.uses import template_uses
from batchwright.model.compare import Difference, differences
from batchwright.model.values import Json, Unknown, is_known

_BLOCK = f"{RESOURCES}.launchTemplate"
_VERSION = f"{_BLOCK}.version"
_NAMERS = ("launchTemplateId", "launchTemplateName")
_FLOATING = (None, "$Latest", "$Default")
# These arguments of a template change no instance.
_BOOKKEEPING = {"description", "defaultVersion", "updateDefaultVersion"}


def findings(plan: ToolPlan, evidence: Evidence) -> Iterator[Finding]:
    warned = set()
    for template in plan.of(Role.TEMPLATE):
        if template.before is None or not (_has_new_content(template) or _is_promoted(template)):
            continue
        for environment in plan.of(Role.ENVIRONMENT, template):
            for finding in _missed(plan, template, environment):
                warned.add(environment)
                yield finding
        yield from _missed_outside(plan, template, evidence)
    for environment in plan.judged(Role.ENVIRONMENT):
        uses = template_uses(environment.after.request) if environment.after else []
        floating = [version for use in uses if (version := _version(environment, use)) in _FLOATING]
        if floating and environment.creates and environment not in warned:
            cause = f"{_spoken(floating[0])}, so later changes to the template will not reach it."
            remedy = Remedy.NUMBER_VERSION.spelled(plan)
            yield Finding(Level.NOTE, Rule.TEMPLATE_NOT_APPLIED, environment.address, cause, remedy)


def rebuilds_instances(plan: ToolPlan, environment: PlannedChange) -> list[str]:
    """The fields whose change makes this update one of infrastructure."""
    if environment.action is not ToolAction.UPDATE or environment.before is None or environment.after is None:
        return []
    before, after = comparable(environment.before.request, environment.after.request)
    if isinstance(after.get(RESOURCES), Unknown) and family(before) in ("EC2", "EKS"):
        return [RESOURCES]
    uses = template_uses(environment.after.request)
    templates = [t for t in plan.of(Role.TEMPLATE, environment) if any(_names(u, t.before) for u in uses)]
    keeps_version = bool(templates) and all(map(_only_tags_change, templates))
    fields = [
        field_of(difference).removeprefix(f"{RESOURCES}.")
        for difference in differences(before, after)
        if impact(before, after, [difference])[0] is Impact.INFRASTRUCTURE
        and not (difference.path == _VERSION and isinstance(difference.after, Unknown) and keeps_version)
    ]
    return list(dict.fromkeys(fields))


def _only_tags_change(template: PlannedChange) -> bool:
    """The provider then plans unknown version numbers, and makes no version."""
    is_quiet = template.edited <= {"defaultVersion"} and not _is_promoted(template)
    return template.action is ToolAction.UPDATE and is_quiet


def _has_new_content(template: PlannedChange) -> bool:
    return template.deletes or bool(template.edited - _BOOKKEEPING)


def _is_promoted(template: PlannedChange) -> bool:
    """Its default version moves."""
    follows = template.new_attribute("updateDefaultVersion") is True
    is_set = "defaultVersion" in template.edited and isinstance(template.new_attribute("defaultVersion"), int)
    return template.action is ToolAction.UPDATE and (is_set or (follows and _has_new_content(template)))


def _names(use: Json, template: Side | None) -> bool:
    given = [use[key] for key in _NAMERS if isinstance(use.get(key), str)]
    return template is not None and (template.name in given or template.attributes.get("id") in given)


def _version(environment: PlannedChange, use: Json) -> Any:
    """None where the configuration sets none, whatever the provider remembers or has yet to learn."""
    is_listed = any(f"{_BLOCK}.{key}" in environment.written for key in _NAMERS)
    return None if is_listed and _VERSION not in environment.written else use.get("version") or None


def _spoken(version: Any) -> str:
    if version in _FLOATING:
        given = f"`{version}`" if version else "unset"
        return f"Its launch template version is {given}, which Batch resolves only once"
    return f"It stays on launch template version {version}"


def _missed(plan: ToolPlan, template: PlannedChange, environment: PlannedChange) -> Iterator[Finding]:
    if environment.after is None:
        return
    if environment.is_batchwright:
        yield from _left_on_the_default(plan, template, environment, environment.after)
        return
    for use in template_uses(environment.after.request):
        if not _names(use, template.before):
            continue
        version, name = _version(environment, use), template.old_name or "the template"
        level, remedy = Level.HAZARD, Remedy.FOLLOW_TEMPLATE
        if template.deletes and not _names(use, template.after):
            cause, remedy = f"It will still use {name}, which this plan deletes.", Remedy.KEEP_TEMPLATE
        elif _is_reached(plan, template, environment, version):
            continue
        else:
            cause = f"{_spoken(version)}, so the change to {name} will not reach its instances."
            # A number that is not taken from the template is somebody's choice.
            sources = {reference.declaration for reference in environment.written.get(_VERSION, ())}
            level = hazard_if(version in _FLOATING or template.declaration in sources)
        fix = remedy.spelled(plan, template)
        if remedy is Remedy.FOLLOW_TEMPLATE and (why := _why_no_new_version(environment.after.request)):
            fix = f"Only a new environment can get the change: {why}. {Remedy.REPLACE_SAFELY.spelled(plan)}"
        yield Finding(level, Rule.TEMPLATE_NOT_APPLIED, environment.address, cause, fix)


def _why_no_new_version(environment: Json) -> str:
    """Where naming another version would itself replace the environment under its queues."""
    request = normalised(environment)
    level, reasons = impact(request, request, [Difference(_VERSION, "1", "2")])
    return reasons[0] if level is Impact.REPLACEMENT and is_known(resources_of(request).get("type")) else ""


def _left_on_the_default(
    plan: ToolPlan, template: PlannedChange, environment: PlannedChange, after: Side
) -> Iterator[Finding]:
    """Batchwright follows the default version, but this change does not move that."""
    uses = (use for use in template_uses(after.request) if _names(use, template.before))
    stays = any(_version(environment, use) in (None, "$Default") for use in uses)
    if stays and template.action is ToolAction.UPDATE and not _is_promoted(template):
        name = template.old_name or "the template"
        cause = f"It stays on the default version of {name}, so this change will not reach its instances."
        remedy = Remedy.NUMBER_VERSION.spelled(plan)
        yield Finding(Level.HAZARD, Rule.TEMPLATE_NOT_APPLIED, environment.address, cause, remedy)


def _is_reached(plan: ToolPlan, template: PlannedChange, environment: PlannedChange, version: Any) -> bool:
    if version not in _FLOATING:
        held = template_uses(environment.before.request) if environment.before else []
        return not _has_new_content(template) or all(use.get("version") != version for use in held)
    if version == "$Latest" and not _has_new_content(template):
        return True
    resolves_again = environment.creates or bool(rebuilds_instances(plan, environment))
    return resolves_again and (version == "$Latest" or template.creates or _is_promoted(template))


def _missed_outside(plan: ToolPlan, template: PlannedChange, evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.look(template, Topic.FLEET)
    planned = {environment.old_name for environment in plan.of(Role.ENVIRONMENT, template)}

    def is_missed(use: Json) -> bool:
        version = use.get("version") or None
        follows = _has_new_content(template) if version == "$Latest" else version in _FLOATING
        return _names(use, template.before) and (follows or template.deletes)

    missed = [
        f"compute environment {live.name}"
        for live in (seen.capacity.environments.values() if seen else ())
        if live.name not in planned and any(map(is_missed, template_uses(live.data)))
    ]
    if missed:
        if template.deletes:
            cause, remedy = "It is deleted while environments outside this plan use it.", Remedy.KEEP_TEMPLATE
        else:
            cause = "This change will not reach environments outside this plan that give no version number."
            remedy = Remedy.NUMBER_VERSION
        fix = remedy.spelled(plan, template)
        yield Finding(Level.HAZARD, Rule.TEMPLATE_NOT_APPLIED, template.address, cause, fix, missed)
