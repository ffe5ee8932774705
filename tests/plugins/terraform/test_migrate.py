"""`terraform migrate`, on text alone. `test_aws_provider` applies what it writes."""

import json

import pytest

from batchwright.cli.main import main

REQUIRED = 'batchwright = { source = "terraform.local/batchwright/batchwright" }'
HEAD = f"terraform {{\n  required_providers {{\n    {REQUIRED}\n  }}\n}}\n\n"
QUEUE = 'resource "aws_batch_job_queue" "main" {\n  name = "main"\n}\n'


def moved(address):
    return f"\nmoved {{\n  from = aws_batch_{address}\n  to   = batchwright_{address}\n}}\n"


MOVED_QUEUE = QUEUE.replace("aws_batch", "batchwright") + moved("job_queue.main")


@pytest.fixture
def migrate(tmp_path, capsys, monkeypatch):
    """Takes files, and returns them as they are afterwards. Asserts that a second run changes nothing."""
    monkeypatch.chdir(tmp_path)

    def files():
        return {str(p.relative_to(tmp_path)): p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()}

    def migrate(given, directory=".", status=0, flags=()):
        for name, text in given.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        before = files()
        assert main(["terraform", "migrate", *flags, directory]) == status and files() == before
        migrate.shown, migrate.said = capsys.readouterr()
        assert main(["terraform", "migrate", *flags, directory, "--yes"]) == status
        after = files()
        capsys.readouterr()
        if status:
            assert after == before
        else:
            main(["terraform", "migrate", *flags, directory, "--yes", "--output", "json"])
            assert json.loads(capsys.readouterr().out)["files"] == [] and files() == after
        return {name: text.decode(errors="replace") for name, text in after.items()}

    return migrate


def test_references_change_and_text_and_data_sources_do_not(migrate):
    uses = """
# aws_batch_job_queue.main is the queue
data "aws_batch_job_queue" "main" { name = "aws_batch_job_queue.main" }
output "all"   {   value = [for q in {T}_job_queue.main : q.arn] /* aws_batch_job_queue.main */ }
locals {
  splat  = {T}_job_queue.main[*].arn
  data   = data.aws_batch_job_queue.main.arn
  other  = var.aws_batch_job_queue.main
  text   = "é aws_batch_job_queue.main $${aws_batch_job_queue.main.arn} ${{T}_job_queue.main["a"].arn}"
  script = <<-EOT
    aws_batch_job_queue.main %{ for q in {T}_job_queue.main }${q.arn}%{ endfor }
  EOT
}
resource "null_resource" "after" {
  depends_on = [{T}_job_queue.main, "{T}_job_queue.main"]
}
moved {
  from = aws_batch_job_queue.earlier
  to   = aws_batch_job_queue.main
}
"""
    after = migrate({"main.tf": QUEUE, "uses.tf": uses.replace("{T}", "aws_batch")})
    assert after == {"main.tf": HEAD + MOVED_QUEUE, "uses.tf": uses.replace("{T}", "batchwright")}
    assert '-resource "aws_batch_job_queue" "main" {' in migrate.shown and "uses.tf" not in migrate.said


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace('"main"\n}', '"main"\n} # the end').replace("\n", "\r\n"),
    ],
)
def test_a_file_stays_as_it_was_saved(migrate, saved):
    assert migrate({"main.tf": saved(QUEUE)}) == {"main.tf": saved(HEAD + MOVED_QUEUE)}


def test_providers_get_twins_and_reach_local_modules(migrate):
    root = """terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}
provider "aws" { region = "us-east-1" }
provider "aws" {
  alias      = "eu"
  region     = var.region
  secret_key = "hunter2"
  access_key = "hunter1"
  default_tags {
    tags = { team = "data" }
  }
}
module "outer" {
  source    = "../outer"
  providers = { aws = aws.eu }
}
import {
  to = module.outer.module.inner["a"].aws_batch_job_queue.main
  id = "main"
}
"""
    outer = 'module "inner" {\n  source = "./inner"\n  providers = {\n    aws.far = aws # all\n  }\n}\n'
    inner = QUEUE.replace('  name = "main"', "  provider = aws.far")
    after = migrate({"root/main.tf": root, "outer/main.tf": outer, "outer/inner/main.tf": inner}, "root")
    twin = root[root.index('provider "aws" {\n') : root.index("module")].replace("aws", "batchwright")
    for expected in (twin, "{ batchwright = batchwright.eu, aws = aws.eu }", '"].batchwright_job_', REQUIRED):
        assert expected in after["root/main.tf"]
    assert after["root/main.tf"].count('provider "batchwright"') == 1
    assert "    batchwright.far = batchwright\n    aws.far         = aws # all\n" in after["outer/main.tf"]
    assert "configuration_aliases = [batchwright.far]" in after["outer/inner/main.tf"]
    assert "provider = batchwright.far" in after["outer/inner/main.tf"]
    assert "Other configurations may share" in migrate.said
    assert "hunter" not in migrate.shown + migrate.said

    second = migrate({"second/main.tf": root.partition("import")[0]}, "second")
    assert second["second/main.tf"] == after["root/main.tf"].partition("import")[0]


