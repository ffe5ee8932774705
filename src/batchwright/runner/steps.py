"""Performs steps, and remembers how each went, so that none is repeated blindly."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.aws import job_scan, writes
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.kinds.registry import KINDS
from batchwright.model.memory import Fact, Verb, Written
from batchwright.model.problems import Problem
from batchwright.model.tasks import Step, Task
from batchwright.model.timing import EVIDENCE_KEEPS_FOR, LAG, READ_BACK_WITHIN
from batchwright.model.values import Address, Json
from batchwright.model.waits import On, Wait

_RETRY_AFTER = timedelta(seconds=1)
_MOST_LOST_REPLIES = 8
_OVER_A_QUOTA = "Apply again once the account has a place free, or AWS has raised the quota."

_Key = tuple[Address, str]


class _Refusal(NamedTuple):
    first: datetime
    retry_at: datetime
    error: AwsError
    lost_replies: int
    awaited_another: bool  # work or another task, which is no waiting for AWS


class Performer:
    def __init__(
        self, aws: Aws, on_done: Callable[[Task, Step], None], before_write: Callable[[], None]
    ) -> None:
        self._aws = aws
        self._on_done = on_done
        self._before_write = before_write
        self._performed: dict[_Key, datetime] = {}
        self._last_setting: dict[tuple[str, str], tuple[_Key, str]] = {}
        self._refusals: dict[_Key, _Refusal] = {}
        self.written: dict[Address, Written] = {}
        self.over_quota: set[str] = set()
        self.outdated: set[Fact | None] = set()  # since the last pass
        self.writes_against: Counter[Fact] = Counter()

    def hold_back(self, task: Task, observed_at: datetime) -> Wait | Problem | None:
        """Why the task's steps must not be performed now, if there is a reason."""
        for step in task.steps:
            key = task.address, step.identity
            if key in self._performed:
                if observed_at - self._performed[key] < READ_BACK_WITHIN:
                    return Wait(On.AWS, f"AWS does not show the result yet: {step.summary}", gist=step.gist)
                remedy = (
                    step.if_undone
                    or "Another run may be changing it too; `batchwright plan` shows what differs."
                )
                return Problem(
                    f"AWS accepted this step but does not hold its result: {step.summary}",
                    remedy,
                    gist=step.gist,
                )
            if (refusal := self._refusals.get(key)) and observed_at < refusal.retry_at:
                return _refused(step, refusal.error)
        return None

    def perform(self, task: Task, is_change: bool, planned_at: datetime) -> Wait | Problem | None:
        """The task's steps in order, up to the first that does not succeed."""
        spec = KINDS[task.address.kind]
        for step in task.steps:
            self._before_write()
            now = self._aws.clock.now()
            # Stopping a trigger rests on no scan, and cannot wait once its heir has started.
            if step.is_irreversible and not step.otherwise and now - planned_at > EVIDENCE_KEEPS_FOR:
                return Wait(
                    On.AWS,
                    f"the scan has aged; will look again, then {step.summary}",
                    gist=(step.gist, "aged"),
                )
            if step.send_by and now > step.send_by:
                return Wait(
                    On.AWS,
                    f"a firing is near; will look again, then {step.summary}",
                    gist=(step.gist, "late"),
                )
            key = task.address, step.identity
            try:
                if step.unless_running and writes.has_running_execution(self._aws, step.unless_running):
                    return Wait(On.WORK, "an execution has started since the scan")
                if (queue := step.unless_relisted) and writes.has_another_list(self._aws, queue):
                    self.outdated.add(step.outdates)
                    return Wait(On.AWS, f"the list of {queue.name} has changed since it was read")
                # This look comes last, since jobs start far more often than lists change.
                if (new := step.unless_started) and any(
                    map(new.is_in_the_way, job_scan.running_in(self._aws, new.queue, new.known))
                ):
                    return Wait(On.WORK, f"a job of {new.queue.name} has started since the scan")
                timed = step._replace(params={**step.params, **step.timed}) if step.timed else step
                reply = writes.perform(self._aws, spec.service, spec.tagging, timed)
                identity = spec.identity_in(step.verb, reply)
            except AwsError as error:
                if not writes.is_about_a_member(error):  # it may have landed, or met another run's write
                    self.outdated.add(step.outdates)
                refusal = self._note_refusal(key, step, error)
                if step.otherwise and isinstance(refusal, Problem):
                    self.perform(task._replace(steps=[step.otherwise]), is_change, self._aws.clock.now())
                return refusal
            self._performed[key] = self._aws.clock.now()
            self.outdated.add(step.outdates)
            self._forget_what_it_undoes(key, step)
            self._forget_its_namesake(step, reply)
            self.writes_against.update(step.aims)
            # An update does not unmake what this run created.
            is_news = step.verb is not Verb.UPDATE or task.address not in self.written
            if identity is not None and is_change and is_news:
                self.written[task.address] = Written(step.verb, identity)
            self._on_done(task, step)
        return None

    def _forget_what_it_undoes(self, key: _Key, step: Step) -> None:
        """A mark that this run has cleared may have to be set again, and a thing be disabled again."""
        settings = {(step.target, tag): step.verb.name for tag in step.tags if step.only_tags}
        for field in ("jobQueue", "computeEnvironment"):
            if step.params.keys() == {field, "state"}:
                settings[step.params[field], ""] = step.params["state"]
        for subject, setting in settings.items():
            last, earlier = self._last_setting.get(subject, (key, setting))
            if earlier != setting:
                self._performed.pop(last, None)
            self._last_setting[subject] = key, setting

    def _forget_its_namesake(self, step: Step, reply: Json) -> None:
        """What has been made again under an old name may need the same writes as the old one had."""
        arn = reply.get("computeEnvironmentArn") or reply.get("jobQueueArn")
        if arn and step.verb is Verb.CREATE:
            for key in [key for key in list(self._performed) if f'"{arn}"' in key[1]]:
                self._performed.pop(key, None)

    def _note_refusal(self, key: _Key, step: Step, error: AwsError) -> Wait | Problem:
        now, last = self._aws.clock.now(), self._refusals.get(key)
        if writes.is_about_a_quota(error):
            self.over_quota.add(step.operation)
        first = last.first if last and not last.awaited_another else now
        lost_replies = (last.lost_replies if last else 0) + error.unsure
        wait = _refused(step, error)
        if (
            now - first >= writes.patience(error) and wait.on is On.AWS
        ) or lost_replies >= _MOST_LOST_REPLIES:
            problem = error.problems[0]
            remedy = problem.remedy or (_OVER_A_QUOTA if writes.is_about_a_quota(error) else step.if_rejected)
            return Problem(f"Could not {step.summary}: {problem.cause}", remedy, gist=(step.gist, error.code))
        # After a lost reply the write may have landed: look again once reads have caught up (JD2).
        retry_at = now + (LAG if error.unsure else _RETRY_AFTER)
        self._refusals[key] = _Refusal(first, retry_at, error, lost_replies, wait.on is not On.AWS)
        return wait


def _refused(step: Step, error: AwsError) -> Wait:
    on = step.if_refused if writes.is_about_a_member(error) else On.AWS
    reason = f"{writes.passing_cause(error)}; will try again to {step.summary}"
    return Wait(on, reason, step.if_stuck if on is On.OTHER_TASK else "", gist=(step.gist, error.code))
