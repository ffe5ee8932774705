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


GIT = "git::https://example.test/x"


@pytest.mark.parametrize(
    ("text", "download"),
    [
        (call("3.1.0"), {}),
        (call("~> 3.0"), {"version": "2.0.2"}),
        (call("~> 2.0"), {}),
        (call("~> 3.0.0"), {"version": "3.1.0"}),
        (call(">= 2, != 3.0.0"), {}),
        (call("> 2, < 3"), {}),
        (call(">= 2"), {"version": "3.0.0-rc1"}),
        (call("newest"), {}),
        (call(source="fork/batch/aws"), {}),
        (call(source="example.test/acme/batch/aws"), {}),
        (call(source=f"{GIT}?ref=v2"), {"source": f"{GIT}?ref=v1"}),
        (call(source=f"{GIT}-fork?ref=v1"), {"source": f"{GIT}?ref=v1"}),
        (call(source=f"{GIT}//wrappers?ref=v1"), {"source": f"{GIT}?ref=v1"}),
        (call(), {"inside": "/../../../vendored/batch"}),
    ],
)
def test_a_download_of_another_version_is_not_taken(migrate, text, download):
    files = {"main.tf": text, "vendored/batch/a.tf": "", **downloaded({"batch/main.tf": QUEUE}, **download)}
    migrate(files, status=1, flags=VENDOR)
    assert "main.tf:2: The module batch has not been downloaded" in migrate.said


@pytest.mark.parametrize(
    ("constraint", "source", "recorded"),
    [
        ("~> 3.0", "acme/batch/aws", "registry.terraform.io/acme/batch/aws"),
        ("~> 2", "acme/batch/aws//a/", "registry.opentofu.org/acme/batch/aws//a"),
        (">= 2.1, < 4, != 3.0.1", "Example.test/acme/batch/aws", "example.test/acme/batch/aws"),
        ("v3.0", "github.com/a/b/c?ref=x/y&depth=1", "git::https://github.com/a/b.git//c?depth=1&ref=x%2Fy"),
        ("", "git@example.test:a/b.git//c?ref=v1", "git::ssh://git@example.test/a/b.git//c?ref=v1"),
        ("", "b.s3-eu-west-1.amazonaws.com/a.zip", "s3::https://s3-eu-west-1.amazonaws.com/b/a.zip"),
        ("", "/modules/batch", "file:///modules/batch"),
    ],
)
def test_a_download_is_known_under_the_spelling_that_terraform_records(migrate, constraint, source, recorded):
    files = {"main.tf": call(constraint, source), **downloaded({"batch/main.tf": QUEUE}, source=recorded)}
    assert RECORD in migrate(files, flags=VENDOR)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"override.tf": call(source="./dev"), "dev/a.tf": ""}, "override.tf:1: This overrides where"),
        ({"a_override.tf": 'module "batch" { version = "3.0.0" }'}, "a_override.tf:1: This overrides where"),
        ({"main.tf": call("${var.version}")}, "main.tf:2: This module's source or version is an expression"),
        ({"vendored/batch/mine.tf": ""}, "vendored/batch: The module's copy belongs here"),
    ],
)
def test_what_cannot_be_copied_is_refused_with_its_cause(migrate, files, said):
    migrate({"main.tf": call(), **downloaded({"batch/main.tf": QUEUE}), **files}, status=1, flags=VENDOR)
    assert said in migrate.said


def test_a_copy_that_another_call_uses_is_not_written_to(vendored, migrate):
    Path("other.tf").write_text('module "legacy" { source = "./vendored/batch" }\n')
    upgrade(migrate, status=1)
    assert "other.tf:1: The module legacy uses vendored/batch" in migrate.said


@pytest.mark.parametrize(("old", "new"), [("docs", "docs/a"), ("docs/a", "docs")])
def test_a_file_that_becomes_a_directory_is_named_and_the_remedy_works(migrate, old, new):
    def version(name):
        return {"main.tf": call(), **downloaded({"batch/main.tf": QUEUE, f"batch/{name}": ""})}

    migrate(version(old), flags=VENDOR)
    migrate(version(new), status=1, flags=VENDOR)
    assert "in place of a file, or the reverse, at docs" in migrate.said
    Path("vendored/batch/docs").rename("aside")
    assert new in copy_in(migrate({}, flags=VENDOR))


