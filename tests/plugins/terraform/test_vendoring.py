"""`terraform migrate --vendor`, and what `migrate` says will break later."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from batchwright.plugins.terraform.migration.hcl import parsed
from batchwright.plugins.terraform.migration.layout import laid_out
from tests.plugins.terraform.test_migrate import HEAD, MOVED_QUEUE, QUEUE, migrate
from tests.plugins.terraform.workspace import find_binary

__all__ = ["migrate"]

VENDOR = ["--vendor"]
STORE = ".terraform/modules"
RECORD = "vendored/batch/batchwright-vendored.json"
PROVIDER = 'provider "aws" {\n  region = "eu-west-1"\n}\n'
POOL = 'resource "aws_batch_compute_environment" "this" {\n  name = "a"\n}\n'
EXPOSED = POOL + 'output "pools" {\n  value = aws_batch_compute_environment.this\n}\n'


def call(version="3.0.0", source="acme/batch/aws"):
    return f'module "batch" {{\n  source  = "{source}"\n  version = "{version}"\n  name    = "x"\n}}\n'


def downloaded(files, version="3.0.0", source="acme/batch/aws", inside="", more=()):
    """What `terraform get` leaves."""
    shutil.rmtree(STORE, ignore_errors=True)
    entry = {"Key": "batch", "Source": source, "Version": version, "Dir": f"{STORE}/batch{inside}"}
    listing = json.dumps({"Modules": [{"Key": "", "Source": "", "Dir": "."}, entry, *more]})
    return {f"{STORE}/modules.json": listing, **{f"{STORE}/{name}": text for name, text in files.items()}}


def copy_in(files):
    return {name.removeprefix("vendored/batch/"): text for name, text in files.items() if "vendored/" in name}


@pytest.fixture
def vendored(migrate):
    package = {"batch/main.tf": QUEUE, "batch/old.tf": "", "batch/LICENSE": "MIT\n", "batch/.git/HEAD": "x"}
    return migrate({"main.tf": PROVIDER + call(), **downloaded(package)}, flags=VENDOR)


def upgrade(migrate, status=0):
    package = {"batch/main.tf": QUEUE + "# new\n", "batch/new.tf": "", "batch/LICENSE": "MIT\n"}
    files = {"main.tf": PROVIDER + call("3.1.0"), **downloaded(package, "3.1.0")}
    return migrate(files, status=status, flags=VENDOR)


def test_the_copy_is_migrated_and_recorded_and_the_call_points_to_it(vendored, migrate):
    record = json.loads(vendored[RECORD])
    assert (record["source"], record["version"]) == ("acme/batch/aws", "3.0.0")
    assert copy_in(vendored).keys() == {"main.tf", "old.tf", "LICENSE", "batchwright-vendored.json"}
    assert copy_in(vendored)["main.tf"] == HEAD + MOVED_QUEUE
    assert vendored[f"{STORE}/batch/main.tf"] == QUEUE
    was = '  # source  = "acme/batch/aws"\n  # version = "3.0.0"\n'
    assert f'{{\n  source = "./vendored/batch"\n{was}  name = "x"\n}}' in vendored["main.tf"]
    assert 'provider "batchwright" {\n  region = "eu-west-1"\n}' in vendored["main.tf"]
    assert "vendored/batch would be a copy of acme/batch/aws 3.0.0." in migrate.shown
    assert "+++ vendored/batch/main.tf" in migrate.shown and migrate.said == ""


def test_an_upgrade_takes_the_new_version_and_leaves_what_was_added(vendored, migrate):
    Path("vendored/batch/override.tf").write_text("# mine\n")
    Path("vendored/batch/main.tf").write_bytes((HEAD + MOVED_QUEUE).replace("\n", "\r\n").encode())
    after = upgrade(migrate)
    assert json.loads(after[RECORD])["version"] == "3.1.0"
    assert copy_in(after).keys() == {"main.tf", "new.tf", "override.tf", "LICENSE", Path(RECORD).name}
    assert "# new" in copy_in(after)["main.tf"]


@pytest.mark.parametrize(
    ("name", "text"), [("main.tf", "#"), ("old.tf", "#"), ("new.tf", "#"), ("main.tf", None)]
)
def test_an_upgrade_refuses_to_lose_an_edit(vendored, migrate, name, text):
    file = Path("vendored/batch", name)
    file.write_text(text) if text else file.unlink()
    upgrade(migrate, status=1)
    assert f"vendored/batch: This would overwrite edits to {name}" in migrate.said


def test_a_record_cannot_have_a_file_outside_the_copy_deleted(vendored, migrate):
    record = json.loads(vendored[RECORD])
    record["files"]["../../mine.tf"] = record["files"]["old.tf"]
    Path(RECORD).write_text(json.dumps(record))
    Path("mine.tf").touch()
    assert "mine.tf" in upgrade(migrate)


@pytest.mark.parametrize(
    ("text", "download"),
    [
        (call("3.1.0"), {}),
        (call(source="git::https://example.test/x?ref=v2"), {"source": "git::https://example.test/x?ref=v1"}),
        (call(), {"inside": "/../../../vendored/batch"}),
    ],
)
def test_a_download_of_another_version_is_not_taken(migrate, text, download):
    files = {"main.tf": text, "vendored/batch/a.tf": "", **downloaded({"batch/main.tf": QUEUE}, **download)}
    migrate(files, status=1, flags=VENDOR)
    assert "main.tf:2: The module batch has not been downloaded" in migrate.said


def test_only_what_leads_to_batch_resources_is_copied(migrate):
    def entry(key):
        return {"Key": key, "Source": "a/b/aws", "Dir": f"{STORE}/{key}"}

    calls = "".join(f'module "{name}" {{ source = "a/b/aws" }}\n' for name in ("jobs", "vpc"))
    package = {"batch/parts/top/main.tf": calls, "batch/boot.sh": "true\n"}
    package |= {"batch.jobs/main.tf": QUEUE, "batch.vpc/main.tf": ""}
    more = [entry("batch.jobs"), entry("batch.vpc")]
    after = migrate({"main.tf": call(), **downloaded(package, inside="/parts/top", more=more)}, flags=VENDOR)
    assert 'source = "./vendored/batch/parts/top"' in after["main.tf"]
    assert '"./vendored/jobs" }\nmodule "vpc" { source = "a/b/aws" }' in copy_in(after)["parts/top/main.tf"]
    assert copy_in(after)["parts/top/vendored/jobs/main.tf"] == HEAD + MOVED_QUEUE
    assert "boot.sh" in copy_in(after) and not any("vpc" in name for name in copy_in(after))


def test_a_token_in_the_source_is_neither_shown_nor_recorded(migrate):
    source = "git::https://me:hunter2@example.test/x?ref=v1&sshkey=hunter3"
    files = {"main.tf": call(source=source), **downloaded({"batch/main.tf": QUEUE}, source=source)}
    after = migrate(files, flags=VENDOR)
    assert "hunter" not in migrate.shown + migrate.said + after[RECORD] and "ref=v1" in after[RECORD]


def test_a_link_out_of_the_download_is_not_followed_into_the_repository(migrate):
    migrate({"main.tf": call(), "private": "hunter2", **downloaded({"batch/main.tf": QUEUE})})
    Path(STORE, "batch/notes").symlink_to(Path("private").resolve())
    migrate({}, status=1, flags=VENDOR)
    assert "notes is a link to no file of the module" in migrate.said and not Path("vendored").exists()


def settings(text):
    return {"main.tf": f"terraform {{\n  {text}\n}}\n" + PROVIDER + QUEUE}


def reading(text):
    return {"main.tf": f'{PROVIDER}module "m" {{ source = "./m" }}\n{text}\n', "m/main.tf": EXPOSED}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"main.tf": QUEUE + 'variable "name" {}\n'}, "each must now give it a batchwright provider"),
        (settings('required_version = "~> 1.5.0"'), "main.tf:2: The move needs Terraform 1.8"),
        (settings('required_version = "1.7.5"'), "The move needs Terraform 1.8"),
        (settings('required_version = ">= 1.0, < 1.8"'), "The move needs Terraform 1.8"),
        (settings('required_version = "~> 1.3"'), "This allows a Terraform below 1.8"),
        (settings("cloud {}"), "main.tf:2: Remote runs cannot see"),
        (settings('backend "remote" {}'), "Remote runs cannot see"),
        (reading('locals { a = module.m.pools["a"].name }'), "main.tf:5: After its first replacement"),
        (reading("locals { a = [for e in module.m.pools : e.id] }"), "After its first replacement"),
        (reading("locals { a = module.m.pools }\nlocals { b = local.a.x.name }"), "main.tf:6: After its"),
        (reading('resource "a" "b" {\n for_each = module.m.pools\n x = each.value.name\n}'), "After its"),
    ],
)
def test_it_says_what_will_break_later(migrate, files, said):
    migrate(files)
    assert said in migrate.said


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": PROVIDER + QUEUE + 'variable "name" {}\n'},
        settings('required_version = ">= 1.10, < 2"'),
        settings('backend "s3" {}'),
        reading('locals { a = "${var.name}: ${module.m.pools.a.arn}" }'),
        {"main.tf": "terraform {\n  cloud {}\n}\n"},
    ],
)
def test_it_is_quiet_about_what_will_not(migrate, files):
    migrate(files)
    assert migrate.said == ""


def test_a_former_name_that_is_read_through_an_output_is_rewritten(migrate):
    after = migrate(reading("locals { a = module.m.pools.a.compute_environment_name }"))
    assert "module.m.pools.a.name }" in after["main.tf"]


CROWDED = """terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}
provider "aws" {
  alias       = "eu"
  max_retries = 3 # dropped
  default_tags {
    tags = {
      team = "data"
    }
  }
}
module "batch" {
  source  = "acme/batch/aws" # pinned
  version = "3.0.0"          # for now
  a_long_name = 1
  providers = {
    aws = aws.eu # all of it
  }
}
resource "aws_batch_compute_environment" "e" {
  provider                 = aws.eu # far
  compute_environment_name = "é"    # near
  type                     = <<-EOT
      a  = 1
  EOT
  tags                     = {}
}
resource "aws_batch_job_queue" "main" {
  name = "main"
  compute_environments = concat([
    aws_batch_compute_environment.e.arn, # first
    "other",                             # second
  ], [])
  priority = 1
}
resource "aws_batch_job_queue" "next" {
  name                 = "next"
  compute_environments = [aws_batch_compute_environment.e.arn] # one
  priority             = 1                                     # two
}
"""


def formatted(text):
    return subprocess.run([find_binary(), "fmt", "-"], input=text, capture_output=True, text=True).stdout


def test_a_file_that_passed_fmt_still_does(migrate):
    files = {"main.tf": formatted(CROWDED), **downloaded({"batch/main.tf": QUEUE})}
    after = migrate(files, flags=VENDOR)["main.tf"]
    assert after != files["main.tf"] and after == formatted(after)


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.rglob("*.tf")), ids=lambda file: file.name)
def test_the_layout_is_that_of_fmt(file):
    text = formatted(file.read_text())
    flat = text.replace("  = ", " = ").encode()
    assert flat != text.encode() and laid_out(flat, parsed(flat, "")).decode() == text
