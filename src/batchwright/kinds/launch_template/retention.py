"""Old launch template versions follow the same retention as revisions (LT4)."""

from collections.abc import Iterator

from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.launch_template.uses import template_in, template_uses, version_in
from batchwright.lifecycle import sweep
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.memory import Claim, Fact
from batchwright.model.observed import Need, TemplateUse
from batchwright.model.tasks import Next, Step, Task
from batchwright.model.values import Kind
from batchwright.model.waits import On, Wait
from batchwright.model.words import gap_wait, listed


def users_of(context: Context, template: Live) -> list[TemplateUse]:
    uses = [
        TemplateUse(f"environment {live.name}", template_in(use), version_in(use), context.owns(live))
        for live in context.observed.all(Kind.COMPUTE_ENVIRONMENT)
        for use in template_uses(live.data)
    ]
    uses.extend(context.scan(Need.TEMPLATE_USERS, even_if_forced=True).template_uses)
    return [use for use in uses if use.template in (template.name, template.data["LaunchTemplateId"])]


def plan(context: Context) -> Iterator[Task]:
    for template in sweep.staying(context, Kind.LAUNCH_TEMPLATE):
        yield from _plan_versions(context, template)


def _old_versions(context: Context, template: Live) -> list[int]:
    """Ours, outside the newest `keep`, and neither the default nor named by number in the stack."""
    versions = launch_template.versions(template)
    keep = context.stack.retention.keep or len(versions)
    environments = context.stack.of_kind(Kind.COMPUTE_ENVIRONMENT)
    pinned = {str(u.get("version")) for r in environments for u in template_uses(r.request)}
    pinned.add(str(template.data["DefaultVersionNumber"]))
    return [
        n for n in sorted(versions)[:-keep] if launch_template.is_ours(versions[n]) and str(n) not in pinned
    ]


def _plan_versions(context: Context, template: Live) -> Iterator[Task]:
    numbers = _old_versions(context, template)
    uses = users_of(context, template) if numbers else []
    if numbers and (gaps := context.scan(Need.TEMPLATE_USERS).gaps):
        sweep.leave_for_later(context, gaps, "template version", len(numbers))
        return

    def why_it_stays(number: int) -> str:
        # An environment on `$Latest` or `$Default` may be on any version (CE19).
        users = [use.user for use in uses if use.version == str(number) or not use.version.isdecimal()]
        return f"{listed(users)} uses it" if users else ""

    def delete(number: int, summary: str) -> Step:
        params = {"LaunchTemplateId": template.data["LaunchTemplateId"], "Versions": [str(number)]}
        return Step(summary, "DeleteLaunchTemplateVersions", params)

    retiring = sweep.Retiring(context.stack.retention.grace, delete)
    yield from sweep.versions(context, template, {n: why_it_stays(n) for n in numbers}, retiring)


def finish(context: Context, template: Live) -> Next:
    scan = context.scan(Need.TEMPLATE_USERS, even_if_forced=True)
    if uses := users_of(context, template):
        on = On.OTHER_TASK if all(use.is_ours for use in uses) else On.OUTSIDE
        return Wait(on, f"{listed(use.user for use in uses)} uses it")
    if scan.gaps:
        return gap_wait(scan.gaps)
    params = {"LaunchTemplateId": template.data["LaunchTemplateId"]}
    delete = Step(f"delete {template.name}", "DeleteLaunchTemplate", params)
    # Its versions cannot be made again from the file, and something that no scan sees may launch from it.
    countdown = sweep.Countdown(context, template.removed_at, context.removal_grace(template))
    unused = Fact(Claim.UNUSED, template.arn)
    return countdown.until_certain(None, unused, f"nothing uses the template {template.name}") or [delete]
