"""What the dead-letter topic holds, without the values, so that a look reads only what is new there."""

import asyncio
import sys
import time
from typing import NamedTuple

from firelane_api.positions import Onward
from firelane_platform.bus import DEAD_LETTERS, Bus, Record
from firelane_platform.bus.dead_letters import DeadLetter

# A topic does not say when a record expires, so it is read anew this often.
_FRESH_SECONDS = 3600


class Card(NamedTuple):
    rank: int
    """By the time of rejection in milliseconds, and within one by id."""
    id: str
    letter: DeadLetter
    """Its record has no key, value or headers."""
    size: int
    partition: int
    offset: int
    """Its place on the dead-letter topic."""

    @classmethod
    def of(cls, stored: Record) -> "Card":
        letter = read(stored)
        id, bare = letter.id, letter.record._replace(key=None, value=b"", headers=())
        slim = letter._replace(record=bare, group=sys.intern(letter.group), cause=sys.intern(letter.cause))
        rank = int(letter.at * 1000) << 20 | int(id[:5], 16)
        return cls(rank, id, slim, len(stored.value), stored.partition, stored.offset)


def read(stored: Record) -> DeadLetter:
    try:
        return DeadLetter.read(stored)
    except ValueError as error:
        return DeadLetter(stored, "unknown", True, str(error), stored.at)


class LetterIndex:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._turn = asyncio.Lock()
        self._cards: dict[str, Card] = {}
        self._positions: dict[int, int] = {}
        self._fresh_until = 0.0

    async def cards(self) -> dict[str, Card]:
        """By id, each once, although a consumer that reads a record again rejects it again.

        Raises Unavailable. A call that is cut short leaves what it has read to the next.
        """
        async with self._turn:
            if time.monotonic() >= self._fresh_until:
                self._cards, self._positions = {}, {}
                self._fresh_until = time.monotonic() + _FRESH_SECONDS
            async for records in self._bus.read(DEAD_LETTERS, offsets=Onward(self._positions)):
                for card in map(Card.of, records):
                    self._cards.setdefault(card.id, card)
                    self._positions[card.partition] = card.offset + 1
            return self._cards

    async def fetch(self, id: str) -> tuple[Card, DeadLetter] | None:
        """With its whole record, if the topic still has it."""
        for _ in range(2):
            if (card := (await self.cards()).get(id)) is None:
                break
            place = {card.partition: range(card.offset, card.offset + 1)}
            found = [read(one) async for some in self._bus.read(DEAD_LETTERS, offsets=place) for one in some]
            if found and found[0].id == id:
                return card, found[0]
            self._fresh_until = 0
        return None
