from tests.cli.conftest import cli, wire

__all__ = ["cli", "wire"]
