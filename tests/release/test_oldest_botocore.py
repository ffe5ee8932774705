"""The oldest botocore that pyproject.toml allows. An old one refuses and hides new fields (QL6)."""

import os
import re
import subprocess
import sys

import pytest
from botocore.loaders import Loader
from uv import find_uv_bin

from tests.cli.support import ROOT

pytestmark = pytest.mark.slow

OLDEST = re.search(r'"botocore>=([\d.]+)', (ROOT / "pyproject.toml").read_text())[1]
SERVICES = ("batch", "stepfunctions", "ec2", "events", "scheduler", "pipes", "s3")
# A name of one word, such as "add", turns up in the source by chance.
COMPOUND_NAME = re.compile(r"\b(?:[A-Za-z][a-z0-9]+[A-Z]\w*|[A-Z0-9]+_[A-Z0-9_]+)\b")


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    """A directory that holds it, to go before the installed one on the path."""
    target = tmp_path_factory.mktemp("oldest")
    install = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--no-deps", "--target", target]
    done = subprocess.run([*install, f"botocore=={OLDEST}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return target


def names_in_model(loader, service):
    model = loader.load_service_model(service, "service-2")
    shapes = model["shapes"].values()
    fields = {name for shape in shapes for name in (*shape.get("members", ()), *shape.get("enum", ()))}
    return fields | set(model["operations"])


def test_it_has_every_operation_field_and_value_that_the_source_names(oldest):
    files = (ROOT / "src").rglob("*.py")
    named = {name for path in files for name in COMPOUND_NAME.findall(path.read_text())}
    old = Loader([str(oldest / "botocore" / "data")], include_default_search_paths=False)
    lacking = {
        (service, name)
        for service in SERVICES
        for name in named & (names_in_model(Loader(), service) - names_in_model(old, service))
    }
    assert lacking == set(), "Raise botocore's lower bound in pyproject.toml."


def test_every_kind_is_deployed_and_changed_on_it(oldest):
    program = (
        "import sys, botocore, pytest;"
        f"assert botocore.__version__ == {OLDEST!r};"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    tests = ["tests/kinds/test_clearing_fields.py", "tests/runner/test_call_counts.py"]
    done = subprocess.run(
        [sys.executable, "-c", program, "-q", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(oldest), str(ROOT / "src")])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