def test_the_names_of_version_5_become_todays(migrate):
    text = """resource "aws_batch_compute_environment" "e" {
  compute_environment_name = "e"
}
resource "aws_batch_job_queue" "main" {
  compute_environments = [aws_batch_compute_environment.e.arn]
  name                 = aws_batch_compute_environment.e.compute_environment_name
}
"""
    after = migrate({"main.tf": text})["main.tf"]
    assert '  name = "e"' in after and "environment.e.name\n" in after
    assert '_order" {\n    for_each = [batchwright_compute_environment.e.arn]\n    content {\n' in after
    assert "main.tf:6" in migrate.said and "physical_name" in migrate.said


def test_an_override_is_renamed_and_moved_once(migrate):
    after = migrate({"main.tf": QUEUE, "a_override.tf": QUEUE})
    assert after == {"main.tf": HEAD + MOVED_QUEUE, "a_override.tf": MOVED_QUEUE.partition("\nmoved")[0]}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("out.tf.json", '{"output": {"a": {"value": "${aws_batch_job_queue.main.arn}"}}}', "JSON is not"),
        ("new.tf", HEAD + QUEUE.replace("aws_batch", "batchwright"), "exists too"),
    ],
)
def test_what_cannot_be_moved_safely_is_left_and_named(migrate, name, text, said):
    assert migrate({"main.tf": QUEUE, name: text}) == {"main.tf": QUEUE, name: text}
    assert "main.tf:1: aws_batch_job_queue.main is not moved" in migrate.said and said in migrate.said


def test_a_module_that_is_not_local_is_named(migrate):
    calls = 'module "jobs" { source = "git::https://token@example.test/x" }\n'
    calls += 'module "vpc" { source = "a/vpc/aws" }'
    listing = json.dumps({"Modules": [{"Key": "jobs", "Dir": ".terraform/modules/jobs"}]})
    files = {
        "main.tf": calls,
        ".terraform/modules/modules.json": listing,
        ".terraform/modules/jobs/a.tf": QUEUE,
    }
    assert migrate(files) == files
    assert "module jobs are not moved" in migrate.said and "not looked at: vpc" in migrate.said
    assert "token" not in migrate.said
    assert migrate.shown == "Nothing was moved. To move jobs, pass --vendor.\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('\n\nresource "a" "b" {\n  x = = 1\n}\n', "z.tf:4: this cannot be read as HCL"),
        (QUEUE.encode("utf-16"), "z.tf: it is not UTF-8"),
        ('module "m" { source = "./gone" }', "z.tf:1: the directory gone cannot be read"),
        ("#" * 2**21 + "\n", "over 2 MiB"),
    ],
    ids=["syntax", "encoding", "module", "size"],
)
def test_one_bad_file_changes_nothing(migrate, text, said):
    migrate({"main.tf": QUEUE, "z.tf": text}, status=1)
    assert said in migrate.said


AWS = 'provider "aws" {\n  region = "eu-west-1"\n}\n'
CALL = 'module "jobs" {\n  source = "./jobs"\n}\n'


def provider(setting, name="aws"):
    return f'provider "{name}" {{\n  {setting}\n}}\n'


def test_an_empty_provider_block_in_a_module_stands_for_its_callers(migrate):
    after = migrate({"main.tf": AWS + CALL, "jobs/main.tf": 'provider "aws" {}\n' + QUEUE})
    assert AWS.replace("aws", "batchwright") in after["main.tf"]
    assert 'provider "batchwright"' not in after["jobs/main.tf"]


def test_an_override_may_choose_a_modules_provider(migrate):
    far = AWS.replace("region", 'alias = "far"\n  assume_role { external_id = "hunter2" }\n  region')
    override = 'module "jobs" {\n  providers = { aws = aws.far }\n}\n'
    after = migrate({"main.tf": far + CALL, "override.tf": override, "jobs/main.tf": QUEUE})
    assert "batchwright = batchwright.far" in after["override.tf"]
    assert after["main.tf"].count("hunter2") == 2 and "hunter2" not in migrate.shown


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"main.tf": QUEUE, "p.tf.json": '{"terraform": {"required_providers": {}}}'}, "p.tf.json: Its"),
        ({"main.tf": QUEUE + provider("default_tags {}") + 'provider "batchwright" {}\n'}, "default_tags"),
        ({"main.tf": QUEUE + provider('tag_policy_compliance = "error"')}, "tag_policy_compliance"),
        (
            {"main.tf": CALL, "jobs/a.tf": HEAD + QUEUE.replace('name = "main"', "provider = aws.b")},
            "[batchwright.b]",
        ),
        (
            {"main.tf": QUEUE + "locals { a = [for e in local.all : e.compute_environment_name] }\n"},
            "now called name",
        ),
    ],
)
def test_what_needs_a_hand_is_said(migrate, files, said):
    migrate(files)
    assert said in migrate.said


