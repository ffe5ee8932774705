"""Stands in for Terraform: it plans in one provider, and applies in another by walking a graph.

The steps run side by side, in an order that a seed decides. The edges, and what each call is told, follow
Terraform's own; `test_refactors.py` confirms the outcomes with a real binary.
"""

import itertools
import os
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from random import Random
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from batchwright.aws.client import Aws
from batchwright.model.values import UNKNOWN, leaves, map_leaves
from batchwright.plugins import connections
from batchwright.plugins.terraform.values import decode
from tests.plugins.terraform.driver import Managed, Provider, Refusal
from tests.simulation.connection import DirectSession
from tests.simulation.turns import Turns

ROLE = "role"  # another provider's resource, which has create_before_destroy
_PROCESS_IDS = itertools.count(10**7)
_PUT, _DESTROY = "put", "destroy"


@dataclass(frozen=True)
class ArnOf:
    address: str


class Block(NamedTuple):
    """Its address in the configuration is `TYPE.LABEL`. `arguments` may be a function of `roles`' ARNs."""

    arguments: object
    roles: tuple = ()

    @property
    def depends_on(self):
        given = leaves(self.arguments) if isinstance(self.arguments, dict) else ()
        return (*self.roles, *(leaf.address for leaf in given if isinstance(leaf, ArnOf)))


@dataclass
class Entry:
    values: dict
    private: bytes = b""
    depends_on: tuple = ()
    is_tainted: bool = False


@dataclass
class Plan:
    blocks: dict
    state: dict
    puts: list = field(default_factory=list)
    destroys: dict = field(default_factory=dict)  # each with its planned private

    @property
    def is_empty(self):
        return not self.puts and not self.destroys


class Killed(BaseException):
    pass


