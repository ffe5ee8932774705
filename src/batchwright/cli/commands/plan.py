"""`plan`."""

from typing import Any

import click

from batchwright.cli.options import StackOptions, output_option, plan_options, stack_options
from batchwright.cli.output import print_json, print_lines
from batchwright.cli.progress import Progress
from batchwright.cli.views.plan import plan_lines

_CHANGES_PENDING = 2


@click.command()
@stack_options
@plan_options
@click.option(
    "--exit-code",
    is_flag=True,
    help="Exit 2 if changes are pending, and 1 if that cannot be told. Housekeeping is not a change.",
)
@output_option("markdown")
def plan(stack: StackOptions, full: bool, exit_code: bool, output: str, **options: Any) -> int:
    """Show what an apply would change, why, and the running work that it protects. Writes nothing."""
    with Progress() as progress:
        planned = stack.deployment(progress.show).plan(**options)
    if output == "json":
        print_json(planned)
    elif output == "markdown":
        from batchwright.cli.views.plan_markdown import plan_markdown

        click.echo(plan_markdown(planned, full=full))
    else:
        print_lines(plan_lines(planned, full=full))
    if exit_code and not planned.is_complete:
        return 1
    return _CHANGES_PENDING if exit_code and planned.changes else 0
