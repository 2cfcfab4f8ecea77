"""Taking turns at the database."""

import asyncio

from firelane_runner.turns import Turns


async def test_few_hold_a_turn_and_a_long_queue_does_not_keep_another_key_waiting():
    turns, holding, entered = Turns(2, each=2), [], []

    async def work(key):
        async with turns.take(key):
            holding.append(key)
            entered.append((key, len(holding)))
            await asyncio.sleep(0)
            holding.pop()

    await asyncio.gather(*map(work, ["flood"] * 50 + ["other"]))
    assert max(together for _, together in entered) == 2
    assert [key for key, _ in entered].index("other") == 2
