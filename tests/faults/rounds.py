"""One round: waves of faults under traffic, then a wait for the last work, then reading what is left."""

import contextlib
import dataclasses
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from firelane_platform.bus import DEAD_LETTERS
from firelane_platform.outage import persist
from tests.faults import plan
from tests.faults.automations import KINDS
from tests.faults.checker import violations
from tests.faults.observations import Alert, Fault
from tests.faults.recovery import recoveries
from tests.harness import eventually
from tests.harness.client import ok

_PATIENCE = 40
_MOST_PER_SECOND = 250


class Round:
    def __init__(self, stage, catalog, seed, tell=lambda line: None):
        self._stage, self._catalog, self._tell = stage, catalog, tell
        self._observed = stage.observed
        self._random = Random(seed)
        self._runs = {}
        self._settled_at = self._read_from = 0

    def play(self, waves, fires):
        """Inject the faults, and go on until `fires` are acknowledged and all work has ended."""
        traffic = self._stage.traffic
        self._observed.began = self._settled_at = time.time()
        self._recover(Fault("start", time.time(), time.time()))
        for number, wave in enumerate(waves):
            left = plan.seconds(self._catalog, waves[number:])
            traffic.rate = min((fires - traffic.acknowledged) / left, _MOST_PER_SECOND)
            fault = self._inject(wave)
            seconds, waited_for = self._recover(fault)
            self._tell(
                f"{fault.began - self._observed.began:6.0f} s {traffic.acknowledged:7} fires "
                f" {' + '.join(wave)}: lasted {fault.ended - fault.began:.1f} s,"
                f" recovered in {seconds:.1f} s ({waited_for})"
            )
        traffic.rate = _MOST_PER_SECOND
        eventually(lambda: traffic.acknowledged >= fires, timeout=_PATIENCE + fires / 20)
        self._stage.run(traffic.stop(_PATIENCE))
        self._observed.ended = time.time()
        self._wait_for_the_rest()

    def observe(self):
        """Schedules go on firing, so their slots after the round's end are left out."""
        stage, observed = self._stage, self._observed
        runs = stage.run(stage.history.runs())
        stage.run(stage.history.note_steps())
        runs = [run for run in runs if (run.slot or 0) <= observed.ended]
        kept = {run.id for run in runs}
        return dataclasses.replace(
            observed,
            runs=runs,
            requests=[one for one in observed.requests if one.run in kept or not KINDS[one.kind].every],
            alerts=[*observed.alerts, *stage.run(stage.history.inbox()), *self._mails()],
            ledger=list(self._ledger()),
            model_calls=[(asked.prompt, asked.turn, asked.at) for asked in stage.script.requests],
            asked_to_approve=stage.run(stage.history.asked_to_approve()),
            dead_letters=stage.run(persist(self._dead_letters)) if stage.bus else set(),
        )

    def _inject(self, wave):
        """Faults that overlap are all taken to last from the first one's start to the last one's end."""
        # Or every fault would come at the same point between two bursts of traffic.
        time.sleep(self._random.uniform(0, 0.25))
        began, chosen = time.time(), [self._catalog[name] for name in wave]
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(one.inject, self._stage, Random(self._random.random())) for one in chosen]
        ended = time.time()
        for name, one, job in zip(wave, chosen, jobs, strict=True):
            if error := job.exception():
                self._observed.surprises.append(f"{name} could not be seen through: {error!r:.500}")
            else:
                self._observed.faults.append(Fault(name, began, ended, one.interrupts, one.freezes))
        return Fault("wave", began, ended)

    def _recover(self, fault):
        firelane, deadline = self._stage.firelane, time.time() + _PATIENCE
        cost = 0
        while True:
            # Looking must not take the processor from what it waits for.
            time.sleep(max(0.4, 20 * cost))
            began = time.thread_time()
            for member in firelane.members.values():
                if not member.alive:
                    self._observed.surprises.append(f"{member.log.stem} ended unasked at {time.time():.0f}")
                    firelane.start(wait=False)
            (recovery,) = recoveries(self._recent(), [fault])
            cost = time.thread_time() - began
            if recovery.seconds < math.inf or time.time() > deadline:
                break
        # Together, since each may take seconds to find that its connections are dead.
        with ThreadPoolExecutor(len(firelane.members)) as pool:
            list(pool.map(lambda member: firelane.start(*member), firelane.members))
        self._settled_at, self._read_from = fault.ended, fault.began - 5
        return recovery

    def _recent(self):
        """What has happened since the last recovery, which keeps each look cheap however long the round."""
        observed, since = self._observed, self._settled_at
        self._runs |= {run.id: run for run in self._stage.run(self._stage.history.runs(self._read_from))}
        # A sender's retry can be acknowledged long after the run of its first attempt has ended.
        self._runs = {id: run for id, run in self._runs.items() if (run.ended_at or since) > since - 120}
        deliveries = [one for one in observed.deliveries[-20_000:] if (one.acknowledged_at or 0) > since]
        # The first of `flaky` is an alert's cause or not by the one before it, which is not in view.
        first = [one.run_ids for one in deliveries if one.kind == "flaky"][:1]
        given = [Alert("webhook", "", "run_failed", "flaky", id, since) for ids in first for id in ids]
        return dataclasses.replace(
            observed,
            began=since,
            ended=time.time(),
            deliveries=deliveries,
            runs=list(self._runs.values()),
            requests=[one for one in observed.requests[-30_000:] if one.kind == "mail"],
            alerts=[*observed.alerts[-1000:], *given],
        )

    def _wait_for_the_rest(self):
        """What is still missing after this long is for the checker to report."""
        unfinished = ("lost", "slot without exactly one entry", "alert lost or repeated", "wrong record")

        def all_there():
            time.sleep(1)
            found = violations(self.observe())
            return not any(found[name] for name in unfinished)

        with contextlib.suppress(AssertionError):
            eventually(all_there, timeout=_PATIENCE / 2)

    def _ledger(self):
        page = {"next_cursor": ""}
        while page["next_cursor"] is not None:
            query = {"limit": 1000, "cursor": page["next_cursor"]}
            page = ok(self._stage.firelane.api.get("/tables/ledger/records", params=query))
            yield from ((one["name"], one["fields"]["counted"]) for one in page["items"])

    def _mails(self):
        for _, mail in self._stage.mail_sink.received:
            if "approval" in mail["subject"]:
                continue
            about = re.search(r"Automation (\S+)", mail["subject"])
            yield Alert("mail", mail["message-id"], "", about and about[1], None, 0)

    async def _dead_letters(self):
        return {record.value async for batch in self._stage.bus.read(DEAD_LETTERS) for record in batch}
