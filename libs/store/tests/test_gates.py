"""Random arrivals and endings against the limits, on the real schema."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import create_engine, select

from firelane_contracts import ids
from firelane_contracts.admission import Arrival, Gates, Lane, Verdict
from firelane_contracts.events import Fire
from firelane_contracts.plans import Plan
from firelane_store import admission, endings, outbox
from firelane_store.schema import metadata
from firelane_store.schema.runs import places, runs

PLAN = Plan(id=ids.derived("plan"), version=1, name="flow", project="default")

lanes = st.builds(
    Lane,
    st.sampled_from("ab"),
    st.sampled_from(["skip", "queue", "replace"]),
    st.integers(1, 3),
    st.just(100),
)
batches = st.lists(st.lists(lanes, min_size=1, max_size=2, unique_by=lambda lane: lane.name), max_size=4)
moves = st.lists(batches | st.integers(0, 20), max_size=15)


@pytest.fixture(scope="module")
def engine():
    engine = create_engine("sqlite://")
    metadata.create_all(engine)
    return engine


def arrival(wanted):
    fire = Fire(id=ids.fresh(), definition=PLAN.id, definition_version=1, name="flow", trigger="manual", at=1)
    return Arrival(fire, PLAN, fire.encode(), gates=Gates(None, None, wanted))


def live(connection):
    return connection.execute(select(runs).where(runs.c.ended_at.is_(None)).order_by(runs.c.seq)).all()


def check(connection):
    rows = connection.execute(select(places).order_by(places.c.lane, places.c.ticket)).all()
    for _, group in itertools.groupby(rows, key=lambda row: row.lane):
        lane = list(group)
        holding = [row.slot is not None for row in lane]
        assert holding == sorted(holding, reverse=True), "a later run overtook an earlier one"
        assert 1 <= sum(holding) <= lane[sum(holding) - 1].capacity, "a lane is stranded or over its limit"
    waiting = {row.run_seq for row in rows if row.slot is None}
    assert {row.run_seq for row in rows} == {run.seq for run in live(connection)}
    assert waiting == {run.seq for run in live(connection) if run.wake_at is None}


@settings(max_examples=150)
@given(moves)
def test_no_order_of_arrivals_and_endings_breaks_a_limit_or_strands_a_run(engine, moves):
    with engine.connect() as connection, outbox.collecting(connection):
        for move in moves:
            if isinstance(move, list):
                admission.admit(connection, [arrival(wanted) for wanted in move], now=2)
            elif present := live(connection):
                endings.stop(connection, {present[move % len(present)].seq: Verdict("cancelled")}, now=2)
            check(connection)
        while present := live(connection):
            assert present[0].wake_at is not None
            endings.stop(connection, {present[0].seq: Verdict("succeeded")}, now=3)
            check(connection)
