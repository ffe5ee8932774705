"""A secret stays out of imported files, plans and logs, without anyone having marked it."""

import json
import re
from base64 import b16encode, b64encode, urlsafe_b64encode
from random import Random

import pytest

from batchwright.model.secret_names import named_secrets
from tests.operations.support import (
    ARN,
    MIME,
    assert_adopts_with_tags_alone,
    imported,
    make_machine,
    make_template,
    parsed,
    register,
)
from tests.operations.test_iam_policy import assert_allowed
from tests.operations.test_run import small
from tests.world import definition, passing, submit_task

SECRETS = {
    "DB_PASSWORD": "hunter2",
    "PGPASSWORD": "hunter2 two",
    "API_TOKEN": "hunter2-token",
    "apiKey": "hunter2-key",
    "MYSQL_PWD": "hunter2-pwd",
    "SECRET_KEY_BASE": "hunter2-base",
    "GITHUB_TOKEN_2": "$hunter2",
    "AWS_SECRET_ACCESS_KEY": "/hunter2UtnFEMI/K7MDENG/bPxRfiCYEXAMPLEK",
    "DATABASE_URL": "postgres://app:hunter2-url@db/lab",
    "CACHE_URL": "redis://app:a$b@hunter2-cache@db/0",
    "REPOSITORY": "https://ghp_hunter2hunter2hunter2@example.com/lab.git",
    "DBPASS": "hunter2-pass",
    "DB_PW_PROD": "hunter2-pw",
    "JSON": '{"db": {"password": "hunter2-json"}}',
    "YAML": "db:\n  password: hunter2-yaml\n",
    "INI": "[db]\npassword = hunter2-ini\n",
    "SCRIPT": "login --password hunter2-script && work",
    "HEADER": "Authorization: Bearer hunter2-bearer",
}
PUBLIC = {
    "DB_PASSWORD": "arn:aws:secretsmanager:us-east-1:123456789012:secret:db",
    "API_TOKEN": "/myApp/prod/apiToken",
    "CREDENTIALS": "s3://lab/credentials.json",
    "PASSWORD_FILE": "password.txt",
    "SECRET_NAME": "prod/db",
    "TOKEN_URL": "https://example.com/token",
    "USE_TOKEN": "true",
    "MAX_TOKENS": "4096",
    "TOKENIZER": "bert",
    "S3_KEY": "inputs/a.bam",
    "BYPASS": "cache",
    "GOOGLE_APPLICATION_CREDENTIALS": "keys/account.json",
    "SSH_KEY": "$HOME/.ssh/id",
    "MAX_TOKEN": "512",
    "LOGIN": "aws ecr get-login-password | docker login --password-stdin example.com",
    "SCRIPT": 'login --token "$TOKEN" --password $PASSWORD --no-password host',
    "JSON": '{"token": "$TOKEN"}',
}


def store(world, name, value):
    world.ssm.put_parameter(Name=name, Value=value, Type="SecureString", Overwrite=True)


def test_what_is_named_as_a_secret_becomes_a_lookup_and_is_adopted_unchanged(world, cli):
    register(world, "align", passing(**SECRETS))
    ran = cli("import", "--stack", "s", "--all")
    assert ran.status == 0 and "hunter2" not in ran.out + ran.err
    assert "would" not in ran.err
    for parameter, name in re.findall(r"SecureString parameter (\S+/(\w+)/value)", ran.err):
        store(world, parameter, SECRETS[name])
    world.file.write_text(ran.out)
    assert "hunter2" not in cli("plan", "--adopt", "--full").out
    assert_adopts_with_tags_alone(world, 1)


@pytest.mark.parametrize(("name", "value"), SECRETS.items())
def test_each_is_found_by_itself(name, value):
    assert any("hunter2" in secret for secret in named_secrets({name: value}))


def test_any_key_that_looks_random_is_a_secret():
    random = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"
    words = {"SORT_KEY": "customerAccountIdentifier", "S3_KEY": "runs/2026/Sample01.bam", "KEY": "a" * 40}
    words |= {"MODEL_KEY": "Llama3InstructFineTuned8B", "RUN_KEY": "HG002NovaSeq6000PCRFree30x"}
    words |= {"Key": "CostCenter2024Genomics", "CACHE_KEY": "9f86d081884c7d659a2feaa0c55ad015"}
    assert named_secrets({"STRIPE_KEY": random, **words}) == {random}


@pytest.mark.parametrize(
    ("start", "encode"),
    [("sk-proj-", urlsafe_b64encode), ("AIzaSy", urlsafe_b64encode), ("", b64encode), ("", b16encode)],
)
def test_vendors_keys_of_each_shape_are_found(start, encode):
    keys = [start + encode(Random(seed).randbytes(32)).decode() for seed in range(500)]
    assert [key for key in keys if not named_secrets({"VENDOR_KEY": key})] == []


def test_what_only_says_where_a_secret_is_stays_in_the_file(world):
    register(world, "align", passing(**PUBLIC))
    variables = parsed(imported(world))["jobDefinitions"]["align"]["containerProperties"]["environment"]
    assert {one["name"]: one["value"] for one in variables} == PUBLIC


