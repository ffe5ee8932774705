"""`python -m release terraform`, `pulumi` or `publish`. The Makefile runs it with the right Python."""

import argparse
import subprocess
import sys
from pathlib import Path

from release import archives

_BUILD = Path("build")


def build(tool: str, dist: Path) -> None:
    recipe = Path(__file__).with_name("provider.spec")
    options = [
        "--noconfirm",
        "--clean",
        "--log-level=WARN",
        f"--distpath={_BUILD}",
        f"--workpath={_BUILD}/work",
    ]
    if subprocess.call(
        [sys.executable, "-m", "PyInstaller", *options, recipe, "--", tool, archives.PROGRAMS[tool]]
    ):
        raise SystemExit(1)
    built = _BUILD / tool
    if (glibc := archives.glibc_needed_by(built)) > archives.NEWEST_GLIBC:
        raise SystemExit(f"{built} needs glibc 2.{glibc}, and the manual promises 2.{archives.NEWEST_GLIBC}.")
    dist.mkdir(parents=True, exist_ok=True)
    archive = archives.for_terraform(built, dist) if tool == "terraform" else archives.for_pulumi(built, dist)
    size = archive.stat().st_size
    if size > archives.LARGEST:
        archive.unlink()
        raise SystemExit(f"{archive} would have {size:,} bytes, and the limit is {archives.LARGEST:,}.")
    print(f"{archive}: {size / 1e6:.0f} MB" + (f", needs glibc 2.{glibc}" if glibc else ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=[*archives.PROGRAMS, "publish"])
    parser.add_argument("--dist", type=Path, default=Path("dist"))
    parser.add_argument("--key", default="", help="the GPG key that signs SHA256SUMS")
    arguments = parser.parse_args()
    if arguments.step == "publish":
        archives.publish(arguments.dist, arguments.key)
    else:
        build(arguments.step, arguments.dist)


if __name__ == "__main__":
    main()
