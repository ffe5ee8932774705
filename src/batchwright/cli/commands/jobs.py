"""`batchwright jobs`, `why` and `cancel`."""

from typing import TYPE_CHECKING, Any

import click

from batchwright.cli.asking import confirmed, yes_option
from batchwright.cli.options import StackOptions, duration, output_option, stack_options
from batchwright.cli.output import print_json, print_lines, print_problems, to_json
from batchwright.cli.progress import Progress
from batchwright.cli.views.jobs import cancellation_lines, diagnosis_lines, job_lines

if TYPE_CHECKING:
    from batchwright import Cancellation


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
    """List jobs, newest first, with their times, size, revision and reason, and sum up their vCPU-hours.

    With a stack file, they are the stack's. Without one, they are the region's.
    """
    found = stack.deployment().jobs(**options)
    if output == "json":
        print_json(found)
    else:
        print_lines(job_lines(found))
        print_problems(found.warnings, "warning")


@click.command()
@click.argument("job_or_queue", metavar="JOB|QUEUE")
@stack_options
@output_option()
def why(stack: StackOptions, job_or_queue: str, output: str) -> None:
    """Say why a job has not started, or has failed. For a queue, that is the job at its head.

    A JOB is an id, a unique start of one, or a name. It only reads, and needs no stack file.
    """
    found = stack.deployment().why(job_or_queue)
    if output == "json":
        print_json(found)
    else:
        print_lines(diagnosis_lines(found))


@click.command()
@click.argument("given", nargs=-1, metavar="[JOB]...")
@click.option("--queue", metavar="NAME", help="With --blocked: the queue.")
@click.option(
    "--blocked", is_flag=True, help="The jobs of --queue that none of its environments can ever run."
)
@click.option("--force", is_flag=True, help="Also end a job that has started. Its work is lost.")
@yes_option
@stack_options
@output_option()
def cancel(
    stack: StackOptions,
    given: tuple[str, ...],
    queue: str | None,
    blocked: bool,
    force: bool,
    yes: bool,
    output: str,
) -> int:
    """Cancel jobs that have not started. It shows them and asks, and then says what became of each.

    A JOB is an id, a unique start of one, or a name. It needs no stack file. Exits 1 if a job goes on.
    """
    if blocked != (queue is not None) or blocked == bool(given):
        raise click.UsageError("Give one or more jobs, or else --queue NAME --blocked.")

    def review(proposal: "Cancellation") -> bool:
        lines = cancellation_lines(proposal)
        print_lines(lines if output == "text" else [])
        return yes or confirmed("cancel", lines, is_printed=output == "text")

    with Progress() as progress:
        found = stack.deployment(progress.show).cancel(given, blocked_in=queue, force=force, review=review)
    if output == "json":
        print_json({"ok": found.ok, **to_json(found)})
    else:
        print_lines(cancellation_lines(found))
        print_problems(found.warnings, "warning")
    return 0 if found.ok else 1
