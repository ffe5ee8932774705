"""Serves a sandbox, and gives the environment in which nothing else can be reached by mistake."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.sandbox import Sandbox, serve

_AWS_SETTINGS = ("AWS_", "AMAZON_", "BOTO_", "EC2_ACCESS_KEY", "EC2_SECRET_KEY")
_NO_PROFILES = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)


@contextmanager
def serving(sandbox: Sandbox, port: int = 0, latency: float = 0.0) -> Iterator[dict[str, str]]:
    """Yields the variables that point the SDKs at the sandbox."""
    with ExitStack() as held:
        try:
            served = held.enter_context(serve(sandbox, port, latency))
        except OSError as error:
            remedy = "Pass another --port, or none for any free one."
            raise BatchwrightError(
                Problem(f"Cannot listen on port {port}: {error.strerror}", remedy)
            ) from None
        yield {**served.environment, **_NO_PROFILES}


def inherited_settings() -> list[str]:
    """The variables of this process that may hold or lead to real credentials."""
    return sorted(name for name in os.environ if name.startswith(_AWS_SETTINGS))


def environment_with(variables: Mapping[str, str]) -> dict[str, str]:
    dropped = inherited_settings()
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    return {**kept, "no_proxy": direct, "NO_PROXY": direct, **variables}
