"""A rehearsal's fires are those of running the same changes for real."""

import uuid
from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from firelane_contracts.moments import instant
from tests.harness import eventually
from tests.harness.client import ok
from tests.trigger_calls import Table

VALUES = {"stock": st.none() | st.integers(0, 4), "state": st.sampled_from([None, "open", "done"])}
STEP = st.tuples(
    st.sampled_from(["create", "update", "update", "update", "delete"]),
    st.integers(0, 3),
    st.fixed_dictionaries({}, optional=VALUES),
)
TEST = st.one_of(
    st.tuples(st.just("record.stock"), st.sampled_from(["less_than", "at_least"]), st.integers(1, 3)),
    st.tuples(st.just("record.state"), st.sampled_from(["equals", "not_equals"]), st.just("open")),
    st.tuples(st.sampled_from(["record.stock", "record.state"]), st.just("is_empty"), st.booleans()),
).map(lambda test: {"field": test[0], test[1]: test[2]})
WHEN = TEST | st.builds(lambda how, *tests: {how: tests}, st.sampled_from(["all", "any"]), TEST, TEST)
TRIGGERS = [("created", []), ("updated", []), ("updated", ["stock"]), ("deleted", []), *[("matches", [])] * 3]
EMIT = {"emit": {"event": "rehearsed", "data": "{{record.name}} {{record.stock}} {{record.state}}"}}


def live_through(table, history):
    ids = []
    for number, (action, which, fields) in enumerate(history):
        if action == "create" or not ids:
            ids.append(table.add(name=f"Part {number}", **fields))
        elif action == "delete":
            table.delete(ids.pop(which % len(ids)))
        elif fields:
            table.set(ids[which % len(ids)], **fields)


@settings(
    derandomize=True,
    max_examples=4,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    history=st.lists(STEP, min_size=25, max_size=30),
    conditions=st.lists(WHEN, min_size=len(TRIGGERS), max_size=len(TRIGGERS)),
)
def test_a_rehearsal_has_the_fires_that_the_same_changes_had_for_real(firelane, history, conditions):
    table = Table(firelane, name="text", stock="number", state={"choice": ["open", "done"]})
    automations = {
        f"rule-{uuid.uuid4().hex[:10]}": {
            "trigger": table.on(on, fields=fields),
            "when": when,
            "steps": [EMIT],
        }
        for (on, fields), when in zip(TRIGGERS, conditions, strict=True)
    }
    firelane.apply({"automations": automations})
    live_through(table, history)
    # Once these are empty, every fire of the history has become a run.
    eventually(lambda: not firelane.sql("select 1 from outbox where topic = 'fires' limit 1"))
    eventually(lambda: not behind(firelane))
    for name, automation in automations.items():
        done = ok(firelane.api.post("/automations/unsaved/rehearse", json={"definition": automation}))
        runs = firelane.runs(name)
        real = [run for run in runs if run["status"] != "skipped"]
        assert done["fires"] == len(real)
        assert done["skipped"] == Counter(run["reason"] for run in runs if run["status"] == "skipped")
        latest = sorted((run["accepted_at"] for run in real), key=instant, reverse=True)[:5]
        assert [sample["at"] for sample in done["samples"]] == latest


def behind(firelane):
    [fires] = [topic for topic in ok(firelane.api.get("/topics"))["items"] if topic["name"] == "fires"]
    return sum(group["behind"] for group in fires["groups"])
