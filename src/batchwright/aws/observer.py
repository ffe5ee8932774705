"""Observes one stack, again and again."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from batchwright.aws.api import PAGE, KindReader
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Motion, Observed, Reads
from batchwright.model.problems import Problem
from batchwright.model.values import Json, Kind


class Observer:
    def __init__(
        self, aws: Aws, reads: Reads, usual: Mapping[Kind, type[KindReader]], own: Mapping[Kind, KindReader]
    ) -> None:
        """A kind that has no reader in `own` gets a new one of its `usual` class."""
        self._aws = aws
        self._reads = reads
        tagged = self._owned if reads.discover else None
        self._readers = {kind: own.get(kind) or usual[kind](aws, reads.stack, tagged) for kind in reads.names}
        self._tagged: dict[tuple[str, ...], list[str]] = {}
        self._tagged_lock = threading.Lock()
        self._gaps: list[Problem] = []
        self._resources: dict[Kind, dict[str, Sequence[Live]]] = {}

    def observe(self, motion: Motion | None = None) -> Observed:
        """Reads what is in `motion` anew, and keeps the last reading of the rest. Without it, reads all."""

        def read(kind: Kind) -> dict[str, Sequence[Live]]:
            return _by_name(self._readers[kind].observe(self._reads.names[kind], motion))

        aws = self._aws
        place = aws.partition, aws.region, aws.account
        stale = [kind for kind in self._readers if motion is None or kind in motion.kinds]
        self._resources = self._resources | dict(zip(stale, aws.each(read, stale), strict=True))
        is_crowded = any(reader.has_too_many for reader in self._readers.values())
        gaps = [*self._gaps, *(gap for reader in self._readers.values() for gap in reader.gaps)]
        missed = [
            Problem(f"Resources that have left the file may be missed: {g.cause}", g.remedy) for g in gaps
        ]
        unread = {kind: reader.unread for kind, reader in self._readers.items()}
        listing = next((reader.listing for reader in self._readers.values() if reader.listing), None)
        return Observed(*place, self._resources, missed, unread, is_crowded, listing)

    def _owned(self, *types: str) -> list[str]:
        types = types or tuple(r.tagging_type for r in self._readers.values() if r.tagging_type)
        with self._tagged_lock:
            if types not in self._tagged:
                self._tagged[types] = self._ask_tagging_api(types)
            return self._tagged[types]

    def _ask_tagging_api(self, types: Sequence[str]) -> list[str]:
        query: Json = {
            "TagFilters": [{"Key": tags.STACK, "Values": [self._reads.stack]}],
            "ResourceTypeFilters": list(types),
            "ResourcesPerPage": PAGE,
        }
        try:
            found = self._aws.items(
                "resourcegroupstaggingapi", "GetResources", "ResourceTagMappingList", **query
            )
            return [entry["ResourceARN"] for entry in found]
        except AwsError as error:
            if not error.denied:
                raise
            denial = error.problems[0]
            self._gaps.append(Problem(denial.cause, f"{denial.remedy} With --target, it is not needed."))
            return []


def _by_name(lives: Iterable[Live]) -> dict[str, Sequence[Live]]:
    found: defaultdict[str, list[Live]] = defaultdict(list)
    for live in lives:
        found[live.name].append(live)
    return dict(found)
