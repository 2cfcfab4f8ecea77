"""The service alone, behind uvicorn and on the SQLite bus, where a test can shorten its limits."""

import asyncio
import contextlib
import gzip
import json
import socket

import httpx
import pytest
import uvicorn

from firelane_contracts import ids, payloads, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AutomationEntry, Endpoint, SecretEntry, key_of, read_entries
from firelane_contracts.events import read_fires
from firelane_ingest_webhook import reading, refusals
from firelane_ingest_webhook.service import WebhookIngest
from firelane_platform.blobs import Blobs
from firelane_platform.bus import Message
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.coordination.memory import MemoryCoordination
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.service import Parts
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault
from tests.webhook_senders import SECRET, native

TOKEN = "Zm9yLXRoZS10ZXN0cy1vbmx5"
PATH = f"/hooks/{TOKEN}"


class Ingest:
    def __init__(self, folder):
        self.database = SqliteDatabase(folder / "bus.db")
        self.bus, self.catalog, self.vault = SqliteBus(self.database, Settings()), Catalog(), Vault("k" * 32)
        self.follower = self.bus.follow(topics.DEFINITIONS, self._apply)
        self.folder = folder
        blobs = Blobs(str(folder / "blobs"))
        parts = Parts(Settings(), self.bus, self.follower, MemoryCoordination(), blobs, self.vault)
        self.app = WebhookIngest(parts, self.catalog).routes["/hooks/"]
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.http = httpx.AsyncClient(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        self.revision = 0

    def _apply(self, records):
        for record in records:
            self.catalog.apply(read_entries(record.value))

    async def publish(self, entry):
        entry.revision = self.revision = self.revision + 1
        await self.bus.publish([Message(topics.DEFINITIONS, entry.encode(), entry.key)])
        await self.follower.catch_up()

    async def define(self, order=None, status="active", **webhook):
        entry = AutomationEntry(
            key="automation/a",
            id="a" * 32,
            name="a",
            project="default",
            definition_version=1,
            status=status,
            trigger={"webhook": webhook},
            target_id="b" * 32,
            order=order,
            endpoint=Endpoint(lookup=ids.lookup(TOKEN), token="", secret=self.vault.seal(SECRET)),
        )
        await self.publish(entry)

    async def post(self, body=b"{}", headers=(), query=""):
        return await self.http.post(PATH + query, content=body, headers={**native(body), **dict(headers)})

    async def records(self):
        return [record async for batch in self.bus.read(topics.FIRES) for record in batch]

    async def fires(self):
        return [read_fires(record.value) for record in await self.records()]

    @contextlib.asynccontextmanager
    async def upload(self, *headers):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write("\r\n".join([f"POST {PATH} HTTP/1.1", "host: x", *headers, "", ""]).encode())
        try:
            yield reader, writer
        finally:
            writer.close()


@pytest.fixture
async def starting(tmp_path):
    ingest = Ingest(tmp_path)
    await ingest.bus.create_topics(topics.COMPACTED_BY_NAME)
    config = uvicorn.Config(ingest.app, http="httptools", lifespan="off", interface="asgi3", log_config=None)
    config.load()
    state = uvicorn.server.ServerState()
    server = await asyncio.get_running_loop().create_server(
        lambda: config.http_protocol_class(config=config, server_state=state, app_state={}),
        sock=ingest.listener,
    )
    yield ingest
    await ingest.http.aclose()
    server.close()
    await asyncio.gather(*state.tasks)
    await ingest.bus.close()
    await ingest.database.close()


@pytest.fixture
async def ingest(starting):
    following = asyncio.create_task(starting.follower.run())
    await starting.follower.caught_up.wait()
    await starting.define()
    yield starting
    following.cancel()


async def test_until_the_definitions_are_read_no_url_is_called_unknown(starting):
    answer = await starting.post()
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")


async def test_only_post_delivers(ingest):
    answer = await ingest.http.get(PATH)
    assert (answer.status_code, answer.headers["allow"]) == (405, "POST")
    assert await ingest.fires() == []


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"ssl_check=1&token=Ab1", 200), (b"token=Ab1&ssl_check=1", 200), (b"ssl_check=1&command=%2Fgo", 401)],
)
async def test_slacks_certificate_check_needs_no_signature_and_starts_nothing(ingest, body, status):
    await ingest.define(signature="slack", secret="app")
    value = ingest.vault.seal(SECRET)
    await ingest.publish(SecretEntry(key=key_of("secret", "app"), name="app", project="default", value=value))
    assert (await ingest.http.post(PATH, content=body)).status_code == status
    assert [fire.refusal.reason for fire in await ingest.fires()] == ["bad_signature"] * (status == 401)


