"""AWS's partitions, as far as IAM spells things differently in each (IA5)."""

import re
from typing import NamedTuple

from batchwright.model import service_models as models

_USUAL_SUFFIX = "amazonaws.com"


class Partition(NamedTuple):
    name: str  # as in an ARN
    dns_suffix: str

    def principals(self, service: str) -> list[str]:
        """Most services keep their usual name everywhere, but some take the partition's suffix."""
        return list(dict.fromkeys(f"{service}.{suffix}" for suffix in (_USUAL_SUFFIX, self.dns_suffix)))


# Where the region is not known. Naming every partition's principals would crowd a policy.
ANY_PARTITION = Partition("*", "amazonaws.com.cn")


def partition_of(region: str) -> Partition:
    for partition in models.loader().load_data("partitions")["partitions"]:
        if re.fullmatch(partition["regionRegex"], region):
            return Partition(partition["id"], partition["outputs"]["dnsSuffix"])
    return Partition("aws", _USUAL_SUFFIX)
