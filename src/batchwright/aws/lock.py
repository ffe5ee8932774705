"""One writer at a time, by conditional writes to an S3 object (LK2). Its body is a stored format."""

import getpass
import json
import os
import socket
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model import tags
from batchwright.model.durations import format_duration
from batchwright.model.problems import BatchwrightError, Problem, Stopped
from batchwright.model.values import Json

_LEASE = timedelta(minutes=5)
_RENEW_AFTER = timedelta(minutes=1)
_CONFIRMED_FOR = timedelta(seconds=1)
_LOOK_EVERY = timedelta(seconds=5)
_TELL_EVERY = timedelta(minutes=1)
_RACE_LOST = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_ATTEMPTS = 5
_LONGEST_BODY = 65536


class _Held(NamedTuple):
    etag: str
    token: str
    holder: str
    since: str
    expires: datetime


class Lock:
    """`renew` comes before every call and `confirm` before every write, so a run that has lost it stops."""

    def __init__(
        self,
        aws: Aws,
        url: str,
        wait: timedelta = timedelta(),
        on_wait: Callable[[str, bool], None] = lambda message, is_over: None,
    ) -> None:
        self._wait = wait
        self._on_wait = on_wait
        self._aws = aws
        self._url = url
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self._object: Json = {"Bucket": bucket, "Key": key}
        self._token = uuid.uuid4().hex
        self._since = self._renewed = aws.clock.now()
        self._etag = ""
        self._renewing = threading.Lock()

    def __enter__(self) -> "Lock":
        deadline, held = self._aws.clock.now() + self._wait, None
        for _ in range(_ATTEMPTS):
            self._since = self._aws.clock.now()
            if self._put({"IfMatch": held.etag} if held else {"IfNoneMatch": "*"}):
                return self
            held = self._once_free(deadline)
        raise BatchwrightError("The lock could not be taken", "Try again.", self._url)

    def _once_free(self, deadline: datetime) -> _Held | None:
        """Waits until the lock has gone or has expired. It returns one that has expired."""
        message, tell_at = "", self._aws.clock.now()
        try:
            while (held := self._read()) and held.expires > (now := self._aws.clock.now()):
                holder = f"{held.holder} has held it since {held.since}"
                if now >= deadline:
                    raise BatchwrightError(self._still_locked(holder, held.expires))
                if now >= tell_at:
                    left = timedelta(seconds=round((deadline - now).total_seconds(), -1) or 10)
                    message = f"{holder}; this run waits up to {format_duration(min(left, self._wait))}"
                    tell_at = now + _TELL_EVERY
                    self._on_wait(message, False)
                self._aws.sleep(min(_LOOK_EVERY, deadline - now).total_seconds())
        finally:
            if message:
                self._on_wait(message, True)
        return held

    def _still_locked(self, holder: str, expires: datetime) -> Problem:
        state = f"still locked after {format_duration(self._wait)}" if self._wait else "locked"
        cause = (
            f"The stack is {state}: {holder}; it expires at {tags.write_time(expires)} unless it is renewed"
        )
        remedy = "Nothing was changed. Run this again once that run has ended, or with a longer --lock-wait."
        return Problem(cause, remedy, self._url)

    def __exit__(self, *_: object) -> None:
        # Even after Ctrl-C. Should this fail, the lease runs out by itself.
        with suppress(AwsError, Stopped), self._aws.unstoppable():
            self._aws.call("s3", "DeleteObject", IfMatch=self._etag, **self._object)

    def confirm(self) -> None:
        """The lease may still run, but someone may have broken the lock."""
        self.renew(_CONFIRMED_FOR)

    def renew(self, after: timedelta = _RENEW_AFTER) -> None:
        with self._renewing:
            if self._aws.clock.now() - self._renewed < after:
                return
            for _ in range(_ATTEMPTS):
                if self._put({"IfMatch": self._etag}):
                    return
                held = self._read()
                if held is None or held.token != self._token:
                    break
                self._etag = held.etag
            cause = "This run has lost its lock, which was broken or had expired"
            raise BatchwrightError(cause, "Apply again once the other run has ended.", self._url)

    def break_open(self) -> str | None:
        """Removes the lock, whoever holds it, and returns who did."""
        held = self._read()
        if held is not None:
            self._aws.call("s3", "DeleteObject", IfMatch=held.etag, **self._object)
        return held.holder if held else None

    def _put(self, condition: Json) -> bool:
        now = self._aws.clock.now()
        body = {
            "format": 1,
            "token": self._token,
            "holder": f"{_user()}@{socket.gethostname()} (process {os.getpid()}, {self._aws.caller})",
            "since": tags.write_time(self._since),
            "expires": tags.write_time(now + _LEASE),
        }
        try:
            reply = self._aws.call(
                "s3", "PutObject", Body=json.dumps(body).encode(), **self._object, **condition
            )
            self._etag = reply["ETag"]
        except AwsError as error:
            if not error.unsure and error.code not in _RACE_LOST:
                raise BatchwrightError(str(error), place=self._url) from error
            held = self._read()  # our own write may have landed
            if held is None or held.token != self._token or held.etag == self._etag:
                return False
            self._etag = held.etag
        self._renewed = now
        return True

    def _read(self) -> _Held | None:
        replies = self._aws.unless_missing(lambda: [self._aws.call("s3", "GetObject", **self._object)])
        if not replies:
            return None
        with suppress(ValueError, KeyError, TypeError):
            body = json.loads(replies[0]["Body"].read(_LONGEST_BODY))
            if expires := tags.read_time(body["expires"]):
                return _Held(replies[0]["ETag"], body["token"], body["holder"], body["since"], expires)
        remedy = "Point `lock:` at a key that nothing else uses."
        raise BatchwrightError(
            "This object is not a Batchwright lock, so it is left alone", remedy, self._url
        )


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
