"""The entry point, for `batchwright` and `python -m batchwright`: what concerns the process as a whole."""

import gc
import os
import sys
from pathlib import Path


def run() -> int:
    # Imports and API models live to the end, so looking for garbage among them is wasted time.
    gc.set_threshold(500_000)
    from batchwright.cli.main import main

    # After `>&-` or `<&-`, Python sets the stream to None.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    try:
        return main(sys.argv[1:])
    finally:
        gc.freeze()  # Otherwise Python looks once more as it exits.


if __name__ == "__main__":
    sys.exit(run())
