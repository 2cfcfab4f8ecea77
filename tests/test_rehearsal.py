"""Rehearsing each kind of trigger."""

import json
import time
import uuid

from firelane_store.sequence import seq_at
from tests.harness.client import ok
from tests.harness.people import Person
from tests.table_calls import refusal
from tests.trigger_calls import Table

LOG = [{"log": "x"}]
DAY = 86400


def ask(client, name="never-saved", days=30, project=None, **definition):
    body = {"days": days, "definition": definition or None, "project": project}
    return client.api.post(f"/automations/{name}/rehearse", json=body)


def rehearse(client, *arguments, **definition):
    return ok(ask(client, *arguments, **definition))


def unknown(done):
    return {one["kind"] for one in done["cannot_know"]}


def contacts(done):
    return {one["address"]: (one["times"], one["uncertain"]) for one in done["recipients"]}


def mail(to, text="Hello"):
    return {"email": {"to": [to], "subject": "News", "text": text}}


def age(firelane, record, days):
    """Move the latest change of a record into the past."""
    [(seq, at)] = firelane.sql(
        "select seq, at from record_changes where record_seq = :record order by seq desc limit 1",
        record=int(record[3:], 16),
    )
    moved = {"old": seq, "new": seq - seq_at(days * DAY), "at": at - days * DAY}
    firelane.sql("update record_changes set seq = :new, at = :at where seq = :old", **moved)


def test_changes_are_replayed_through_a_rule_that_never_existed_and_nothing_comes_of_it(firelane, sink):
    makers, target, secret = Table(firelane, name="text"), sink.target(), firelane.add_secret("hunter2-key")
    pin = {"type": "text", "history": False}
    parts = Table(firelane, name="text", stock="number", owner="text", pin=pin, maker={"link": makers.name})
    for days in (40, 5):
        age(firelane, parts.add(name=f"Old {days}", stock=1, owner="bo@example.com"), days)
    bolt = parts.add(name="Bolt", stock=9, owner="Ann <ANN@example.com>", pin="4711")
    for stock in (4, 3, 8, 2):
        parts.set(bolt, stock=stock)
    ok(parts.load("name,stock\nQuiet,1\n"))
    rows = "".join(f"Nut {number},0,ann@example.com\n" for number in range(10))
    ok(parts.load(f"name,stock,owner\n{rows}", fire_triggers=True))
    headers = {"x-key": f"{{{{secrets.{secret}}}}}"}
    call = {"http": {"url": target.url, "headers": headers, "json": {"left": "{{record.stock}}"}}}
    rule = {"trigger": parts.on("matches"), "when": [{"field": "record.stock", "less_than": 5}]}

    done = rehearse(firelane, **rule, steps=[call, mail("{{record.owner}}")])
    assert (done["fires"], done["records"], done["skipped"]) == (13, 12, {"quiet_import": 1})
    assert len(done["by_day"]) == 31 and [day["fires"] for day in done["by_day"] if day["fires"]] == [1, 12]
    assert done["bursts"] == done["by_day"][-1:]
    assert contacts(done) == {"ann@example.com": (12, 0), "bo@example.com": (1, 0)}
    assert (done["contacted_more_than_once"], done["difference"]) == (1, None)
    request = done["samples"][0]["requests"][0]
    assert (request["headers"]["x-key"], request["body"]) == ("[secret]", '{"left":0}')
    assert unknown(done) == {"outside_responses"}

    each = [{"continue_if": {"field": "trigger.changed", "equals": "stock"}}, mail("{{run.id}}@example.com")]
    assert rehearse(firelane, **rule, steps=each)["recipient_count"] == 2

    taking = [{"update_record": {"decrease": {"stock": "{{record.stock}}"}}}]
    parts.add(name="Uncounted")
    done = rehearse(firelane, days=1, trigger=parts.on("created"), steps=taking)
    assert (done["fires"], done["failed"]) == (12, 1) and "the amount for stock" in done["errors"][0]["error"]

    makers.delete(makers.add(name="Acme"))
    steps = [{"update_record": {"set": {"owner": "{{record.pin}}{{record.maker}}"}}}]
    done = rehearse(firelane, days=400, **rule, steps=steps)
    assert (done["fires"], done["capped"], len(done["by_day"])) == (14, True, 367)
    assert unknown(done) == {
        "window",
        "fields_out_of_history",
        "linked_records",
        "deleted_records",
        "own_writes",
    }
    assert done["since"][:10] in done["cannot_know"][0]["detail"]
    assert not target.requests and parts.fields(bolt)["owner"] == "Ann <ANN@example.com>"
    assert firelane.api.get("/automations/never-saved").status_code == 404


