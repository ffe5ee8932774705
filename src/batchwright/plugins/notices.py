"""What a provider's plan tells about the running work that it touches."""

from collections.abc import Iterator

from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Pass, Task
from batchwright.runner.survey import Survey


def notices(survey: Survey, this_pass: Pass) -> list[Problem]:
    found = list(this_pass.warnings)
    for task in this_pass.changes:
        if task.change.action is Action.REPLACE:
            detail = f"Why: {'; '.join(task.causes)}. Steps: {'; '.join(task.change.steps)}."
            found.append(Problem(f"{task.address.key} is replaced by a new environment", detail))
            found += _detaching_queues(survey, task.address.key)
        found += map(Problem, filter(None, [*task.change.protects, task.notice]))
    told = (task for task in this_pass.housekeeping if task.change.action not in (Action.MARK, Action.REWIRE))
    return found + [Problem(_outlook(task)) for task in told]


def _outlook(task: Task) -> str:
    if task.change.action is Action.DRAIN and task.is_due:
        return f"{task.subject} is on its way out, and the apply carries on with that"
    return task.change.reasons[0]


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
