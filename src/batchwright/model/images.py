"""The names of images in private ECR registries."""

import re
from typing import NamedTuple

from batchwright.model.partitions import partition_of
from batchwright.model.values import Json

_ECR_IMAGE = re.compile(
    r"(?P<registry>\d{12})\.dkr[.-]ecr(?:-fips)?\.(?P<region>[a-z0-9-]+)\.(?P<domain>[a-z0-9.-]+)"
    r"/(?P<repository>[^:@]+)(?::(?P<tag>[^@]+))?(?:@(?P<digest>.+))?"
)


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


def pinned(image: str, digest: str) -> str:
    """Batch takes a tag or a digest, and not both."""
    registry, _, path = image.partition("/")
    return f"{registry}/{path.partition(':')[0]}@{digest}"
