"""`batchwright iam-policy`."""

from typing import TYPE_CHECKING

import click

from batchwright.cli.options import StackOptions, output_option, stack_options
from batchwright.cli.output import print_json

if TYPE_CHECKING:
    from batchwright.operations.access.permissions import Purpose


@click.command("iam-policy")
@click.argument(
    "purposes",
    nargs=-1,
    required=True,
    type=click.Choice(
        ["plan", "apply", "verify", "run", "why", "cancel", "retry", "import", "audit", "sweep", "check"]
    ),
)
@stack_options
@output_option()
def iam_policy(stack: StackOptions, purposes: tuple["Purpose", ...], output: str) -> None:
    """Print the IAM policy for one or more purposes. It is JSON in either format.

    `plan` also serves status, outputs, revisions and history. `apply` also serves prune, rollback, destroy
    and unlock. `why` also serves jobs and logs. With a stack file, the policy is narrowed to what it names.
    """
    print_json(stack.deployment().iam_policy(*purposes))
