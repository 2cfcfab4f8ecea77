"""Automations that records set off, and the steps that change records."""

import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person
from tests.table_calls import Sheet
from tests.trigger_calls import Table, fates, said

LOW = {"all": [{"field": "record.stock", "less_than": 5}]}
DISPATCH = {
    "update_record": {"decrease": {"stock": "{{record.quantity}}"}, "link": "part", "never_below_zero": True}
}
RAN = ("succeeded", None)


def stores(firelane):
    parts = Table(firelane, name="text", stock="number")
    return parts, Table(firelane, quantity="number", part={"link": parts.name})


def test_200_dispatches_against_150_end_at_zero_with_50_failures_though_a_runner_is_killed(deploy):
    firelane = deploy(
        {"scheduler": 0, "ingest-email": 0, "ingest-webhook": 0, "notifier": 0},
        {"FIRELANE_LEASE_SECONDS": "2"},
    )
    parts, dispatches = stores(firelane)
    bolt = parts.add(name="Bolt", stock=150)
    low = firelane.add([{"log": "{{record.name}} is at {{record.stock}}"}], parts.on("matches"), when=LOW)
    dispatch = firelane.add([DISPATCH], dispatches.on("created"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: dispatches.add(quantity=1, part=[bolt]), range(16)))
    rows = "quantity,part\n" + f"1,{bolt}\n" * 184
    ok(dispatches.load(rows, fire_triggers=True))
    eventually(lambda: parts.fields(bolt)["stock"] < 134, interval=0.002)
    firelane.kill("runner")
    [(ended,)] = firelane.sql("select count(*) from runs where ended_at is not null")
    assert ended < 200
    firelane.start()

    runs = firelane.wait_runs(dispatch, 200, timeout=60)
    assert Counter(run["status"] for run in runs) == {"succeeded": 150, "failed": 50}
    assert all("below zero" in run["error"] for run in runs if run["status"] == "failed")
    assert parts.fields(bolt)["stock"] == 0
    assert said(firelane, firelane.wait_runs(low)) == ["Bolt is at 4"]


def test_each_kind_of_change_fires_its_own_automations_and_matches_only_on_entering(firelane):
    parts = Table(firelane, name="text", stock="number", note="text")
    log = [{"log": "{{trigger.summary}}: {{record.stock}}"}]
    created = firelane.add(log, parts.on("created"), when=LOW)
    updated = firelane.add(log, parts.on("updated", fields=["Note"]))
    deleted = firelane.add(log, parts.on("deleted"))
    low = firelane.add(log, parts.on("matches"), when=LOW)
    draft = firelane.add(log, parts.on("created"), activate=False)

    nut = parts.add(name="Nut", stock=9)
    for stock in (4, 3, 8, "2.50"):
        parts.set(nut, stock=stock)
    parts.set(nut, note="Thin")
    parts.delete(nut)
    parts.add(name="Pin", stock=1)

    nut = f'"Nut" in {parts.name}'
    assert sorted(said(firelane, firelane.wait_runs(low, 3))) == [
        f"{nut} began to match (stock): 2.50",
        f"{nut} began to match (stock): 4",
        f'"Pin" in {parts.name} began to match: 1',
    ]
    assert said(firelane, firelane.wait_runs(updated)) == [f"{nut} was updated (note): 2.50"]
    assert said(firelane, firelane.wait_runs(deleted)) == [f"{nut} was deleted: 2.50"]
    assert sorted(fates(firelane.wait_runs(created, 2))) == [("skipped", "condition"), RAN]
    assert firelane.runs(draft) == []

    pressed = firelane.wait_run(firelane.act(deleted, "run")["run_id"])
    assert pressed["steps"][0]["output"] == f'Started by admin for "Pin" in {parts.name}: 1'
    firelane.act(low, "pause")
    parts.add(name="Cap", stock=0)
    assert fates(firelane.wait_runs(low, 4))[-1] == ("skipped", "paused")


