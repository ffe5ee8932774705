"""Reads and tags rules."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from batchwright.aws.api import PAGE, KindReader, Tagging
from batchwright.kinds import triggers
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.observed import Motion
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind
from batchwright.model.words import shared_start

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


class RuleReader(KindReader):
    """On every bus, since a name says nothing of its bus. Those that AWS manages are left out (EB2)."""

    tagging_type = "events:rule"

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        """Without `names`, those that a stack owns or that have to do with Batch."""
        from batchwright.aws.errors import AwsError, of_a_bus, unreadable

        self.unread = {}
        valid = sorted(filter(triggers.NAME.fullmatch, names or ()))
        if names is not None and not valid:
            return []
        aws, selection = self.aws, {"NamePrefix": prefix} if (prefix := shared_start(valid)) else {}

        def on(bus: Json) -> list[Json]:
            try:
                query = {"EventBusName": bus["Name"], "Limit": PAGE, **selection}
                found = list(aws.items("events", "ListRules", "Rules", **query))
            except AwsError as error:
                if error.missing or error.is_outage:
                    raise
                (self.unread[bus["Name"]],) = unreadable({bus["Name"]: of_a_bus(error)}, "event bus", "")
                return []
            wanted = (rule for rule in found if names is None or rule["Name"] in valid)
            return [{**rule, "EventBusName": bus["Name"]} for rule in wanted if not rule.get("ManagedBy")]

        lives = aws.gather(self._whole, aws.gather(on, aws.items("events", "ListEventBuses", "EventBuses")))
        return lives if names is not None else list(filter(_is_of_interest, lives))

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        owned = self.tagged() if self.tagged else []
        paths = [arn.partition(":rule/")[2].rpartition("/") for arn in owned if ":rule/" in arn]
        found = self.find(names | {name for _, _, name in paths})
        # Another team's bus may have its own key (EB9). It matters only if the stack has a rule there.
        buses = {bus or "default" for bus, _, _ in paths}
        self.gaps = [problem for bus, problem in sorted(self.unread.items()) if bus in buses]
        return found

    def _whole(self, rule: Json) -> list[Live]:
        which = {"Rule": rule["Name"], "EventBusName": rule["EventBusName"]}
        targets = list(self.aws.items("events", "ListTargetsByRule", "Targets", **which))
        pairs = self.aws.call("events", "ListTagsForResource", ResourceARN=rule["Arn"]).get("Tags", ())
        held = {tag["Key"]: tag["Value"] for tag in pairs}
        return [Live(Kind.RULE, rule["Name"], rule["Arn"], held, {**rule, "Targets": targets})]


def _is_of_interest(live: Live) -> bool:
    starts_work = any(triggers.starts_work(target["Arn"]) for target in live.data["Targets"])
    return bool(live.owner) or starts_work or '"aws.batch"' in live.data.get("EventPattern", "")


class RuleTagging(Tagging):
    actions = ("events:TagResource", "events:UntagResource")

    def on_create(self, request: Json, tags: Mapping[str, str]) -> Json:
        return {**request, "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}

    def add(self, aws: "Aws", arn: str, tags: Callable[[], Mapping[str, str]]) -> None:
        aws.call_with("events", "TagResource", lambda: self.on_create({"ResourceARN": arn}, tags()))

    def remove(self, aws: "Aws", arn: str, keys: list[str]) -> None:
        aws.call("events", "UntagResource", ResourceARN=arn, TagKeys=keys)


def arn_in(verb: Verb, reply: Json) -> str | None:
    for failure in reply.get("FailedEntries", ()):  # with a 200 (EB2)
        from batchwright.aws.errors import AwsError

        cause = f"EventBridge refused the target {failure.get('TargetId')}: {failure.get('ErrorMessage')}"
        problem = Problem(cause, "Apply again, once that is corrected.")
        raise AwsError(problem, code=failure.get("ErrorCode", ""))
    return reply.get("RuleArn")
