"""From the fires topic to the database, and straight on to a worker where there is room."""

import time

from firelane_contracts import bodies
from firelane_contracts.admission import Arrival, decide
from firelane_contracts.events import Fire, read_fires
from firelane_contracts.plans import Plan
from firelane_contracts.roots import FireRoots
from firelane_platform import tracing
from firelane_platform.bus import Record, Rejected
from firelane_platform.bus.decoding import decoded
from firelane_runner import metrics, spans, strangers
from firelane_runner.dispatching import Dispatcher
from firelane_runner.run import Run
from firelane_runner.tools import Tools
from firelane_runner.workers import Workers
from firelane_store import admission, spending
from firelane_store.plans import Plans


class Intake:
    def __init__(
        self, tools: Tools, owner: str, plans: Plans, workers: Workers, dispatcher: Dispatcher
    ) -> None:
        self._tools = tools
        self._owner = owner
        self._plans = plans
        self._workers = workers
        self._dispatcher = dispatcher

    async def handle(self, records: list[Record]) -> list[Rejected]:
        events, rejected = decoded(records, read_fires)
        fires = []
        for record, event in events:
            if isinstance(event, Fire):
                fires.append((record, event))
            else:
                self._dispatcher.look_at(event.definition)
        plans = await self._plans.get((fire.definition, fire.definition_version) for _, fire in fires)
        arrivals = []
        roots: dict[str, FireRoots | None] = {}
        for record, fire in fires:
            if (plan := plans.get((fire.definition, fire.definition_version))) is None:
                rejected.append(
                    Rejected(
                        record, f"The database has no version {fire.definition_version} of its automation"
                    )
                )
                continue
            found = await self._roots(fire, plan)
            if (
                fire.open_sender
                and not fire.refusal
                and (closed := await strangers.shut_out(self._tools, fire))
            ):
                arrivals.append(Arrival(fire, plan, record.value, closed))
            else:
                arrivals.append(decide(fire, record.value, plan, found, time.time()))
            # A blob is let go until its run starts, or a batch of them would fill the memory.
            roots.setdefault(fire.id, None if fire.body and fire.body.blob else found)
        if any(arrival.plan.uses_model for arrival in arrivals):
            await self._tools.store.write(
                spending.screen, arrivals, self._tools.catalog.rules.ai, time.time()
            )
        if arrivals:
            await self._admit(arrivals, roots)
        return rejected

    async def _roots(self, fire: Fire, plan: Plan) -> FireRoots:
        unread = fire.body and fire.body.blob and (fire.refusal or not plan.reads_payload_at_admission)
        data = b"" if unread else await bodies.unpack(fire.body, self._tools.parts.blobs)
        return FireRoots(fire, data, plan.trigger, plan.inputs)

    async def _admit(self, arrivals: list[Arrival], roots: dict[str, FireRoots | None]) -> None:
        reserved = self._reserve(arrivals)
        try:
            asked_at, now = time.monotonic(), time.time()
            admitted = await self._tools.store.write(
                admission.admit, arrivals, now, self._owner, set(reserved)
            )
            metrics.admitted([one.arrival.fire for one in admitted], now)
            for arrival, seq, status, *_ in admitted:
                fire = arrival.fire
                if status == "running":
                    del reserved[fire.id]
                    self._workers.start(
                        Run(seq, fire, arrival.plan, bool(arrival.gates), asked_at, roots=roots[fire.id])
                    )
            if tracing.on:
                spans.admitted(admitted, now)
        finally:
            for fire in reserved.values():
                self._workers.capacity.give_back(fire.definition, fire.size)
            if reserved:
                self._workers.on_room()

    def _reserve(self, arrivals: list[Arrival]) -> dict[str, Fire]:
        """Take slots for those that may start at once: where there is room, and no backlog to overtake."""
        capacity, now, reserved = self._workers.capacity, time.time(), {}
        for arrival in arrivals:
            fire = arrival.fire
            if arrival.verdict or fire.id in reserved or not capacity.room(fire.definition):
                continue
            if self._dispatcher.is_clear(admission.queue_of(fire), now):
                capacity.take(fire.definition, fire.size)
                reserved[fire.id] = fire
        return reserved