def test_a_removed_field_skips_or_fails_as_it_would_for_real(firelane):
    parts = Table(firelane, name="text", stock="number")
    parts.add(name="Bolt", stock=1)
    empty, daily = [{"field": "record.stock", "is_empty": True}], {"every": "1d", "table": parts.name}
    judging = firelane.add(LOG, parts.on("matches"), activate=False, when=empty)
    sweeping = firelane.add(LOG, {"schedule": daily}, activate=False, when=empty)
    printing = firelane.add([mail("a@example.com", "{{record.stock}}")], parts.on("created"), activate=False)
    ok(parts.define({"name": "text"}))
    for name, entries in ((judging, 1), (sweeping, 30)):
        done = rehearse(firelane, name)
        assert (done["fires"], done["skipped"]) == (0, {"no_record": entries})
    done = rehearse(firelane, printing)
    assert (done["failed"], done["recipients"]) == (1, []) and "removed" in done["errors"][0]["error"]


def test_kept_webhooks_show_how_a_new_version_differs_from_the_live_one(firelane, tmp_path):
    def version(least, text):
        each = {"for_each": {"items": "{{webhook.people}}", "steps": [mail("{{item}}", text)]}}
        steps = [{"continue_if": {"field": "webhook.n", "not_equals": 4}}, each]
        return {"trigger": {"webhook": {}}, "when": [{"field": "webhook.n", "in": least}], "steps": steps}

    name = firelane.add(**version([1, 2, 4], "Hello"))
    for n in range(1, 6):
        firelane.fire(name, {"n": n, "people": [f"p{n}@example.com", "all@example.com"]})
    firelane.post(name, {"n": 2}, headers={"x-webhook-signature": "0" * 64})
    runs = firelane.wait_runs(name, 6)

    saved = rehearse(firelane, name)
    assert (saved["fires"], saved["skipped"], saved["stopped"]) == (3, {"condition": 2}, 1)
    assert unknown(saved) == {"turned_away", "not_listening"}
    assert "window" in unknown(rehearse(firelane, name, days=365))
    draft = version([2, 3, 4, 5], "Hi {{webhook.n}}")
    change = rehearse(firelane, name, **draft)["difference"]
    assert [change[key] for key in ("live_fires", "fires_gained", "fires_lost")] == [3, 2, 1]
    assert change["recipients_gained"] == ["p3@example.com", "p5@example.com"]
    assert (change["recipients_lost"], change["requests_changed"]) == (["p1@example.com"], 1)
    [sample] = change["samples"]
    assert (sample["live_requests"][0]["body"], sample["requests"][0]["body"]) == ("Hello", "Hi 2")

    hook = {"trigger": {"webhook": {}}}
    calm = rehearse(firelane, name, **hook, steps=LOG, debounce={"period": "1h"})
    assert (calm["fires"], calm["skipped"]) == (1, {"debounced": 4})
    slow = rehearse(firelane, name, **hook, steps=LOG, throttle={"limit": 2, "period": "1h"})
    assert (slow["fires"], slow["delayed"], round(slow["longest_delay_seconds"] / 3600)) == (5, 3, 2)
    answered = [{"field": "steps.a.json.ok", "equals": True}, {"field": "webhook.n", "at_most": 2}]
    steps = [
        {"id": "a", "http": {"url": "https://example.com/{{webhook.people.1}}"}},
        {"continue_if": answered},
        {"approval": {"approvers": ["Boss@example.com", "{{steps.a.json.who}}"]}},
        mail("{{webhook.nobody}}"),
    ]
    unsure = rehearse(firelane, name, **hook, steps=steps)
    assert (contacts(unsure), unsure["stopped"], unsure["failed"]) == ({"boss@example.com": (2, 2)}, 3, 2)
    assert "{{webhook.nobody}} is missing" in unsure["errors"][0]["error"]

    waiting = [{"wait": {"until": "{{webhook.due}}"}}, mail("a@example.com")]
    undated = rehearse(firelane, name, **hook, steps=waiting)
    assert (undated["failed"], undated["recipient_count"]) == (5, 0)
    waiting = [steps[0], {"wait": {"until": "{{steps.a.json.due}}"}}]
    assert [rehearse(firelane, name, **hook, steps=waiting)[key] for key in ("failed", "requests")] == [0, 5]

    wrong = ask(firelane, name, **hook, steps=[{"log": "{{nothing.here}}"}])
    assert wrong.status_code == 422 and wrong.json()["errors"][0]["path"] == ["definition", "steps", 0, "log"]
    file = tmp_path / "draft.json"
    file.write_text(json.dumps({"automations": {name: draft}}))
    printed = firelane.cli("rehearse", name, "--file", str(file)).stdout
    assert "2 gained and 1 lost, against 3" in printed and "all@example.com" in printed
    assert firelane.runs(name) == runs and firelane.automation(name)["version"] == 1


