"""Carries out a plan: perform what is safe now, look again, and repeat until nothing more can be done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from batchwright.engine.results import Event, Note, OnEvent, Plan, Result
from batchwright.engine.steps import Performer
from batchwright.engine.survey import Survey
from batchwright.planning import planner
from batchwright.planning.context import LAG, Memory, Options
from batchwright.planning.tasks import Draft, On, Step, Task, Wait
from batchwright.resources import masking
from batchwright.resources.problems import BatchwrightError, Problem, Stopped
from batchwright.resources.values import Address, Kind, is_known, resolve

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 20.0
_SHOWN = (On.AWS, On.SECOND_LOOK, On.WORK)

_Key = tuple[Address, str]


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
        keep_alive: Callable[[], None] = lambda: None,
        pause: Callable[[float], None] | None = None,
    ) -> None:
        self._survey = survey
        self._aws = survey.aws
        self._limits = limits
        self._on_event = on_event or (lambda event: None)
        self._keep_alive = keep_alive
        self._sleep = pause or survey.aws.sleep
        self._performer = Performer(survey.aws, self._note_done, keep_alive)
        self._work_deadline = self._last_write = survey.aws.clock.now() + limits.work
        self._true_since: dict[str, datetime] = {}
        self._done: list[Note] = []
        self._failed: dict[_Key, Problem] = {}
        self._waits: dict[_Key, Wait] = {}
        self._warnings: list[Problem] = []
        self._changes: list[Task] = []
        self._housekeeping: list[Task] = []
        self._change_keys: set[_Key] = set()
        self._promised: Mapping[Address, Mapping[str, Any]] = {}
        self._essential_keys: set[_Key] = set()
        self.attributes: dict[Address, Mapping[str, Any]] = {}

    def carry_out(self, plan: Plan, draft: Draft) -> Result:
        options = self._survey.options
        self._changes = list(draft.changes)
        self._change_keys = {task.key for task in draft.changes}
        self._promised = draft.attributes
        self.attributes.update(self._survey.deployed_attributes())
        fatal: tuple[Problem, ...] = ()
        interrupted = False
        try:
            self._converge(
                replace(options, active=frozenset(task.address for task in draft.changes), retire=False)
            )
            # Only now is it known what the dependants name, so only now may anything be retired.
            if options.retire:
                self._converge(replace(options, active=frozenset()), retiring=True)
        except (Stopped, KeyboardInterrupt):
            interrupted = True
        except BatchwrightError as error:
            fatal = error.problems
        return self._result(plan, fatal, interrupted)

    def _converge(self, options: Options, retiring: bool = False) -> None:
        pause = _FIRST_PAUSE
        while True:
            draft = self._plan(options, retiring)
            options = replace(options, active=self._still_active(options, draft))
            if self._perform(draft):
                pause = _FIRST_PAUSE
            elif (seconds := self._time_to_wait(draft, pause)) is None:
                return
            else:
                self._sleep(seconds)
                self._keep_alive()
                pause = min(_LONGEST_PAUSE, pause * 1.5)
            self._survey.refresh(self._kinds_in_motion(draft))

    def _plan(self, options: Options, retiring: bool) -> Draft:
        draft = self._survey.draft(options, Memory(self._performer.made, self._true_since))
        now = self._aws.clock.now()
        self._true_since = {fact: self._true_since.get(fact, now) for fact in draft.watching}
        self._warnings.extend(warning for warning in draft.warnings if warning not in self._warnings)
        self._housekeeping = list(draft.housekeeping)
        if not retiring:
            self._changes = list(draft.changes)
            ready = (options.active or frozenset()) - draft.unready
            self.attributes.update((a, draft.attributes[a]) for a in ready if a in draft.attributes)
        return draft

    def _still_active(self, options: Options, draft: Draft) -> frozenset[Address]:
        unfinished = planner.with_dependencies(self._survey.stack, (task.address for task in draft.changes))
        active = options.active or frozenset()
        return (active & unfinished) | self._new_followers(active, draft)

    def _new_followers(self, active: frozenset[Address], draft: Draft) -> frozenset[Address]:
        """An update that turns into a replacement moves an ARN that the plan took as settled."""
        moved = {
            a for a in active if not self._promised.get(a, {}).items() <= draft.attributes.get(a, {}).items()
        }
        resources = self._survey.stack.resources.values() if moved else ()
        followers = [
            r.address for r in resources if r.depends_on & moved and (r.address, "") not in self._change_keys
        ]
        self._change_keys.update((address, "") for address in followers)
        return frozenset(followers) | (moved if followers else frozenset())

    def _kinds_in_motion(self, draft: Draft) -> set[Kind]:
        moving = (task.address for task in (*draft.changes, *draft.housekeeping) if task.steps or task.wait)
        return planner.with_neighbours(a.kind for a in planner.with_dependencies(self._survey.stack, moving))

    def _perform(self, draft: Draft) -> bool:
        """Whether anything was written."""
        ready, tasks = [], self._open_tasks(draft)
        for key in sorted(self._waits.keys() - {task.key for task in (*tasks, *self._changes)}):
            self._set_wait(key, None)
        for task in tasks:
            obstacle = task.error or self._performer.hold_back(task, self._survey.observed_at)
            if task.steps and obstacle is None:
                ready.append(task)
            else:
                self._note(task, obstacle or task.wait)
        written, planned_at = len(self._done), self._aws.clock.now()
        self._aws.each(
            lambda task: self._note(
                task, self._performer.perform(task, task.key in self._change_keys, planned_at)
            ),
            ready,
        )
        return len(self._done) > written

    def _open_tasks(self, draft: Draft) -> list[Task]:
        return [task for task in (*draft.changes, *draft.housekeeping) if task.key not in self._failed]

    def _time_to_wait(self, draft: Draft, pause: float) -> float | None:
        now = self._aws.clock.now()
        waiting = [
            (task, self._waits[task.key]) for task in self._open_tasks(draft) if task.key in self._waits
        ]
        if now > max(self._last_write, self._work_deadline) + self._limits.settling:
            for task, wait in waiting:
                if wait.on in (On.AWS, On.SECOND_LOOK):
                    self._note(task, Problem(f"Gave up waiting: {wait.reason}", "Apply again to carry on."))
            return None
        causes = {wait.on for _, wait in waiting}
        options = [pause] if On.AWS in causes else []
        if On.WORK in causes and now < self._work_deadline:
            options.append(min(pause, (self._work_deadline - now).total_seconds()))
        if On.SECOND_LOOK in causes:
            due = (
                since + LAG for since in self._true_since.values() if since + LAG > self._survey.observed_at
            )
            options.append(max(0.0, (min(due, default=now + LAG) - now).total_seconds()) + 0.01)
        return min(options, default=None)

    def _note(self, task: Task, outcome: Wait | Problem | None) -> None:
        address = str(task.address)
        if isinstance(outcome, Problem):
            self._failed[task.key] = replace(outcome, place=outcome.place or address)
            if task.is_essential:
                self._essential_keys.add(task.key)
            self._on_event(Event("failed", address, self._redact(outcome.cause)))
        self._set_wait(task.key, outcome if isinstance(outcome, Wait) else None)

    def _set_wait(self, key: _Key, wait: Wait | None) -> None:
        last = self._waits.pop(key, None)
        if wait is not None:
            self._waits[key] = wait
        if last and last != wait and last.on in _SHOWN:
            self._on_event(Event("resumed", str(key[0]), self._redact(last.reason)))
        if wait and last != wait and wait.on in _SHOWN:
            self._on_event(Event("waiting", str(key[0]), self._redact(wait.reason)))

    def _note_done(self, task: Task, step: Step) -> None:
        self._last_write = self._aws.clock.now()
        made = self._performer.made.get(task.address)
        is_revision = made and made.operation == step.operation == "RegisterJobDefinition"
        message = f"register {made.identity.rpartition('/')[2]}" if made and is_revision else step.summary
        self._done.append(Note(str(task.address), self._redact(message)))
        self._on_event(Event("done", str(task.address), self._redact(message)))

    def _redact(self, text: str) -> str:
        return masking.redact(text, self._survey.stack.secrets)

    def _result(self, plan: Plan, fatal: tuple[Problem, ...], interrupted: bool) -> Result:
        unfinished = [task for task in self._changes if task.key not in self._failed]
        leftovers = [task for task in self._housekeeping if task.key not in self._failed]
        pending = [*unfinished, *(task for task in leftovers if task.steps or task.wait)]
        # Tidying that fails does not fail a deploy that has otherwise arrived.
        is_deploy = self._survey.options.active is None and not self._survey.options.destroy
        fatal_keys = self._change_keys | self._essential_keys if is_deploy else self._failed.keys()
        failures = [*fatal, *(problem for key, problem in self._failed.items() if key in fatal_keys)]
        excused = [problem for problem in self._failed.values() if problem not in failures]
        causes = {self._waits[task.key].on for task in pending if task.key in self._waits}
        if unfinished and not failures and not interrupted and not causes & {On.WORK, On.OUTSIDE}:
            failures.append(
                Problem("Some changes could not be made", "`batchwright plan` shows what is left.")
            )
        outputs = resolve(dict(self._survey.stack.outputs), self.attributes)
        return Result(
            plan=plan,
            done=tuple(self._done),
            pending=tuple(Note(str(task.address), self._redact(self._state_of(task))) for task in pending),
            kept=tuple(
                Note(t.change.address, t.change.reasons[0]) for t in leftovers if t.change.action == "keep"
            ),
            failures=self._survey.redacted(failures),
            warnings=self._survey.redacted([*plan.warnings, *self._warnings, *excused]),
            outputs={
                k: masking.mask_value(v, self._survey.stack.secrets)
                for k, v in outputs.items()
                if is_known(v)
            },
            interrupted=interrupted,
        )

    def _state_of(self, task: Task) -> str:
        wait = self._waits.get(task.key)
        if task.key not in self._change_keys and not task.steps:
            return task.change.reasons[0]
        return f"{task.change.action} not finished" + (f": {wait.reason}" if wait else "")