def test_a_copy_gets_the_roots_source_for_the_provider_and_changing_it_is_no_edit(vendored, migrate):
    private = HEAD.replace("terraform.local", "example.test")
    migrate({"main.tf": vendored["main.tf"].replace(HEAD, private)})
    assert "vendored/batch: Its batchwright provider has another source" in migrate.said
    Path("vendored/batch/main.tf").write_text(private + MOVED_QUEUE)
    files = {"main.tf": private + call("3.1.0"), **downloaded({"batch/main.tf": "#\n\n" + QUEUE}, "3.1.0")}
    assert copy_in(migrate(files, flags=VENDOR))["main.tf"] == "#\n\n" + private + MOVED_QUEUE


def test_a_source_for_the_provider_is_taken_from_json_too(migrate):
    root = {"terraform": {"required_providers": {"batchwright": {"source": "example.test/a/batchwright"}}}}
    files = {"main.tf": 'module "m" { source = "./m" }', "v.tf.json": json.dumps(root), "m/main.tf": QUEUE}
    assert "example.test/a/batchwright" in migrate(files)["m/main.tf"]


def move(source, target):
    return f"moved {{\n  from = {source}\n  to   = {target}\n}}\n"


OLD, NEW = "aws_batch_job_queue", "batchwright_job_queue"


@pytest.mark.parametrize(
    ("moves", "twins"),
    [
        ([("a", "main")], [(f"{NEW}.a", f"{OLD}.a")]),
        ([("a", "b"), ("b", "main")], [(f"{NEW}.a", f"{NEW}.b"), (f"{NEW}.b", f"{OLD}.a")]),
        ([("a[0]", 'main["x"]')], [(f"{NEW}.a[0]", f'{NEW}.main["x"]')]),
    ],
)
def test_a_copys_own_moves_get_twins(migrate, moves, twins):
    own = "".join(move(f"{OLD}.{source}", f"{OLD}.{target}") for source, target in moves)
    files = {"main.tf": call(), **downloaded({"batch/main.tf": QUEUE, "batch/moved.tf": own})}
    after = copy_in(migrate(files, flags=VENDOR))["moved.tf"]
    assert all(move(*twin) in after for twin in twins) and after.count("moved") == 2 * len(moves)


def test_a_version_that_only_forgets_its_batch_resources_is_copied_too(vendored, migrate):
    removed = f"removed {{\n  from = {OLD}.main\n  lifecycle {{ destroy = false }}\n}}\n"
    after = migrate({"main.tf": call(), **downloaded({"batch/main.tf": removed})}, flags=VENDOR)
    assert copy_in(after)["main.tf"] == f"{removed}\n{removed.replace(OLD, NEW)}"


@pytest.mark.parametrize(
    ("root", "name", "text", "said"),
    [
        ("", "a.tf", move(f"{OLD}.a", "awscc_batch_job_queue.a"), "a.tf:1: This moves aws_batch_job_queue.a"),
        ("", "a.tf.json", json.dumps({"removed": [{"from": f"{OLD}.a"}]}), "a.tf.json: This file moves"),
        (
            move(f"{OLD}.mine", f"module.batch.{OLD}.a"),
            "a.tf",
            move(f"{OLD}.a", f"{OLD}.main"),
            "main.tf:1: This moves to module.batch",
        ),
    ],
)
def test_a_move_that_can_have_no_twin_is_refused(migrate, root, name, text, said):
    package = downloaded({"batch/main.tf": QUEUE, f"batch/{name}": text})
    migrate({"main.tf": root + call(), **package}, status=1, flags=VENDOR)
    assert said in migrate.said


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


def giving(value):
    return {**reading(""), "m/main.tf": f'{POOL}output "a" {{ value = {value} }}\n'}


