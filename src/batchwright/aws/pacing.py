"""Finds the rate that AWS allows for one operation. Batch publishes none (QL2)."""

import threading

_FIRST_GAP = 0.02
_LONGEST_GAP = 5.0


class Pacer:
    """Spaces the calls of all threads: wider after a throttle, slowly narrower after each success."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gap = 0.0
        self._last_slot = 0.0
        self._widened_at = 0.0

    def reserve(self, now: float) -> float:
        """The time at which the caller may send."""
        with self._lock:
            self._last_slot = max(now, self._last_slot + self._gap) if self._gap else now
            return self._last_slot

    def succeeded(self) -> None:
        with self._lock:
            self._gap = self._gap * 0.98 if self._gap > _FIRST_GAP / 4 else 0.0

    def throttled(self, slot: float) -> None:
        with self._lock:
            # Calls that were already booked at the old rate say nothing about the new one.
            if slot > self._widened_at or not self._gap:
                self._gap = min(_LONGEST_GAP, max(_FIRST_GAP, self._gap * 1.3))
                self._widened_at = self._last_slot
