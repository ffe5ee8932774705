"""`batchwright import`."""

import click

from batchwright.cli.options import StackOptions, aws_options, output_option
from batchwright.cli.output import print_json, print_lines, print_problems, print_text, safe
from batchwright.cli.views.words import count


@click.command("import")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--stack", "stack_name", required=True, metavar="NAME", help="The name of the new stack.")
@click.option("--all", "everything", is_flag=True, help="Everything in the account and region.")
@click.option(
    "--from-terraform", metavar="STATE", help="A state, or `terraform show -json`: a file or s3://."
)
@click.option("--from-pulumi", metavar="EXPORT", help="The output of `pulumi stack export`: a file or s3://.")
@click.option("--from-cloudformation", metavar="STACK", help="A deployed stack, with those nested in it.")
@click.option("--offline", is_flag=True, help="Use the state or export alone, and do not ask AWS.")
@aws_options
@output_option()
def import_(
    stack: StackOptions,
    names: tuple[str, ...],
    stack_name: str,
    everything: bool,
    offline: bool,
    output: str,
    **origins: str | None,
) -> int:
    """Print a stack file for what already exists. Changes nothing.

    A NAME is a name, an ARN, an address such as jobQueues.main, a Terraform address or a logical id. It
    brings along what it links to. Save the output as batchwright.yaml, then run `batchwright apply --adopt`.
    """
    if everything and names:
        raise click.UsageError("Give either --all or names.")
    sources = {option.removeprefix("from_"): text for option, text in origins.items() if text}
    if not (everything or names or sources):
        raise click.UsageError("Say what to import: --all, names, or one of the --from options.")
    imported = stack.deployment().import_stack(stack_name, names, offline=offline, **sources)
    if output == "json":
        print_json(imported)
        return 0 if imported.is_complete else 1
    print_text(imported.text)
    print_problems(imported.notes, "warning")
    steps = ["", *map(safe, imported.handover.splitlines()), ""] if imported.handover else []
    then = "follow those steps, then " if "cloudformation" in sources else "then "
    summary = f"{count(len(imported.addresses), 'resource')}. Nothing was changed."
    print_lines([*steps, f"{summary} Save the file, {then}run `batchwright apply --adopt`."], err=True)
    return 0 if imported.is_complete else 1
