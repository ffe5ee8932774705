"""`check`: what a Terraform plan or a Pulumi preview would break."""

import sys
from pathlib import Path

import click

from batchwright.cli.options import StackOptions, aws_options, output_option
from batchwright.cli.output import print_json, print_lines, print_problems


@click.command()
@click.argument("file", type=click.Path(readable=False, allow_dash=True))
@click.option("--offline", is_flag=True, help="Judge the file alone, without asking AWS what is running.")
@aws_options
@output_option("markdown")
def check(file: str, offline: bool, stack: StackOptions, output: str) -> int:
    """Say what applying a Terraform plan or a Pulumi preview would break. Writes nothing.

    \b
    FILE, or - for standard input, is the output of one of:
      terraform show -json PLAN
      pulumi preview --json --show-sames --show-replacement-steps

    The region is each resource's own, unless --region is given. Exits 2 on a hazard, 0 on none,
    and 1 on an error or when there is none in what could be read.
    """
    from batchwright.check.online import check_offline, check_online
    from batchwright.check.plans.files import read_plan
    from batchwright.cli.progress import Progress
    from batchwright.cli.views.verdict import verdict_lines, verdict_markdown
    from batchwright.runner.results import scan_event

    plan = read_plan(sys.stdin.buffer if file == "-" else Path(file))
    if offline:
        verdict = check_offline(plan)
    else:
        with Progress() as progress:
            verdict = check_online(
                plan,
                region=stack.region,
                profile=stack.profile,
                on_scan=lambda text, is_over: progress.show(scan_event(text, is_over)),
                **stack.connection,
            )
    status = 2 if verdict.hazards else 1 if verdict.gaps else 0
    print_problems(verdict.gaps, "error" if status == 1 else "warning")
    if output == "json":
        facts = {"ok": status == 0, "tool": verdict.tool, "online": verdict.online}
        print_json({**facts, "hazards": verdict.hazards, "notes": verdict.notes, "errors": verdict.gaps})
    else:
        print_lines(verdict_markdown(verdict) if output == "markdown" else verdict_lines(verdict))
    return status
