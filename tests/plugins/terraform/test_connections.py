"""Profiles and assumed roles, over HTTP."""

import pytest

from tests.plugins.terraform.driver import Provider, Refusal, definition
from tests.world import ROLE


@pytest.fixture(autouse=True)
def endpoint(served, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", served.url)


def test_a_profile_gives_the_keys_and_the_region(sandbox, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile lab]\nregion = eu-west-1\naws_access_key_id = lab\naws_secret_access_key = lab\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    Provider(profile="lab").resource("job_definition", definition())
    assert [(call.caller, call.region) for call in sandbox.writes()] == [("lab", "eu-west-1")]
    with pytest.raises(Refusal, match="Check the provider's `region` and `profile`"):
        Provider(profile="missing").resource("job_definition", definition())


@pytest.mark.parametrize(("duration", "is_renewed"), [("1h", False), ("15m", True)])
def test_a_role_is_assumed_and_renewed_before_it_expires(sandbox, duration, is_renewed):
    role = {"role_arn": ROLE, "external_id": "shared", "duration": duration}
    Provider(assume_role=[role]).resource("job_definition", definition())
    assumed = [call for call in sandbox.calls if call.operation == "AssumeRole"]
    assert (assumed[0].params["RoleArn"], assumed[0].params["ExternalId"]) == (ROLE, "shared")
    assert (len(assumed) > 1) == is_renewed  # the SDK renews what has under 15 minutes left
    (write,) = sandbox.writes()
    assert write.caller != assumed[0].caller
