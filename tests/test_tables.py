import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import SimpleNamespace

import pytest

from firelane_contracts.definitions.tables import Table
from firelane_contracts.rules import Rules
from firelane_platform.blobs import Blobs
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_runner import retention
from firelane_store import resources
from firelane_store.outbox import Store
from firelane_store.records import log, reading, viewing
from firelane_testing.waiting import eventually
from tests.harness.client import ok
from tests.harness.people import Person
from tests.table_calls import Sheet, refusal


def test_a_record_is_typed_logged_locked_and_unlinked(firelane):
    parts = Sheet(
        firelane, {"name": "text", "Unit price": "number", "pin": {"type": "text", "history": False}}
    )
    orders = Sheet(
        firelane, {"url": "url", "part": {"link": parts.name}, "files": "attachment", "who": "people"}
    )
    assert "record.fields.url" in orders.applied["warnings"][0]
    bolt = parts.add(NAME="Bolt\0", unit_price=0.1, pin="1234")
    ok(parts.change(bolt, increase={"unit price": "0.2"}, fields={"pin": "5678"}))
    assert parts.fields(bolt) == {"name": "Bolt\0", "Unit price": Decimal("0.3"), "pin": "5678"}
    assert "did you mean 'Unit price'" in refusal(parts.change(bolt, fields={"unit prize": 1}), 422)
    assert "not a number" in refusal(parts.change(bolt, fields={"name": "x", "Unit price": "a"}), 422)
    assert "not a record" in refusal(
        orders.call("POST", "/records", json={"fields": {"part": ["rec" + "1" * 16]}}), 422
    )
    assert "anyone here" in refusal(
        orders.call("POST", "/records", json={"fields": {"who": "no@example.com"}}), 422
    )
    assert parts.history(bolt)[0]["changes"] == [
        {"field": "Unit price", "before": Decimal("0.1"), "after": Decimal("0.3")}
    ]
    logged = firelane.sql("SELECT data, former FROM record_changes")
    assert not [row for row in logged if b'"pin"' in row[0] + (row[1] or b"")]

    admin = firelane.sql("SELECT id FROM users WHERE name = 'admin'")[0][0]
    order = orders.add(part=[bolt], who=["Admin", "admin@example.com"])
    assert orders.records()[0]["names"][bolt] == "Bolt\0"
    assert orders.call("GET", f"/records/{bolt}").status_code == 404
    upload = {"params": {"field": "files", "filename": "a/page.html"}, "content": b"<script>"}
    [file] = orders.exact("POST", f"/records/{order}/attachments", **upload)["fields"]["files"]
    download = orders.call("GET", f"/records/{order}/attachments/{file['id']}")
    assert (download.content, download.headers["content-type"]) == (b"<script>", "application/octet-stream")
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''page.html"
    assert "page.html" in firelane.cli("tables", "show", orders.name, order).stdout
    assert firelane.cli("tables", "download", orders.name, order, file["id"]).stdout == "<script>"
    assert "must be uploaded" in refusal(
        orders.call("POST", "/records", json={"fields": {"files": [file]}}), 422
    )

    ok(orders.call("POST", f"/records/{order}/lock"))
    assert "locked" in refusal(orders.change(order, fields={"part": []}), 409)
    assert "locked" in refusal(orders.call("DELETE", f"/records/{order}"), 409)
    assert "links to it" in refusal(parts.call("DELETE", f"/records/{bolt}"), 409)
    ok(orders.call("POST", f"/records/{order}/unlock"))
    ok(parts.call("DELETE", f"/records/{bolt}"))
    assert orders.fields(order) == {"url": None, "part": [], "files": [file], "who": [admin]}
    assert [one["kind"] for one in orders.history(order)] == [
        "updated",
        "unlocked",
        "locked",
        "updated",
        "created",
    ]
    assert parts.history(bolt)[0]["kind"] == "deleted"
    assert parts.change(bolt, fields={}).status_code == 404


