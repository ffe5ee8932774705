"""Pulumi's resource provider service: routing, configuration, and failures as gRPC statuses."""

import json
import threading
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf.empty_pb2 import Empty

# Pulumi's status_pb2 is used, because loading google.rpc's as well fails with a duplicate symbol.
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc, status_pb2
from pulumi.runtime.proto import provider_pb2 as pb

from batchwright._version import __version__
from batchwright.foreign.dialects.pulumi_package import AWS_SETTINGS_READ, TOKENS
from batchwright.model.problems import BatchwrightError, Stopped
from batchwright.operations.single.namesakes import PULUMI_STACK
from batchwright.plugins.connections import Connections
from batchwright.plugins.pulumi import configuration, wire
from batchwright.plugins.pulumi.aws_settings import read_project
from batchwright.plugins.pulumi.log import Log, inert
from batchwright.plugins.pulumi.operations import CANCELLED, Operations, PartialFailure, failures
from batchwright.plugins.pulumi.schema import package_schema

_Reply = TypeVar("_Reply")
_Context = grpc.ServicerContext
_KINDS = {token: kind for kind, token in TOKENS.items()}


class PulumiServicer(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, log: Log) -> None:
        self.stop = threading.Event()
        self._log = log
        self._connections: Connections | None = None
        self._default_tags: Any = {}
        self._settings_given: frozenset[str] = frozenset()
        self._project = cache(read_project)

    def GetPluginInfo(self, request: Empty, context: _Context) -> plugin_pb2.PluginInfo:
        return plugin_pb2.PluginInfo(version=__version__)

    def GetSchema(self, request: pb.GetSchemaRequest, context: _Context) -> pb.GetSchemaResponse:
        return pb.GetSchemaResponse(schema=json.dumps(package_schema()))

    def Attach(self, request: plugin_pb2.PluginAttach, context: _Context) -> Empty:
        self._log.attach(request.address)
        return Empty()

    def Cancel(self, request: Empty, context: _Context) -> Empty:
        self.stop.set()
        return Empty()

    def CheckConfig(self, request: pb.CheckRequest, context: _Context) -> pb.CheckResponse:
        try:
            configuration.settings_of(wire.load(request.news))
        except BatchwrightError as error:
            return pb.CheckResponse(inputs=request.news, failures=failures(error.problems))
        return pb.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: pb.DiffRequest, context: _Context) -> pb.DiffResponse:
        """Never a replacement: each resource has its region among its inputs, and decides for itself."""
        olds = wire.plain(wire.load(request.old_inputs) or wire.load(request.olds))
        news = wire.plain(wire.load(request.news))
        keys = sorted(key for key in {**olds, **news} if olds.get(key) != news.get(key) and key[:2] != "__")
        return pb.DiffResponse(
            changes=pb.DiffResponse.DIFF_SOME if keys else pb.DiffResponse.DIFF_NONE, diffs=keys
        )

    def Configure(self, request: pb.ConfigureRequest, context: _Context) -> pb.ConfigureResponse:
        given = configuration.gather(wire.load(request.args), dict(request.variables))
        try:
            settings = configuration.settings_of(given)
        except BatchwrightError as error:
            _abort(context, str(error))
        self._connections = Connections(PULUMI_STACK, settings, self.stop)
        self._default_tags = wire.as_secret_as(settings.default_tags, given.get("defaultTags"))
        self._settings_given = configuration.names_set(given)
        return pb.ConfigureResponse(
            acceptSecrets=True, supportsPreview=True, supports_autonaming_configuration=True
        )

    def Check(self, request: pb.CheckRequest, context: _Context) -> pb.CheckResponse:
        return self._serve(self._check, request, context)

    def Diff(self, request: pb.DiffRequest, context: _Context) -> pb.DiffResponse:
        return self._serve(Operations.diff, request, context)

    def Create(self, request: pb.CreateRequest, context: _Context) -> pb.CreateResponse:
        return self._serve(Operations.create, request, context)

    def Update(self, request: pb.UpdateRequest, context: _Context) -> pb.UpdateResponse:
        return self._serve(Operations.update, request, context)

    def Read(self, request: pb.ReadRequest, context: _Context) -> pb.ReadResponse:
        return self._serve(self._read, request, context)

    def Delete(self, request: pb.DeleteRequest, context: _Context) -> Empty:
        self._serve(Operations.delete, request, context)
        return Empty()

    def _check(self, operations: Operations, request: pb.CheckRequest) -> pb.CheckResponse:
        """It refuses with an error, because `pulumi import` would only warn of a check's failure."""
        if AWS_SETTINGS_READ in request.news:
            del request.news[AWS_SETTINGS_READ]
        elif project := self._project(_stack_in(request.urn)):
            olds = wire.plain(wire.load(request.olds))  # those of an import have no tagsAll
            project.require_followed(self._settings_given, olds.get("region") if "tagsAll" in olds else None)
        return operations.check(request)

    def _read(self, operations: Operations, request: pb.ReadRequest) -> pb.ReadResponse:
        """A refresh is never refused, because the state already says where the resource is."""
        if "arn" not in request.properties and (project := self._project(_stack_in(request.urn))):
            project.require_followed_on_read(self._settings_given)
        return operations.read(request)

    def _serve(
        self, operation: Callable[[Operations, Any], _Reply], request: Any, context: _Context
    ) -> _Reply:
        # A URN is stack::project::parent$type::name, and older engines send nothing else.
        token = request.type or "".join(request.urn.split("::")[2:3]).rpartition("$")[2]
        if token not in _KINDS:
            _abort(context, f"There is no resource type {token!r}. The types are {', '.join(_KINDS)}.")
        if self._connections is None:
            _abort(context, "The provider is not configured yet.")
        operations = Operations(_KINDS[token], request.urn, self._connections, self._default_tags, self._log)
        try:
            return operation(operations, request)
        except PartialFailure as failure:
            message = operations.masked(str(failure))
            _attach_state(context, failure, inert(message))
        except BatchwrightError as error:
            message = operations.masked(str(error))
        except Stopped:
            message = str(CANCELLED)
        except Exception as error:  # gRPC would pass on its text, which may hold a secret
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message = f"Batchwright has a bug: {type(error).__name__} at {frame.filename}:{frame.lineno}"
        return _abort(context, message)


def _stack_in(urn: str) -> str:
    return urn.removeprefix("urn:pulumi:").partition("::")[0]


def _attach_state(context: _Context, failure: PartialFailure, message: str) -> None:
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message)
    status.details.add().Pack(
        pb.ErrorResourceInitFailed(
            id=failure.name,
            properties=wire.dump(failure.outputs),
            inputs=wire.dump(failure.inputs),
            reasons=[message],
        )
    )
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))


def _abort(context: _Context, message: str) -> NoReturn:
    context.abort(grpc.StatusCode.UNKNOWN, inert(message))
