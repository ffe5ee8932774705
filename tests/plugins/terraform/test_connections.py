"""The settings that choose the account, the credentials and the endpoints, over HTTP."""

import pytest
from botocore.client import BaseClient

from batchwright.plugins.terraform.schema import ENDPOINTS
from tests.operations.calls_in_source import actions_in_source
from tests.plugins.terraform.driver import Provider, Refusal, definition
from tests.world import ROLE

POLICY = "arn:aws:iam::aws:policy/AWSBatchFullAccess"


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


def test_keys_win_over_the_environment(sandbox):
    Provider(access_key="given", secret_key="given", token="given").resource("job_definition", definition())
    assert {call.caller for call in sandbox.calls} == {"given"}


def test_the_shared_files_give_the_keys_and_the_region(sandbox, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[profile lab]\nregion = eu-west-1\n")
    (tmp_path / "keys").write_text("[lab]\naws_access_key_id = lab\naws_secret_access_key = lab\n")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("HOME", str(tmp_path))
    provider = Provider(profile="lab", shared_config_files=["~/config"], shared_credentials_files=["~/keys"])
    provider.resource("job_definition", definition())
    assert [(call.caller, call.region) for call in sandbox.writes()] == [("lab", "eu-west-1")]


def test_endpoints_win_over_the_environment_for_roles_too(sandbox, served, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    role = {"role_arn": ROLE, "policy_arns": [POLICY], "source_identity": "me", "tags": {"team": "data"}}
    provider = Provider(
        endpoints=[dict.fromkeys(ENDPOINTS, served.url)],
        use_fips_endpoint=True,
        sts_region="eu-west-1",
        assume_role=[{**role, "transitive_tag_keys": ["team"]}],
    )
    provider.resource("job_definition", definition())
    (assumed,) = [call for call in sandbox.calls if call.operation == "AssumeRole"]
    assert (assumed.region, sandbox.writes()[-1].region) == ("eu-west-1", "us-east-1")
    assert {"PolicyArns", "SourceIdentity", "Tags", "TransitiveTagKeys"} <= {
        key.partition(".")[0] for key in assumed.params
    }


def test_every_service_that_is_called_can_be_given_an_endpoint():
    services = {"states": "stepfunctions", "tag": "resourcegroupstaggingapi"}
    called = {action.partition(":")[0] for action in actions_in_source()}
    assert {services.get(prefix, prefix) for prefix in called} <= set(ENDPOINTS.values())


def test_a_web_identity_needs_no_other_credentials(sandbox, tmp_path, monkeypatch):
    asked, call = [], BaseClient._make_api_call

    def answer(client, operation, params):
        """The sandbox takes only signed requests, which this one is not."""
        if operation != "AssumeRoleWithWebIdentity":
            return call(client, operation, params)
        asked.append((params["RoleArn"], params["WebIdentityToken"]))
        keys = dict.fromkeys(("AccessKeyId", "SecretAccessKey", "SessionToken"), "web")
        return {"Credentials": {**keys, "Expiration": "2999-01-01T00:00:00Z"}}

    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    identity = [{"role_arn": ROLE, "web_identity_token_file": str(tmp_path / "token")}]
    with pytest.raises(Refusal, match="token's file cannot be read"):
        Provider(assume_role_with_web_identity=identity).resource("job_definition", definition())
    (tmp_path / "token").write_text("issued\n")
    Provider(assume_role_with_web_identity=identity).resource("job_definition", definition())
    assert asked == [(ROLE, "issued")] and [write.caller for write in sandbox.writes()] == ["web"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"forbidden_account_ids": ["123456789012"]}, "which the provider forbids"),
        ({"access_key": "given"}, "Set access_key and secret_key"),
        ({"shared_config_files": ["first", "second"]}, "reads one file"),
        ({"assume_role_with_web_identity": [{"role_arn": ROLE}]}, "is incomplete"),
    ],
)
def test_a_setting_that_cannot_be_followed_never_falls_back_on_the_environment(sandbox, settings, said):
    with pytest.raises(Refusal, match=said):
        Provider(**settings).resource("job_definition", definition())
    assert sandbox.writes() == []
