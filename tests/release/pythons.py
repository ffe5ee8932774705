"""Finds an interpreter of a given version. `python -m tests.release.pythons 3.13` fails if there is none."""

import shutil
import subprocess
import sys
from pathlib import Path


def find_python(version):
    program = f"python{version}"
    candidates = [
        Path(__file__).parents[2] / ".tools" / program / "bin" / program,
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/{program}"),
        shutil.which(program),
    ]
    # pyenv puts a shim on PATH even for a version that is not active.
    return next((str(path) for path in candidates if path and _runs(path)), None)


def _runs(path):
    return Path(path).exists() and subprocess.run([path, "-V"], capture_output=True).returncode == 0


if __name__ == "__main__":
    sys.exit(find_python(sys.argv[1]) is None)
