"""Code outside AWS, such as Airflow: it keeps its names, pauses for days, and no scan can see it."""

from dataclasses import dataclass

from botocore.exceptions import ClientError

from tests.simulation.account import NothingToChoose, Person
from tests.simulation.invariants import WEEK, Broken, Invariant, is_among


@dataclass
class Habit:
    call: tuple  # the service, the operation and the request
    needs: tuple  # records of the sandbox
    last_used: float = 0.0


class UnseenCallers(Person):
    def __init__(self, sandbox, random, broken_by_hand, given_up):
        """`given_up` has what a run has removed that was told not to wait for use to stop."""
        super().__init__(sandbox, random, broken_by_hand)
        self._given_up = given_up
        self._habits = []

    def begin(self):
        return self.do_one_of([self.keep_a_pin, self.keep_a_pin, self.keep_a_machine])

    def keep_a_pin(self):
        revision, queue = self.newest_revision(), self.open_queue()
        request = {"jobName": "unseen", "jobQueue": queue.name, "jobDefinition": revision.arn}
        request["containerOverrides"] = {"command": ["sleep", "5"]}
        self._take_up(Habit(("batch", "SubmitJob", request), (revision, queue)))

    def keep_a_machine(self):
        """Only one that needs no input."""
        machine = self.choose(self.sandbox.machines, lambda one: True)
        arn = self.random.choice([machine.arn, *self.unmarked_versions(machine)])
        habit = Habit(("stepfunctions", "StartExecution", {"stateMachineArn": arn}), (machine,))
        if self._needs_input(habit):
            raise NothingToChoose
        self._take_up(habit)

    def carry_on(self):
        """Some of those that have paused for less than a week come back, and must find what they left."""
        now = self.sandbox.clock.now().timestamp()
        for habit in self._habits:
            is_excused = any(one.arn in self._given_up for one in habit.needs)
            if now - habit.last_used < WEEK - 3600 and not is_excused and self.random.random() < 0.7:
                try:
                    if not self._needs_input(habit):
                        self._use(habit)
                except ClientError as error:
                    closed_by_hand = any(
                        f"job-queue/{one.name}" in self.broken_by_hand for one in habit.needs
                    )
                    if not closed_by_hand and not is_among(self.broken_by_hand, str(error)):
                        raise Broken(Invariant.USE_HOLDS, f"{habit.call[2]}: {error}") from None

    def _needs_input(self, habit):
        service, _, request = habit.call
        if service != "stepfunctions":
            return False
        return '.$"' in self.call(service, "DescribeStateMachine", **request)["definition"]

    def _take_up(self, habit):
        self._use(habit)
        self._habits.append(habit)

    def _use(self, habit):
        service, operation, request = habit.call
        self.call(service, operation, **request)
        habit.last_used = self.sandbox.clock.now().timestamp()