async def test_concurrent_copies_of_a_delivery_are_stored_once(ingest):
    answers = await asyncio.gather(*(ingest.post(headers={"idempotency-key": "k"}) for _ in range(20)))
    assert sorted(answer.json()["deduplicated"] for answer in answers) == [False] + [True] * 19
    assert {answer.json()["executionId"] for answer in answers} == {fire.id for fire in await ingest.fires()}
    assert len(await ingest.fires()) == 1


async def test_a_delivery_that_could_not_be_stored_leaves_no_hint_and_uses_no_quota(ingest):
    await ingest.define(rate_limit={"limit": 1, "period": "1h"})
    body, key = json.dumps("x" * 300_000).encode(), {"idempotency-key": "k"}
    (ingest.folder / "blobs").write_text("a file where the folder should be")
    answers = await asyncio.gather(*(ingest.post(body, key) for _ in range(3)))
    assert [answer.status_code for answer in answers] == [503] * 3
    (ingest.folder / "blobs").unlink()
    assert (await ingest.post(body, key)).json()["deduplicated"] is False


async def test_a_secret_that_is_not_set_is_our_fault_and_is_named(ingest):
    await ingest.define(secret="shop")
    assert (await ingest.post()).status_code == 503
    [fire] = await ingest.fires()
    assert (fire.refusal.reason, "shop" in fire.refusal.detail) == ("missing_secret", True)
    value = ingest.vault.seal(SECRET + "\r\n")
    await ingest.publish(
        SecretEntry(key=key_of("secret", "shop"), name="shop", project="default", value=value)
    )
    assert (await ingest.post()).status_code == 200


