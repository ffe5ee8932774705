"""Several runs at once, deterministically: one thread moves at a time, whichever is due first."""

import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

from tests.simulation.faults import Crash

_WITH_LOCKS = ("operations.single.resources", "operations.single.claims", "runner.lookout", "aws.use_scan")


class Turns:
    def __init__(self, clock):
        self._clock = clock
        self._due = {}
        self._go = {}
        self._errors = []
        self._threads = []

    def run(self, jobs_and_delays):
        for job, delay in jobs_and_delays:
            self.start(job, delay)
        self._hand_over()
        while self._threads:
            self._threads.pop(0).join()
        errors, self._errors = self._errors, []
        if errors:  # a crash ends every thread, and must not hide what one of them has found
            raise min(errors, key=lambda error: isinstance(error, Crash))

    def sleep(self, seconds):
        thread = threading.current_thread()
        if thread not in self._due:
            self._clock.sleep(seconds)
            return
        self._due[thread] = self._seconds() + seconds
        self._hand_over()
        self._go[thread].acquire()

    def start(self, job, delay):
        """Adds a thread, from one that is running."""
        thread = threading.Thread(target=self._live, args=(job,))
        self._due[thread], self._go[thread] = self._seconds() + delay, threading.Semaphore(0)
        self._threads.append(thread)
        thread.start()

    def walk(self, waits_for, take, random, parallelism=10):
        """Takes each step once those that it waits for have succeeded, side by side, as Terraform does.

        `take` says whether the step succeeded. Returns the steps that were never reached.
        """
        waits_for, running = {step: set(others) for step, others in waits_for.items()}, set()

        def start_what_is_ready():
            ready = [step for step, others in waits_for.items() if not others]
            random.shuffle(ready)
            for step in ready[: parallelism - len(running)]:
                del waits_for[step]
                running.add(step)
                self.start(lambda step=step: run(step), random.choice((0, 0, 0.05, 0.5, 3)))

        def run(step):
            if take(step):
                for others in waits_for.values():
                    others.discard(step)
            running.remove(step)
            start_what_is_ready()

        self.run([(start_what_is_ready, 0)])
        return list(waits_for)

    @contextmanager
    def for_a_provider(self):
        """Meanwhile the locks that a provider makes are ones that take turns."""
        locks = SimpleNamespace(Lock=lambda: TurnLock(self), RLock=lambda: TurnLock(self))
        with ExitStack() as patches:
            for name in _WITH_LOCKS:
                patches.enter_context(mock.patch(f"batchwright.{name}.threading", locks))
            yield

    def park(self):
        """Sleeps until another thread wakes this one."""
        thread = threading.current_thread()
        del self._due[thread]
        assert self._due, "every thread waits for a lock"
        self._hand_over()
        self._go[thread].acquire()

    def wake(self, thread):
        self._due[thread] = self._seconds()

    def _live(self, job):
        thread = threading.current_thread()
        self._go[thread].acquire()
        try:
            job()
        except BaseException as error:
            self._errors.append(error)
        del self._due[thread]
        self._hand_over()

    def _hand_over(self):
        if self._due:
            thread = min(self._due, key=self._due.get)
            self._clock.sleep(max(0.0, self._due[thread] - self._seconds()))
            self._go[thread].release()

    def _seconds(self):
        return self._clock.now().timestamp()


class TurnLock:
    """A re-entrant lock that lets the other threads move while one waits for it. A real one would not."""

    def __init__(self, turns):
        self._turns = turns
        self._owner, self._depth = None, 0
        self._waiting = []

    def acquire(self):
        thread = threading.current_thread()
        while self._owner not in (None, thread):
            self._waiting.append(thread)
            self._turns.park()
        self._owner, self._depth = thread, self._depth + 1

    def release(self):
        self._depth -= 1
        if self._depth == 0:
            self._owner = None
            if self._waiting:
                self._turns.wake(self._waiting.pop(0))

    __enter__ = acquire

    def __exit__(self, *_):
        self.release()
