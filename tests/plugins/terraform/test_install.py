"""The mirror, the launcher and the schema."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from batchwright import __version__
from batchwright.cli.main import main
from batchwright.plugins.terraform.install import install


def launcher(mirror):
    return next(mirror.glob("terraform.local/batchwright/batchwright/*/linux_amd64/*"))


def start(mirror, **environment):
    environment = {**os.environ, "PATH": str(mirror), **environment}
    return subprocess.run([launcher(mirror)], env=environment, capture_output=True, text=True, timeout=60)


def outline(block, path=""):
    """A schema as `providers schema -json` has it, one line to an argument."""
    for name, item in block.get("attributes", {}).items():
        flags = " ".join(flag for flag in ("required", "optional", "computed") if item.get(flag))
        yield f"{path}{name} {json.dumps(item['type'])} {flags}"
    for name, item in block.get("block_types", {}).items():
        yield f"{path}{name} {item['nesting_mode']} {item.get('min_items', 0)}..{item.get('max_items', '')}"
        yield from outline(item["block"], f"{path}{name}.")


def undescribed(block, path):
    inner = {name: item["block"] for name, item in block.get("block_types", {}).items()}
    yield from (
        path + name
        for name, item in {**block.get("attributes", {}), **inner}.items()
        if not item.get("description")
    )
    for name, item in inner.items():
        yield from undescribed(item, f"{path}{name}.")


def test_the_printed_configuration_works_and_the_schema_is_pinned(workspace, tmp_path, capsys):
    """Users' configurations and states depend on every line of schema.txt."""
    assert main(["terraform", "install", str(tmp_path / 'a "mirror" ${é}')]) == 0
    (workspace.directory / "cli.tfrc").write_text(capsys.readouterr().out)
    workspace.write("")
    (found,) = json.loads(workspace.run("providers", "schema", "-json"))["provider_schemas"].values()
    schemas = {"provider": found["provider"], **found["resource_schemas"]}
    lines = sorted(line for name, item in schemas.items() for line in outline(item["block"], f"{name}."))
    assert lines == Path(__file__).with_name("schema.txt").read_text().splitlines()
    assert [path for name, item in schemas.items() for path in undescribed(item["block"], f"{name}.")] == []


def test_the_launcher_is_the_same_wherever_it_is_installed(tmp_path, monkeypatch):
    one = install(tmp_path / "one")
    monkeypatch.setattr(sys, "executable", "/elsewhere/python")
    other = install(tmp_path / "other")
    files = [
        path for mirror in (one, other) for path in mirror.glob("terraform.local/**/*") if path.is_file()
    ]
    assert (len(files), len({path.read_bytes() for path in files})) == (8, 1)


def test_the_launcher_falls_back_and_then_explains_itself(tmp_path, monkeypatch):
    python = sys.executable
    monkeypatch.setattr(sys, "executable", "/gone/python")
    mirror = install(tmp_path)
    lost = start(mirror)
    assert lost.returncode == 1 and "Batchwright was not found" in lost.stderr and lost.stdout == lost.stderr
    assert "This is a plugin" in start(mirror, BATCHWRIGHT_PYTHON=python).stderr
    assert "This is a plugin" in start(mirror, PATH=str(Path(python).parent)).stderr


def test_a_launcher_of_another_version_is_refused(capsys):
    assert main(["terraform", "serve", "0.0.1"]) == 1
    assert f"version 0.0.1, but Batchwright is {__version__}" in capsys.readouterr().out


@pytest.mark.parametrize("below", ["", "mirror"])
def test_a_file_in_the_way_is_a_clear_error(tmp_path, capsys, below):
    (tmp_path / "file").write_text("mine")
    assert main(["terraform", "install", str(tmp_path / "file" / below)]) == 1
    assert "cannot be written there" in capsys.readouterr().err
    assert (tmp_path / "file").read_text() == "mine"