def test_concurrent_decreases_stop_at_zero_and_are_logged_in_order(firelane):
    parts = Sheet(firelane, {"stock": "number"})
    id = parts.add(stock=3)
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda _: parts.change(id, decrease={"stock": 0.1}, never_below_zero=True), range(40)
        )
        assert sorted(answer.status_code for answer in answers) == [200] * 30 + [409] * 10
    changes = firelane.transact(lambda c: log.changes(c, resources.find(c, Table, parts.name), 0))
    assert [change.after.fields["stock"] for change in changes] == [
        Decimal(n) / 10 for n in range(30, -1, -1)
    ]
    assert [change.before.fields for change in changes[1:]] == [
        change.after.fields for change in changes[:-1]
    ]


def test_sorting_and_searching_go_through_the_whole_of_a_long_table(firelane):
    orders = Sheet(firelane, {"name": "text", "total": "number"})
    totals = {f"Order {number}": number * 7 % 1000 for number in range(2100)}
    ok(orders.load("name,total\n" + "".join(f"{name},{total}\n" for name, total in totals.items())))
    assert orders.names(limit=800, sort="total") == sorted(totals, key=totals.get)
    essays = [letter * 90_000 for letter in "abcdef"]
    for essay in essays:
        orders.add(name=essay)
    assert orders.names(filter="total=") == essays
    assert orders.names(limit=2, search="order 099", sort="-created_at") == ["Order 2099", "Order 1099"]


def test_records_are_filtered_searched_sorted_and_paged(firelane):
    parts = Sheet(firelane, {"name": "text", "stock": "number", "sold": "boolean"})
    ok(parts.load("name,stock,sold\nÅsa,10,yes\nbolt,9.5,\nNut,,\nwing nut,10,\n"))
    assert parts.names(limit=1) == ["Åsa", "bolt", "Nut", "wing nut"]
    assert parts.names(limit=3, sort="-created_at") == ["wing nut", "Nut", "bolt", "Åsa"]
    assert parts.names(limit=1, sort="stock") == ["bolt", "Åsa", "wing nut", "Nut"]
    assert parts.names(limit=1, sort="-Stock") == ["wing nut", "Åsa", "bolt", "Nut"]
    assert parts.names(limit=1, search="NUT") == ["Nut", "wing nut"]
    assert parts.names(filter=["stock>=10", "sold=false"]) == ["wing nut"]
    assert (parts.names(filter="stock="), parts.names(filter="name~ås")) == (["Nut"], ["Åsa"])
    for query in ({"filter": "stock<few"}, {"filter": "stock"}, {"sort": "nope"}, {"cursor": "x"}):
        assert parts.call("GET", "/records", params=query).status_code == 422


def test_changing_fields_loses_nothing_and_tells_the_maintainers(firelane):
    before = {"name": "text", "qty": "text", "note": "text", "state": {"choice": ["New", "Old"]}}
    parts = Sheet(firelane, before)
    first, second = (
        parts.add(name="a", qty="01.50", note="keep", state="old"),
        parts.add(name="b", qty="many"),
    )
    user = firelane.add([{"log": "{{record.note}}"}], {"record": {"table": parts.name, "on": "deleted"}})
    writer = firelane.add([{"create_record": {"table": parts.name, "fields": {"state": "Old"}}}])
    after = {"name": "text", "stock": {"type": "number", "was": "qty"}, "state": {"choice": ["New", "Used"]}}
    refused = refusal(parts.define(after), 422)
    assert "in 'b', 'many' is not a number" in refused and "'Old' is not one of the options" in refused

    ok(parts.change(second, fields={"qty": "2"}))
    after["state"]["renamed"] = {"Old": "Used"}
    warnings = "\n".join(ok(parts.define(after, dry_run=True))["warnings"])
    assert "'note' is removed; its values in 1 record are set aside" in warnings
    assert f"the automation '{user}' no longer fits it: steps.0.log: {{{{record.note}}}}" in warnings
    assert f"the automation '{writer}' no longer fits it" in warnings and "'Old' is not one of" in warnings
    assert parts.fields(first)["qty"] == "01.50" and "'01.50' becomes '1.50'" in warnings

    ok(parts.define(after))
    assert parts.fields(first) == {"name": "a", "stock": Decimal("1.50"), "state": "Used"}
    assert parts.history(second)[0]["changes"] == [{"field": "stock", "before": None, "after": 2}]
    ok(parts.change(first, increase={"stock": 1}))
    ok(parts.define(after | {"Note": "text"}))
    assert parts.fields(first) == {"name": "a", "stock": Decimal("2.50"), "state": "Used", "Note": "keep"}
    eventually(lambda: "converting 2 records" in firelane.api.get("/notifications").text)


