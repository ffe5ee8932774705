"""One seed: edits, deploys, work and meddling under faults; then calm, and the checks on where it ends."""

import hashlib
import json
import re
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from random import Random
from unittest.mock import patch

from batchwright import BatchwrightError, Deployment
from batchwright.kinds.compute_environment import quota
from batchwright.model.durations import parse_duration
from batchwright.sandbox import AwsError, LostReply, ManualClock, Sandbox
from tests.simulation import stacks
from tests.simulation.account import HEIR, REMOVED, STACK
from tests.simulation.callers import UnseenCallers
from tests.simulation.connection import DirectSession, LockObject
from tests.simulation.ending import check_end_state
from tests.simulation.faults import NO_STRESS, Crash, Faults, random_switches
from tests.simulation.firings import FiringWatcher
from tests.simulation.invariants import Broken, Invariant, Operation, Watcher
from tests.simulation.meddlers import Meddlers
from tests.simulation.other_tool import SWEPT, OtherTool
from tests.simulation.proofs import ProofWatcher
from tests.simulation.provider import PROVIDER_STACK, Tool
from tests.simulation.trigger_stories import TriggerStories
from tests.simulation.triggers import ELSEWHERE, OUR_GROUP, STAGES, Schedulers
from tests.simulation.turns import Turns
from tests.simulation.workers import STREAM_INTERVAL, Workers
from tests.world import AT_ONCE, ENGINE

_DAY = 86400
_MOST_CALLS = 100_000
_SMALL_QUOTA = 4
# A version holds a head revision, which holds its child: each gets a grace period of its own.
_MOST_PRUNES = 7
_OF_THIS_PROCESS = re.compile(r'"Body": "(?:[^"\\]|\\.)*"')  # the lock names its holder


@cache
def _shared_sandbox():
    return Sandbox()


