"""One seed of a Terraform configuration that is refactored, destroyed and taken back, under work and faults.

`python -m tests.simulation.refactors --seeds 1000` runs a batch, and `--replay SEED` tells one story.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from random import Random

import tests.conftest  # noqa: F401  (dummy keys and a loopback endpoint)
from batchwright import Deployment
from batchwright.sandbox import AwsError, LostReply, ManualClock, Sandbox, Switches, throttled
from tests.plugins.terraform import driver
from tests.plugins.terraform.graph import ROLE, ArnOf, Block, Configuration, Killed
from tests.simulation.account import REMOVED, RETIRE
from tests.simulation.connection import DirectSession
from tests.simulation.invariants import Broken, Invariant
from tests.simulation.turns import Turns
from tests.world import DAY, ENGINE

ENVIRONMENT, POLICY, QUEUE, DEFINITION = TYPES = (
    "compute_environment",
    "scheduling_policy",
    "job_queue",
    "job_definition",
)
KEPT = "what stays declared is never taken out of service"
USED = "what was used in the last week still works"
ROLE_HELD = "a role outlives the jobs that ran when it was dropped"
_WEEK = timedelta(days=7)
_TARGETS = {
    "DeregisterJobDefinition": (DEFINITION, "jobDefinition"),
    "DeleteJobQueue": (QUEUE, "jobQueue"),
    "UpdateJobQueue": (QUEUE, "jobQueue"),
    "DeleteComputeEnvironment": (ENVIRONMENT, "computeEnvironment"),
    "UpdateComputeEnvironment": (ENVIRONMENT, "computeEnvironment"),
    "DeleteSchedulingPolicy": (POLICY, "arn"),
}


@cache
def _shared_sandbox():
    return Sandbox()


class Source:
    """The configuration's text. Each counter is a part that people edit."""

    def __init__(self):
        self.labels, self.names = Counter(), Counter()
        self.image = self.role = self.size = 0

    def address(self, kind):
        return f"{kind}.label{self.labels[kind]}"

    def name(self, kind):
        return f"{kind}{self.names[kind]}"

    def blocks(self):
        role, briefly = f"{ROLE}.role{self.role}", {"delete": "30s"}
        arguments = {
            ENVIRONMENT: driver.environment({"max_vcpus": 16 + self.size}, timeouts=briefly),
            POLICY: {"fair_share_policy": [{"share_decay_seconds": 600 + self.size}]},
            QUEUE: driver.queue(
                ArnOf(self.address(ENVIRONMENT)),
                scheduling_policy_arn=ArnOf(self.address(POLICY)),
                timeouts=briefly,
            ),
        }
        return {
            role: Block({"arn": f"arn:aws:iam::123456789012:role/role{self.role}"}),
            **{
                self.address(kind): Block({**given, "name": self.name(kind)})
                for kind, given in arguments.items()
            },
            self.address(DEFINITION): Block(partial(_definition, self.name(DEFINITION), self.image), (role,)),
        }


def _definition(name, image, role):
    given = driver.definition(f"busybox:{image}", name=name, scheduling_priority=1)
    container = {**json.loads(given["container_properties"]), "jobRoleArn": role}
    return {**given, "container_properties": json.dumps(container)}


