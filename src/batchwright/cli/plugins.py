"""The entry point that Pulumi's engine starts."""

import sys


def pulumi_provider() -> None:
    try:
        import batchwright.pulumi  # noqa: F401
    except ModuleNotFoundError as error:
        sys.exit(str(error))
    from batchwright.plugins.pulumi.server import main

    main(sys.argv[1:])
