"""Carries out a plan: perform what is safe now, look again, and repeat until nothing more can be done."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from batchwright.lifecycle.options import Options, Reporting
from batchwright.model.memory import Claim, Fact, Memory, Verb
from batchwright.model.observed import Motion
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.tasks import Pass, Step, Task
from batchwright.model.timing import LAG
from batchwright.model.values import Address, Kind, resolve
from batchwright.model.waits import On
from batchwright.runner import planner
from batchwright.runner.journal import Journal
from batchwright.runner.results import OnEvent, Plan, Result
from batchwright.runner.steps import Performer
from batchwright.runner.survey import Survey

_FIRST_PAUSE = 0.5
_FIRST_PAUSE_FOR_WORK = 3.0  # each look lists the jobs, and few jobs end within seconds
_LONGEST_PAUSE = 20.0


class Limits(NamedTuple):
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
        self._true_since: dict[Fact, datetime] = {}
        self._promised: Mapping[Address, Mapping[str, Any]] = {}
        self._unread: Sequence[Problem] = ()  # in the latest pass, since a read may fail just once
        self.attributes: dict[Address, Mapping[str, Any]] = {}

    def carry_out(self, plan: Plan, this_pass: Pass) -> Result:
        options = self._survey.options._replace(reporting=Reporting())  # the plan has reported
        self._journal.changes, self._journal.housekeeping = this_pass.changes, this_pass.housekeeping
        self._journal.change_keys = {task.key for task in this_pass.changes}
        self._promised, self._unread = this_pass.attributes, this_pass.failures
        self._journal.has_mentioned_prune = this_pass.left_for_prune is not None
        self.attributes.update(self._survey.deployed_attributes())
        fatal: tuple[Problem, ...] = ()
        interrupted = False
        try:
            if this_pass.may_write:
                self._deploy(options, this_pass)
        except (Stopped, KeyboardInterrupt):
            interrupted = True
        except BatchwrightError as error:
            fatal = error.problems
        outputs = resolve(dict(self._survey.stack.outputs), self.attributes)
        is_deploy = options.aim.active is None and not options.is_destroy
        failures = [*fatal, *self._unread]
        return self._journal.result(
            plan,
            outputs,
            failures,
            interrupted=interrupted,
            is_deploy=is_deploy,
            is_aimed=options.aim.scope is not None,
        )

    @property
    def unfinished(self) -> frozenset[Address]:
        return frozenset(task.address for task in self._journal.changes)

    def _deploy(self, options: Options, this_pass: Pass) -> None:
        changing = frozenset(task.address for task in this_pass.changes)
        last = self._converge(options.only(changing).retiring(False))
        # Only now is it known what the dependants name, so only now may anything be retired.
        # Nor is anything retired unless all that was to be created is ready.
        if options.tidying.retire and not any(task.address in last.unready for task in last.changes):
            self._converge(options.only(()), retiring=True)

    def _converge(self, options: Options, retiring: bool = False) -> Pass:
        """Returns the last pass."""
        pause, is_holding, read = _FIRST_PAUSE, False, Motion(frozenset())
        while True:
            this_pass = self._plan(options, retiring)
            # What has been held at the gate may not have been read for minutes.
            if is_holding and not this_pass.is_gated:
                moving = planner.motion(self._survey.stack, this_pass)
                if not read.covers(moving):
                    self._survey.refresh(moving)
                    this_pass = self._plan(options, retiring)
            is_holding = any(task.wait and task.wait.on is On.GATE for task in this_pass.changes)
            options = options.only(self._still_active(options, this_pass))
            failed = self._journal.failed_changes
            # A proof that has failed leaves something to clear away, which takes another pass.
            if self._perform(this_pass) or (this_pass.is_gated and self._journal.failed_changes != failed):
                pause = _FIRST_PAUSE
            elif (seconds := self._time_to_wait(this_pass, pause)) is None:
                return this_pass
            else:
                self._sleep(seconds)
                pause = min(_LONGEST_PAUSE, max(pause, seconds) * 1.5)
            may_open = any(fact.claim is Claim.PROVED for fact in this_pass.agenda.watched)
            read = planner.motion(self._survey.stack, this_pass, with_held=may_open)
            if self._may_pin_late(this_pass):
                read = read._replace(kinds=read.kinds | {Kind.JOB_DEFINITION})
            self._survey.refresh(read)

    def _may_pin_late(self, this_pass: Pass) -> bool:
        """By the time that a write is sent again, another run may have retired the revision that it names."""
        delayed = (task for task in this_pass.changes if task.steps and task.key in self._journal.waits)
        resources = filter(None, (self._survey.stack.resources.get(task.address) for task in delayed))
        return any(used.kind is Kind.JOB_DEFINITION for one in resources for used in one.depends_on)

    def _plan(self, options: Options, retiring: bool) -> Pass:
        writes_against, outdated = self._performer.writes_against, self._performer.outdated
        self._true_since = {fact: since for fact, since in self._true_since.items() if fact not in outdated}
        outdated.clear()
        memory = Memory(
            self._performer.written,
            self._true_since,
            writes_against,
            self._journal.failed_changes,
            frozenset(self._performer.over_quota),
            is_running=True,
        )
        started = self._aws.clock.now()
        this_pass = self._survey.make_pass(options, memory)
        for gone in writes_against.keys() - this_pass.agenda.watched:
            del writes_against[gone]
        now = self._aws.clock.now()
        self._spent_scanning += now - started
        known = {**this_pass.agenda.first_seen, **self._true_since}
        self._true_since = {fact: known.get(fact, now) for fact in this_pass.agenda.watched}
        self._journal.left_for_prune = this_pass.left_for_prune
        self._journal.warn(this_pass.warnings)
        self._unread = this_pass.failures
        self._journal.housekeeping = this_pass.housekeeping
        if not retiring:
            self._journal.changes = this_pass.changes
            self._journal.has_passed_the_gate |= not this_pass.is_gated
            ready = (options.aim.active or frozenset()) - this_pass.unready
            self.attributes.update((a, this_pass.attributes[a]) for a in ready if a in this_pass.attributes)
        return this_pass

    def _still_active(self, options: Options, this_pass: Pass) -> frozenset[Address]:
        arriving = [*this_pass.changes, *(task for task in this_pass.housekeeping if task.is_essential)]
        unfinished = self._survey.stack.with_dependencies(task.address for task in arriving)
        active = options.aim.active or frozenset()
        self._journal.change_keys.update((address, "") for address in this_pass.involved)
        return (active & unfinished) | this_pass.involved | self._new_followers(active, this_pass)

    def _new_followers(self, active: frozenset[Address], this_pass: Pass) -> frozenset[Address]:
        """An update that turns into a replacement moves an ARN that the plan took as settled."""
        moved = {
            a
            for a in active
            if not self._promised.get(a, {}).items() <= this_pass.attributes.get(a, {}).items()
        }
        self._promised = {**self._promised, **{a: this_pass.attributes.get(a, {}) for a in moved}}
        resources = self._survey.stack.resources.values() if moved else ()
        followers = [r.address for r in resources if r.depends_on & moved]
        self._journal.change_keys.update((address, "") for address in followers)
        return frozenset(followers) | (moved if followers else frozenset())

    def _perform(self, this_pass: Pass) -> bool:
        """Whether anything was written."""
        journal, ready = self._journal, []
        journal.end_finished_waits()
        for task in journal.not_failed([*this_pass.changes, *this_pass.housekeeping]):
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

    def _time_to_wait(self, this_pass: Pass, pause: float) -> float | None:
        journal, now = self._journal, self._aws.clock.now()
        tasks = journal.not_failed([*this_pass.changes, *this_pass.housekeeping])
        waiting = [(task, journal.waits[task.key]) for task in tasks if task.key in journal.waits]
        if any(wait.on is On.CANARY for _, wait in waiting):
            self._work_deadline += timedelta(seconds=pause)  # `--wait` is for the drain that follows
            return pause
        if now - self._spent_scanning > max(self._last_write, self._work_deadline) + self._limits.settling:
            for task, wait in waiting:
                if wait.on in (On.AWS, On.SECOND_LOOK):
                    journal.note(task, Problem(f"Gave up waiting: {wait.reason}", "Apply again to carry on."))
            return None
        causes = {wait.on for _, wait in waiting}
        options = [pause] if On.AWS in causes else []
        if On.WORK in causes and now < self._work_deadline:
            left = (self._work_deadline - now).total_seconds()
            options.append(min(max(pause, _FIRST_PAUSE_FOR_WORK), left))
        if On.SECOND_LOOK in causes:
            looks = (
                since + LAG
                for fact, since in self._true_since.items()
                if fact not in this_pass.agenda.first_seen
            )
            due = [moment for moment in looks if moment > self._survey.observed_at]
            due += (rescan.due for rescan in this_pass.agenda.rescans.values())
            options.append(max(0.0, (min(due, default=now + LAG) - now).total_seconds()) + 0.01)
        return min(options, default=None)

    def _note_done(self, task: Task, step: Step) -> None:
        self._last_write, self._spent_scanning = self._aws.clock.now(), timedelta()
        self._survey.note_write(task.address, step)
        written = self._performer.written.get(task.address)
        # Only the reply has the revision's number.
        if written and written.verb is step.verb is Verb.REGISTER:
            step = step._replace(summary=f"register {written.identity.rpartition('/')[2]}")
        self._journal.wrote(task, step)
