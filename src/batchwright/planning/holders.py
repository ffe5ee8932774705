"""What still needs a revision."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from batchwright.planning.observed import Holder, Scan
from batchwright.resources import job_definition
from batchwright.resources.desired import Source
from batchwright.resources.live import Live
from batchwright.resources.mentions import Mentions, mentions


def definition_holder(live: Live) -> Holder:
    """What a revision passes to its jobs. An image's `name:tag` is no pin, and nor is its own name."""
    found = mentions(_without_images(job_definition.request_of(live)))
    pins = frozenset(pin for pin in found.pins if pin[0] != live.name)
    named = Mentions(pins, found.definitions - {live.name}, found.queues, found.machines)
    return Holder(None, f"{live.name}:{live.revision}", named)


def _without_images(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_images(item) for key, item in value.items() if key != "image"}
    return [_without_images(item) for item in value] if isinstance(value, list) else value


class HolderIndex:
    def __init__(self, scan: Scan, holders: Iterable[Holder] | None = None) -> None:
        self._by_pin: defaultdict[tuple[str, int], list[Holder]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Holder]] = defaultdict(list)
        self._computing: list[Holder] = []
        self._express: list[Mentions] = []
        for job in scan.jobs:
            if job.definition is not None and not job.is_child:
                self._by_pin[job.definition].append(Holder(Source.JOBS, f"{job.name} ({job.id})", Mentions()))
        for holder in scan.holders if holders is None else holders:
            for pin in holder.mentions.pins:
                self._by_pin[pin].append(holder)
            for name in holder.mentions.definitions:
                self._by_name[name].append(holder)
            if holder.mentions.computes_definition and holder.source is Source.EXECUTIONS:
                self._computing.append(holder)
            if holder.express:
                self._express.append(holder.mentions)

    def holding(self, name: str, revision: int, is_newest: bool) -> list[Holder]:
        """A bare name stands for the newest ACTIVE revision (JD5)."""
        pinned = self._by_pin.get((name, revision), [])
        by_name = self._by_name.get(name, []) if is_newest else []
        return pinned + [holder for holder in by_name if (name, revision) not in holder.mentions.pins]

    def computing_since_before(self, moment: datetime) -> list[Holder]:
        """Executions that work out their job definition as they run, and so may name any revision."""
        return [holder for holder in self._computing if holder.started and holder.started <= moment]

    def express_may_submit(self, name: str, has_left_the_file: bool) -> bool:
        """What has left the file may have been in a definition that was replaced a moment ago."""
        return any(
            (has_left_the_file and found.submits_jobs)
            or found.computes_definition
            or name in found.definitions
            or any(name == pin for pin, _ in found.pins)
            for found in self._express
        )
