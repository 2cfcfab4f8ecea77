"""Firelane behind nginx, configured as the deployment page says."""

import json
import re
import ssl
from pathlib import Path

import httpx
import pytest
import trustme

from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import PASSWORD, setup_link
from tests.harness.senders import native_headers
from tests.servers import free_port
from tests.servers.nginx import Nginx

PAGE = Path(__file__).parent.parent / "docs/deployment.md"


def documented(replacements):
    (block,) = re.findall(r"```nginx\n(.*?)```", PAGE.read_text(), re.S)
    for printed, ours in replacements.items():
        assert printed in block
        block = block.replace(printed, str(ours))
    return block


@pytest.mark.only("embedded", because="The proxy sees the same HTTP from either")
def test_the_documented_proxy_serves_the_console_and_webhooks(deploy, tmp_path):
    port, authority = free_port(), trustme.CA()
    base, trusted = f"https://127.0.0.1:{port}", ssl.create_default_context()
    authority.configure_trust(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    firelane = deploy(env={"FIRELANE_PUBLIC_URL": base, "FIRELANE_HTTP_PROXIES": "127.0.0.1"})
    places = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8700": f"127.0.0.1:{firelane.member('api').port}",
        "127.0.0.1:8701": f"127.0.0.1:{firelane.member('ingest-webhook').port}",
        "/etc/firelane/tls.pem": tmp_path / "tls.pem",
        "/etc/firelane/tls.key": tmp_path / "tls.pem",
    }

    def visitor(address):
        transport = httpx.HTTPTransport(verify=trusted, local_address=address)
        return httpx.Client(base_url=base, transport=transport, headers={"origin": base}, timeout=60)

    def sign_in(client, password=PASSWORD, **headers):
        form = {"email": "admin@example.com", "password": password}
        return client.post("/sign-in", data=form, headers=headers)

    with Nginx(documented(places), port) as nginx, visitor("127.0.0.2") as ann, visitor("127.0.0.3") as other:
        setup = setup_link(firelane).removeprefix(f"{base}/setup/")
        assert setup not in firelane.logs()
        assert ann.get(f"/setup/{setup}").status_code == 200
        ok(ann.post(f"/api/v1/links/{setup}", json={"password": PASSWORD}))
        ann.cookies.clear()
        assert sign_in(ann, origin="https://elsewhere.example").status_code == 403

        # The allowance goes by the visitor's address, whatever they claim it to be.
        guesses = [sign_in(other, "wrong", **{"x-forwarded-for": f"192.0.2.{n}"}) for n in range(11)]
        assert [guess.status_code == 429 for guess in guesses] == [False] * 10 + [True]
        signed_in = sign_in(ann)
        assert signed_in.status_code == 303 and signed_in.headers["location"].startswith("/")
        assert all("Secure" in cookie for cookie in signed_in.headers.get_list("set-cookie"))

        name = firelane.add([{"log": "{{request.headers.x_id}}"}], {"webhook": {"max_body": "25MB"}})
        url, body = firelane.webhook_urls[name], json.dumps({"é": "x" * (25 * 2**20 - 20)}).encode()
        headers = native_headers(firelane.webhook_secrets[name], body) | {"x_id": "kept-by-nginx"}
        assert "data-live" in (before := ann.get("/runs").text)
        run = ok(other.post(url, content=body, headers=headers))["executionId"]
        assert "kept-by-nginx" in json.dumps(firelane.wait_run(run, "succeeded")["steps"])
        assert run not in before and run in ann.get("/runs").text
        assert other.post(url, content=b"{}", headers=headers).status_code == 401

        csrf = {"x-csrf-token": ok(ann.get("/api/v1/me"))["csrf"]}
        event = {"name": "large", "data": {"text": "x" * 2**21}}
        ok(ann.post("/api/v1/events", json=event, headers=csrf))
        foreign = csrf | {"origin": "https://elsewhere.example"}
        assert ann.post("/api/v1/events", json={"name": "small"}, headers=foreign).status_code == 403

        for path in ("/healthz", "/readyz", "/%6detrics", "/metrics"):
            assert other.get(path).status_code == 404
        log = eventually(lambda: "/metrics" in (text := nginx.access_log.read_text()) and text)
        assert setup not in log and url.rpartition("/")[2] not in log
