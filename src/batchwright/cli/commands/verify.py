"""`batchwright verify`."""

from collections import Counter

import click

from batchwright.cli.options import StackOptions, output_option, stack_options
from batchwright.cli.output import print_json, print_lines, print_problems, safe, styled
from batchwright.model.words import listed

_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}
_MOST_USERS = 3


@click.command()
@stack_options
@click.option(
    "--skip",
    multiple=True,
    metavar="ACTION",
    help="An IAM action that may be denied, such as 'iam:*'. Its checks are then skipped. Repeatable.",
)
@output_option()
def verify(stack: StackOptions, skip: tuple[str, ...], output: str) -> int:
    """Check what the stack needs: roles, images, secrets, log groups, networks, AMIs, sizes and quotas.

    Read-only, and no secret's value is read. Exits 1 if a check fails, or a read is denied.
    """
    found = stack.deployment().verify(skip=skip)
    if output == "json":
        print_json({"ok": found.ok, "checks": found.checks, "errors": found.gaps})
        return 0 if found.ok else 1
    lines = []
    for check in found.checks:
        line = f"{styled(check.status.ljust(7), _COLOURS[check.status])} {check.kind} {safe(check.name)}"
        lines.append(f"{line}: {safe(check.reason)}")
        if check.status == "failed" and check.used_by:
            lines.append(styled(f"        used by {listed(check.used_by, _MOST_USERS)}", dim=True))
    counts = Counter[str](check.status for check in found.checks)
    summary = ", ".join(f"{counts[status]} {status}" for status in _COLOURS) + "."
    print_lines([*lines, "", summary] if lines else ["The stack names nothing to check."])
    print_problems(found.gaps, "error")
    return 0 if found.ok else 1
