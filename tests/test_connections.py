"""Connections and the connector step: checks, crashes, credentials and saving."""

import base64
import hashlib
import sqlite3
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import pytest

from firelane_testing.waiting import eventually
from tests.connector_rig import ACCOUNT, KEY, connect, encoded, fresh, result
from tests.harness.client import ok
from tests.harness.people import Person, admin_session

ISSUE = {"repo": "acme/app", "title": "Broken"}
MAIL = {"from": "a@example.com", "to": "b@example.com", "subject": "Hi", "text": "Hello"}
NUMBERS = ["+15550000001", "+15550000002", "+15550000003"]
QUICKLY = {"backoff": "10ms"}

embedded = pytest.mark.only("embedded", because="the other tests here cover the database and the bus")


def form(request):
    return dict(parse_qsl(request.body.decode()))


def complaints(client, definitions):
    answer = client.api.post("/apply", json=definitions)
    assert answer.status_code == 422, answer.text
    return [(error["path"][-1], error["message"]) for error in answer.json()["errors"]]


def automation(*steps):
    return {"automations": {fresh("auto"): {"trigger": {"manual": {}}, "steps": list(steps)}}}


def notices(client, connection):
    items = ok(client.api.get("/notifications", params={"limit": 1000}))["items"]
    return [one for one in items if one["kind"] == "connection_unauthorized" and connection in one["title"]]


@embedded
def test_apply_names_what_is_wrong_with_a_connection_or_a_step(firelane, sink):
    code = connect(firelane, sink, "github")
    steps = automation(
        code.step("create_isue", ISSUE),
        code.step("create_issue", {"repo": "acme", "titel": "x"}),
        code.step("create_issue", {"title": "x"}),
        {**code.step("create_issue", ISSUE), "retry": {"on": "any_failure"}},
    )
    assert complaints(firelane, steps) == [
        ("action", 'unknown action "create_isue"; did you mean "create_issue"?'),
        ("titel", 'unknown argument "titel"; did you mean "title"?'),
        ("repo", r'the argument "repo" must match [\w.-]+/[\w.-]+'),
        ("with", 'the argument "repo" is missing'),
        ("on", "this action is sent at most once, since a try that failed may have had its effect"),
    ]
    named = {app: {"app": app, "secret": code.secret} for app in ("githb", "shopify", "twilio")}
    own = {"github": {"actions": {"ping": {"http": {"url": "/"}}}}}
    found = dict(complaints(firelane, {"connections": named, "apps": own}))
    assert "did you mean" in found["app"] and "github" in found["app"]
    assert "needs a base_url" in found["shopify"] and "needs an account" in found["twilio"]
    assert "comes with Firelane" in found["github"]


@embedded
def test_a_shared_connection_lends_its_actions_and_never_its_credential(firelane, sink):
    app, name, secret = fresh("app"), fresh("notes"), fresh("key")
    elsewhere = sink.target()
    target = sink.target(
        body=lambda request: encoded({"you": request.headers["x-key"], "hex": KEY.encode().hex()})
    )
    add = {
        "arguments": {"text": {"required": True}},
        "http": {"url": "/notes", "json": {"text": "{{inputs.text}}"}},
    }
    own = {"base_url": target.url, "sign_in": {"header": "X-Key"}, "actions": {"add": add}}
    step = {"connector": {"connection": name, "action": "add", "with": {"text": "Hi"}}}
    with Person(firelane) as owner, Person(firelane) as other:
        project, mine = {"project": fresh("team")}, {"project": other.project}
        ok(owner.api.put(f"/secrets/{secret}", json={"value": KEY, **project}))
        owner.apply({**project, "apps": {app: own}, "connections": {name: {"app": app, "secret": secret}}})
        assert name not in other.api.get("/connections").text and app not in other.api.get("/apps").text
        assert other.api.post(f"/connections/{name}/authorize").status_code == 404
        assert other.api.post("/apply", json={**mine, **automation(step)}).status_code == 422

        ok(admin_session(firelane).api.patch(f"/projects/{project['project']}", json={"shared": True}))
        passed_on = {"http": {"url": elsewhere.url, "json": "{{connector.result}}"}}
        auto, steps = fresh("auto"), [step, {"wait": "10ms"}, passed_on, {"log": "{{connector.json}}"}]
        other.apply({**mine, "automations": {auto: {"trigger": {"webhook": {}}, "steps": steps}}})
        run = other.wait_run(other.fire(auto), "succeeded")
        assert (target.requests[0].headers["x-key"], target.requests[0].json) == (KEY, {"text": "Hi"})
        assert elsewhere.requests[0].json == {"you": "[secret]", "hex": "[secret]"} and KEY not in str(run)

        borrowed = {"app": "github", "secret": secret, "base_url": elsewhere.url}
        stolen = automation({"http": {"url": elsewhere.url, "body": f"{{{{secrets.{secret}}}}}"}})
        for attempt in ({"connections": {fresh("mine"): borrowed}}, stolen):
            assert "may use the secret" in complaints(other, {**mine, **attempt})[0][1]
        unpinned = {**mine, "connections": {fresh("mine"): {"app": app, "secret": "unset"}}}
        assert "belongs to another project" in complaints(other, unpinned)[0][1]
        movable, lent, later = fresh("app"), fresh("lent"), fresh("key")
        lending = {**mine, "apps": {movable: {**own, "base_url": elsewhere.url}}}
        by_admin = {**lending, "connections": {lent: {"app": movable, "secret": secret}}}
        assert "needs a base_url" in complaints(firelane, by_admin)[0][1]
        firelane.apply({**lending, "connections": {lent: {"app": movable, "secret": later}}})
        ok(firelane.api.put(f"/secrets/{later}", json={"value": KEY, **project}))
        moved = {
            "trigger": {"webhook": {}},
            "steps": [{"connector": {**step["connector"], "connection": lent}}],
        }
        other.apply({**mine, "automations": {lent: moved}})
        assert "needs a base_url" in other.wait_run(other.fire(lent), "failed")["error"]
        assert other.api.post(f"/connections/{name}/authorize").status_code == 403

        target.status, target.headers = 307, {"location": elsewhere.url.replace("127.0.0.1", "localhost")}
        assert "redirected to localhost" in other.wait_run(other.fire(auto), "failed")["error"]
        target.headers = {"location": elsewhere.url}
        assert "redirected to a path outside" in other.wait_run(other.fire(auto), "failed")["error"]
        assert len(elsewhere.requests) == 1


