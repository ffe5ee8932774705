"""`check` and `audit`: what a deploy would break, and what is broken already."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from batchwright.cli.options import (
    StackOptions,
    as_keywords,
    aws_options,
    key_values,
    output_option,
    scan_options,
)
from batchwright.cli.output import print_json, print_lines, print_problems, safe
from batchwright.model.desired import LeftOut

if TYPE_CHECKING:
    from batchwright.findings.verdict import Verdict

_PATH = click.Path(readable=False, allow_dash=True)


def _parameters(*names: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(
        *names, multiple=True, callback=key_values, metavar="KEY=VALUE", help=f"{meaning} Repeatable."
    )


@click.command()
@click.argument("file", type=_PATH, required=False)
@click.option("--offline", is_flag=True, help="Judge the files alone, without asking AWS what is running.")
@click.option(
    "--before", type=_PATH, metavar="OLD", help="The template or cdk.out folder to compare with, offline."
)
@click.option(
    "--stack", "stacks", multiple=True, metavar="NAME", help="The deployed stack to compare with. Repeatable."
)
@click.option(
    "--change-set", metavar="NAME", help="A change set that exists: its ARN, or its name with --stack."
)
@_parameters("--parameter", "parameters", meaning="A template parameter that the deploy sets.")
@_parameters(
    "--before-parameter", "old_parameters", meaning="A parameter's value in OLD, which the deploy keeps."
)
@scan_options
@aws_options
@output_option("markdown")
def check(file: str | None, before: str | None, stack: StackOptions, output: str, **options: Any) -> int:
    """Say what a deploy with Terraform, Pulumi, CloudFormation, SAM or CDK would break. Writes nothing.

    \b
    FILE, or - for standard input, is one of:
      the output of `terraform show -json PLAN`
      the output of `pulumi preview --json --show-sames --show-replacement-steps`
      a template or a cdk.out folder, with --stack NAME or --before OLD

    The region is each resource's own, unless --region is given. Exits 2 on a hazard, 0 on none,
    and 1 on an error or when there is none in what could be read.
    """
    from batchwright.cli.progress import Progress
    from batchwright.operations.check import operation as checking
    from batchwright.runner.results import scan_event

    if before == "-":
        raise click.UsageError("Only FILE can be standard input.")
    if before == "":
        raise click.UsageError("--before cannot be empty.")
    source = sys.stdin.buffer if file == "-" else Path(file) if file else None
    asked = checking.Asked(source, before=Path(before) if before else None, **options)
    # This does without a `Deployment`, so that an offline check does not load the SDK.
    given = {"workers" if key == "concurrency" else key: value for key, value in stack.connection.items()}
    with Progress() as progress:
        connection = {"profile": stack.profile, "on_scan": lambda *told: progress.show(scan_event(*told))}
        verdict = checking.check(asked, stack.region, connection | given)
    return _report(verdict, output)


@click.command()
@scan_options
@aws_options
@output_option("markdown")
def audit(left_out: LeftOut, stack: StackOptions, output: str) -> int:
    """Find what is broken, or will break, in this region's Batch, whoever deployed it. Writes nothing.

    It needs no stack file, and only the permissions of `batchwright iam-policy audit`. Exits 2 on a hazard,
    0 on none, and 1 on an error or when there is none in what could be read.
    """
    from batchwright.cli.progress import Progress

    with Progress() as progress:
        verdict = stack.deployment(progress.show).audit(**as_keywords(left_out))
    print_lines([safe(f"Account {verdict.account}, {verdict.region}"), ""] if output == "text" else [])
    return _report(verdict, output)


def _report(verdict: "Verdict", output: str) -> int:
    from batchwright.cli.views.verdict import verdict_lines, verdict_markdown

    status = 2 if verdict.hazards else 1 if verdict.gaps else 0
    print_problems(verdict.gaps, "error" if status == 1 else "warning")
    if output == "json":
        facts = {"ok": verdict.ok, "tool": verdict.tool, "online": verdict.online}
        print_json({**facts, "hazards": verdict.hazards, "notes": verdict.notes, "errors": verdict.gaps})
    else:
        print_lines(verdict_markdown(verdict) if output == "markdown" else verdict_lines(verdict))
    return status