class Story:
    def __init__(self, seed, log=lambda line: None):
        self.random = random = Random(seed)
        self.sandbox = _shared_sandbox()
        switches = Switches(
            detach_kills_jobs=random.random() < 0.5,
            settle_seconds=random.choice((0.2, 0.5, 4)),
            relationship_lingers_seconds=random.choice((0, 1, 8)),
        )
        self.sandbox.reset(clock=ManualClock(), switches=switches, seed=seed)
        self.source, self.counts = Source(), Counter()
        self._seed, self._log = seed, log
        self._turns = Turns(self.sandbox.clock)
        self._in_service = set()  # each a type and a name
        self._used = {}  # likewise, with the time of the last job
        self._jobs = []  # each with its role
        self._is_stranger_s_turn = self._is_killed = False
        self._error_rate = self._kill_rate = 0
        self._denied = None
        self.sandbox.before_call.append(self._before_call)
        self.sandbox.after_call.append(self._after_call)

    def run(self):
        with tempfile.TemporaryDirectory() as directory:
            self.ours, self.stranger = (
                Configuration(self.sandbox, Path(directory, name), self._seed, self._turns)
                for name in ("ours", "stranger")
            )
            self.ours.create_before_destroy = self.random.random() < 0.3
            self.ours.on_role_deleted = self._check_role
            self._settle()
            for _ in range(self.random.randint(2, 4)):
                self.ours.parallelism = self.random.choice((1, 2, 10, 10))
                self._work()
                way = self.random.choice([self._refactor] * 5 + [self._destroy, self._destroy, self._intrude])
                self.counts[way.__name__.strip("_")] += 1
                way()
                self._prune()
            self._end()
        return self.counts

    def _work(self):
        """Callers that no scan sees, by the names that the configuration has now."""
        queue, definition = self.source.name(QUEUE), self.source.name(DEFINITION)
        for seconds in self.random.choice(((), (), (5,), (3000,), (5, 3000))):
            request = {
                "jobName": "work",
                "jobQueue": queue,
                "jobDefinition": definition,
                "shareIdentifier": "A",
            }
            overrides = {"command": ["sleep", str(seconds)]}
            job = self.sandbox.call("batch", "SubmitJob", {**request, "containerOverrides": overrides})[
                "jobId"
            ]
            self._jobs.append((job, f"role{self.source.role}"))
            self._used |= dict.fromkeys([(QUEUE, queue), (DEFINITION, definition)], self.sandbox.clock.now())
            self._note(f"a job of {seconds} s")
        self.sandbox.advance(30)

    def _refactor(self):
        random, source, replacing = self.random, self.source, []
        for kind in TYPES:
            edit = random.choice(("label", "label", "label", "name", "replace", "taint", None, None))
            source.labels[kind] += edit == "label"
            source.names[kind] += edit == "name"
            replacing += [source.address(kind)] if edit == "replace" else []
            if edit == "taint":
                self.ours.state[source.address(kind)].is_tainted = True
            self._note(f"{kind}: {edit}")
        for part in ("image", "role", "size"):
            setattr(source, part, getattr(source, part) + (random.random() < 0.25))
        self._in_service &= self._declared()
        self._try(lambda: self.ours.apply(source.blocks(), replacing), with_faults=True)
        self._settle()

    def _destroy(self):
        """It may fail, be run again, and is then taken back."""
        self._in_service, self._used = set(), {}
        for _ in range(self.random.randint(1, 2)):
            self._try(lambda: self.ours.destroy(self.source.blocks()), with_faults=True)
        self._settle()

    def _intrude(self):
        """Another configuration declares the same names, and then drops them."""
        self._is_stranger_s_turn = True
        self._try(lambda: self.stranger.apply(self.source.blocks()))
        self._try(lambda: self.stranger.apply({}))
        self._is_stranger_s_turn = False

    def _settle(self):
        """Without faults an apply succeeds, at the latest once the work has ended."""
        blocks = self.source.blocks()
        if self._try(lambda: self.ours.apply(blocks)):
            self.sandbox.advance(3600)
            if errors := self._try(lambda: self.ours.apply(blocks)):
                raise Broken(Invariant.CONVERGES, errors)
        self._in_service = self._declared()
        self.sandbox.advance(10)
        held = self._held()
        for one in sorted(self._in_service):
            if one not in held or {REMOVED, RETIRE} & held[one].keys():
                raise Broken(KEPT, f"after an apply, {one} is {'marked' if one in held else 'gone'}")

    def _end(self):
        self.sandbox.advance(3600)
        if self.random.random() < 0.5:  # what was renamed goes once its use has stopped
            for _ in range(3):
                self.sandbox.advance(8 * DAY)
                self._prune()
            if left := self._held().keys() - self._declared():
                raise Broken(Invariant.TIDY, f"prune leaves {sorted(left)}")
            self._settle()
            if not self.ours.plan(self.source.blocks()).is_empty:
                raise Broken(Invariant.CONVERGES, "the plan is not empty")
            self._work()
            self.sandbox.advance(3600)
        renamed = self._held().keys() - self._declared()
        self._in_service, self._used = set(), {}
        if errors := self._try(
            lambda: self.ours.destroy(self.source.blocks(), refreshes=self._seed % 2 == 1)
        ):
            raise Broken(Invariant.CONVERGES, errors)
        self.sandbox.advance(10)
        if not renamed and (left := self._held()):
            raise Broken(Invariant.TIDY, f"destroy leaves {sorted(left)}")
        if self.sandbox.casualties:
            raise Broken(Invariant.JOBS_SURVIVE, self.sandbox.casualties[0])

    def _prune(self):
        session = DirectSession(self.sandbox, None, None)
        without_a_file = Deployment(
            region="us-east-1", session=session, clock=self.sandbox.clock, concurrency=1
        )
        without_a_file._prune_stack("provider:terraform", False, timedelta(), None)

    def _try(self, command, with_faults=False):
        """Returns its errors."""
        if with_faults:
            self._error_rate = self.random.choice((0, 0, 0.03))
            self._kill_rate = self.random.choice((0, 0, 0.1))
            self._denied = self.random.choice(
                (*[None] * 9, "ListJobs", "TagResource", "RegisterJobDefinition")
            )
            self.sandbox.stale_reads(self.random.choice((0, 0, 0.3)), 3)
        self._note(f"a run, denied {self._denied}, state {sorted(self.ours.state)}")
        try:
            command()
        except driver.Refusal as refusal:
            self.counts["failed runs"] += 1
            self._note(f"failed: {refusal}")
            return str(refusal)
        finally:
            self._error_rate = self._kill_rate = 0
            self._denied, self._is_killed = None, False
            self.sandbox.stale_reads(0)
            self.sandbox.advance(5)
        return ""

    def _declared(self):
        return {(kind, self.source.name(kind)) for kind in TYPES}

    def _held(self):
        """The tags of everything that exists. A definition's are those of its newest active revision."""
        sandbox = self.sandbox
        stores = {ENVIRONMENT: sandbox.environments, QUEUE: sandbox.queues, POLICY: sandbox.policies}
        held = {(kind, one.name): one.tags for kind, store in stores.items() for one in store.values()}
        active = (one for one in sandbox.revisions.values() if one.status == "ACTIVE")
        return held | {(DEFINITION, one.name): one.tags for one in sorted(active, key=lambda one: one.number)}

    def _before_call(self, call):
        if call.caller != ENGINE:
            return
        self._turns.sleep(self.random.random() * 0.03)
        if self._is_killed:
            raise Killed
        if call.operation == self._denied:
            raise AwsError("AccessDeniedException", "not allowed", 403)
        if self.random.random() < self._error_rate:
            raise throttled(call.service)
        if call.is_write:
            self._note(f"  {call.operation} {str(call.params)[:230]}")
            self._check_write(call)

    def _after_call(self, call):
        if call.caller == ENGINE and call.is_write:
            if self.random.random() < self._kill_rate:
                self._is_killed = True
                raise Killed
            if self.random.random() < self._error_rate:
                raise LostReply

    def _check_write(self, call):
        if self._is_stranger_s_turn:
            raise Broken(Invariant.OWNERSHIP, f"another configuration sent {call.operation}")
        is_harmless = call.operation.startswith("Update") and call.params.get("state") != "DISABLED"
        if call.operation not in _TARGETS or is_harmless:
            return
        kind, field = _TARGETS[call.operation]
        name, _, number = call.params[field].rpartition("/")[2].partition(":")
        if number and any(
            one.name == name and one.status == "ACTIVE" and one.number > int(number)
            for one in self.sandbox.revisions.values()
        ):
            return  # the callers here go by name
        if (kind, name) in self._in_service:
            raise Broken(KEPT, f"{call.operation} {name}")
        if (kind, name) in self._used and self.sandbox.clock.now() - self._used[kind, name] < _WEEK:
            raise Broken(USED, f"{call.operation} {name}")

    def _check_role(self, arn):
        for job, role in self._jobs:
            with suppress(KeyError):  # AWS forgets a job a week after its end
                if (
                    arn.endswith(role)
                    and not self.sandbox.jobs[job].finished
                    and not self._is_stranger_s_turn
                ):
                    raise Broken(ROLE_HELD, f"{role} is deleted under {job}")

    def _note(self, line):
        self._log(f"{self.sandbox.clock.now():%d %H:%M:%S} {line}")


def failure_of(seed):
    try:
        Story(seed).run()
    except Broken as broken:
        return str(broken)
    except Exception as error:
        return f"[{type(error).__name__}] {error}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--replay", type=int, metavar="SEED")
    arguments = parser.parse_args()
    if arguments.replay is not None:
        Story(arguments.replay, print).run()
        return 0
    broken = Counter()
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        if failure := failure_of(seed):
            broken[failure.partition("]")[0][1:]] += 1
            print(f"seed {seed}: {failure}", flush=True)
    print(f"{arguments.seeds - broken.total()} passed, {broken.total()} failed: {dict(broken)}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