def test_an_import_is_checked_first_and_matches_by_key(firelane, tmp_path):
    parts = Sheet(firelane, {"name": "text", "stock": "number"})
    bad = 'name,stock\n"a\nb",1\n\nc,lots\nd,2\n'
    assert "Line 5: stock: 'lots' is not a number" in refusal(parts.load(bad), 422)
    assert ok(parts.load(bad, skip_bad_rows=True, dry_run=True))["created"] == 2
    assert parts.records() == []
    assert ok(parts.load(bad, skip_bad_rows=True))["bad_rows"][0]["line"] == 5

    orders = Sheet(firelane, {"part": {"link": parts.name}})
    ok(orders.load("part\nD\n"))
    [order], linked = orders.records(), parts.records()[1]["id"]
    assert order["fields"]["part"] == [linked]
    assert (
        orders.call("GET", "/export").content.decode("utf-8-sig") == f'"id","part"\r\n"{order["id"]}","d"\r\n'
    )
    assert "break the links" in refusal(parts.load("name\nx\n", mode="replace"), 422)
    assert "delete every record" in refusal(parts.load("name\n", mode="replace", key="name"), 422)
    assert "also on line 2" in refusal(parts.load("name\nd\nd\n", mode="update", key="name"), 422)
    ok(parts.call("POST", f"/records/{linked}/lock"))
    assert "locked" in refusal(parts.load("name,stock\nd,3\n", mode="update", key="name"), 422)
    ok(parts.call("POST", f"/records/{linked}/unlock"))

    file = tmp_path / "parts.csv"
    file.write_text("name;stock\nd;3,5\n" + "".join(f"p{n};{n}\n" for n in range(450)))
    done = firelane.cli("tables", "import", parts.name, str(file), "--mode", "replace", "--key", "name")
    assert done.stdout == "Imported 451 rows: 450 created, 1 updated, 1 deleted.\n"
    assert "finished" in firelane.cli("tables", "rebuilds", parts.name).stdout
    assert parts.fields(linked) == {"name": "d", "stock": Decimal("3.5")}
    assert parts.history(linked)[0]["author"].startswith("Import · ")
    again = ok(parts.load(parts.call("GET", "/export").content, mode="replace"))
    assert (again["unchanged"], again["created"], again["deleted"]) == (451, 0, 0)


def test_a_rebuild_is_recorded_once_and_an_abandoned_import_is_noticed(firelane):
    parts = Sheet(firelane, {"name": "text"})
    first = parts.exact("POST", "/rebuilds", json={"id": "dbt-1"})
    assert parts.exact("POST", "/rebuilds", json={"id": "dbt-1"}) == first
    assert "already known" in refusal(
        parts.call("POST", "/rebuilds", json={"id": "dbt-1", "error": "x"}), 409
    )
    id = ok(parts.load("name\na\n"))["id"]
    firelane.sql("UPDATE rebuilds SET status = 'running' WHERE id = :id", id=id)
    assert "still running" in refusal(parts.load("name\nb\n"), 409)
    firelane.sql("UPDATE rebuilds SET updated_at = updated_at - 61 WHERE id = :id", id=id)
    ok(parts.load("name\nb\n"))
    assert [one["status"] for one in parts.exact("GET", "/rebuilds")["items"]] == [
        "finished",
        "failed",
        "finished",
    ]
    eventually(lambda: f"{parts.name} stopped halfway" in firelane.api.get("/notifications").text)