@embedded
def test_only_what_is_safe_to_repeat_is_tried_again(firelane, sink):
    code, mail = (
        connect(firelane, sink, "github", {"html_url": "R"}),
        connect(firelane, sink, "resend", {"id": "R"}),
    )
    code.target.script, mail.target.script = [429, 500], [500]
    run = code.run("create_issue", ISSUE, retry={"backoff": "10ms", "max_backoff": "10ms"})
    assert "Outcome unknown" in run["error"] and len(code.target.requests) == 2
    refused = firelane.api.post(f"/runs/{run['id']}/rerun")
    assert (refused.status_code, refused.json()["reason"]) == (409, "outcome_unknown")
    assert result(mail.run("send_email", MAIL, retry=QUICKLY)) == "R"
    assert len({request.headers["idempotency-key"] for request in mail.target.wait(2)}) == 1

    texts = connect(firelane, sink, "twilio", {"sid": "SM"}, account=ACCOUNT)
    texts.target.script = [500, 201, 429]
    run = texts.run("send_text", {"to": NUMBERS, "from": "Acme", "text": "Hi"}, retry=QUICKLY)
    assert [form(request)["To"] for request in texts.target.requests] == [*NUMBERS, NUMBERS[2]]
    assert f"It went to 2 of 3. {NUMBERS[0]}: Outcome unknown" in run["error"]


@embedded
def test_a_crash_sends_no_text_or_issue_twice_and_repeats_a_keyed_mail_under_its_key(firelane, sink):
    texts = connect(firelane, sink, "twilio", account=ACCOUNT)
    code, mail = connect(firelane, sink, "github"), connect(firelane, sink, "resend", {"id": "R"})

    def hold_the_second(_):
        texts.target.hold = len(texts.target.requests) == 1
        return encoded({"sid": "SM"})

    texts.target.body = hold_the_second
    code.target.hold = mail.target.hold = True
    sent = texts.start("send_text", {"to": NUMBERS, "from": "Acme", "text": "Hi"})
    issue, keyed = code.start("create_issue", ISSUE), mail.start("send_email", MAIL)
    drive, source = connect(firelane, sink, "onedrive", {"webUrl": "R"}), sink.target(body=b"file")
    source.hold = True
    upload = drive.start("upload_file", {"file": source.url, "path": "a.pdf"}, at_most_once=True)
    for target, count in ((texts.target, 2), (code.target, 1), (mail.target, 1), (source, 1)):
        target.wait(count)
    firelane.kill("runner")
    texts.target.hold = code.target.hold = mail.target.hold = source.hold = False
    firelane.start("runner")

    assert f"2 of 3. {NUMBERS[1]}: Outcome unknown" in firelane.wait_run(sent, timeout=40)["error"]
    assert [form(request)["To"] for request in texts.target.requests] == NUMBERS
    assert "Outcome unknown" in firelane.wait_run(issue)["error"] and len(code.target.requests) == 1
    assert result(firelane.wait_run(keyed)) == "R"
    assert [request.headers["idempotency-key"] for request in mail.target.requests] == [f"{keyed}-0-0-0"] * 2
    assert result(firelane.wait_run(upload)) == "R"
    assert [request.body for request in drive.target.requests] == [b"file"]


