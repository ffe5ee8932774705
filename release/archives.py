"""Packs a built provider in the forms that Terraform, a registry and Pulumi take."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

from batchwright import __version__
from batchwright.plugins.terraform.install import ADDRESS

PROGRAMS = {
    "terraform": f"terraform-provider-batchwright_v{__version__}",
    "pulumi": "pulumi-resource-batchwright",
}
LARGEST = 50_000_000  # bytes
NEWEST_GLIBC = 28  # The Makefile asks for wheels that are made for 2.28.

_RELEASE = f"terraform-provider-batchwright_{__version__}"
_SYSTEM = platform.system().lower()
_MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def for_terraform(built: Path, dist: Path) -> Path:
    archive = dist / f"{_RELEASE}_{_SYSTEM}_{_MACHINE}.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for file in _files_in(built):  # Terraform would unpack a link as text, so each becomes a copy.
            packed.write(file, file.relative_to(built))
    return archive


def for_pulumi(built: Path, dist: Path) -> Path:
    archive = dist / f"{PROGRAMS['pulumi']}-v{__version__}-{_SYSTEM}-{_MACHINE}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=6, dereference=True) as packed:
        for file in _files_in(built):
            packed.add(file, file.relative_to(built))
    return archive


def glibc_needed_by(built: Path) -> int:
    """The minor version, or 0 where there is no glibc."""
    programs = (data for data in map(Path.read_bytes, _files_in(built)) if data.startswith(b"\x7fELF"))
    return max((int(minor) for data in programs for minor in re.findall(rb"GLIBC_2\.(\d+)", data)), default=0)


def publish(dist: Path, key: str) -> None:
    """Writes the mirror, the manifest and the sums, for the zips of every platform that `dist` has."""
    zips, mirror = sorted(dist.glob(f"{_RELEASE}_*.zip")), dist / "mirror" / ADDRESS
    if not zips:
        raise SystemExit(f"{dist} has no provider of version {__version__}. Run `make provider`.")
    mirror.mkdir(parents=True, exist_ok=True)
    for file in zips:
        shutil.copy(file, mirror)
    manifest = dist / f"{_RELEASE}_manifest.json"
    manifest.write_text(json.dumps({"version": 1, "metadata": {"protocol_versions": ["6.0"]}}) + "\n")
    sums, signature = dist / f"{_RELEASE}_SHA256SUMS", dist / f"{_RELEASE}_SHA256SUMS.sig"
    lines = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in [*zips, manifest])
    sums.write_text("".join(lines))
    signature.unlink(missing_ok=True)  # It would be of other sums.
    if key and subprocess.call(["gpg", "--local-user", key, "--output", signature, "--detach-sign", sums]):
        raise SystemExit(f"gpg could not sign with the key {key}. `gpg --list-secret-keys` shows the keys.")


def _files_in(directory: Path) -> list[Path]:
    return sorted(filter(Path.is_file, directory.rglob("*")))
