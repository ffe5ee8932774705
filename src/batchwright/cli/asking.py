"""Asks before a command writes."""

import sys
from collections.abc import Sequence

import click

from batchwright.cli.output import print_lines
from batchwright.model.problems import BatchwrightError

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed to write without a terminal.")


def confirmed(command: str, proposal: Sequence[str], *, is_printed: bool) -> bool:
    """`is_printed` says that the proposal has gone to stdout, where the person may not see it."""
    if sys.stdin is None or not sys.stdin.isatty():
        cause = "There is no terminal to confirm on, so nothing was changed"
        raise BatchwrightError(cause, "Pass --yes to go ahead without asking.")
    if not (is_printed and sys.stdout.isatty()):
        print_lines(proposal, err=True)
    try:
        click.echo(f"\nGo ahead with this {command}? [y/N] ", nl=False, err=True)
        answer = sys.stdin.readline()
    except KeyboardInterrupt:
        answer = ""
    if not answer:
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")
