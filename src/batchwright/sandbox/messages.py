"""HTTP messages, as the server, the wire protocols and moto pass them around."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str  # still percent-encoded
    query: str
    headers: dict[str, str]  # names in lower case
    body: bytes


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: bytes
