"""The runs that this runner is executing: one task each, from loading the payload to the last checkpoint."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from cachetools import TTLCache

from firelane_contracts import bodies
from firelane_contracts.admission import Verdict
from firelane_contracts.credentials import spellings
from firelane_contracts.roots import FireRoots
from firelane_platform import tracing
from firelane_platform.blobs import BlobMissing
from firelane_platform.outage import Unavailable, persist
from firelane_platform.vault import WrongKey
from firelane_runner import journal, metrics, spans, strangers, viewing
from firelane_runner.capacity import Capacity
from firelane_runner.checkpoints import Checkpoints, Lost, Parking
from firelane_runner.execution import Execution
from firelane_runner.interruptions import Failed, Park, Stopped, TimedOut
from firelane_runner.run import Run
from firelane_runner.tools import Tools
from firelane_store.endings import Ending

log = logging.getLogger(__name__)

_MOST_RECOVERIES = 5
_LARGE_BYTES = 16 * 1024
_PARKED_BYTES = 32 * 2**20
_SUCCEEDED = Verdict("succeeded")


class Workers:
    def __init__(self, tools: Tools) -> None:
        self.capacity = Capacity(tools.parts.settings.runner_slots)
        self.on_room: Callable[[], None] = lambda: None
        self._tools = tools
        self._checkpoints = Checkpoints(tools.store)
        self._draining = asyncio.Event()
        self._tasks: dict[tuple[int, int], asyncio.Task[None]] = {}
        # A loop that waits in each item would otherwise parse its whole payload again for each.
        self._parked_roots: TTLCache[int, FireRoots] = TTLCache(
            _PARKED_BYTES, 60, getsizeof=lambda roots: len(roots.data)
        )

    def start(self, run: Run) -> None:
        """The caller has taken its slots."""
        work = spans.stretch(run, self._work) if tracing.on else self._work(run)
        self._tasks[run.seq, run.epoch] = asyncio.create_task(work)

    def holds(self, seq: int, epoch: int) -> bool:
        return (seq, epoch) in self._tasks

    async def drain(self, seconds: float) -> None:
        """Let each run finish the step that it is in and hand it back. Those that take longer are cut off."""
        self._draining.set()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks.values(), timeout=seconds)
            for task in late:
                task.cancel()

    async def _work(self, run: Run) -> None:
        try:
            then = await self._advance(run)
            await self._checkpoints.save(run, then)
            if run.stop and isinstance(then, Parking):
                then = await self._advance(run)
                await self._checkpoints.save(run, then)
            if isinstance(then, Ending):
                metrics.ended(run.fire)
            if tracing.on:
                spans.left(then)
        except Lost:
            log.debug("Another runner has taken over", extra={"run": run.fire.id})
        except Exception:
            # The lease loop finds a run that nobody executes, and hands it out again.
            log.exception("A checkpoint could not be saved", extra={"run": run.fire.id})
        finally:
            del self._tasks[run.seq, run.epoch]
            self.capacity.give_back(run.plan.id, run.fire.size)
            self.on_room()

    async def _advance(self, run: Run) -> Parking | Ending:
        try:
            if run.recoveries > _MOST_RECOVERIES:
                return _failure(
                    run, f"{run.recoveries} runners in a row died while executing this run", ours=True
                )
            if run.fire.open_sender and (closed := await self._closed_before_its_start(run)):
                return _ending(run, closed)
            await self._prepare(run)
            execution = spans.TracedExecution if tracing.on else Execution
            await execution(self._tools, self._checkpoints, self._draining, run).block(run.plan.steps)
        except Park as park:
            if (
                run.roots
                and _LARGE_BYTES < run.fire.size <= _PARKED_BYTES
                and any("." in path for path in run.records)
            ):
                self._parked_roots[run.seq] = run.roots
            return park.parking
        except Failed as failure:
            return _failure(run, str(failure), reason=failure.reason)
        except TimedOut as late:
            why = ". ".join([f"The run took longer than {run.plan.target.timeout}", *late.args])
            return _ending(run, Verdict("timed_out"), why)
        except Stopped:
            return _ending(run, run.stop or Verdict("cancelled"))
        except Lost:
            raise
        except (BlobMissing, WrongKey) as error:
            return _failure(run, str(error), ours=True)
        except Exception as error:
            log.exception("A run failed by a fault of ours", extra={"run": run.fire.id})
            return _failure(
                run, f"Firelane failed with {type(error).__name__}; the runner's log has more", ours=True
            )
        return _ending(run, _SUCCEEDED)

    async def _closed_before_its_start(self, run: Run) -> Verdict | None:
        return None if run.records or run.recoveries else await strangers.shut_out(self._tools, run.fire)

    async def _prepare(self, run: Run) -> None:
        tools, plan, fire = self._tools, run.plan, run.fire
        run.roots = run.roots or self._parked_roots.pop(run.seq, None)
        if run.roots is None:
            data = await persist(lambda: bodies.unpack(fire.body, tools.parts.blobs))
            run.roots = FireRoots(fire, data, plan.trigger, plan.inputs)
        run.roots.project, run.roots.public_url = plan.project, tools.public_url
        if fire.body and fire.origin and plan.record_table:
            await viewing.complete(tools, run)
        if plan.secrets:
            if not all(tools.catalog.secret(name, plan.project) for name in plan.secrets):
                # One that was stored a moment ago may still be on its way here.
                with contextlib.suppress(Unavailable):
                    await tools.parts.definitions.catch_up()
            values = ((name, tools.secret(name, plan.project)) for name in plan.secrets)
            run.secrets = {name: value for name, value in values if value is not None}
            run.spellings = spellings([*run.secrets.values(), *run.concealed])
        if fire.from_failed_step and (original := fire.rerun_of) and not run.records:
            kept = await persist(lambda: tools.store.read(journal.inherited, original, plan.steps))
            run.unsaved |= kept
            run.records |= {path: record for path, record in kept.items() if "." not in path}
            await self._checkpoints.save(run)


def _failure(run: Run, error: str, ours: bool = False, reason: str | None = None) -> Ending:
    had_effect = any("effect" in record for record in run.records.values())
    ending = _ending(run, Verdict("partly_failed" if had_effect else "failed", reason), error)
    ending.ours = ours
    return ending


def _ending(run: Run, verdict: Verdict, error: str | None = None) -> Ending:
    plan = run.plan
    ending = Ending(run.seq, run.fire.id, plan.id, run.gated, verdict, error)
    if plan.automation:
        ending.pause_after = plan.automation.failures_before_pause
    ending.tied = plan.uses_model or bool(run.fire.origin and "parent_run" in run.fire.origin)
    if plan.maps_items and "output" in run.records.get("0", ()):
        ending.items = run.records["0"]["output"]["count"]
    return ending
