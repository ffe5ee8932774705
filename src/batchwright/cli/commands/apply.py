"""The commands that write: `apply`, `prune`, `sweep`, `destroy`, `rollback`, `release` and `unlock`.

The options that a command does not name go to `Deployment` as they are, under the same names.
"""

import os
from collections.abc import Callable
from typing import Any, Literal

import click

from batchwright import Result
from batchwright.cli.asking import yes_option
from batchwright.cli.options import (
    DEFAULT_FILE,
    Handler,
    StackOptions,
    as_keywords,
    aws_options,
    duration,
    full_option,
    grace_option,
    locking_options,
    output_option,
    plan_options,
    scan_options,
    stack_options,
)
from batchwright.cli.output import print_json, print_lines, safe
from batchwright.cli.views.result import result_json
from batchwright.cli.writing import Operation, Writing
from batchwright.model.desired import LeftOut, Retention

_dry_run = click.option("--dry-run", is_flag=True, help="Only show what would be done.")
_message = click.option(
    "-m",
    "--message",
    metavar="TEXT",
    help="Say why, for `history`. It is kept in a tag of each new revision.",
)


def _wait(default: str) -> Callable[[Handler], Handler]:
    words = f"How long to stay for running work to drain. Default: {default}."
    return click.option("--wait", default=default, callback=duration, metavar="DURATION", help=words)


@click.command()
@locking_options
@yes_option
@click.option("--expect", metavar="CHECKSUM", help="Refuse unless the plan has this checksum.")
@_wait("5m")
@click.option("--no-prune", is_flag=True, help="Retire no revision or version in this run.")
@click.option("--prune", "insists", is_flag=True, help="Retire what is unused even where the scan is costly.")
@_message
@plan_options
@output_option()
def apply(
    stack: StackOptions, yes: bool, no_prune: bool, insists: bool, full: bool, output: str, **options: Any
) -> int:
    """Show the plan, ask, and make AWS match the stack file.

    A drain that outlasts --wait is a success: a later apply or prune finishes it.
    """
    if insists and no_prune:
        raise click.UsageError("--prune and --no-prune contradict each other")
    prune: Literal["always"] | bool = "always" if insists else not no_prune
    return Writing(stack, output, yes=yes, full=full).conclude(
        lambda deployment, review: deployment.apply(prune=prune, review=review, **options)
    )


@click.command()
@locking_options
@click.option("--stack", "name", metavar="NAME", help="Prune this stack without its file.")
@yes_option
@_dry_run
@_wait("0s")
@grace_option
@full_option
@output_option()
def prune(stack: StackOptions, name: str | None, yes: bool, full: bool, output: str, **options: Any) -> int:
    """Finish drains and retire unused revisions. Fit for a schedule.

    With no stack file here and no -f, it prunes what the Terraform and Pulumi providers manage.
    """
    if name is not None and (stack.file or stack.variables or stack.stage or not name):
        raise click.UsageError("--stack takes a stack's name, and goes without -f, --stage and --var")

    def pruning(name: str | None) -> Operation:
        if name is None:
            return lambda deployment, review: deployment.prune(review=review, **options)
        return lambda deployment, review: deployment._prune_stack(name, review=review, **options)

    if name or stack.file or stack.variables or stack.stage or os.path.lexists(DEFAULT_FILE):
        return Writing(stack, output, yes=yes, full=full).conclude(pruning(name))

    print_lines([f"No {DEFAULT_FILE} here: pruning for the Terraform and Pulumi providers."], err=True)
    results: list[Result] = []
    for found in stack.deployment()._provider_stacks():
        print_lines([""] if results and output == "text" else [])
        results.append(Writing(stack, output, yes=yes, full=full).run(pruning(found)))
        if results[-1].interrupted:
            break
    if not results and output == "text":
        print_lines(["They manage nothing in this region."])
    ok = all(result.ok for result in results)
    if output == "json":
        errors = [problem for result in results for problem in result.failures]
        print_json({"ok": ok, "errors": errors, "stacks": [result_json(result) for result in results]})
    return 0 if ok else 1


@click.command()
@click.argument("patterns", nargs=-1, required=True, metavar="PATTERN...")
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many of a name's newest revisions stay. With 0, whole names go. Default: {Retention.keep}.",
)
@click.option(
    "--grace",
    callback=duration,
    metavar="DURATION",
    help=f"How long a revision stays after it is first found unused. Default: {Retention.grace.days}d.",
)
@scan_options
@_dry_run
@yes_option
@aws_options
@full_option
@output_option()
def sweep(left_out: LeftOut, yes: bool, stack: StackOptions, full: bool, output: str, **options: Any) -> int:
    """Retire other tools' old job definition revisions, once nothing needs them. Fit for a schedule.

    A PATTERN is a definition's name, in which * is any text: quote it. One run marks what is unused, and a
    run after the grace period deregisters what still is. The newest revision goes only with --keep 0,
    and only if nothing uses any revision of its name.
    """
    return Writing(stack, output, yes=yes, full=full).conclude(
        lambda deployment, review: deployment.sweep(review=review, **as_keywords(left_out), **options)
    )


@click.command()
@locking_options
@yes_option
@click.option("--force", is_flag=True, help="End the stack's running jobs and executions.")
@output_option()
def destroy(stack: StackOptions, yes: bool, force: bool, output: str) -> int:
    """Remove all that the stack owns, in order. Refuses while it has running work."""
    writing = Writing(stack, output, yes=yes)
    return writing.conclude(lambda deployment, review: deployment.destroy(force=force, review=review))


@click.command()
@click.argument("name", required=False)
@locking_options
@click.option("--deploy", metavar="ID", help="Go back to how this deploy, from `history`, left them.")
@click.option(
    "--to",
    type=click.IntRange(min=1),
    metavar="N",
    help="With NAME: the revision to go back to. Default: the last one with other content.",
)
@_message
@yes_option
@full_option
@output_option()
def rollback(
    name: str | None, stack: StackOptions, yes: bool, full: bool, output: str, **options: Any
) -> int:
    """Undo what the last deploy did to job definitions, or roll back only the definition NAME.

    It registers the earlier content anew, and repoints what depends on it. It deregisters nothing, and
    leaves capacity, queues and the stack file as they are.
    """
    writing = Writing(stack, output, yes=yes, full=full)
    return writing.conclude(lambda deployment, review: deployment.rollback(name, review=review, **options))


@click.command()
@click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
@locking_options
@click.option("--all", "everything", is_flag=True, help="All that the stack owns.")
@click.option("--to", metavar="STACK", help="The stack that is to own them. Default: none.")
@yes_option
@output_option()
def release(addresses: tuple[str, ...], stack: StackOptions, yes: bool, output: str, **options: Any) -> int:
    """Hand resources over, with every revision and drain. Only tags change.

    An ADDRESS may be a forEach key, or a pattern in which * is any text: quote it.
    """
    writing = Writing(stack, output, yes=yes)
    return writing.conclude(
        lambda deployment, review: deployment.release(addresses, review=review, **options)
    )


@click.command()
@stack_options
@output_option()
def unlock(stack: StackOptions, output: str) -> None:
    """Break the stack's lock, whoever holds it. A run that loses its lock stops writing."""
    holder = stack.deployment().unlock()
    if output == "json":
        print_json({"ok": True, "holder": holder})
    else:
        print_lines([f"Broke the lock of {safe(holder)}." if holder else "The stack was not locked."])
