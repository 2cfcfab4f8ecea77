import asyncio
import time
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firelane_platform.coordination.memory import MOST_HINTS, MemoryCoordination
from firelane_platform.coordination.redis import RedisCoordination
from firelane_platform.coordination.window import Window
from firelane_platform.outage import Unavailable, persist
from tests.servers import Redis


@pytest.fixture
async def connect():
    prefix, stores = uuid.uuid4().hex, []

    def replica(url):
        stores.append(RedisCoordination(url, prefix))
        return stores[-1]

    yield replica
    for store in stores:
        await store.close()


@pytest.fixture(params=["memory", "redis"])
def url(request):
    return request.getfixturevalue("redis").url if request.param == "redis" else None


@pytest.fixture
def pair(url, connect):
    return (connect(url), connect(url)) if url else (MemoryCoordination(),) * 2


@pytest.fixture
def own_redis():
    with Redis() as server:
        yield server


async def eventually(condition):
    async with asyncio.timeout(10):
        while not (value := await condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return value


async def allowed(store, *rule):
    return (await store.take(*rule)).allowed


async def test_replicas_share_a_limit(pair):
    quotas = [await store.take("a", 3, 60) for store in pair * 2]
    assert [quota[:3] for quota in quotas] == [(True, 3, 2), (True, 3, 1), (True, 3, 0), (False, 3, 0)]
    assert 50 < quotas[-1].reset_in <= 60.001
    assert await allowed(pair[0], "b", 3, 60)
    assert await allowed(pair[0], "a", 3, 86_400)
    assert not await allowed(pair[0], "c", 0, 60)


@pytest.mark.parametrize(("limit", "period"), [(6, 60), (1000, 86_400), (20_000, 30)])
async def test_a_flood_gets_exactly_the_limit(pair, limit, period):
    async def sender(store):
        count = 0
        while await allowed(store, "a", limit, period):
            count += 1
        return count

    assert sum(await asyncio.gather(*(sender(store) for store in pair * 50))) == limit


async def test_quota_returns_after_the_period_however_many_were_refused(pair):
    started = time.monotonic()
    assert await allowed(pair[0], "a", 1, 0.3)
    await eventually(lambda: allowed(pair[1], "a", 1, 0.3))
    assert time.monotonic() - started >= 0.3


async def test_only_a_taken_unit_can_be_given_back(pair):
    one, other = pair
    await one.give_back("a", 60)
    assert await allowed(one, "a", 1, 60)
    await one.give_back("a", 60.0)
    await one.give_back("a", 60)
    assert [await allowed(other, "a", 1, 60) for _ in range(2)] == [True, False]


@given(st.integers(1, 20), st.lists(st.floats(0, 3), max_size=200))
def test_no_period_holds_more_than_the_limit_and_no_refusal_is_needless(limit, gaps):
    window, now, taken = Window(10), 0, []
    for gap in gaps:
        now += gap
        if window.take(limit, now).allowed:
            taken.append(now)
            assert sum(at + 10 > now for at in taken) <= limit
        else:
            assert sum(at + 10.101 > now for at in taken) >= limit


@pytest.mark.parametrize("value", ["run-1", "", "é\x00\ud800"])
async def test_the_first_hint_wins(pair, value):
    one, other = pair
    assert await other.recall(value) is None
    one.remember(value, value, 60)
    one.remember(value, "second", 60)
    assert await one.recall(value) == value
    await one.first("after the hints", 1)
    other.remember(value, "third", 60)
    await other.first("after the hints", 1)
    assert await other.recall(value) == value


async def test_hints_and_firsts_expire(pair):
    pair[0].remember("a", "1", 0.3)
    assert sum(await asyncio.gather(*(store.first("a", 0.4) for store in pair * 5))) == 1
    await eventually(lambda: pair[1].first("a", 0.4))
    assert [await store.recall("a") for store in pair] == [None, None]


async def test_many_names_push_out_hints_but_reset_no_limit():
    store = MemoryCoordination()
    for number in range(MOST_HINTS + 1):
        store.remember(str(number), "x", 60)
        await store.take(str(number), 1, 60)
    assert await store.recall("0") is None
    assert not await allowed(store, "0", 1, 60)


async def test_a_lease_is_renewed_and_passes_on_at_exit(pair):
    async def follow():
        async with pair[1].lease("a", 0.6):
            return True

    async with pair[0].lease("a", 0.6) as lost:
        follower = asyncio.create_task(follow())
        assert not (await asyncio.wait([follower], timeout=1))[0]
        assert not lost.is_set()
    assert await asyncio.wait_for(follower, 5)


async def test_in_an_outage_each_counts_alone_and_afterwards_together(own_redis, connect):
    one, other = connect(own_redis.url), connect(own_redis.url)
    assert await allowed(one, "warm", 1, 60)
    own_redis.stop()
    assert [await allowed(store, "a", 1, 60) for store in (one, other) * 2] == [True, True, False, False]
    assert [await one.first("a", 60), await one.first("a", 60)] == [True, False]
    one.remember("a", "1", 60)
    assert [await one.recall("a"), await other.recall("a")] == ["1", None]
    with pytest.raises(Unavailable):
        await one.check()
    own_redis.start()
    await persist(one.check)
    await persist(other.check)
    assert [await allowed(store, "b", 1, 60) for store in (one, other)] == [True, False]


async def test_in_an_outage_a_lease_is_shared_and_afterwards_one_holder_loses_it(own_redis, connect):
    one, other = connect(own_redis.url), connect(own_redis.url)
    async with one.lease("a", 0.5) as first:
        own_redis.stop()
        async with other.lease("a", 0.5) as second:
            assert not first.is_set()
            own_redis.start()
            await eventually(lambda: asyncio.sleep(0, first.is_set() or second.is_set()))
            assert first.is_set() != second.is_set()


async def test_a_mute_redis_is_not_asked_for_every_call(connect):
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer), "127.0.0.1") as mute:
        store = connect(f"redis://127.0.0.1:{mute.sockets[0].getsockname()[1]}")
        assert sum([await allowed(store, "a", 10, 60) for _ in range(100)]) == 10
        assert await store.recall("a") is None
        assert len(callers) == 1
        callers[0].close()
