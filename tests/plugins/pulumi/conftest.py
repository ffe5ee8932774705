import uuid

import pytest

from batchwright.sandbox import Sandbox, serve
from tests.plugins.pulumi.driver import Plugin, Stack
from tests.skipping import SkippingClock


class Account:
    """The sandbox as a person with the console sees it."""

    def __init__(self, sandbox, environment):
        self.sandbox, self.environment = sandbox, environment
        self.batch = sandbox.client("batch")

    def writes_of(self, action):
        before = len(self.sandbox.writes())
        action()
        return [call.operation for call in self.sandbox.writes()[before:]]

    def revisions(self, name="align", region=None):
        batch = self.sandbox.client("batch", region=region)
        found = batch.describe_job_definitions(jobDefinitionName=name, status="ACTIVE")["jobDefinitions"]
        return {item["revision"]: item for item in sorted(found, key=lambda item: item["revision"])}

    def environments(self):
        found = self.batch.describe_compute_environments()["computeEnvironments"]
        return {item["computeEnvironmentName"]: item for item in found}

    def queues(self):
        return {item["jobQueueName"]: item for item in self.batch.describe_job_queues()["jobQueues"]}


@pytest.fixture(scope="session")
def served_account(tmp_path_factory):
    sandbox = Sandbox(SkippingClock(tmp_path_factory.mktemp("pulumi") / "clock"))
    with serve(sandbox) as served:
        yield Account(sandbox, served.environment)


@pytest.fixture
def aws(served_account):
    served_account.sandbox.reset()
    return served_account


@pytest.fixture(scope="session")
def plugin(served_account):
    """One process for most tests: each Configure starts it afresh."""
    with Plugin(served_account.environment, served_account.sandbox.clock) as running:
        yield running


@pytest.fixture
def stack(aws, plugin):
    return Stack(plugin, uuid.uuid4().hex)
