"""The commands about the file alone: `validate`, `render` and `schema`."""

import click

from batchwright.cli.options import DEFAULT_FILE, StackOptions, output_option, stack_options
from batchwright.cli.output import print_json, print_lines, print_problems, safe


@click.command()
@stack_options
@output_option()
def validate(stack: StackOptions, output: str) -> None:
    """Report every mistake in the stack file, offline. A lookup that needs AWS counts as unknown."""
    warnings = stack.deployment().validate()
    if output == "json":
        print_json({"ok": True, "errors": [], "warnings": warnings})
    else:
        print_problems(warnings, "warning")
        print_lines([f"{safe(stack.file or DEFAULT_FILE)} is valid."])


@click.command()
@stack_options
@output_option()
def render(stack: StackOptions, output: str) -> None:
    """Print the requests that the stack file resolves to, by section and key. Always JSON."""
    print_json(stack.deployment().render())


@click.command()
@output_option()
def schema(output: str) -> None:
    """Print the stack file's JSON Schema, for editors. Always JSON."""
    from batchwright.stackfile.schema import json_schema

    print_json(json_schema())
