"""What a run has done, waits for and has failed at: told as it happens, and summed up at the end."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from batchwright.model import masking
from batchwright.model.problems import Problem
from batchwright.model.tasks import Action, Gate, Step, Task, TaskKey, without_detail
from batchwright.model.values import Address, is_known
from batchwright.model.waits import On, Wait
from batchwright.model.words import listed
from batchwright.runner.results import Event, Note, OnEvent, Plan, Result

_SHOWN = (On.AWS, On.SECOND_LOOK, On.WORK, On.CANARY)


class Journal:
    """`changes` and `housekeeping` are those of the latest pass, and so what is left."""

    def __init__(self, secrets: Collection[str], on_event: OnEvent | None) -> None:
        self._secrets = secrets
        self._on_event = on_event or (lambda event: None)
        self._failed: dict[TaskKey, tuple[Task, Problem]] = {}
        self._warnings: dict[Problem, None] = {}
        self.done: list[Note] = []
        self.waits: dict[TaskKey, Wait] = {}
        self.change_keys: set[TaskKey] = set()
        self.changes: Sequence[Task] = ()
        self.housekeeping: Sequence[Task] = ()
        self.left_for_prune: Problem | None = None
        self.has_passed_the_gate = False
        self.has_mentioned_prune = False  # in the plan

    def not_failed(self, tasks: Iterable[Task]) -> list[Task]:
        return [task for task in tasks if task.key not in self._failed]

    @property
    def failed_changes(self) -> frozenset[Address]:
        return frozenset(address for address, subject in self._failed if not subject)

    def warn(self, warnings: Iterable[Problem]) -> None:
        self._warnings.update(dict.fromkeys(warnings))

    def wrote(self, task: Task, step: Step) -> None:
        note = Note(str(task.address), self._redact(step.summary), gist=step.gist)
        self.done.append(note)
        self._on_event(Event("done", note.address, note.message, gist=note.gist))

    def note(self, task: Task, outcome: Wait | Problem | None) -> None:
        if isinstance(outcome, Problem):
            self._failed[task.key] = task, replace(outcome, place=outcome.place or str(task.address))
            if not (task.gate and self._failed_proofs()[0][0] is not task):
                self._on_event(
                    Event("failed", str(task.address), self._redact(outcome.cause), gist=outcome.gist)
                )
        self._set_wait(task.key, outcome if isinstance(outcome, Wait) else None)

    def _failed_proofs(self) -> list[tuple[Task, Problem]]:
        return [(task, problem) for task, problem in list(self._failed.values()) if task.gate]

    def _first_failed_proof(self) -> list[Problem]:
        """Proofs that fail together have one cause as a rule, such as a template that they share."""
        problems = [problem for _, problem in self._failed_proofs()]
        others = [str(task.address) for task, _ in self._failed_proofs()[1:]]
        also = (f"At the same time, this failed too: {listed(others)}",) if others else ()
        return [replace(first, details=(*first.details, *also)) for first in problems[:1]]

    def end_finished_waits(self) -> None:
        left = {task.key for task in (*self.changes, *self.housekeeping)}
        for key in sorted(self.waits.keys() - left):
            self._set_wait(key, None)

    def _set_wait(self, key: TaskKey, wait: Wait | None) -> None:
        last = self.waits.pop(key, None)
        if wait is not None:
            self.waits[key] = wait
        if last and last != wait and last.on in _SHOWN:
            self._on_event(Event("resumed", str(key[0]), self._redact(last.reason)))
        if wait and last != wait and wait.on in _SHOWN:
            self._on_event(Event("waiting", str(key[0]), self._redact(wait.reason), gist=wait.gist))

    def result(
        self,
        plan: Plan,
        outputs: Mapping[str, Any],
        fatal: Sequence[Problem],
        *,
        interrupted: bool,
        is_deploy: bool,
        is_aimed: bool,
    ) -> Result:
        """Tidying that fails does not fail a deploy that has otherwise arrived."""
        unfinished, leftovers = self.not_failed(self.changes), self.not_failed(self.housekeeping)
        failures, excused = [*fatal, *self._first_failed_proof()], list[Problem]()
        for task, problem in self._failed.values():
            matters = task.is_essential or task.key in self.change_keys or not is_deploy
            if not task.gate:
                (failures if matters else excused).append(problem)
        is_stopped = bool(failures) and not self.has_passed_the_gate and any(t.gate for t in self.changes)
        held_back, unfinished = (unfinished, []) if is_stopped else ([], unfinished)
        pending = [*unfinished, *(task for task in leftovers if task.steps or task.wait)]
        causes = {self.waits[task.key].on for task in pending if task.key in self.waits}
        # A run that is aimed at a part of the stack may be followed by the one that frees its queue.
        stuck = [*unfinished, *(filter(self._is_refused, leftovers) if is_deploy and not is_aimed else ())]
        if stuck and not failures and not interrupted and not causes & {On.WORK, On.OUTSIDE}:
            failures.append(self._why_stuck(stuck))
        if interrupted and any(task.gate is Gate.PROOF for task in self.changes):
            cause = (
                "A proof was under way, so its new environment, temporary queue and job may still be there"
            )
            excused.append(
                Problem(cause, "Apply again to carry on, or apply the earlier file to discard them.")
            )
        if self.left_for_prune and not self.has_mentioned_prune:
            excused.append(self.left_for_prune)
        kept = (task.change for task in leftovers if task.change.action is Action.KEEP)
        known = {key: value for key, value in outputs.items() if is_known(value)}
        return Result(
            plan=plan,
            done=tuple(self.done),
            pending=tuple(map(self._state_of, pending)),
            kept=tuple(Note(c.address, c.reasons[0], gist=c.general_reasons, brief=c.brief) for c in kept),
            failures=masking.redact_problems(failures, self._secrets),
            warnings=masking.redact_problems([*plan.warnings, *self._warnings, *excused], self._secrets),
            outputs={key: masking.mask_value(value, self._secrets) for key, value in known.items()},
            interrupted=interrupted,
            held_back=tuple(str(task.address) for task in held_back) if is_stopped else None,
        )

    def _is_refused(self, task: Task) -> bool:
        wait = self.waits.get(task.key)
        return task.is_essential and bool(wait and wait.if_stuck)

    def _why_stuck(self, unfinished: Iterable[Task]) -> Problem:
        for task in unfinished:
            if (wait := self.waits.get(task.key)) and wait.if_stuck:
                return Problem(f"It cannot go on: {wait.reason}", wait.if_stuck, str(task.address))
        return Problem("Some changes could not be made", "`batchwright plan` shows what is left.")

    def _state_of(self, task: Task) -> Note:
        change, wait = task.change, self.waits.get(task.key)
        gist: Hashable = (change.action, wait.gist) if wait and wait.gist else None
        if task.key not in self.change_keys and not task.steps:
            message, brief, gist = change.reasons[0], change.brief, gist or change.general_reasons
        else:
            message = f"{change.action} not finished" + (f": {wait.reason}" if wait else "")
            brief = without_detail(message, wait)
        return Note(str(task.address), self._redact(message), gist=gist, brief=self._redact(brief))

    def _redact(self, text: str) -> str:
        return masking.redact(text, self._secrets)
