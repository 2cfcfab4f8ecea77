"""How a runner shares its slots. What does not fit stays in the database."""

from collections import Counter
from copy import copy

from firelane_contracts.events import INLINE_BYTES


def _weight(size: int) -> int:
    """A large payload takes several slots, so that the slots bound memory too."""
    return 1 + size // INLINE_BYTES


class Capacity:
    """A definition may hold up to half as many slots as are free.

    Alone it gets a third of them, and however many automations hang, some are left for the next.
    """

    def __init__(self, slots: int) -> None:
        self.free = slots
        self._held: Counter[str] = Counter()

    def room(self, definition: str) -> int:
        held = self._held[definition]
        return max((self.free - 2 * held) // 3, int(self.free > 0 and not held))

    def take(self, definition: str, size: int) -> None:
        self.free -= _weight(size)
        self._held[definition] += _weight(size)

    def give_back(self, definition: str, size: int) -> None:
        self.free += _weight(size)
        self._held[definition] -= _weight(size)
        if not self._held[definition]:
            del self._held[definition]

    def trial(self) -> "Capacity":
        """A copy to plan with."""
        other = copy(self)
        other._held = self._held.copy()
        return other
