"""The values of a stack's parameters, and of the pseudo parameters such as `AWS::Region`."""

import re
from collections.abc import Mapping
from typing import Any

from batchwright.aws.cloudformation import HIDDEN
from batchwright.foreign.cloudformation.sources import CfnSource
from batchwright.foreign.cloudformation.unknowns import Doubt, Unknowns
from batchwright.model.partitions import partition_of
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, as_list

IN_SSM = "ssm:"  # begins a key of --parameter that names a parameter in SSM, and not one of the template's
# A reference that ends in a version always gives the same value, so it is compared as it is written.
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:ssm:([\w./-]+)\}\}")
_PART = re.compile(r"[\w.+=-]{4,}")
_NETWORK = re.compile(r"^(List<)?AWS::EC2::(VPC|Subnet|SecurityGroup|AvailabilityZone|KeyPair)::")


def kept_by_a_deploy(before: CfnSource, after: CfnSource, *, takes_new_defaults: bool) -> dict[str, Any]:
    """A parameter keeps its value unless it is given another. Some tools count a new default as given."""
    kept = {}
    for name in after.template["Parameters"].keys() & before.template["Parameters"].keys():
        old, new = (_declared(source, name).get("Default") for source in (before, after))
        value = before.parameters.get(name, old)
        if value is not None and (new in (None, old) or not takes_new_defaults):
            kept[name] = value
    return kept


def _declared(source: CfnSource, name: str) -> Json:
    found = source.template["Parameters"][name]
    return found if isinstance(found, dict) else {}


class Parameters:
    """`path` tells a nested stack's from its parent's. What is NoEcho is added to `secrets`."""

    def __init__(self, source: CfnSource, path: str, unknowns: Unknowns, secrets: set[str]) -> None:
        self._source, self._path, self._word, self._secrets = source, path, unknowns.word, secrets
        self._values: dict[str, Any] = {}

    def value(self, name: str) -> Any:
        if name not in self._values:
            kind = str(_declared(self._source, name).get("Type"))
            found = self._text(name, kind)
            is_list = "List" in kind and isinstance(found, str)
            self._values[name] = [item.strip() for item in found.split(",")] if is_list else found
        return self._values[name]

    def pseudo(self, name: str) -> str | None:
        if name == "AWS::NoValue":
            return None
        account, region = self._source.location
        known: Mapping[str, str | None] = {
            "AWS::Region": region,
            "AWS::AccountId": account,
            "AWS::StackName": self._source.name,
            "AWS::Partition": region and partition_of(region).name,
            "AWS::URLSuffix": region
            and ("amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"),
        }
        return known.get(name) or self._word(name, self._path if name.startswith("AWS::Stack") else "")

    def _text(self, name: str, kind: str) -> Any:
        declared = _declared(self._source, name)
        value = self._source.parameters.get(name, declared.get("Default"))
        if value is None and _NETWORK.search(kind):  # no ordinary deploy changes it
            return self._word(self._path, name)
        if value is None:
            remedy = (
                f"If it stays as it is, say what it is with --before-parameter {name}=VALUE. "
                "Give a new value with --parameter."
            )
            return self._word(
                self._path, name, doubt=Doubt(Problem(f"The parameter {name} has no value", remedy))
            )
        if str(declared.get("NoEcho")).lower() == "true":
            if value == HIDDEN:
                return self._word(self._path, name, HIDDEN)
            for text in (text for text in as_list(value) if isinstance(text, str)):
                self._secrets.update([text, *_PART.findall(text)])  # Fn::Split may take it apart
        if not kind.startswith("AWS::SSM::Parameter::Value<"):
            return value
        if name in self._source.resolved:
            return self._source.resolved[name]
        return self._from_ssm(str(value), f"The parameter {name}")

    def with_references_read(self, value: Any) -> Any:
        """Fills in each `{{resolve:ssm:NAME}}`, which an update of the stack reads anew."""
        if not isinstance(value, str):
            return value
        return _DYNAMIC_REFERENCE.sub(lambda found: self._from_ssm(found[1], found[0]), value)

    def _from_ssm(self, key: str, subject: str) -> str:
        if key in self._source.given_ssm:
            return self._source.given_ssm[key]
        try:
            value, is_secret = self._source.ssm_value(key)
        except BatchwrightError as error:
            why = error.problems[0]
            cause = f"{subject} is read from SSM at each deploy, and {why.cause}"
            remedy = (
                f"{why.remedy} Or give its value with --parameter {IN_SSM}{key}=VALUE, "
                "and offline its earlier value with --before-parameter."
            )
            return self._word("ssm", key, doubt=Doubt(Problem(cause, remedy)))
        self._secrets.update([value] if is_secret else [])
        return value
