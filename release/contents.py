"""What goes into a built provider, and the licences of that."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

import batchwright
from batchwright.model.values import Kind

_PACKAGE = Path(batchwright.__file__).parent
# Beside STS, botocore makes clients of these by itself, for the credentials of a profile.
_FOR_CREDENTIALS = {"sso", "sso-oidc", "signin"}
_OF_ONE_TOOL = {
    "terraform": ["batchwright.plugins.terraform", "cryptography", "msgpack"],
    "pulumi": ["batchwright.plugins.pulumi", "batchwright.pulumi", "pulumi"],
}
_NEVER_USED = [
    "batchwright.cli",
    "batchwright.sandbox",
    "debugpy",
    "pip",
    "setuptools",
    "sqlite3",
    "tkinter",
    "readline",
]
_OF_EVERY_SYSTEM = ("libstdc++", "libgcc_s")  # as for any manylinux wheel
_LICENCE = re.compile("licen[cs]e|copying|notice", re.IGNORECASE)


def modules() -> list[str]:
    """Those that are imported by name, which PyInstaller cannot see."""
    return ["tzdata", *(f"batchwright.kinds.{kind.name.lower()}.spec" for kind in Kind)]


def data(tool: str) -> list[tuple[str, str]]:
    found = (_PACKAGE / "plugins" / tool).glob("*.binpb")
    return [(str(file), f"batchwright/plugins/{tool}") for file in found]


def left_out(tool: str) -> list[str]:
    return [*_NEVER_USED, *(name for other, names in _OF_ONE_TOOL.items() if other != tool for name in names)]


def is_needed(destination: str) -> bool:
    """botocore's models are most of its size, and all but a few are of services that we never call."""
    parts = Path(destination).parts
    if parts[-1].startswith(_OF_EVERY_SYSTEM):
        return False
    is_a_model = parts[:2] == ("botocore", "data") and len(parts) > 3
    return not is_a_model or (parts[2] in _services() and parts[-1] != "examples-1.json")


@cache
def _services() -> set[str]:
    """Every word that the source has in quotes. So a service that it starts to call cannot be forgotten."""
    files = (file for file in _PACKAGE.rglob("*.py") if "sandbox" not in file.relative_to(_PACKAGE).parts)
    return _FOR_CREDENTIALS.union(*(re.findall(r'"([a-z0-9-]+)"', file.read_text()) for file in files))


def licences(sources: Iterable[str]) -> list[tuple[str, str, str]]:
    """As entries for PyInstaller. A file that is of no known package stops the build."""
    owners = {file: (name, texts) for name, files, texts in _packages() for file in files}
    bundled = {}
    for source in (Path(source).resolve() for source in sources if source and Path(source).is_absolute()):
        if source in owners:
            name, bundled[name] = owners[source]
        elif not source.is_relative_to(Path.cwd()) or source.is_relative_to(sys.prefix):
            raise SystemExit(f"{source} would be bundled, and its licence is not known.")
    if lacking := [name for name, texts in bundled.items() if not texts]:
        raise SystemExit(f"These would be bundled, and come with no licence: {', '.join(lacking)}")
    return [
        (f"licences/{name}/{number}-{text.name}", str(text), "DATA")
        for name, texts in bundled.items()
        for number, text in enumerate(sorted(texts), 1)
    ]


def _packages() -> Iterator[tuple[str, list[Path], list[Path]]]:
    """Each one's name, files and licences: Python and its libraries, and then what is installed in it."""
    for record in Path(sys.prefix, "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        texts = Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
        files = [Path(sys.prefix, file).resolve() for file in package["files"]]
        yield f"{package['name']}-{package['version']}", files, list(filter(Path.is_file, texts))
    for distribution in metadata.distributions():
        files = [Path(str(file.locate())).resolve() for file in distribution.files or ()]
        own = [file for file in files if _LICENCE.search(file.name) and file.suffix not in (".py", ".pyc")]
        yield f"{distribution.name}-{distribution.version}", files, own