THIS = "aws_batch_compute_environment.this"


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
        (reading('locals { a = module.m.pools["a"]["name"] }'), "main.tf:5: After its"),
        (reading('locals { a = lookup(module.m.pools["a"], "name") }'), "main.tf:5: After its"),
        (reading('locals { a = "%{for e in module.m.pools}${e.name}%{endfor}" }'), "main.tf:5: After its"),
        (giving(f"[for v in {THIS} : v.name]"), "m/main.tf:4: After its"),
        (giving(f"values({THIS})[*].name"), "m/main.tf:4: After its"),
        (giving(f"{{ for k, v in {THIS} : k => {{ arn = v.arn, name = v.name }} }}"), "m/main.tf:4: After"),
        (giving(f"[for w in [for v in {THIS} : v if v.arn != null] : w.id]"), "m/main.tf:4: After its"),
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
        reading('locals { a = "${module.m.pools["a"].arn} ${aws_iam_role.r.name}" }'),
        reading('locals { a = module.m.pools["a"].tags.name }'),
        reading(
            "locals { a = [for name, e in module.m.pools : [module.m.pools[name].arn, var.b[name].id]] }"
        ),
        giving(f'[for v in {THIS} : lookup(v.tags, "name")]'),
        {"main.tf": 'provider "aws" {}\n' + QUEUE + 'variable "name" {}\n'},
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


@pytest.mark.parametrize(
    "lines",
    [
        'a = "⚠️ 👍🏽 🇩🇪 👩\u200d🔬" # x\nb = {T} # y',
        'a = {\n"e\u0301x" = {T} # x\n"abcdef" = 3 # y\n}',
        'a = "x${jsonencode({\na = {T} # x\nbbb = 2 # y\n})}"\nbbbbb = 2',
        "a = <<T\n${jsonencode({\na = {T} # x\nbbb = 2 # y\n})}\nT\nbb = 2",
        'a = "{" # x\nb = "=" # y\nc = ["#", 1e3, 2E-2, "1e3", {T}] # z',
    ],
)
def test_it_still_does_with_rarer_text(migrate, lines):
    lines = lines.replace("{T}", f"{THIS}.arn")
    one_line = 'resource "aws_batch_job_queue" "q" { compute_environments = [] }\n'
    after = migrate({"main.tf": formatted(f"{POOL}{one_line}locals {{\n{lines}\n}}\n")})["main.tf"]
    assert after == formatted(after)


def test_only_the_groups_of_lines_that_were_laid_out_are_laid_out_again(migrate):
    ragged = f"locals {{\n    a = {THIS}.arn\n    bbb = 1\n}}\n"
    neat = formatted(f"locals {{\nc = {THIS}.arn # x\nd = 1 # y\n}}\n")
    after = migrate({"main.tf": POOL + ragged + neat})["main.tf"]
    ragged, neat = (text.replace("aws_batch", "batchwright") for text in (ragged, neat))
    assert after.endswith(ragged + formatted(neat))


def test_a_number_with_an_exponent_is_copied_as_it_is(migrate):
    block = 'provider "aws" {\n  default_tags {\n    tags = { a = 1e3, b = "12e4" }\n  }\n}\n'
    assert block.replace("aws", "batchwright") in migrate({"main.tf": block + QUEUE})["main.tf"]


def test_a_line_that_is_only_realigned_is_not_shown(migrate):
    text = formatted(
        f'{call()[:-2]}token = "hunter2"\n}}\n{POOL}locals {{\na = {THIS}.arn # x\nb = "hunter3" # y\n}}\n'
    )
    after = migrate({"main.tf": text, **downloaded({"batch/main.tf": QUEUE})}, flags=VENDOR)["main.tf"]
    assert not any(line in after for line in text.splitlines() if "hunter" in line)
    assert "hunter" not in migrate.shown and "+  a = batchwright_compute" in migrate.shown


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.rglob("*.tf")), ids=lambda file: file.name)
def test_the_layout_is_that_of_fmt(file):
    text = formatted(file.read_text())
    flat = text.replace("  = ", " = ").encode()
    assert flat != text.encode() and laid_out(flat, parsed(flat, "")).decode() == text
