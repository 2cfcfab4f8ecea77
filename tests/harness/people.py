"""People of any role, as clients of a deployment."""

import secrets
import time
import uuid
from functools import cached_property

import httpx

from firelane_contracts import ids
from tests.harness.client import Client, ok

PASSWORD = "correct horse battery"


class Session(Client):
    """Its `api` and `pages` send the cookie and the CSRF token, as the console's scripts do."""

    def __init__(self, url, cookie):
        super().__init__(url, None)
        self.cookie = cookie
        del self.api.headers["authorization"]
        self.api.headers["cookie"] = f"firelane_session={cookie}"
        self.csrf = self.api.headers["x-csrf-token"] = ok(self.api.get("/me"))["csrf"]

    @cached_property
    def pages(self):
        return httpx.Client(base_url=self.url, headers=self.api.headers, timeout=60, trust_env=False)


class Person(Client):
    """Holds their API token. `session` is them in a browser, and `project` is a member's own."""

    def __init__(self, firelane, role="member", email=None):
        self.email = self.name = email or f"{role}-{uuid.uuid4().hex[:10]}@example.com"
        self.role = role
        self._admin = admin_session(firelane)
        invited = ok(self._admin.api.post("/people", json={"email": self.email, "role": role, "mail": False}))
        accepted = self._admin.http.post(link_call(invited["link"]), json={"password": PASSWORD})
        ok(accepted)
        self.session = Session(firelane.url, accepted.cookies["firelane_session"])
        self._admin.http.cookies.clear()
        super().__init__(firelane.url, ok(self.session.api.post("/tokens", json={"name": "tests"}))["token"])
        self.project = ok(self.api.get("/me"))["project"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """An admin who stayed would get the alerts of later tests."""
        ok(self._admin.api.patch(f"/people/{self.name}", json={"disabled": True}))


def admin_session(firelane):
    """The first admin in a browser. Written to the database, since a setup link works only once."""
    if not hasattr(firelane, "admin_session"):
        cookie = secrets.token_urlsafe()
        firelane.sql(
            "insert into sessions select :lookup, id, :ends from users where name = 'admin'",
            lookup=ids.lookup(cookie),
            ends=time.time() + 86_400,
        )
        firelane.admin_session = Session(firelane.url, cookie)
    return firelane.admin_session


def setup_link(firelane):
    """As the first start says to get it, when its output is not a terminal."""
    done = firelane.cli("people", "link", "--data", firelane.data)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def link_call(link):
    """Where the API takes a link to one of the console's pages."""
    base, _, token = link.rsplit("/", 2)
    return f"{base}/api/v1/links/{token}"
