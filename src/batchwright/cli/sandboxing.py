"""Serves a sandbox, and gives the environment in which nothing else can be reached by mistake."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from batchwright.model.endpoints import SANDBOX_VARIABLE
from batchwright.model.problems import BatchwrightError
from batchwright.sandbox import Sandbox, serve

_AWS_SETTINGS = ("AWS_", "AMAZON_", "BOTO_", "EC2_ACCESS_KEY", "EC2_SECRET_KEY")
_NO_PROFILES = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
# A start-up file may set the AWS variables again, so each shell is told to read none.
_WITHOUT_START_UP_FILES = {
    "bash": ("--noprofile", "--norc"),
    "zsh": ("--no-rcs",),
    "fish": ("--no-config",),
    "tcsh": ("-f",),
    "csh": ("-f",),
}
_SHELL_SETTINGS = {"ENV": os.devnull, "PROMPT_COMMAND": "", "PS1": "(sandbox) $ "}


@contextmanager
def serving(sandbox: Sandbox, port: int = 0, latency: float = 0.0) -> Iterator[dict[str, str]]:
    """Yields the variables that point the SDKs at the sandbox."""
    with ExitStack() as held:
        try:
            served = held.enter_context(serve(sandbox, port, latency))
        except OSError as error:
            remedy = "Pass another --port, or none for any free one."
            raise BatchwrightError(f"Cannot listen on port {port}: {error.strerror}", remedy) from None
        yield {**served.environment, **_NO_PROFILES, SANDBOX_VARIABLE: served.environment["AWS_ENDPOINT_URL"]}


def inherited_settings() -> list[str]:
    """The variables of this process that may hold or lead to real credentials."""
    return sorted(name for name in os.environ if name.startswith(_AWS_SETTINGS))


def environment_with(variables: Mapping[str, str]) -> dict[str, str]:
    dropped = inherited_settings()
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    return {**kept, "no_proxy": direct, "NO_PROXY": direct, **variables}


def users_shell() -> str:
    """Or plain `sh`, if it is not known how to keep theirs from reading its start-up files."""
    shell = os.environ.get("SHELL", "")
    return shell if Path(shell).name in _WITHOUT_START_UP_FILES else "sh"


def start(command: Sequence[str], variables: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    program, *arguments = command
    name, environment = Path(program).name, environment_with(variables)
    environment.pop("BASH_ENV", None)  # every bash script would read that file first
    if name in (*_WITHOUT_START_UP_FILES, "sh", "dash", "ksh"):
        environment |= _SHELL_SETTINGS
    return subprocess.Popen([program, *_WITHOUT_START_UP_FILES.get(name, ()), *arguments], env=environment)
