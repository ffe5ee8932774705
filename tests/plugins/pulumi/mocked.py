"""Runs a program under Pulumi's mocks, and leaves nothing behind for the next one."""

import asyncio
import contextvars

import pulumi
from pulumi.runtime.config import set_all_config


def run_under(mocks, program, config=None, secret_keys=(), preview=False):
    """Returns the value of the output that `program` returns, if it is known."""
    results = []

    @pulumi.runtime.test
    def declare():
        return pulumi.Output.from_input(program()).apply(results.append)

    def in_a_runtime_of_its_own():
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        try:
            pulumi.runtime.set_mocks(mocks, stack="dev", preview=preview)
            set_all_config(config or {}, list(secret_keys))
            declare()
        finally:
            pulumi.runtime.reset_options()
            asyncio.set_event_loop(None)
            loop.close()

    contextvars.Context().run(in_a_runtime_of_its_own)
    return next(iter(results), None)
