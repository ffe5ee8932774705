"""Stands in for Pulumi's engine: starts the real provider process, and calls it in the engine's order."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grpc
from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import engine_pb2_grpc, provider_pb2_grpc, status_pb2
from pulumi.runtime.proto import provider_pb2 as pb

from tests import world

SCRIPT = Path(sys.executable).with_name("pulumi-resource-batchwright")
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
SIGNATURE = "4dabf18193072939515e22adb298388d"


def secret(value):
    return {SIGNATURE: "1b47061264138c4ac30d75fd1eb44270", "value": value}


def in_the_clear(value):
    """As JSON text, less everything inside a secret wrapper."""
    return json.dumps(json.loads(json.dumps(value), object_hook=lambda d: None if SIGNATURE in d else d))


def struct(value):
    return json_format.ParseDict(value or {}, Struct())


def values(message):
    return json_format.MessageToDict(message)


def container(image="busybox:1", **fields):
    return json.dumps(world.definition(image, container=fields)["containerProperties"])


def definition(image="busybox:1", **fields):
    return {"name": "align", "type": "container", "containerProperties": container(image), **fields}


def environment(name="spot", **resources):
    compute = {"type": "FARGATE", "maxVcpus": 16, "subnets": ["subnet-1"], "securityGroupIds": ["sg-1"]}
    return {"name": name, "type": "MANAGED", "computeResources": {**compute, **resources}}


def queue(arn, **fields):
    order = [{"order": 1, "computeEnvironment": arn}]
    return {"name": "main", "state": "ENABLED", "priority": 1, "computeEnvironmentOrders": order, **fields}


class Plugin(engine_pb2_grpc.EngineServicer):
    """The provider process, and the engine service that it logs to. It has the real clock by default."""

    def __init__(self, environment, clock=None):
        self.logs = []
        self._server = grpc.server(ThreadPoolExecutor(4))
        engine_pb2_grpc.add_EngineServicer_to_server(self, self._server)
        address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        environment = {key: value for key, value in {**os.environ, **environment}.items() if value}
        command = [*(clock.running(SCRIPT) if clock else [SCRIPT]), "--logtostderr", "-v=3", address]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
        port = int(self.process.stdout.readline())
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_metadata_size", 1 << 24)]
        self._channel = grpc.insecure_channel(f"127.0.0.1:{port}", options=options)
        self.stub = provider_pb2_grpc.ResourceProviderStub(self._channel)

    def Log(self, request, context):
        self.logs.append(request)
        return Empty()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._channel.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        self._server.stop(0)


class Failed(Exception):
    pass


@dataclass
class Step:
    op: str
    outputs: dict
    diff: dict = field(default_factory=dict)


class Stack:
    """`state` has each resource's `type`, `id`, `inputs` and `outputs`, as a stack export has."""

    def __init__(self, plugin, name, **config):
        self.plugin, self.stub, self.name, self.state = plugin, plugin.stub, name, {}
        self.configure(**config)

    def configure(self, **config):
        """Each run begins with this."""
        self._config = config
        checked = self.stub.CheckConfig(pb.CheckRequest(news=struct({"version": "0.1.0", **config})))
        _require_valid(checked)
        self.stub.Configure(pb.ConfigureRequest(args=checked.inputs, acceptSecrets=True))

    def urn(self, type_, name):
        return f"urn:pulumi:{self.name}::project::my:own:Component$batchwright:index:{type_}::{name}"

    @property
    def said(self):
        return "\n".join(log.message for log in self.plugin.logs if f":{self.name}::" in log.urn)

    def check(self, type_, inputs, name="it", olds=None, **fields):
        request = pb.CheckRequest(urn=self.urn(type_, name), olds=struct(olds), news=struct(inputs), **fields)
        return _require_valid(self.stub.Check(request))

    def preview(self, type_, inputs, name=None, **options):
        return self.up(type_, inputs, name, preview=True, **options)

    def up(self, type_, inputs, name=None, *, preview=False, replace=False, ignore=(), timeout=0):
        name = name or type_
        old, urn = self.state.get(name), self.urn(type_, name)
        news = self.check(type_, inputs, name, old and old["inputs"])
        diff = old and self._diff(urn, old, news, ignore)
        changes = _kinds(diff) if old else {}
        common = {"urn": urn, "preview": preview, "timeout": timeout}
        if not old or replace or diff.replaces:
            op, call = "replace" if old else "create", self.stub.Create
            request = pb.CreateRequest(properties=struct(news), **common)
        elif diff.changes == diff.DIFF_SOME or old.get("initErrors"):
            op, call = "update", self.stub.Update
            sides = {
                "olds": struct(old["outputs"]),
                "old_inputs": struct(old["inputs"]),
                "news": struct(news),
            }
            request = pb.UpdateRequest(id=old["id"], ignoreChanges=ignore, **sides, **common)
        else:
            if not preview:
                old["inputs"] = news
            return Step("same", old["outputs"])
        try:
            reply = call(request)
        except grpc.RpcError as error:
            self._keep_partial_state(name, type_, error)
            raise Failed(error.details()) from None
        outputs = values(reply.properties)
        if not preview:
            identifier = old["id"] if op == "update" else reply.id
            self.state[name] = {"type": type_, "id": identifier, "inputs": news, "outputs": outputs}
            if op == "replace":
                self.delete(name, old, timeout)
        return Step(op, outputs, changes)

    def refresh(self, name):
        old = self.state[name]
        urn = self.urn(old["type"], name)
        sides = {"inputs": struct(old["inputs"]), "properties": struct(old["outputs"])}
        reply = self.stub.Read(pb.ReadRequest(id=old["id"], urn=urn, **sides))
        if not reply.id:
            del self.state[name]
            return Step("delete", {})
        new = {**old, "id": reply.id, "inputs": values(reply.inputs), "outputs": values(reply.properties)}
        self.state[name] = new
        changes = _kinds(self._diff(urn, new, old["inputs"], ()))
        return Step("update" if changes else "same", new["outputs"], changes)

    def import_(self, type_, identifier):
        reply = self.stub.Read(pb.ReadRequest(id=identifier, urn=self.urn(type_, type_)))
        if not reply.id:
            raise Failed(f"resource '{identifier}' does not exist")
        inputs = values(reply.inputs)
        self.state[type_] = {
            "type": type_,
            "id": reply.id,
            "inputs": inputs,
            "outputs": values(reply.properties),
        }
        return inputs

    def destroy(self, name, timeout=0):
        self.configure(**self._config)
        self.delete(name, self.state[name], timeout)
        del self.state[name]

    def _diff(self, urn, old, news, ignore):
        sides = {"olds": struct(old["outputs"]), "old_inputs": struct(old["inputs"]), "news": struct(news)}
        return self.stub.Diff(pb.DiffRequest(id=old["id"], urn=urn, ignoreChanges=ignore, **sides))

    def delete(self, name, old, timeout=0):
        sides = {"properties": struct(old["outputs"]), "old_inputs": struct(old["inputs"])}
        self.stub.Delete(
            pb.DeleteRequest(id=old["id"], urn=self.urn(old["type"], name), timeout=timeout, **sides)
        )

    def _keep_partial_state(self, name, type_, error):
        if details := dict(error.trailing_metadata()).get("grpc-status-details-bin"):
            partial = pb.ErrorResourceInitFailed()
            assert status_pb2.Status.FromString(details).details[0].Unpack(partial)
            sides = {"inputs": values(partial.inputs), "outputs": values(partial.properties)}
            self.state[name] = {"type": type_, "id": partial.id, "initErrors": list(partial.reasons), **sides}


def _kinds(diff):
    assert (diff.changes == diff.DIFF_SOME) == bool(diff.detailedDiff)
    return {path: pb.PropertyDiff.Kind.Name(item.kind) for path, item in diff.detailedDiff.items()}


def _require_valid(reply):
    if reply.failures:
        raise Failed("\n".join(f"{item.property}: {item.reason}" for item in reply.failures))
    return values(reply.inputs)
