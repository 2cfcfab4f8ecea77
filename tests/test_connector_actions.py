"""The request that each action makes. Where its maker's SDK is installed, that must make the same one."""

import base64
import email
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from tests.connector_rig import ACCOUNT, KEY, connect, encoded, result

pytestmark = pytest.mark.only("embedded", because="a request does not depend on the bus or the database")

ODD = 'a/b?c=d&e "f" <!channel> {{secrets.x}} é\r\n--x'
PAYLOAD = {"odd": ODD, "people": ["Bo, Ek <bo@example.com>", "cy@example.com"], "price": 49.5, "n": "7"}
BEARER = {"authorization": f"Bearer {KEY}"}
MAIL = {
    "to": "{{webhook.people}}",
    "reply_to": "help@example.com",
    "subject": "Hi",
    "text": "{{webhook.odd}}",
    "html": "<p>{{webhook.odd}}</p>",
}
SENT = {**MAIL, "from": "Acme <no@example.com>"}
HTML = "<p>a/b?c=d&amp;e &quot;f&quot; &lt;!channel&gt; {{secrets.x}} é\r\n--x</p>"
LINK = "https://teams.microsoft.com/l/channel/19%3Aab%40thread.tacv2/Sales%20EU?groupId=fbe2-47&tenantId=24"

JSON_ACTIONS = {
    "github.create_issue": (
        {"repo": "acme/app", "title": "{{webhook.odd}}", "body": "{{webhook.none}}", "labels": "bug"},
        "/repos/acme/app/issues",
        {**BEARER, "accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"},
        {"title": ODD, "labels": ["bug"]},
        {"html_url": "R"},
    ),
    "hubspot.create_contact": (
        {"email": "{{webhook.people.0}}", "first_name": "{{webhook.odd}}", "phone": "{{webhook.none}}"},
        "/crm/v3/objects/contacts",
        BEARER,
        {"properties": {"email": "bo@example.com", "firstname": ODD}},
        {"id": "R"},
    ),
    "hubspot.upsert_contact": (
        {"email": "bo@example.com", "properties": {"seats": 3, "phone": "{{webhook.none}}"}},
        "/crm/v3/objects/contacts/batch/upsert",
        BEARER,
        {"inputs": [{"idProperty": "email", "id": "bo@example.com", "properties": {"seats": "3"}}]},
        {"results": [{"id": "R"}]},
    ),
    "teams.send_message": (
        {"channel": LINK, "text": "{{webhook.odd}}"},
        "/teams/fbe2-47/channels/19%3Aab%40thread.tacv2/messages",
        BEARER,
        {"body": {"contentType": "text", "content": ODD}},
        {"webUrl": "R"},
    ),
    "postmark.send_email": (
        SENT,
        "/email",
        {"x-postmark-server-token": KEY, "accept": "application/json"},
        {
            "From": '"Acme" <no@example.com>',
            "To": '"Bo, Ek" <bo@example.com>, cy@example.com',
            "ReplyTo": "help@example.com",
            "Subject": "Hi",
            "TextBody": ODD,
            "HtmlBody": HTML,
        },
        {"ErrorCode": 0, "MessageID": "R"},
    ),
    "resend.send_email": (
        SENT,
        "/emails",
        {**BEARER, "idempotency-key": "{run}-0-0-0"},
        {
            "from": '"Acme" <no@example.com>',
            "to": ['"Bo, Ek" <bo@example.com>', "cy@example.com"],
            "reply_to": "help@example.com",
            "subject": "Hi",
            "text": ODD,
            "html": HTML,
        },
        {"id": "R"},
    ),
    "sendgrid.send_email": (
        SENT,
        "/v3/mail/send",
        BEARER,
        {
            "from": {"email": "no@example.com", "name": "Acme"},
            "personalizations": [
                {"to": [{"email": "bo@example.com", "name": "Bo, Ek"}, {"email": "cy@example.com"}]}
            ],
            "reply_to": {"email": "help@example.com"},
            "subject": "Hi",
            "content": [{"type": "text/plain", "value": ODD}, {"type": "text/html", "value": HTML}],
        },
        None,
    ),
    "outlook.send_email": (
        {key: value for key, value in MAIL.items() if key != "html"},
        "/me/sendMail",
        BEARER,
        {
            "message": {
                "toRecipients": [
                    {"emailAddress": {"address": "bo@example.com", "name": "Bo, Ek"}},
                    {"emailAddress": {"address": "cy@example.com"}},
                ],
                "replyTo": [{"emailAddress": {"address": "help@example.com"}}],
                "subject": "Hi",
                "body": {"contentType": "text", "content": ODD},
            }
        },
        None,
    ),
    "google_drive.create_folder": (
        {"name": "{{webhook.odd}}", "parent": "1Ab-_c"},
        "/drive/v3/files?supportsAllDrives=true&fields=id%2Cname%2CwebViewLink",
        BEARER,
        {"name": ODD, "mimeType": "application/vnd.google-apps.folder", "parents": ["1Ab-_c"]},
        {"id": "R"},
    ),
}


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.mark.parametrize("name", JSON_ACTIONS)
def test_an_action_sends_the_json_that_its_app_describes(firelane, sink, name):
    (app, action), (arguments, path, headers, body, answer) = name.split("."), JSON_ACTIONS[name]
    connected = connect(firelane, sink, app, answer)
    if answer is None:
        connected.target.status, connected.target.body = 202, b""
        connected.target.headers = {"X-Message-Id": "R"}
    run = connected.run(action, arguments, PAYLOAD)

    assert result(run) == ("accepted" if app == "outlook" else "R")
    (request,) = connected.target.requests
    assert (request.method, request.path, request.json) == ("POST", path, body)
    expected = {key: value.format(run=run["id"]) for key, value in headers.items()}
    assert request.headers.items() >= {**expected, "content-type": "application/json"}.items()


