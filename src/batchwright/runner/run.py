"""Carries out a plan: perform what is safe now, look again, and repeat until nothing more can be done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from batchwright.lifecycle.context import LAG, Memory, Options
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Draft, On, Step, Task
from batchwright.model.values import Address, resolve
from batchwright.runner import planner
from batchwright.runner.journal import Journal
from batchwright.runner.results import OnEvent, Plan, Result
from batchwright.runner.steps import Performer
from batchwright.runner.survey import Survey

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 20.0


@dataclass(frozen=True)
class Limits:
    """How long to stay for running work, and beyond that for AWS to settle after a write."""

    work: timedelta = timedelta()
    settling: timedelta = timedelta(hours=1)


class Run:
    """Changes only the addresses that the reviewed plan changed, and each only until it is done."""

    def __init__(
        self,
        survey: Survey,
        limits: Limits,
        on_event: OnEvent | None = None,
        before_write: Callable[[], None] = lambda: None,
        pause: Callable[[float], None] | None = None,
    ) -> None:
        self._survey = survey
        self._aws = survey.aws
        self._limits = limits
        self._journal = Journal(survey.stack.secrets, on_event)
        self._sleep = pause or survey.aws.sleep
        self._performer = Performer(survey.aws, self._note_done, before_write)
        self._work_deadline = self._last_write = survey.aws.clock.now() + limits.work
        self._spent_scanning = timedelta()  # which is no waiting for AWS
        self._true_since: dict[str, datetime] = {}
        self._promised: Mapping[Address, Mapping[str, Any]] = {}
        self.attributes: dict[Address, Mapping[str, Any]] = {}

    def carry_out(self, plan: Plan, draft: Draft) -> Result:
        options = replace(self._survey.options, names_stale_callers=False)  # the plan has
        self._journal.changes, self._journal.housekeeping = draft.changes, draft.housekeeping
        self._journal.change_keys = {task.key for task in draft.changes}
        self._promised = draft.attributes
        self.attributes.update(self._survey.deployed_attributes())
        fatal: tuple[Problem, ...] = ()
        interrupted = False
        try:
            if draft.may_write:
                self._deploy(options, draft)
        except (Stopped, KeyboardInterrupt):
            interrupted = True
        except BatchwrightError as error:
            fatal = error.problems
        outputs = resolve(dict(self._survey.stack.outputs), self.attributes)
        is_deploy = options.active is None and not options.destroy
        return self._journal.result(plan, outputs, fatal, interrupted=interrupted, is_deploy=is_deploy)

    def _deploy(self, options: Options, draft: Draft) -> None:
        changing = frozenset(task.address for task in draft.changes)
        last = self._converge(replace(options, active=changing, retire=False))
        # Only now is it known what the dependants name, so only now may anything be retired.
        # Nor is anything retired unless all that was to be created is ready.
        if options.retire and not any(task.address in last.unready for task in last.changes):
            self._converge(replace(options, active=frozenset()), retiring=True)

    def _converge(self, options: Options, retiring: bool = False) -> Draft:
        """Returns the last pass."""
        pause = _FIRST_PAUSE
        while True:
            draft = self._plan(options, retiring)
            options = replace(options, active=self._still_active(options, draft))
            if self._perform(draft):
                pause = _FIRST_PAUSE
            elif (seconds := self._time_to_wait(draft, pause)) is None:
                return draft
            else:
                self._sleep(seconds)
                pause = min(_LONGEST_PAUSE, pause * 1.5)
            self._survey.refresh(planner.motion(self._survey.stack, [*draft.changes, *draft.housekeeping]))

    def _plan(self, options: Options, retiring: bool) -> Draft:
        writes_against = self._performer.writes_against
        memory = Memory(self._performer.made, self._true_since, writes_against, is_running=True)
        started = self._aws.clock.now()
        draft = self._survey.draft(options, memory)
        for gone in writes_against.keys() - draft.watching:
            del writes_against[gone]
        now = self._aws.clock.now()
        self._spent_scanning += now - started
        known = {**draft.first_seen, **self._true_since}
        self._true_since = {fact: known.get(fact, now) for fact in draft.watching}
        self._journal.left_for_prune = draft.left_for_prune
        self._journal.warn(draft.warnings)
        self._journal.housekeeping = draft.housekeeping
        if not retiring:
            self._journal.changes = draft.changes
            ready = (options.active or frozenset()) - draft.unready
            self.attributes.update((a, draft.attributes[a]) for a in ready if a in draft.attributes)
        return draft

    def _still_active(self, options: Options, draft: Draft) -> frozenset[Address]:
        arriving = [*draft.changes, *(task for task in draft.housekeeping if task.is_essential)]
        unfinished = planner.with_dependencies(self._survey.stack, (task.address for task in arriving))
        active = options.active or frozenset()
        self._journal.change_keys.update((address, "") for address in draft.involved)
        return (active & unfinished) | draft.involved | self._new_followers(active, draft)

    def _new_followers(self, active: frozenset[Address], draft: Draft) -> frozenset[Address]:
        """An update that turns into a replacement moves an ARN that the plan took as settled."""
        moved = {
            a for a in active if not self._promised.get(a, {}).items() <= draft.attributes.get(a, {}).items()
        }
        resources = self._survey.stack.resources.values() if moved else ()
        followers = [
            r.address
            for r in resources
            if r.depends_on & moved and (r.address, "") not in self._journal.change_keys
        ]
        self._journal.change_keys.update((address, "") for address in followers)
        return frozenset(followers) | (moved if followers else frozenset())

    def _perform(self, draft: Draft) -> bool:
        """Whether anything was written."""
        journal, ready = self._journal, []
        journal.end_finished_waits()
        for task in journal.not_failed([*draft.changes, *draft.housekeeping]):
            obstacle = task.error or self._performer.hold_back(task, self._survey.observed_at)
            if task.steps and obstacle is None:
                ready.append(task)
            else:
                journal.note(task, obstacle or task.wait)
        written, planned_at = len(journal.done), self._survey.evidence_as_of()

        def perform(task: Task) -> None:
            journal.note(task, self._performer.perform(task, task.key in journal.change_keys, planned_at))

        self._aws.each(perform, ready)
        return len(journal.done) > written

    def _time_to_wait(self, draft: Draft, pause: float) -> float | None:
        journal, now = self._journal, self._aws.clock.now()
        tasks = journal.not_failed([*draft.changes, *draft.housekeeping])
        waiting = [(task, journal.waits[task.key]) for task in tasks if task.key in journal.waits]
        if now - self._spent_scanning > max(self._last_write, self._work_deadline) + self._limits.settling:
            for task, wait in waiting:
                if wait.on in (On.AWS, On.SECOND_LOOK):
                    journal.note(task, Problem(f"Gave up waiting: {wait.reason}", "Apply again to carry on."))
            return None
        causes = {wait.on for _, wait in waiting}
        options = [pause] if On.AWS in causes else []
        if On.WORK in causes and now < self._work_deadline:
            options.append(min(pause, (self._work_deadline - now).total_seconds()))
        if On.SECOND_LOOK in causes:
            looks = (since + LAG for fact, since in self._true_since.items() if fact not in draft.first_seen)
            due = [moment for moment in looks if moment > self._survey.observed_at]
            due += (rescan.due for rescan in draft.rescans.values())
            options.append(max(0.0, (min(due, default=now + LAG) - now).total_seconds()) + 0.01)
        return min(options, default=None)

    def _note_done(self, task: Task, step: Step) -> None:
        self._last_write, self._spent_scanning = self._aws.clock.now(), timedelta()
        self._survey.note_write(task.address.kind, step)
        made = self._performer.made.get(task.address)
        is_revision = made and made.operation == step.operation == "RegisterJobDefinition"
        message = f"register {made.identity.rpartition('/')[2]}" if made and is_revision else step.summary
        self._journal.wrote(task, message)
