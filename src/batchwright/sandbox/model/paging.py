"""Pages whose tokens name a place in the listing, so that changes between pages shift nothing."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, T
from batchwright.sandbox.model.region import RegionState

_MARK = "after:"


@dataclass(frozen=True)
class Pager:
    """How one API pages."""

    token_field: str
    size_field: str
    error_code: str
    default_size: int = 100
    max_size: int = 100

    def by_key(
        self, region: RegionState, request: Doc, items: Iterable[T], key: Callable[[T], str]
    ) -> tuple[list[T], Doc]:
        """A page in key order, and the part of the reply that leads to the next."""
        after = self.position(request)
        keyed = sorted(((key(item), item) for item in items), key=lambda pair: pair[0])
        return self.take(region, request, (pair for pair in keyed if after is None or pair[0] > after))

    def newest_first(
        self, region: RegionState, request: Doc, items: Sequence[T], wanted: Callable[[T], bool]
    ) -> tuple[list[T], Doc]:
        """A page from the end of a list that only grows. It reads no further than the page needs."""
        after = self.position(request)
        if after is not None and not after.isdecimal():
            raise self._bad_token()
        end = len(items) if after is None else min(int(after), len(items))
        matches = ((str(at), items[at]) for at in range(end - 1, -1, -1) if wanted(items[at]))
        return self.take(region, request, matches)

    def take(self, region: RegionState, request: Doc, keyed: Iterator[tuple[str, T]]) -> tuple[list[T], Doc]:
        size = request.get(self.size_field) or self.default_size
        if not 0 < size <= self.max_size:
            raise AwsError(self.error_code, f"{self.size_field} must be between 1 and {self.max_size}.")
        size = min(size, region.switches.page_size_cap or size)
        found = list(islice(keyed, size + 1))
        page = [item for _, item in found[:size]]
        if len(found) <= size:
            return page, {}
        return page, {self.token_field: urlsafe_b64encode((_MARK + found[size - 1][0]).encode()).decode()}

    def position(self, request: Doc) -> str | None:
        token = request.get(self.token_field)
        if not token:
            return None
        with suppress(ValueError):
            text = urlsafe_b64decode(token).decode()
            if text.startswith(_MARK):
                return text.removeprefix(_MARK)
        raise self._bad_token()

    def _bad_token(self) -> AwsError:
        return AwsError(self.error_code, f"Invalid {self.token_field}.")
