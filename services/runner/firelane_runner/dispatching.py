"""Starting the runs that wait in the database, fairly and on time.

The runner keeps one time in memory for each queue, however many runs wait in it. Its own writes update those
times at once; a look every second finds what other processes left.
"""

import asyncio
import time

from firelane_contracts import progress
from firelane_contracts.admission import Verdict
from firelane_contracts.events import Fire, read_fires
from firelane_platform.outage import persist, rest
from firelane_platform.pacing import paced
from firelane_runner import claims
from firelane_runner.run import Run
from firelane_runner.tools import Tools
from firelane_runner.withdrawing import Withdrawals
from firelane_runner.workers import Workers
from firelane_store import queues
from firelane_store.plans import Plans

_LOOK_SECONDS = paced(1.0)
_MOST_QUEUES = 500
_MOST_DEEP_QUEUES = 20
# What is due but locked by another runner's claim is about to be gone.
_CONTENDED_SECONDS = 0.01


class Dispatcher:
    def __init__(self, tools: Tools, owner: str, plans: Plans, workers: Workers) -> None:
        self._tools = tools
        self._withdrawals = Withdrawals(tools)
        self._owner = owner
        self._plans = plans
        self._workers = workers
        self._times: dict[str, float] = {}
        self._news: dict[str, float] = {}
        """What has been reported since the query in flight began, and so may be missing from its answer."""
        self._deep: set[str] = set()
        self._wake = asyncio.Event()
        self._wake_at = 0.0
        self._short_of_room = False
        tools.store.on_due = self._note
        tools.catalog.watch(lambda _: self._wake.set())
        workers.on_room = self._room_made

    def look_at(self, definition: str) -> None:
        self._note(queues.new_runs(definition), 0)
        self._note(queues.under_way(definition), 0)

    def is_clear(self, queue: str, now: float) -> bool:
        """Whether a new run may start without going through `queue`."""
        return not ((queue in self._deep and self._times.get(queue, now + 1) <= now) or self._is_held(queue))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_dispatching())
            group.create_task(self._withdrawals.run())

    async def _keep_dispatching(self) -> None:
        next_look = 0.0
        while True:
            self._wake.clear()
            if time.monotonic() >= next_look:
                await persist(self._look)
                next_look = time.monotonic() + _LOOK_SECONDS
            if not await persist(self._dispatch):
                await rest(self._wake, min(self._wake_at - time.time(), next_look - time.monotonic()))

    def _note(self, queue: str, at: float) -> None:
        for times in (self._times, self._news):
            times[queue] = min(at, times.get(queue, at))
        if at < self._wake_at:
            self._wake.set()

    def _room_made(self) -> None:
        if self._short_of_room:
            self._wake.set()

    def _is_held(self, queue: str) -> bool:
        # A queue of new runs is named by its automation's id, and the other kind is never held.
        entry = self._tools.catalog.automations.get(queue)
        return entry is not None and entry.held

    async def _look(self) -> None:
        self._news = {}
        self._times = await self._tools.store.read(claims.due_times)
        self._deep &= self._times.keys()
        for queue in self._times:
            self._withdrawals.consider(self._tools.catalog.automations.get(queue))
        self._restore_news()

    def _restore_news(self) -> None:
        for queue, at in self._news.items():
            self._times[queue] = min(at, self._times.get(queue, at))

    def _choose(self) -> list[list[str]]:
        """Queues with little due share a query. A deep one gets its own, so that it crowds out no other."""
        now, capacity = time.time(), self._workers.capacity
        self._wake_at, self._short_of_room = now + _LOOK_SECONDS, False
        shallow, deep = [], []
        for queue, at in self._times.items():
            if at > now:
                self._wake_at = min(self._wake_at, at)
            elif self._is_held(queue):
                continue
            elif not capacity.room(queues.definition_of(queue)):
                self._short_of_room = True
            elif queue in self._deep:
                deep.append([queue])
            else:
                shallow.append(queue)
        return ([shallow[:_MOST_QUEUES]] if shallow else []) + deep[:_MOST_DEEP_QUEUES]

    async def _dispatch(self) -> bool:
        """Returns whether there was anything to try."""
        if not (groups := self._choose()):
            return False
        store, self._news, asked_at = self._tools.store, {}, time.monotonic()
        claim = await store.write(claims.claim, self._owner, groups, self._workers.capacity)
        self._deep = self._deep.difference(*groups) | claim.deep
        for queue, at in claim.times.items():
            # Taken out and put back last, so that each queue gets its turn at the front.
            self._times.pop(queue, None)
            if at is not None:
                self._times[queue] = at
        self._restore_news()
        await persist(lambda: self._start(claim.taken, asked_at))
        if claim.at_gates:
            await store.write(claims.pass_gates, claim.at_gates)
        elif not claim.taken:
            await asyncio.sleep(_CONTENDED_SECONDS)
        return True

    async def _start(self, taken: list[claims.Taken], asked_at: float) -> None:
        fires = [fire for one in taken if isinstance(fire := read_fires(one.fire), Fire)]
        plans = await self._plans.get((fire.definition, fire.definition_version) for fire in fires)
        for (row, _, steps), fire in zip(taken, fires, strict=True):
            run = Run(
                row.seq,
                fire,
                plans[fire.definition, fire.definition_version],
                bool(row.target_id),
                asked_at,
                row.epoch,
                row.recoveries,
                row.spent,
                Verdict("cancelled", row.reason, row.detail, row.blocked_by) if row.stopping else None,
                records={path: progress.read(record) for path, record in steps.items()},
            )
            self._workers.capacity.take(fire.definition, fire.size)
            self._workers.start(run)
