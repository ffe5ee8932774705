"""`completion`."""

import click
from click.shell_completion import get_completion_class

from batchwright.cli.options import output_option
from batchwright.cli.output import print_json


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@output_option()
def completion(shell: str, output: str) -> None:
    """Print the completion script for a shell.

    For bash or zsh, put `eval "$(batchwright completion bash)"` in the shell's start-up file.
    """
    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    script = completer(root, {}, "batchwright", "_BATCHWRIGHT_COMPLETE").source()
    if output == "json":
        print_json({"shell": shell, "script": script})
    else:
        click.echo(script)
