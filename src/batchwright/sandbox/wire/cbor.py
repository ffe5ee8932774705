"""Enough of CBOR (RFC 8949) for the tagging API, which newer SDKs may call in it."""

from io import BytesIO
from typing import Any

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG, _SIMPLE = range(8)
_SIMPLE_VALUES = {20: False, 21: True, 22: None, 23: None}
_INDEFINITE = 31
_BREAK = object()


def dumps(value: Any) -> bytes:
    if isinstance(value, bool):
        return _head(_SIMPLE, 21 if value else 20)
    if isinstance(value, int):
        return _head(_UNSIGNED, value) if value >= 0 else _head(_NEGATIVE, -1 - value)
    if isinstance(value, list):
        return _head(_ARRAY, len(value)) + b"".join(map(dumps, value))
    if isinstance(value, dict):
        return _head(_MAP, len(value)) + b"".join(dumps(key) + dumps(item) for key, item in value.items())
    text = str(value).encode(errors="replace")
    return _head(_TEXT, len(text)) + text


def loads(data: bytes) -> Any:
    return _read(BytesIO(data))


def _head(major: int, argument: int) -> bytes:
    if argument < 24:
        return bytes([major << 5 | argument])
    width = next(power for power in range(4) if argument < 256 ** (1 << power))
    return bytes([major << 5 | 24 + width]) + argument.to_bytes(1 << width)


def _take(stream: BytesIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("the CBOR ends early")
    return data


def _read(stream: BytesIO) -> Any:
    major, detail = divmod(_take(stream, 1)[0], 32)
    if detail == _INDEFINITE:
        return _BREAK if major == _SIMPLE else _assemble(major, list(iter(lambda: _read(stream), _BREAK)))
    argument = detail if detail < 24 else int.from_bytes(_take(stream, 1 << (detail - 24)))
    if major in (_UNSIGNED, _NEGATIVE):
        return argument if major == _UNSIGNED else -1 - argument
    if major in (_BYTES, _TEXT):
        return _take(stream, argument).decode()
    if major in (_ARRAY, _MAP):
        return _assemble(major, [_read(stream) for _ in range(argument * (2 if major == _MAP else 1))])
    if major == _SIMPLE and detail in _SIMPLE_VALUES:
        return _SIMPLE_VALUES[detail]
    raise ValueError("CBOR floats and tags are not supported")


def _assemble(major: int, items: list[Any]) -> Any:
    if major == _MAP:
        return dict(zip(items[::2], items[1::2], strict=True))
    return items if major == _ARRAY else "".join(items)
