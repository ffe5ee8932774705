"""The package as a user gets it: in a clean environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from batchwright import __version__
from tests.cli.support import ROOT, served
from tests.release.pythons import find_python

pytestmark = pytest.mark.slow

SHIPPED = ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore", "src", "examples")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def require(found, name):
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the working tree, so that what is tested need not be committed."""
    copy = tmp_path_factory.mktemp("source")
    for name in SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".venv*"))
        else:
            shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the source distribution, which is thereby tested too."""
    built = tmp_path_factory.mktemp("dist")
    run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", built, cwd=source)
    return next(built.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    git = require(shutil.which("git"), "git")
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "Release"]):
        run(git, *arguments, cwd=source)
    return "git+" + source.as_uri().replace("file://", "file://localhost")  # pip 23 wants a host


def test_the_wheel_has_its_licence_its_metadata_and_the_example(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        metadata = archive.read(f"batchwright-{__version__}.dist-info/METADATA").decode()
    assert "License-Expression: Apache-2.0" in metadata
    assert f"batchwright-{__version__}.dist-info/licenses/LICENSE" in names
    assert f"batchwright-{__version__}.dist-info/licenses/NOTICE" in names
    assert any(name.endswith("/tfplugin6.binpb") for name in names)
    assert {"batchwright/py.typed", "batchwright/cli/example/jobs/report.json"} <= names


def test_the_pip_that_comes_with_python_installs_from_the_git_url(git_url, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path, cwd=tmp_path)
    run(tmp_path / "bin" / "pip", "install", "--no-deps", f"batchwright[sandbox] @ {git_url}", cwd=tmp_path)
    assert (tmp_path / "bin" / "batchwright").exists()


@pytest.mark.parametrize(("version", "origin"), [("current", "wheel"), ("3.13", "git_url")])
def test_a_clean_install_deploys_and_the_extra_adds_the_demo(version, origin, request, tmp_path):
    python = sys.executable if version == "current" else require(find_python(version), f"Python {version}")
    location = request.getfixturevalue(origin)
    url = location.as_uri() if origin == "wheel" else location
    environment, work = tmp_path / "environment", tmp_path / "work"
    options = {"program": [environment / "bin" / "batchwright"], "env": {"PYTHONPATH": None}}

    def install(extras):
        run(
            find_uv_bin(),
            "pip",
            "install",
            "--python",
            environment,
            f"batchwright{extras} @ {url}",
            cwd=tmp_path,
        )

    run(find_uv_bin(), "venv", "--python", python, environment, cwd=tmp_path)
    install("")
    with served(work) as wire:
        wire.copy_example()
        assert wire.run("--version", **options).out == f"batchwright {__version__}\n"
        assert wire.run("plan", "--exit-code", **options).status == 2
        assert wire.run("apply", "--yes", **options).status == 0
        assert set(wire.sandbox.revisions) == {"align:1", "report:1"}
        assert wire.run("plan", "--exit-code", **options).status == 0

        plugin = {**options, "program": [environment / "bin" / "pulumi-resource-batchwright"]}
        for extra, ran in [
            ("sandbox", wire.run("demo", **options)),
            ("sandbox", wire.run("sandbox", **options)),
            ("terraform", wire.run("terraform", "install", "mirror", **options)),
            ("pulumi", wire.run(**plugin)),
        ]:
            assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1), ran.err
            assert f"batchwright[{extra}]" in ran.err

        install("[sandbox]")
        demo = wire.run("demo", **options)
        assert demo.status == 0, demo.err
        assert "checked: The workflow SUCCEEDED" in demo.out
