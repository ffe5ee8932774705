"""What a plan looks like, in each format."""

import re

import pytest

from batchwright import Change, Difference, Plan, Problem
from batchwright.cli.output import markdown, markdown_block, markdown_code
from batchwright.cli.views.fields import difference_lines
from batchwright.cli.views.plan import plan_lines
from batchwright.cli.views.plan_markdown import plan_markdown
from batchwright.model.tasks import Action, Task
from batchwright.model.values import Address, Kind
from tests.world import AT_ONCE, definition, pipeline

GITHUB_LIMIT = 65_536


def plan_of(changes=(), housekeeping=(), warnings=()):
    return Plan(
        "big", "123456789012", "us-east-1", tuple(changes), tuple(housekeeping), tuple(warnings), "c0ffee"
    )


def test_a_create_is_summarised_unless_all_is_asked_for(cli):
    brief = cli("plan", stack=pipeline())
    assert (brief.status, brief.writes, brief.err) == (0, [], "")
    assert 'image: "busybox:1"' in brief.out
    assert "Plan: 5 to create." in brief.out
    assert "securityGroupIds" not in brief.out
    assert '+ computeResources.securityGroupIds: ["sg-1"]' in cli("plan", "--full").out


def test_a_redeploy_shows_fields_reasons_steps_and_protected_work(cli, world):
    world.apply(pipeline(retention=AT_ONCE))
    world.submit()
    world.start()
    text = cli("plan", stack=pipeline("busybox:2", "two", retention=AT_ONCE)).out
    assert '~ containerProperties.image: "busybox:1" -> "busybox:2"' in text
    assert "resourceRequirements" not in text
    assert re.search(r"#!/bin/bash\n +- +echo one\n +\+ +echo two\n", text)
    assert "the new ARN of jobDefinitions.align" in text
    assert re.search(r"replaced: .*running job", text)
    assert "4. disable spot and wait" in text
    assert re.search(r"Protected: spot stays .* 1 running job", text)
    assert re.search(r"Housekeeping\n.*align:1 stays active: .*1 running execution", text)
    assert world.plan().checksum in text
    assert "\x1b" not in text


def test_json_has_the_documented_shape(cli, world):
    world.apply(pipeline())
    document = cli("plan", "--output", "json", stack=pipeline("busybox:2")).json
    assert {"changes", "housekeeping", "warnings", "checksum"} <= set(document)
    revised, machine = document["changes"]
    assert (revised["address"], revised["action"]) == ("jobDefinitions.align", "revise")
    assert revised["reasons"]
    assert machine["differences"][0]["after"] == {"knownAfterApply": "${{ jobDefinitions.align.arn }}"}


def test_exit_code_counts_changes_and_not_housekeeping(cli, world):
    assert cli("plan", "--exit-code", stack=pipeline(retention=AT_ONCE)).status == 2
    world.apply()
    world.apply(pipeline("busybox:2", retention=AT_ONCE), prune=False)
    ran = cli("plan", "--exit-code")
    assert ran.status == 0
    assert "No changes. Housekeeping: 1 task." in ran.out


def test_a_target_narrows_the_plan(cli):
    ran = cli("plan", "--target", "jobDefinitions.align", "--output", "json", stack=pipeline())
    assert [change["address"] for change in ran.json["changes"]] == ["jobDefinitions.align"]
    assert "Did you mean jobDefinitions.align?" in cli("plan", "--target", "align").err


def test_long_text_shows_only_the_lines_around_a_change():
    old = [f"line {number}" for number in range(50)]
    new = [*old[:20], "added", *old[20:]]
    lines = difference_lines(Difference("data", "\n".join(old), "\n".join(new)))
    assert [f"{sign}{text.strip()}" for sign, text in lines] == [
        *("~data:", " ...", " line 18", " line 19", "+added", " line 20", " line 21", " ...")
    ]


@pytest.mark.parametrize(
    ("old", "new"), [("a\nb", "a\nb\n"), ("a\n", "a\r\n"), ("1", 1), (None, ""), ("", "\n")]
)
def test_a_change_that_is_hard_to_see_is_still_shown(old, new):
    lines = list(difference_lines(Difference("data", old, new), inline=False))
    removed, added = ([text for sign, text in lines if sign == wanted] for wanted in "-+")
    assert removed != added


def test_long_housekeeping_is_collapsed_but_not_what_is_held():
    def kept(number, reason, is_held=False):
        address, label = Address(Kind.JOB_DEFINITION, "a"), f"a:{number}"
        return Task.chore(address, label, Action.KEEP, reason, [], label, is_held).change

    waiting = [kept(number, "is unused, and goes in 2d") for number in range(500)]
    held = kept(600, "stays active: 1 running execution", is_held=True)
    plan = plan_of(housekeeping=[*waiting, held])
    text = "\n".join(plan_lines(plan))
    assert len(text.splitlines()) < 20
    assert "a:600 stays active" in text
    assert "497 more" in text
    assert len(plan_lines(plan, full=True)) > 500


@pytest.mark.parametrize(("many", "size"), [(1, 1_000_000), (60, 300), (1_000, 20), (10_000, 500)])
def test_markdown_fits_in_a_comment_and_keeps_the_gravest_change(many, size):
    image = (Difference("image", "a" * size, "語" * size),)
    changes = [Change(f"jobDefinitions.job-{n}", "revise", ("new revision",), image) for n in range(many)]
    changes.append(Change("jobQueues.main", "delete", ("deleted",), protects=("main stays: 3 jobs",)))
    warnings = [Problem(f"warning {n}") for n in range(many)]
    text = plan_markdown(plan_of(changes, changes[:-1], warnings), full=True)
    assert len(text.encode()) < GITHUB_LIMIT
    assert f"{many:,} to revise, 1 to delete" in text
    assert "**Protected:** main stays: 3 jobs" in text
    assert text.count("```") % 2 == 0
    assert text.endswith("`c0ffee`")
    left_out = re.search(r"and ([\d,]+) more\n\n</details>", text)
    assert text.count("**Revise**") + (int(left_out[1].replace(",", "")) if left_out else 0) == many


HOSTILE = "\x1b[2J[bold red]x[/] ``` <img src=x> | @everyone \u202e\rNo changes."


def test_hostile_text_stays_text_in_every_output(cli):
    def stack(value):
        container = {"command": [value], "environment": [{"name": value, "value": f"{value}\n```\n# title"}]}
        return {
            "stack": "odd",
            "jobDefinitions": {"align": definition(container=container)},
            "outputs": {"o": value},
        }

    runs = [cli("apply", "--yes", "--full", stack=stack(HOSTILE)), cli("outputs")]
    runs += [
        cli("plan", stack=stack(HOSTILE + "2")),
        cli("status"),
        cli("apply", "--yes"),
        cli("revisions", "align"),
    ]
    comment = cli("plan", "--output", "markdown", stack=stack(HOSTILE))
    for ran in [*runs, comment, cli("revisions", HOSTILE), cli("plan", "-f", HOSTILE)]:
        assert "[bold red]x[/]" in ran.out + ran.err
        assert not re.search("[\x1b\r\u202e]", ran.out + ran.err)
    outside, inside, after = re.split(r"(?m)^````(?:diff)?$", comment.out)
    assert "<img" in inside
    assert "<img" not in outside + after


def test_markdown_escaping():
    assert markdown("# <b>*x*</b> [a](b) my_job") == r"\# \<b\>\*x\*\</b\> \[a\](b) my_job"
    assert markdown("ask @everyone") == "ask `@everyone`"
    assert markdown_code("a`b") == "`` a`b ``"
    assert markdown_block(["```"]) == "````\n```\n````"
