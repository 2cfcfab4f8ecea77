"""Sessions, passwords, invitations and API tokens."""

import re
from urllib.parse import quote

import httpx

from tests.api_calls import fresh, get, problem
from tests.cli_calls import out, parsed, refusal
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import PASSWORD, Person, Session, admin_session, link_call

OTHER = "another long password"


def sign_in(firelane, email, password=PASSWORD, **headers):
    given = {"email": email, "password": password}
    response = firelane.http.post(f"{firelane.url}/api/v1/session", json=given, headers=headers)
    firelane.http.cookies.clear()
    return response


def session_of(firelane, response):
    ok(response)
    firelane.http.cookies.clear()
    return Session(firelane.url, response.cookies["firelane_session"])


def accept(firelane, link, password=PASSWORD):
    return firelane.http.post(link_call(link), json={"password": password})


def test_a_session_changes_nothing_without_its_csrf_token_or_from_another_site(firelane):
    ann = Person(firelane)
    signed_in = sign_in(firelane, f" {ann.email.upper()} ")
    (cookie,) = [one for one in signed_in.headers.get_list("set-cookie") if "firelane_session" in one]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    session = session_of(firelane, signed_in)
    assert (get(session, "/me")["in_person"], get(ann, "/me")["in_person"]) == (True, False)
    assert session.cookie not in str(firelane.sql("select * from sessions"))

    def status(**headers):
        return session.api.post("/schedules/preview", json={"every": "1h"}, headers=headers).status_code

    assert status() == status(origin=firelane.url) == 200
    assert status(origin="null", **{"sec-fetch-site": "same-origin"}) == 200
    assert {status(**{"x-csrf-token": token}) for token in ("", "wrong", ann.session.csrf)} == {403}
    assert status(origin="http://127.0.0.1:1") == status(origin="null") == 403
    assert status(**{"sec-fetch-site": "same-site"}) == 403
    problem(sign_in(firelane, ann.email, origin="https://elsewhere.example"), 403)

    ok(session.api.delete("/session"))
    problem(session.api.get("/me"), 401)
    get(ann.session, "/me")
    firelane.sql(
        "update sessions set expires_at = 1 where user_id in (select id from users where name = :name)",
        name=ann.name,
    )
    problem(ann.session.api.get("/me"), 401)


def test_wrong_passwords_are_throttled_with_no_hint_and_lock_no_known_browser_out(firelane):
    ann = Person(firelane)
    known = f"firelane_browser={sign_in(firelane, ann.email).cookies['firelane_browser']}"
    answers = {
        email: [sign_in(firelane, email, "wrong") for _ in range(11)]
        for email in (ann.email, f"{fresh()}@example.com")
    }
    real, unknown = (
        [(one.status_code, one.json()["detail"][:24]) for one in all] for all in answers.values()
    )
    assert real == unknown and [status for status, _ in real] == [401] * 10 + [429]
    # The header counts only behind a proxy that was named.
    assert sign_in(firelane, ann.email, **{"x-forwarded-for": "192.0.2.1"}).headers["retry-after"]
    ok(sign_in(firelane, ann.email, cookie=known))
    assert {sign_in(firelane, odd, "\0").status_code for odd in ("", "a\0b", "é@example.com")} == {401}


def test_a_new_password_or_being_disabled_ends_sessions(firelane, mail_sink):
    ann, admin = Person(firelane), admin_session(firelane)
    elsewhere = session_of(firelane, sign_in(firelane, ann.email))
    change = {"current": PASSWORD, "password": OTHER}
    problem(ann.api.put("/me/password", json=change), 403)
    for wrong in ({"current": "guess"}, {"password": "short"}):
        problem(ann.session.api.put("/me/password", json=change | wrong), 422)
    ok(ann.session.api.put("/me/password", json=change))
    problem(elsewhere.api.get("/me"), 401)
    problem(sign_in(firelane, ann.email), 401)

    mailed = ok(firelane.api.post(f"/people/{ann.name}/reset"))
    assert (mailed["link"], mailed["mailed"]) == (None, True)
    (replaced,) = re.findall(r"http\S+", mail_sink.wait(ann.email)[0].get_content())
    get(ann.session, "/me")
    link = ok(admin.api.post(f"/people/{ann.name}/reset"))["link"]
    problem(accept(firelane, replaced), 410)
    again = session_of(firelane, accept(firelane, link))
    problem(ann.session.api.get("/me"), 401)

    pending = ok(admin.api.post(f"/people/{ann.name}/reset"))["link"]
    assert ok(firelane.api.patch(f"/people/{ann.name}", json={"disabled": True}))["status"] == "disabled"
    assert {again.api.get("/me").status_code, sign_in(firelane, ann.email).status_code} == {401}
    ok(firelane.api.patch(f"/people/{ann.name}", json={"disabled": False}))
    ok(sign_in(firelane, ann.email))
    assert {again.api.get("/me").status_code, ann.api.get("/me").status_code} == {401}
    problem(accept(firelane, pending), 410)


