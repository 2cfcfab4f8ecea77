"""A rolling window in bounded memory."""

from collections import deque
from dataclasses import dataclass

from firelane_platform.coordination import Quota

BUCKETS = 100


@dataclass(slots=True)
class _Bucket:
    closes: float
    frees: float
    count: int


class Window:
    """Units taken close together share a bucket, which comes free with its last unit: late, never early."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._buckets: deque[_Bucket] = deque()
        self._used = 0

    def take(self, limit: int, now: float) -> Quota:
        self._expire(now)
        if self._used >= limit:
            return Quota(False, limit, 0, self._frees(self._used - limit + 1, now) - now)
        if not self._buckets or now >= self._buckets[-1].closes:
            self._buckets.append(_Bucket(now + self._period / BUCKETS, now, 0))
        newest = self._buckets[-1]
        newest.frees = now + self._period
        newest.count += 1
        self._used += 1
        return Quota(True, limit, limit - self._used, self._buckets[0].frees - now)

    def give_back(self) -> None:
        if self._buckets:
            self._used -= 1
            self._buckets[-1].count -= 1
            if not self._buckets[-1].count:
                self._buckets.pop()

    def idle(self, now: float) -> bool:
        self._expire(now)
        return not self._used

    def _expire(self, now: float) -> None:
        while self._buckets and self._buckets[0].frees <= now:
            self._used -= self._buckets.popleft().count

    def _frees(self, units: int, now: float) -> float:
        for bucket in self._buckets:
            units -= bucket.count
            if units <= 0:
                return bucket.frees
        return now + self._period