def test_it_is_hidden_wherever_it_is(world):
    register(world, "named", passing(DB_PASSWORD="hunter2"))
    register(world, "again", definition(container={"command": ["mysql", "-p", "hunter2"]}))
    register(world, "flag", definition(container={"command": ["run", "--api-key", "hunter3"]}))
    register(world, "shell", definition(container={"command": ["sh", "-c", "TOKEN='hunter4' run"]}))
    register(world, "parameter", definition(parameters={"db_password": "hunter5"}))
    make_template(world, text=MIME.replace("if true", "export DB_PASSWORD=hunter6\nif true"))
    task = submit_task("named")
    task["Parameters"]["ContainerOverrides"] = {"Environment": [{"Name": "API_TOKEN", "Value": "hunter7"}]}
    make_machine(world, "nightly", task)
    assert "hunter" not in repr(imported(world))


def test_a_password_that_is_also_a_name_breaks_no_link(world):
    request = definition(
        "postgres:16", container={"environment": [{"name": "PGPASSWORD", "value": "postgres"}]}
    )
    register(world, "postgres-dump", request)
    make_machine(world, "nightly", submit_task(ARN + "job-definition/postgres-dump:1"))
    text = imported(world).text
    assert "${{ jobDefinitions.postgres-dump.arn }}" in text and "postgres:16" in text
    assert "parameter /batchwright/moved/jobDefinitions/postgres-dump/PGPASSWORD/value" in " ".join(
        text.replace("#", "").split()
    )


def test_an_offline_import_hides_it_too(world):
    attributes = {
        "arn": ARN + "job-definition/align:1",
        "name": "align",
        "type": "container",
        "container_properties": json.dumps(passing(DB_PASSWORD="hunter2")["containerProperties"]),
    }
    record = {"mode": "managed", "type": "aws_batch_job_definition", "name": "align"}
    state = world.file.with_name("state.json")
    state.write_text(
        json.dumps({"version": 4, "resources": [{**record, "instances": [{"attributes": attributes}]}]})
    )
    result = imported(world, terraform=state, offline=True)
    assert "DB_PASSWORD" in result.text and "hunter2" not in repr(result)


def test_a_plan_that_takes_it_out_does_not_show_it(world, cli):
    register(world, "align", passing(DB_PASSWORD="hunter2"), {})
    world.file.write_text(json.dumps(small()))
    ran = cli("plan", "--adopt", "--target", "jobDefinitions.align")
    assert "DB_PASSWORD" in ran.out and "hunter2" not in ran.out + ran.err


@pytest.mark.parametrize("afterwards", ["rotated", "applied", "deregistered", "no file", "denied"])
@pytest.mark.parametrize(
    "container",
    [
        {"environment": [{"name": "DB", "value": "${{ ssm./key }}"}]},
        {"environment": [{"name": "DB", "value": "host=db;login=${{ ssm./key }};mode=fast"}]},
        {"command": ["sh", "-c", "login ${{ ssm./key }} && work"]},
    ],
)
def test_the_value_that_a_job_was_given_stays_masked(world, cli, container, afterwards):
    store(world, "/key", "hunter2-old")
    world.apply(small(container=container))
    command = ["sh", "-c", "echo work with hunter2-old; exit 1"]
    job = world.submit(containerOverrides={"command": command})
    world.advance(600)
    store(world, "/key", "hunter2-new")
    if afterwards == "rotated":
        ran = cli("run", "align", "--", *command)
        assert "(sensitive)" in ran.out and "hunter2" not in ran.out + ran.err
    else:
        world.apply()
    if afterwards == "deregistered":
        world.batch.deregister_job_definition(jobDefinition="align:1")
    if afterwards == "no file":
        world.file.unlink()
    if afterwards == "denied":
        world.sandbox.deny("batch:DescribeJobDefinitions")
    for name in ("logs", "why"):
        ran = cli(name, job)
        assert "(sensitive)" in ran.out and "hunter2" not in ran.out + ran.err
        assert "echo work with" in ran.out or afterwards in ("no file", "denied")


def test_a_secret_that_a_caller_gives_is_masked_by_its_name(world, cli):
    world.apply(small())
    overrides = {"command": ["echo", "hunter2"], "environment": [{"name": "API_TOKEN", "value": "hunter2"}]}
    job = world.submit(containerOverrides=overrides)
    world.advance(600)
    assert cli("logs", job).out.splitlines()[-1] == "echo (sensitive)"
    assert_allowed(world, lambda: world.deployment().why(job), "why")


def test_one_that_the_file_spells_out_is_not_shown_nor_is_a_copy_of_it(world, cli):
    variables = [{"name": "DB_PASSWORD", "value": "hunter2"}]
    world.apply(small(container={"environment": variables}))
    copy = {"environment": variables, "command": ["mysql", "-p", "hunter2"], "image": "hunter2:1"}
    world.file.write_text(json.dumps(small(container=copy)))
    for command in (["render"], ["plan", "--output", "json"], ["apply", "--yes"], ["history"]):
        ran = cli(*command)
        assert ran.status == 0 and "(sensitive)" in ran.out and "hunter2:1" in ran.out
        assert "hunter2" not in (ran.out + ran.err).replace("hunter2:1", "")


@pytest.mark.parametrize(
    "container",
    [{"environment": ["DB_PASSWORD=hunter2"]}, {"command": "run --token hunter2"}],
)
def test_an_error_does_not_quote_it(world, cli, container):
    world.file.write_text(json.dumps(small(container=container)))
    ran = cli("validate")
    assert ran.status == 1 and "(secret)" in ran.err and "hunter2" not in ran.out + ran.err
