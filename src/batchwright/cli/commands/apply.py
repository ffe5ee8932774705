"""The commands that write: `apply`, `prune`, `sweep`, `destroy`, `rollback`, `release` and `unlock`."""

import os
from datetime import timedelta

import click

from batchwright import Result
from batchwright.cli.options import (
    DEFAULT_FILE,
    StackOptions,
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
from batchwright.cli.writing import Writing
from batchwright.model.desired import LeftOut, Retention

_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed to write without a terminal.")
_message = click.option(
    "-m",
    "--message",
    metavar="TEXT",
    help="Say why, for `history`. It is kept in a tag of each new revision.",
)


@click.command()
@locking_options
@_yes
@click.option("--expect", metavar="CHECKSUM", help="Refuse unless the plan has this checksum.")
@click.option(
    "--wait",
    default="5m",
    callback=duration,
    metavar="DURATION",
    help="How long to stay for running work to drain. Default: 5m.",
)
@click.option("--no-prune", is_flag=True, help="Retire no revision or version in this run.")
@click.option("--prune", "insists", is_flag=True, help="Retire what is unused even where the scan is costly.")
@_message
@plan_options
@output_option()
def apply(
    stack: StackOptions,
    yes: bool,
    expect: str | None,
    wait: timedelta,
    no_prune: bool,
    insists: bool,
    message: str | None,
    targets: tuple[str, ...],
    replace: tuple[str, ...],
    adopt: bool,
    grace: timedelta | None,
    full: bool,
    output: str,
) -> int:
    """Show the plan, ask, and make AWS match the stack file.

    A drain that outlasts --wait is a success: a later apply or prune finishes it.
    """
    if insists and no_prune:
        raise click.UsageError("--prune and --no-prune contradict each other")
    result = Writing(stack, output, yes=yes, full=full).run(
        lambda deployment, review: deployment.apply(
            targets=targets,
            replace=replace,
            adopt=adopt,
            prune="always" if insists else not no_prune,
            expect=expect,
            wait=wait,
            review=review,
            grace=grace,
            message=message,
        )
    )
    return _conclude(result, output)


@click.command()
@locking_options
@click.option("--stack", "name", metavar="NAME", help="Prune this stack without its file.")
@_yes
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@click.option(
    "--wait",
    default="0s",
    callback=duration,
    metavar="DURATION",
    help="How long to stay for running work to drain. Default: 0s.",
)
@grace_option
@full_option
@output_option()
def prune(
    stack: StackOptions,
    name: str | None,
    yes: bool,
    dry_run: bool,
    wait: timedelta,
    grace: timedelta | None,
    full: bool,
    output: str,
) -> int:
    """Finish drains and retire unused revisions. Fit for a schedule.

    With no stack file here and no -f, it prunes what the Terraform and Pulumi providers manage.
    """
    if name is not None and (stack.file or stack.variables or stack.stage or not name):
        raise click.UsageError("--stack takes a stack's name, and goes without -f, --stage and --var")

    def run(name: str | None) -> Result:
        return Writing(stack, output, yes=yes, full=full).run(
            lambda deployment, review: (
                deployment.prune(dry_run=dry_run, wait=wait, review=review, grace=grace)
                if name is None
                else deployment._prune_stack(name, dry_run, wait, review, grace)
            )
        )

    if name or stack.file or stack.variables or stack.stage or os.path.lexists(DEFAULT_FILE):
        return _conclude(run(name), output)

    print_lines([f"No {DEFAULT_FILE} here: pruning for the Terraform and Pulumi providers."], err=True)
    results: list[Result] = []
    for found in stack.deployment()._provider_stacks():
        print_lines([""] if results and output == "text" else [])
        results.append(run(found))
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
    type=click.IntRange(min=1),
    metavar="N",
    help=f"How many of each name's newest revisions always stay. Default: {Retention.keep}.",
)
@click.option(
    "--grace",
    callback=duration,
    metavar="DURATION",
    help=f"How long a revision stays after it is first found unused. Default: {Retention.grace.days}d.",
)
@scan_options
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@_yes
@aws_options
@full_option
@output_option()
def sweep(
    patterns: tuple[str, ...],
    keep: int | None,
    grace: timedelta | None,
    left_out: LeftOut,
    dry_run: bool,
    yes: bool,
    stack: StackOptions,
    full: bool,
    output: str,
) -> int:
    """Retire other tools' old job definition revisions, once nothing needs them. Fit for a schedule.

    A PATTERN is a definition's name, in which * is any text: quote it. One run marks what is unused, and a
    run after the grace period deregisters what still is. The newest revision is never touched.
    """
    result = Writing(stack, output, yes=yes, full=full).run(
        lambda deployment, review: deployment.sweep(
            patterns,
            keep=keep,
            grace=grace,
            skip=left_out.sources,
            ignore_machines=left_out.machines,
            ignore_buses=left_out.buses,
            ignore_functions=left_out.functions,
            dry_run=dry_run,
            review=review,
        )
    )
    return _conclude(result, output)


@click.command()
@locking_options
@_yes
@click.option("--force", is_flag=True, help="End the stack's running jobs and executions.")
@output_option()
def destroy(stack: StackOptions, yes: bool, force: bool, output: str) -> int:
    """Remove all that the stack owns, in order. Refuses while it has running work."""
    writing = Writing(stack, output, yes=yes)
    result = writing.run(lambda deployment, review: deployment.destroy(force=force, review=review))
    return _conclude(result, output)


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
@_yes
@full_option
@output_option()
def rollback(
    name: str | None,
    stack: StackOptions,
    deploy: str | None,
    to: int | None,
    message: str | None,
    yes: bool,
    full: bool,
    output: str,
) -> int:
    """Undo what the last deploy did to job definitions, or roll back only the definition NAME.

    It registers the earlier content anew, and repoints what depends on it. It deregisters nothing, and
    leaves capacity, queues and the stack file as they are.
    """
    result = Writing(stack, output, yes=yes, full=full).run(
        lambda deployment, review: deployment.rollback(
            name, to=to, deploy=deploy, message=message, review=review
        )
    )
    return _conclude(result, output)


@click.command()
@click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
@locking_options
@click.option("--all", "everything", is_flag=True, help="All that the stack owns.")
@click.option("--to", metavar="STACK", help="The stack that is to own them. Default: none.")
@_yes
@output_option()
def release(
    addresses: tuple[str, ...], stack: StackOptions, everything: bool, to: str | None, yes: bool, output: str
) -> int:
    """Hand resources over, with every revision and drain. Only tags change.

    An ADDRESS may be a forEach key, or a pattern in which * is any text: quote it.
    """
    result = Writing(stack, output, yes=yes).run(
        lambda deployment, review: deployment.release(addresses, everything=everything, to=to, review=review)
    )
    return _conclude(result, output)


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


def _conclude(result: Result, output: str) -> int:
    if output == "json":
        print_json(result_json(result))
    return 0 if result.ok else 1
