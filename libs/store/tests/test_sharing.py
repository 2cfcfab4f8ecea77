"""Writes that share a transaction each get their own result, and none is made twice."""

import asyncio

from sqlalchemy import create_engine

from firelane_platform.outage import Unavailable
from firelane_store.records import sharing, writing
from firelane_store.steadiness import once, steady


async def results_of(commit, items):
    batcher = sharing.batcher(commit)
    return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)


async def test_what_a_transaction_had_no_time_for_goes_into_the_next():
    async def two_at_most(batch):
        return [item * 10 for item in batch[:2]]

    assert await results_of(two_at_most, range(5)) == [0, 10, 20, 30, 40]


async def test_a_write_that_breaks_the_transaction_fails_alone():
    async def commit(batch):
        return [10 // item for item in batch]

    first, broken, last = await results_of(commit, [1, 0, 5])
    assert (first, type(broken), last) == (10, ZeroDivisionError, 2)


async def test_nothing_is_tried_again_after_a_commit_that_may_have_gone_through():
    tried = []

    async def commit(batch):
        tried.append(batch)
        if len(tried) > 1:
            raise Unavailable("No answer")
        return batch[:1]

    first, *rest = await results_of(commit, [1, 2, 3])
    assert (first, list(map(type, rest)), tried) == (1, [Unavailable] * 2, [[1, 2, 3], [2, 3]])


def test_what_was_read_before_the_wait_for_the_lock_is_read_again_once():
    versions, seen = iter(range(1, 4)), []
    engine = create_engine("sqlite://")
    with engine.connect() as connection, steady(connection):
        for _ in range(3):
            seen.append(once(connection, "table", lambda: next(versions)))
            writing.take_turn(connection)
    engine.dispose()
    assert seen == [1, 2, 2]
