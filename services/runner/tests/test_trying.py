"""Commits and parts against a real database whose answers go missing, and runs that change hands."""

import asyncio
import time
from functools import partial
from types import SimpleNamespace

import pytest
from sqlalchemy import insert, select, update

from firelane_contracts import ids, progress
from firelane_contracts.admission import Arrival, Verdict
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.events import Fire
from firelane_contracts.fields.records import Refusal
from firelane_contracts.plans import Plan
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable
from firelane_runner import journal
from firelane_runner.checkpoints import Checkpoints, Lost
from firelane_runner.execution import Execution
from firelane_runner.interruptions import Failed, Park, Stopped
from firelane_runner.run import Run
from firelane_runner.steps import PERFORM
from firelane_runner.steps.call import StepFailed, Suspend
from firelane_store import admission, endings, step_records
from firelane_store.outbox import Store
from firelane_store.schema import metadata
from firelane_store.schema.runs import runs
from firelane_store.schema.triggers import watching

STEP = {"python": {"function": "any"}}


class Stage:
    """Walks a run as a runner that has just taken it would."""

    def __init__(self, database):
        self.database = database
        self.store = Store(self, self)
        self.draining = asyncio.Event()
        self.answers_to_lose = 0

    async def publish(self, messages):
        pass

    async def read(self, *work):
        return await self.database.read(*work)

    async def write(self, work):
        before = await self.effects()
        result = await self.database.write(work)
        if self.answers_to_lose and await self.effects() != before:
            self.answers_to_lose -= 1
            raise Unavailable("The commit went through, and its answer did not")
        return result

    async def effects(self):
        return await self.read(lambda db: sorted(db.scalars(select(watching.c.table_name))))

    async def admit(self, steps):
        self.plan = Plan(id=ids.fresh(), version=1, name="flow", project="p", workflow=Workflow(steps=steps))
        self.fire = Fire(
            id=ids.fresh(), definition=self.plan.id, definition_version=1, name="flow", trigger="manual", at=1
        )
        arrival = Arrival(self.fire, self.plan, self.fire.encode())
        [admitted] = await self.store.write(admission.admit, [arrival], time.time(), "me", [self.fire.id])
        self.seq = admitted.seq

    async def walk(self, inherited=None):
        stored = (await self.read(step_records.top_level, [self.seq])).get(self.seq, {})
        run = Run(self.seq, self.fire, self.plan, False, time.monotonic())
        run.records = {path: progress.read(record) for path, record in stored.items()}
        run.unsaved |= inherited or {}
        parts = SimpleNamespace(vault=None, settings=SimpleNamespace(lease_seconds=60))
        checkpoints = Checkpoints(self.store)
        execution = Execution(SimpleNamespace(store=self.store, parts=parts), checkpoints, self.draining, run)
        try:
            await execution.block(self.plan.steps)
        except (Park, Failed):
            await checkpoints.save(run)
            raise
        return run


def effect(name):
    async def perform(call):
        def work(db):
            db.execute(
                insert(watching).values(
                    table_name=f"{name}@{call.path}", trigger="", automation_id=ids.fresh()
                )
            )
            return name

        return await call.walk.commit(call, work)

    return perform


@pytest.fixture
async def stage(tmp_path):
    database = SqliteDatabase(tmp_path / "runs.db")
    await database.write(metadata.create_all)
    yield Stage(database)
    await database.close()


async def test_a_commit_happens_once_though_its_answer_is_lost_and_its_runner_dies(stage, monkeypatch):
    monkeypatch.setitem(PERFORM, "python", effect("a"))
    await stage.admit([{"for_each": {"items": [1, 2], "steps": [STEP]}}, {"id": "last", **STEP}])
    stage.answers_to_lose = 1
    # A walk's last checkpoint is never saved here, as when its runner is killed.
    for _ in range(2):
        assert (await stage.walk()).outputs["last"]["output"] == "a"
    assert stage.answers_to_lose == 0
    assert await stage.effects() == ["a@0.0.0", "a@0.1.0", "a@1"]


@pytest.mark.parametrize("error", [Refusal, StepFailed])
async def test_a_commit_that_fails_takes_none_of_its_batch_with_it(stage, error):
    checkpoints, commits = Checkpoints(stage.store), []

    def work(name, db):
        if name == "b" and error is Refusal:
            raise error(name)
        db.execute(insert(watching).values(table_name=name, trigger="", automation_id=ids.fresh()))
        if name == "b":
            raise error(name)
        return {"status": "succeeded"}

    for name in "abc":
        await stage.admit([STEP])
        run = Run(stage.seq, stage.fire, stage.plan, False, time.monotonic())
        commits.append(checkpoints.save_with(run, "0", partial(work, name)))
    results = await asyncio.gather(*commits, return_exceptions=True)
    assert ([type(one) for one in results], await stage.effects()) == ([dict, error, dict], ["a", "c"])


@pytest.mark.parametrize("end", [Stopped, Lost])
async def test_a_run_that_was_cancelled_or_taken_over_commits_nothing(stage, monkeypatch, end):
    def interfere(db):
        if end is Lost:
            db.execute(update(runs).values(epoch=1))
        else:
            endings.stop(db, {stage.seq: Verdict("cancelled")}, time.time())

    async def perform(call):
        await stage.store.write(interfere)
        await effect("a")(call)

    monkeypatch.setitem(PERFORM, "python", perform)
    await stage.admit([STEP])
    with pytest.raises(end):
        await stage.walk()
    assert await stage.effects() == []


async def test_parts_survive_a_handover_a_wait_and_a_rerun_of_an_at_most_once_step(stage, monkeypatch):
    sent, troubles = [], [Suspend(0), StepFailed("no")]

    async def send(call):
        sent.append(call.path)
        stage.draining.set()

    async def save(call):
        if troubles:
            raise troubles.pop(0)
        return await effect("saved")(call)

    async def perform(call):
        await call.walk.part(call, 0, "send", send, once=True)
        return await call.walk.part(call, 1, "save", save, once=True)

    monkeypatch.setitem(PERFORM, "python", perform)
    await stage.admit([{"at_most_once": True, **STEP}])
    for _ in range(2):
        with pytest.raises(Park):
            await stage.walk()
        stage.draining.clear()
    with pytest.raises(Failed, match=r": no$"):
        await stage.walk()

    kept = await stage.read(journal.inherited, stage.fire.id, stage.plan.steps)
    await stage.admit([STEP])
    await stage.walk(kept)
    assert (sent, await stage.effects()) == (["0.0.0"], ["saved@0.0.1"])
