"""Says what to install when an optional part is missing."""

from importlib.util import find_spec

from batchwright.model.problems import BatchwrightError

_MODULES = {
    "sandbox": ("moto", "flask", "flask_cors", "cbor2", "jsonata", "jsonpath_ng"),
    "terraform": ("grpc", "msgpack", "cryptography", "google.protobuf", "tree_sitter", "tree_sitter_hcl"),
    "pulumi": ("pulumi", "grpc"),
}


def _is_installed(module: str) -> bool:
    """`find_spec` raises for a module whose parent is missing."""
    return all(map(find_spec, (module.partition(".")[0], module)))


def require_extra(extra: str) -> None:
    """Call it before importing what needs the extra. It imports nothing itself."""
    if not all(map(_is_installed, _MODULES[extra])):
        remedy = f"Install it from where Batchwright came, as in: pip install './batchwright[{extra}]'"
        raise BatchwrightError(f"This needs the {extra} extra, batchwright[{extra}]", remedy)
