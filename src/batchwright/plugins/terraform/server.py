"""The plugin's process: the handshake, TLS on a private socket, and when to exit."""

from __future__ import annotations

import base64
import os
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from batchwright.model.problems import BatchwrightError
from batchwright.plugins.terraform.protocol import SERVICE, pb
from batchwright.plugins.terraform.servicer import TerraformServicer

_THREADS = 512  # more than any -parallelism, or StopProvider would queue behind the applies
_LONGEST_SOCKET_DIRECTORY = 70  # a socket's whole path may have about 100 bytes
_SECONDS_TO_FINISH = 20


def main() -> None:
    """The entry point of the built provider."""
    try:
        serve_until_done()
    except BatchwrightError as error:
        raise SystemExit(str(error)) from None


def serve_until_done() -> None:
    if "TF_PLUGIN_MAGIC_COOKIE" not in os.environ:
        raise BatchwrightError("This is a plugin", "Terraform and OpenTofu start it themselves.")
    # Ctrl-C reaches the whole process group. Terraform follows it with StopProvider, and awaits the states.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stop, done, parent = threading.Event(), threading.Event(), os.getppid()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    def shut_down(request: bytes, context: grpc.ServicerContext) -> bytes:
        done.set()
        return b""

    server = grpc.server(ThreadPoolExecutor(_THREADS), options=[("grpc.max_receive_message_length", -1)])
    controller: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)
    }
    server.add_generic_rpc_handlers(
        [
            _handler(TerraformServicer(stop)),
            grpc.method_handlers_generic_handler("plugin.GRPCController", controller),
        ]
    )

    key, certificate = _self_signed()
    pair = key, certificate.public_bytes(serialization.Encoding.PEM)
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_DIRECTORY
    # grpcio cannot verify Terraform's client certificate, so the directory's mode 0700 is the guard.
    with tempfile.TemporaryDirectory(prefix="batchwright", dir=None if is_short else "/tmp") as directory:
        server.add_secure_port(f"unix:{directory}/socket", grpc.ssl_server_credentials([pair]))
        server.start()
        trusted = base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode().rstrip("=")
        print(f"1|6|unix|{directory}/socket|grpc|{trusted}", flush=True)
        while not done.wait(1) and os.getppid() == parent:
            pass
        stop.set()
        server.stop(0.1 if done.is_set() else _SECONDS_TO_FINISH).wait()


def _handler(servicer: TerraformServicer) -> grpc.GenericRpcHandler:
    """grpc answers UNIMPLEMENTED for the calls that the servicer leaves out."""
    methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        name: grpc.unary_unary_rpc_method_handler(
            getattr(servicer, name),
            getattr(pb, name).Request.FromString,
            getattr(pb, name).Response.SerializeToString,
        )
        for name in SERVICE.methods_by_name
        if hasattr(servicer, name)
    }
    return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)


def _self_signed() -> tuple[bytes, x509.Certificate]:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=5))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return pem, certificate
