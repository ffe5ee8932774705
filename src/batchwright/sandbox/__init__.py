"""A model of AWS that refuses what AWS refuses. See docs/internals/sandbox.md."""

from batchwright.sandbox.calls import Call
from batchwright.sandbox.clock import Clock, ManualClock, RealClock
from batchwright.sandbox.errors import AwsError, LostReply
from batchwright.sandbox.gate import throttled
from batchwright.sandbox.model.read_back import ReadBack
from batchwright.sandbox.model.records import Casualty, Cause
from batchwright.sandbox.model.switches import Switches
from batchwright.sandbox.sandbox import Sandbox
from batchwright.sandbox.wire.server import Served, serve

__all__ = [
    "AwsError",
    "Call",
    "Casualty",
    "Cause",
    "Clock",
    "LostReply",
    "ManualClock",
    "ReadBack",
    "RealClock",
    "Sandbox",
    "Served",
    "Switches",
    "serve",
    "throttled",
]
