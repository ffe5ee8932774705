"""One seed: edits, applies, work and meddling under faults; then calm, and the checks on where it ends."""

import json
import tempfile
from collections import Counter
from datetime import timedelta
from functools import cache
from pathlib import Path
from random import Random

from botocore import xform_name

from batchwright import BatchwrightError, Deployment
from batchwright.sandbox import AwsError, LostReply, ManualClock, Sandbox, Switches, throttled
from tests.simulation.invariants import Broken, Watcher
from tests.simulation.people import STACK, People
from tests.simulation.stacks import Author
from tests.simulation.turns import Turns
from tests.world import ENGINE

_DAY = 86400
_MOST_CALLS = 60_000


class Crash(BaseException):
    """The process dies: no handler of the engine's may run on."""


class _DirectSession:
    """Hands the engine's calls straight to the sandbox, several times faster than botocore's clients."""

    def __init__(self, sandbox):
        self._sandbox = sandbox

    def create_client(self, service, region, config):
        return _DirectClient(self._sandbox, service)


class _DirectClient:
    def __init__(self, sandbox, service):
        self._sandbox, self._service = sandbox, service

    def __getattr__(self, method):
        operation = method.title().replace("_", "")
        assert xform_name(operation) == method
        if operation == "DescribeAutoScalingGroups":  # moto's, slow, and no one here makes any
            return lambda **params: {}
        return lambda **params: self._sandbox.call(self._service, operation, params, caller=ENGINE)


@cache
def _shared_sandbox():
    return Sandbox()


def _switches(random):
    """Every yes-or-no switch both ways, and lags up to what the engine allows for."""
    flips = {
        name: random.random() < 0.5 for name, value in vars(Switches()).items() if isinstance(value, bool)
    }
    return Switches(
        **flips,
        settle_seconds=random.choice((0.2, 0.5, 0.5, 4)),
        deleted_lingers_seconds=random.choice((0, 2)),
        relationship_lingers_seconds=random.choice((0, 1, 8)),
        old_definition_seconds=random.choice((0, 1, 3)),
        old_definition_chance=random.choice((0.5, 1)),
        page_size_cap=random.choice((None, None, None, 2)),
    )


