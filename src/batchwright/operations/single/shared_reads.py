"""Reads job definitions for many of a provider's resources at once, where a tool asks about each by itself.

A preview may go by a listing of a few seconds ago. A write never does: it reads its name first, and what it
reads back with others is asked for only after it has written.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

from batchwright.aws.api import PAGE
from batchwright.aws.client import Aws
from batchwright.aws.errors import AwsError
from batchwright.kinds.job_definition.api import Definitions, exact_revisions, newest_first
from batchwright.model import tags
from batchwright.model.live import Live
from batchwright.model.observed import Motion
from batchwright.model.timing import EVIDENCE_KEEPS_FOR
from batchwright.model.values import name_in

_FEW = 5  # names, which are read one by one
_MOST_PAGES = 10  # of everyone's revisions
_MOST_TAGGED_PAGES = 30
_SLOWEST_LISTING = EVIDENCE_KEEPS_FOR / 2  # a slower one is of use for less time than it takes
_LOOKS_AHEAD = 5  # revisions, since AWS forgets a deregistered one in the end (JD4)
_WAIT_FOR_OTHERS = 0.1  # seconds

ByName = Mapping[str, Sequence[Live]]


class Listing:
    """The active revisions of many names, for previews. A name that it lacks is read by itself."""

    def __init__(self, aws: Aws, stack: str) -> None:
        self._aws = aws
        self._stack = stack
        self._lock = threading.Lock()
        self._began: datetime | None = None
        self._asked: set[str] = set()
        self._written: set[str] = set()
        self._listed: ByName | None = None
        self._is_crowded = False
        self._pays = True

    def revisions_of(self, name: str) -> Sequence[Live]:
        with self._lock:
            if self._has_expired():
                self._began, self._asked, self._listed = self._aws.clock.now(), set(), None
            self._asked.add(name)
            if self._pays and self._listed is None and len(self._asked) > _FEW:
                self._list_anew()
            return () if name in self._written else (self._listed or {}).get(name, ())

    def forget(self, name: str) -> None:
        """For good, since even a later listing may not show yet what this process writes (QL4)."""
        self._written.add(name)

    def _has_expired(self) -> bool:
        return self._began is None or self._aws.clock.now() - self._began > EVIDENCE_KEEPS_FOR

    def _list_anew(self) -> None:
        """Every preview waits for this, so one that fails, or is too long or too slow, is the last."""
        self._began = self._aws.clock.now()  # Its first page is that old, however long the rest takes.
        try:
            listed = self._list()
        except AwsError:  # If Batch itself is at fault, the read by name says so.
            listed = None
        self._pays = listed is not None and self._aws.clock.now() - self._began <= _SLOWEST_LISTING
        self._listed = None if self._has_expired() else listed

    def _list(self) -> ByName | None:
        if not self._is_crowded:
            pages = self._aws.pages("batch", "DescribeJobDefinitions", status="ACTIVE", maxResults=PAGE)
            listing = list(islice(pages, _MOST_PAGES))
            if not listing[-1].get("nextToken"):
                return _by_name(newest_first(data for page in listing for data in page["jobDefinitions"]))
            self._is_crowded = True
        return self._of_the_stack()

    def _of_the_stack(self) -> ByName | None:
        """The tagging API lags (QL5), so a name counts only if no revision follows the last that it gives."""
        tagged = self._aws.pages(
            "resourcegroupstaggingapi",
            "GetResources",
            TagFilters=[{"Key": tags.STACK, "Values": [self._stack]}],
            ResourceTypeFilters=["batch:job-definition"],
            ResourcesPerPage=PAGE,
        )
        pages = list(islice(tagged, _MOST_TAGGED_PAGES))
        if pages[-1].get("PaginationToken"):
            return None
        hinted = {name_in(one["ResourceARN"]) for page in pages for one in page["ResourceTagMappingList"]}
        last = dict(sorted((name, int(number)) for name, _, number in (h.partition(":") for h in hinted)))
        steps = range(1, _LOOKS_AHEAD + 1)
        following = (f"{name}:{number + step}" for name, number in last.items() for step in steps)
        found = _by_name(exact_revisions(self._aws, [*sorted(hinted), *following]))
        return {
            name: _active(lives)
            for name, lives in found.items()
            if (lives[0].revision, lives[0].status) == (last[name], "ACTIVE")
        }


class ReadBacks:
    """Describes exact revisions, in one call for all the writes that end at about the same time."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._changed = threading.Condition()
        self._writing = 0
        self._most_at_once = 0
        self._wanted: list[Sequence[str]] = []
        self._answer: Future[ByName] = Future()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Counts the writes, to learn how many the tool runs side by side."""
        with self._changed:
            self._writing += 1
            self._most_at_once = max(self._most_at_once, self._writing)
        try:
            yield
        finally:
            with self._changed:
                self._writing -= 1

    def describe(self, labels: Sequence[str]) -> ByName:
        """The first to ask makes the call, after a moment in which the others can join it."""
        with self._changed:
            wanted, answer = self._wanted, self._answer
            wanted.append(labels)
            self._changed.notify_all()
            if is_first := len(wanted) == 1:
                self._changed.wait_for(lambda: len(wanted) >= self._most_at_once, _WAIT_FOR_OTHERS)
                self._wanted, self._answer = [], Future()
        if is_first:
            try:
                answer.set_result(
                    _by_name(exact_revisions(self._aws, [one for some in wanted for one in some]))
                )
            except BaseException as error:  # Each of the others must hear of it, or it would wait for ever.
                answer.set_exception(error)
        return answer.result()


class ForAPreview(Definitions):
    def __init__(self, aws: Aws, listing: Listing) -> None:
        super().__init__(aws)
        self._listing = listing

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        (name,) = names
        return list(self._listing.revisions_of(name)) or self.find(names)


class ForAWrite(Definitions):
    """It reads by name, but for the one reading that follows the first write."""

    def __init__(self, aws: Aws, read_backs: ReadBacks) -> None:
        super().__init__(aws)
        self._read_backs = read_backs
        self._before: list[Live] | None = None

    def observe(self, names: frozenset[str], motion: Motion | None) -> list[Live]:
        (name,), before, self._before = names, self._before, None
        if motion is None:
            self._before = self.find(names)
            return self._before
        return (before is not None and self._with_one_more(name, before)) or self.find(names)

    def _with_one_more(self, name: str, before: list[Live]) -> list[Live]:
        """Revisions are numbered in turn (JD1), so if just one has followed, the name has no others."""
        newest = before[0].revision + 1 if before else 1
        labels = [*(live.label for live in before), f"{name}:{newest}", f"{name}:{newest + 1}"]
        found = self._read_backs.describe(labels).get(name, ())
        return _active(found) if found and (found[0].revision, found[0].status) == (newest, "ACTIVE") else []


def _by_name(lives: Collection[Live]) -> ByName:
    found = defaultdict[str, list[Live]](list)
    for live in lives:
        found[live.name].append(live)
    return dict(found)


def _active(lives: Sequence[Live]) -> list[Live]:
    return [live for live in lives if live.status == "ACTIVE"]