def test_events_that_nobody_heard_and_rebuilds_are_replayed_with_a_connectors_recipients(firelane):
    event, texts = f"order.{uuid.uuid4().hex}", f"texts-{uuid.uuid4().hex[:8]}"
    for id in ("a", "b", "a"):
        ok(firelane.api.post("/events", json={"name": event, "id": id, "data": {"to": "a@example.com"}}))
    letter = {"from": "us@example.com", "to": "{{event.data.to}}", "subject": "Hi", "text": "Hi"}
    steps = [{"connector": {"connection": texts, "action": "send_email", "with": letter}}]
    done = rehearse(
        firelane,
        connections={texts: {"app": "resend", "secret": "not-set-yet"}},
        automations={"never-saved": {"trigger": {"event": {"name": event}}, "steps": steps}},
    )
    assert (done["fires"], contacts(done), done["capped"]) == (2, {"a@example.com": (2, 0)}, True)
    assert done["samples"][0]["requests"][0]["target"] == "POST https://api.resend.com/emails"
    assert len(done["by_day"]) == 15 and "not-set-yet" in done["warnings"][0]
    name, key = f"texting-{uuid.uuid4().hex[:8]}", firelane.add_secret("re_key")
    connection = {"app": "resend", "secret": key}
    automations = {name: {"trigger": {"event": {"name": event}}, "steps": steps}}
    firelane.apply({"connections": {texts: connection}, "automations": automations}, activate=False)
    moved = rehearse(
        firelane, name, connections={texts: connection | {"base_url": "https://example.com"}}, automations={}
    )
    assert moved["difference"]["requests_changed"] == 2

    table = Table(firelane, name="text")
    for report in ({}, {"error": "dbt failed"}, {}, {}):
        table.rebuild(**report)
    done = rehearse(firelane, trigger={"table": {"tables": [table.name], "runs_per_day": 2}}, steps=LOG)
    assert (done["fires"], done["skipped"], unknown(done)) == (2, {"daily_limit": 1}, {"overlap"})


def test_a_manual_trigger_replays_its_presses_with_their_inputs(firelane):
    steps = [{"continue_if": {"field": "inputs.to", "equals": "nobody"}}]
    name = firelane.add(steps, {"manual": {}}, inputs={"to": "a@example.com"})
    for inputs in ({}, {"to": "b@example.com"}):
        firelane.wait_run(
            ok(firelane.api.post(f"/automations/{name}/run", json={"inputs": inputs}))["run_id"]
        )
    draft = {"trigger": {"manual": {}}, "inputs": {"to": "c@example.com"}, "steps": [mail("{{inputs.to}}")]}
    done = rehearse(firelane, name, **draft)
    assert (done["fires"], done["difference"]["requests_changed"], unknown(done)) == (2, 2, set())
    assert contacts(done) == {"b@example.com": (1, 0), "c@example.com": (1, 0)}
    assert done["samples"][0]["about"].startswith("Started by")


