"""Writers of records take turns anyway, so those who are waiting together share a transaction."""

import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from firelane_platform.batching import Batcher
from firelane_platform.outage import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")
Commit = Callable[[list[Item]], Awaitable[list[Result | Exception]]]

_MOST = 32
# For so long a transaction takes on more. It holds the lock on records, and on SQLite the event loop.
_SECONDS = 0.02


def batcher(commit: Commit[Item, Result]) -> Batcher[Item, Result]:
    """`commit` does the first few of the items in one transaction, and gives their results."""
    return Batcher(partial(_all, commit), _MOST)


def while_there_is_time(batch: list[Item]) -> Iterator[Item]:
    """The time counts from the end of the first, which has waited for the lock."""
    yield batch[0]
    deadline = time.monotonic() + _SECONDS
    for item in batch[1:]:
        yield item
        if time.monotonic() > deadline:
            return


async def _all(commit: Commit[Item, Result], batch: list[Item]) -> list[Result | Exception]:
    results: list[Result | Exception] = []
    while rest := batch[len(results) :]:
        try:
            results += await commit(rest)
        except Exception as error:
            # After an outage nobody knows whether it committed, so nothing is done again.
            if len(rest) == 1 or isinstance(error, Unavailable):
                return results + [error] * len(rest)
            results += [result for one in rest for result in await _all(commit, [one])]
    return results
