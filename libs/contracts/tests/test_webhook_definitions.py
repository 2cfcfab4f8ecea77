from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from firelane_contracts import payloads
from firelane_contracts.definitions.webhook import Items, Webhook
from firelane_contracts.events import Body

ORDERS = {"data": {"orders": [{"id": 1, "buyer": {"name": "Ann"}}, {"id": 2}], "count": 2}}


@pytest.mark.parametrize(
    ("mapping", "payload", "items"),
    [
        ({}, {"a": 1}, [{"a": 1}]),
        ({}, [1, 2], [1, 2]),
        ({"path": "data.orders"}, ORDERS, ORDERS["data"]["orders"]),
        ({"path": "rows"}, {"rows": []}, []),
        ({"path": "data.orders", "fields": {"who": "buyer.name"}}, ORDERS, [{"who": "Ann"}, {"who": None}]),
        ({"fields": {"first": "data.orders.0.id"}}, ORDERS, [{"first": 1}]),
    ],
)
def test_a_payload_maps_to_items(mapping, payload, items):
    assert Items(**mapping).of(payload) == items


@pytest.mark.parametrize(
    ("path", "payload", "cause"),
    [
        ("data.rows", ORDERS, "nothing at data.rows"),
        ("data.count", ORDERS, "not an array"),
        (None, [0] * 10_001, "10,001 items"),
    ],
)
def test_a_payload_without_usable_items_says_why(path, payload, cause):
    with pytest.raises(ValueError, match=cause):
        Items(path=path).of(payload)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"signature": "stripe"}, "needs secret"),
        ({"signature": "none", "secret": "s"}, "checks no secret"),
        ({"signature": "hmac"}, "needs hmac"),
        ({"hmac": {"header": "X"}}, "needs signature: hmac"),
        ({"signature": "hmac", "hmac": {"header": "X", "signed": "nothing"}}, "must contain"),
        ({"signature": "hmac", "hmac": {"header": "X", "timestamp_header": "T"}}, "go together"),
        ({"max_body": "26MB"}, "at most 25MB"),
        ({"items": {"path": "{{webhook.rows}}"}}, "not a path"),
    ],
)
def test_options_that_cannot_work_are_refused(written, cause):
    with pytest.raises(ValidationError, match=cause):
        Webhook.model_validate(written)


def test_defaults_follow_the_sender():
    native, github, unsigned = Webhook(), Webhook(signature="github"), Webhook(signature="none")
    assert (native.most_bytes, github.most_bytes) == (2**20, 25 * 2**20)
    assert (unsigned.rate.limit, unsigned.rate.period.seconds) == (1000, 86400)
    assert [hook.mints_secret for hook in (native, unsigned, Webhook(secret="s"))] == [True, False, False]


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_a_form_gives_back_its_fields(fields):
    assert payloads.parse(urlencode(fields).encode(), Body(format="form")) == fields


@given(st.binary(), st.sampled_from(["json", "form", "text"]), st.sampled_from([None, "utf-16", "cp1252"]))
def test_any_bytes_parse_or_are_a_bad_payload(data, format, charset):
    try:
        value = payloads.parse(data, Body(format=format, charset=charset))
    except payloads.BadPayload as error:
        assert (format, "valid" in str(error)) == ("json", True)
    else:
        assert format == "json" or isinstance(value, dict if format == "form" else str)
