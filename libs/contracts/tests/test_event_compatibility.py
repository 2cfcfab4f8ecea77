"""Events already on a topic must stay readable. Add lines to `samples/`, and never change one.

Between them the samples fill every field, and leave out every optional one, so that losing a field,
retyping it or making it required stops one of them from being read.
"""

import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from pydantic import BaseModel, create_model

import firelane_contracts
from firelane_contracts import asyncapi, topics
from firelane_contracts.entries import read_entries
from firelane_contracts.events import (
    BadEvent,
    Event,
    Fire,
    Reader,
    Refusal,
    read_events,
    read_fires,
    read_runs,
)
from firelane_contracts.mailboxes import read_states

READER_BY_TOPIC = {
    topics.FIRES: read_fires,
    topics.EVENTS: read_events,
    topics.RUNS: read_runs,
    topics.DEFINITIONS: read_entries,
    topics.MAILBOXES: read_states,
}
EVENTS = {asyncapi.type_of(event): event for topic in asyncapi.TOPICS.values() for event in topic.events}
READERS = {
    asyncapi.type_of(event): READER_BY_TOPIC[name]
    for name, topic in asyncapi.TOPICS.items()
    for event in topic.events
} | {"oauth.tokens": Reader(asyncapi.OAuthTokens)}
SAMPLES = {
    f"{file.stem}:{number}": json.loads(line)
    for file in sorted(Path(__file__).with_name("samples").glob("*.jsonl"))
    for number, line in enumerate(file.read_text().splitlines(), 1)
}

each_sample = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def read(sample, reader=None):
    return (reader or READERS[sample["type"]])(json.dumps(sample).encode())


def survives(sample, reader=None):
    """Compared as text, since in Python 1, 1.0 and True are equal."""
    try:
        again = read(sample, reader).model_dump(mode="json", exclude_unset=True)
    except BadEvent:
        return False
    return json.dumps(again, sort_keys=True) == json.dumps(sample, sort_keys=True)


def parts(decoded, stored):
    """Each model in an event, with the JSON object that it was read from."""
    if isinstance(decoded, BaseModel):
        yield decoded, stored
        for name in decoded.model_fields_set:
            yield from parts(getattr(decoded, name), stored[type(decoded).model_fields[name].alias or name])
    elif isinstance(decoded, list):
        for pair in zip(decoded, stored, strict=True):
            yield from parts(*pair)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        inner = [field.annotation for field in annotation.model_fields.values()]
        return {annotation}.union(*map(models_in, inner))
    return set().union(*map(models_in, get_args(annotation)))


def leaves(kind):
    return set().union(*map(leaves, kind.__subclasses__())) or {kind}


@each_sample
def test_a_stored_event_is_read_with_nothing_lost_or_changed(sample):
    read(sample)
    assert survives(sample)


def test_every_event_type_is_documented_and_has_a_sample():
    for module in pkgutil.walk_packages(firelane_contracts.__path__, "firelane_contracts."):
        import_module(module.name)
    defined = {kind for kind in leaves(Event) if kind.__module__.startswith("firelane_")}
    assert defined == set(EVENTS.values())
    assert {sample["type"] for sample in SAMPLES.values()} == EVENTS.keys()


def test_the_samples_fill_every_field_and_leave_out_every_optional_one():
    seen = [part for sample in SAMPLES.values() for part, _ in parts(read(sample), sample)]
    gaps = []
    for model in set().union(*map(models_in, EVENTS.values())):
        given = [part.model_fields_set for part in seen if type(part) is model]
        for name, field in model.model_fields.items():
            if not any(name in names for names in given):
                gaps.append(f"no sample has {model.__name__}.{name}")
            always_written = field.is_required() or (issubclass(model, Event) and name in Event.model_fields)
            if not always_written and all(name in names for names in given):
                gaps.append(f"no sample is without {model.__name__}.{name}")
    assert not gaps


@each_sample
def test_unknown_fields_are_ignored_at_every_depth_by_readers_and_by_the_document(sample, document):
    newer = json.loads(json.dumps(sample))
    for _, stored in list(parts(read(sample), newer)):
        stored["from_a_later_release"] = {"anything": [1]}
    assert read(newer).encode() == read(sample).encode()
    payload = document["components"]["messages"][sample["type"]]["payload"]
    schema = jsonschema.Draft7Validator({"components": document["components"], "allOf": [payload]})
    schema.validate(newer)
    assert not schema.is_valid(sample | {"version": 2})


@pytest.fixture(scope="module")
def document():
    return asyncapi.document()


@pytest.mark.parametrize("type", EVENTS)
@pytest.mark.parametrize("change", [{"version": 2}, {"type": "from.a.later.release"}], ids=str)
def test_an_unknown_version_or_type_is_refused(type, change):
    with pytest.raises(BadEvent, match=next(iter(change))):
        read(SAMPLES[f"{type}:1"] | change, READERS[type])


def altered(model, without=None, **changes):
    fields = {name: (one.annotation, one) for name, one in model.model_fields.items() if name != without}
    return create_model(model.__name__, **fields | changes)


@pytest.mark.parametrize(
    ("fire", "compatible"),
    [
        pytest.param(altered(Fire, priority=(int, 0)), True, id="new and optional"),
        pytest.param(altered(Fire, priority=(int, ...)), False, id="new and required"),
        pytest.param(altered(Fire, without="digest"), False, id="lost"),
        pytest.param(altered(Fire, slot=(int | None, None)), False, id="narrowed"),
        pytest.param(altered(Fire, open_sender=(int | None, None)), False, id="retyped"),
        pytest.param(altered(Fire, by=(str, ...)), False, id="made required"),
        pytest.param(altered(Fire, refusal=(altered(Refusal, "domain"), None)), False, id="lost inside"),
        pytest.param(
            altered(Fire, refusal=(altered(Refusal, count=(int, ...)), None)), False, id="required inside"
        ),
    ],
)
def test_the_samples_tell_a_compatible_change_from_an_incompatible_one(fire, compatible):
    stored = [sample for sample in SAMPLES.values() if sample["type"] == "fire"]
    assert all(survives(sample, Reader(fire)) for sample in stored) == compatible
