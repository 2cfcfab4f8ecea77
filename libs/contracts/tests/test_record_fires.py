"""Which changes give a fire, and what each kind of trigger says of itself."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts import ids, jsontext, seen
from firelane_contracts.definitions.tables import Table
from firelane_contracts.events import Body, Fire
from firelane_contracts.fields.records import Author, Change, Record
from firelane_contracts.plans import Plan
from firelane_contracts.record_fires import RecordRule
from firelane_contracts.roots import FireRoots
from firelane_contracts.templates import RenderError

PARTS = Table(fields={"name": {"history": False}, "stock": "number"})
LOW_STOCK = {
    "trigger": {"record": {"table": "parts", "on": "matches"}},
    "when": [{"field": "record.stock", "less_than": 5}],
    "steps": [{"log": "{{record.name}}"}],
}
RULE = RecordRule(
    Plan(id=ids.derived(), version=1, name="low", project="p", automation=LOW_STOCK), PARTS, {}.get
)


def view(record):
    return {"id": record.id, "name": record.name, "url": "/", "fields": record.fields}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | st.integers(3, 6), max_size=12))
def test_matches_fires_exactly_on_entering_and_stores_no_hidden_name(stocks):
    """None stands for the record not existing."""
    states = [
        None,
        *(stock and Record("rec1", "Hidden", {"name": "Hidden", "stock": stock}) for stock in stocks),
    ]
    changes, entering = [], []
    for seq, (before, after) in enumerate(pairwise(states)):
        if before != after:
            kind = "updated" if before and after else "created" if after else "deleted"
            changes.append(Change(seq, 1.0, kind, before, after, ("stock",), Author("Ada")))
            was, now = (bool(one and one.fields["stock"] < 5) for one in (before, after))
            entering += [seq] * (now and not was)
    fires = list(RULE.fires(changes, view))
    assert [change.seq for change, _ in fires] == entering
    assert len({fire.id for _, fire in fires}) == len(fires)
    assert not any(b"Hidden" in fire.encode() or fire.refusal for _, fire in fires)


def test_values_that_are_equal_and_are_spelled_otherwise_are_each_judged():
    automation = LOW_STOCK | {"when": [{"field": "record.stock", "in": [True, "x"]}]}
    rule = RecordRule(
        Plan(id=ids.derived(), version=1, name="a", project="p", automation=automation), PARTS, {}.get
    )
    assert [rule.holds(None, {"fields": {"stock": one}}) for one in (1, True, "True", 1)] == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("details", "payload", "line"),
    [
        ({"trigger": "webhook"}, {}, "A webhook delivery to auto"),
        ({"trigger": "schedule", "slot": 60}, {}, "Scheduled for 1970-01-01T00:01:00Z"),
        ({"trigger": "event"}, {"name": "paid"}, "The event paid"),
        (
            {"trigger": "email"},
            {"from": "a@example.com", "subject": "Hi\n you"},
            "Mail from a@example.com: Hi you",
        ),
        ({"trigger": "mailbox"}, {"from": "a@example.com"}, "Mail from a@example.com: (no subject)"),
        ({"trigger": "kafka", "origin": {"topic": "orders"}}, {}, "A record on the Kafka topic orders"),
        ({"trigger": "manual", "by": "Ada"}, {}, "Started by Ada"),
    ],
)
def test_every_trigger_has_a_summary(details, payload, line):
    data = jsontext.dumps(payload)
    fire = Fire(
        id=ids.fresh(),
        definition=ids.fresh(),
        definition_version=1,
        name="auto",
        at=1,
        body=Body.inline(data),
        **details,
    )
    assert FireRoots(fire, data, None, {})(("trigger", "summary")) == line


def test_a_fire_that_is_too_large_keeps_what_tokens_read_and_a_lost_value_is_an_error():
    notes = Table(fields={"text": "text"})
    table = Table(fields={"read": "text", "unread": "text", "notes": {"link": "notes"}})
    linked = [{"id": str(n), "name": "n", "url": "/", "fields": {"text": "x" * 95_000}} for n in range(10)]
    fields = {"read": "x" * 90_000, "unread": "x" * 80_000, "notes": linked}
    view = {"id": "rec1", "name": "One", "url": "/", "fields": fields}
    kept, withheld = seen.storable(view, table, {"read": {}, "notes": {"text": {}}}, {"notes": notes}.get)
    assert (list(kept["fields"]), withheld) == (["read", "notes"], {"unread"})

    del kept["fields"]["notes"][1]["fields"]["text"]
    record = seen.Seen("table", kept, ["text"])
    assert record.at(("notes", "0", "text")) == "x" * 95_000
    for path in (("notes", "1", "text"), ("fields", "notes", "text")):
        with pytest.raises(RenderError, match="was not stored with the fire"):
            record.at(path)
