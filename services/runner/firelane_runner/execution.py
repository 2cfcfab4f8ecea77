"""Walking a run's steps. After a wait or a crash the walk starts over and passes what is recorded as done."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions.steps import REACH_OUT, RESULT_ROOTS, ForEach, Step
from firelane_contracts.payloads import BadPayload
from firelane_contracts.progress import StepRecord, StepStatus
from firelane_contracts.tokens import RenderError
from firelane_platform.outage import persist
from firelane_runner import journal, retries, secrecy
from firelane_runner.checkpoints import Checkpoints, Parking
from firelane_runner.run import Run, Tools
from firelane_runner.steps import PERFORM
from firelane_runner.steps.call import Call, StepFailed, Suspend

MAX_ITEMS = 100_000
# A loop of steps that never wait would otherwise keep the event loop to itself.
_MOST_UNSAVED = 200


class Failed(Exception):
    """A step failed for good."""


class TimedOut(Exception):
    """The workflow's timeout has passed."""


class Stopped(Exception):
    """Somebody asked the run to end."""


class Park(Exception):
    def __init__(self, parking: Parking) -> None:
        self.parking = parking


class Execution:
    __slots__ = ("_checkpoints", "_draining", "_run", "_tools")

    def __init__(self, tools: Tools, checkpoints: Checkpoints, draining: asyncio.Event, run: Run) -> None:
        self._tools = tools
        self._checkpoints = checkpoints
        self._draining = draining
        self._run = run

    async def block(self, steps: list[Step], prefix: str = "") -> None:
        """Raises Failed, TimedOut, Stopped, Park or Lost."""
        run = self._run
        for number, step in enumerate(steps):
            path = f"{prefix}{number}"
            record = run.records.get(path)
            if record is None or (record["kind"], record["id"]) != (step.kind, step.id):
                record = _blank(step.id, step.kind, "waiting")
            try:
                if record["status"] != "succeeded":
                    await self._step(Call(self, self._tools, run, step, path, record))
            except (Failed, TimedOut, Stopped) as end:
                self._abandon(path, record, end)
                self._skip(steps, prefix, number + 1)
                raise
            if step.id:
                run.outputs[step.id] = secrecy.real_output(record, self._tools.parts.vault)
            if step.kind in RESULT_ROOTS:
                run.results[RESULT_ROOTS[step.kind]] = secrecy.real_output(record, self._tools.parts.vault)
            if "stops" in record:
                self._skip(steps, prefix, number + 1)
                return

    async def commit(self, call: Call, work: Callable[[Connection], Any]) -> Any:
        run, vault = self._run, self._tools.parts.vault

        def finished(connection: Connection) -> StepRecord:
            output = work(connection)
            call.close()
            record: StepRecord = {**call.record, "output": output, "effect": True}
            record.pop("error", None)
            _end(record, "succeeded")
            if run.spellings:
                secrecy.hide(record, run.spellings, vault)
            return record

        record = await self._checkpoints.save_with(run, call.path, finished)
        if record is None:
            raise Stopped
        call.record.update({"effect": True, "committed": True})
        return secrecy.real_output(record, vault)

    async def part(
        self,
        call: Call,
        number: int,
        kind: str,
        perform: Callable[[Call], Awaitable[Any]],
        once: bool = False,
    ) -> Any:
        run, path, vault = self._run, f"{call.path}.0.{number}", self._tools.parts.vault
        known = await persist(partial(self._tools.store.read, journal.of_item, run.seq, [path]))
        record = run.unsaved.get(path) or known.get(path) or _blank(None, kind, "waiting")
        try:
            if record["status"] != "succeeded":
                if call.record["status"] != "running" and not call.step.at_most_once:
                    call.record["status"] = "running"
                    run.note(call.path, call.record)
                await self._perform_part(Call(self, self._tools, run, call.step, path, record), perform, once)
        finally:
            run.records.pop(path, None)
            if "effect" in record:
                call.record["effect"] = True
        return secrecy.real_output(record, vault)

    async def _perform_part(self, call: Call, perform: Callable[[Call], Awaitable[Any]], once: bool) -> None:
        record, run = call.record, self._run
        try:
            await self._try(call, perform, True, once)
        except (StepFailed, RenderError, BadPayload) as failure:
            record["error"] = run.masked(str(failure))
            self._finish(call.path, record, "failed")
            raise
        finally:
            self._close(call)
        record.pop("error", None)
        self._finish(call.path, record, "succeeded")

    async def _step(self, call: Call) -> None:
        step, record, run = call.step, call.record, self._run
        if run.stop:
            raise Stopped
        if run.time_left() <= 0:
            raise TimedOut
        try:
            if step.for_each:
                await self._loop(call, step.for_each)
            else:
                await self._try(call, PERFORM[step.kind], step.kind in REACH_OUT, step.at_most_once)
        except StepFailed as failure:
            self._fail(call, failure)
        except (RenderError, BadPayload) as error:
            self._fail(call, StepFailed(str(error)))
        except Suspend as wait:
            record.update({"status": "waiting", "until": record.get("until", wait.until), "attempts": 1})
            run.note(call.path, record)
            raise Park(Parking(wait.status, wait.until, wait.wait_key, wait.seen, wait.along)) from None
        finally:
            self._close(call)
        record.pop("error", None)
        self._finish(call.path, record, "succeeded")

    def _close(self, call: Call) -> None:
        call.close()
        if self._run.spellings and not call.step.for_each:
            secrecy.hide(call.record, self._run.spellings, self._tools.parts.vault)

    async def _try(
        self, call: Call, perform: Callable[[Call], Awaitable[Any]], reaches_out: bool, guarded: bool
    ) -> None:
        record, run = call.record, self._run
        if guarded and record["status"] == "running":
            raise StepFailed(
                "Outcome unknown: its runner stopped in the middle of it, and it is at_most_once"
            )
        if self._draining.is_set():
            raise Park(Parking("queued", time.time()))
        if guarded:
            run.note(call.path, {**record, "status": "running"})
        if reaches_out or len(run.unsaved) >= _MOST_UNSAVED:
            await self._secure()
        record["attempts"] = record["attempts"] + 1 if reaches_out else 1
        record.pop("output", None)
        record.pop("sealed", None)
        record["output"] = await persist(lambda: perform(call))

    async def _secure(self) -> None:
        """Commit all that came before, and be sure that the run is still ours."""
        run, patience = self._run, self._tools.parts.settings.lease_seconds / 2
        while run.unsaved or time.monotonic() - run.confirmed_at > patience:
            await self._checkpoints.save(run)
        if run.stop:
            raise Stopped
        if run.time_left() <= 0:
            raise TimedOut

    def _fail(self, call: Call, failure: StepFailed) -> None:
        record, run = call.record, self._run
        error = record["error"] = run.masked(str(failure))
        if run.time_left() <= 0.005:
            raise TimedOut
        delay = retries.delay(call.step.retry, record["attempts"], failure)
        if delay is None:
            tries = f" after {record['attempts']} attempts" if record["attempts"] > 1 else ""
            raise Failed(f"Step {_label(call)} failed{tries}: {error}")
        delay = min(delay, run.time_left())
        run.spent += delay
        call.log(f"Attempt {record['attempts']} failed: {error}")
        record.update({"status": "waiting", "until": time.time() + delay})
        run.note(call.path, record)
        raise Park(Parking("waiting", record["until"]))

    async def _loop(self, call: Call, loop: ForEach) -> None:
        record, run = call.record, self._run
        items = _items(call, loop)
        resumed = "output" in record
        progress = record.setdefault("output", {"count": 0})
        record.update({"status": "running", "attempts": 1})
        run.note(call.path, record)
        for number in range(progress["count"], len(items)):
            prefix = f"{call.path}.{number}."
            paths = [f"{prefix}{inner}" for inner in range(len(loop.steps))]
            if resumed:
                run.records |= await persist(partial(self._tools.store.read, journal.of_item, run.seq, paths))
                resumed = False
            run.items.append(items[number])
            results = dict(run.results)
            try:
                await self.block(loop.steps, prefix)
            finally:
                run.items.pop()
                run.results = results
            self._fold(record, paths, loop.steps)
            progress["count"] = number + 1
            run.note(call.path, record)

    def _fold(self, record: StepRecord, paths: list[str], steps: list[Step]) -> None:
        """Keep of a finished item only what later steps need, so that memory does not grow with the loop."""
        for path, step in zip(paths, steps, strict=True):
            inner = self._run.records.pop(path)
            self._run.outputs.pop(step.id or "", None)
            if "effect" in inner:
                record["effect"] = True
            if "heard" in inner:
                record.setdefault("heard", []).extend(inner["heard"])

    def _abandon(self, path: str, record: StepRecord, end: Exception) -> None:
        if isinstance(end, Stopped):
            self._finish(path, record, "cancelled")
            return
        timeout = f"The run's timeout of {self._run.plan.target.timeout} passed"
        record.setdefault("error", timeout if isinstance(end, TimedOut) else str(end))
        self._finish(path, record, "failed")

    def _finish(self, path: str, record: StepRecord, status: StepStatus) -> None:
        _end(record, status)
        self._run.note(path, record)

    def _skip(self, steps: list[Step], prefix: str, first: int) -> None:
        for number in range(first, len(steps)):
            self._run.note(f"{prefix}{number}", _blank(steps[number].id, steps[number].kind, "skipped"))


def _blank(id: str | None, kind: str, status: StepStatus) -> StepRecord:
    return {"id": id, "kind": kind, "status": status, "attempts": 0, "started_at": time.time()}


def _end(record: StepRecord, status: StepStatus) -> None:
    record.pop("until", None)
    record.update({"status": status, "duration": round(time.time() - record["started_at"], 6)})


def _label(call: Call) -> str:
    """Steps and items as a person counts them, from one."""
    *outer, last = (int(part) + 1 for part in call.path.split("."))
    return f"{call.step.id or last} ({call.step.kind}{f', item {outer[-1]}' if outer else ''})"


def _items(call: Call, loop: ForEach) -> list[Any]:
    items = call.scope.value(loop.items)
    if items is None:
        return []
    if not isinstance(items, list):
        raise StepFailed(f"for_each needs a list, and {loop.items} is not one")
    if len(items) > MAX_ITEMS:
        raise StepFailed(f"for_each takes up to {MAX_ITEMS} items, not {len(items)}")
    return items
