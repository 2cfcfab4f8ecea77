"""Walking a run's steps. After a wait or a crash the walk starts over and passes what is recorded as done."""

import time
from functools import partial
from typing import Any

from firelane_contracts import rendering
from firelane_contracts.definitions.steps import REACH_OUT, RESULT_ROOTS, ForEach, Step
from firelane_contracts.payloads import BadPayload
from firelane_contracts.plans import EachFound
from firelane_contracts.progress import UNKNOWN, StepRecord
from firelane_contracts.tokens import RenderError
from firelane_platform.outage import persist
from firelane_runner import journal, retries, viewing
from firelane_runner.checkpoints import Parking
from firelane_runner.interruptions import Failed, Park, Stopped, TimedOut
from firelane_runner.steps import PERFORM
from firelane_runner.steps.call import Call, StepFailed, Suspend
from firelane_runner.trying import Tries, blank

# Only the part that sends is at most once. A crash before it loses nothing, and one after it must still save.
_GUARD_THEIR_PARTS = ("connector", "pdf")


class Execution(Tries):
    __slots__ = ()

    async def block(self, steps: list[Step], prefix: str = "") -> None:
        """Raises Failed, TimedOut, Stopped, Park or Lost."""
        run = self._run
        for number, step in enumerate(steps):
            path = f"{prefix}{number}"
            record = run.records.get(path)
            if record is None or (record["kind"], record["id"]) != (step.kind, step.id):
                record = blank(step.id, step.kind, "waiting")
            try:
                if record["status"] != "succeeded":
                    await self._step(Call(self, self._tools, run, step, path, record))
            except (Failed, TimedOut, Stopped) as end:
                self._abandon(path, record, end)
                self._skip(steps, prefix, number + 1)
                raise
            finally:
                if prefix and "effect" in record:
                    self._show_effect_on_loops(path)
            if step.id:
                run.outputs[step.id] = record
            if step.kind in RESULT_ROOTS:
                run.results[RESULT_ROOTS[step.kind]] = record
            if "stops" in record:
                self._skip(steps, prefix, number + 1)
                return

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
                guarded = step.at_most_once and step.kind not in _GUARD_THEIR_PARTS
                await self._try(call, PERFORM[step.kind], step.kind in REACH_OUT, guarded)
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

    def _fail(self, call: Call, failure: StepFailed) -> None:
        record, run = call.record, self._run
        error = record["error"] = run.masked(str(failure))
        if run.time_left() <= 0.005:
            raise TimedOut(f"Step {_label(call)}: {error}") if UNKNOWN in error else TimedOut
        delay = retries.delay(call.step.retry, record["attempts"], failure)
        if delay is None:
            tries = f" after {record['attempts']} attempts" if record["attempts"] > 1 else ""
            raise Failed(f"Step {_label(call)} failed{tries}: {error}", failure.reason)
        delay = min(delay, run.time_left())
        run.spent += delay
        call.log(f"Attempt {record['attempts']} failed: {error}")
        record.update({"status": "waiting", "until": time.time() + delay})
        run.note(call.path, record)
        raise Park(Parking("waiting", record["until"]))

    async def _loop(self, call: Call, loop: ForEach) -> None:
        record, run = call.record, self._run
        items = rendering.items(loop, call.scope)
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
            item = await viewing.found(call, items[number]) if isinstance(loop, EachFound) else items[number]
            await self._item(item, loop.steps, prefix, paths, record)
            progress["count"] = number + 1
            run.note(call.path, record)

    async def _item(
        self, item: Any, steps: list[Step], prefix: str, paths: list[str], loop: StepRecord
    ) -> None:
        run = self._run
        run.items.append(item)
        results = dict(run.results)
        try:
            if item is viewing.GONE:
                self._skip(steps, prefix, sum(self._is_done(path) for path in paths))
            else:
                await self.block(steps, prefix)
        finally:
            run.items.pop()
            run.results = results
        self._fold(loop, paths, steps)

    def _show_effect_on_loops(self, path: str) -> None:
        """At once, since the item may never finish, and a rerun goes by the top-level records."""
        while "." in path:
            path = path.rsplit(".", 2)[0]
            if "effect" not in (loop := self._run.records[path]):
                loop["effect"] = True
                self._run.note(path, loop)

    def _is_done(self, path: str) -> bool:
        return path in self._run.records and self._run.records[path]["status"] == "succeeded"

    def _fold(self, record: StepRecord, paths: list[str], steps: list[Step]) -> None:
        """Keep of a finished item only what later steps need, so that memory does not grow with the loop."""
        for path, step in zip(paths, steps, strict=True):
            inner = self._run.records.pop(path)
            self._run.outputs.pop(step.id or "", None)
            if "heard" in inner:
                record.setdefault("heard", []).extend(inner["heard"])

    def _abandon(self, path: str, record: StepRecord, end: Exception) -> None:
        if isinstance(end, Stopped):
            self._finish(path, record, "cancelled")
            return
        timeout = f"The run's timeout of {self._run.plan.target.timeout} passed"
        record.setdefault("error", timeout if isinstance(end, TimedOut) else str(end))
        self._finish(path, record, "failed")

    def _skip(self, steps: list[Step], prefix: str, first: int) -> None:
        for number in range(first, len(steps)):
            self._run.note(f"{prefix}{number}", blank(steps[number].id, steps[number].kind, "skipped"))


def _label(call: Call) -> str:
    """Steps and items as a person counts them, from one."""
    *outer, last = (int(part) + 1 for part in call.path.split("."))
    return f"{call.step.id or last} ({call.step.kind}{f', item {outer[-1]}' if outer else ''})"
