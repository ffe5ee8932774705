"""Hands the engine's calls straight to the sandbox, several times faster than botocore's clients."""

import io
import json
from datetime import datetime
from types import SimpleNamespace

from botocore import xform_name
from botocore.exceptions import ClientError, ConnectionClosedError

from batchwright.sandbox import AwsError, LostReply
from tests.world import ENGINE


class LockObject:
    """One S3 object with conditional writes (LK2). The sandbox's own S3 is moto's, and too slow here."""

    def __init__(self):
        self.body = None
        self.writer = None
        self._writes = 0

    def is_held_by(self, run, now):
        if self.body is None or self.writer is not run:
            return False
        return now < datetime.fromisoformat(json.loads(self.body)["expires"])

    def answer(self, call, run):
        etag = str(self._writes)
        if self.body is None and "IfNoneMatch" not in call.params:
            raise AwsError("NoSuchKey", "The specified key does not exist.", 404)
        if call.operation == "GetObject":
            return {"ETag": etag, "Body": io.BytesIO(self.body)}
        if self.body is not None and call.params.get("IfMatch") != etag:
            raise AwsError("PreconditionFailed", "A precondition did not hold.", 412)
        self.body, self.writer = call.params.get("Body"), run
        self._writes += 1
        return {"ETag": str(self._writes)}


class DirectSession:
    def __init__(self, sandbox, lock, current_run):
        self._sandbox, self._lock, self._current_run = sandbox, lock, current_run

    def register(self, event, handler):
        """No reply passes through botocore here, so none of its events occurs."""

    def create_client(self, service, region, config):
        return _DirectClient(service, self._call)

    def _call(self, service, operation, params):
        if service == "autoscaling":  # moto's, slow, and no one here makes any group
            return {}
        if service == "cloudformation":  # the same, and no stack
            return {"StackResources": []}
        if service != "s3":
            return self._sandbox.call(service, operation, params, caller=ENGINE)

        def answer(call):
            return self._lock.answer(call, self._current_run())

        try:
            return self._sandbox.dispatch(service, operation, params, ENGINE, self._sandbox.region, answer)
        except AwsError as error:
            reply = {"Error": {"Code": error.code}, "ResponseMetadata": {"HTTPStatusCode": error.status}}
            raise ClientError(reply, operation) from None
        except LostReply:
            raise ConnectionClosedError(endpoint_url="s3") from None


class _DirectClient:
    meta = SimpleNamespace(endpoint_url="http://127.0.0.1:9")

    def __init__(self, service, call):
        self._service, self._call = service, call

    def __getattr__(self, method):
        operation = method.title().replace("_", "")
        assert xform_name(operation) == method
        return lambda **params: self._call(self._service, operation, params)
