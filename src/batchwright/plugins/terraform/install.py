"""Writes the provider into a filesystem mirror."""

import json
import os
import sys
import tempfile
from pathlib import Path

from batchwright._version import __version__
from batchwright.model.problems import BatchwrightError

ADDRESS = "terraform.local/batchwright/batchwright"

_PLATFORMS = ("linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64")
# The lock file hashes the launcher's directory, so what differs between machines is kept outside it.
_INTERPRETER_FILE = f".batchwright-{__version__}.python"
_LAUNCHER = f"""#!/bin/sh
# Starts the provider with BATCHWRIGHT_PYTHON, the Python that installed it, or the batchwright on PATH.
python=$BATCHWRIGHT_PYTHON
if [ -z "$python" ]; then
  recorded="${{0%/*}}/../../../../../{_INTERPRETER_FILE}"
  [ -r "$recorded" ] && IFS= read -r python < "$recorded"
  [ -x "$python" ] || python=
fi
if [ -z "$python" ]; then
  command -v batchwright > /dev/null && exec batchwright terraform serve {__version__}
elif command -v "$python" > /dev/null; then
  exec "$python" -P -m batchwright terraform serve {__version__}
fi
why="Batchwright was not found. Install batchwright[terraform] and run batchwright terraform install again,"
why="$why or set BATCHWRIGHT_PYTHON to a Python that has it."
echo "$why" >&2
echo "$why" # Terraform shows only stdout.
exit 1
"""


def install(directory: Path) -> Path:
    """Returns the mirror's absolute path. Other providers and versions in it are left alone."""
    try:
        mirror = directory.resolve()
        for platform in _PLATFORMS:
            name = f"terraform-provider-batchwright_v{__version__}"
            _write(mirror / ADDRESS / __version__ / platform / name, _LAUNCHER.encode(), 0o755)
        _write(mirror / _INTERPRETER_FILE, os.fsencode(sys.executable) + b"\n", 0o644)
    except OSError as error:
        cause = f"The provider cannot be written there: {error.strerror}"
        raise BatchwrightError(cause, "Name a directory that you may write to.", str(directory)) from None
    return mirror


def cli_configuration(mirror: Path) -> str:
    path = json.dumps(str(mirror), ensure_ascii=False).replace("${", "\\u0024{")
    return f"""provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = ["{ADDRESS}"]
  }}
  direct {{
    exclude = ["{ADDRESS}"]
  }}
}}"""


def _write(file: Path, content: bytes, mode: int) -> None:
    """All at once, because a run may be starting it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        draft.write_bytes(content)
        draft.chmod(mode)
        draft.replace(file)
