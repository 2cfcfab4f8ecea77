"""What every process answers, whatever its service."""

import contextlib
import socket

import pytest


def test_every_process_reports_its_health_and_metrics(firelane):
    for member in firelane.members.values():
        for path, expected in (
            ("/healthz", "ok"),
            ("/readyz", "ok"),
            ("/metrics", "process_cpu_seconds_total"),
        ):
            answer = firelane.http.get(member.url + path)
            assert (answer.status_code, expected in answer.text) == (200, True)


def test_endless_headers_end_the_connection_and_not_the_process(firelane):
    member, sent = firelane.member("ingest-webhook"), 0
    with socket.create_connection(("127.0.0.1", member.port), timeout=10) as connection:
        connection.sendall(b"POST /hooks/x HTTP/1.1\r\nx-long: ")
        with contextlib.suppress(ConnectionError):
            while sent < 64 * 2**20:
                sent += connection.send(b"x" * 65536)
    assert sent < 64 * 2**20
    assert firelane.http.get(f"{member.url}/readyz").status_code == 200


def test_the_links_in_alerts_lead_through_signing_in(firelane):
    answer = firelane.http.get(f"{firelane.url}/runs/abc")
    assert (answer.status_code, answer.headers["location"]) == (303, "/sign-in?next=%2Fruns%2Fabc")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_that_offers_an_upgrade_keeps_its_body(firelane, chunked):
    name = firelane.add([{"log": "{{webhook.n}}"}], {"webhook": {"signature": "none"}})
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    body = iter([b'{"n"', b": 7}"]) if chunked else b'{"n": 7}'
    answer = firelane.http.post(firelane.webhook_urls[name], content=body, headers=offer)
    assert firelane.wait_run(answer.json()["executionId"])["steps"][0]["log"] == ["7"]


@pytest.mark.parametrize(("charset", "status"), [("binary", 200), ("iso-2022-jp-2", 400)])
def test_an_odd_charset_is_carried_or_refused_by_name(firelane, charset, status):
    headers = {"content-type": f"application/octet-stream; charset={charset}"}
    assert firelane.post(firelane.add([{"log": "x"}]), b"\x1b.J\x1bNA", headers=headers).status_code == status
