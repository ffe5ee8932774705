"""The example of a team's size, through the command line."""

import io
import shutil
from datetime import timedelta

import pytest

from tests.cli.support import ROOT
from tests.kinds.test_triggers import fire_all
from tests.world import definition, passing, pipeline, schedule

TEAM = ROOT / "examples" / "team" / "batchwright.yaml"
PROD = ("--stage", "prod")


def release(version):
    return "--var", f"release={version}"


@pytest.fixture
def prod(world, cli):
    shutil.copy(TEAM, world.file)
    assert cli("apply", *PROD, *release("v1"), "--yes").status == 0
    return world


def test_both_stages_live_side_by_side(prod, cli):
    assert len(TEAM.read_text().splitlines()) < 150
    assert cli("validate", *release("v1")).err == ""
    assert cli("apply", "--stage", "dev", *release("v1"), "--yes").status == 0
    assert len(prod.sandbox.revisions) == 2 * 56
    assert len(fire_all(prod)) == 1
    assert cli("destroy", "--stage", "dev", "--yes").status == 0
    assert cli("plan", *PROD, *release("v1"), "--exit-code").status == 0


def test_a_new_image_is_said_once(prod, cli):
    text = cli("plan", *PROD, *release("v2")).out
    assert len(text.splitlines()) <= 30 and text.count("genomics:v2") == 1
    assert "~ 56 job definitions" in text and "~ schedules.nightly" in text
    assert cli("plan", *PROD, *release("v2"), "--output", "markdown").out.count("genomics:v2") == 1
    assert cli("plan", *PROD, *release("v2"), "--full").out.count("genomics:v2") == 56
    assert len(cli("plan", *PROD, *release("v2"), "--output", "json").json["changes"]) == 57
    prod.file.write_text(TEAM.read_text().replace("keep: 10", "keep: 1"))
    ran = cli("apply", *PROD, *release("v2"), "--yes")
    assert len((ran.out + ran.err).splitlines()) <= 40, ran.out + ran.err


def test_what_does_not_deploy_needs_no_release(prod, cli):
    assert cli("plan", *PROD).err.count("error:") == 1
    assert cli("apply", *PROD, *release("v2"), "--yes").status == 0
    status = cli("status", *PROD)
    assert (status.status, status.err.count("warning:"), "No drift" in status.out) == (0, 1, False)
    job = cli("run", "smoke", "--queue", "main", "--no-follow", *PROD, "--output", "json").json["id"]
    for command in (f"logs {job}", f"why {job}", "jobs", "revisions smoke", "outputs", "prune --yes"):
        assert cli(*command.split(), *PROD).status == 0, command
    assert cli("rollback", "ingest", "--yes", *PROD).writes == ["RegisterJobDefinition", "UpdateSchedule"]
    assert cli("destroy", "--yes", *PROD).status == 0


def test_the_exceptions_follow(world, cli):
    def stack(tag, **odd):
        return {
            "stack": "s",
            "jobDefinitions": {**{name: definition(f"{name}:{tag}") for name in "abcde"}, **odd},
        }

    world.apply(stack("v1"))
    lines = cli(
        "plan",
        stack=stack("v2", d=definition("d:v2", timeout={"attemptDurationSeconds": 60}), e=passing(A="1")),
    ).out.splitlines()
    assert [line.split("  ")[0] for line in lines if line.startswith("~")] == [
        "~ 4 job definitions",
        "~ jobDefinitions.d",
        "~ jobDefinitions.e",
    ]
    assert '    ~ containerProperties.image: "...:v1" -> "...:v2"' in lines
    assert "    + timeout.attemptDurationSeconds: 60" in lines


def test_a_generated_file_is_piped_in(world, cli, monkeypatch):
    world.deployment(pipeline())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(world.file.read_text().encode("utf-16"))))
    world.file.unlink()
    assert cli("apply", "-f", "-", "--yes").status == 0
    assert world.active() == [1]


def test_a_prefix_that_is_added_later_is_a_rename_like_any_other(world):
    world.apply(pipeline())
    world.sandbox.deny("batch:CreateJobQueue")
    assert not world.try_apply(pipeline(namePrefix="new-")).ok
    assert "batchwright:removed" not in world.queues()["main"]["tags"]
    world.sandbox.allow_all()
    world.apply(grace=timedelta(), wait=60)
    assert (list(world.queues()), list(world.sandbox.machines)) == (["new-main"], ["new-nightly"])


def test_what_is_pointed_at_another_job_or_has_other_rights_stands_apart(world, cli):
    def stack(tag, odd="d"):
        definitions = {name: definition(f"tool:{tag}") for name in [*"abcdefghi", "purge", "big-d"]}
        definitions["i"]["containerProperties"]["privileged"] = True
        schedules = {name: schedule(odd if name == "d" else name) for name in "abcd"}
        return {
            **pipeline(),
            "jobDefinitions": {**definitions, "align": definition()},
            "schedules": schedules,
        }

    assert "+ jobDefinitions.i  created" in cli("plan", stack=stack("v1")).out
    world.apply(stack("v1", "big-d"))
    assert "~ 4 schedules" not in cli("plan", stack=stack("v2")).out
    text = cli("plan", stack=stack("v2", "purge")).out
    assert "~ 3 schedules" in text and "the new ARN of jobDefinitions.purge" in text
