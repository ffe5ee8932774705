"""Messages for the user, sent through the Pulumi engine."""

import sys
import threading
from collections.abc import Iterable

import grpc
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc

_SECONDS = 10


def inert(text: str) -> str:
    """Users' text stays text: no terminal escapes, and none of Pulumi's `<{%colour%}>` markup."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return shown.replace("<{%", "<{ %")


class Log:
    """Says each thing once for a resource, though Check, Diff and Update may all find it."""

    def __init__(self, address: str | None) -> None:
        self._engine: engine_pb2_grpc.EngineStub | None = None
        self._said: set[tuple[str, str]] = set()
        self._lock = threading.Lock()
        if address:
            self.attach(address)

    def attach(self, address: str) -> None:
        channel = grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])
        self._engine = engine_pb2_grpc.EngineStub(channel)

    def warn(self, urn: str, texts: Iterable[str]) -> None:
        for text in texts:
            self._say(engine_pb2.WARNING, urn, text)

    def inform(self, urn: str, text: str) -> None:
        self._say(engine_pb2.INFO, urn, text)

    def _say(self, severity: "engine_pb2.LogSeverity.ValueType", urn: str, text: str) -> None:
        with self._lock:
            if (urn, text) in self._said:
                return
            self._said.add((urn, text))
        request = engine_pb2.LogRequest(severity=severity, message=inert(text), urn=urn)
        if self._engine is not None:
            try:
                self._engine.Log(request, timeout=_SECONDS)
            except grpc.RpcError:
                self._engine = None
            else:
                return
        print(request.message, file=sys.stderr, flush=True)  # the engine shows this too
