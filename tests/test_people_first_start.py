"""The first admin's link, and signing in by OIDC. Neither depends on the bus, so both run embedded."""

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from tests.api_calls import get, problem
from tests.cli_calls import out
from tests.harness import Deployment
from tests.harness.client import ok
from tests.harness.identity_provider import CLIENT, SECRET, IdentityProvider
from tests.harness.people import PASSWORD, Session, setup_link

PUBLIC = "https://firelane.example"


@pytest.fixture(scope="module")
def provider():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="module")
def site(provider, tmp_path_factory):
    env = {
        "ADMIN_EMAIL": "",
        "PUBLIC_URL": PUBLIC,
        "HTTP_PROXIES": "127.0.0.1",
        "OIDC_ISSUER": provider.url,
        "OIDC_CLIENT_ID": CLIENT,
        "OIDC_CLIENT_SECRET": SECRET,
        "OIDC_JOIN_DOMAINS": "Staff.example",
    }
    folder = tmp_path_factory.mktemp("site")
    with Deployment(folder, env={f"FIRELANE_{name}": value for name, value in env.items()}) as deployment:
        yield deployment


def call(site, link):
    return f"{site.url}/api/v1/links/{link.strip().rpartition('/')[2]}"


def through(site, provider, next="/runs", tamper=lambda url: url, **claims):
    """Where the browser ends up, and its session if it got one."""
    started = site.http.get(f"{site.url}/api/v1/oidc/start", params={"next": next})
    back = tamper(provider.authorize(started.headers["location"], **claims)).replace(PUBLIC, site.url)
    ended = site.http.get(back, headers={"cookie": f"firelane_oidc={started.cookies['firelane_oidc']}"})
    cookie = ended.cookies.get("firelane_session")
    return ended.headers["location"], cookie and Session(site.url, cookie)


def test_the_first_start_leads_to_a_link_that_makes_the_admin_once_and_logs_none(site):
    assert f"firelane people link --data {site.data}" in site.logs() and "/setup/" not in site.logs()
    link = setup_link(site)
    assert link.startswith(f"{PUBLIC}/setup/")
    assert ok(site.http.get(call(site, link))) == {"purpose": "setup", "email": None, "role": "admin"}
    problem(site.api.post("/people/admin/reset"), 403)
    problem(site.http.post(call(site, link), json={"password": PASSWORD}), 422)
    done = site.http.post(call(site, link), json={"password": PASSWORD, "email": "Boss@example.com"})
    assert all("Secure" in cookie for cookie in done.headers.get_list("set-cookie"))
    me = get(Session(site.url, done.cookies["firelane_session"]), "/me")
    assert (me["name"], me["email"], me["in_person"]) == ("admin", "boss@example.com", True)
    problem(site.http.post(call(site, link), json={"password": PASSWORD}), 410)
    problem(site.api.post("/people/admin/reset"), 403)

    rescue = out(site.cli("people", "link", "--data", site.data))
    assert ok(site.http.get(call(site, rescue)))["purpose"] == "reset"


def test_behind_a_proxy_guesses_from_one_address_do_not_stop_another(site):
    def guess(forwarded):
        given = {"email": "ann@example.com", "password": "wrong"}
        return site.http.post(
            f"{site.url}/api/v1/session", json=given, headers={"x-forwarded-for": forwarded}
        )

    statuses = [guess(f"198.51.100.{number}, 2001:db8::{number}").status_code for number in range(11)]
    assert statuses == [401] * 10 + [429]
    problem(guess("192.0.2.1"), 401)


def test_by_oidc_only_the_invited_and_the_listed_domains_join(site, provider):
    assert through(site, provider, email="ann@example.com") == ("/sign-in?oidc=uninvited", None)
    assert through(site, provider, email="ann@evil.staff.example")[1] is None
    ok(site.api.post("/people", json={"email": "ann@example.com"}))
    assert through(site, provider, email="ann@example.com", sub="1") == ("/sign-in?oidc=uninvited", None)
    link = out(site.cli("people", "link", "ann@example.com", "--data", site.data))
    assert ok(site.http.get(call(site, link)))["purpose"] == "invitation"
    place, ann = through(site, provider, email="Ann@example.com", sub="1")
    assert (place, get(ann, "/me")["role"], get(ann, "/me")["has_password"]) == ("/runs", "member", False)
    problem(site.http.get(call(site, link)), 410)

    assert through(site, provider, email="ann@example.com", sub="her successor")[1] is None
    place, renamed = through(site, provider, next="//elsewhere.example", email="a@example.org", sub="1")
    assert (place, get(renamed, "/me")["name"]) == ("/", "ann@example.com")
    ok(site.api.patch("/people/ann@example.com", json={"disabled": True}))
    assert through(site, provider, email="ann@example.com", sub="1")[1] is None

    provider.key = ECKey.generate_key("P-256", auto_kid=True)
    provider.userinfo = {"sub": "2", "email": "bo@staff.example", "email_verified": True}
    _, bo = through(site, provider, sub="2", email_verified=None)
    assert (get(bo, "/me")["name"], get(bo, "/me")["role"]) == ("bo@staff.example", "viewer")


def signed_by(key, algorithm):
    return lambda claims: jwt.encode({"alg": algorithm}, claims, key)


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        ({"email_verified": False}, "unverified"),
        ({"email_verified": "false"}, "unverified"),
        ({"nonce": "another"}, "provider"),
        ({"nonce": None}, "provider"),
        ({"aud": "another"}, "provider"),
        ({"aud": [CLIENT, "another"], "azp": "another"}, "provider"),
        ({"iss": "https://another.example"}, "provider"),
        ({"exp": 1}, "provider"),
        ({"email_verified": None}, "provider"),
        ({"sign": signed_by(ECKey.generate_key("P-256"), "ES256")}, "provider"),
        ({"sign": signed_by(OctKey.import_key(SECRET * 3), "HS256")}, "provider"),
        ({"sign": lambda claims: "eyJhbGciOiJub25lIn0.e30."}, "provider"),
        ({"tamper": lambda url: url.replace("code=", "code=x")}, "provider"),
        ({"tamper": lambda url: url.replace("code=", "error=")}, "denied"),
        ({"tamper": lambda url: url.replace("state=", "state=é")}, "expired"),
    ],
)
def test_an_answer_that_does_not_prove_who_it_is_signs_nobody_in(site, provider, fault, failure):
    assert through(site, provider, email="cy@staff.example", **fault) == (f"/sign-in?oidc={failure}", None)


def test_a_sign_in_cannot_be_finished_in_another_browser(site, provider):
    started = site.http.get(f"{site.url}/api/v1/oidc/start")
    back = provider.authorize(started.headers["location"], email="cy@staff.example")
    ended = httpx.get(back.replace(PUBLIC, site.url), trust_env=False)
    assert ended.headers["location"] == "/sign-in?oidc=expired"
