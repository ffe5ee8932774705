"""A model of AWS that refuses what AWS refuses. See docs/internals/sandbox.md."""

from batchwright.sandbox.admission import throttled
from batchwright.sandbox.calls import Call
from batchwright.sandbox.clock import ManualClock, RealClock, TimeSource
from batchwright.sandbox.errors import AwsError, LostReply
from batchwright.sandbox.model.read_back import ReadBack
from batchwright.sandbox.model.records import Casualty, CasualtyCause
from batchwright.sandbox.model.switches import Switches
from batchwright.sandbox.sandbox import Sandbox
from batchwright.sandbox.wire.server import Served, serve

__all__ = [
    "AwsError",
    "Call",
    "Casualty",
    "CasualtyCause",
    "LostReply",
    "ManualClock",
    "ReadBack",
    "RealClock",
    "Sandbox",
    "Served",
    "Switches",
    "TimeSource",
    "serve",
    "throttled",
]
