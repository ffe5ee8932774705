"""Whether a download is what a module call asks for, by the rules of `terraform get`."""

import operator
import posixpath
import re
from urllib.parse import parse_qsl, unquote

from batchwright.plugins.terraform.migration.downloads import Download

_CONSTRAINT = re.compile(r"\s*(~>|[<>!]?=|[<>])?\s*v?(\d+(?:\.\d+)*)(-[\w.-]+)?(?:\+[\w.-]+)?\s*")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "~>": operator.ge}
# Terraform records a source in full, where a call may use a shorthand. These take both to one form.
_SPELLINGS = (
    (r"^(\w+::)?(\w+://)?", ""),
    (r"^(?i:registry\.(terraform\.io|opentofu\.org))/", ""),
    (r"^([^/:@]+@[^/:]+):", r"\1/"),
    (r"^([^/.]+)\.(s3[\w.-]*\.amazonaws\.com)/", r"\2/\1/"),
    (r"\.git(?=/|$)", ""),
)


def is_what_is_asked_for(download: Download, source: str, constraints: str) -> bool:
    """Otherwise `get` has not run since the call was changed."""
    wanted = filter(str.strip, constraints.split(","))
    is_allowed = all(_allows(constraint, download.version) for constraint in wanted)
    return is_allowed and _plain(source) == _plain(download.source)


def _plain(source: str) -> tuple[str, str, list[tuple[str, str]]]:
    address, _, query = source.partition("?")
    for spelling, plain in _SPELLINGS:
        address = re.sub(spelling, plain, address)
    host, _, path = posixpath.normpath(unquote(address)).partition("/")
    return host.lower(), path, sorted(parse_qsl(query))


def _allows(constraint: str, version: str) -> bool:
    wanted, got = _CONSTRAINT.fullmatch(constraint), _CONSTRAINT.fullmatch(version)
    if not (wanted and got):
        return False
    sign, given = wanted[1] or "=", [*map(int, wanted[2].split("."))]
    limit, numbers = [*given, 0, 0][:3], [*map(int, got[2].split(".")), 0, 0][:3]
    if sign in ("=", "!="):
        return ((numbers, got[3]) == (limit, wanted[3])) == (sign == "=")
    if got[3]:  # A pre-release is chosen only by its exact name.
        return False
    if sign == "~>" and numbers[: len(given) - 1] != given[:-1]:
        return False
    return bool(_OPERATORS[sign](numbers, limit))
