"""What a built provider runs. Which of the two it is, it knows by the name of its program."""

import gc
import os
import sys
from pathlib import Path

# PyInstaller puts the bundled libraries on this path. A `credential_process` must get the machine's own.
os.environ.pop("LD_LIBRARY_PATH", None)
if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
    os.environ["LD_LIBRARY_PATH"] = original

# Modules and API models live to the end, so looking for garbage among them is wasted time.
gc.set_threshold(100_000)

if Path(sys.executable).name.startswith("pulumi"):
    from batchwright.plugins.pulumi.server import main

    main(sys.argv[1:])
else:
    from batchwright.plugins.terraform.server import main as serve

    serve()
gc.freeze()  # or Python looks once more as it exits
