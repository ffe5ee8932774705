"""What a provider's plan tells about the running work that it touches."""

from collections.abc import Iterator

from batchwright.kinds.launch_template import request as launch_template
from batchwright.kinds.launch_template.uses import template_in, template_uses
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Pass, Task
from batchwright.model.values import Kind
from batchwright.runner.survey import Survey


def notices(survey: Survey, this_pass: Pass, instance: str | None) -> list[Problem]:
    """`instance` is None for a resource that was moved or imported."""
    found = [*this_pass.warnings, *_versions_not_followed(survey)]
    for task in this_pass.changes:
        if task.change.action is Action.REPLACE:
            detail = f"Why: {'; '.join(task.causes)}. Steps: {'; '.join(task.change.steps)}."
            found.append(Problem(f"{task.address.key} is replaced by a new environment", detail))
            # Its queues were then moved with it, and a move writes no tags. `check` can tell for certain.
            found += _detaching_queues(survey, task.address.key) if instance else ()
        found += map(Problem, filter(None, [*task.change.protects, task.notice]))
    told = (task for task in this_pass.housekeeping if task.change.action not in (Action.MARK, Action.REWIRE))
    return found + [Problem(_outlook(task)) for task in told]


def _outlook(task: Task) -> str:
    if task.change.action is Action.DRAIN and task.is_due:
        return f"{task.subject} is on its way out, and the apply carries on with that"
    return task.change.reasons[0]


def _versions_not_followed(survey: Survey) -> Iterator[Problem]:
    """Neither tool moves a template's default version unless it is told to."""
    templates = survey.observed.all(Kind.LAUNCH_TEMPLATE)
    for resource in survey.stack.resources.values():
        unset = [template_in(use) for use in template_uses(resource.request) if not use.get("version")]
        for live in (t for t in templates if t.name in unset or t.data["LaunchTemplateId"] in unset):
            default, latest = live.data["DefaultVersionNumber"], launch_template.latest(live)
            if default < latest:
                yield Problem(
                    f"{resource.name} stays behind its launch template {live.name}",
                    f"It gives no version, so it gets the default, {default}. The latest is {latest}. "
                    "To follow the template, set its version to the template's latest_version. "
                    "To stay, set it to a number or to $Default.",
                )


def _detaching_queues(survey: Survey, environment: str) -> Iterator[Problem]:
    """An untagged queue may be the AWS provider's, which knows nothing of drains (CE26)."""
    fleet = survey.fleet()
    for member in fleet.own(environment).members:
        for queue in fleet.queues_of(member):
            if queue.owner is None and fleet.jobs_on(member, queue):
                yield Problem(
                    f"Make sure that the queue {queue.name} has been moved to Batchwright's provider",
                    f"It has no ownership tag yet. If the AWS provider still manages it,"
                    f" its next update detaches {member.name}, which may end the running jobs.",
                )