def test_a_table_is_as_private_as_its_project(firelane):
    member, viewer = Person(firelane), Person(firelane, "viewer")
    public = Sheet(firelane, {"name": "text", "files": "attachment"})
    private = Sheet(member, {"name": "text", "part": {"link": public.name}}, project=member.project)
    part = public.add(name="Bolt")
    own = private.add(name="Secret", part=part)
    ok(private.call("POST", f"/records/{own}/lock"))
    assert (
        refusal(public.call("DELETE", f"/records/{part}"), 409)
        == "A locked record links to it. Unlock that one first."
    )

    public.client = private.client = viewer
    assert public.names() == ["Bolt"]
    assert private.name not in viewer.api.get("/tables", params={"limit": 1000}).text
    for path in ("", "/records", f"/records/{own}", f"/records/{own}/history", "/export", "/rebuilds"):
        assert private.call("GET", path).status_code == 404
    record = f"/records/{part}"
    posts = ("/records", f"{record}/lock", f"{record}/attachments?field=files&filename=a", "/import")
    for method, path in [("PATCH", record), ("DELETE", record), *(("POST", path) for path in posts)]:
        assert public.call(method, path, json={"fields": {}}).status_code == 403
    assert public.call("POST", "/rebuilds").status_code == 403

    table = firelane.transact(lambda c: resources.find(c, Table, private.name))
    [view] = firelane.transact(lambda c: viewing.views(c, table, reading.scan(c, table), lambda _: False))
    assert view["fields"]["part"] == [{"id": part, "name": part}]


@pytest.mark.only("embedded", because="it needs a deployment of its own, and prunes alike on both")
def test_pruning_forgets_old_changes_and_purged_tables_and_keeps_attached_files(deploy):
    firelane = deploy()
    kept, pruned = (
        Sheet(firelane, {"files": "attachment"}),
        Sheet(firelane, {"files": "attachment"}, project="old"),
    )
    upload = {"params": {"field": "files", "filename": "a"}, "content": b"x"}
    files = [
        one.exact("POST", f"/records/{one.add()}/attachments", **upload)["fields"]["files"][0]
        for one in (kept, pruned)
    ]
    assert "with 1 record;" in firelane.apply({"project": "old"}, prune=True)["warnings"][0]
    firelane.stop()
    folder = next(firelane.folder.rglob(files[0]["id"])).parent

    async def prune_after(days):
        database = SqliteDatabase(firelane.data / "firelane.db")
        parts = SimpleNamespace(settings=SimpleNamespace(topic_retention_days=14), blobs=Blobs(str(folder)))
        tools = SimpleNamespace(
            store=Store(database, None), parts=parts, catalog=SimpleNamespace(rules=Rules())
        )
        await retention.prune(tools, time.time() + days * retention.DAY)
        await database.close()

    for days, records, changes, blobs in ((29, 2, 4, files), (365, 1, 2, files[:1]), (367, 1, 0, files[:1])):
        asyncio.run(prune_after(days))
        assert len(firelane.sql("SELECT seq FROM records")) == records
        assert len(firelane.sql("SELECT seq FROM record_changes")) == changes
        assert {path.name for path in folder.iterdir()} == {file["id"] for file in blobs}


def test_an_import_fires_record_triggers_only_when_asked(firelane):
    parts = Sheet(firelane, {"name": "text"})
    each = firelane.add([{"log": "{{record.name}}"}], {"record": {"table": parts.name, "on": "created"}})
    whole = firelane.add([{"log": "rebuilt"}], {"table": {"tables": [parts.name]}})
    ok(parts.load("name\nquiet\nsilent\n"))
    firelane.wait_runs(whole)
    ok(parts.load("name\nloud\n", fire_triggers=True))
    [run] = firelane.wait_runs(each)
    assert "loud" in firelane.api.get(f"/runs/{run['id']}").text