def test_a_payment_link_is_asked_for_as_stripes_sdk_would(firelane, sink):
    import stripe

    connected = connect(firelane, sink, "stripe", {"url": "https://buy.example.com/1"})
    arguments = {"amount": "{{webhook.price}}", "currency": "eur", "name": "{{webhook.odd}}", "reference": 17}
    run = connected.run("create_payment_link", arguments, PAYLOAD)
    assert result(run) == "https://buy.example.com/1"

    stripe.enable_telemetry = False
    client = stripe.StripeClient(KEY, base_addresses={"api": connected.target.url})
    price = {"currency": "eur", "unit_amount": 4950, "product_data": {"name": ODD}}
    link = {"line_items": [{"price_data": price, "quantity": 1}], "metadata": {"reference": "17"}}
    client.v1.payment_links.create(link, {"idempotency_key": f"{run['id']}-0-0-0"})
    ours, theirs = connected.target.requests
    assert (ours.method, ours.path, form(ours)) == (theirs.method, theirs.path, form(theirs))
    for header in ("authorization", "content-type", "idempotency-key"):
        assert ours.headers[header] == theirs.headers[header]


def test_a_text_is_sent_to_each_number_as_twilios_sdk_would(firelane, sink):
    from twilio.rest import Client

    connected = connect(firelane, sink, "twilio", {"sid": "SM1"}, account=ACCOUNT)
    arguments = {
        "to": "+46 (0)70-123 45 67, +15550001111, +1 555 000 1111",
        "from": "Acme",
        "text": MAIL["text"],
    }
    assert result(connected.run("send_text", arguments, PAYLOAD)) == '["SM1","SM1"]'

    client = Client(ACCOUNT, KEY)
    client.api.base_url = connected.target.url
    client.messages.create(to="+46701234567", from_="Acme", body=ODD)
    ours, second, theirs = connected.target.requests
    assert (ours.method, ours.path, form(ours)) == (theirs.method, theirs.path, form(theirs))
    assert ours.headers["authorization"] == theirs.headers["authorization"]
    assert base64.b64decode(ours.headers["authorization"][6:]).decode() == f"{ACCOUNT}:{KEY}"
    assert form(second)["To"] == "+15550001111"


def test_a_message_keeps_its_authors_markup_and_is_posted_as_slacks_sdk_would(firelane, sink):
    from slack_sdk import WebClient

    connected = connect(firelane, sink, "slack", {"ok": True, "ts": "17.10"})
    arguments = {"channel": "C1", "text": "<!here> {{webhook.odd}}", "thread": "16.20"}
    assert result(connected.run("send_message", arguments, PAYLOAD)) == "17.10"

    text = '<!here> a/b?c=d&amp;e "f" &lt;!channel&gt; {{secrets.x}} é\r\n--x'
    WebClient(KEY, base_url=f"{connected.target.url}/").chat_postMessage(
        channel="C1", text=text, thread_ts="16.20", unfurl_links=False, unfurl_media=False
    )
    ours, theirs = connected.target.requests
    assert (ours.method, ours.path, ours.json) == (theirs.method, theirs.path, theirs.json)
    assert ours.headers["authorization"] == theirs.headers["authorization"]