def test_tokens_reach_through_links_and_people_and_keep_numbers_exact(firelane, sink):
    makers = Table(firelane, name="text", city="text")
    parts = Table(firelane, name="text", price="number", maker={"link": makers.name})
    orders = Table(firelane, name="text", parts={"link": parts.name}, owner="people", due="date")
    acme = makers.add(name="Acme", city="Lund")
    bolt = parts.add(name="Bolt", price="0.10000000000000000001", maker=[acme])
    nut, target = parts.add(name="Nut"), sink.target()
    body = {
        "said": "{{record.parts}} for {{record.owner}} in {{table.name}} of {{workspace.name}}",
        "ids": "{{record.parts.ids}}",
        "city": "{{record.parts.0.maker.city}}",
        "to": "{{record.owner.email}}",
        "url": "{{record.url}}",
        "price": "{{record.parts.0.price}}",
    }
    name = firelane.add(
        [{"wait": {"until": "{{record.due}}"}}, {"http": {"url": target.url, "json": body}}],
        orders.on("created"),
        when=[
            {"field": "record.parts.0.maker.city", "equals": "Lund"},
            {"field": "workspace.name", "equals": "default"},
        ],
        concurrency={"overlap": "queue", "key": "{{record.id}}"},
    )
    id = orders.add(name="First", parts=[bolt, nut], owner=["admin@example.com"], due="2020-01-01")
    orders.add(name="Later", parts=[bolt], due="2999-01-01")

    [request] = target.wait()
    assert b'"price":0.10000000000000000001' in request.body
    assert request.json | {"price": 0} == {
        "said": f"Bolt, Nut for admin in {orders.name} of default",
        "ids": [bolt, nut],
        "city": "Lund",
        "to": "admin@example.com",
        "url": f"{firelane.url}/tables/{orders.name}/records/{id}",
        "price": 0,
    }
    [waiting] = eventually(lambda: firelane.runs(name, status="waiting"))
    ok(firelane.api.post(f"/runs/{waiting['id']}/cancel"))


def test_hidden_and_oversized_values_reach_the_run_but_not_its_stored_fire(firelane, sink):
    texts = Table(firelane, **dict.fromkeys("abcd", "text") | {"name": "text"})
    staff = Table(firelane, name="text", pay={"type": "number", "history": False}, texts={"link": texts.name})
    target = sink.target()
    body = {
        "pay": "{{record.pay}}",
        "texts": [f"{{{{record.texts.{n}.{f}}}}}" for n in range(3) for f in "abcd"],
    }
    name = firelane.add(
        [{"http": {"url": target.url, "json": body}}],
        staff.on("created"),
        when=[{"field": "record.pay", "greater_than": 50_000}],
    )
    long = [texts.add(**dict.fromkeys("abcd", "x" * 100_000)) for _ in range(3)]
    staff.add(name="Ada", pay=987_654, texts=long)
    staff.add(name="Bo", pay=43_219)

    assert target.wait()[0].json == {"pay": 987_654, "texts": ["x" * 100_000] * 12}
    runs = firelane.wait_runs(name, 2)
    assert sorted(fates(runs)) == [("skipped", "condition"), RAN]
    query = "select record from fires join runs on runs.seq = fires.seq where runs.id in (:a, :b)"
    stored = b"".join(fire for (fire,) in firelane.sql(query, a=runs[0]["id"], b=runs[1]["id"]))
    assert b"Ada" in stored
    assert len(stored) < 10_000
    skipped = next(run for run in runs if run["status"] == "skipped")
    assert "43219" not in skipped["detail"]
    again = ok(firelane.api.post(f"/runs/{skipped['id']}/rerun"))["run_id"]
    assert firelane.wait_run(again)["reason"] == "condition"
    assert not any(pay in stored for pay in (b'pay\\":', b"is 43219"))


def test_a_step_fails_on_a_hidden_value_that_went_with_its_record(firelane):
    staff = Table(firelane, name="text", pay={"type": "number", "history": False})
    name = firelane.add([{"log": "{{record.name}}"}, {"log": "{{record.pay}}"}], staff.on("deleted"))
    staff.delete(staff.add(name="Ada", pay=1))
    [run] = firelane.wait_runs(name)
    run = firelane.wait_run(run["id"], "failed")
    assert run["steps"][0]["output"] == "Ada"
    assert "{{record.pay}} was not stored with the fire" in run["error"]


