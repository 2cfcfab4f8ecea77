import asyncio
import contextlib
import gzip
import ssl
import traceback
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import trustme
from aiohttp import web

from firelane_platform.egress.http import (
    BODY,
    BadRequest,
    Forbidden,
    HttpClient,
    NotSent,
    OutcomeUnknown,
    TooLarge,
)
from firelane_testing.servers.ports import free_port

SECRETS = {"Authorization": "a", "Cookie": "b", "Proxy-Authorization": "c", "X-Key": "d"}


async def answer(request):
    match request.path:
        case "/redirect":
            location = request.query.get("to", request.raw_path)
            return web.Response(status=int(request.query["status"]), headers={"Location": location})
        case "/drop":
            request.transport.close()
        case "/hang":
            await asyncio.Event().wait()
        case "/gzip":
            return web.Response(body=gzip.compress(bytes(1_000_000)), headers={"Content-Encoding": "gzip"})
    headers = [("Set-Cookie", "a=1"), ("X-Twice", "1"), ("X-Twice", "2")]
    return web.Response(text="é", charset="latin-1", headers=headers)


@contextlib.asynccontextmanager
async def serve(tls=None):
    seen = []

    async def record(request):
        body = await request.read()
        seen.append(
            SimpleNamespace(
                line=(request.method, request.raw_path, body),
                headers=request.headers,
                peer=request.transport.get_extra_info("peername"),
            )
        )
        return await answer(request)

    runner, port = web.ServerRunner(web.Server(record, handler_cancellation=True)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
    yield SimpleNamespace(url=f"http{'s' if tls else ''}://127.0.0.1:{port}", port=port, seen=seen)
    await runner.cleanup()


@pytest.fixture
async def site():
    async with serve() as site:
        yield site


@pytest.fixture
async def other():
    async with serve() as site:
        yield site


async def call(*urls, method="POST", allow=("127.0.0.1",), tls=None, **options):
    options = {"headers": {}, "body": b"data", "timeout": 5, "max_bytes": 1000} | options
    client = HttpClient(allow, tls)
    try:
        return [await client.request(method, url, **options) for url in urls][-1]
    finally:
        await client.close()


async def test_a_request_and_its_response_arrive_intact(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    url = f"{site.url}/a%2Fb/%2E%2E/%3F é?q=%26+"
    response = await call(url, url, headers={"X-Name": "Zoë", "Content-Length": "1"})
    assert site.seen[1].line == ("POST", "/a%2Fb/%2E%2E/%3F%20%C3%A9?q=%26+", b"data")
    assert site.seen[1].headers["X-Name"] == "Zoë"
    assert "Cookie" not in site.seen[1].headers
    assert (response.status, response.body, response.charset) == (200, b"\xe9", "latin-1")
    assert response.headers["x-twice"] == "1, 2"


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:127.0.0.1]", "１２７.0.0.1"],
)
async def test_loopback_is_refused_in_any_spelling(site, host):
    with pytest.raises(Forbidden, match="FIRELANE_EGRESS_ALLOW"):
        await call(f"http://{host}:{site.port}/", allow=[])
    assert not site.seen


async def test_an_allowed_name_does_not_open_its_address_to_a_redirect(site):
    with pytest.raises(Forbidden):
        await call(f"http://localhost:{site.port}/redirect?status=307&to={site.url}/", allow=["localhost"])
    assert len(site.seen) == 1


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        ("POST", 301, []),
        ("POST", 302, []),
        ("POST", 303, [("GET", "/next", b"")]),
        ("POST", 307, [("POST", "/next", b"data")]),
        ("POST", 308, [("POST", "/next", b"data")]),
        ("PUT", 301, [("PUT", "/next", b"data")]),
    ],
)
async def test_a_redirect_never_loses_a_body_silently(site, method, status, then):
    response = await call(f"{site.url}/redirect?status={status}&to=/next", method=method)
    assert [request.line for request in site.seen[1:]] == then
    assert response.status == (200 if then else status)


async def test_secrets_follow_a_redirect_only_within_the_origin(site, other):
    for target in (site, other):
        url = f"{site.url}/redirect?status=307&to={target.url}/"
        await call(url, headers=SECRETS | {"X-Plain": "e"}, private_headers=["x-KEY"])
    assert all(name in site.seen[1].headers for name in SECRETS)
    assert [name for name in [*SECRETS, "X-Plain"] if name in other.seen[0].headers] == ["X-Plain"]


@pytest.mark.parametrize(
    ("path", "follows"),
    [("/v1", True), ("/v1/", True), ("/v1/a..b?up=/../", True), ("/", False), ("/v10", False)]
    + [(f"/v1/{up}admin", False) for up in ("../", "%2e%2E/", "..%2f", "%252e%252e/", "..;/", "..%5c")],
)
async def test_secrets_follow_a_redirect_only_below_the_path_that_they_are_bound_to(site, path, follows):
    url = f"{site.url}/redirect?status=307&to={quote(site.url + path)}"
    await call(url, headers=SECRETS, private_headers=["x-key"], below=f"{site.url}/v1")
    assert [name in site.seen[1].headers for name in SECRETS] == [follows] * len(SECRETS)