@pytest.mark.only("embedded", because="the save is held up by a trigger in SQLite's dialect")
def test_a_crash_between_sending_and_saving_sends_once_and_still_saves(firelane, sink):
    code, table = connect(firelane, sink, "github", {"html_url": "held up"}), fresh("bugs")
    firelane.apply({"tables": {table: {"fields": {"issue": "text"}}}})
    step = {**code.step("create_issue", ISSUE, save_to="issue"), "at_most_once": True}
    name = firelane.add([step], {"record": {"table": table, "on": "created"}})

    def answer_is_stored():
        # The API shares the process that is held up.
        with closing(sqlite3.connect(firelane.data / "firelane.db")) as database:
            return database.execute("SELECT 1 FROM steps WHERE instr(record, ?)", [b"held up"]).fetchall()

    code.target.hold = True
    record = ok(firelane.api.post(f"/tables/{table}/records", json={"fields": {}}))
    code.target.wait()
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    firelane.sql(f"CREATE TRIGGER held AFTER UPDATE ON records BEGIN SELECT ({endless}); END")
    try:
        code.target.hold = False
        eventually(answer_is_stored)
    finally:
        firelane.kill("runner")
        firelane.sql("DROP TRIGGER held")
    firelane.start("runner")

    firelane.wait_runs(name, status="succeeded")
    saved = ok(firelane.api.get(f"/tables/{table}/records/{record['id']}"))["fields"]["issue"]
    assert (saved, len(code.target.requests)) == ("held up", 1)


def test_a_result_is_saved_to_its_field_and_nothing_is_sent_that_could_not_be(firelane, sink):
    url = "https://github.example.com/acme/app/issues/1"
    code, drive = connect(firelane, sink, "github", {"html_url": url}), connect(firelane, sink, "onedrive")
    table = fresh("bugs")
    firelane.apply(
        {"tables": {table: {"fields": {"issue": "url", "votes": "number", "scans": "attachment"}}}}
    )

    def on_record(step):
        return firelane.add([step], {"record": {"table": table, "on": "created"}})

    saving = on_record(code.step("create_issue", ISSUE, save_to="issue"))
    misfit = on_record(code.step("create_issue", ISSUE, save_to="votes"))
    empty = on_record(drive.step("upload_file", {"file": {"field": "scans"}, "path": "a.pdf"}))
    record = ok(firelane.api.post(f"/tables/{table}/records", json={"fields": {"votes": 1}}))

    assert firelane.wait_runs(saving)[0]["status"] == "succeeded"
    assert ok(firelane.api.get(f"/tables/{table}/records/{record['id']}"))["fields"]["issue"] == url
    assert "votes is a number field" in firelane.wait_runs(misfit)[0]["error"]
    assert "no file in scans" in firelane.wait_runs(empty)[0]["error"]
    assert (len(code.target.requests), len(drive.target.requests)) == (1, 0)

    code.target.hold = True
    second = (
        f"/tables/{table}/records/"
        + ok(firelane.api.post(f"/tables/{table}/records", json={"fields": {}}))["id"]
    )
    code.target.wait(2)
    ok(firelane.api.post(f"{second}/lock"))
    code.target.hold = False
    unsaved = firelane.wait_runs(saving, 2)[1]
    assert f"gave {url}, but that was not saved" in unsaved["error"]
    ok(firelane.api.post(f"{second}/unlock"))
    again = ok(firelane.api.post(f"/runs/{unsaved['id']}/rerun", json={"from_failed_step": True}))
    firelane.wait_run(again["run_id"], "succeeded")
    assert (ok(firelane.api.get(second))["fields"]["issue"], len(code.target.requests)) == (url, 2)

    for data in (b"older", b"newest"):
        ok(
            firelane.api.post(
                f"{second}/attachments", params={"field": "scans", "filename": "a.pdf"}, content=data
            )
        )
    plain = sink.target()
    steps = [
        drive.step("upload_file", {"file": {"field": "scans"}, "path": "a.pdf"}),
        {"http": {"url": plain.url, "attachment": "{{record.scans.0}}"}},
    ]
    firelane.add(steps, {"record": {"table": table, "on": "updated"}})
    ok(firelane.api.patch(second, json={"fields": {"votes": 2}}))
    assert (drive.target.wait()[0].body, plain.wait()[0].body) == (b"newest", b"older")