def test_a_refused_write_quotes_nothing_that_is_kept_out_of_history(firelane):
    staff = Table(firelane, name={"history": False}, pay={"type": "number", "history": False})
    cut = {"update_record": {"decrease": {"pay": 1_000_000}, "never_below_zero": True}}
    name = firelane.add([cut], staff.on("created"))
    id = staff.add(name="Ada", pay=987_654)
    [run] = firelane.wait_runs(name)
    assert run["error"].endswith(f"'{id}': pay would go below zero. Nothing was changed")


def test_a_removed_field_does_not_pass_for_empty_in_every_record(firelane):
    bills = Table(firelane, name="text", count="number", late="boolean")
    march = bills.add(name="March", count=1)
    find = {"table": bills.name, "where": [{"field": "item.count", "not_equals": 1}]}
    finder = firelane.add(
        [{"find_records": find}, {"update_record": {"target": "found", "set": {"late": True}}}]
    )
    chaser = firelane.add(
        [{"log": "{{record.name}}"}],
        {"schedule": {"cron": "0 0 1 1 *", "table": bills.name}},
        when=[{"field": "record.count", "not_equals": 1}],
    )
    unpaid, log = [{"field": "record.count", "not_equals": 1}], {"log": "{{record.name}}"}
    judged = firelane.add([log], bills.on("updated"), when=unpaid)
    keyed = firelane.add([log], bills.on("updated"), debounce={"period": "1s", "key": "{{record.count}}"})
    checking = firelane.add([{"continue_if": unpaid}, log], bills.on("updated"))
    copying = firelane.add([{"update_record": {"set": {"name": "{{record.count}}"}}}], bills.on("updated"))
    ok(bills.define({"name": "text", "paid": {"type": "number", "was": "count"}, "late": "boolean"}))
    gone = "no longer has the field 'count'"
    assert gone in firelane.wait_run(firelane.fire(finder), "failed")["error"]
    assert gone in firelane.api.post(f"/automations/{chaser}/run").json()["detail"]
    assert gone in firelane.api.get(f"/automations/{chaser}/why").text
    bills.set(march, paid=2)
    for name in (judged, keyed):
        [entry] = firelane.wait_runs(name)
        assert (fates([entry]), gone in entry["detail"]) == ([("skipped", "no_record")], True)
    for name in (checking, copying):
        assert "'count', which this step reads" in firelane.wait_runs(name, status="failed")[0]["error"]
    assert bills.all() == [{"name": "March", "paid": 2, "late": False}]


def test_a_search_with_no_limit_finds_every_record_or_fails(firelane):
    sheet = Sheet(firelane, {"stock": "number"})
    ok(sheet.load("stock\n" + "".join(f"{number}\n" for number in range(1001))))
    where = [{"field": "item.stock", "less_than": "{{webhook.under}}"}]
    name = firelane.add([{"find_records": {"table": sheet.name, "where": where}}])
    run = firelane.wait_run(firelane.fire(name, {"under": 1000}), "succeeded")
    assert run["steps"][0]["output"]["count"] == 1000
    assert "1,001 records match" in firelane.wait_run(firelane.fire(name, {"under": 1001}), "failed")["error"]


