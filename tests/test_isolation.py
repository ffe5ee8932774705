"""Naming a scratch account must not let an ordinary test out."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from batchwright.sandbox import Sandbox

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
    (tmp_path / "tests").mkdir()
    shutil.copy(Path(__file__).with_name("botocore_memory.py"), tmp_path / "tests")
    (tmp_path / "test_probes.py").write_text(PROBES)
    own = {"AWS_PROFILE": "scratch", "AWS_ACCESS_KEY_ID": "own", "AWS_ENDPOINT_URL": "http://127.0.0.1:10"}
    environment = {**os.environ, **own, "BATCHWRIGHT_SCRATCH_ACCOUNT": "123456789012"}
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "2 passed" in ran.stdout, ran.stdout


def test_a_handler_of_one_client_or_session_is_no_other_s():
    session, heard = Sandbox().session(), []
    first, second = (session.create_client("batch") for _ in range(2))

    def listen(events, name):
        def handler(**_):
            heard.append(name)

        events.register("before-parameter-build.batch", handler)
        return handler

    def listeners(client):
        heard.clear()
        client.describe_job_queues()
        return list(heard)

    listen(first.meta.events, "first")
    of_the_session = listen(session, "session")
    third, fourth = (session.create_client("batch") for _ in range(2))
    third.meta.events.unregister("before-parameter-build.batch", of_the_session)
    assert [listeners(one) for one in (first, second, third, fourth)] == [["first"], [], [], ["session"]]