class Configuration:
    """One working directory and its state. A deposed object's address ends in `~`."""

    def __init__(self, sandbox, directory, seed=0, turns=None, **settings):
        self.state, self.warnings, self.settings = {}, [], settings
        self.parallelism, self.create_before_destroy = 10, False
        self.on_role_deleted = lambda arn: None
        self.deleted_roles = []
        self.directory = directory
        directory.mkdir(exist_ok=True)
        self._random = Random(seed)
        self._turns = turns or Turns(sandbox.clock)
        self._clock = SimpleNamespace(now=sandbox.clock.now, sleep=self._turns.sleep)
        self._session = DirectSession(sandbox, None, None)

    def apply(self, blocks, replacing=()):
        """Raises Refusal with all the errors, once every step that could be taken has been."""
        self.apply_plan(self.plan(blocks, replacing))

    def destroy(self, blocks, refreshes=True):
        self.apply_plan(self.plan_destroy(blocks, refreshes))

    def plan_destroy(self, blocks, refreshes=True):
        """Terraform first makes an ordinary plan, to refresh the state."""
        with self._command():
            state = self._plan(blocks, (), self.state).state if refreshes else self.state
            return self._plan({}, (), state, refreshes=False)

    def import_(self, address, identifier):
        with self._process() as provider:
            found = _resource(provider, address).import_(identifier)
        self.state[address] = Entry(found.state, found.private)

    def plan(self, blocks, replacing=(), refreshes=True):
        with self._command():
            return self._plan(blocks, replacing, self.state, refreshes)

    def _command(self):
        """Its providers know it by its process id."""
        return mock.patch.object(os, "getppid", return_value=next(_PROCESS_IDS))

    def _plan(self, blocks, replacing, state, refreshes=True):
        plan = Plan(blocks, {address: replace(entry) for address, entry in state.items()})
        planned = {}
        todo = [*blocks, *(address for address in plan.state if address not in blocks)]
        with self._process() as provider:
            while todo:
                ready = [a for a in todo if a not in blocks or planned.keys() >= set(blocks[a].depends_on)]
                todo.remove(address := self._random.choice(ready))
                is_forced = address in replacing
                planned[address] = self._plan_one(provider, plan, address, planned, is_forced, refreshes)
        return plan

    def _plan_one(self, provider, plan, address, planned, is_forced, refreshes):
        entry, block = plan.state.get(address), plan.blocks.get(address)
        if _type_of(address) == ROLE:
            plan.puts += [address] if block and not entry else []
            plan.destroys |= {} if block else {address: b""}
            return block and block.arguments
        it = _resource(provider, address, entry)
        if entry and (values := it.refresh() if refreshes else entry.values):
            entry.values = values
        elif entry:
            entry = plan.state.pop(address) and None
        if block is None:
            if entry:
                plan.destroys[address] = _planned(it, entry.values, None, entry.private).planned_private
            return None
        config = _resolved(block, planned)
        kept = entry if entry and not entry.is_tainted else Entry(None)
        reply = _planned(it, kept.values, config, kept.private)
        if kept.values and (is_forced or reply.requires_replace):
            reply, kept = _planned(it, None, config, reply.planned_private), Entry(None)
        if entry and not kept.values:
            plan.destroys[address] = reply.planned_private
        values = decode(it.table, reply.planned_state)
        if values != kept.values:
            plan.puts.append(address)
        elif entry:
            entry.depends_on = block.depends_on
        return values

    def apply_plan(self, plan):
        self.state = plan.state
        errors = []

        def take(step):
            if "killed" in errors:
                return False
            try:
                (self._put if step[0] == _PUT else self._destroy)(provider, plan, step[1])
            except Refusal as refusal:
                errors.append(f"{step[1]}: {refusal}")
            except Killed:
                errors.append("killed")
            else:
                return True
            return False

        with self._process() as provider:
            never_reached = self._turns.walk(self._graph(plan), take, self._random, self.parallelism)
        if errors:
            raise Refusal("\n".join(errors))
        assert not never_reached, "the graph has a cycle"

    def _graph(self, plan):
        """Each step, with the steps that must have succeeded before it."""
        steps = [*((_PUT, a) for a in plan.puts), *((_DESTROY, a) for a in plan.destroys)]
        edges = defaultdict(set)
        for address in plan.puts:
            edges[_PUT, address] |= {(_PUT, other) for other in plan.blocks[address].depends_on}
        for address in plan.destroys:
            own = address.rstrip("~")
            users = [a for a, entry in plan.state.items() if own in entry.depends_on]
            edges[_DESTROY, address] |= {(_DESTROY, user) for user in users}
            puts = {(_PUT, other) for other in (own, *users)}
            if self._is_destroyed_last(address):
                edges[_DESTROY, address] |= puts
            else:
                for put in (*puts, *((_PUT, other) for other in plan.state[address].depends_on)):
                    edges[put].add((_DESTROY, address))
        return {step: edges[step] & set(steps) for step in steps}

    def _is_destroyed_last(self, address):
        return self.create_before_destroy or _type_of(address) == ROLE or address.endswith("~")

    def _put(self, provider, plan, address):
        block = plan.blocks[address]
        if _type_of(address) == ROLE:
            self.state[address] = Entry(block.arguments)
            return
        old = self.state.get(address)
        kept = Entry(None) if old is None or address in plan.destroys else old
        it = _resource(provider, address)
        config = _resolved(block, {other: entry.values for other, entry in self.state.items()})
        reply = _planned(it, kept.values, config, kept.private)
        planned = decode(it.table, reply.planned_state)
        if planned == kept.values:
            kept.depends_on = block.depends_on
            return
        values, private, refusal = _applied(it, kept.values, planned, reply.planned_private)
        if values and old and old is not kept:
            deposed = next(a for n in range(1, 99) if (a := address + "~" * n) not in self.state)
            self.state[deposed], plan.destroys[address] = old, deposed
        if values:
            depends_on = kept.depends_on if refusal and kept.values else block.depends_on
            self.state[address] = Entry(values, private, depends_on, bool(refusal and not kept.values))
        if refusal:
            raise refusal

    def _destroy(self, provider, plan, address):
        private = plan.destroys[address]
        address = private if isinstance(private, str) else address  # it has been deposed
        entry = self.state[address]
        if _type_of(address) == ROLE:
            self.deleted_roles.append(entry.values["arn"])
            self.on_role_deleted(entry.values["arn"])
        else:
            it = _resource(provider, address)
            if address.endswith("~"):
                private = _planned(it, entry.values, None, entry.private).planned_private
            _, entry.private, refusal = _applied(it, entry.values, None, private)
            if refusal:
                raise refusal
        del self.state[address]

    @contextmanager
    def _process(self):
        def connect(region=None, stop=None, **_):
            return Aws(region=region or "us-east-1", session=self._session, clock=self._clock, workers=1)

        with (
            self._turns.for_a_provider(),
            mock.patch.object(connections, "Aws", connect),
            mock.patch.object(connections.Connections, "_session", lambda *_: None),
            mock.patch.dict(os.environ, TF_DATA_DIR=str(self.directory)),
        ):
            provider = Provider(**self.settings)
            provider.warnings = self.warnings
            yield provider


def _type_of(address):
    return address.partition(".")[0]


def _resource(provider, address, entry=None):
    it = Managed(provider, f"batchwright_{_type_of(address)}")
    if entry:
        it.state, it.private = entry.values, entry.private
    return it


def _resolved(block, values):
    if callable(block.arguments):
        return block.arguments(*(values[role]["arn"] for role in block.roles))

    def arn(leaf):
        return (values.get(leaf.address) or {"arn": UNKNOWN})["arn"] if isinstance(leaf, ArnOf) else leaf

    return map_leaves(block.arguments, arn)


def _planned(it, prior, config, private):
    return it._call("PlanResourceChange", prior_state=prior, config=config, prior_private=private)


def _applied(it, prior, planned, private):
    try:
        reply = it._call(
            "ApplyResourceChange", prior_state=prior, planned_state=planned, planned_private=private
        )
    except Refusal as refusal:
        return decode(it.table, refusal.response.new_state), refusal.response.private, refusal
    return decode(it.table, reply.new_state), reply.private, None
