"""Plugin protocol 6. Every failure becomes a diagnostic, beside the best state known.

One plan starts the provider three times, so the engine is imported only by the calls that need it.
"""

import json
import threading
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchwright.foreign.dialects.argument_table import Argument
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.values import Json
from batchwright.plugins.terraform import moves, schema
from batchwright.plugins.terraform.diagnostics import INTERRUPTED, Diagnostics
from batchwright.plugins.terraform.notes import Notes
from batchwright.plugins.terraform.protocol import pb
from batchwright.plugins.terraform.values import Private, decode, encode

if TYPE_CHECKING:
    from batchwright.plugins.connections import Connections
    from batchwright.plugins.terraform.resource import ResourceType


class _Call:
    def __init__(self, table: Sequence[Argument], complaints: Collection[str]) -> None:
        self.table = table
        self.diagnostics = Diagnostics(table, complaints)

    def decode(self, value: Any) -> Json | None:
        values = decode(self.table, value)
        self.diagnostics.hide(values)
        return values

    def encode(self, values: Json | None) -> Any:
        return encode(self.table, values)


class TerraformServicer:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._connections: Connections | None = None
        self._notes = Notes.of_this_workspace()
        self._importing = threading.Lock()

    def GetProviderSchema(self, request: Any, context: Any) -> Any:
        return pb.GetProviderSchema.Response(
            provider=schema.provider_schema(),
            resource_schemas=schema.resource_schemas(),
            server_capabilities=pb.ServerCapabilities(
                plan_destroy=True, move_resource_state=True, get_provider_schema_optional=True
            ),
        )

    def ValidateProviderConfig(self, request: Any, context: Any) -> Any:
        with self._call(pb.ValidateProviderConfig.Response()) as (call, response):
            from batchwright.plugins.terraform.settings import read_settings

            read_settings(call.decode(request.config) or {})
        return response

    def ConfigureProvider(self, request: Any, context: Any) -> Any:
        with self._call(pb.ConfigureProvider.Response()) as (call, response):
            from batchwright.operations.single.namesakes import TERRAFORM_STACK
            from batchwright.plugins.connections import Connections
            from batchwright.plugins.terraform.settings import read_settings

            settings = read_settings(call.decode(request.config) or {})
            self._connections = Connections(TERRAFORM_STACK, settings, self._stop) if settings else None
        return response

    def StopProvider(self, request: Any, context: Any) -> Any:
        self._stop.set()
        return pb.StopProvider.Response()

    def ValidateResourceConfig(self, request: Any, context: Any) -> Any:
        with self._call(pb.ValidateResourceConfig.Response(), request.type_name) as (call, response):
            self._resource(request, call).validate(call.decode(request.config) or {})
        return response

    def UpgradeResourceState(self, request: Any, context: Any) -> Any:
        with self._call(pb.UpgradeResourceState.Response(), request.type_name) as (call, response):
            response.upgraded_state.CopyFrom(call.encode(json.loads(request.raw_state.json)))
        return response

    def MoveResourceState(self, request: Any, context: Any) -> Any:
        with self._call(pb.MoveResourceState.Response(), request.target_type_name) as (call, response):
            if moves.is_ours_already(request.source_provider_address):
                response.target_state.CopyFrom(call.encode(json.loads(request.source_state.json)))
                response.target_private = request.source_private
                return response
            state = moves.moved_state(
                schema.KINDS_BY_TYPE[request.target_type_name],
                request.source_provider_address,
                request.source_type_name,
                json.loads(request.source_state.json),
            )
            response.target_state.CopyFrom(call.encode(state))
            response.target_private = Private(moved=True).encode()
        return response

    def ImportResourceState(self, request: Any, context: Any) -> Any:
        with self._call(pb.ImportResourceState.Response(), request.type_name) as (call, response):
            state, private = self._resource(request, call).import_(request.id)
            response.imported_resources.add(
                type_name=request.type_name, state=call.encode(state), private=private.encode()
            )
        return response

    def ReadResource(self, request: Any, context: Any) -> Any:
        unchanged = pb.ReadResource.Response(new_state=request.current_state, private=request.private)
        with self._call(unchanged, request.type_name) as (call, response):
            if stored := call.decode(request.current_state):
                state = self._resource(request, call).refresh(stored, Private.decode(request.private))
                response.new_state.CopyFrom(call.encode(state))
        return response

    def PlanResourceChange(self, request: Any, context: Any) -> Any:
        with self._call(pb.PlanResourceChange.Response(), request.type_name) as (call, response):
            prior, config = call.decode(request.prior_state), call.decode(request.config)
            private = Private.decode(request.prior_private) if request.prior_private else None
            planned = self._resource(request, call).plan(prior, config, private)
            response.planned_state.CopyFrom(call.encode(planned.state))
            response.planned_private = planned.private.encode()
            if planned.replaced_by:
                response.requires_replace.add().steps.add(attribute_name=planned.replaced_by)
        return response

    def ApplyResourceChange(self, request: Any, context: Any) -> Any:
        unchanged = pb.ApplyResourceChange.Response(
            new_state=request.prior_state, private=request.planned_private
        )
        with self._call(unchanged, request.type_name) as (call, response):
            prior, planned = call.decode(request.prior_state), call.decode(request.planned_state)
            resource, private = self._resource(request, call), Private.decode(request.planned_private)
            if planned is None:
                state = prior and resource.delete(prior, private)
            elif prior is None:
                state, private = resource.create(planned, private)
                if state and (context is None or context.is_active()):  # else Terraform has been killed
                    resource.confirm(state)
            else:
                state = resource.update(prior, planned, private)
            response.new_state.CopyFrom(call.encode(state))
            response.private = private.stored.encode()
        return response

    def _resource(self, request: Any, call: _Call) -> "ResourceType":
        with self._importing:  # threads that import one package at once can deadlock
            from batchwright.plugins.terraform.resource import ResourceType

        if self._connections and isinstance(tags := self._connections.settings.default_tags, dict):
            call.diagnostics.hide({"tags": tags})
        return ResourceType(
            schema.KINDS_BY_TYPE[request.type_name], self._connections, call.diagnostics, self._notes
        )

    @contextmanager
    def _call(self, response: Any, type_name: str | None = None) -> Iterator[tuple[_Call, Any]]:
        table = schema.TABLES[schema.KINDS_BY_TYPE[type_name]] if type_name else schema.SETTINGS
        call = _Call(table, self._connections.complaints if self._connections else ())
        try:
            yield call, response
        except BatchwrightError as error:
            call.diagnostics.fail(error.problems)
        except Stopped:
            call.diagnostics.fail([INTERRUPTED])
        except Exception as error:
            call.diagnostics.fail([_bug(error)])
        response.diagnostics.extend(call.diagnostics.found)


def _bug(error: Exception) -> Problem:
    """The exception's message is left out, because it may hold a value."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return Problem(f"The provider failed with {type(error).__name__}", f"Please report this bug: {trail}")
