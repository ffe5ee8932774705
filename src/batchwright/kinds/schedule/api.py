"""Reads and tags schedules, through their groups."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from batchwright.aws.api import PAGE, KindReader, Tagging
from batchwright.kinds.schedule import groups as grouping
from batchwright.kinds.schedule.groups import GROUP_PREFIX, OF_ONE_SCHEDULE, OUR_PREFIX, group_of
from batchwright.kinds.schedule.request import is_stopped
from batchwright.kinds.triggers import NAME, starts_work
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Motion
from batchwright.model.values import Json, Kind, name_in

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


class Schedules(KindReader):
    tagging_type = "scheduler:schedule-group"

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        """In every group. Without `names`, those that a stack may own or that start jobs or executions."""
        if names is not None:
            return self._read(self._named(names), {})
        listed = self._listed() if self.aws.is_offered("scheduler") else []
        ours = (x for x in listed if x["GroupName"].startswith(OUR_PREFIX) or starts_work(x["Target"]["Arn"]))
        return self._read(list(ours), {})

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        hinted = {name_in(arn) for arn in (self.tagged() if self.tagged else ()) if ":schedule-group/" in arn}
        listed, groups = self._named(names), dict[str, Live | None]()
        for name in grouping.usual_names(self.stack) if names else ():
            if (group := self._group(name, groups)) is None or group.owner == self.stack:
                break
        for name in sorted(hinted | {one["GroupName"] for one in listed}):
            self._group(name, groups)
        usual = next(grouping.usual_names(self.stack))
        found = filter(None, groups.values())
        near = [one for one in found if one.owner == self.stack or group_of(one).partition(".")[0] == usual]
        owned = [group_of(group) for group in near if group.owner in (None, self.stack)]
        listed += self.aws.gather(lambda name: self._listed(GroupName=name), owned)
        return [*self._read(list({one["Arn"]: one for one in listed}.values()), groups), *near]

    def _listed(self, **selection: str) -> list[Json]:
        return list(self.aws.items("scheduler", "ListSchedules", "Schedules", MaxResults=PAGE, **selection))

    def _named(self, names: Collection[str]) -> list[Json]:
        def named(name: str) -> list[Json]:
            return [one for one in self._listed(NamePrefix=name) if one["Name"] == name]

        return self.aws.gather(named, sorted(filter(NAME.fullmatch, names)))

    def _group(self, name: str, known: dict[str, Live | None]) -> Live | None:
        def read() -> list[Live]:
            data = self.aws.call("scheduler", "GetScheduleGroup", Name=name)
            pairs = self.aws.call("scheduler", "ListTagsForResource", ResourceArn=data["Arn"]).get("Tags", ())
            held = {tag["Key"]: tag["Value"] for tag in pairs}
            about = {"GroupName": name, "status": data["State"]}
            return [Live(Kind.SCHEDULE, GROUP_PREFIX + name, data["Arn"], held, about)]

        if name not in known:  # the default group is everyone's, whatever its tags say
            known[name] = None if name == "default" else next(iter(self.aws.unless_missing(read)), None)
        return known[name]

    def _read(self, listed: list[Json], groups: dict[str, Live | None]) -> list[Live]:
        held = {one["GroupName"]: self._group(one["GroupName"], groups) for one in listed}

        def read(one: Json) -> list[Live]:
            name, group = one["Name"], held[one["GroupName"]]
            data = self.aws.call("scheduler", "GetSchedule", Name=name, GroupName=one["GroupName"])
            shared = group.tags if group and grouping.is_a_stack_s(group, data) else {}
            own = {key: text for key, text in shared.items() if not key.startswith(OF_ONE_SCHEDULE)}
            own |= {key: shared[f"{key}:{name}"] for key in OF_ONE_SCHEDULE if f"{key}:{name}" in shared}
            own |= {tags.REPLACED: "stopped"} if own and is_stopped(data) else {}
            return [Live(Kind.SCHEDULE, name, data["Arn"], own, data)]

        return sorted(self.aws.gather(read, listed), key=lambda live: live.owner != self.stack)


class GroupTagging(Tagging):
    actions = ("scheduler:TagResource", "scheduler:UntagResource")

    def tagged_through(self, arn: str) -> str:
        return re.sub(r":schedule/([^/]+)/.*", r":schedule-group/\1", arn)

    def on_create(self, request: Json, tags: Mapping[str, str]) -> Json:
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        return request if "Target" in request else {**request, "Tags": pairs}

    def add(self, aws: "Aws", arn: str, tags: Callable[[], Mapping[str, str]]) -> None:
        def request() -> Json:
            on_the_group = {_key_on_the_group(arn, key): value for key, value in tags().items()}
            return self.on_create({"ResourceArn": self.tagged_through(arn)}, on_the_group)

        aws.call_with("scheduler", "TagResource", request)

    def remove(self, aws: "Aws", arn: str, keys: list[str]) -> None:
        keys = [_key_on_the_group(arn, key) for key in keys]
        aws.call("scheduler", "UntagResource", ResourceArn=self.tagged_through(arn), TagKeys=keys)


def _key_on_the_group(arn: str, key: str) -> str:
    return f"{key}:{name_in(arn)}" if key in OF_ONE_SCHEDULE else key
