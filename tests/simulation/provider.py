"""What Terraform or Pulumi does with the providers' interface: one resource at a time, from its own state."""

from dataclasses import replace
from datetime import timedelta

from batchwright import BatchwrightError, Deployment, Event, Plan, Result
from batchwright.aws.client import Aws
from batchwright.model.values import Kind, resolve
from batchwright.plugins.single import ResourceSpec, SingleResources
from batchwright.stackfile.load import load_stack

PROVIDER_STACK = "provider:sim"


class Tool:
    """Has the methods of a Deployment that an episode uses. `state` outlives it, as a state file does."""

    def __init__(self, file, state, **connection):
        self._stack = load_stack(file, {}, connect=None)
        self._state = state
        self._connection = connection
        aws = Aws(region="us-east-1", session=connection["session"], clock=connection["clock"], workers=1)
        self._resources = SingleResources(aws, PROVIDER_STACK, self._stack.retention)

    def apply(self, wait=timedelta()):
        """Stops at the first error, as the tools do. Removals come last, dependants first."""
        attributes = {}
        for address, resource in self._stack.resources.items():
            is_new = address not in self._state
            self._state[address] = spec = self._spec(resource, attributes)
            try:
                outcome = self._resources.put(spec, exists=False, timeout=wait)
            except BatchwrightError:
                if is_new:  # a creation that was refused leaves nothing in a state
                    del self._state[address]
                raise
            self._tell(address, outcome)
            if outcome.errors or outcome.state is None:
                return _result(outcome.errors or outcome.warnings)
            attributes[address] = {**outcome.state.attributes}
        gone = [address for address in self._state if address not in self._stack.resources]
        for address in sorted(gone, key=lambda address: -list(Kind).index(address.kind)):
            if errors := self._resources.delete(self._state[address], timeout=wait).errors:
                return _result(errors)
            del self._state[address]
        return _result(())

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
        return ResourceSpec(resource.address.kind, resource.name, request, resource.tags, canary=canary)


def _result(failures):
    return Result(Plan(PROVIDER_STACK, "", "", (), (), (), ""), failures=tuple(failures))
