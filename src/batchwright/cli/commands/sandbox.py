"""`sandbox`."""

import os
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import click

from batchwright.cli.extras import require_extra
from batchwright.cli.options import output_option
from batchwright.cli.output import print_json, print_lines, safe
from batchwright.cli.sandboxing import inherited_settings, serving, start, users_shell
from batchwright.cli.signals import interrupt, on_stop_signals
from batchwright.model.problems import BatchwrightError
from batchwright.sandbox import Sandbox


class _ShellAfterDashes(click.Command):
    """click drops a last `--`, which here asks for a shell."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        wants_shell = "--" in args and args.index("--") == len(args) - 1
        return super().parse_args(ctx, [*args, users_shell()] if wants_shell else args)


@click.command(cls=_ShellAfterDashes, context_settings={"allow_interspersed_args": False})
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free port.")
@click.option(
    "--latency", type=click.IntRange(0, 60_000), default=0, metavar="MS", help="Delay each call this long."
)
@output_option()
@click.argument("command", nargs=-1, metavar="[-- [COMMAND]...]")
def sandbox(port: int, latency: int, output: str, command: tuple[str, ...]) -> int:
    """Serve a fresh model of AWS on loopback, and print the variables to export.

    With `-- COMMAND`, run it against the sandbox and exit as it did. With `--` alone, run a
    shell. Neither is given your AWS credentials or profiles, and a shell reads no start-up file.
    """
    require_extra("sandbox")
    with serving(Sandbox(), port, latency / 1000) as variables:
        if command:
            return _run(command, variables)
        with suppress(KeyboardInterrupt), on_stop_signals(interrupt):
            _announce(variables, output)
            while True:
                time.sleep(3600)
    return 0


def _announce(variables: Mapping[str, str], output: str) -> None:
    url = variables["AWS_ENDPOINT_URL"]
    stale = [name for name in inherited_settings() if name not in variables and name.isidentifier()]
    if output == "json":
        print_json({"url": url, "environment": variables, "unset": stale})
    else:
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        print_lines([*exports, f"unset {safe(' '.join(stale))}"] if stale else exports)
    print_lines(
        [f"The sandbox is at {url}. Paste the variables into another shell. Ctrl-C ends it."], err=True
    )


def _run(command: Sequence[str], variables: Mapping[str, str]) -> int:
    print_lines(
        [f"The sandbox is at {variables['AWS_ENDPOINT_URL']} until {safe(command[0])} ends."], err=True
    )
    try:
        child = start(command, variables)
    except OSError as error:
        raise BatchwrightError(f"Cannot run {command[0]}: {error.strerror}") from None

    def pass_on(number: int) -> None:
        # The terminal has already sent Ctrl-C to the command, which needs the sandbox to stop cleanly.
        if number != signal.SIGINT or not _is_in_foreground():
            child.send_signal(number)

    with on_stop_signals(pass_on):
        status = child.wait()
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
