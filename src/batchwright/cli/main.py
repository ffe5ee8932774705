"""Finds the command, and turns every expected failure into a message and a status."""

import io
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from batchwright._version import __version__
from batchwright.cli.output import print_json, print_problems
from batchwright.model.messages import nearest
from batchwright.model.problems import BatchwrightError, Problem, Stopped


class Listing(NamedTuple):
    """`module`, in `cli/commands/`, holds a click command of the entry's name."""

    module: str
    summary: str


SECTIONS = {
    "With any tool, and no stack file": {
        "audit": Listing("check", "Find what is broken or will break in the region. Only reads."),
        "check": Listing("check", "Say what a Terraform, Pulumi or CloudFormation deploy breaks."),
        "jobs": Listing("jobs", "List jobs, and their vCPU-hours."),
        "why": Listing("jobs", "Say why a job is stuck or has failed, and what to do."),
        "logs": Listing("run", "Print a job's logs."),
        "cancel": Listing("jobs", "Cancel jobs, such as those that block a queue."),
        "retry": Listing("run", "Submit a failed job again, or an array's failed indexes."),
        "revisions": Listing("status", "List a job definition's revisions, and what holds each."),
        "sweep": Listing("apply", "Retire other tools' old revisions, once nothing needs them."),
    },
    "Deploy": {
        "validate": Listing("stack_file", "Check the stack file, offline."),
        "render": Listing("stack_file", "Print the requests that the stack file resolves to."),
        "plan": Listing("plan", "Show what an apply would change, and why."),
        "apply": Listing("apply", "Make AWS match the stack file, without breaking running work."),
        "prune": Listing("apply", "Finish drains and retire unused revisions."),
        "destroy": Listing("apply", "Remove the stack."),
    },
    "Operate": {
        "status": Listing("status", "Show health, drains and drift."),
        "outputs": Listing("status", "Print the stack's outputs."),
        "history": Listing("status", "List the stack's deploys, and what each changed."),
        "rollback": Listing("apply", "Undo a deploy's job definitions, or go back to one revision."),
        "run": Listing("run", "Submit a job, follow its logs, and exit as it did."),
        "verify": Listing("verify", "Check the roles, images and networks that the stack names."),
        "release": Listing("apply", "Hand resources to another stack, or give them up."),
        "unlock": Listing("apply", "Break the stack's lock."),
    },
    "Move over": {
        "import": Listing("import_", "Print a stack file for what already exists."),
        "terraform": Listing("terraform", "Install the Terraform and OpenTofu provider, and move to it."),
    },
    "Set up and try": {
        "demo": Listing("demo", "Redeploy under a running workflow, on a sandbox."),
        "sandbox": Listing("sandbox", "Serve a local model of AWS."),
        "iam-policy": Listing("iam_policy", "Print the IAM policy that Batchwright needs."),
        "schema": Listing("stack_file", "Print the stack file's JSON Schema, for editors."),
        "completion": Listing("completion", "Print the completion script for a shell."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}

# What other tools call our commands. By its spelling alone, `deploy` is nearest to `destroy`.
_OTHER_NAMES = {
    "deploy": "apply",
    "up": "apply",
    "update": "apply",
    "diff": "plan",
    "preview": "plan",
    "undo": "rollback",
    "revert": "rollback",
    "resubmit": "retry",
    "rerun": "retry",
}
# People run a suggestion without reading about it, so none deletes anything or gives up a safeguard.
_NEVER_SUGGESTED = ("destroy", "prune", "sweep", "release", "unlock", "cancel")

# The readers name the file where they can. These are for what comes from AWS, or fails later.
_OUT_OF_MEMORY = Problem("There is not enough memory", "Run with more memory.")
_TOO_DEEP = Problem(
    "A document is nested too deeply to read", "Look for a state machine or an input with hundreds of levels."
)


def _suggestion(word: str) -> str | None:
    name = nearest(word, [*COMMANDS, *_OTHER_NAMES])
    return None if name is None or name in _NEVER_SUGGESTED else _OTHER_NAMES.get(name, name)


class LazyGroup(click.Group):
    """Imports only the command that runs: start-up is most of a small plan."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"batchwright.cli.commands.{COMMANDS[cmd_name].module}")).values()
        return next(item for item in members if isinstance(item, click.Command) and item.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            hint = f" Did you mean {name!r}?" if (name := _suggestion(args[0])) else ""
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, entries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), entry.summary) for name, entry in entries.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=COMMANDS[name].summary) for name in names]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="batchwright %(version)s")
def batchwright() -> None:
    """Plan and apply AWS Batch infrastructure without breaking running work.

    Options follow the command's name: see `batchwright COMMAND --help`.
    """


def main(arguments: Sequence[str], *, connection: Mapping[str, Any] | None = None) -> int:
    """Returns the exit status. `connection` is passed on to each Deployment: a session and a clock."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run(list(arguments), connection or {})
    except BrokenPipeError:
        return 1
    finally:
        _let_go_of_failed_streams()


def _let_go_of_failed_streams() -> None:
    """Python flushes again as it exits, and would complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(arguments: list[str], connection: Mapping[str, Any]) -> int:
    try:
        status = batchwright.main(arguments, "batchwright", standalone_mode=False, obj=connection)
    except click.exceptions.NoArgsIsHelpError as error:
        with suppress(OSError):
            error.show()
        return 1
    except click.ClickException as error:
        problems: Sequence[Problem] = [_usage_problem(error)]
    except BatchwrightError as error:
        problems = error.problems
    except (KeyboardInterrupt, click.Abort, Stopped):
        problems = [Problem("Interrupted")]
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"Reading or writing failed: {error.strerror or error}"
        problems = [Problem(cause, "Check the free space and the permissions.", str(error.filename or ""))]
    except MemoryError:
        problems = [_OUT_OF_MEMORY]
    except RecursionError:
        problems = [_TOO_DEEP]
    else:
        return status if isinstance(status, int) else 0
    print_problems(problems, "error")
    if _wants_json(arguments):
        with suppress(BatchwrightError):  # the output itself may be what failed
            print_json({"ok": False, "errors": problems})
    return 1


def _usage_problem(error: click.ClickException) -> Problem:
    context = error.ctx if isinstance(error, click.UsageError) else None
    cause = " ".join(error.format_message().split())
    if context is None:
        return Problem(cause)
    hint = f"See `{context.command_path} --help`."
    return Problem(f"{cause} {hint}") if cause.endswith(("?", "?)")) else Problem(cause, hint)


def _wants_json(arguments: Sequence[str]) -> bool:
    """Read from the raw words, because a usage error leaves nothing parsed."""
    words = list(itertools.takewhile(lambda word: word != "--", arguments))
    return "--output=json" in words or ("--output", "json") in itertools.pairwise(words)