class Episode:
    def __init__(self, seed, *, real_clients=False, stress=NO_STRESS, log=lambda line: None):
        self.random = random = Random(seed)
        self.sandbox = sandbox = _shared_sandbox()
        sandbox.reset(clock=ManualClock(), switches=random_switches(random), seed=seed)
        self._uses_a_provider = random.random() < 0.12
        self._has_a_stream = random.random() < 0.15 and not stress.is_bare
        self._has_a_lock = random.random() < 0.25 and not self._uses_a_provider and not real_clients
        self._has_canaries = seed % 10 == 8 or stress.has_canaries
        self._has_new_amis = self._has_canaries or seed % 10 in (2, 5) or stress.has_new_amis
        is_unproved = (seed % 10 == 9 or stress.has_no_proof) and not self._has_new_amis
        proof = stacks.CANARY if self._has_canaries else stacks.NO_PROOF if is_unproved else stacks.PROBE
        # A large environment of a full queue is swapped only when it is idle, and a stream never lets it be.
        has_full_queues = (seed % 7 == 4 or stress.has_full_queues) and not self._has_a_stream
        self._has_a_quota = seed % 9 == 7 and stress is NO_STRESS
        if self._has_a_quota:
            self._set_quotas(random.choice((0, 0, 2)))
        self.author = stacks.Author(
            random,
            batch_only=self._uses_a_provider,
            is_cramped=self._has_a_stream,
            has_lock=self._has_a_lock,
            proof=proof,
            has_new_amis=self._has_new_amis,
            has_full_queues=has_full_queues,
            has_triggers=seed % 10 == 3 or stress.has_triggers,
            form=stress.form,
        )
        if sandbox.switches.amazon_linux_2_is_default:  # then no environment is replaced until the file says
            self.author.image_type = "ECS_AL2023"
        if stress.is_bare:
            self.author.choices["retention"] = dict(AT_ONCE)
        self._has_unseen_callers = seed % 3 == 1 or stress.has_unseen_callers
        if self._has_unseen_callers and not stress.is_bare:
            self.author.choices["retention"]["grace"] = random.choice(("2m", "1d"))
        self.counts = Counter({"with a provider": self._uses_a_provider, "with a stream": self._has_a_stream})
        self.counts["with canaries"] = self._has_canaries
        self.counts["with dead images and no canary"] = self._has_new_amis and not self._has_canaries
        self.counts.update({"with full queues": has_full_queues, "with a tight quota": self._has_a_quota})
        self.counts["with triggers"] = bool(self.author.choices["triggers"])
        self.turns = Turns(sandbox.clock)
        self.faults = Faults(sandbox, random, self.counts)
        broken_by_hand, lock = {ELSEWHERE}, LockObject()
        self.workers = Workers(sandbox, random, broken_by_hand)
        self.meddlers = Meddlers(sandbox, random, broken_by_hand)
        self._has_sweeps = seed % 10 == 6 or stress.has_sweeps
        self.counts["with sweeps"] = self._has_sweeps
        self.other_tool = OtherTool(sandbox, random, broken_by_hand)
        self._stack = PROVIDER_STACK if self._uses_a_provider else "sim"
        self.watcher = Watcher(sandbox, self._stack, broken_by_hand, lock)
        self._proofs = ProofWatcher(sandbox, self._stack, proof)
        self.firings = {stage: FiringWatcher(sandbox, stage or "work") for stage in (None, *STAGES)}
        self._schedulers = Schedulers(sandbox, random, broken_by_hand)
        self._triggers = TriggerStories(self, self._schedulers) if self.author.choices["triggers"] else None
        self._refusal = ""
        self.callers = UnseenCallers(sandbox, random, broken_by_hand, self.watcher.given_up)
        self.counts["with unseen callers"] = self._has_unseen_callers
        # A crash between a write and the record of its echo leaves a revision that seems to differ.
        self.watcher.may_duplicate = self.faults.reshapes_reads
        self._running = threading.local()
        direct = DirectSession(sandbox, lock, lambda: self._running.operation)
        self._session = sandbox.session(ENGINE) if real_clients else direct
        self._log = log
        self._stress = stress
        self._is_settling = False
        self._work_rate = 0.0
        self._stream_fed_at = self.now()
        self._tool_state = {}
        self._images = {}
        self.called_for = Counter()  # revisions, by definition
        sandbox.before_call.append(self._before_call)
        sandbox.after_call.append(self._after_call)

    def now(self):
        return self.sandbox.clock.now()

    def sleep(self, seconds):
        """The engine's clock. Long polls oversleep, so that hours of waiting take few passes."""
        longest = 200 if self._has_a_lock else 600
        self._pass(min(longest, seconds * 30) if seconds > 7 else seconds)

    def log(self, line):
        line = line.replace(f"{self.directory}/", "")
        self._log(f"{self.now():%d %H:%M:%S.%f}"[:-4] + f" {line}")

    def run(self):
        # A small quota stands for AWS's 50, which would make every scan long.
        usual = patch.object(quota, "QUOTA", _SMALL_QUOTA if self._has_a_quota else quota.QUOTA)
        with tempfile.TemporaryDirectory() as directory, usual:
            self.directory = Path(directory)
            self.operate(self.write_file(), "apply")
            for _ in range(self.random.randint(2, 4)):
                self._between_deploys()
                self._deploy()
                if self._triggers:
                    self._triggers.after_a_deploy()
                for _ in range(2 * self._has_sweeps):
                    self._sweep()
                if self._has_unseen_callers:
                    self._let_days_pass()
            self._settle()
        self.counts["firings judged"] = sum(watcher.check() for watcher in self.firings.values())
        self.counts["calls"] = len(self.sandbox.calls)
        self.counts["jobs"] = len(self.sandbox.jobs)
        self.counts["executions"] = len(self.sandbox.executions)
        self.counts["duplicate revisions"] = self.watcher.duplicates
        self.counts.update(call.operation for call in self.sandbox.writes(ENGINE) if call.performed)
        return self.counts

    def _set_quotas(self, raised_by):
        most = _SMALL_QUOTA + raised_by
        self.sandbox.switches = replace(self.sandbox.switches, max_environments=most, max_queues=most)

    def _pass(self, seconds):
        """Time goes by, and so does the work."""
        while self._has_a_stream:
            if (self.now() - self._stream_fed_at).total_seconds() >= STREAM_INTERVAL:
                self._stream_fed_at = self.now()
                self.workers.feed_the_stream()
            if seconds <= STREAM_INTERVAL:
                break
            self.turns.sleep(STREAM_INTERVAL)
            seconds -= STREAM_INTERVAL
        self.turns.sleep(seconds)
        if self.random.random() < self._work_rate * (8 if seconds > 5 else 1):
            self._act(self.workers.work)
        if self._has_sweeps and not self._is_settling and self.random.random() < 0.01:
            self._act(self.other_tool.deploy)

    def _act(self, action):
        if self._stress.is_bare and action == self.workers.work:
            return
        if name := action():
            self.log(f"people: {name}")

    def _let_days_pass(self):
        """`prune` runs on its schedule, and some of the callers come back."""
        for _ in range(self.random.randint(0, 3)):
            self.sandbox.advance(self.random.choice((600, _DAY, 3 * _DAY, 6 * _DAY)))
            self.operate(self.write_file(), "prune")
            self.callers.carry_on()

    def _between_deploys(self):
        for _ in range(2 * self._has_unseen_callers):
            self._act(self.callers.begin)
        if meddling := self._stress.meddling:
            self._act(lambda: self.meddlers.do_one_of([getattr(self.meddlers, meddling)]))
        for _ in range(self.random.randint(0, 6)):
            self._act(self.meddlers.meddle if self.random.random() < 0.3 else self.workers.work)
            self._pass(self.random.choice((0, 0, 0, 0.3, 2, 2, 5, 45)))
        if self.random.random() < 0.15:
            self.sandbox.advance(self.random.choice((200, 3600, 2 * _DAY)))
        self._pass(300 * self._has_a_stream)
        self.watcher.check_casualties()

    def _deploy(self):
        random = self.random
        self._work_rate = random.choice((0, 0.02, 0.05))
        self.log(f"faults: {self.faults.choose(self._stress, has_triggers=bool(self._triggers))}")
        self.watcher.may_duplicate |= self.faults.hides_writes
        earlier = self.write_file()
        if self._triggers:
            self._triggers.before_a_deploy()
        if random.random() < 0.85:
            self.log(f"edit: {self.author.edit(self._stress.edit)}")
        wait = timedelta(seconds=random.choice((0, 0, 0, 20, 600)))
        ways = [self._apply] * 12 + [self._prune] * 2
        if not self._uses_a_provider:
            ways += [self._race, self._target, self._roll_back] * 2 + [
                self._destroy,
                self._adopt,
                self._truncate,
                self._release,
            ]
        if self._triggers:
            ways += [self._triggers.adopt_a_schedule, self._triggers.pause_a_schedule] * 4
        way = random.choice(ways)
        (getattr(self, self._stress.way) if self._stress.way and not self._uses_a_provider else way)(
            earlier, wait
        )

    def _apply(self, earlier, wait):
        self.operate(self.write_file(), "apply", wait=wait)

    def _prune(self, earlier, wait):
        self.operate(earlier, "prune")

    def _sweep(self):
        """Beside a tool that keeps registering, under the faults of the last deploy."""
        random = self.random
        for _ in range(random.randint(1, 4)):
            self._act(self.other_tool.deploy)
            self._act(self.meddlers.meddle if random.random() < 0.4 else self.workers.work)
        self._pass(5)  # what people have deregistered shows by then
        if random.random() < 0.3:
            self._between_deploys()
            self._pass(5)
        grace = timedelta(seconds=random.choice((0, 0, 60, 3600)))
        patterns = random.choice(([SWEPT], ["*"], ["a", "nf-one"]))
        self.operate(
            self.write_file(), "sweep", patterns=patterns, keep=random.choice((1, 1, 2)), grace=grace
        )

    def _race(self, earlier, wait):
        self.counts["races"] += 1
        files = earlier if self.random.random() < 0.5 else self.write_file(), self.write_file()
        self.watcher.is_racing = not self._has_a_lock
        self.watcher.may_duplicate = True
        self.called_for.update(stacks.DEFINITIONS * 2)
        delays = self.random.sample([0, self.random.choice((0, 0.05, 0.5, 3, 320))], 2)
        runs = [(lambda file=file: self.operate(file, "apply", wait=wait)) for file in files]
        self.turns.run(zip(runs, delays, strict=True))
        self.watcher.is_racing = False

    def _target(self, earlier, wait):
        """What is in the file, or has just left it."""
        file = self.write_file()
        sections = ("jobDefinitions", "jobDefinitions", "jobQueues", "computeEnvironments", "stateMachines")
        section = self.random.choice(sections)
        keys = {key for one in (earlier, file) for key in json.loads(one.read_text())[section]}
        self.counts["targeted"] += 1
        self.operate(file, "apply", wait=wait, targets=[f"{section}.{self.random.choice(sorted(keys))}"])

    def _roll_back(self, earlier, wait):
        self._apply(earlier, wait)
        name = self.random.choice(sorted(self.author.file()["jobDefinitions"]))
        self.called_for.update([name, name])
        if self.random.random() < 0.5:
            self.operate(self.write_file(), "rollback", name=name, to=self.random.choice((None, 1)))
        else:
            self.called_for.update(stacks.DEFINITIONS * 2)
            self.operate(self.write_file(), "rollback")

    def _destroy(self, earlier, wait):
        self.called_for.update(stacks.DEFINITIONS)
        self.operate(earlier, "destroy")

    def _truncate(self, earlier, wait):
        self.called_for.update(stacks.DEFINITIONS)
        file = self.directory / "truncated.json"
        file.write_text(json.dumps(self.author.truncated_file()))
        self.operate(file, "apply", wait=wait)

    def _adopt(self, earlier, wait):
        """Someone has taken the stack's tag off a queue. If the adoption fails, they put it back."""
        file = self.write_file()
        queue = self.sandbox.queues.get(self.random.choice(sorted(self.author.choices["queues"])))
        if queue is not None and queue.status != "DELETING" and len(queue.tags) < 40:
            self.meddlers.call("batch", "UntagResource", resourceArn=queue.arn, tagKeys=[STACK])
            self.sandbox.advance(5)
            self.called_for.update(stacks.DEFINITIONS)  # it adopts their revisions too
            self.operate(file, "apply", wait=wait, adopt=True)
            self.meddlers.call("batch", "TagResource", resourceArn=queue.arn, tags={STACK: self._stack})
            self.sandbox.advance(5)

    def _release(self, earlier, wait):
        """Things go to another stack, as a rule in mid-rollout, and come back. The stack prunes meanwhile."""
        self._apply(earlier, timedelta())
        file, heirs = self.write_file(), self.directory / "heir.json"
        sections = ("computeEnvironments", "jobQueues", "jobDefinitions")
        addresses = [f"{section}.{key}" for section in sections for key in self.author.file()[section]]
        what = self.random.choice(({"everything": True}, {"addresses": self.random.sample(addresses, 2)}))
        self.operate(file, "release", to=HEIR, **what)
        self.sandbox.advance(5)
        self.operate(file, "prune")
        self.faults.stop()
        self.sandbox.advance(301)  # a dead run's lease
        heirs.write_text(json.dumps({**self.author.truncated_file(), "stack": HEIR}))
        self._require_ok(self.operate(heirs, "release", everything=True, to=self._stack))
        self.sandbox.advance(5)

    def write_file(self):
        choices = self.author.choices
        for name, image in choices["definitions"].items():
            self.called_for[name] += self._images.get(name) != image
        self._images = dict(choices["definitions"])
        self.watcher.may_move_their_queue |= any(
            e["moves_foreign_queues"] for e in choices["environments"].values()
        )
        file = self.directory / f"{len(self.author.history)}.json"
        if not file.exists():
            file.write_text(json.dumps(self.author.file()))
        return file

    def _front_end(self, file, stage):
        connection = {"region": "us-east-1", "session": self._session, "clock": self, "concurrency": 1}
        connection["on_event"] = lambda event: self.log(f"  {event.kind}: {event.address}: {event.message}")
        if self._uses_a_provider and self._running.operation.name != "sweep":
            on_thread = partial(setattr, self._running, "operation", self._running.operation)
            return Tool(file, self._tool_state, self.turns, self.random, on_thread, **connection)
        return Deployment(file, stage=stage, **connection)

    def operate(self, file, command, /, stage=None, paused=None, **options):
        """With a `stage`, it is a neighbour's file. `paused` is a schedule that people have disabled."""
        self.log(f"{command} {file.name} {stage or ''} {options}")
        self.counts[command] += 1
        waits = command != "destroy" and not self._uses_a_provider
        grace = parse_duration(self.author.choices["retention"]["grace"]) if waits else timedelta()
        is_whole = command == "apply" and "targets" not in options and not self._uses_a_provider
        creations = self.watcher.lacking(json.loads(file.read_text())) if is_whole else []
        operation = self._running.operation = Operation(
            command, grace, self._has_a_lock and not stage, [], "adopt" in options
        )

        operation.first_call = len(self.sandbox.calls)
        if command == "sweep":
            operation.grace, operation.needs_lock = options["grace"], False
            operation.patterns = options["patterns"]
        # A provider's delete has no grace period, but recent use holds there too.
        given = parse_duration(self.author.choices["retention"]["grace"])
        operation.waits_for_use = bool(
            given if self._uses_a_provider and command == "apply" else operation.grace
        )
        operation.group = f"{OUR_GROUP}-{stage}" if stage else OUR_GROUP
        said = json.loads(file.read_text()) if command != "destroy" else {}
        said = said["stages"][stage] if stage else said
        said.get("schedules", {}).pop(paused, None)
        firings = self._running.firings = self.firings[stage]
        is_a_deploy, result = command in ("apply", "rollback", "destroy"), None
        if is_a_deploy:
            firings.begin(operation, said, self.watcher.is_racing)

        def review(plan):
            """A stale read may hide from the plan what someone has just deleted."""
            planned = {change.address for change in plan.changes if change.action != "update"}
            operation.creations = [pair for pair in creations if ".".join(pair) in planned]
            return True

        if is_whole:
            options["review"] = review
        self._proofs.begin(operation, json.loads(file.read_text()), is_whole)
        try:
            result = getattr(self._front_end(file, stage), command)(**options)
        except Crash:
            self.log("crash")
            self.counts["crashes"] += 1
        except BatchwrightError as error:
            self.log(f"refused: {error}")
            self._refusal = str(error)
        else:
            if command != "plan":
                self.counts["proofs that failed"] += _is_a_failed_proof(result)
                self._proofs.end(operation, result)
                self.log(f"ended: {[*map(str, result.failures)]} pending {result.pending}")
        if is_a_deploy:
            firings.end(operation, is_whole and _has_deployed_its_triggers(result))
        return result

    def _before_call(self, call):
        if call.caller != ENGINE:
            return
        if len(self.sandbox.calls) > _MOST_CALLS:
            raise Broken(Invariant.CONVERGES, "the engine does not come to an end")
        operation = self._running.operation
        if operation.has_crashed:
            raise Crash
        self._pass(self.faults.latency(call))
        if call.is_write:
            self._note_refusals(operation)
            self.watcher.before_write(call, operation)
        with self._noting_a_broken_handover(call, operation):
            self.faults.before(call, operation)

    @contextmanager
    def _noting_a_broken_handover(self, call, operation):
        """Two writes are not one. But a denial leaves another way to stop a schedule, so it is no excuse."""
        try:
            yield
        except (Crash, AwsError, LostReply) as fault:
            is_a_denial = isinstance(fault, AwsError) and fault.status == 403
            is_about_one = call.operation.endswith("Schedule") and call.is_write
            if operation.has_started_a_schedule and is_about_one and not is_a_denial:
                self._running.firings.note_broken_handover()
            raise

    def _note_refusals(self, operation):
        if self._has_a_quota and not operation.lacks_room:
            calls = self.sandbox.calls[operation.first_call :]
            operation.lacks_room = any(
                call.operation in ("CreateComputeEnvironment", "CreateJobQueue")
                and call.error == "ClientException"
                for call in calls
            )
            self.counts["runs that met the quota"] += operation.lacks_room

    def _after_call(self, call):
        if call.caller == ENGINE:
            self.watcher.after_call(call, self._running.operation)
            if call.is_write and call.performed:
                self._proofs.after_write(call, self._running.operation, self.watcher.is_racing)
            if call.operation == self._stress.work_after[0] and not self._is_settling:
                self._act(lambda: self.workers.do_one_of([getattr(self.workers, self._stress.work_after[1])]))
            if call.service in ("scheduler", "events") and call.is_write and call.performed:
                self._running.firings.note_write()
                is_a_start = call.operation in ("CreateSchedule", "UpdateSchedule")
                self._running.operation.has_started_a_schedule = is_a_start
            with self._noting_a_broken_handover(call, self._running.operation):
                self.faults.after(call, self._running.operation)

    def _settle(self):
        """Faults stop. One apply under the work; then prunes, once it has ended and after each grace."""
        self._work_rate, self._is_settling = 0.0, True
        self.faults.stop()
        self.watcher.may_duplicate = self.faults.reshapes_reads
        self.meddlers.withdraw_what_blocks()
        self.sandbox.advance(301 if self._has_a_lock else 5)  # a dead run's lease
        # A provider sees a queue without its environments, so it cannot roll one that a stream keeps busy.
        self._has_a_stream &= not self._uses_a_provider
        self.author.mend_amis()
        file = self.write_file()
        listed_before = {name: list(queue.environment_names) for name, queue in self.sandbox.queues.items()}
        result = self.operate(file, "apply", wait=timedelta(hours=6))
        if not result and "an endDate that is past" in self._refusal:
            self.sandbox.advance(7 * _DAY)
            result = self.operate(file, "apply", wait=timedelta(hours=6))
        if not result and "keep its own `name`" in self._refusal:
            self._triggers.let_work_keep_its_name()
            result = self.operate(file := self.write_file(), "apply", wait=timedelta(hours=6))
        if result and _is_a_failed_proof(result):  # one of an earlier run, whose job people failed
            result = self.operate(file, "apply", wait=timedelta(hours=6))
        if self._has_a_quota and result:
            result = self._get_room(file, result)
        self._require_ok(result)
        if self._has_a_stream and "serves on until it is idle" in str(result.pending):
            # Nothing else in a full queue is known to take its jobs, so it goes only once the stream pauses.
            self._has_a_stream = False
            result = self._require_ok(self.operate(file, "apply", wait=timedelta(hours=6)))
        if self._has_a_stream and self._awaits_a_grace_period(result, listed_before):
            # What holds a removed queue may have a grace period of its own, and the run that
            # deletes the queue at last may have spent its wait by then.
            for _ in range(_MOST_PRUNES):
                self._let_everything_end()
                result = self._require_ok(self.operate(file, "apply", wait=timedelta(hours=6)))
                if not any(note.address.startswith("jobQueues.") for note in result.pending):
                    break
        if changes := self.operate(file, "plan").changes:
            raise Broken(Invariant.CONVERGES, f"the plan is not empty: {changes}")
        self._has_a_stream = False
        self._let_everything_end()
        for _ in range(_MOST_PRUNES):
            result = self._require_ok(self.operate(file, "prune"))
            if not (result.pending or result.done) and all(
                _is_within_keep(note.message) for note in result.kept
            ):
                break
            self.sandbox.advance(2 * _DAY)
        if self._has_sweeps:
            for _ in range(2):  # the first waits out Express executions
                self._require_ok(self.operate(file, "sweep", patterns=[SWEPT], keep=1, grace=timedelta()))
                self.sandbox.advance(3600)
            self.other_tool.check_end_state()
        plan = self.operate(file, "plan")
        if plan.changes:
            raise Broken(Invariant.CONVERGES, f"the plan is not empty after the prunes: {plan.changes}")
        self.watcher.check_casualties()
        duplicates = Counter(dict.fromkeys(stacks.DEFINITIONS, self.watcher.duplicates))
        check_end_state(self.sandbox, self.author, self.called_for + self.meddlers.disturbances + duplicates)

    def _get_room(self, file, result):
        """A run that waits for a place gets time for one to come free. Then its remedy is followed."""
        for attempt in range(_MOST_PRUNES):
            if "at its quota" in str(result.pending) and attempt < _MOST_PRUNES - 2:
                self._has_a_stream = False
                self._let_everything_end()
            elif "Apply again once the account has a" in str(result.failures):
                self._set_quotas(raised_by=20)
                self.counts["quotas that had to be raised"] += 1
            else:
                break
            result = self.operate(file, "apply", wait=timedelta(hours=6))
        return result

    def _let_everything_end(self):
        self.sandbox.advance(_DAY)
        self.meddlers.cancel_stranded_jobs()
        self.sandbox.advance(3600)  # for the executions that were waiting for those jobs
        self.meddlers.withdraw_pins()
        self._schedulers.withdraw_copies()
        self.sandbox.advance(15 * _DAY)

    def _awaits_a_grace_period(self, result, listed_before):
        """A full queue overflows onto an environment that has to stay open for a removed queue.

        That queue may have gone at the very end of this run, when the wait was spent.
        """
        queues, waiting = self.sandbox.queues.values(), {note.address for note in result.pending}
        kept_open = {name for queue in queues if REMOVED in queue.tags for name in queue.environment_names}
        standing = {queue.name for queue in queues if queue.status != "DELETED"}
        kept_open.update(*(names for queue, names in listed_before.items() if queue not in standing))
        return any(
            f"jobQueues.{queue.name}" in waiting
            and len(queue.order) == 3
            and queue.environment_names[-1] in kept_open
            for queue in queues
            if REMOVED not in queue.tags
        )

    def _require_ok(self, result):
        if result is None or not result.ok:
            raise Broken(Invariant.CONVERGES, f"it failed: {result and result.failures}")
        return result


def _is_a_failed_proof(result):
    return any(problem.cause.startswith(("The canary", "The probe")) for problem in result.failures)


def _has_deployed_its_triggers(result):
    """An apply that cannot list the rules says that it may have missed a removed one."""
    is_ok = result is not None and result.ok and result.plan.is_complete
    return is_ok and not any(note.address.startswith(("schedules.", "rules.")) for note in result.pending)


def _is_within_keep(message):
    return "stays active" in message


def traced(seed):
    """As `failure_of`, with a digest of every write: when, what, and how AWS answered."""
    counts, failure = failure_of(seed)
    writes = [(w.time, w.operation, w.params, w.error) for w in _shared_sandbox().writes(ENGINE)]
    text = _OF_THIS_PROCESS.sub("", json.dumps(writes, sort_keys=True, default=str))
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return counts, failure, f"{seed} {len(writes)} writes {digest} {failure or 'ok'}"


def failure_of(seed, **options):
    """The episode's counts, and what went wrong or None."""
    episode = Episode(seed, **options)
    try:
        return episode.run(), None
    except Broken as broken:
        return episode.counts, str(broken)
    except Exception as error:
        return episode.counts, f"{type(error).__name__}: {error}"
