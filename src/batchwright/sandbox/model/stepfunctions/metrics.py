"""The count of started executions that Step Functions gives to CloudWatch (SF19)."""

from collections import Counter

from batchwright.sandbox.model.documents import Doc
from batchwright.sandbox.model.operations import answers
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.timeline import as_datetime


def _is_for_starts(request: Doc) -> bool:
    return (request.get("Namespace"), request.get("MetricName")) == ("AWS/States", "ExecutionsStarted")


@answers("cloudwatch", "GetMetricStatistics", claims=_is_for_starts)
def starts(region: RegionState, request: Doc) -> Doc:
    dimensions = {one["Name"]: one["Value"] for one in request.get("Dimensions", ())}
    arn, version = dimensions.get("StateMachineArn"), dimensions.get("Version")
    since, period = request["StartTime"].timestamp() // 60 * 60, request["Period"]
    until = min(request["EndTime"].timestamp(), region.now - region.switches.metric_lag_seconds)
    counts = Counter(
        since + (one.started_at - since) // period * period
        for one in region.executions.values()
        if one.machine.arn == arn
        and since <= one.started_at < until
        and (version is None or one.started_through.get("stateMachineVersionArn") == f"{arn}:{version}")
    )
    points = [{"Timestamp": as_datetime(at), "Sum": float(n), "Unit": "Count"} for at, n in counts.items()]
    return {"Label": "ExecutionsStarted", "Datapoints": points}
