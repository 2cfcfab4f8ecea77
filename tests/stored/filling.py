"""One of everything, put into an embedded deployment through its API, its webhooks and its mail server."""

import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit

from firelane_contracts import sources
from firelane_platform.bus import Message
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.mail_senders import letter, send_mail
from tests.harness.people import PASSWORD, admin_session
from tests.on_call_tools import caught_up, publish
from tests.stored import unread
from tests.stored.notes import LARGE, SECRET, deliver

# These change with the asking itself, or with the work that is left unread.
_PASSING = ("last_used_at", "next_cursor", "unread")


def fill(firelane, parts=None):
    """Leaves it stopped, and returns the notes."""
    notes = {"token": firelane.token, "files": {}, "calls": [], "ends": {}, "alerts": []}
    paths = [path for part in parts or (runs, people, tables, mailbox) for path in part(firelane, notes)]
    caught_up(firelane)
    paths += [f"/runs/{run['id']}" for run in firelane.runs()]
    names = (one["name"] for one in ok(firelane.api.get("/automations"))["items"])
    paths += [f"/automations/{name}" for name in names if not name.startswith("late-")]
    notes["answers"] = {path: _lasting(ok(firelane.api.get(path))) for path in paths}

    # What arrives from here on is taken back, apart from its records on the bus.
    firelane.stop()
    earlier = shutil.copytree(firelane.data, firelane.folder / "earlier")
    firelane.start()
    _late_work(firelane, notes)
    firelane.stop()
    unread.rewind(firelane.data, earlier)
    return notes | {"made_at": time.time()}


def runs(firelane, notes):
    ok(firelane.api.put("/secrets/key", json={"value": SECRET}))
    ok(firelane.api.patch("/settings", json={"history_days": 400, "run_now_per_minute": 100}))
    _apply(firelane, "definitions.yaml")
    notes["webhooks"] = {
        name: [urlsplit(url).path, firelane.webhook_secrets[name]]
        for name, url in firelane.webhook_urls.items()
    }
    delivery = ["hook", {"text": "Grüße \0"}, "delivery-1"]
    notes["delivered"] = [*delivery, deliver(firelane, notes, *delivery)]
    deliver(firelane, notes, "picky", {"n": 2})
    assert send_mail(firelane.smtp_port, firelane.automation("mailed")["email_address"], letter()) == 250
    ok(firelane.api.post("/events", json={"name": "happened"}))
    firelane.act("yearly", "run")
    notes["alerts"].append(firelane.act("fails", "run")["run_id"])
    for name in ("hook", "picky", "mailed", "listens", "yearly", "fails"):
        firelane.wait_runs(name)
    firelane.act("listens", "pause")

    sleeping = firelane.wait_run(firelane.act("sleeps", "run")["run_id"], "waiting")["id"]
    waiting = firelane.wait_run(deliver(firelane, notes, "waits", LARGE), "waiting")["id"]
    behind = deliver(firelane, notes, "waits", {"n": 6})
    notes["calls"].append(["POST", f"/runs/{sleeping}/cancel", None, {}])
    notes["ends"] |= {sleeping: "cancelled", waiting: "succeeded", behind: "succeeded"}

    publish(firelane, Message("fires", b"not an event"))
    eventually(lambda: len(ok(firelane.api.get("/notifications"))["items"]) == 2)
    return ["/secrets", "/settings", "/projects", "/audit", "/notifications", "/dead-letters"]


def people(firelane, notes):
    admin, ann = admin_session(firelane), {"email": "ann@example.com"}
    link = ok(admin.api.post("/people", json={**ann, "role": "member", "mail": False}))["link"]
    ok(
        firelane.http.post(
            f"{firelane.url}/api/v1/links/{link.rpartition('/')[2]}", json={"password": PASSWORD}
        )
    )
    ok(admin.api.put("/groups/finance", json={"members": [ann["email"]]}))
    notes["calls"].append(["POST", "/session", {**ann, "password": PASSWORD}, None])
    return ["/people", "/groups", "/tokens"]


def tables(firelane, notes):
    _apply(firelane, "tables.yaml")
    part = ok(firelane.api.post("/tables/parts/records", json={"fields": {"name": "Bolt", "stock": "12.50"}}))
    path = f"/tables/parts/records/{part['id']}"
    about = {"field": "papers", "filename": "sheet.txt"}
    ok(firelane.api.post(f"{path}/attachments", params=about, content="M8, steel"))
    (file,) = ok(firelane.api.get(path))["fields"]["papers"]
    notes["files"][f"{path}/attachments/{file['id']}"] = "M8, steel"
    ok(
        firelane.api.post(
            "/tables/dispatches/records", json={"fields": {"quantity": 2, "part": [part["id"]]}}
        )
    )
    ok(firelane.api.post("/tables/parts/rebuilds", json={"id": "nightly"}))
    for name in ("take-from-stock", "rebuilt"):
        firelane.wait_runs(name, status="succeeded")

    run = firelane.wait_run(firelane.act("asks", "run")["run_id"], "awaiting_approval")["id"]
    (asked,) = ok(firelane.api.get("/approvals"))["items"]
    notes["calls"].append(
        ["POST", f"/runs/{run}/approval", {"step": asked["step"], "decision": "approve"}, {}]
    )
    notes["ends"][run] = "succeeded"
    lists = ["/tables", "/tables/dispatches/records", "/tables/parts/rebuilds", "/approvals", "/connections"]
    return [path, f"{path}/history", "/agents", *lists]


def mailbox(firelane, notes):
    """A draft, so that nothing connects. Its records are the samples of what a watcher writes."""
    account = {"host": "127.0.0.1", "username": "support", "secret": "key"}
    automation = {"trigger": {"mailbox": {"name": "support"}}, "workflow": "note"}
    firelane.apply(
        {"mailboxes": {"support": account}, "automations": {"watches": automation}}, activate=False
    )
    publish(firelane, *unread.mailbox_records(firelane))
    notes["calls"].append(["POST", "/reseal", None, {"unreadable": []}])
    return []


def _late_work(firelane, notes):
    for number in range(2):
        deliver(firelane, notes, "late-hook", {"n": number})
    ok(firelane.api.post("/events", json={"name": "late"}))
    ended = firelane.wait_runs("late-hook", 2) + firelane.wait_runs("late-listener")
    notes["ends"] |= {run["id"]: "succeeded" for run in ended}
    notes["alerts"].append(firelane.wait_run(firelane.act("late-failure", "run")["run_id"], "failed")["id"])
    caught_up(firelane)


def _apply(firelane, name):
    firelane.apply(sources.read(Path(__file__).with_name(name).read_bytes(), name).data)


def _lasting(answer):
    if isinstance(answer, dict):
        return {key: _lasting(value) for key, value in answer.items() if key not in _PASSING}
    if isinstance(answer, list):
        return list(map(_lasting, answer))
    return answer
