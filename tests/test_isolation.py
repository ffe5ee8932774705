"""Naming a scratch account must not let an ordinary test out."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PROBES = """
import os
import pytest

def settings():
    return [os.environ.get(f"AWS_{name}") for name in ("PROFILE", "ACCESS_KEY_ID", "ENDPOINT_URL")]

AT_IMPORT = settings()

@pytest.mark.real_aws
def test_marked():
    assert settings() == ["scratch", "own", "http://127.0.0.1:10"]

def test_ordinary():
    assert settings() == AT_IMPORT == [None, "testing", "http://127.0.0.1:9"]
"""


def test_only_real_aws_tests_get_the_callers_settings(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_probes.py").write_text(PROBES)
    own = {"AWS_PROFILE": "scratch", "AWS_ACCESS_KEY_ID": "own", "AWS_ENDPOINT_URL": "http://127.0.0.1:10"}
    environment = {**os.environ, **own, "BATCHWRIGHT_SCRATCH_ACCOUNT": "123456789012"}
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "2 passed" in ran.stdout, ran.stdout
