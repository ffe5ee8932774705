"""The process: listen on loopback, print the port, and serve until told to stop or orphaned."""

import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc
from pulumi.runtime.proto import provider_pb2_grpc

from batchwright._version import __version__
from batchwright.plugins.pulumi.log import Log
from batchwright.plugins.pulumi.servicer import PulumiServicer

_HELP = "Batchwright's Pulumi provider. Pulumi starts it: keep it on PATH and run `pulumi up`."
# Threads start on demand. There must be one free for Cancel while every resource waits for a drain.
_WORKERS = 2048
_LARGEST_MESSAGE = 400 * 1024 * 1024  # the engine's own limit
_SECONDS_TO_FINISH = 30


def main(arguments: Sequence[str]) -> None:
    if "--help" in arguments or "-h" in arguments:
        print(_HELP)
    elif "--version" in arguments:
        print(__version__)
    else:
        # The engine's address comes last, after any logging flags.
        _serve(arguments[-1] if arguments and not arguments[-1].startswith("-") else None)


def _serve(engine_address: str | None) -> None:
    parent, leaving = os.getppid(), threading.Event()
    servicer = PulumiServicer(Log(engine_address))
    options = [("grpc.max_receive_message_length", _LARGEST_MESSAGE), ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(_WORKERS), options=options)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: leaving.set())
    server.start()
    print(port, flush=True)
    while not leaving.wait(1) and os.getppid() == parent:
        pass
    servicer.stop.set()
    server.stop(_SECONDS_TO_FINISH).wait()
