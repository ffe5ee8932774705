"""One account and region: calls, pages, retries and concurrency."""

import copy
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import botocore.session
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from batchwright._version import __version__
from batchwright.aws.clock import Clock, SystemClock
from batchwright.aws.errors import AwsError, NoRegionError, iam_action, translate
from batchwright.aws.pacing import Allowance, Pacer, allowances
from batchwright.model import service_models as models
from batchwright.model.endpoints import outside_the_sandbox
from batchwright.model.problems import Problem, Stopped
from batchwright.model.values import Json

_T = TypeVar("_T")
_R = TypeVar("_R")

_READS = ("Describe", "List", "Get", "Validate", "Head", "BatchGet")
_THROTTLED_FOR = 900.0
# These rest on a scan, so after a while they are planned anew and not just sent again.
_PERISHABLE = ("Deregister", "Delete", "Update")
_PERISHABLE_FOR = 10.0
_ATTEMPTS = 8
_ATTEMPTS_BEFORE_FIRST_REPLY = 3
_WORKERS = 16
# What a reply calls the way to its next page, and what the request calls it.
_TOKENS = {key: key for key in ("nextToken", "NextToken", "PaginationToken")} | {"NextMarker": "Marker"}
# Each with its name in botocore's table of endpoints.
_NOT_IN_EVERY_REGION = {
    "pipes": "pipes",
    "scheduler": "scheduler",
    "events": "events",
    "eventbridgev2": "eventsv2",
}


