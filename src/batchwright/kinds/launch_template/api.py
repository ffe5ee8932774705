"""Reads and tags launch templates, in EC2's way."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from batchwright.aws.api import PAGE, KindReader, Tagging
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.memory import Verb
from batchwright.model.observed import Motion
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind, chunks, name_in

if TYPE_CHECKING:
    from batchwright.aws.client import Aws


class Templates(KindReader):
    tagging_type = "ec2:launch-template"

    def find(self, names: Collection[str] | None = None) -> list[Live]:
        """By names or ids. With every version of the stack's own, and the latest of any other."""
        if names is None:
            names = [data["LaunchTemplateName"] for data in self._describe({"MaxResults": 200})]
        selections: list[Json] = [  # a filter, because a missing name is an error (LT9)
            {"Filters": [{"Name": "launch-template-name", "Values": some}]}
            for some in chunks(sorted(names), PAGE)
        ]
        found = {data["LaunchTemplateId"]: data for data in self.aws.gather(self._describe, selections)}
        selections = [
            {"LaunchTemplateIds": [i]} for i in sorted(names) if i.startswith("lt-") and i not in found
        ]
        found |= {data["LaunchTemplateId"]: data for data in self.aws.gather(self._describe, selections)}
        return self.aws.gather(self._with_versions, found.values())

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        owned = self.tagged() if self.tagged else []
        return self.find(names | {name_in(arn) for arn in owned if ":launch-template/" in arn})

    def _describe(self, selection: Json) -> list[Json]:
        return list(self.aws.items("ec2", "DescribeLaunchTemplates", "LaunchTemplates", **selection))

    def _with_versions(self, data: Json) -> list[Live]:
        aws, held = self.aws, {tag["Key"]: tag["Value"] for tag in data.get("Tags", ())}
        which: Json = {"LaunchTemplateId": data["LaunchTemplateId"]}
        if held.get(tags.STACK) != self.stack:
            which["Versions"] = ["$Latest"]
        versions = list(aws.items("ec2", "DescribeLaunchTemplateVersions", "LaunchTemplateVersions", **which))
        arn = f"arn:{aws.partition}:ec2:{aws.region}:{aws.account}:launch-template/{data['LaunchTemplateId']}"
        return [
            Live(Kind.LAUNCH_TEMPLATE, data["LaunchTemplateName"], arn, held, {**data, "Versions": versions})
        ]


def versions(aws: "Aws", template: str, version: str | None = None) -> list[Json]:
    """That one, or all. `template` is an id or a name. There are none if it, or that version, is gone."""
    from batchwright.aws.errors import AwsError

    which: Json = {"LaunchTemplateId" if template.startswith("lt-") else "LaunchTemplateName": template}
    which |= {"Versions": [version]} if version else {}
    try:
        return list(aws.items("ec2", "DescribeLaunchTemplateVersions", "LaunchTemplateVersions", **which))
    except AwsError as error:
        if error.code.startswith("InvalidLaunchTemplate"):
            return []
        raise


def one_version(aws: "Aws", template: str, version: str) -> Json | None:
    return next(iter(versions(aws, template, version)), None)


class Ec2Tagging(Tagging):
    actions = ("ec2:CreateTags", "ec2:DeleteTags")
    takes_any_text = True

    def on_create(self, request: Json, tags: Mapping[str, str]) -> Json:
        return {**request, "TagSpecifications": [{"ResourceType": "launch-template", "Tags": _pairs(tags)}]}

    def add(self, aws: "Aws", arn: str, tags: Callable[[], Mapping[str, str]]) -> None:
        aws.call_with("ec2", "CreateTags", lambda: {"Resources": [name_in(arn)], "Tags": _pairs(tags())})

    def remove(self, aws: "Aws", arn: str, keys: list[str]) -> None:
        aws.call("ec2", "DeleteTags", Resources=[name_in(arn)], Tags=[{"Key": key} for key in keys])


def _pairs(tags: Mapping[str, str]) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def version_in(verb: Verb, reply: Json) -> str | None:
    for failure in reply.get("UnsuccessfullyDeletedLaunchTemplateVersions", ()):  # (LT4)
        from batchwright.aws.errors import AwsError

        reason = failure.get("ResponseError", {})
        raise AwsError(Problem(f"EC2 kept the version: {reason.get('Message')}"), code=reason.get("Code", ""))
    if "LaunchTemplateVersion" in reply:
        return str(reply["LaunchTemplateVersion"]["VersionNumber"])
    return str(reply["LaunchTemplate"]["LatestVersionNumber"]) if verb is Verb.CREATE else None
