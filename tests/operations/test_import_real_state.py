"""A stack that the real AWS provider made moves over, and Terraform lets go of it without a write."""

import pytest
import yaml

from batchwright import Deployment
from tests.operations.support import TAGGING
from tests.plugins.terraform.conftest import sandbox, served
from tests.plugins.terraform.test_aws_provider import REQUIREMENTS, workspace

__all__ = ["sandbox", "served", "workspace"]

pytestmark = pytest.mark.aws_provider


def test_import_hand_over_and_adopt(workspace, sandbox, tmp_path):
    workspace.apply()
    count = len(workspace.instances())
    deployment = Deployment(tmp_path / "batchwright.yaml", session=sandbox.session("batchwright"))
    state = workspace.directory / "terraform.tfstate"
    imported = deployment.import_stack("moved", terraform=state)
    offline = deployment.import_stack("moved", terraform=state, offline=True)
    assert len(imported.addresses) == count
    assert yaml.safe_load(offline.text) == yaml.safe_load(imported.text)

    workspace.write(imported.handover, REQUIREMENTS)
    assert workspace.writes_of(workspace.apply) == []
    assert workspace.instances() == {}

    (tmp_path / "batchwright.yaml").write_text(imported.text)
    assert deployment.apply(adopt=True).ok
    writes = [call.operation for call in sandbox.writes("batchwright")]
    assert (len(writes), set(writes)) == (count, TAGGING)
    assert deployment.plan().changes == ()
