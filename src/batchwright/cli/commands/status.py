"""The commands that look at what is deployed: `status`, `outputs`, `revisions` and `history`."""

import click

from batchwright import BatchwrightError
from batchwright.cli.options import StackOptions, output_option, stack_options
from batchwright.cli.output import print_json, print_lines, print_problems
from batchwright.cli.progress import Progress
from batchwright.cli.views.history import deploy_lines
from batchwright.cli.views.result import output_lines, output_text
from batchwright.cli.views.status import revision_lines, status_lines


@click.command()
@click.option("--full", is_flag=True, help="List every resource, and not only those with something wrong.")
@stack_options
@output_option()
def status(stack: StackOptions, full: bool, output: str) -> int:
    """Show what is unhealthy, blocked or draining, how AWS differs from the file, and the work under way."""
    with Progress() as progress:
        found = stack.deployment(progress.show).status()
    if output == "json":
        print_json(found)
    else:
        print_lines(status_lines(found, full=full))
        print_problems(found.warnings, "warning")
    return 0 if found.is_complete else 1


@click.command()
@click.argument("name", required=False)
@stack_options
@output_option()
def outputs(name: str | None, stack: StackOptions, output: str) -> None:
    """Print the stack's outputs as deployed now, or only the value of NAME."""
    values = stack.deployment().outputs()
    if name is not None and name not in values:
        remedy = f"It has: {', '.join(values)}." if values else "Add it under `outputs:`."
        raise BatchwrightError(f"The stack has no output {name}", remedy)
    if output == "json":
        print_json(values if name is None else values[name])
    else:
        print_lines(output_lines(values) if name is None else [output_text(values[name])])


@click.command()
@click.argument("name")
@stack_options
@output_option()
def revisions(name: str, stack: StackOptions, output: str) -> int:
    """List the revisions of job definition NAME: what changed in each, and what holds it.

    It needs no stack file.
    """
    with Progress() as progress:
        history = stack.deployment(progress.show).revisions(name)
    if output == "json":
        print_json(history)
    else:
        print_lines(revision_lines(history))
        print_problems(history.warnings, "error")
    return 1 if history.warnings else 0


@click.command()
@click.option(
    "--limit", type=click.IntRange(min=1), default=10, metavar="N", help="How many deploys. Default: 10."
)
@click.option("--full", is_flag=True, help="Show each job definition apart, and every field of a new one.")
@stack_options
@output_option()
def history(stack: StackOptions, limit: int, full: bool, output: str) -> int:
    """List the stack's deploys, newest first, and what each changed in its job definitions."""
    found = stack.deployment().history(limit=limit)
    if output == "json":
        print_json(found)
    else:
        print_lines(deploy_lines(found, full=full))
        print_problems(found.warnings, "error")
    return 1 if found.warnings else 0