class Aws:
    """The SDK's retries are off: they would repeat a Register whose reply was lost (JD2)."""

    def __init__(
        self,
        *,
        region: str | None = None,
        profile: str | None = None,
        session: botocore.session.Session | None = None,
        clock: Clock | None = None,
        stop: threading.Event | None = None,
        workers: int = _WORKERS,
        on_scan: Callable[[str, bool], None] = lambda progress, is_over: None,
    ) -> None:
        if session is None:
            session = botocore.session.Session(profile=profile)
            session.register_component("data_loader", models.loader())
        self.session = session
        self.clock = clock or SystemClock()
        self.stop = stop or threading.Event()
        self.on_scan = on_scan
        self._region = region
        self._allowances: dict[str, Allowance] = {}
        self._workers = workers
        self._clients: dict[str, Any] = {}
        self._clients_lock = threading.Lock()
        self._pacers: defaultdict[str, Pacer] = defaultdict(Pacer)
        self._has_replied = False
        self._identity_reply: Json = {}
        self._heartbeats: list[Callable[[], None]] = []
        self._denials: list[Problem] | None = None

    def watched(self, heartbeat: Callable[[], None]) -> "Aws":
        """The same clients and pace, with a heartbeat that only the calls through it have."""
        other = copy.copy(self)
        other._heartbeats = [*self._heartbeats, heartbeat]
        return other

    def noting_denials(self, denials: list[Problem]) -> "Aws":
        """The same, for a reader that carries on without what it is denied."""
        other = copy.copy(self)
        other._denials = denials
        return other

    def unstopped(self) -> "Aws":
        """The same account and region, for a last look after this one has been asked to stop."""
        return Aws(region=self.region, session=self.session, clock=self.clock, workers=self._workers)

    @cached_property
    def region(self) -> str:
        try:
            # The AWS CLI and the other SDKs read AWS_REGION; botocore reads only AWS_DEFAULT_REGION.
            region = (
                self._region or os.environ.get("AWS_REGION") or self.session.get_config_variable("region")
            )
        except BotoCoreError as error:
            raise translate(error, "Reading the AWS configuration") from error
        if not region:
            remedy = "Pass --region, set `region:` in the stack file, or set AWS_REGION."
            raise NoRegionError(Problem("No AWS region is set", remedy))
        return str(region)

    @property
    def _identity(self) -> Json:
        # Not a cached_property: on Python 3.11 its lock is shared by every instance.
        self._identity_reply = self._identity_reply or self.call("sts", "GetCallerIdentity")
        return self._identity_reply

    @property
    def caller(self) -> str:
        return str(self._identity["Arn"])

    @property
    def account(self) -> str:
        return str(self._identity["Account"])

    @property
    def partition(self) -> str:
        return self.caller.split(":")[1]

    def call(self, service: str, operation: str, /, **params: Any) -> Json:
        """Throttled calls are repeated, and so are failed reads. A write that may have landed is not."""
        return self.call_with(service, operation, lambda: params)

    def call_with(self, service: str, operation: str, make_params: Callable[[], Json]) -> Json:
        """As `call`, for a request that says when it was sent."""
        action = iam_action(service, operation)
        pacer = self._pacer(action)
        started, failures = self._seconds(), 0
        while True:
            now = self._seconds()
            slot = pacer.reserve(now)
            self.sleep(slot - now)
            for heartbeat in self._heartbeats if service != "s3" else ():
                heartbeat()
            try:
                reply = self._send(service, operation, make_params())
            except (BotoCoreError, ClientError, ResponseParserError) as cause:
                error = translate(cause, action)
                if error.throttled:
                    pacer.throttled(slot)
                    patience = _PERISHABLE_FOR if operation.startswith(_PERISHABLE) else _THROTTLED_FOR
                    if now - started < patience:
                        continue
                if error.denied and self._denials is not None:
                    self._denials += error.problems
                failures += 1
                harmless = error.unreachable or (error.unsure and operation.startswith(_READS))
                attempts = _ATTEMPTS if self._has_replied else _ATTEMPTS_BEFORE_FIRST_REPLY
                if error.is_outage and not self.is_offered(service):
                    attempts = 1
                if not harmless or failures >= attempts:
                    raise error from cause
                self.sleep(0.1 * 2**failures)
            else:
                self._has_replied = True
                pacer.succeeded()
                return reply

    def is_offered(self, service: str) -> bool:
        """False where botocore's data knows the region and has no endpoint there. The data can lag."""
        name = _NOT_IN_EVERY_REGION.get(service)
        for partition in models.loader().load_data("endpoints")["partitions"] if name else ():
            if self.region in partition["regions"]:
                return self.region in partition["services"].get(name, {}).get("endpoints", ())
        return True

    def pages(self, service: str, operation: str, /, **params: Any) -> Iterator[Json]:
        while True:
            page = self.call(service, operation, **params)
            yield page
            token = next((key for key in _TOKENS if page.get(key)), None)
            if token is None:
                return
            params[_TOKENS[token]] = page[token]

    def items(self, service: str, operation: str, key: str, /, **params: Any) -> Iterator[Any]:
        for page in self.pages(service, operation, **params):
            yield from page.get(key) or ()

    def unless_missing(self, read: Callable[[], list[_R]]) -> list[_R]:
        """Nothing, when what is read does not exist, or has gone since it was listed."""
        try:
            return read()
        except AwsError as error:
            if error.missing:
                return []
            raise

    def unless_denied(self, read: Callable[[], list[_R]]) -> list[_R]:
        """For a read that can be done without."""
        try:
            return read()
        except AwsError as error:
            if error.denied:
                return []
            raise

    def gather(self, read: Callable[[_T], list[_R]], items: Iterable[_T]) -> list[_R]:
        """All that `read` finds for the items that still exist."""
        parts = self.each(lambda item: self.unless_missing(lambda: read(item)), items)
        return [found for part in parts for found in part]

    def each(self, work: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
        """`work` on every item, concurrently, in the items' order."""
        todo = list(items)
        if len(todo) < 2 or self._workers == 1:
            return [work(item) for item in todo]
        pool = ThreadPoolExecutor(min(self._workers, len(todo)))
        try:
            return list(pool.map(work, todo))
        except KeyboardInterrupt:
            self.stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def sleep(self, seconds: float) -> None:
        """Raises Stopped as soon as the run is asked to stop."""
        if seconds > 0 and isinstance(self.clock, SystemClock):
            self.stop.wait(seconds)
        elif seconds > 0:
            self.clock.sleep(seconds)
        if self.stop.is_set():
            raise Stopped

    @contextmanager
    def beating(self, heartbeat: Callable[[], None]) -> Iterator[None]:
        """Meanwhile `heartbeat` comes before every call, but for those to S3, which are its own."""
        self._heartbeats = [*self._heartbeats, heartbeat]
        try:
            yield
        finally:
            self._heartbeats = [other for other in self._heartbeats if other != heartbeat]

    @contextmanager
    def unstoppable(self) -> Iterator[None]:
        """For tidying up after the run has been asked to stop."""
        stop, self.stop = self.stop, threading.Event()
        try:
            yield
        finally:
            self.stop = stop

    def _pacer(self, action: str) -> Pacer | Allowance:
        with self._clients_lock:
            if not self._allowances:
                self._allowances.update(allowances(self.region))
            return self._allowances.get(action) or self._pacers[action]

    def _seconds(self) -> float:
        return self.clock.now().timestamp()

    def _send(self, service: str, operation: str, params: Json) -> Json:
        reply: Json = getattr(self._client(service), xform_name(operation))(**params)
        reply.pop("ResponseMetadata", None)
        return reply

    def _client(self, service: str) -> Any:
        with self._clients_lock:
            if service not in self._clients:
                config = Config(
                    retries={"mode": "standard", "total_max_attempts": 1},
                    connect_timeout=10,
                    max_pool_connections=2 * self._workers,
                    user_agent_extra=f"batchwright/{__version__}",
                )
                try:
                    client = self.session.create_client(service, self.region, config=config)
                except ValueError as error:
                    raise AwsError(Problem(str(error), "Check AWS_ENDPOINT_URL and the region.")) from error
                if problem := outside_the_sandbox(client.meta.endpoint_url, os.environ):
                    raise AwsError(problem)
                self._clients[service] = client
            return self._clients[service]
