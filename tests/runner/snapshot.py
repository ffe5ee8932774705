"""Plans a stack against a made-up account, with no AWS and no run."""

import json
from datetime import UTC, datetime

from batchwright.kinds.registry import KINDS
from batchwright.lifecycle.context import Context
from batchwright.lifecycle.options import Options
from batchwright.model.live import Live
from batchwright.model.memory import Memory
from batchwright.model.observed import Need, Observed, Scan, UnfinishedJob
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.runner import planner
from batchwright.stackfile.load import load_stack_text
from tests.world import environment, queue

NOW = datetime(2027, 1, 1, tzinfo=UTC)
REPLACED = {"batchwright:replaced": "own-queues"}
DRAINING = {**REPLACED, "batchwright:retire": "2026-12-31T00:00:00Z"}
_SPOT = environment(lifecycle={"canary": False})
STACK = {"stack": "s", "computeEnvironments": {"spot": _SPOT}, "jobQueues": {"main": queue("spot")}}


def arn(kind, name):
    return KINDS[kind].arn("aws", "us-east-1", "123456789012", name)


def member(name="spot", marks=None, **fields):
    """An environment that stands for the part of its name before a dash. The rest is its generation."""
    logical, _, generation = name.partition("-")
    tags = {
        "batchwright:stack": "s",
        "batchwright:name": logical,
        "batchwright:generation": generation or "1",
    }
    data = {**environment(), "computeEnvironmentName": name, "state": "ENABLED", "status": "VALID"}
    data |= {"ecsClusterArn": f"cluster/{name}", **fields}
    return Live(
        Kind.COMPUTE_ENVIRONMENT, name, arn(Kind.COMPUTE_ENVIRONMENT, name), tags | (marks or {}), data
    )


def listing(*names):
    data = {**queue(*names), "jobQueueName": "main", "state": "ENABLED", "status": "VALID"}
    return Live(Kind.JOB_QUEUE, "main", arn(Kind.JOB_QUEUE, "main"), {"batchwright:stack": "s"}, data)


def job_on(name):
    return UnfinishedJob("id", "work", "main", running=True, cluster=name)


class Snapshot:
    def __init__(self, *lives, jobs=(), stack=STACK):
        resources = {kind: {live.name: [live] for live in lives if live.kind is kind} for kind in Kind}
        scans = {need: Scan() for need in Need} | {Need.JOBS: Scan(jobs=jobs)}
        self.observed = Observed("aws", "us-east-1", "123456789012", resources, scans=scans)
        self.stack = load_stack_text(json.dumps(stack))

    def first_pass(self):
        return planner.plan(self.stack, self.observed, Options(), Memory(), NOW)

    def memory(self):
        """Of a run that saw the same a moment ago, so that no second look is due."""
        return Memory(true_since=dict.fromkeys(self.first_pass().agenda.watched, NOW - LAG))

    def second_pass(self):
        return planner.plan(self.stack, self.observed, Options(), self.memory(), NOW)

    def context(self):
        return Context(KINDS, self.stack, self.observed, Options(), self.memory(), NOW)
