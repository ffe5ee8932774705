"""A small keep-alive HTTP/1.1 server on loopback.

`http.server` takes half as much processor time again for each call, and cannot read a chunked body.
werkzeug's server closes each connection, and takes about nine times as much.
"""

import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from io import BufferedIOBase

from batchwright.sandbox.errors import LostReply
from batchwright.sandbox.messages import HttpRequest, HttpResponse
from batchwright.sandbox.sandbox import Sandbox

_HOST = "127.0.0.1"
_MAX_LINE = 64 * 1024
_MAX_HEADERS = 200
_MAX_BODY = 256 * 1024 * 1024
_STALL_SECONDS = 5.0  # within one request; between requests a connection may idle for ever
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


@dataclass(frozen=True)
class Served:
    url: str
    environment: dict[str, str]  # what to export so that SDKs, the AWS CLI and Terraform use it


@contextmanager
def serve(sandbox: Sandbox, port: int = 0, latency: float = 0.0) -> Iterator[Served]:
    """Serves `sandbox` until the block ends, adding `latency` seconds of real time to each call."""
    from batchwright.sandbox.wire.gateway import respond  # botocore is slow to import

    def handle(request: HttpRequest) -> HttpResponse:
        if latency:
            time.sleep(latency)
        return respond(sandbox, request)

    with _Server(port, handle) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), name="sandbox", daemon=True)
        thread.start()
        url = f"http://{_HOST}:{server.server_address[1]}"
        try:
            yield Served(url, _environment(url, sandbox.region))
        finally:
            server.shutdown()
            thread.join()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


def _environment(url: str, region: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "sandbox",
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
    }


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        super().__init__((_HOST, port), _Connection)
        self.respond = respond
        self.connections: set[socket.socket] = set()


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(OSError, LostReply):
                while self._exchange():
                    pass
        finally:
            self.server.connections.discard(self.connection)

    def _exchange(self) -> bool:
        """Answers one request, and says whether the connection stays open."""
        self.connection.settimeout(None)
        first = self.rfile.read(1)
        if not first:
            return False
        self.connection.settimeout(_STALL_SECONDS)
        try:
            request, keep_alive = self._read_request(first + _line(self.rfile))
        except (ValueError, TimeoutError) as error:
            status = 408 if isinstance(error, TimeoutError) else 400
            self._send(
                "GET", HttpResponse(status, {"Connection": "close"}, f"Malformed request: {error}\n".encode())
            )
            return False
        self.connection.settimeout(None)
        self._send(request.method, self.server.respond(request))
        return keep_alive

    def _read_request(self, request_line: bytes) -> tuple[HttpRequest, bool]:
        parts = request_line.decode("latin-1").split()
        if len(parts) != 3 or not parts[2].startswith("HTTP/1."):
            raise ValueError("not an HTTP/1 request line")
        method, target, version = parts
        headers = _headers(self.rfile)
        if headers.get("expect", "").lower() == "100-continue":
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "chunked" in headers.get("transfer-encoding", "").lower():
            body = _chunks(self.rfile)
        else:
            body = _exactly(self.rfile, int(headers.get("content-length", 0)), _MAX_BODY)
        path, _, query = target.partition("?")
        keep_alive = version == "HTTP/1.1" and headers.get("connection", "").lower() != "close"
        return HttpRequest(method, path, query, headers, body), keep_alive

    def _send(self, method: str, response: HttpResponse) -> None:
        headers = {name.lower(): value for name, value in response.headers.items()}
        if method != "HEAD" or "content-length" not in headers:
            headers["content-length"] = str(len(response.body))
        lines = [f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        head = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")
        self.connection.sendall(head if method == "HEAD" else head + response.body)


def _line(stream: BufferedIOBase) -> bytes:
    line = stream.readline(_MAX_LINE)
    if not line.endswith(b"\n"):
        raise ValueError("a line is unfinished or too long")
    return line.rstrip(b"\r\n")


def _headers(stream: BufferedIOBase) -> dict[str, str]:
    headers: dict[str, str] = {}
    for _ in range(_MAX_HEADERS):
        line = _line(stream).decode("latin-1")
        if not line:
            return headers
        name, colon, value = line.partition(":")
        if not colon:
            raise ValueError("a header has no colon")
        headers[name.lower()] = value.strip()
    raise ValueError("too many headers")


def _exactly(stream: BufferedIOBase, size: int, most: int) -> bytes:
    if not 0 <= size <= most:
        raise ValueError("the length of the body is out of range")
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("the body is shorter than announced")
    return data


def _chunks(stream: BufferedIOBase) -> bytes:
    body = bytearray()
    while size := int(_line(stream).partition(b";")[0], 16):
        body += _exactly(stream, size, _MAX_BODY - len(body))
        _line(stream)
    _headers(stream)  # trailers
    return bytes(body)
