import json
import time
from decimal import Decimal
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts import apps
from firelane_contracts.apps import answers, arguments, requests
from firelane_contracts.definitions.connections import App, Connection
from firelane_contracts.problems import Invalid, parse
from firelane_contracts.templates import RenderError

SOON = str(int(time.time()) + 100_000)


def first_action(app):
    return next(iter(apps.shipped(app).actions.values()))


def stock(code):
    return {"data": {"inventorySetQuantities": {"userErrors": [{"code": code, "message": "No"}]}}}


def google(reason):
    return {"error": {"message": "No", "errors": [{"reason": reason}]}}


@pytest.mark.parametrize(
    ("app", "status", "headers", "body", "means", "wait"),
    [
        ("github", 201, {"x-ratelimit-remaining": "0"}, {}, None, 0),
        ("github", 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": SOON}, {}, "busy", 100_000),
        ("github", 403, {"retry-after": "7"}, {}, "busy", 7),
        ("github", 403, {}, {"message": "You have exceeded a secondary rate limit."}, "busy", 60),
        ("github", 403, {"x-ratelimit-remaining": "9"}, {"message": "Resource not accessible"}, "failed", 0),
        ("github", 502, {}, {}, "unknown", 0),
        ("stripe", 401, {"stripe-should-retry": "false"}, {}, "unauthorized", 0),
        ("stripe", 500, {"stripe-should-retry": "false"}, {}, "failed", 0),
        ("stripe", 400, {"stripe-should-retry": "true"}, {}, "busy", 0),
        ("stripe", 409, {}, {}, "busy", 0),
        ("stripe", 429, {}, {}, "busy", 0),
        ("hubspot", 429, {}, {"policyName": "TEN_SECONDLY_ROLLING"}, "busy", 10),
        ("hubspot", 429, {}, {"policyName": "DAILY"}, "failed", 0),
        ("hubspot", 207, {}, {"results": [], "errors": [{"message": "No"}]}, "failed", 0),
        ("hubspot", 409, {}, {"message": "Contact already exists"}, "failed", 0),
        ("shopify", 200, {}, {"errors": [{"extensions": {"code": "THROTTLED"}}]}, "busy", 1),
        ("shopify", 200, {}, {"errors": [{"extensions": {"code": "ACCESS_DENIED"}}]}, "unauthorized", 0),
        ("shopify", 200, {}, {"errors": [{"extensions": {"code": "SHOP_INACTIVE"}}]}, "failed", 0),
        ("shopify", 200, {}, stock("INVALID_LOCATION"), "failed", 0),
        ("shopify", 200, {}, stock("IDEMPOTENCY_CONCURRENT_REQUEST"), "busy", 0),
        ("shopify", 200, {}, None, "failed", 0),
        ("shopify", 401, {}, {"errors": "Invalid API key or access token"}, "unauthorized", 0),
        ("slack", 200, {}, {"ok": False, "error": "channel_not_found"}, "failed", 0),
        ("slack", 200, {}, {"ok": False, "error": "token_revoked"}, "unauthorized", 0),
        ("slack", 200, {}, {"ok": False, "error": "service_unavailable"}, "busy", 0),
        ("slack", 200, {}, {"ok": False, "error": "fatal_error"}, "unknown", 0),
        ("slack", 200, {}, None, "failed", 0),
        ("slack", 429, {"retry-after": "30"}, {"ok": False, "error": "ratelimited"}, "busy", 30),
        ("twilio", 400, {}, {"code": 21211}, "failed", 0),
        ("twilio", 429, {}, {"code": 20429}, "busy", 0),
        ("postmark", 200, {}, {"ErrorCode": 406, "Message": "Inactive"}, "failed", 0),
        ("postmark", 422, {}, {"ErrorCode": 10}, "unauthorized", 0),
        ("postmark", 429, {}, {}, "busy", 0),
        ("resend", 403, {}, {"name": "invalid_api_key"}, "unauthorized", 0),
        ("resend", 409, {}, {"name": "concurrent_idempotent_requests"}, "busy", 0),
        ("resend", 409, {}, {"name": "invalid_idempotent_request"}, "failed", 0),
        ("resend", 429, {}, {"name": "daily_quota_exceeded"}, "failed", 0),
        ("resend", 429, {"retry-after": "1"}, {"name": "rate_limit_exceeded"}, "busy", 1),
        ("sendgrid", 429, {"x-ratelimit-reset": SOON}, {}, "busy", 100_000),
        ("sendgrid", 401, {}, {}, "unauthorized", 0),
        ("google_drive", 403, {}, google("userRateLimitExceeded"), "busy", 0),
        ("google_drive", 403, {}, google("storageQuotaExceeded"), "failed", 0),
        ("teams", 429, {"retry-after": "10"}, {}, "busy", 10),
        ("outlook", 503, {"retry-after": "5"}, {}, "busy", 5),
        ("onedrive", 409, {}, {"error": {"code": "nameAlreadyExists"}}, "failed", 0),
    ],
)
def test_an_answer_means_what_its_app_says_it_does(app, status, headers, body, means, wait):
    answer = {"status": status, "headers": headers, "json": body, "text": json.dumps(body)}
    fault = answers.fault(apps.shipped(app), first_action(app), answer)
    assert (fault and fault.means) == means
    assert (fault.wait if fault else 0) == pytest.approx(wait, rel=0.05)


def test_only_what_an_app_can_tell_from_a_repeat_is_sent_again():
    actions = {
        (app, name): one for app in apps.shipped_names() for name, one in apps.shipped(app).actions.items()
    }
    assert {key for key, action in actions.items() if action.repeatable} == {
        ("hubspot", "upsert_contact"),
        ("resend", "send_email"),
        ("shopify", "set_stock"),
        ("stripe", "create_payment_link"),
    }


@pytest.mark.parametrize(
    ("amount", "currency", "units"),
    [
        (Decimal("19.99"), "usd", 1999),
        (19.99, "usd", 1999),
        ("500", "JPY", 500),
        (5, "isk", 500),
        ("1.5", "kwd", 1500),
    ],
)
def test_an_amount_is_counted_in_its_currencys_smallest_unit(amount, currency, units):
    values = arguments.taken(first_action("stripe"), {"amount": amount, "currency": currency, "name": "Tea"})
    assert values["amount"] == units


@pytest.mark.parametrize(
    ("app", "written", "complaint"),
    [
        ("stripe", {"amount": "1.5", "currency": "jpy", "name": "Tea"}, "at most 0 decimals in JPY"),
        ("stripe", {"amount": "1,500", "currency": "usd", "name": "Tea"}, "must be a number"),
        ("stripe", {"amount": 1, "name": "Tea"}, '"currency" is missing'),
        ("stripe", {"price": "p", "quantity": "{{webhook.none}}"}, 'the argument "quantity" needs it'),
        ("stripe", {}, "needs one of: price, amount"),
        ("github", {"repo": "acme/..", "title": "x"}, 'none of them "." or ".."'),
        ("github", {"repo": "acme/app/pulls", "title": "x"}, "must match"),
        ("github", {"repo": "acme/app", "title": "{{webhook.none}}"}, '"title" is empty'),
        ("twilio", {"to": [f"+155500011{n:02}" for n in range(11)], "from": "A", "text": "x"}, "not 11"),
        ("twilio", {"to": "070 123 45 67", "from": "A", "text": "x"}, "+ and a country code"),
        ("twilio", {"to": "+15550001111", "from": "A", "text": "x" * 1601}, "at most 1600"),
        ("teams", {"channel": "General", "text": "x"}, "link to a channel"),
        ("outlook", {"to": "a@example.com, b@example.org", "subject": "s", "text": "x"}, "exactly one email"),
        ("outlook", {"to": ["{{webhook.none}}"], "subject": "s", "text": "x"}, '"to" needs it'),
        ("onedrive", {"file": "{{webhook.source}}", "path": "a"}, "must be an http"),
    ],
)
def test_a_value_that_would_do_the_wrong_thing_is_refused_by_name(app, written, complaint):
    with pytest.raises(RenderError) as refusal:
        arguments.filled(
            first_action(app), written, requests.scope_of(webhook={"source": {"field": "contract"}})
        )
    assert complaint in str(refusal.value)


def test_values_given_as_such_hold_no_markup_token_or_field():
    text = "<!channel> {{secrets.x}}"
    assert arguments.taken(first_action("slack"), {"channel": "C1", "text": text})["text"] == (
        "&lt;!channel&gt; {{secrets.x}}"
    )
    with pytest.raises(RenderError, match="must be an http"):
        arguments.taken(first_action("onedrive"), {"file": {"field": "contract"}, "path": "a"})


def test_a_mail_reaches_its_recipients_and_whoever_gets_the_replies():
    action, mail = first_action("resend"), {"from": "al@example.com", "subject": "Hi", "text": "Hello"}
    values = arguments.taken(action, {**mail, "to": ["Bo <bo@example.com>"], "reply_to": "cy@example.com"})
    assert action.mail_recipients(values) == ["bo@example.com"]
    assert action.mail_recipients(values, of_replies_too=True) == ["bo@example.com", "cy@example.com"]


def own_app(url="/notes/{{inputs.id}}", **http):
    action = {"arguments": {"id": {"required": True}}, "http": {"url": url, **http}}
    return parse(App, {"base_url": "https://app.example.com/v1", "actions": {"note": action}})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.sampled_from("./\\@:?#%{}&=a é\r\n"), min_size=1))