def test_an_invitation_works_once_and_a_token_can_only_make_the_account(firelane, mail_sink):
    email = f"{fresh()}+x@example.com"
    added = parsed(firelane.cli("people", "add", email.upper(), "--json"))
    assert (added["name"], added["link"], added["mailed"]) == (email, None, False)
    problem(firelane.api.post(f"/people/{quote(email)}/reset"), 403)
    assert not mail_sink.to(email)
    issued = ok(admin_session(firelane).api.post("/people", json={"email": email}))
    link = issued["link"]
    assert issued["mailed"] and link in mail_sink.wait(email)[0].get_content()
    for _ in range(2):
        assert ok(httpx.get(link_call(link), trust_env=False))["email"] == email
    problem(accept(firelane, link, "short"), 422)
    me = get(session_of(firelane, accept(firelane, link)), "/me")
    assert (me["name"], me["role"], me["status"]) == (email, "member", "active")
    problem(accept(firelane, link), 410)
    assert link.rpartition("/")[2] not in firelane.logs()

    for taken in (email, "admin@example.com"):
        problem(firelane.api.post("/people", json={"email": taken}), 409)
    for confusing in ("admin", "firelane", "\u0430nn@example.com", "Ann <ann@example.com>"):
        problem(firelane.api.post("/people", json={"email": confusing}), 422)
    eventually(lambda: email in str(get(firelane, "/notifications", kind="access_granted")))
    problem(firelane.api.patch(f"/people/{quote(email)}", json={"may_investigate": True}), 422)


def test_a_token_is_hashed_notes_its_use_and_ends_when_revoked_or_expired(firelane):
    ann = Person(firelane)
    as_ann = {"env": {"FIRELANE_TOKEN": ann.token}}
    token = out(firelane.cli("tokens", "create", "ci", "--expires-in", "1h", **as_ann)).strip()
    bearer = {"authorization": f"Bearer {token}"}
    assert token not in str(firelane.sql("select * from api_tokens"))
    assert get(ann, "/tokens")["items"][0]["last_used_at"] is None
    child = ok(ann.api.post("/tokens", json={"name": "second"}, headers=bearer))

    def used():
        return get(firelane, "/tokens", person=ann.name)["items"][0]

    assert eventually(lambda: used()["last_used_at"]) and child["expires_at"] == used()["expires_at"]
    problem(ann.api.post("/tokens", json={"name": "ci"}), 409)
    problem(ann.api.get("/tokens", params={"person": "admin"}), 403)
    ok(ann.api.delete("/tokens/ci", headers={"authorization": f"Bearer {child['token']}"}))
    problem(ann.api.get("/me", headers=bearer), 401)
    firelane.sql("update api_tokens set expires_at = 1 where name = 'second'")
    problem(ann.api.get("/me", headers={"authorization": f"Bearer {child['token']}"}), 401)
    assert "bring this token back" in refusal(firelane.cli("tokens", "revoke", "FIRELANE_ADMIN_TOKEN"))


def test_revoking_a_token_revokes_all_that_came_of_it_even_through_a_rotation(firelane):
    ann = Person(firelane)

    def made(name, maker):
        token = ok(ann.api.post("/tokens", json={"name": name}, headers=maker))["token"]
        return {"authorization": f"Bearer {token}"}

    ok(ann.session.api.post("/tokens", json={"name": "unrelated"}))
    rotated = made("rotated", made("child", {}))
    ok(ann.api.delete("/tokens/child", headers=rotated))
    last = made("last", rotated)
    ok(ann.session.api.delete("/tokens/tests"))
    assert [one["name"] for one in get(ann.session, "/tokens")["items"]] == ["unrelated"]
    problem(ann.api.get("/me", headers=last), 401)


def test_the_last_admin_stays_and_only_admins_investigate(firelane):
    for change in ({"role": "member"}, {"disabled": True}):
        problem(firelane.api.patch("/people/admin", json=change), 409)
    with Person(firelane, "admin") as second:
        path = f"/people/{second.name}"
        assert (
            "their API token"
            in problem(second.api.patch("/people/admin", json={"role": "viewer"}), 409)["detail"]
        )
        ok(firelane.api.patch(path, json={"may_investigate": True}))
        assert get(second, "/me")["may_investigate"]
        ok(second.api.patch(path, json={"role": "member"}))
        me = get(second, "/me")
        assert not me["may_investigate"] and me["project"] != "default"
        problem(second.api.patch(path, json={"role": "admin"}), 403)