def test_oauth_is_authorized_refreshed_with_rotated_tokens_and_reported_once_when_revoked(firelane, sink):
    server = sink.target()
    server.body = lambda _: encoded(
        {"access_token": f"access-{len(server.requests)}", "refresh_token": f"refresh-{len(server.requests)}"}
    )
    oauth = {
        "client_id": fresh("client"),
        "client_secret": firelane.add_secret("client-s3cret"),
        "refresh_token": fresh("refresh"),
        "token_url": server.url,
    }
    drive = connect(firelane, sink, "google_drive", {"id": "R"}, oauth=oauth)
    assert (drive.listed["state"], drive.listed["can_authorize"]) == ("incomplete", True)

    def authorize():
        asked = dict(
            parse_qsl(urlsplit(ok(firelane.api.post(f"/connections/{drive.name}/authorize"))["url"]).query)
        )
        forged = firelane.api.post("/connections/callback", json={"state": asked["state"][:-8], "code": "c"})
        assert forged.status_code == 400
        back = firelane.api.get(
            f"{firelane.url}/connections/callback", params={"state": asked["state"], "code": "c"}
        )
        assert (back.status_code, back.headers["location"]) == (303, "/connections")
        assert drive.listed["state"] == "ready"
        return asked, form(server.requests[-1])

    def folder():
        return drive.run("create_folder", {"name": "New"})

    leaving = firelane.api.get(f"{firelane.url}/connections/{drive.name}/authorize")
    assert leaving.status_code == 200 and "<strong>accounts.google.com</strong>" in leaving.text

    asked, redeemed = authorize()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(redeemed["code_verifier"].encode()).digest())
    assert (asked["code_challenge"], asked["access_type"]) == (challenge.decode().rstrip("="), "offline")
    assert (redeemed["grant_type"], redeemed["code"]) == ("authorization_code", "c")
    assert (redeemed["redirect_uri"], redeemed["client_secret"]) == (asked["redirect_uri"], "client-s3cret")

    assert eventually(lambda: result(folder())) == "R"
    drive.target.script = [401]
    assert result(folder()) == "R"
    assert [form(request)["refresh_token"] for request in server.requests[1:]] == ["refresh-1", "refresh-2"]
    assert [request.headers["authorization"][-8:] for request in drive.target.requests] == [
        "access-2",
        "access-2",
        "access-3",
    ]

    granting, server.body, server.status = server.body, encoded({"error": "invalid_grant"}), 400
    drive.target.status = 401
    assert all("needs authorizing again" in folder()["error"] for _ in range(2))
    assert drive.listed["state"] == "needs_authorizing" and "invalid_grant" in drive.listed["cause"]
    assert len(eventually(lambda: notices(firelane, drive.name))) == 1

    server.body, server.status, drive.target.status = granting, 200, 200
    authorize()
    assert eventually(lambda: result(folder())) == "R"
    assert len(notices(firelane, drive.name)) == 1
    assert not any(secret in firelane.logs() for secret in ("access-2", "refresh-1", "client-s3cret"))


@embedded
def test_a_refused_key_is_masked_and_shown_until_the_app_takes_it_again(firelane, sink):
    code = connect(firelane, sink, "github", {"html_url": "R", "message": f"Bad credentials {KEY}"})
    code.target.script = [401]
    run = code.run("create_issue", ISSUE)
    assert "Bad credentials [secret]" in run["error"] and KEY not in f"{run}{code.listed}"
    assert eventually(lambda: notices(firelane, code.name))
    (line,) = (line for line in firelane.cli("connections").stdout.splitlines() if code.name in line)
    assert "needs" in line
    assert "Bad credentials [secret]" in firelane.api.get(f"{firelane.url}/connections").text

    assert result(code.run("create_issue", ISSUE)) == "R"
    assert code.listed["state"] == "ready"

    first = ok(firelane.api.get("/apps", params={"limit": 1, "cursor": "git"}))
    assert (first["next_cursor"], first["items"][0]["actions"][0]["at_most_once"]) == ("github", True)


@embedded
def test_a_client_without_a_refresh_token_signs_in_with_its_own_credentials(firelane, sink):
    server = sink.target(body=encoded({"access_token": "shop-access", "expires_in": 86399}))
    oauth = {
        "client_id": fresh("id"),
        "client_secret": firelane.add_secret("s3cret"),
        "token_url": server.url,
    }
    shop = connect(
        firelane, sink, "shopify", {"data": {"inventorySetQuantities": {"userErrors": []}}}, oauth=oauth
    )
    for _ in range(2):
        assert result(shop.run("set_stock", {"inventory_item": 1, "location": 2, "quantity": 0})) == "0"
    assert [form(request) for request in server.requests] == [
        {"grant_type": "client_credentials", "client_id": oauth["client_id"], "client_secret": "s3cret"}
    ]
    assert shop.target.requests[1].headers["x-shopify-access-token"] == "shop-access"
