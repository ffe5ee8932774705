"""Real botocore clients, answered by the sandbox without a socket."""

import io
import os
import threading
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import xform_name
from botocore.awsrequest import AWSResponse, HeadersDict, create_request_object
from botocore.exceptions import ClientError, ConnectionClosedError
from botocore.loaders import Loader, create_loader
from botocore.model import OperationModel
from botocore.parsers import create_parser
from botocore.response import StreamingBody

from batchwright.sandbox.calls import Call
from batchwright.sandbox.dispatch import Dispatcher
from batchwright.sandbox.errors import AwsError, LostReply
from batchwright.sandbox.messages import HttpRequest
from batchwright.sandbox.model.documents import Doc, clone
from batchwright.sandbox.model.operations import Operation, find_operation

ENDPOINT = "http://127.0.0.1:9"  # never contacted; the discard port, should a hook be bypassed
_PARAMS = "sandbox_params"


@cache
def _shared_loader() -> Loader:
    """Service models are slow to load and never change."""
    return create_loader()


class _LoopbackSession(botocore.session.Session):
    def create_client(self, service_name: str, *args: Any, **kwargs: Any) -> Any:
        if len(args) < 5 and not kwargs.get("endpoint_url"):  # the fifth is endpoint_url
            kwargs["endpoint_url"] = ENDPOINT
        return super().create_client(service_name, *args, **kwargs)


class _Reply(AWSResponse):
    def __init__(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        super().__init__(ENDPOINT, status, headers, io.BytesIO(body))  # type: ignore[arg-type]
        self._content = body


class InProcess:
    def __init__(self, sandbox: Dispatcher) -> None:
        self._sandbox = sandbox
        self._clients: dict[tuple[str, str, str], Any] = {}
        self._sessions: dict[tuple[str, str], botocore.session.Session] = {}
        self._lock = threading.Lock()

    def session(self, caller: str, region: str) -> botocore.session.Session:
        # No profile or file of the user's has any say.
        session = _LoopbackSession(session_vars={"profile": (None, None, None, None)})
        session.set_config_variable("config_file", os.devnull)
        session.set_config_variable("credentials_file", os.devnull)
        session.set_config_variable("defaults_mode", "legacy")
        session.set_config_variable("region", region)
        session.set_credentials("sandbox", "sandbox")
        session.register_component("data_loader", _shared_loader())
        events = session.get_component("event_emitter")
        events.register_first("before-parameter-build", self._keep_params)
        events.register_last("before-call", partial(self._before_call, caller))
        return session

    def client(self, service: str, caller: str, region: str) -> Any:
        with self._lock:
            if (caller, region) not in self._sessions:
                self._sessions[caller, region] = self.session(caller, region)
            if (service, caller, region) not in self._clients:
                self._clients[service, caller, region] = self._sessions[caller, region].create_client(service)
            return self._clients[service, caller, region]

    def call(self, service: str, name: str, params: Doc, caller: str, region: str) -> Doc:
        operation = find_operation(service, name, params)
        if operation is None:
            reply: Doc = getattr(self.client(service, caller, region), xform_name(name))(**params)
            return reply
        try:
            return self._answer(operation, service, name, params, caller, region)
        except AwsError as error:
            raise ClientError(_parsed_error(error), name) from None  # type: ignore[arg-type]
        except LostReply:
            raise ConnectionClosedError(endpoint_url=ENDPOINT) from None

    def _answer(
        self, operation: Operation, service: str, name: str, params: Doc, caller: str, region: str
    ) -> Doc:
        sandbox = self._sandbox
        reply = sandbox.dispatch(
            service, name, clone(params), caller, region, partial(sandbox.answer, operation)
        )
        reply["ResponseMetadata"] = _metadata(200)
        return reply

    def _keep_params(self, params: Doc, model: OperationModel, context: Doc, **_: Any) -> None:
        for name in model.idempotent_members:  # botocore's own would be random
            if name not in params:
                params[name] = self._sandbox.new_client_token()
        context[_PARAMS] = params

    def _before_call(
        self, caller: str, model: OperationModel, params: Doc, context: Doc, **_: Any
    ) -> tuple[AWSResponse, Doc]:
        service, region, given = model.service_model.service_name, context["client_region"], context[_PARAMS]
        if region == "aws-global":
            region = self._sandbox.region
        try:
            if operation := find_operation(service, model.name, given):
                return _Reply(200, {}), self._answer(operation, service, model.name, given, caller, region)
            ask_moto = partial(self._ask_moto, model, params)
            return self._sandbox.dispatch(service, model.name, clone(given), caller, region, ask_moto)
        except AwsError as error:
            return _Reply(error.status, {}), _parsed_error(error)
        except LostReply:
            raise ConnectionClosedError(endpoint_url=ENDPOINT) from None

    def _ask_moto(self, model: OperationModel, request_dict: Doc, call: Call) -> tuple[AWSResponse, Doc]:
        prepared: Any = create_request_object(request_dict).prepare()
        body = prepared.body.read() if hasattr(prepared.body, "read") else prepared.body or b""
        headers = {k.lower(): v.decode() if isinstance(v, bytes) else v for k, v in prepared.headers.items()}
        # moto finds the service and the region in the signature's scope.
        scope = f"sandbox/20270101/{call.region}/{model.service_model.signing_name}/aws4_request"
        headers["authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
        url = urlsplit(prepared.url)
        body = body.encode() if isinstance(body, str) else bytes(body)
        response = self._sandbox.moto.send(
            HttpRequest(prepared.method, url.path or "/", url.query, headers, body)
        )
        streams = response.status < 300 and model.has_streaming_output
        raw = {
            "status_code": response.status,
            "headers": HeadersDict(response.headers),
            "body": StreamingBody(io.BytesIO(response.body), len(response.body))
            if streams
            else response.body,
            "context": {"operation_name": model.name},
        }
        parser: Any = create_parser(model.service_model.resolved_protocol)
        parsed: Doc = parser.parse(raw, model.output_shape)
        if response.status >= 300:
            call.error = parsed.get("Error", {}).get("Code") or str(response.status)
        return _Reply(response.status, response.headers, response.body), parsed


def _metadata(status: int) -> Doc:
    return {"RequestId": "sandbox", "HTTPStatusCode": status, "HTTPHeaders": {}, "RetryAttempts": 0}


def _parsed_error(error: AwsError) -> Doc:
    return {
        "Error": {"Code": error.code, "Message": error.message},
        "ResponseMetadata": _metadata(error.status),
    }
