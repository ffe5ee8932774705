"""Two runs at once, deterministically: one thread moves at a time, whichever is due first on the clock."""

import threading


class Turns:
    def __init__(self, clock):
        self._clock = clock
        self._due = {}
        self._go = {}
        self._errors = []

    def run(self, jobs_and_delays):
        threads = []
        for job, delay in jobs_and_delays:
            thread = threading.Thread(target=self._live, args=(job,))
            self._due[thread], self._go[thread] = self._seconds() + delay, threading.Semaphore(0)
            threads.append(thread)
        for thread in threads:
            thread.start()
        self._hand_over()
        for thread in threads:
            thread.join()
        if self._errors:
            raise self._errors.pop(0)

    def sleep(self, seconds):
        thread = threading.current_thread()
        if thread not in self._due:
            self._clock.sleep(seconds)
            return
        self._due[thread] = self._seconds() + seconds
        self._hand_over()
        self._go[thread].acquire()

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
