"""The modules that `terraform init` has downloaded."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from batchwright.foreign.dialects.argument_table import TERRAFORM_TYPES

_BATCH_RESOURCE = re.compile(rf"""(?m)^\s*resource\s+"?aws_batch_({"|".join(TERRAFORM_TYPES.values())})\b""")


@dataclass(frozen=True)
class Download:
    source: str
    version: str  # empty unless it is from a registry
    directory: Path
    package: Path  # all that came with it, which it may refer to
    has_batch: bool  # itself, or in a module that it calls


def downloads(root: Path) -> dict[str, Download]:
    """By key, which is the names of the calls that lead to it, joined by dots."""
    store = root / os.environ.get("TF_DATA_DIR", ".terraform") / "modules"
    with suppress(OSError, ValueError, LookupError, TypeError):
        entries = {
            str(one["Key"]): one for one in json.loads((store / "modules.json").read_bytes())["Modules"]
        }
        directories = {key: (root / entry["Dir"]).resolve() for key, entry in entries.items()}
        with_batch = [key for key, directory in directories.items() if _has_batch(directory)]
        return {
            key: Download(
                str(entry.get("Source", "")),
                str(entry.get("Version", "")),
                directories[key],
                package,
                any(f"{other}.".startswith(f"{key}.") for other in with_batch),
            )
            for key, entry in entries.items()
            if key
            and directories[key].is_dir()
            and directories[key].is_relative_to(package := (store / key).resolve())
        }
    return {}


def _has_batch(directory: Path) -> bool:
    files = (path for path in directory.glob("*") if path.suffix in (".tf", ".tofu") and path.is_file())
    return any(_BATCH_RESOURCE.search(path.read_text(errors="replace")) for path in files)
