"""What must hold after every call. Judged from the sandbox's own records, never by the engine's code."""

import json
import re

from tests.simulation.people import REMOVED, STACK, THEIRS

_CREATES = (
    "RegisterJobDefinition",
    "CreateComputeEnvironment",
    "CreateJobQueue",
    "CreateLaunchTemplate",
    "CreateStateMachine",
)
_TARGET_FIELDS = (
    "resourceArn",
    "jobDefinition",
    "computeEnvironment",
    "jobQueue",
    "stateMachineArn",
    "LaunchTemplateId",
)


class Broken(BaseException):
    """Not an Exception, so that nothing between the call and the simulation can swallow it."""


class Watcher:
    def __init__(self, sandbox, people):
        self.sandbox = sandbox
        self.people = people
        self.may_move_their_queue = False
        self.may_duplicate = False
        self.is_racing = False
        self.duplicates = 0
        self._judged = 0
        self._served = {}

    def before_write(self, call):
        target = self._target(call)
        if target is not None and target.tags.get(STACK) != "sim":
            is_a_move = target.name == THEIRS and set(call.params) == {"jobQueue", "computeEnvironmentOrder"}
            if not (is_a_move and self.may_move_their_queue):
                raise Broken(f"{call.operation} on {target.arn}, which is not ours")
        self._served = {queue.name: self._serves(queue) for queue in self.sandbox.queues.values()}

    def after_call(self, call):
        self.check_casualties()
        if not (call.is_write and call.performed):
            return
        if call.operation == "DeregisterJobDefinition":
            self._check_unheld(self._target(call))
        elif call.operation == "RegisterJobDefinition":
            self._check_not_duplicate(call.params["jobDefinitionName"])
        elif call.operation == "DeleteLaunchTemplateVersions":
            for environment in self.sandbox.environments.values():
                in_use = environment.template_id == call.params["LaunchTemplateId"]
                if in_use and str(environment.template_version) in call.params["Versions"]:
                    raise Broken(f"the template version of {environment.name} was deleted")
        for queue in self.sandbox.queues.values():
            may_wait = len(queue.order) == 3 or REMOVED in queue.tags or self.is_racing
            if self._served.get(queue.name) and not self._serves(queue) and not may_wait:
                raise Broken(
                    f"{call.operation} left the queue {queue.name} disabled or without a usable environment"
                )

    def check_casualties(self):
        casualties = self.sandbox.casualties
        for casualty in casualties[self._judged :]:
            if not any(
                re.search(re.escape(thing) + r"(?!\d)", casualty.detail)
                for thing in self.people.broken_by_hand
            ):
                raise Broken(f"lost work: {casualty}")
        self._judged = len(casualties)

    def _serves(self, queue):
        environments = self.sandbox.environments
        return queue.state == "ENABLED" and any(environments[name].usable for name in queue.environment_names)

    def _target(self, call):
        if call.operation in _CREATES:
            return None
        given = next((call.params[field] for field in _TARGET_FIELDS if field in call.params), None)
        given = given or call.params["Resources"][0]
        box = self.sandbox
        things = [*box.revisions.values(), *box.environments.values(), *box.queues.values()]
        things += [*box.machines.values(), *box.templates.values()]
        return next((thing for thing in things if given in (thing.arn, getattr(thing, "id", None))), None)

    def _check_unheld(self, revision):
        box, label = self.sandbox, f"{revision.name}:{revision.number}"
        redrivable_since = box.clock.now().timestamp() - 14 * 86400
        texts = {
            trigger.arn: json.dumps([trigger.body, trigger.targets], default=str)
            for trigger in box.triggers.values()
        }
        for machine in box.machines.values():
            if machine.status == "ACTIVE":
                texts[machine.arn] = machine.current.definition
                texts |= {version.arn: version.revision.definition for version in machine.versions.values()}
                for execution in machine.executions:
                    can_go_on = (
                        execution.status != "SUCCEEDED" and (execution.stopped_at or 1e18) > redrivable_since
                    )
                    texts |= {execution.arn: execution.revision.definition} if can_go_on else {}
        holders = [arn for arn, text in texts.items() if re.search(rf"[\"/]{label}\\?\"", text)]
        holders += [job.id for job in box.jobs.values() if job.revision is revision and not job.finished]
        if holders:
            raise Broken(f"{label} was deregistered under {holders}")

    def _check_not_duplicate(self, name):
        active = [r for r in self.sandbox.revisions.values() if r.name == name and r.status == "ACTIVE"]
        if len(active) > 1 and active[-2].body == active[-1].body and STACK in active[-2].tags:
            if not self.may_duplicate:
                raise Broken(f"{name}:{active[-1].number} repeats the revision before it")
            self.duplicates += 1
