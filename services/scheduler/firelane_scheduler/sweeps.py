"""Giving each slot of a schedule with a table its turn, in order. Any number of schedulers may try."""

import asyncio
import logging
import time

from sqlalchemy import Connection, delete, func, select

from firelane_contracts.admission import Verdict
from firelane_contracts.catalog import Catalog
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.events import Fire
from firelane_contracts.moments import rfc3339
from firelane_contracts.plans import Plan
from firelane_platform.outage import Unavailable, persist, rest
from firelane_store import endings, lanes, metrics, sweeping
from firelane_store.outbox import Store
from firelane_store.plans import Plans
from firelane_store.schema.triggers import sweeps

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_WAITING_SECONDS = 0.2
_FIRSTS = select(sweeps.c.seq, sweeps.c.fire).where(
    sweeps.c.seq.in_(select(func.min(sweeps.c.seq)).group_by(sweeps.c.definition_id).correlate(None))
)


class Sweeps:
    def __init__(self, catalog: Catalog, store: Store) -> None:
        self.owed = asyncio.Event()
        """Set it to save a new slot the wait for the next look."""
        self._catalog = catalog
        self._store = store
        self._plans = Plans(store)

    async def run(self) -> None:
        while True:
            self.owed.clear()
            firsts = await persist(lambda: self._store.read(lambda db: db.execute(_FIRSTS).all()))
            taken = [await self._offer(seq, Fire.model_validate_json(fire)) for seq, fire in firsts]
            if not any(taken):
                await rest(self.owed, _WAITING_SECONDS if firsts else _LOOK_SECONDS)

    async def _offer(self, seq: int, slot: Fire) -> bool:
        """Returns whether the slot is done with."""
        try:
            return await self._take(seq, slot)
        except Unavailable:
            return False
        except Exception:
            # One automation's fault must not stop the clock for the rest.
            log.exception("A slot's records could not be admitted", extra={"run": slot.id})
            return False

    async def _take(self, seq: int, slot: Fire) -> bool:
        version = slot.definition, slot.definition_version
        plan = (await self._plans.get([version]))[version]
        assert plan.trigger is not None and plan.trigger.schedule is not None
        schedule = plan.trigger.schedule
        if blocker := await self._store.read(_in_the_way, schedule, slot):
            if _waits(schedule, slot, time.time()):
                return False
            fires = [
                sweeping.passed_over(slot, "overlap", f"Run {blocker} of an earlier slot was still live.")
            ]
        else:
            fires = await sweeping.choose(self._store, plan, slot)
        if done := await self._store.write(self._admit, seq, plan, schedule, slot, fires):
            metrics.fires["schedule"].inc(len(fires))
        return done

    def _admit(
        self, connection: Connection, seq: int, plan: Plan, schedule: Schedule, slot: Fire, fires: list[Fire]
    ) -> bool:
        now = time.time()
        lanes.lock(connection, [(plan.id, plan.target_id)])
        will_run = fires[0].refusal is None
        if will_run and _in_the_way(connection, schedule, slot):
            return False
        if not connection.execute(delete(sweeps).where(sweeps.c.seq == seq)).rowcount:
            return False
        if will_run and schedule.overlap == "replace":
            verdict = Verdict(
                "cancelled", "replaced", f"The slot at {rfc3339(slot.slot or now)} replaced it."
            )
            endings.stop(connection, dict.fromkeys(sweeping.live_runs(connection, plan.id), verdict), now)
        sweeping.admit(connection, plan, slot, fires, self._catalog.rules, now)
        return True


def _in_the_way(connection: Connection, schedule: Schedule, slot: Fire) -> str | None:
    if schedule.overlap == "allow" or (schedule.overlap == "replace" and slot.timing != "backfill"):
        return None
    return next(iter(sweeping.live_runs(connection, slot.definition, 1).values()), None)


def _waits(schedule: Schedule, slot: Fire, now: float) -> bool:
    """As without a table, a slot that downtime made late waits for as long as it may catch up."""
    if schedule.overlap == "queue" or slot.timing == "backfill":
        return True
    was_late = slot.timing == "catch_up"
    return was_late and now < slot.at + schedule.catch_up.seconds