@pytest.mark.parametrize(
    "setting",
    [
        'access_key = "hunter2"',
        'secret_key = coalesce(\n    var.key,\n    "hunter2",\n  )',
        "token = <<-END\n    hunter2\n  END",
        'shared_config_files = ["~/.aws/other"]',
        "shared_credentials_files = var.files",
        'forbidden_account_ids = ["123456789012"]',
        'sts_region = "eu-west-1"',
        'custom_ca_bundle = "ca.pem"',
        "use_fips_endpoint = true",
        "use_dualstack_endpoint = true",
        'endpoints { sfn = "http://me:hunter2@127.0.0.1:9" }',
        'assume_role_with_web_identity {\n    role_arn = var.role\n\n    web_identity_token = "hunter2"\n  }',
        'assume_role {\n    # It was hunter2.\n    policy_arns     = ["a"]\n    source_identity = "me"\n  }',
        'dynamic "assume_role" {\n    for_each = ["hunter2"]\n    content { external_id = var.id }\n  }',
    ],
)
def test_what_decides_the_account_is_carried_over_and_no_secret_is_shown(migrate, setting):
    after = migrate({"main.tf": QUEUE, "aws.tf": provider(setting)})
    assert after["aws.tf"] == provider(setting) + "\n" + provider(setting, "batchwright")
    assert migrate.said == "" and "hunter" not in migrate.shown
    assert f"+  {setting.split()[0]} " in migrate.shown


def test_only_what_cannot_matter_is_left_out(migrate):
    kept = 'dynamic "endpoints" {\n    for_each = var.urls\n    content {\n      batch = var.a\n    }\n  }'
    given = kept.replace("batch", "rds   = var.b\n      batch") + "\n  endpoints { athena = var.c }"
    given += "\n  max_retries = 3\n  skip_credentials_validation = true\n  insecure = false"
    after = migrate({"main.tf": QUEUE, "aws.tf": provider(given)})
    assert after["aws.tf"].endswith(provider(kept + "\n  endpoints {\n  }", "batchwright"))
    assert migrate.said == ""


IN_JSON = '{"provider": {"aws": {"region": "a"}}}'
OTHER_NAME = 'terraform {\n  required_providers {\n    prod = { source = "hashicorp/aws" }\n  }\n}\n'


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"aws.tf": provider('https_proxy = "http://me:hunter2@127.0.0.1:9"')}, "HTTPS_PROXY"),
        ({"aws.tf": provider("insecure = var.insecure")}, "aws.tf:2: Batchwright does not take insecure"),
        ({"aws.tf": provider("ec2_metadata_service_endpoint = var.a")}, "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
        ({"aws.tf": provider('not_invented_yet = "hunter2"')}, "not_invented_yet"),
        ({"aws.tf": provider("assume_role { duration_seconds = 900 }")}, "assume_role.duration_seconds"),
        ({"aws.tf": provider('shared_config_files = ["a", "b"]')}, "one file"),
        ({"aws.tf": AWS, "override.tf": provider('http_proxy = "hunter2"')}, "override.tf:2"),
        ({"aws.tf": AWS + 'provider "batchwright" {}\n'}, "lacks this one's region"),
        (
            {"aws.tf": provider("endpoints { batch = var.a }") + provider("endpoints {}", "batchwright")},
            "lacks this one's endpoints.batch",
        ),
        (
            {"aws.tf": provider('profile = "hunter2"') + provider('profile = "dev"', "batchwright")},
            "has another profile",
        ),
        ({"p.tf.json": IN_JSON}, "p.tf.json: This file may"),
        ({"aws.tf": AWS, "override.tf.json": IN_JSON}, "override.tf.json: This file may"),
        ({"terragrunt.hcl": ""}, "terragrunt.hcl: This file may"),
        ({"m.tf.json": '{"module": {"jobs": {"providers": {"aws": "aws.far"}}}}'}, "m.tf.json: This file"),
        (
            {"m.tf": CALL.replace("}", "  providers = { aws = prod }\n}"), "jobs/a.tf": QUEUE},
            "not called aws",
        ),
        ({"aws.tf": OTHER_NAME + provider('profile = "prod"', "prod")}, "not called aws"),
    ],
)
def test_what_could_lead_to_another_account_is_refused_before_any_write(migrate, files, said):
    migrate({"main.tf": QUEUE, **files}, status=1)
    assert said in migrate.said and "hunter" not in migrate.shown + migrate.said


@pytest.mark.parametrize("files", [{"p.tf.json": IN_JSON}, {"terragrunt.hcl": ""}])
def test_a_provider_block_written_by_hand_stands_for_a_generated_one(migrate, files):
    after = migrate({"main.tf": QUEUE, "ours.tf": AWS.replace("aws", "batchwright"), **files})
    assert MOVED_QUEUE in after["main.tf"]


def test_a_provider_that_no_batch_resource_uses_is_not_judged(migrate):
    after = migrate({"main.tf": QUEUE, "aws.tf": provider('alias = "other"\n  insecure = true')})
    assert MOVED_QUEUE in after["main.tf"]
