"""Keeps a shell that is meant for the sandbox from reaching a real account."""

from collections.abc import Mapping

from batchwright.model.problems import Problem

# It holds the sandbox's URL. It is not an AWS_ variable, so nothing that switches accounts resets it.
SANDBOX_VARIABLE = "BATCHWRIGHT_SANDBOX"
_IN_PROCESS = "http://127.0.0.1:9"  # the clients of an in-process sandbox send nothing


def outside_the_sandbox(endpoint: str, environment: Mapping[str, str]) -> Problem | None:
    sandbox = environment.get(SANDBOX_VARIABLE)
    if not sandbox or endpoint.rstrip("/") in (sandbox, _IN_PROCESS):
        return None
    return Problem(
        f"This shell is for the sandbox at {sandbox}, but its AWS settings now lead to {endpoint}",
        f"Start a new sandbox shell. To use a real account, leave this one, or unset {SANDBOX_VARIABLE}.",
    )
