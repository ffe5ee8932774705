"""What one run of a tool wants of each name.

A tool tells a provider about one address at a time. When an address is renamed, it asks for a create and a
delete of the same thing, in either order or at once. Each of the two learns of the other here.
"""

import threading
from dataclasses import dataclass, replace

from batchwright.model.values import Address


@dataclass(frozen=True)
class NameClaim:
    """What is known of one name. An *entry* is one address in the tool's state, known by its instance."""

    is_in_state: bool = False
    keepers: frozenset[str] = frozenset()  # the entries that go on managing it
    is_awaited: bool = False  # a create of that name is still to come
    drops_support: bool = False  # that create leaves out a role, a template or a group that is in use now

    @property
    def is_let_go(self) -> bool:
        """Whether this configuration has managed it so far, at an address that now gives it up."""
        return self.is_in_state and not self.keepers

    @property
    def is_wanted(self) -> bool:
        return self.is_awaited or bool(self.keepers)

    def __or__(self, other: "NameClaim") -> "NameClaim":
        return NameClaim(
            self.is_in_state or other.is_in_state,
            self.keepers | other.keepers,
            self.is_awaited or other.is_awaited,
            self.drops_support or other.drops_support,
        )


class Claims:
    """For one account and region. Safe to call from many threads."""

    def __init__(self) -> None:
        self._claims: dict[Address, NameClaim] = {}
        self._turns: dict[Address, threading.Lock] = {}
        self._created: set[tuple[Address, str]] = set()
        self._declarers: dict[Address, str] = {}
        self._lock = threading.RLock()
        self.is_building = False  # the run creates or keeps something, so it is no destroy
        self.given_up: frozenset[Address] = frozenset()  # those whose delete has begun

    def __getitem__(self, address: Address) -> NameClaim:
        return self._claims.get(address, NameClaim())

    def turn(self, address: Address) -> threading.Lock:
        """A create and a delete of one name take turns."""
        with self._lock:
            return self._turns.setdefault(address, threading.Lock())

    def learn(self, address: Address, claim: NameClaim) -> None:
        with self._lock:
            self._claims[address] = self[address] | claim
            self.is_building |= claim.is_wanted

    def declare(self, address: Address, declarer: str) -> str:
        """The program has this name. Returns the first of its resources that was seen to have it."""
        with self._lock:
            self.learn(address, NameClaim(is_awaited=True))
            return self._declarers.setdefault(address, declarer)

    def keep(self, address: Address, entry: str) -> None:
        self.learn(address, NameClaim(is_in_state=True, keepers=frozenset({entry})))

    def let_go(self, address: Address, entry: str, *, is_replaced: bool = False) -> None:
        with self._lock:
            claim = self[address]
            if (address, entry) in self._created:
                # A provider is not told where a run ends, but no run deletes an entry that it has created.
                self._created.remove((address, entry))
                self.is_building = False
            self.is_building |= is_replaced
            self._claims[address] = replace(claim, is_in_state=True, keepers=claim.keepers - {entry})

    def created(self, address: Address, entry: str) -> None:
        with self._lock:
            self._claims[address] = NameClaim(is_in_state=True, keepers=frozenset({entry}))
            self._created.add((address, entry))

    def give_up(self, address: Address) -> None:
        with self._lock:
            self.given_up |= {address}

    def deleted(self, address: Address) -> None:
        with self._lock:
            self._claims[address] = replace(self[address], is_in_state=False)
