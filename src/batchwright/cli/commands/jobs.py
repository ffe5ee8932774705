"""`batchwright jobs` and `batchwright why`."""

from typing import Any

import click

from batchwright.cli.options import StackOptions, duration, output_option, stack_options
from batchwright.cli.output import print_json, print_lines
from batchwright.cli.views.jobs import diagnosis_lines, job_lines


@click.command()
@click.option("--failed", is_flag=True, help="Only those that failed, and arrays with a failed child.")
@click.option("--queue", metavar="NAME", help="Only this queue's.")
@click.option(
    "--since",
    callback=duration,
    metavar="DURATION",
    help="Only those submitted within this time. Default: 1d, and all that are unfinished.",
)
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, metavar="N", help="The newest N. Default: 100."
)
@stack_options
@output_option()
def jobs(stack: StackOptions, output: str, **options: Any) -> None:
    """List the stack's jobs, newest first, with their status, age, revision and reason."""
    found = stack.deployment().jobs(**options)
    if output == "json":
        print_json(found)
    else:
        print_lines(job_lines(found))


@click.command()
@click.argument("job_or_queue", metavar="JOB_ID|QUEUE")
@stack_options
@output_option()
def why(stack: StackOptions, job_or_queue: str, output: str) -> None:
    """Say why a job has not started, or has failed. For a queue, that is the job at its head.

    It only reads, and needs no stack file.
    """
    found = stack.deployment().why(job_or_queue)
    if output == "json":
        print_json(found)
    else:
        print_lines(diagnosis_lines(found))
