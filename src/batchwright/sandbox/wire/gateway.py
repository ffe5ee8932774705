"""Takes one HTTP request to the model or to moto, and brings back the response."""

import logging
import re
from functools import partial

from botocore.validate import ParamValidator

from batchwright.sandbox.calls import Call
from batchwright.sandbox.errors import AwsError, LostReply
from batchwright.sandbox.messages import HttpRequest, HttpResponse
from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import WHOLLY_MODELLED, find_operation
from batchwright.sandbox.sandbox import Sandbox
from batchwright.sandbox.service_models import service_model
from batchwright.sandbox.wire import routing
from batchwright.sandbox.wire.decoding import decode
from batchwright.sandbox.wire.encoding import encode_error, encode_reply

_ERROR_CODE = re.compile(rb'<Code>([^<]+)</Code>|"__type":\s*"(?:[^"#]*#)?([^"]+)"')
_INVALID = {"batch": "ClientException", "ec2": "InvalidParameterValue"}
_log = logging.getLogger(__name__)


def respond(sandbox: Sandbox, request: HttpRequest) -> HttpResponse:
    """Raises LostReply where the connection is to be dropped."""
    protocol = "json"
    try:
        signature = routing.signature(request)
        model = service_model(signature.service)
        protocol = routing.protocol_of(model, request)
        route = routing.find_route(model, protocol, request) if model else None
        return _dispatch(sandbox, request, signature, route)
    except AwsError as error:
        return encode_error(protocol, error)
    except LostReply:
        raise
    except Exception as error:
        _log.exception("The sandbox failed on %s %s", request.method, request.path)
        return encode_error(protocol, AwsError("InternalFailure", f"The sandbox failed: {error!r}", 500))


def _dispatch(
    sandbox: Sandbox, request: HttpRequest, signature: routing.Signature, route: routing.Route | None
) -> HttpResponse:
    service = signature.service
    if route is None and service in (*WHOLLY_MODELLED, "ec2", "sts"):
        raise AwsError("UnknownOperationException", f"{service} has no such operation.", 404)
    name = route.operation.name if route else request.method.title()
    params = _params(service, route, request) if route else {}
    dispatch = partial(sandbox.dispatch, service, name, params, signature.access_key, signature.region)
    operation = find_operation(service, name, params)
    if route is None or operation is None:
        return dispatch(partial(_ask_moto, sandbox, request))

    def answer(call: Call) -> HttpResponse:
        _validate(service, route, params)
        return encode_reply(route, sandbox.answer(operation, call))

    return dispatch(answer)


def _params(service: str, route: routing.Route, request: HttpRequest) -> Doc:
    try:
        return decode(route, request)
    except AwsError:
        if service in (*WHOLLY_MODELLED, "autoscaling", "ec2", "ecs", "logs"):
            raise
        return {}  # moto reads the request for itself; these are only for the log


def _validate(service: str, route: routing.Route, params: Doc) -> None:
    if route.operation.input_shape is None:
        return
    report = ParamValidator().validate(params, route.operation.input_shape)
    if report.has_errors():
        raise AwsError(_INVALID.get(service, "ValidationException"), report.generate_report())


def _ask_moto(sandbox: Sandbox, request: HttpRequest, call: Call) -> HttpResponse:
    response = sandbox.moto.send(request)
    if response.status >= 400:
        code = _ERROR_CODE.search(response.body)
        call.error = (code[1] or code[2]).decode() if code else str(response.status)
    return response
