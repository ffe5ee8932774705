"""Old launch template versions follow the same retention as revisions (LT4)."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from batchwright.planning import ownership
from batchwright.planning.context import LAG, Context
from batchwright.planning.observed import Need, TemplateUse
from batchwright.planning.tasks import Change, On, Step, Task, Wait
from batchwright.planning.words import listed
from batchwright.resources import compute_environment, launch_template, tags
from batchwright.resources.durations import format_duration
from batchwright.resources.live import Live
from batchwright.resources.problems import Problem
from batchwright.resources.values import Kind


def template_uses(context: Context, template: Live) -> list[TemplateUse]:
    environments = [(live.name, live.data) for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)]
    uses = [
        TemplateUse(
            f"environment {name}",
            use.get("launchTemplateId") or use["launchTemplateName"],
            use.get("version") or "$Default",
        )
        for name, request in environments
        for use in compute_environment.template_uses(request)
    ]
    uses.extend(context.scan(Need.TEMPLATE_USERS, even_if_forced=True).template_uses)
    return [use for use in uses if use.template in (template.name, template.data["LaunchTemplateId"])]


def plan(context: Context) -> Iterator[Task]:
    if not context.options.has_retention:
        return
    for template in context.observed.all(Kind.LAUNCH_TEMPLATE):
        address = context.address_of(template)
        stays = context.in_file(template) and address not in context.changing
        if template.owner == context.stack.name and stays and context.in_scope(address):
            yield from _plan_versions(context, template)


def _old_versions(context: Context, template: Live) -> list[int]:
    """Ours, outside the newest `keep`, and neither the default nor named by number in the stack."""
    versions = launch_template.versions(template)
    keep = context.stack.retention.keep or len(versions)
    environments = [r for a, r in context.stack.resources.items() if a.kind is Kind.COMPUTE_ENVIRONMENT]
    pinned = {
        str(u.get("version")) for r in environments for u in compute_environment.template_uses(r.request)
    }
    pinned.add(str(template.data["DefaultVersionNumber"]))
    return [
        n for n in sorted(versions)[:-keep] if launch_template.is_ours(versions[n]) and str(n) not in pinned
    ]


def _plan_versions(context: Context, template: Live) -> Iterator[Task]:
    address = context.address_of(template)
    marks = tags.read_version_marks(template.tags.get(tags.RETIRE))
    old = _old_versions(context, template)
    uses = template_uses(context, template) if old else []
    if old and (gaps := context.scan(Need.TEMPLATE_USERS).gaps):
        context.warnings.extend(Problem(f"No template version is retired: {g.cause}", g.remedy) for g in gaps)
        return

    def task(subject: str, action: str, reason: str, steps: list[Step], wait: Wait | None = None) -> Task:
        return Task(address, Change(str(address), action, (reason,)), steps, wait, subject=subject)

    unused: dict[int, datetime] = {}
    for number in old:
        label = f"{template.name} version {number}"
        # An environment on `$Latest` or `$Default` may be on any version (CE19).
        if users := [use.user for use in uses if use.version == str(number) or not use.version.isdecimal()]:
            yield task(label, "keep", f"{label} stays: {listed(users)} uses it", [])
            continue
        unused[number] = marks.get(number, context.now)
        left = unused[number] + context.stack.retention.grace - context.now
        if left > LAG:
            yield task(label, "keep", f"{label} is unused, and goes in {format_duration(left)}", [])
            continue
        wait = context.second_look(f"nothing uses {label}")
        if number not in marks or left > timedelta():
            wait = wait or Wait(On.OTHER_TASK if number not in marks else On.AWS, "it is marked first")
        params = {"LaunchTemplateId": template.data["LaunchTemplateId"], "Versions": [str(number)]}
        steps = [] if wait else [Step(f"delete {label}", "DeleteLaunchTemplateVersions", params)]
        yield task(label, "delete", f"{label} is deleted: nothing uses it", steps, wait)

    text = tags.write_version_marks(unused)
    if text != template.tags.get(tags.RETIRE, ""):
        numbers = ", ".join(map(str, tags.read_version_marks(text))) or "none"
        summary = f"mark the unused versions of {template.name}: {numbers}"
        steps = ownership.tag(template, {tags.RETIRE: text}, summary)
        yield task(
            "marks", "mark", summary, steps if text else ownership.untag(template, [tags.RETIRE], summary)
        )