def test_no_argument_moves_a_request_from_its_place(value):
    app = own_app()
    connection, action = Connection(app="own", secret="key").settled(app, trusted=True), app.actions["note"]
    try:
        url = urlsplit(
            requests.request(connection, action, arguments.taken(action, {"id": value}), "key").url
        )
    except RenderError:
        assert not value.strip() or value in (".", "..")
    else:
        assert (url.netloc, url.query, url.fragment) == ("app.example.com", "", "")
        assert list(map(unquote, url.path.split("/"))) == ["", "v1", "notes", value]


@pytest.mark.parametrize(
    ("http", "complaint"),
    [
        ({"url": "{{inputs.id}}"}, "the host is the connection's"),
        ({"url": "https://other.example.com/"}, "the host is the connection's"),
        ({"headers": {"Host": "{{inputs.id}}"}}, "the host is the connection's"),
        ({"url": "/{{inputs.di}}"}, "{{inputs.di}} is not one of this action's arguments"),
        ({"json": {"key": "{{secrets.other}}"}}, "{{secrets.other}} is not one of"),
        ({"url": "/graphql", "json": {"query": "{ a(id: {{inputs.id}}) }"}}, "put it under variables"),
    ],
)
def test_a_teams_action_cannot_choose_its_host_or_read_beyond_its_arguments(http, complaint):
    with pytest.raises(Invalid) as refusal:
        own_app(**http)
    assert complaint in str(refusal.value)
