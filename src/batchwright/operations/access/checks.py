"""What `verify` reports."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from batchwright.aws.errors import AwsError
from batchwright.model.values import Json
from batchwright.operations.access.partitions import partition_of

Outcome = Literal["ok", "failed", "skipped"]
Judgement = tuple[Outcome, str]

_ECR_IMAGE = re.compile(
    r"(?P<registry>\d{12})\.dkr[.-]ecr(?:-fips)?\.(?P<region>[a-z0-9-]+)\.(?P<domain>[a-z0-9.-]+)"
    r"/(?P<repository>[^:@]+)(?::(?P<tag>[^@]+))?(?:@(?P<digest>.+))?"
)


@dataclass(frozen=True)
class Check:
    """One thing that the stack names. `kind` is a noun such as role, image or quota."""

    status: Outcome
    kind: str
    name: str
    reason: str
    used_by: tuple[str, ...] = ()


class EcrImage(NamedTuple):
    region: str
    registry: str
    repository: str
    which: Json


def in_ecr(image: str) -> EcrImage | None:
    """If it is in a private registry."""
    parts = _ECR_IMAGE.fullmatch(image)
    if parts is None or parts["domain"] not in (partition_of(parts["region"]).dns_suffix, "on.aws"):
        return None
    which = {"imageDigest": parts["digest"]} if parts["digest"] else {"imageTag": parts["tag"] or "latest"}
    return EcrImage(parts["region"], parts["registry"], parts["repository"], which)


def unreadable(error: AwsError) -> Judgement:
    cause = error.problems[0].cause
    if error.denied:
        return "skipped", cause.partition(": ")[0]
    is_bad_name = error.code.startswith(("Validation", "InvalidParameter"))
    return "failed" if is_bad_name else "skipped", cause