class Episode:
    def __init__(self, seed, *, real_clients=False, log=lambda line: None):
        self.random = random = Random(seed)
        self.sandbox = sandbox = _shared_sandbox()
        sandbox.reset(clock=ManualClock(), switches=_switches(random), seed=seed)
        self.session = sandbox.session(ENGINE) if real_clients else _DirectSession(sandbox)
        self.turns = Turns(sandbox.clock)
        self.author = Author(random)
        self.people = People(sandbox, random)
        self.watcher = Watcher(sandbox, self.people)
        self.counts = Counter()
        self._log = log
        self._fault_rate = self._crash_rate = self._work_rate = 0.0
        self._denied = None
        self._has_crashed = False
        self._images = {}
        self._undisturbed = Counter()
        sandbox.before_call.append(self._before_call)
        sandbox.after_call.append(self._after_call)

    def now(self):
        return self.sandbox.clock.now()

    def sleep(self, seconds):
        """The engine's clock. Long polls oversleep, so that hours of waiting take few passes."""
        self.turns.sleep(seconds * 30 if seconds > 7 else seconds)
        self._maybe_work()

    def log(self, line):
        line = line.replace(f"{self._directory}/", "")
        self._log(f"{self.now():%d %H:%M:%S.%f}"[:-4] + f" {line}")

    def run(self):
        with tempfile.TemporaryDirectory() as directory:
            self._directory = Path(directory)
            self._operate(self._deployment(), "apply")
            for _ in range(self.random.randint(2, 4)):
                self._between_deploys()
                self._deploy()
            self._settle()
        self.counts["calls"] = len(self.sandbox.calls)
        self.counts["jobs"] = len(self.sandbox.jobs)
        self.counts["executions"] = len(self.sandbox.executions)
        self.counts["duplicate revisions"] = self.watcher.duplicates
        self.counts.update(call.operation for call in self.sandbox.writes(ENGINE) if call.performed)
        return self.counts

    def _between_deploys(self):
        for _ in range(self.random.randint(0, 5)):
            self._act(self.people.meddle if self.random.random() < 0.25 else self.people.work)
            self.sandbox.advance(self.random.choice((0, 0, 0, 0.3, 2, 2, 5, 45)))
        if self.random.random() < 0.15:
            self.sandbox.advance(self.random.choice((200, 3600, 2 * _DAY)))
        self.watcher.check_casualties()

    def _act(self, action):
        if name := action():
            self.log(f"people: {name}")

    def _maybe_work(self):
        if self.random.random() < self._work_rate:
            self._act(self.people.work)

    def _deploy(self):
        random = self.random
        self._work_rate = random.choice((0, 0.02, 0.06))
        self._fault_rate = random.choice((0, 0.01, 0.06))
        self._crash_rate = random.choice((0, 0, 0.05, 0.15))
        reads = ("ListExecutions", "ListJobs", "DescribeJobs", "ListRules", "ListPipes", "GetSchedule")
        self._denied = random.choice(reads) if random.random() < 0.1 else None
        if random.random() < 0.35:
            self.sandbox.stale_reads(random.choice((0.2, 0.6)), 3)
            self.watcher.may_duplicate = True
        earlier = self._deployment()
        if random.random() < 0.85:
            self.log(f"edit: {self.author.edit()}")
        wait = timedelta(seconds=random.choice((0, 0, 0, 20, 600)))
        kind = random.random()
        if kind < 0.12:
            self._race(earlier if random.random() < 0.5 else self._deployment(), self._deployment(), wait)
        elif kind < 0.22:
            self._operate(earlier, "prune")
        else:
            self._operate(self._deployment(), "apply", wait=wait)

    def _race(self, one, other, wait):
        self.counts["races"] += 1
        self.watcher.is_racing = self.watcher.may_duplicate = True
        self._undisturbed.update(self.author.choices["definitions"].keys() | self._images.keys())
        delay = self.random.choice((0, 0.05, 0.5, 3))
        runs = [(lambda run=run: self._operate(run, "apply", wait=wait)) for run in (one, other)]
        self.turns.run(zip(runs, self.random.sample([0, delay], 2), strict=True))
        self._undisturbed.update(self.author.choices["definitions"].keys() | self._images.keys())
        self.watcher.is_racing = False

    def _deployment(self):
        choices = self.author.choices
        for name, image in choices["definitions"].items():
            self._undisturbed[name] += self._images.get(name) != image
        self._images = dict(choices["definitions"])
        self.watcher.may_move_their_queue |= any(
            e["moves_foreign_queues"] for e in choices["environments"].values()
        )
        file = self._directory / f"{len(self.author.history)}.json"
        if not file.exists():
            file.write_text(json.dumps(self.author.file()))
        return Deployment(
            file, region="us-east-1", session=self.session, clock=self, concurrency=1, on_event=self._on_event
        )

    def _on_event(self, event):
        self.log(f"  {event.kind}: {event.address}: {event.message}")

    def _operate(self, deployment, operation, **options):
        self.log(f"{operation} {options}")
        self.counts[operation] += 1
        try:
            result = getattr(deployment, operation)(**options)
        except Crash:
            self.log("crash")
            self.counts["crashes"] += 1
        except BatchwrightError as error:
            self.log(f"refused: {error}")
        else:
            self.log(f"ended: {[*map(str, result.failures)]} pending {result.pending}")
            return result
        return None

    def _before_call(self, call):
        if call.caller != ENGINE:
            return
        if len(self.sandbox.calls) > _MOST_CALLS:
            raise Broken("the engine does not come to an end")
        random = self.random
        self.turns.sleep(random.random() * 0.03)
        self._maybe_work()
        if call.is_write:
            self.watcher.before_write(call)
            if random.random() < self._crash_rate / 2:
                raise Crash
        if call.operation == self._denied:
            raise AwsError("AccessDeniedException", "not allowed", 403)
        if random.random() < self._fault_rate:
            self.counts["throttles and 5xx"] += 1
            raise random.choice((throttled(call.service), AwsError("ServerException", "oops", 500)))

    def _after_call(self, call):
        if call.caller != ENGINE:
            return
        self.watcher.after_call(call)
        if call.is_write and self.random.random() < self._crash_rate / 2:
            raise Crash
        if self.random.random() < self._fault_rate * (3 if call.is_write else 0.3):
            self.counts["lost replies"] += 1
            raise self.random.choice((LostReply(), AwsError("ServerException", "oops", 500)))

    def _settle(self):
        """Faults stop. One apply under the work; a prune once it has ended, and one after the grace."""
        self._fault_rate = self._crash_rate = self._work_rate = 0.0
        self._denied = None
        self.sandbox.stale_reads(0)
        self.watcher.may_duplicate = False
        self.people.withdraw_what_blocks()
        self.sandbox.advance(5)
        deployment = self._deployment()
        self._require_ok(self._operate(deployment, "apply", wait=timedelta(hours=6)))
        self._require_empty(deployment.plan().changes)
        self.sandbox.advance(15 * _DAY)
        self.people.withdraw_pins()
        self.sandbox.advance(60)
        self._require_ok(self._operate(deployment, "prune"))
        if self.author.choices["retention"]["grace"] != "0s":
            self.sandbox.advance(2 * _DAY)
            self._require_ok(self._operate(deployment, "prune"))
        plan = deployment.plan()
        self._require_empty(plan.changes + plan.housekeeping)
        self.watcher.check_casualties()
        self._check_end_state()

    def _require_ok(self, result):
        if result is None or not result.ok:
            raise Broken(f"a run without faults failed: {result and result.failures}")

    def _require_empty(self, changes):
        if changes:
            raise Broken(f"the plan is not empty: {changes}")

    def _check_end_state(self):
        box, file, choices = self.sandbox, self.author.file(), self.author.choices

        def require(condition, what):
            if not condition:
                raise Broken(f"at the end, {what}")

        logical = {name: one.tags.get("batchwright:name", name) for name, one in box.environments.items()}
        require(
            sorted(logical.values()) == sorted(choices["environments"]), f"the environments are {logical}"
        )
        for section, found in (
            ("launchTemplates", box.templates),
            ("jobQueues", box.queues),
            ("stateMachines", box.machines),
        ):
            require(found.keys() == file.get(section, {}).keys(), f"{section} are {list(found)}")
        for name, queue in box.queues.items():
            listed = [logical[member] for member in queue.environment_names]
            require(
                listed == choices["queues"][name]["environments"] and queue.state == "ENABLED",
                f"{name} lists {listed}",
            )
        for environment in box.environments.values():
            require(environment.usable, f"{environment.name} takes no jobs")
            if environment.template_id:
                require(
                    environment.template_version == max(box.templates["worker"].versions),
                    "a template is stale",
                )
        keep = choices["retention"]["keep"]
        require(
            all(len(template.versions) <= keep for template in box.templates.values()), "old versions remain"
        )
        for name, disturbances in self.people.disturbances.items():
            ours = [
                revision
                for revision in box.revisions.values()
                if revision.name == name and STACK in revision.tags
            ]
            active = [revision for revision in ours if revision.status == "ACTIVE"]
            require(
                len(active) <= (keep if name in choices["definitions"] else 0),
                f"old revisions of {name} remain",
            )
            most = self._undisturbed[name] + disturbances + self.watcher.duplicates
            require(len(ours) <= most, f"{name} has had {len(ours)} revisions, and {most} were called for")
            if name in choices["definitions"]:
                image = active[-1].body["containerProperties"]["image"]
                require(image == f"image:v{choices['definitions'][name]}", f"{name} runs {image}")
                for machine, chosen in choices["machines"].items():
                    if chosen["definition"] == name and chosen["form"] not in ("bare", "computed"):
                        require(
                            f'{active[-1].arn}"' in box.machines[machine].current.definition,
                            f"{machine} is stale",
                        )


def failure_of(seed, **options):
    """The episode's counts, and what went wrong or None."""
    episode = Episode(seed, **options)
    try:
        return episode.run(), None
    except (Broken, Exception) as error:
        return episode.counts, f"{type(error).__name__}: {error}"
