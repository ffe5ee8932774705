"""Reads job definitions."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from batchwright.aws.api import PAGE, KindReader, as_lives
from batchwright.kinds.spec import BATCH_NAME
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Listing, Motion
from batchwright.model.values import Json, Kind, chunks, name_in

if TYPE_CHECKING:
    from batchwright.aws.client import Aws

_FEW = 20  # names, beyond which one listing is likely to be cheaper than asking for each (JD16)
_LEAST_PAGE_BUDGET = 5


def revisions(aws: "Aws", **selection: str) -> list[Live]:
    """Newest first; AWS promises no order (JD16)."""
    return newest_first(
        aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", maxResults=PAGE, **selection)
    )


def exact_revisions(aws: "Aws", arns: Sequence[str]) -> list[Live]:
    """Those that AWS still knows, INACTIVE ones too (JD4, JD15)."""

    def read(some: list[str]) -> list[Json]:
        return list(aws.items("batch", "DescribeJobDefinitions", "jobDefinitions", jobDefinitions=some))

    return newest_first(aws.gather(read, chunks(arns, PAGE)))


def newest_first(found: Iterable[Json]) -> list[Live]:
    lives = as_lives(Kind.JOB_DEFINITION, "jobDefinitionName", "jobDefinitionArn", found)
    return sorted({live.arn: live for live in lives}.values(), key=lambda live: -live.revision)


class Definitions(KindReader):
    def find(self, names: Collection[str] | None = None) -> list[Live]:
        if names is None or len(names) > _FEW:
            return revisions(self.aws, status="ACTIVE")
        return self._by_name(filter(BATCH_NAME.pattern.fullmatch, names))  # AWS refuses any other (JD14)

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        """Account-wide while that is cheaper than asking by name (JD15, JD16)."""
        found: list[Json] = []
        began = self.aws.clock.now()
        is_by_name = self.has_too_many or (not self.tagged and len(names) <= _LEAST_PAGE_BUDGET)
        pages = self.aws.pages("batch", "DescribeJobDefinitions", status="ACTIVE", maxResults=PAGE)
        for number, page in enumerate(() if is_by_name else pages, 1):
            found += page.get("jobDefinitions", ())
            if not page.get("nextToken"):
                self.listing = Listing(began, found)
                ours = (data for data in found if data.get("tags", {}).get(tags.STACK) == self.stack)
                wanted = names | {data["jobDefinitionName"] for data in ours if self.tagged}
                return newest_first(data for data in found if data["jobDefinitionName"] in wanted)
            if number >= max(_LEAST_PAGE_BUDGET, len(names)):
                self.has_too_many = True
                break
        owned = self.tagged("batch:job-definition") if self.tagged else []
        return self._by_name(names | {name_in(arn).partition(":")[0] for arn in owned})

    def _by_name(self, names: Iterable[str]) -> list[Live]:
        return self.aws.gather(
            lambda name: revisions(self.aws, jobDefinitionName=name, status="ACTIVE"), sorted(names)
        )