def test_schedules_go_by_their_calendar_and_over_the_records_as_they_then_were(firelane):
    every_second = {"schedule": {"every": "1s"}}
    done = rehearse(firelane, days=365, trigger=every_second, steps=[mail("a@example.com")])
    assert contacts(done) == {"a@example.com": (365 * DAY, 0)} and done["fires"] == 365 * DAY
    assert (done["by_day"][1]["fires"], done["bursts"], done["capped"]) == (DAY, [], False)
    when = [{"field": "schedule.at", "contains": "0Z"}]
    done = rehearse(firelane, days=365, trigger=every_second, when=when, steps=LOG)
    assert (done["fires"], done["capped"]) == (2000, True)

    parts, hour = Table(firelane, name="text", stock="number"), (time.gmtime().tm_hour + 12) % 24
    bolt, nut = parts.add(name="Bolt", stock=1), parts.add(name="Nut", stock=1)
    age(firelane, bolt, 10)
    age(firelane, nut, 6)
    parts.set(bolt, stock=9)
    age(firelane, bolt, 4)
    parts.delete(nut)
    daily, low = {"cron": f"0 {hour} * * *", "table": parts.name}, [{"field": "record.stock", "less_than": 5}]
    name = firelane.add(LOG, {"schedule": daily}, activate=False, when=low)
    done = rehearse(firelane, name)
    assert [day["fires"] for day in done["by_day"] if day["fires"]] == [1, 1, 1, 1, 2, 2, 1, 1, 1, 1]
    assert rehearse(firelane, name, days=5)["fires"] == 6
    done = rehearse(firelane, name, trigger={"schedule": daily | {"limit": 1}}, when=low, steps=LOG)
    assert (done["records"], done["skipped"], done["difference"]["fires_lost"]) == (2, {"record_limit": 2}, 2)


def test_a_draft_that_matches_too_many_records_does_not_cut_short_those_of_the_live_version(firelane):
    parts = Table(firelane, name="text")
    ok(parts.load("name\n" + "Nut\n" * 25_000 + "Bolt\n"))
    # Without their log, the records have been there all along.
    table = "select id from definitions where name = :name"
    firelane.sql(f"delete from record_changes where table_id in ({table})", name=parts.name)
    daily = {"schedule": {"every": "1d", "table": parts.name}}
    name = firelane.add(LOG, daily, activate=False, when=[{"field": "record.name", "equals": "Bolt"}])
    done = rehearse(firelane, name, days=1, trigger=daily, steps=LOG)
    assert (done["fires"], done["difference"]["fires_lost"], "records" in unknown(done)) == (100, 1, True)


def test_nothing_private_shows_through_a_rehearsal(firelane):
    owner, outsider, viewer = Person(firelane), Person(firelane), Person(firelane, "viewer")
    table, event = Table(owner, owner.project, name="text"), f"private.{uuid.uuid4().hex}"
    table.add(name="Confidential")
    ok(owner.api.post("/events", json={"name": event, "project": owner.project}))
    hook = owner.add(LOG)
    owner.wait_run(owner.fire(hook))
    triggers = [
        table.on("created"),
        {"schedule": {"every": "1s", "table": table.name}},
        {"table": {"tables": [table.name]}},
    ]
    for trigger in triggers:
        assert "does not exist" in refusal(ask(outsider, trigger=trigger, steps=LOG), 422)
        assert ask(outsider, project=owner.project, trigger=trigger, steps=LOG).status_code == 403
    listening = {"trigger": {"event": {"name": event}}, "steps": LOG}
    assert [rehearse(person, **listening)["fires"] for person in (owner, outsider)] == [1, 0]
    assert (rehearse(owner, hook)["fires"], ask(outsider, hook).status_code) == (1, 404)
    assert "name is taken" in refusal(ask(outsider, hook, trigger={"webhook": {}}, steps=LOG), 422)
    assert "no automation" in refusal(ask(outsider, hook, automations={}), 422)
    assert ask(viewer, **listening).status_code == 403
