"""What must hold after every call. Judged from the sandbox's own records, never by the engine's code."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from fnmatch import fnmatchcase

from tests.simulation.account import CANARY, HEIR, REMOVED, RETIRE, STACK, THEIRS
from tests.simulation.triggers import GUEST, OUR_GROUP, is_spent
from tests.simulation.workers import orders_of

_TARGET_FIELDS = (
    "resourceArn",
    "jobDefinition",
    "computeEnvironment",
    "jobQueue",
    "stateMachineArn",
    "LaunchTemplateId",
    "consumableResource",
)
_OF_TRIGGERS = ("events", "scheduler")
_WRITES_TO_A_TEMPLATE = ("CreateTags", "CreateLaunchTemplateVersion")
_TAGGING = ("TagResource", "CreateTags")
_REDRIVABLE_FOR = 14 * 86400
WEEK = 7 * 86400


class Invariant(StrEnum):
    JOBS_SURVIVE = "no job is killed"
    CALLERS_SURVIVE = "no execution or trigger fails"
    REVISION_HELD = "a revision stays while it is needed"
    USE_HOLDS = "whatever was used in the last week still works"
    HEAD_JOBS_CAN_SUBMIT = "a head job can submit what it was told to"
    VERSION_HELD = "a published version stays while it is needed"
    TEMPLATE_VERSION_HELD = "a template version stays while it is used"
    QUEUE_SERVES = "a queue keeps a usable environment"
    CAPACITY_WORKS = "a queue that could run a job still can"
    FAILED_PROOF_CHANGES_NOTHING = "a failed proof has changed nothing that a caller can see"
    FIRES_ONCE = "work starts exactly when an applied file said that it should"
    CONSUMABLE_HELD = "a consumable resource stays while it is needed"
    OWNERSHIP = "only what is ours is written"
    NO_DUPLICATE = "no revision repeats the one before it"
    NO_DEAD_PIN = "no revision is born with a dead pin"
    MAKE_BEFORE_BREAK = "nothing is removed before the plan's creations are ready"
    GRACE = "a removed queue or machine works for the grace period"
    SWEEP = "a sweep only marks and retires old revisions of other tools' names that match"
    LOCK = "no write without the lock"
    CONVERGES = "a run without faults converges"
    TIDY = "nothing is left over"


class Broken(BaseException):
    """Not an Exception, so that nothing between the call and the simulation can swallow it."""

    def __init__(self, invariant, detail):
        super().__init__(f"[{invariant}] {detail}")
        self.invariant = invariant


def _time_of(mark):
    return datetime.fromisoformat(mark.split()[0])


def is_among(broken_by_hand, text):
    return any(re.search(re.escape(thing) + r"(?!\d)", text) for thing in broken_by_hand)


@dataclass(eq=False)
class Operation:
    """One run of the engine."""

    name: str
    grace: timedelta
    needs_lock: bool = False
    creations: list = field(default_factory=list)  # (section, name) of what its file has and AWS lacked
    adopts: bool = False
    has_crashed: bool = False
    first_call: int = 0
    lacks_room: bool = False  # AWS has refused it a creation under the quota
    waits_for_use: bool = False  # it is no destroy, and has a grace period
    group: str = OUR_GROUP  # of its stack's schedules
    has_started_a_schedule: bool = False  # it has created or updated one, so a handover may be under way
    patterns: list = field(default_factory=list)  # of a sweep


class Watcher:
    def __init__(self, sandbox, stack, broken_by_hand, lock):
        self.sandbox = sandbox
        self.may_move_their_queue = False
        self.may_duplicate = False
        self.is_racing = False
        self.duplicates = 0
        self.adoptable = None  # GROUP/NAME of a schedule that the file describes
        self.given_up = set()  # the ARNs of what runs have removed that were told not to wait for use
        self._stack = stack
        self._broken_by_hand = broken_by_hand
        self._lock = lock
        self._judged = 0
        self._served = {}
        self._removed_at = {}
        self._destroyed_at = 0.0

    def lacking(self, file):
        """What the file has, and AWS does not have ready for use."""
        box = self.sandbox
        ready = {
            "computeEnvironments": {
                one.tags.get("batchwright:name", one.name)
                for one in box.environments.values()
                if one.status in ("VALID", "UPDATING")
            },
            "jobQueues": {
                name for name, queue in box.queues.items() if queue.status in ("VALID", "UPDATING")
            },
            "jobDefinitions": {one.name for one in box.state().revisions if one.status == "ACTIVE"},
            "stateMachines": {name for name, machine in box.machines.items() if machine.status == "ACTIVE"},
        }
        return [
            (section, name)
            for section in ready
            for name in file.get(section, ())
            if name not in ready[section]
        ]

    def before_write(self, call, operation):
        if call.service == "s3":
            return
        if operation.needs_lock and not self._lock.is_held_by(operation, self.sandbox.clock.now()):
            raise Broken(Invariant.LOCK, call.operation)
        if call.service in _OF_TRIGGERS:
            if not self._is_its_own_trigger(call, operation):
                raise Broken(Invariant.OWNERSHIP, f"{call.operation} {call.params}")
            return
        target = self._target(call)
        if operation.name == "sweep":
            self._check_sweep(call, target, operation)
        elif operation.name == "release":
            if (
                target and target.tags.get(STACK) not in (self._stack, HEIR)
            ) or call.operation not in _TAGGING:
                raise Broken(Invariant.OWNERSHIP, f"{call.operation} on {target.arn}")
        elif (
            target is not None
            and target.tags.get(STACK, self._stack if operation.adopts and target.name != THEIRS else None)
            != self._stack
        ):
            # A release that was cut short leaves the heir's queues on the stack's environments.
            is_foreign = target.name == THEIRS or target.tags.get(STACK) == HEIR
            is_a_move = is_foreign and set(call.params) == {"jobQueue", "computeEnvironmentOrder"}
            if not (is_a_move and self.may_move_their_queue):
                raise Broken(Invariant.OWNERSHIP, f"{call.operation} on {target.arn}")
        if target is not None and CANARY not in target.tags:
            self._check_use(call, target, operation)
        if call.operation == "DeleteStateMachineVersion":
            self._check_version_unheld(call.params["stateMachineVersionArn"])
        self._served = {
            queue.name: self._serves(queue)
            for queue in self.sandbox.queues.values()
            if CANARY not in queue.tags
        }

    def after_call(self, call, operation):
        if operation.name == "destroy":
            self._destroyed_at = self.sandbox.clock.now().timestamp()
        self.check_casualties()
        if not (call.is_write and call.performed) or call.service in ("s3", *_OF_TRIGGERS):
            return
        if call.operation == "DeleteConsumableResource":
            name = call.params["consumableResource"].rpartition("/")[2]
            if any(
                f"'{name}'" in str(one.body)
                for one in self.sandbox.revisions.values()
                if one.status == "ACTIVE"
            ):
                raise Broken(Invariant.CONSUMABLE_HELD, name)
        target = self._target(call)
        if CANARY in (target.tags if target else call.params.get("tags", ())):
            return  # a temporary queue, or the probe
        closes_a_queue = call.operation == "UpdateJobQueue" and call.params.get("state") == "DISABLED"
        if call.operation == "TagResource" and REMOVED in json.dumps(call.params["tags"]):
            self._removed_at[target] = self.sandbox.clock.now()
            self._check_the_mark_is_not_backdated(call)
            self._check_creations_are_ready(call, operation)
        elif target and (closes_a_queue or call.operation == "DeleteStateMachine"):
            self._check_creations_are_ready(call, operation)
            self._check_grace(target, operation)
        if closes_a_queue:
            self._check_head_jobs(1, {target.name, target.arn})
        elif call.operation == "DeregisterJobDefinition":
            self._check_unheld(target)
        elif call.operation == "RegisterJobDefinition":
            self._check_not_duplicate(call.params["jobDefinitionName"])
            self._check_pins_are_alive(call.params)
        elif call.operation == "DeleteLaunchTemplateVersions":
            for environment in self.sandbox.environments.values():
                in_use = environment.template_id == call.params["LaunchTemplateId"]
                if in_use and str(environment.template_version) in call.params["Versions"]:
                    raise Broken(Invariant.TEMPLATE_VERSION_HELD, environment.name)
        for queue in self.sandbox.queues.values():
            may_wait = len(queue.order) == 3 or self.is_racing or (closes_a_queue and queue is target)
            if self._served.get(queue.name) and not self._serves(queue) and not may_wait:
                raise Broken(Invariant.QUEUE_SERVES, f"{call.operation} left {queue.name} without one")

    def _check_use(self, call, target, operation):
        """Whoever did the work. The jobs of a deleted queue do not count: AWS lists them nowhere."""
        box, now = self.sandbox, self.sandbox.clock.now().timestamp()
        if call.operation == "DeregisterJobDefinition":
            work = [job for queue in box.queues.values() for job in queue.jobs if job.revision is target]
        elif call.operation == "UpdateJobQueue" and call.params.get("state") == "DISABLED":
            work = target.jobs
        elif call.operation in ("DeleteStateMachine", "DeleteStateMachineVersion"):
            version = call.params.get("stateMachineVersionArn")
            # CloudWatch is slow to count an Express execution, and nothing else shows one.
            counted_until = now - box.switches.metric_lag_seconds if target.type == "EXPRESS" else now
            listed = [one for one in target.executions if one.started_at <= counted_until]
            work = [one for one in listed if not version or version in one.started_through.values()]
        else:
            return

        def holds_for(one):
            can_be_redriven = call.operation == "DeleteStateMachine" and one.status != "SUCCEEDED"
            if ":express:" in one.arn:  # only its start is counted
                return WEEK - (one.stopped_at or now) + one.started_at
            return _REDRIVABLE_FOR if can_be_redriven else WEEK

        if not operation.waits_for_use:
            self.given_up.add(target.arn)
        elif recent := [one.arn for one in work if now - (one.stopped_at or now) < holds_for(one)]:
            raise Broken(Invariant.USE_HOLDS, f"{call.operation} on {target.arn}, after {recent[-1]}")

    def _check_sweep(self, call, target, operation):
        if call.operation not in ("TagResource", "UntagResource", "DeregisterJobDefinition"):
            raise Broken(Invariant.SWEEP, call.operation)
        active = [
            r for r in self.sandbox.revisions.values() if r.name == target.name and r.status == "ACTIVE"
        ]
        is_newest = not any(other.number > target.number for other in active)
        is_matched = any(fnmatchcase(target.name, pattern) for pattern in operation.patterns)
        keys = set(call.params.get("tags", call.params.get("tagKeys", [RETIRE])))
        if not is_matched or any(STACK in one.tags for one in active) or keys != {RETIRE}:
            raise Broken(Invariant.SWEEP, f"{call.operation} {call.params}")
        if is_newest and call.operation != "UntagResource":
            raise Broken(Invariant.SWEEP, f"{call.operation} on the newest, {target.arn}")
        if call.operation == "DeregisterJobDefinition":
            since = target.tags.get(RETIRE)
            if since is None or self.sandbox.clock.now() - _time_of(since) < operation.grace:
                raise Broken(Invariant.GRACE, f"{target.arn} was marked at {since}")

    def _is_its_own_trigger(self, call, operation):
        params = call.params
        if call.service == "events":
            name = params.get("Name") or params.get("Rule") or params["ResourceARN"].rpartition("/")[2]
            return operation.group == OUR_GROUP and re.fullmatch(r"rule\d+", name)
        if "GroupName" not in params:
            return (params.get("Name") or params["ResourceArn"].rpartition("/")[2]) == operation.group
        is_adopted = operation.adopts and f"{params['GroupName']}/{params['Name']}" == self.adoptable
        return is_adopted or (params["GroupName"] == operation.group and params["Name"] != GUEST)

    def check_casualties(self):
        casualties = self.sandbox.casualties
        for casualty in casualties[self._judged :]:
            if casualty.kind == "job" and CANARY in self.sandbox.jobs[casualty.subject].tags:
                continue  # the engine's own, which it ends in any case
            if casualty.kind == "trigger" and casualty.subject not in self.sandbox.triggers:
                continue  # a firing that was on its way when its schedule was removed, which may be dropped
            if not self._is_broken_by_hand(casualty.detail) and not self._was_destroyed_unseen(casualty):
                broken = Invariant.JOBS_SURVIVE if casualty.kind == "job" else Invariant.CALLERS_SURVIVE
                raise Broken(broken, casualty)
        self._judged = len(casualties)

    def _is_broken_by_hand(self, text):
        return is_among(self._broken_by_hand, text)

    def _was_destroyed_unseen(self, casualty):
        """`destroy` does not wait for Express executions, which it cannot list."""
        execution = self.sandbox.executions.get(casualty.subject)
        return ":express:" in casualty.subject and execution.started_at <= self._destroyed_at

    def _serves(self, queue):
        environments = self.sandbox.environments
        return queue.state == "ENABLED" and any(environments[name].usable for name in queue.environment_names)

    def _target(self, call):
        if call.operation.startswith(("Create", "Register")) and call.operation not in _WRITES_TO_A_TEMPLATE:
            return None
        if call.operation == "TerminateJob":
            return self.sandbox.jobs[call.params["jobId"]].queue
        given = next((call.params[field] for field in _TARGET_FIELDS if field in call.params), None)
        given = given or call.params.get("stateMachineVersionArn", "").rpartition(":")[0]
        given = given or call.params["Resources"][0]
        box = self.sandbox
        things = [*box.revisions.values(), *box.environments.values(), *box.queues.values()]
        things += [*box.machines.values(), *box.templates.values(), *box.state().consumables.values()]
        return next((thing for thing in things if given in (thing.arn, getattr(thing, "id", None))), None)

    def _check_creations_are_ready(self, call, operation):
        file = {}
        for section, name in operation.creations:
            file.setdefault(section, []).append(name)
        if (lacking := self.lacking(file)) and not (self.is_racing or operation.lacks_room):
            raise Broken(Invariant.MAKE_BEFORE_BREAK, f"{call.operation} {call.params} without {lacking}")

    def _check_the_mark_is_not_backdated(self, call):
        """The grace period counts from the time in it."""
        given = call.params["tags"]
        time = (
            given[REMOVED]
            if isinstance(given, dict)
            else next(t["value"] for t in given if t["key"] == REMOVED)
        )
        if (call.time - _time_of(time)).total_seconds() > 1:
            raise Broken(Invariant.GRACE, f"a mark written at {call.time} says {time}")

    def _check_grace(self, target, operation):
        since = self._removed_at.get(target)
        if since is None or self.sandbox.clock.now() - since < operation.grace:
            raise Broken(Invariant.GRACE, f"{target.name} was removed at {since}")

    def _trigger_texts(self):
        box = self.sandbox
        can_fire = [one for one in box.triggers.values() if not is_spent(box, one)]
        return {
            **{one.arn: json.dumps([one.body, one.targets], default=str) for one in can_fire},
            **{one.arn: json.dumps(one.versions) for one in box.state().functions.values()},
            **{one.arn: json.dumps(one.tags) for one in box.queues.values() if one.status != "DELETING"},
        }

    def _check_unheld(self, revision):
        box, label = self.sandbox, f"{revision.name}:{revision.number}"
        redrivable_since = box.clock.now().timestamp() - _REDRIVABLE_FOR
        texts = self._trigger_texts()
        active = [one for one in box.state().revisions if one.status == "ACTIVE"]
        texts |= {one.arn: json.dumps(one.body) for one in active}
        for machine in box.machines.values():
            if machine.status == "ACTIVE":
                texts[machine.arn] = machine.current.definition
                texts |= {version.arn: version.revision.definition for version in machine.versions.values()}
                for execution in machine.executions if machine.type == "STANDARD" else ():
                    can_go_on = (
                        execution.status != "SUCCEEDED" and (execution.stopped_at or 1e18) > redrivable_since
                    )
                    texts |= {execution.arn: execution.revision.definition} if can_go_on else {}
        holders = [arn for arn, text in texts.items() if re.search(rf"[\"/]{label}\\?\"", text)]
        holders += [job.id for job in box.jobs.values() if job.revision is revision and not job.finished]
        if holders:
            raise Broken(Invariant.REVISION_HELD, f"{label} was deregistered under {holders}")
        frees_the_name = not any(one.name == revision.name for one in active)
        self._check_head_jobs(0, {label, revision.arn, *([revision.name] if frees_the_name else [])})

    def _check_head_jobs(self, which, spellings):
        """`which` is 0 for the definition that they submit, and 1 for the queue."""
        for job in self.sandbox.jobs.values():
            if not job.finished and (orders := orders_of(job)) and orders[which] in spellings:
                raise Broken(Invariant.HEAD_JOBS_CAN_SUBMIT, f"{job.id} needs {orders[which]}")

    def _check_version_unheld(self, arn):
        holders = [name for name, text in self._trigger_texts().items() if f'"{arn}"' in text]
        for machine in self.sandbox.machines.values():
            holders += [name for name, alias in machine.aliases.items() if f"'{arn}'" in str(alias)]
            running = (one for one in machine.executions if one.status == "RUNNING")
            listed = running if machine.type == "STANDARD" else ()
            holders += [one.arn for one in listed if arn in one.started_through.values()]
            if any(one.arn == arn and one.description is None for one in machine.versions.values()):
                raise Broken(Invariant.OWNERSHIP, f"{arn} was published by someone else")
        if holders:
            raise Broken(Invariant.VERSION_HELD, f"{arn} was deleted under {holders}")

    def _check_not_duplicate(self, name):
        active = [r for r in self.sandbox.revisions.values() if r.name == name and r.status == "ACTIVE"]
        if len(active) > 1 and active[-2].body == active[-1].body and STACK in active[-2].tags:
            if not self.may_duplicate:
                raise Broken(Invariant.NO_DUPLICATE, f"{name}:{active[-1].number}")
            self.duplicates += 1

    def _check_pins_are_alive(self, request):
        text, box = json.dumps(request), self.sandbox
        dead = [
            label
            for label in re.findall(r"job-definition/(\w+:\d+)", text)
            if box.revisions[label].status != "ACTIVE"
        ]
        dead += [
            f"job-queue/{name}" for name in re.findall(r"job-queue/(\w+)", text) if name not in box.queues
        ]
        namesakes = [one for one in box.revisions.values() if one.name == request["jobDefinitionName"]]
        # A rollback also repoints dependants, from the newest revision or from the newest that is ours.
        ours = [one for one in namesakes[:-1] if STACK in one.tags]
        inherited = str([one.body for one in (*namesakes[-2:-1], *ours[-1:])])
        if [pin for pin in dead if not (f"{pin}'" in inherited and self._is_broken_by_hand(pin))]:
            raise Broken(Invariant.NO_DEAD_PIN, f"{request['jobDefinitionName']} names {dead}")
