"""What Terraform or Pulumi does with the providers' interface: a step for each resource in its state."""

from dataclasses import replace
from datetime import timedelta

from batchwright import BatchwrightError, Deployment, Event, Plan, Result
from batchwright.aws.client import Aws
from batchwright.model.problems import Problem
from batchwright.model.values import Kind, resolve
from batchwright.operations.single.records import ResourceSpec
from batchwright.operations.single.resources import SingleResources
from tests.stackfile.support import load_stack

PROVIDER_STACK = "provider:sim"


class Tool:
    """Has the methods of a Deployment that an episode uses. `state` outlives it, as a state file does."""

    def __init__(self, file, state, turns, random, on_thread, **connection):
        """`on_thread` is called first in each step's thread."""
        self._stack = load_stack(file)
        self._state = state
        self._turns, self._random, self._on_thread = turns, random, on_thread
        self._connection = connection
        aws = Aws(region="us-east-1", session=connection["session"], clock=connection["clock"], workers=1)
        with turns.for_a_provider():
            self._resources = SingleResources(aws, PROVIDER_STACK, self._stack.retention)

    def apply(self, wait=timedelta()):
        """Steps run side by side, and an error holds back only what waits for it.

        Removals come last, dependants first, as in Pulumi or under `create_before_destroy`.
        """
        resources, attributes, failures = self._stack.resources, {}, []
        gone = [address for address in self._state if address not in resources]
        waits_for = {address: resource.depends_on for address, resource in resources.items()}
        for address in gone:
            rank = list(Kind).index
            waits_for[address] = [*resources, *(one for one in gone if rank(one.kind) > rank(address.kind))]

        def take(address):
            self._on_thread()
            try:
                if address in resources:
                    errors = self._put(resources[address], attributes, wait)
                elif not (errors := self._resources.delete(self._state[address], timeout=wait).errors):
                    del self._state[address]
            except BatchwrightError as error:
                errors = error.problems
            failures.extend(errors)
            return not errors

        with self._turns.for_a_provider():
            self._turns.walk(waits_for, take, self._random)
        return _result(failures)

    def _put(self, resource, attributes, wait):
        """Returns the errors."""
        address, exists = resource.address, resource.address in self._state
        self._state[address] = spec = self._spec(resource, attributes)
        try:
            outcome = self._resources.put(spec, exists=exists, timeout=wait)
        except BatchwrightError:
            if not exists:  # a creation that was refused leaves nothing in a state
                del self._state[address]
            raise
        self._tell(address, outcome)
        if outcome.state:
            self._state[address] = replace(spec, arn=outcome.state.attributes["arn"])
        if outcome.errors or outcome.state is None:
            return outcome.errors or outcome.warnings or [Problem(f"{address} is not there yet")]
        attributes[address] = {**outcome.state.attributes}
        return ()

    def prune(self):
        return self._without_a_file()._prune_stack(PROVIDER_STACK, False, timedelta(), None)

    def plan(self):
        attributes, changes = {}, []
        for address, resource in self._stack.resources.items():
            preview = self._resources.preview(self._spec(resource, attributes), exists=True)
            is_housekeeping = preview.action in (None, "finish", "drain")
            changes += [] if is_housekeeping else [f"{preview.action} {address}"]
            attributes[address] = preview.state.attributes if preview.state else {}
        left = self._without_a_file()._prune_stack(PROVIDER_STACK, True, timedelta(), None).plan
        return replace(left, changes=tuple(changes))

    def _tell(self, address, outcome):
        self._connection["on_event"](Event("done", str(address), f"put {[*map(str, outcome.warnings)]}"))

    def _without_a_file(self):
        return Deployment(**self._connection)

    def _spec(self, resource, attributes):
        canary = resource.lifecycle.canary
        canary = canary and replace(canary, job_definition=resolve(canary.job_definition, attributes))
        request = resolve(resource.request, attributes)
        arn = self._state[resource.address].arn if resource.address in self._state else None
        return ResourceSpec(
            resource.address.kind, resource.name, request, resource.tags, canary=canary, arn=arn
        )


def _result(failures):
    return Result(Plan(PROVIDER_STACK, "", "", (), (), (), ""), failures=tuple(failures))