async def test_a_strangers_flood_leaves_one_entry_a_minute_without_its_body(ingest):
    await asyncio.gather(*(ingest.post(headers={"x-webhook-signature": "00"}) for _ in range(30)))
    fires = await ingest.fires()
    assert len(fires) == len({fire.at // 60 for fire in fires}) > 0
    assert {(fire.refusal.reason, fire.body, fire.headers) for fire in fires} == {
        ("bad_signature", None, None)
    }


async def test_a_signed_flood_keeps_only_so_many_payloads(ingest, monkeypatch):
    monkeypatch.setattr(refusals, "KEPT_AN_HOUR", 3)
    await ingest.define(rate_limit={"limit": 1, "period": "1h"})
    statuses = [(await ingest.post(b"[%d]" % n)).status_code for n in range(10)]
    assert statuses == [200] + [429] * 9
    refused = [fire for fire in await ingest.fires() if fire.refusal]
    assert [fire.body.text for fire in refused if fire.body] == ["[1]", "[2]", "[3]"]
    assert len(refused) in (4, 5)


async def test_credentials_are_not_stored(ingest):
    names = ["authorization", "proxy-authorization", "cookie", "x-api-key", "x-auth-token", "x-gitlab-token"]
    names += ["cf-access-jwt-assertion", "x-functions-key", "x-amzn-oidc-data", "x-client-secret", "apikey"]
    harmless = {"x-github-event": "push", "x-author": "ann", "idempotency-key": "k"}
    sent = {**dict.fromkeys(names, "hunter2"), **harmless, "x-original-uri": f"{PATH}?key=hunter2"}
    await ingest.post(
        headers=sent, query="?access_token=hunter2&apiKey=hunter2&sig=hunter2&key=hunter2&page=2"
    )
    [record], [fire] = await ingest.records(), await ingest.fires()
    assert b"hunter2" not in record.value
    assert TOKEN.encode() not in record.value
    assert "x-webhook-signature" not in fire.headers
    assert (fire.query, harmless.items() <= fire.headers.items()) == ({"page": "2"}, True)


async def test_headers_that_are_not_utf8_or_come_twice_are_kept_as_text(ingest):
    headers = [*native(b"{}").items(), (b"x-name", b"\xff\xed\xa0"), ("x-tag", "a"), ("x-tag", "b")]
    await ingest.http.post(f"{PATH}?q=%ff%00", content=b"{}", headers=headers)
    [fire] = await ingest.fires()
    assert (set(fire.headers["x-name"]), fire.headers["x-tag"]) == ({"\ufffd"}, "a, b")
    assert fire.query == {"q": "\ufffd\0"}


async def test_oversized_headers_are_refused(ingest):
    assert (await ingest.post(headers={"x-long": "x" * 70_000})).status_code == 431


@pytest.mark.parametrize(("trace", "valid"), [("1" * 32, True), ("0" * 32, False), ("xyz", False)])
async def test_only_a_valid_traceparent_is_carried(ingest, trace, valid):
    header = f"00-{trace}-00f067aa0ba902b7-01"
    await ingest.post(headers={"traceparent": header})
    assert [fire.traceparent for fire in await ingest.fires()] == [header if valid else None]


async def test_fires_whose_order_matters_are_keyed(ingest):
    await ingest.define(order=("w", "{{webhook.customer}}"))
    await ingest.post(b'{"customer": 7}')
    assert [record.key for record in await ingest.records()] == ["w:7"]


@pytest.mark.parametrize(
    ("content_type", "body", "payload"),
    [
        ("application/json", b'\xef\xbb\xbf{"a": "\xc3\xa5"}\r\n', {"a": "å"}),
        ("Application/JSON; Charset=ISO-8859-1", b'{"a": "\xe5"}', {"a": "å"}),
        ('application/json; charset="UTF8"', b'["\xc3\xa5"]', ["å"]),
        ("application/json; charset=utf-8", '{"a": "å"}'.encode("utf-16"), {"a": "å"}),
        ("application/vnd.api+json", b"7", 7),
        ("application/json", b"", {}),
        ("application/x-www-form-urlencoded", b' {"a": "b+c=d&e"}', {"a": "b+c=d&e"}),
        (
            "application/x-www-form-urlencoded",
            b"a=%C3%A5+1&b=&c=1&c=2\n",
            {"a": "å 1", "b": "", "c": ["1", "2"]},
        ),
        ("application/x-www-form-urlencoded; charset=windows-1252", b"a=%80", {"a": "€"}),
        ("application/x-www-form-urlencoded", b"payload=%7B%22a%22%3A1%7D", {"a": 1}),
        ("application/x-www-form-urlencoded", b"payload=heavy", {"payload": "heavy"}),
        ("application/x-www-form-urlencoded", b'<a b="1"/>', '<a b="1"/>'),
        ("application/x-www-form-urlencoded", b"1+1 is 2", "1+1 is 2"),
        ("", b"[1, 2]", [1, 2]),
        ("", b"hello", "hello"),
        ("text/plain;charset=UTF-8", b'{"a": 1}', {"a": 1}),
        ("text/plain", b"[ERROR] disk full", "[ERROR] disk full"),
        ("application/xml", b"<a>1</a>", "<a>1</a>"),
    ],
)
async def test_a_body_is_read_as_its_sender_meant_and_kept_as_sent(ingest, content_type, body, payload):
    assert (await ingest.post(body, {"content-type": content_type})).status_code == 200
    [fire] = await ingest.fires()
    assert (fire.body.inline_bytes(), payloads.parse(body, fire.body)) == (body, payload)


@pytest.mark.parametrize(
    ("headers", "body", "status", "cause"),
    [
        ({"content-type": "application/json"}, b'"\xe5"', 400, "not valid UTF-8 at byte 1"),
        ({"content-type": "application/json; charset=punycode"}, b"{}", 400, "punycode"),
        ({"content-type": "application/x-www-form-urlencoded"}, b'{"a":', 400, "not valid JSON"),
        ({"content-type": "application/x-www-form-urlencoded"}, b"a=&" * 20_000, 400, "10,000 fields"),
        ({"content-encoding": "gzip"}, gzip.compress(b"{}")[:-3], 400, "gzip"),
        ({"content-encoding": "gzip"}, gzip.compress(b" " * 5_000_000), 413, "inflated"),
        ({"content-encoding": "gzip"}, gzip.compress(b"") * 50_000, 400, "members"),
        ({"content-encoding": "br"}, b"{}", 415, "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_body_that_cannot_be_read_is_refused_with_the_cause(ingest, headers, body, status, cause):
    answer = await ingest.post(body, headers)
    [fire] = await ingest.fires()
    assert (answer.status_code, answer.json()["error"]) == (status, fire.refusal.detail)
    assert cause in fire.refusal.detail


@pytest.mark.parametrize("signed", ["before", "after"])
async def test_gzip_may_be_signed_before_or_after_compression(ingest, signed):
    packed = gzip.compress(b'{"a"') + gzip.compress(b": 1}")
    signature = native(packed if signed == "after" else b'{"a": 1}')
    await ingest.post(packed, {**signature, "content-encoding": "gzip"})
    assert [(fire.body.text, fire.refusal) for fire in await ingest.fires()] == [('{"a": 1}', None)]


async def test_a_declared_length_over_the_limit_is_refused_before_the_body_is_sent(ingest):
    async with ingest.upload("content-length: 2000000", "expect: 100-continue") as (reader, _):
        assert b" 413 " in await reader.readline()


async def test_a_trickling_body_is_cut_off(ingest, monkeypatch):
    monkeypatch.setattr(reading, "PATIENCE_SECONDS", 0.2)
    async with ingest.upload("content-length: 1000") as (reader, writer):
        answer = asyncio.create_task(reader.readline())
        while not (await asyncio.wait([answer], timeout=0.05))[0]:
            writer.write(b" ")
        assert b" 408 " in answer.result()
        assert b"connection: close" in await reader.read()


async def test_a_body_that_breaks_off_starts_nothing(ingest):
    await ingest.define(signature="none")
    async with ingest.upload("content-length: 1000") as (_, writer):
        writer.write(b"a=1")
    [record] = await anext(ingest.bus.read(topics.FIRES, follow=True))
    assert "closed" in read_fires(record.value).refusal.detail


async def test_a_webhook_switched_off_during_an_upload_does_not_take_it(ingest):
    await ingest.define(signature="none")
    async with ingest.upload("content-length: 2", "expect: 100-continue") as (reader, writer):
        assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
        await ingest.define(signature="none", status="archived")
        writer.write(b"{}")
        assert b" 404 " in await reader.readline()


async def test_more_large_bodies_than_there_is_room_for_take_turns(ingest, monkeypatch):
    monkeypatch.setattr(reading, "ROOM_BYTES", 300_000)
    answers = await asyncio.gather(*(ingest.post(json.dumps([n, "x" * 900_000]).encode()) for n in range(8)))
    assert [answer.status_code for answer in answers] == [200] * 8


async def test_room_is_refused_while_others_hold_it_but_not_to_a_small_body(monkeypatch):
    monkeypatch.setattr(reading, "PATIENCE_SECONDS", 0.05)
    room = reading.Room()
    await room.take("first", reading.ROOM_BYTES + 1)
    await room.take("small", 1000)
    with pytest.raises(Exception, match="Too many large bodies"):
        await room.take("second", 100_000)
    room.leave("first")
    await room.take("second", 100_000)