async def test_a_password_in_the_url_follows_a_redirect_only_within_the_origin(site, other):
    for target in (site, other):
        await call(f"http://u:p%40@127.0.0.1:{site.port}/redirect?status=307&to={target.url}/")
    assert site.seen[0].headers["Authorization"] == site.seen[1].headers["Authorization"] == "Basic dTpwQA=="
    assert "Authorization" not in other.seen[0].headers


async def test_a_secret_body_is_not_redirected_to_another_origin(site, other):
    with pytest.raises(Forbidden, match="secret"):
        await call(f"{site.url}/redirect?status=307&to={other.url}/", private_headers=[BODY])
    assert not other.seen


async def test_five_redirects_are_the_most(site):
    with pytest.raises(BadRequest, match="more than 5"):
        await call(f"{site.url}/redirect?status=307")
    assert len(site.seen) == 6


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
async def test_a_dropped_request_is_not_sent_again(site, method):
    with pytest.raises(OutcomeUnknown):
        await call(site.url, f"{site.url}/drop", method=method)
    assert len(site.seen) == 2


@pytest.mark.parametrize(
    ("url", "failure"),
    [
        ("http://u:hunter2@{closed}/hunter2?hunter2", NotSent),
        ("https://{site}/hunter2", NotSent),
        ("http://{site}/hang?hunter2", OutcomeUnknown),
        ("http://{site}/redirect?status=303&to=http://{closed}/hunter2", OutcomeUnknown),
        ("http://{site}/redirect?status=307&to=http://{closed}/hunter2", NotSent),
        ("http://{site}/redirect?status=307&to=ftp://{site}/hunter2", BadRequest),
        ("http://{site}/gzip?hunter2", TooLarge),
        ("ftp://{site}/hunter2", BadRequest),
        ("http://u:hunter2/@{site}", BadRequest),
        ("http://127.0.0.1:99999/hunter2", BadRequest),
        ("http://{site}/hunter2\ud800", BadRequest),
        ("http:///hunter2", BadRequest),
    ],
)
async def test_a_failure_is_named_for_the_reaction_and_quotes_no_secret(site, url, failure):
    url = url.format(site=f"127.0.0.1:{site.port}", closed=f"127.0.0.1:{free_port()}")
    with pytest.raises(failure) as caught:
        await call(url, timeout=1, max_bytes=100_000)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("headers", [{"X": "a\r\nY: b"}, {"X": "\x00"}, {"X": "\ud800"}, {"X Y": "a"}])
async def test_a_bad_header_sends_nothing(site, headers):
    with pytest.raises(BadRequest):
        await call(site.url, headers=headers)
    assert not site.seen


async def test_a_timeout_before_the_handshake_is_safe_to_retry():
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer), "127.0.0.1") as mute:
        with pytest.raises(NotSent, match="timed out"):
            await call(f"https://127.0.0.1:{mute.sockets[0].getsockname()[1]}", timeout=0.2)
        callers[0].close()


async def test_certificates_are_verified():
    authority = trustme.CA()
    server, client = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    async with serve(server) as site:
        with pytest.raises(NotSent, match="certificate"):
            await call(site.url)
        assert (await call(site.url, tls=client)).status == 200


@pytest.mark.parametrize(
    ("method", "raw", "body"),
    [
        ("POST", b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi", b"hi"),
        (
            "POST",
            b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n",
            b"hi",
        ),
        ("POST", b"HTTP/1.0 200 OK\r\n\r\nuntil the end", b"until the end"),
        ("HEAD", b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n", b""),
        ("POST", b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\ncut short", None),
        ("POST", b"not HTTP at all\r\n\r\n", None),
        ("POST", b"", None),
    ],
)
async def test_every_way_to_frame_an_answer_is_read_or_is_an_unknown_outcome(method, raw, body):
    async def reply(reader, writer):
        await reader.readuntil(b"data")
        writer.write(raw)
        writer.close()

    async with await asyncio.start_server(reply, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        if body is None:
            with pytest.raises(OutcomeUnknown):
                await call(url, method=method)
        else:
            assert (await call(url, method=method)).body == body


async def test_requests_share_a_connection_and_a_large_body_arrives_whole(site):
    body = bytes(range(256)) * 3000
    await call(site.url, site.url, body=body)
    assert [request.line[2] for request in site.seen] == [body, body]
    assert site.seen[0].peer == site.seen[1].peer
    assert site.seen[0].headers["Host"] == f"127.0.0.1:{site.port}"


async def test_an_answer_that_nobody_asked_for_is_not_taken_for_the_next():
    async def reply(reader, writer):
        request = await reader.readuntil(b"data")
        answer = b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n"
        writer.write(answer + b"1" + answer + b"x" if b"/first" in request else answer + b"2")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(reply, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert (await call(f"{url}/first", f"{url}/second")).body == b"2"
