"""The invariants of new capacity: queues keep what works, and a failed proof changes nothing."""

import json
from dataclasses import dataclass, field

from tests.simulation import stacks
from tests.simulation.account import CANARY, REMOVED, STACK, UNPROVED
from tests.simulation.invariants import Broken, Invariant

_READS_LAG_FOR = 5
# A job may land between the engine's last look and its write. The engine then enables the environment again.
_UNSEEN_FOR = 30
_ALWAYS_SEEN = (
    *("ModifyLaunchTemplate", "CreateStateMachine", "UpdateStateMachine", "PublishStateMachineVersion"),
    *("CreateSchedule", "UpdateSchedule", "DeleteSchedule", "PutRule", "PutTargets", "RemoveTargets"),
    *("CreateConsumableResource", "UpdateConsumableResource"),
)


@dataclass
class _Run:
    serving: set  # the stack's environments that queues have listed for long enough for the run to see
    is_doomed: bool  # its file gives some environment a dead image that it does not have yet
    created: set = field(default_factory=set)
    seen: list = field(default_factory=list)  # its writes that a caller can see


class ProofWatcher:
    def __init__(self, sandbox, stack, proof):
        self._box, self._stack, self._proof = sandbox, stack, proof
        self._runs = {}
        self._firsts = set()  # the environments that a stack without capacity has made, which get no probe
        self._listed_since = {}

    def begin(self, operation, file, is_whole):
        now = self._now()
        self._note_listings()
        serving = {one for one, since in self._listed_since.items() if now - since >= _READS_LAG_FOR}
        is_proved = bool(serving) or self._proof == stacks.CANARY
        self._runs[operation] = _Run(serving, is_whole and is_proved and self._is_doomed(file))

    def after_write(self, call, operation, is_racing):
        run, box = self._runs[operation], self._box
        self._note_listings()
        if call.operation == "CreateComputeEnvironment":
            made = box.environments[call.params["computeEnvironmentName"]]
            run.created.add(made.arn)
            if self._proof == stacks.PROBE and not run.serving & self._listed_since.keys():
                self._firsts.add(made)
        for queue in (queue for queue in box.queues.values() if CANARY not in queue.tags):
            members = [box.environments[name] for name in queue.environment_names]
            if dead := [one.name for one in members if one.is_dead and one not in self._firsts]:
                raise Broken(Invariant.CAPACITY_WORKS, f"{queue.name} lists {dead}")
            if call.operation == "UpdateComputeEnvironment" and not is_racing:
                self._check_the_largest_stays(call, queue, members)
        if _can_be_seen(call, run.created):
            run.seen.append(f"{call.operation} {call.params}")
            if run.is_doomed and run.serving & self._listed_since.keys() and not is_racing:
                raise Broken(Invariant.FAILED_PROOF_CHANGES_NOTHING, run.seen[0])

    def end(self, operation, result):
        """Whatever the cause, a run that says that it has changed nothing must be right."""
        if result.held_back is not None and (seen := self._runs[operation].seen):
            raise Broken(Invariant.FAILED_PROOF_CHANGES_NOTHING, seen[0])

    def _check_the_largest_stays(self, call, queue, members):
        """A full queue runs without an environment for as long as that drains."""
        closed = [one for one in members if one.arn == call.params["computeEnvironment"]]
        if not closed or call.params.get("state") != "DISABLED" or len(members) < 3 or REMOVED in queue.tags:
            return
        (one,), since = closed, self._now() - _UNSEEN_FOR
        is_busy = any((job.started_at or since) < since for job in one.jobs.values())
        name = one.tags.get("batchwright:name", one.name)
        takers = [
            other
            for other in members
            if other.usable
            and (_is_small(one) or not _is_small(other) or other.tags.get("batchwright:name") == name)
        ]
        if is_busy and not one.fault and not takers and not self._is_taken_off(queue, one):
            raise Broken(
                Invariant.CAPACITY_WORKS, f"{queue.name} has nothing like {one.name} while it drains"
            )

    def _is_taken_off(self, queue, environment):
        """Then the file has asked for smaller capacity, and the queue has all of that."""
        staying = (one for one in self._box.environments.values() if REMOVED not in one.tags)
        has_all = {one.name for one in staying} <= set(queue.environment_names)
        return (has_all or queue.environment_names[-1] == environment.name) and (
            REMOVED in environment.tags or queue.name in environment.tags.get("batchwright:departing", "")
        )

    def _is_doomed(self, file):
        template = file.get("launchTemplates", {}).get("worker", {}).get("launchTemplateData", {})
        for name, entry in file.get("computeEnvironments", {}).items():
            resources = entry["computeResources"]
            image = resources["imageId"] or ("launchTemplate" in resources and template["imageId"]) or ""
            members = (
                one
                for one in self._box.environments.values()
                if one.tags.get("batchwright:name", one.name) == name and UNPROVED not in one.tags
            )
            if "dead" in image and not any(one.is_dead for one in members):
                return True
        return False

    def _note_listings(self):
        box, now = self._box, self._now()
        queues = (queue for queue in box.queues.values() if CANARY not in queue.tags)
        listed = (box.environments[name] for queue in queues for name in queue.environment_names)
        ours = (one for one in listed if one.tags.get(STACK) == self._stack)
        self._listed_since = {one: self._listed_since.get(one, now) for one in ours}

    def _now(self):
        return self._box.clock.now().timestamp()


def _is_small(environment):
    return environment.resources["instanceTypes"] == [stacks.SMALL]


def _can_be_seen(call, created):
    """What carries on with an earlier deploy's drains and removals does not count."""
    params = call.params
    if call.operation in ("RegisterJobDefinition", "CreateJobQueue"):
        return CANARY not in params["tags"] and params.get("jobDefinitionName") != stacks.SMOKE
    if call.operation == "UpdateJobQueue":
        listed = {entry["computeEnvironment"] for entry in params.get("computeEnvironmentOrder", ())}
        return "priority" in params or bool(listed & created)
    if call.operation == "UpdateComputeEnvironment":
        return "computeResources" in params or "serviceRole" in params
    if call.operation in ("TagResource", "CreateTags"):
        return REMOVED in json.dumps(params)
    return call.operation in _ALWAYS_SEEN