def test_stock_is_set_under_one_key_however_often_shopify_throttles(firelane, sink):
    connected = connect(firelane, sink, "shopify")
    answers = [
        {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]},
        {"data": {"inventorySetQuantities": {"inventoryAdjustmentGroup": None, "userErrors": []}}},
    ]
    connected.target.body = lambda _: encoded(answers.pop(0))
    arguments = {"inventory_item": 12, "location": "gid://shopify/Location/3", "quantity": "{{webhook.n}}"}
    run = connected.run("set_stock", arguments, PAYLOAD, retry={"backoff": "10ms", "max_backoff": "10ms"})

    assert result(run) == "7"
    first, second = connected.target.requests
    assert first.body == second.body
    assert (first.path, first.headers["x-shopify-access-token"]) == ("/admin/api/2026-07/graphql.json", KEY)
    assert "inventorySetQuantities(input: $input) @idempotent(key: $key)" in first.json["query"]
    level = {
        "inventoryItemId": "gid://shopify/InventoryItem/12",
        "locationId": "gid://shopify/Location/3",
        "quantity": 7,
        "changeFromQuantity": None,
    }
    assert first.json["variables"] == {
        "key": f"{run['id']}-0-0-0",
        "input": {"name": "available", "reason": "correction", "quantities": [level]},
    }


def test_a_small_file_goes_to_drive_in_one_request_and_a_large_one_in_a_session(firelane, sink):
    connected, data = connect(firelane, sink, "google_drive", {"webViewLink": "R"}), bytes(range(256))
    source = sink.target(body=data, headers={"content-type": "application/pdf"})
    assert result(connected.run("upload_file", {"file": f"{source.url}/r%C3%A9.pdf?v=1"})) == "R"

    (request,) = connected.target.requests
    assert request.path.startswith("/upload/drive/v3/files?") and request.path.endswith(
        "&uploadType=multipart"
    )
    whole = email.message_from_bytes(
        f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.body
    )
    assert whole.get_content_type() == "multipart/related"
    assert [(part.get_content_type(), part.get_payload(decode=True)) for part in whole.get_payload()] == [
        ("application/json", '{"name":"ré.pdf"}'.encode()),
        ("application/pdf", data),
    ]
    assert "authorization" not in source.requests[0].headers

    source.body = b"x" * 5_000_001
    connected.target.headers = {"location": f"{connected.target.url}/session?upload_id=1"}
    arguments = {"file": {"url": source.url}, "name": "Big", "parent": "p1"}
    assert result(connected.run("upload_file", arguments)) == "R"
    begun, sent = connected.target.requests[1:]
    assert begun.path.endswith("&uploadType=resumable") and begun.json == {"name": "Big", "parents": ["p1"]}
    assert (sent.method, sent.path, sent.body == source.body) == ("PUT", "/session?upload_id=1", True)

    connected.target.headers = {"location": source.url.replace("127.0.0.1", "localhost")}
    assert "no place below the connection's base_url" in connected.run("upload_file", arguments)["error"]
    assert {request.method for request in source.requests} == {"GET"}


def test_a_file_goes_to_its_path_in_onedrive_and_a_value_cannot_leave_its_folder(firelane, sink):
    connected, source = connect(firelane, sink, "onedrive", {"webUrl": "R"}), sink.target(body=b"%PDF")
    arguments = {"file": "{{webhook.url}}", "path": "/Invoices 2027/{{webhook.name}}.pdf"}
    assert result(connected.run("upload_file", arguments, {"url": source.url, "name": "é #1%"})) == "R"

    (request,) = connected.target.requests
    url = urlsplit(request.path)
    assert (request.method, request.body) == ("PUT", b"%PDF")
    assert url.path == f"/me/drive/root:/Invoices%202027/{quote('é #1%')}.pdf:/content"
    assert url.query == "@microsoft.graph.conflictBehavior=rename"

    assert (
        "holds a /" in connected.run("upload_file", arguments, {"url": source.url, "name": "../x"})["error"]
    )
    source.status = 404
    assert (
        "its URL answered 404"
        in connected.run("upload_file", arguments, {"url": source.url, "name": "x"})["error"]
    )
    assert len(connected.target.requests) == 1
