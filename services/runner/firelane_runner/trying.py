"""One try of a step or of a part of one, and the checkpoints that keep it from happening twice."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.payloads import BadPayload
from firelane_contracts.progress import UNKNOWN, StepRecord, StepStatus
from firelane_contracts.tokens import RenderError
from firelane_platform.outage import persist
from firelane_runner import journal, secrecy
from firelane_runner.checkpoints import Checkpoints, Parking
from firelane_runner.interruptions import Park, Stopped, TimedOut
from firelane_runner.run import Run
from firelane_runner.steps import Perform
from firelane_runner.steps.call import Call, StepFailed, Suspend
from firelane_runner.tools import Tools

# A loop of steps that never wait would otherwise keep the event loop to itself.
_MOST_UNSAVED = 200


class Tries:
    """The `Walk` that steps are given."""

    __slots__ = ("_checkpoints", "_draining", "_run", "_tools")

    def __init__(self, tools: Tools, checkpoints: Checkpoints, draining: asyncio.Event, run: Run) -> None:
        self._tools = tools
        self._checkpoints = checkpoints
        self._draining = draining
        self._run = run

    async def commit(self, call: Call, work: Callable[[Connection], Any]) -> Any:
        def finished(connection: Connection) -> StepRecord:
            output = work(connection)
            call.close()
            record: StepRecord = {**call.record, "output": output, "effect": True}
            record.pop("error", None)
            _end(record, "succeeded")
            self._hide(record)
            return record

        record = await self._checkpoints.save_with(self._run, call.path, finished)
        if record is None:
            raise Stopped
        call.record.update({"effect": True, "committed": True})
        return secrecy.real_output(record, self._tools.parts.vault)

    async def part(self, call: Call, number: int, kind: str, perform: Perform, once: bool = False) -> Any:
        run, path = self._run, f"{call.path}.0.{number}"
        known = await persist(partial(self._tools.store.read, journal.of_item, run.seq, [path]))
        record = run.unsaved.get(path) or known.get(path)
        if record is None or record["kind"] != kind:
            record = blank(None, kind, "waiting")
        try:
            if record["status"] != "succeeded":
                self._show_as_running(call)
                await self._perform_part(Call(self, self._tools, run, call.step, path, record), perform, once)
        finally:
            run.records.pop(path, None)
            if "effect" in record:
                call.record["effect"] = True
        return secrecy.real_output(record, self._tools.parts.vault)

    async def mark_begun(self, call: Call) -> None:
        self._run.note(call.path, {**call.record, "status": "running"})
        await self._secure()

    def _show_as_running(self, call: Call) -> None:
        if call.record["status"] != "running":
            shown: StepRecord = {**call.record, "status": "running"}
            self._hide(shown)
            self._run.note(call.path, shown)

    async def _perform_part(self, call: Call, perform: Perform, once: bool) -> None:
        record, run = call.record, self._run
        try:
            await self._try(call, perform, True, once)
        except (StepFailed, RenderError, BadPayload) as failure:
            record["error"] = run.masked(str(failure))
            # The model carries on after this, so a rerun must know not to begin the conversation anew.
            if record["kind"] == "tool" and UNKNOWN in record["error"]:
                record["effect"] = True
            self._finish(call.path, record, "failed")
            raise
        except (Stopped, TimedOut):
            self._finish(call.path, record, "cancelled")
            raise
        except Suspend:
            self._set_aside(call)
            raise
        finally:
            self._close(call)
        record.pop("error", None)
        self._finish(call.path, record, "succeeded")

    async def _try(self, call: Call, perform: Perform, reaches_out: bool, guarded: bool) -> None:
        record, run = call.record, self._run
        if guarded and record["status"] == "running":
            raise StepFailed(f"{UNKNOWN}: its runner stopped in the middle of it, and it is at_most_once")
        if self._draining.is_set():
            raise Park(Parking("queued", time.time()))
        if guarded:
            await self.mark_begun(call)
        elif reaches_out or len(run.unsaved) >= _MOST_UNSAVED:
            await self._secure()
        record["attempts"] = record["attempts"] + 1 if reaches_out else 1
        record.pop("output", None)
        record.pop("sealed", None)
        try:
            record["output"] = await persist(lambda: perform(call))
        except Park:
            # Handed back between two of its parts, which is neither a failed try nor an unknown outcome.
            record["attempts"] -= 1
            self._set_aside(call)
            raise

    async def _secure(self) -> None:
        """Commit all that came before, and be sure that the run is still ours."""
        run, patience = self._run, self._tools.parts.settings.lease_seconds / 2
        while run.unsaved or time.monotonic() - run.confirmed_at > patience:
            await self._checkpoints.save(run)
        if run.stop:
            raise Stopped
        if run.time_left() <= 0:
            raise TimedOut

    def _set_aside(self, call: Call) -> None:
        call.record["status"] = "waiting"
        self._run.note(call.path, call.record)

    def _close(self, call: Call) -> None:
        call.close()
        if not call.step.for_each:
            self._hide(call.record)

    def _hide(self, record: StepRecord) -> None:
        if self._run.spellings:
            secrecy.hide(record, self._run.spellings, self._tools.parts.vault)

    def _finish(self, path: str, record: StepRecord, status: StepStatus) -> None:
        _end(record, status)
        self._run.note(path, record)


def blank(id: str | None, kind: str, status: StepStatus) -> StepRecord:
    return {"id": id, "kind": kind, "status": status, "attempts": 0, "started_at": time.time()}


def _end(record: StepRecord, status: StepStatus) -> None:
    record.pop("until", None)
    record.update({"status": status, "duration": round(time.time() - record["started_at"], 6)})
