import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firelane_platform.batching import Batcher


@given(st.lists(st.tuples(st.integers(), st.booleans())), st.integers(1, 5))
def test_each_caller_gets_its_own_result_from_bounded_batches_in_order(arrivals, most):
    batches = []

    async def double(items):
        batches.append(items)
        await asyncio.sleep(0)
        return [item * 2 for item in items]

    async def submit_all():
        batcher, futures = Batcher(double, most), []
        for item, pause in arrivals:
            futures.append(batcher.submit(item))
            if pause:
                await asyncio.sleep(0)
        await batcher.drain()
        return [future.result() for future in futures]

    assert asyncio.run(submit_all()) == [item * 2 for item, _ in arrivals]
    assert [item for batch in batches for item in batch] == [item for item, _ in arrivals]
    assert all(0 < len(batch) <= most for batch in batches)


async def test_items_share_a_flush_unless_withdrawn_and_fail_alone():
    batches = []

    async def echo(items):
        batches.append(items)
        return items

    batcher, error = Batcher(echo), KeyError()
    good, withdrawn, bad = map(batcher.submit, (1, 2, error))
    withdrawn.cancel()
    assert await asyncio.gather(good, bad, return_exceptions=True) == [1, error]
    assert batches == [[1, error]]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(), OSError), (asyncio.CancelledError(), asyncio.CancelledError), ([], ValueError)],
)
async def test_a_flush_that_goes_wrong_leaves_no_caller_waiting(fault, raised):
    async def flush(items):
        if isinstance(items[0], BaseException):
            raise items[0]
        return items[0]

    batcher = Batcher(flush, most=1)
    first, second = batcher.submit(fault), batcher.submit(["fine"])
    assert await asyncio.wait_for(second, 10) == "fine"
    with pytest.raises(raised):
        first.result()
