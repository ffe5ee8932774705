"""Counts real firings: each piece of work starts exactly when one of the applied files said that it should.

While a deploy runs, or after one that failed, several files may be in force, and any of them will do.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from batchwright.sandbox.model.triggers.expressions import Rate, parse
from batchwright.sandbox.model.triggers.ticking import first_due
from tests.simulation.invariants import Broken, Invariant

_READS_LAG_FOR = 5
_TIMES = ("scheduleExpression", "scheduleExpressionTimezone", "startDate", "endDate")


@dataclass(frozen=True)
class _Duty:
    """What one entry of a file says."""

    holder: str  # the trigger's name
    place: tuple  # the names of its queue and its definition
    body: dict  # its times

    @property
    def free_period(self):
        """Of a rate without a start date, whose beat is wherever it first fires."""
        expression = parse(self.body["ScheduleExpression"])
        return expression.seconds if isinstance(expression, Rate) and "StartDate" not in self.body else None

    def dues(self, after, until):
        while not self.free_period and (after := first_due(self.body, after, 0)) and after <= until:
            yield after

    def allows(self, due):
        """The numbers of firings at that time."""
        if self.free_period:
            return {0} if "EndDate" in self.body and due >= self.body["EndDate"].timestamp() else {0, 1}
        return {int(first_due(self.body, due - 0.5, 0) == due)}


@dataclass(frozen=True)
class _Epoch:
    since: float
    files: tuple  # each maps a job's name to its duty
    may_double: bool = False  # a run has died, or lost AWS, between the two writes of a handover
    is_lawless: bool = False  # two runs have written at once, with no lock


def _duties(file):
    found = {}
    for section in ("schedules", "rules"):
        for key, entry in file.get(section, {}).items():
            if section == "schedules":
                job = entry["target"]["input"]
                name, place = job["JobName"], _place(job)
            else:
                name, place = entry["targets"][0]["batchParameters"]["jobName"], ()
            body = {
                field[0].upper() + field[1:]: datetime.fromisoformat(value) if "Date" in field else value
                for field, value in entry.items()
                if field in _TIMES
            }
            if entry.get("state") != "DISABLED":
                found[name] = _Duty(entry.get("name", key), place, body)
    return found


def _place(job):
    """From references, names or ARNs, revisions aside."""
    names = (re.sub(r"\.arn }}$|:\d+$", "", job[field]) for field in ("JobQueue", "JobDefinition"))
    return tuple(re.split(r"[./]", name)[-1] for name in names)


class FiringWatcher:
    """For one stack, whose jobs' names begin with `prefix`."""

    def __init__(self, sandbox, prefix):
        self._box, self._prefix = sandbox, prefix
        self._epochs = [_Epoch(0.0, ({},))]
        self._running = {}
        self._written_at = 0.0

    @property
    def is_certain(self):
        return len(self._epochs[-1].files) == 1 and not self._epochs[-1].may_double

    def begin(self, operation, file, is_racing):
        has_seen_all = self._now() - self._written_at >= _READS_LAG_FOR and not is_racing
        self._running[operation] = _duties(file), has_seen_all
        last = self._epochs[-1]
        self._change(files=(*last.files, _duties(file)), is_lawless=last.is_lawless or is_racing)

    def note_write(self):
        self._written_at = self._now()

    def note_broken_handover(self):
        self._change(may_double=True)

    def end(self, operation, has_arrived):
        duties, has_seen_all = self._running.pop(operation)
        if has_arrived and has_seen_all:
            files = (duties, *(other for other, _ in self._running.values()))
            self._change(files=files, may_double=False, is_lawless=False)

    def people_start(self, file):
        self._change(files=tuple(one | _duties(file) for one in self._epochs[-1].files))

    def people_stop(self, job, *, for_certain):
        files = self._epochs[-1].files
        without = tuple({name: duty for name, duty in one.items() if name != job} for one in files)
        self._change(files=without if for_certain else (*files, *without))

    def check(self):
        """Returns the number of firings that it has judged."""
        until, fired = self._now() - self._lag, defaultdict(lambda: defaultdict(list))
        for firing in self._box.firings:
            for job in firing.requests:
                if job.get("JobName", "").startswith(self._prefix) and "Parameters" not in job:
                    fired[job["JobName"]][firing.due.timestamp()].append(_place(job))
        ends = [*(epoch.since for epoch in self._epochs[1:]), until]
        for epoch, end in zip(self._epochs, ends, strict=True):
            for job, duty in (pair for file in epoch.files for pair in file.items()):
                for due in duty.dues(epoch.since, min(end, until)):
                    fired[job].setdefault(due, [])
        for job, firings in fired.items():
            for due in sorted(due for due in firings if due <= until):
                self._check_moment(job, due, firings[due])
            self._check_beat(job, sorted(due for due, places in firings.items() if places), until)
        for job in {job for epoch in self._epochs for file in epoch.files for job in file} - fired.keys():
            self._check_beat(job, [], until)
        return sum(len(places) for firings in fired.values() for places in firings.values())

    def _check_moment(self, job, due, places):
        # A firing may be dropped or repointed until it is delivered. A due time is in whole seconds.
        epochs = self._during(due, due + self._lag)
        if any(epoch.is_lawless for epoch in epochs):
            return
        duties = [file.get(job) for epoch in epochs for file in epoch.files]
        # Another queue or definition makes it other work, unless it stays one trigger's.
        is_one_work = len({duty.holder for duty in duties if duty}) <= 1
        everywhere = {*places, *(duty.place for duty in duties if duty)}
        for place, count in ({None: len(places)} if is_one_work else _counted(places, everywhere)).items():
            allowed = {
                number
                for duty in duties
                for number in (duty.allows(due) if duty and place in (None, duty.place) else {0})
            }
            is_excused = count > 1 and 1 in allowed and any(epoch.may_double for epoch in epochs)
            if count not in allowed and not is_excused:
                raise Broken(Invariant.FIRES_ONCE, f"{job} started {count} times at {_spelled(due)}")

    def _check_beat(self, job, dues, until):
        """For as long as every file in force has the same free rate, it fires once in each period."""
        for earlier, later in pairwise(dues):
            if (period := self._steady_period(job, earlier, later)) and later - earlier != period:
                raise Broken(Invariant.FIRES_ONCE, f"{job} fired at {_spelled(earlier)}, {_spelled(later)}")
        for since in (*dues, *(epoch.since for epoch in self._epochs)):
            if period := self._steady_period(job, since, since):
                by = since + period
                is_owed = by <= until and self._steady_period(job, since, by)
                if is_owed and not any(since < due <= by for due in dues):
                    raise Broken(Invariant.FIRES_ONCE, f"{job} did not fire after {_spelled(since)}")

    def _steady_period(self, job, start, end):
        epochs = self._during(start, end + self._lag)
        duties = [file.get(job) for epoch in epochs for file in epoch.files]
        if not all(duty and 1 in duty.allows(end + 1) for duty in duties):
            return None
        periods, holders, places = ({getattr(duty, name) for duty in duties} for name in _SAME)
        is_one_work = len(holders) == 1 or len(places) == 1
        is_judged = not any(epoch.is_lawless or epoch.may_double for epoch in epochs)
        return periods.pop() if len(periods) == 1 and is_one_work and is_judged else None

    def _during(self, start, end):
        following = [*(epoch.since for epoch in self._epochs[1:]), float("inf")]
        pairs = zip(self._epochs, following, strict=True)
        return [epoch for epoch, until in pairs if epoch.since <= end and until >= start]

    def _change(self, **changes):
        epoch = replace(self._epochs[-1], since=self._now(), **changes)
        files = [file for number, file in enumerate(epoch.files) if file not in epoch.files[:number]]
        self._epochs.append(replace(epoch, files=tuple(files)))

    @property
    def _lag(self):
        return self._box.switches.delivery_seconds + 1

    def _now(self):
        return self._box.clock.now().timestamp()


_SAME = ("free_period", "holder", "place")


def _counted(places, everywhere):
    return {place: Counter(places)[place] for place in everywhere}


def _spelled(time):
    return f"{datetime.fromtimestamp(time, UTC):%d %H:%M:%S}"
