"""moto, for the services that the model leaves out. It is imported when first needed."""

import re
import threading
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

from batchwright.sandbox.errors import AwsError, not_modelled
from batchwright.sandbox.messages import HttpRequest, HttpResponse

_MISSING = "This service needs moto, which is not installed: pip install 'batchwright[sandbox]'"
_MOTO_OWN_PATHS = ("/moto-api", "/latest/meta-data/", "/latest/api/")
_AWS_POLICY = re.compile(rb"iam(::|%3A%3A)aws(:|%3A)policy|Action=ListPolicies\b", re.IGNORECASE)
_EC2_REGION = re.compile(r"/([\w-]+)/ec2/aws4_request")


class MotoBridge:
    """One sandbox's share of moto. moto's state is global, so each bridge swaps its own in."""

    _lock: ClassVar[threading.RLock] = threading.RLock()
    _current: ClassVar["MotoBridge | None"] = None
    # moto takes up to a second to describe instance types, which no call can change.
    _instance_types: ClassVar[dict[tuple[str, bytes], HttpResponse]] = {}

    def __init__(self, account: str) -> None:
        self._account = account
        self._parked: list[tuple[dict[Any, Any], dict[Any, Any]]] = []

    def send(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith(_MOTO_OWN_PATHS):  # its control panel, which could turn Docker on
            raise AwsError("NotFound", f"The sandbox does not serve {request.path}.", 404)
        region = _EC2_REGION.search(request.headers.get("authorization", ""))
        if not (region and request.body.startswith(b"Action=DescribeInstanceTypes&")):
            return self._ask(request)
        key = region[1], request.body
        if key not in self._instance_types:
            self._instance_types[key] = self._ask(request)
        return replace(known := self._instance_types[key], headers=dict(known.headers))

    def _ask(self, request: HttpRequest) -> HttpResponse:
        with self._lock:
            application = _application()
            self._swap_in()
            if _AWS_POLICY.search(request.body):
                _load_aws_policies(self._account)
            try:
                return _run(application, request, self._account)
            except Exception as error:  # moto raises whatever it likes at input that it did not expect
                raise not_modelled(f"this request, and moto failed on it with {error!r}") from error

    def _swap_in(self) -> None:
        previous = MotoBridge._current
        if previous is self:
            return
        tables = _state_tables()
        if previous is not None:
            previous._parked = [(table, dict(dict.items(table))) for table in tables]
        for table in tables:
            table.clear()
        for table, contents in self._parked:
            table.update(contents)
        MotoBridge._current = self


@cache
def _application() -> Any:
    try:
        from moto.core.config import default_user_config
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    except ImportError:
        raise AwsError("NotModelledBySandbox", _MISSING) from None

    def create(service: Any) -> Any:
        application = create_backend_app(service)
        application.config["PROPAGATE_EXCEPTIONS"] = True
        return application

    default_user_config["batch"] = {"use_docker": False}
    default_user_config["lambda"] = {"use_docker": False}
    return DomainDispatcherApplication(create)


def _load_aws_policies(account: str) -> None:
    """The policies that AWS manages. There are over a thousand, so they are loaded when first named."""
    from moto.core.config import default_user_config
    from moto.iam.models import iam_backends

    backend = iam_backends[account]["aws"]
    if not backend.aws_managed_policies:
        default_user_config["iam"] = {"load_aws_managed_policies": True}
        try:
            backend.aws_managed_policies = backend._init_aws_policies()
        finally:
            del default_user_config["iam"]
        backend.managed_policies.update((policy.arn, policy) for policy in backend.aws_managed_policies)


def _state_tables() -> list[dict[Any, Any]]:
    from moto.core.base_backend import BackendDict

    backends = list(BackendDict._instances)
    # S3 also keeps a table of bucket names across accounts.
    return backends + [one.bucket_accounts for one in backends if hasattr(one, "bucket_accounts")]


def _run(application: Any, request: HttpRequest, account: str) -> HttpResponse:
    from werkzeug.test import EnvironBuilder, run_wsgi_app

    headers = {
        name: value for name, value in request.headers.items() if name not in ("expect", "transfer-encoding")
    }
    builder = EnvironBuilder(
        path=request.path,
        base_url=f"http://{headers.get('host', '127.0.0.1')}",
        query_string=request.query,
        method=request.method,
        headers=[*headers.items(), ("x-moto-account-id", account)],
        data=request.body,
    )
    environ = builder.get_environ()
    environ["CONTENT_LENGTH"] = str(len(request.body))
    chunks, status, reply_headers = run_wsgi_app(application, environ, buffered=True)
    return HttpResponse(int(status.split()[0]), dict(reply_headers), b"".join(chunks))