def test_steps_create_find_and_update_records_and_say_what_they_left_out(firelane):
    parts, dispatches = stores(firelane)
    ids = [parts.add(name=name, stock=stock) for name, stock in (("A", 1), ("B", 50), ("C", 2), ("D", 3))]
    few = {
        "table": parts.name,
        "where": [{"field": "item.stock", "less_than": "{{webhook.under}}"}],
        "limit": 2,
    }
    name = firelane.add(
        [
            {"find_records": few},
            {"update_record": {"target": "found", "increase": {"stock": 0.5}}},
            {"log": "{{found.count}}: {{found.names}}"},
            {"find_records": few | {"for_each": True}},
            {"wait": "0.01s"},
            {
                "create_record": {
                    "table": dispatches.name,
                    "fields": {"quantity": "{{item.stock}}", "part": "{{item.id}}"},
                }
            },
            {"update_record": {"increase": {"stock": "{{webhook.more}}"}}},
        ]
    )
    run = firelane.wait_run(firelane.fire(name, {"under": 5, "more": 10}), "succeeded")
    assert run["steps"][2]["output"] == "2: A, C"
    assert "left out 1 more" in run["steps"][0]["log"][0]
    assert [part["stock"] for part in parts.all()] == [11.5, 50, 12.5, 3]
    assert dispatches.all() == [{"quantity": 1.5, "part": [ids[0]]}, {"quantity": 2.5, "part": [ids[2]]}]
    assert parts.history(ids[0])[0]["author"] == f"Automation · {name}"

    run = firelane.wait_run(firelane.fire(name, {"under": 5}), "partly_failed")
    assert "{{webhook.more}} is missing, and the amount for stock needs it" in run["error"]
    assert parts.fields(ids[3])["stock"] == 3.5


def test_one_step_changes_at_most_a_thousand_linked_records(firelane):
    parts, dispatches = stores(firelane)
    names = [f"p{number}" for number in range(1001)]
    ok(parts.load("name\n" + "\n".join(names)))
    ok(dispatches.load(f'part\n"{",".join(names[:500])}"\n"{",".join(names[500:])}"\n'))
    update = {"target": "found", "link": "part", "increase": {"stock": 1}}
    name = firelane.add([{"find_records": {"table": dispatches.name}}, {"update_record": update}])
    assert "link to 1,001" in firelane.wait_run(firelane.fire(name), "failed")["error"]
    assert parts.names(filter="stock=1") == []


def test_a_rerun_from_the_failed_step_does_not_count_again_and_a_self_trigger_stops(firelane, sink):
    parts = Table(firelane, name="text", stock="number", note="text")
    target, secret = (
        sink.target(script=[400], body=b'{"echo": "hunter2-hunter2"}'),
        firelane.add_secret("hunter2-hunter2"),
    )
    more = {"update_record": {"increase": {"stock": 1}}}
    call = {"id": "call", "http": {"url": target.url, "headers": {"key": f"{{{{secrets.{secret}}}}}"}}}
    note = {"update_record": {"set": {"note": "{{steps.call.json.echo}}"}}}
    name = firelane.add([more, call, note], parts.on("created"))
    id = parts.add(name="Nut")
    [failed] = firelane.wait_runs(name, status="partly_failed")
    ok(firelane.api.post(f"/runs/{failed['id']}/rerun", json={"from_failed_step": True}))
    firelane.wait_runs(name, status="succeeded")
    assert parts.fields(id) == {"name": "Nut", "stock": 1, "note": "[secret]"}
    ok(firelane.api.post(f"/runs/{failed['id']}/rerun", json={"force": True}))
    firelane.wait_runs(name, 2, status="succeeded")
    assert parts.fields(id)["stock"] == 2

    loop = firelane.add([more], parts.on("updated"))
    parts.set(id, stock=10)
    assert sorted(fates(firelane.wait_runs(loop, 4))) == [("skipped", "loop_guard"), RAN, RAN, RAN]
    assert parts.fields(id)["stock"] == 13


def test_a_table_that_became_private_fires_nothing_elsewhere_and_cannot_be_written(firelane):
    project = f"project-{uuid.uuid4().hex[:10]}"
    parts = Table(firelane, project, name="text")
    ok(firelane.api.patch(f"/projects/{project}", json={"shared": True}))
    outside = firelane.add([{"log": "{{record.name}}"}], parts.on("created"))
    writer = firelane.add([{"create_record": {"table": parts.name}}])
    parts.add(name="Seen")
    firelane.wait_runs(outside)
    firelane.sql("update projects set shared = false where name = :name", name=project)
    parts.add(name="Unseen")
    assert "private" in firelane.wait_run(firelane.fire(writer), "failed")["error"]
    assert said(firelane, firelane.runs(outside)) == ["Seen"]
    assert "private to another project" in firelane.api.get(f"/automations/{outside}/why").text


