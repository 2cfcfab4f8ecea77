"""An event trigger's history: the topic, whoever listened, and before that the automation's own fires."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress

from firelane_api.operations.rehearsing.kept import KeptFires
from firelane_api.operations.rehearsing.stage import MOST
from firelane_contracts import ids, jsontext, topics
from firelane_contracts.events import BadEvent, Raised, read_events
from firelane_contracts.rehearsal.tally import DAY, Occurrence
from firelane_platform.bus import Record


class Events(KeptFires):
    async def survey(self) -> None:
        stage, days = self.stage, self.stage.context.parts.settings.topic_retention_days
        self._topic_edge = stage.until - days * DAY
        listened = self._listening_since()
        if listened is not None and listened < self._topic_edge:
            stage.start_at(listened, "It has listened to this event only since then")
            await super().survey()
        else:
            stage.start_at(self._topic_edge, f"Events that it did not listen to are kept for {days:g} days")
        latest: deque[float] = deque(maxlen=MOST + 1)
        async for events in self._on_topic():
            latest.extend(event.at for event in events)
        if len(latest) > MOST:
            stage.start_at(latest[0], f"A rehearsal replays the latest {MOST:,} at most")

    async def pages(self) -> AsyncGenerator[list[Occurrence]]:
        # A sender may repeat an event, and it fires once all the same.
        known: set[int] = set()
        if self.stage.since < self._topic_edge:
            async for page in super().pages():
                older = [one for one in page if one.fire.at < self._topic_edge]
                known.update(hash(one.fire.id) for one in older)
                yield await asyncio.to_thread(list, filter(self._has_its_name, older))
        async for events in self._on_topic():
            heard = []
            for event in events:
                id = ids.derived(self.plan.id, "event", event.id)
                fire = self.fire(id, event.at, body=event.body, depth=event.depth)
                if hash(id) not in known and (data := await self.data_of(fire)) is not None:
                    known.add(hash(id))
                    heard.append(Occurrence(hash(id), fire, data))
                if heard and event.body.blob:
                    yield heard
                    heard = []
            yield heard

    @property
    def _name(self) -> str:
        assert self.trigger.event is not None
        return self.trigger.event.name

    def _has_its_name(self, one: Occurrence) -> bool:
        return bool(jsontext.loads(one.data)["name"] == self._name)

    def _listening_since(self) -> float | None:
        saved = self.stage.context.catalog.automations.get(self.plan.id)
        return saved.listening_since if saved and saved.trigger.event == self.trigger.event else None

    async def _on_topic(self) -> AsyncGenerator[list[Raised]]:
        since = max(self.stage.since, self._topic_edge)
        async for records in self.stage.context.parts.bus.read(
            topics.EVENTS, since=since, until=self.stage.until
        ):
            if named := [record for record in records if record.key == self._name]:
                yield await asyncio.to_thread(self._reaching, named)

    def _reaching(self, records: list[Record]) -> list[Raised]:
        events = []
        for record in records:
            with suppress(BadEvent):
                events.append(read_events(record.value))
        is_shared = self.stage.context.catalog.is_shared
        return [
            event
            for event in events
            if event.project == self.plan.project or (event.shared and is_shared(event.project))
        ]
