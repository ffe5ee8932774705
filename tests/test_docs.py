"""Runs the manual: each stack file, and each command of a sh block, in a copy of the example."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from batchwright.cli.commands.demo import example
from batchwright.cli.main import COMMANDS, batchwright, main
from batchwright.findings.finding import Rule
from tests.cli.support import PATIENCE, PROGRAM, ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERNALS = sorted((ROOT / "docs" / "internals").glob("*.md"))
PAGES = [*MANUAL, *INTERNALS, ROOT / "CHANGELOG.md"]
RUNBOOK = ROOT / "docs" / "runbook.md"
MOST_WORDS = 20_000
FROM_SCRATCH = ("README.md", "getting-started.md")  # on the others, the example is already deployed
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def label(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return [body for found, body in BLOCK.findall(page.read_text()) if found == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line.strip() for line in lines if line.strip().startswith("batchwright ")]


def stack_files():
    for page in PAGES:
        for text in blocks(page, "yaml"):
            if text.startswith("stack:"):
                yield pytest.param(text, id=f"{page.name} {text.split()[1]}")


class Agreeing(io.StringIO):
    """Someone at a terminal who answers yes."""

    def isatty(self):
        return True

    def readline(self):
        return "y\n"


@pytest.fixture
def sandbox(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("sys.stdin", Agreeing())
    with example() as story:
        yield story.sandbox


@pytest.fixture
def run(sandbox, capsys):
    """In process and on the sandbox's clock, unless the line needs a shell."""

    def run_line(line):
        words = shlex.split(line, comments=True)[1:]
        target = words[-1] if words[-2:-1] == [">"] else None
        words = words[:-2] if target else words
        if words[0] == "sandbox" and "--" not in words:
            status, err = serve_briefly(words)
        elif any(word in ("|", "&&", "||", "<", ">>") or "$(" in word for word in words):
            shell = ["bash", "-o", "pipefail", "-c", line]
            done = subprocess.run(shell, capture_output=True, text=True, timeout=PATIENCE)
            status, err = done.returncode, done.stderr
        else:
            status = main(words, connection={"clock": sandbox.clock})
            out, err = capsys.readouterr()
            run_line.printed.append(out)
            if target:
                Path(target).write_text(out)
        assert status == 0 or (status == 2 and (words[0] in ("check", "audit") or "--exit-code" in words)), (
            f"{line}\n{err}"
        )
        return status

    run_line.printed = []
    return run_line


def serve_briefly(words):
    """On any free port, since the page's may be taken."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, *words, "--port", "0"], **pipes) as server:
        server.stdout.readline()
        server.terminate()
        _, err = server.communicate(timeout=PATIENCE)
    return server.returncode, err


def provide_lookups(sandbox):
    """What the example of lookups in stack-file.md names."""
    subnets = {"private_subnets": {"value": ["subnet-1"], "type": ["list", "string"]}}
    state = json.dumps({"version": 4, "outputs": subnets, "resources": []}).encode()
    bucket = f"state-{sandbox.account}"
    sandbox.client("s3").create_bucket(Bucket=bucket)
    sandbox.client("s3").put_object(Bucket=bucket, Key="network.tfstate", Body=state)
    sandbox.client("ssm").put_parameter(Name="/prod/batch/max-vcpus", Value="64", Type="String")
    template = {
        "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
        "Outputs": {"BatchSecurityGroups": {"Value": "sg-1,sg-2"}},
    }
    sandbox.client("cloudformation").create_stack(StackName="network", TemplateBody=json.dumps(template))


@pytest.mark.parametrize("text", list(stack_files()))
def test_each_stack_file_deploys_and_then_plans_nothing(text, sandbox, run):
    if re.search(r"\{\{ (ssm|tfstate|cloudformation)\.", text):
        provide_lookups(sandbox)
    Path("batchwright.yaml").write_text(text)
    assert run("batchwright plan --exit-code") == 2
    run("batchwright apply --yes")
    assert run("batchwright plan --exit-code") == 0


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != RUNBOOK], ids=label)
def test_the_commands_of_each_page_work_in_order(page, run):
    if page.name not in FROM_SCRATCH:
        run("batchwright apply --yes")
    for line in commands(page):
        run(line)


def test_the_runbook_frees_a_blocked_queue(run, sandbox):
    run("batchwright apply --yes")
    batch = sandbox.client("batch")
    too_large = {"resourceRequirements": [{"type": "MEMORY", "value": "4096000"}]}
    where = {"jobQueue": "main", "jobDefinition": "align"}
    blocker = batch.submit_job(jobName="big-sample", containerOverrides=too_large, **where)["jobId"]
    batch.submit_job(jobName="behind", **where)
    sandbox.advance(600)
    for line in commands(RUNBOOK):
        run(line)
    status, why = run.printed[1:3]
    assert "blocked by big-sample" in status and f"`batchwright cancel {blocker} --region us-east-1`" in why
    outcomes = {job.name: job.status for job in sandbox.jobs.values()}
    retry = f"retry-of-{blocker[:8]}-1-big-sample"
    assert outcomes == {"big-sample": "FAILED", "behind": "SUCCEEDED", retry: "SUCCEEDED"}


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_relative_links_lead_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


@pytest.mark.parametrize(
    ("index", "pages"),
    [(ROOT / "README.md", MANUAL), (ROOT / "docs" / "internals" / "README.md", INTERNALS)],
    ids=["manual", "internals"],
)
def test_the_readme_links_to_every_page(index, pages):
    linked = {index.parent / link for link in links(index)}
    assert [label(page) for page in pages if page != index and page not in linked] == []


def test_the_pages_that_other_files_name_exist():
    files = [
        *(file for folder in ("src", "tests", "benchmarks") for file in (ROOT / folder).rglob("*.py")),
        *(file for kind in ("*.py", "*.yml", "*.yaml") for file in (ROOT / "examples").rglob(kind)),
    ]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []


def test_the_manual_is_short():
    """Words are counted as `wc -w` counts them."""
    assert sum(len(page.read_text().split()) for page in MANUAL) <= MOST_WORDS


def test_the_manual_cites_no_fact_by_its_code():
    facts = (ROOT / "docs" / "internals" / "aws-facts.md").read_text()
    codes = set(re.findall(r"^\| ([A-Z]{2}\d+) \|", facts, re.MULTILINE))
    assert "JD4" in codes
    assert codes & {word for page in MANUAL for word in re.findall(r"\w+", page.read_text())} == set()


def test_the_table_of_rules_has_one_row_for_each_rule():
    table = (ROOT / "docs" / "rules.md").read_text().partition("\n## The rules\n")[2]
    assert sorted(re.findall(r"^\| `([\w-]+)` \|", table, re.MULTILINE)) == sorted(Rule)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_its_options_are_documented(name):
    assert f"[`{name}`](" in (ROOT / "docs" / "commands.md").read_text()
    command = batchwright.get_command(click.Context(batchwright), name)
    params = [
        param for each in [command, *getattr(command, "commands", {}).values()] for param in each.params
    ]
    documented = set(re.findall(r"--[\w-]+", "".join(page.read_text() for page in MANUAL)))
    options = [param.opts for param in params if isinstance(param, click.Option)]
    assert [spellings for spellings in options if not documented & set(spellings)] == []
