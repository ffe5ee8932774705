"""The options that commands share.

@click.command()
@stack_options                      # or aws_options, for a command that reads no stack file
@output_option()                    # or output_option("markdown")
def status(stack: StackOptions, output: str) -> None:
    found = stack.deployment().status()
"""

import functools
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from batchwright.model.desired import LOCK_WAIT, LeftOut, Source
from batchwright.model.durations import format_duration, parse_duration
from batchwright.model.observed import TRIGGERS

if TYPE_CHECKING:
    from batchwright.operations.deployment import Deployment
    from batchwright.runner.results import OnEvent

DEFAULT_FILE = Path("batchwright.yaml")

Handler = Callable[..., Any]


class StackOptions(NamedTuple):
    """`file` is None when -f was not given. `connection` is what `main` was given."""

    file: Path | None = None
    variables: Mapping[str, str] = {}
    profile: str | None = None
    region: str | None = None
    connection: Mapping[str, Any] = {}
    stage: str | None = None
    lock_wait: timedelta | None = None

    def deployment(self, on_event: "OnEvent | None" = None) -> "Deployment":
        from batchwright.operations.deployment import Deployment

        return Deployment(
            self.file or DEFAULT_FILE,
            variables=self.variables,
            profile=self.profile,
            region=self.region,
            on_event=on_event,
            stage=self.stage,
            lock_wait=self.lock_wait,
            **self.connection,
        )


def key_values(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    """The callback of a repeated KEY=VALUE option. The last value of a key wins."""
    split = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in split):
        # Not quoted, as it may be a secret.
        raise click.BadParameter("write it as KEY=VALUE")
    return {key: value for key, _, value in split}


def duration(ctx: click.Context, param: click.Parameter, text: str | None) -> timedelta | None:
    """The callback of a DURATION option."""
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def aws_options(handler: Handler) -> Handler:
    """Adds --profile and --region, and passes them as `stack`."""

    @click.option("--profile", metavar="NAME", help="AWS profile. Default: the SDK's usual chain.")
    @click.option("--region", metavar="NAME", help="AWS region. Default: the stack file's, then the SDK's.")
    @functools.wraps(handler)
    def gather(profile: str | None, region: str | None, **others: Any) -> Any:
        file, variables = others.pop("stack_file", None), others.pop("stack_variables", {})
        connection = click.get_current_context().obj or {}
        stage, lock_wait = others.pop("stack_stage", None), others.pop("stack_lock_wait", None)
        stack = StackOptions(file, variables, profile, region, connection, stage, lock_wait)
        return handler(stack=stack, **others)

    return gather


def stack_options(handler: Handler) -> Handler:
    """Adds -f, --stage, --var, --profile and --region, and passes them as `stack`."""
    file = click.option(
        "-f",
        "--file",
        "stack_file",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help=f"The stack file, or - for standard input. Default: {DEFAULT_FILE}.",
    )
    variables = click.option(
        "--var",
        "stack_variables",
        multiple=True,
        callback=key_values,
        metavar="KEY=VALUE",
        help="Set vars.KEY. Repeatable.",
    )
    stage = click.option(
        "--stage",
        "stack_stage",
        metavar="NAME",
        help="One of the file's stages. Default: $BATCHWRIGHT_STAGE.",
    )
    return file(stage(variables(aws_options(handler))))


def locking_options(handler: Handler) -> Handler:
    """`stack_options` and --lock-wait, for a command that takes the stack's lock."""
    lock_wait = click.option(
        "--lock-wait",
        "stack_lock_wait",
        callback=duration,
        metavar="DURATION",
        help=f"How long to wait for another run's lock. Default: {format_duration(LOCK_WAIT)}.",
    )
    return stack_options(lock_wait(handler))


def output_option(*more_formats: str) -> Callable[[Handler], Handler]:
    """Adds --output, and passes it as `output`."""
    formats = click.Choice(["text", "json", *more_formats])
    return click.option("--output", type=formats, default="text", help="The format of stdout. Default: text.")


def plan_options(handler: Handler) -> Handler:
    """What `plan` and `apply` must be given alike for a checksum to hold."""
    target = click.option(
        "--target",
        "targets",
        multiple=True,
        metavar="ADDRESS",
        help="Only this and what it needs: an address, a forEach key or a pattern, as in "
        "'jobDefinitions.align-*'. Repeatable.",
    )
    replacing = click.option(
        "--replace",
        multiple=True,
        metavar="ADDRESS",
        help="Replace this environment, or make a new revision or version, even if unchanged. Repeatable.",
    )
    adopt = click.option("--adopt", is_flag=True, help="Take over unowned resources that match the file.")
    refreshing = click.option(
        "--refresh-images", is_flag=True, help="Replace each environment for which Batch has a newer AMI."
    )
    return target(replacing(refreshing(adopt(grace_option(full_option(handler))))))


grace_option = click.option(
    "--grace",
    callback=duration,
    metavar="DURATION",
    help="For this run, in the place of retention.grace: how long what is unused or removed keeps working.",
)


full_option = click.option(
    "--full",
    is_flag=True,
    help="Show each resource apart, every field of a new one, and all the housekeeping.",
)


def scan_options(handler: Handler) -> Handler:
    """For a command with no stack file: adds what narrows its scan, and passes that as `left_out`."""

    def ignoring(option: str, things: str) -> Callable[[Handler], Handler]:
        words = f"Do not scan these {things}. What they name is then not seen. Repeatable."
        return click.option(f"--ignore-{option}", multiple=True, metavar="PATTERN", help=words)

    @click.option(
        "--skip",
        multiple=True,
        type=click.Choice([*map(str, TRIGGERS), str(Source.FUNCTIONS), str(Source.QUEUE_TAGS)]),
        help="Do not scan these. What they name is then not seen. Repeatable.",
    )
    @ignoring("machine", "state machines")
    @ignoring("bus", "event buses")
    @ignoring("function", "Lambda functions")
    @functools.wraps(handler)
    def gather(**given: Any) -> Any:
        lists = [given.pop(key) for key in ("skip", "ignore_machine", "ignore_bus", "ignore_function")]
        return handler(left_out=LeftOut(*lists), **given)

    return gather


def as_keywords(left_out: LeftOut) -> dict[str, Any]:
    """For an operation of `Deployment`."""
    return dict(zip(("skip", "ignore_machines", "ignore_buses", "ignore_functions"), left_out, strict=True))