def test_a_link_into_a_table_that_became_private_shows_only_ids(firelane):
    project = f"project-{uuid.uuid4().hex[:10]}"
    makers = Table(firelane, project, name="text")
    ok(firelane.api.patch(f"/projects/{project}", json={"shared": True}))
    parts, acme = Table(firelane, name="text", maker={"link": makers.name}), makers.add(name="Acme")
    name = firelane.add([{"log": "{{record.maker}}"}], parts.on("created"))
    firelane.sql("update projects set shared = false where name = :name", name=project)
    bolt = parts.add(name="Bolt", maker=[acme])
    assert said(firelane, firelane.wait_runs(name)) == [acme]
    assert parts.records()[0]["names"] == {acme: "Acme"}

    with Person(firelane) as parts.client:
        assert parts.records()[0]["names"] == {acme: acme}
        for path in (f"/records/{bolt}", f"/records/{bolt}/history", "/export"):
            assert acme in (text := parts.call("GET", path).text) and "Acme" not in text
        assert parts.names(search="acme") == parts.names(filter="maker~acme") == []


def test_apply_names_what_a_step_on_records_lacks(firelane):
    tables = {
        "some-parts": {"fields": {"name": "text", "stock": "number", "pay": {"history": False}}},
        "some-orders": {"fields": {"part": {"link": "some-parts"}, "owner": "people"}},
    }
    part, order = ({"record": {"table": name, "on": "created"}} for name in tables)
    hook, log = {"webhook": {}}, [{"log": "x"}]
    update = {"update_record": {"set": {"name": "x"}}}
    cases = [
        (hook, {"steps": [update]}, "needs a triggering record"),
        (hook, {"workflow": "some-update"}, "needs a triggering record"),
        (hook, {"steps": [{"ai": {"prompt": "x", "save_to": "name"}}]}, "needs a triggering record"),
        (part, {"steps": [{"ai": {"prompt": "x", "save_to": "nme"}}]}, "did you mean 'name'"),
        (order, {"steps": [{"ai": {"prompt": "x", "save_to": "part"}}]}, "part is a link field"),
        (order, {"workflow": "some-update"}, "no field 'name'"),
        (part, {"steps": [{"log": "{{record.stok}}"}]}, "did you mean 'stock'"),
        (order, {"steps": [{"log": "{{record.part.stok}}"}]}, "did you mean 'stock'"),
        (order, {"steps": [{"log": "{{record.owner.phone}}"}]}, "a people field has"),
        (part, {"steps": [{"update_record": {"increase": {"name": "{{inputs.n}}"}}}]}, "only a number"),
        (part, {"steps": [{"update_record": {"set": {"stock": "many"}}}]}, "not a number"),
        (part, {"steps": [{"update_record": {"link": "name", "set": {"a": 1}}}]}, "not a link field"),
        (part, {"steps": [{"update_record": {"set": {"name": "{{secrets.key}}"}}}]}, "a secret cannot"),
        (part, {"steps": [{"update_record": {"target": "found", "set": {"name": 1}}}]}, "no find_records"),
        (hook, {"steps": [{"log": "{{found.count}}"}]}, "no find_records step comes before"),
        (hook, {"steps": [{"log": "{{ai.answer}}"}]}, "no ai step comes before"),
        (
            hook,
            {"steps": [{"find_records": {"table": "some-parts"}}, {"log": "{{item.id}}"}]},
            "inside for_each",
        ),
        (hook, {"agent": "nobody", "task": "{{record.name}}"}, "always empty"),
        (part, {"steps": log, "debounce": {"period": "1s", "key": "{{record.pay}}"}}, "out of history"),
        ({"record": {"table": "some-parts", "on": "matches"}}, {"steps": log}, "matches needs"),
        ({"record": {"table": "some-parts", "on": "updated", "fields": "stok"}}, {"steps": log}, "'stock'"),
    ]
    for trigger, rest, words in cases:
        file = {
            "tables": tables,
            "workflows": {"some-update": {"steps": [update]}},
            "automations": {"some-automation": {"trigger": trigger, **rest}},
        }
        answer = firelane.api.post("/apply", json=file, params={"dry_run": True})
        assert (answer.status_code, words in answer.text) == (422, True), (words, answer.text)
