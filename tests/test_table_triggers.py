"""Schedules with a table, and the trigger on rebuilds."""

import time

from firelane_contracts.moments import rfc3339
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person
from tests.trigger_calls import Table, fates, said

RAN, OVERLAP = ("succeeded", None), ("skipped", "overlap")


def test_a_slot_runs_for_each_matching_record_and_only_slots_overlap(firelane, sink):
    parts, target = Table(firelane, name="text", stock="number"), sink.target(hold=True)
    for name, stock in zip("ABCDE", (1, 9, 2, 3, 4), strict=True):
        parts.add(name=name, stock=stock)
    name = firelane.add(
        [{"http": {"url": target.url, "json": {"name": "{{record.name}}", "at": "{{schedule.at}}"}}}],
        {"schedule": {"every": "1s", "table": parts.name, "limit": 3}},
        when=[{"field": "record.stock", "less_than": 5}],
    )
    requests = target.wait(3)
    firelane.wait_runs(name, 2, status="skipped")
    firelane.act(name, "pause")
    assert sorted(request.json["name"] for request in requests) == ["A", "C", "D"]
    assert len({request.json["at"] for request in requests}) == 1
    limit, overlap, *_ = firelane.runs(name, status="skipped")
    assert fates([limit, overlap]) == [("skipped", "record_limit"), OVERLAP]
    assert "left out 1" in limit["detail"]
    why = ok(firelane.api.get(f"/automations/{name}/why", params={"at": requests[0].json["at"]}))
    assert any(" is a slot. Run " in finding["text"] for finding in why["findings"])
    target.hold = False


def test_records_over_the_limit_get_the_next_turn_and_the_maintainers_are_told(firelane):
    parts = Table(firelane, name="text")
    for letter in "ABCDE":
        parts.add(name=letter)
    schedule = {"cron": "0 0 1 1 *", "table": parts.name, "limit": 2}
    name = firelane.add([{"log": "{{record.name}}"}], {"schedule": schedule})
    firelane.act(name, "backfill", since="2020-01-01T00:00:00Z", until="2022-06-01T00:00:00Z")
    assert said(firelane, firelane.wait_runs(name, 6, status="succeeded")) == list("ABCDEA")
    firelane.act(name, "run")
    assert said(firelane, firelane.wait_runs(name, 8, status="succeeded")[6:]) == list("BC")
    about = {"kind": "record_limit", "automation": name}
    [told] = eventually(lambda: ok(firelane.api.get("/notifications", params=about))["items"])
    assert "left records out" in told["title"]


def test_backfill_and_run_now_go_through_the_records_and_a_slot_has_one_turn(firelane):
    parts = Table(firelane, name="text")
    name = firelane.add(
        [{"log": "{{today}} {{record.name}}"}], {"schedule": {"cron": "0 0 1 1 *", "table": parts.name}}
    )
    assert firelane.api.post(f"/automations/{name}/run").status_code == 409
    parts.add(name="A")
    parts.add(name="B")
    years = {"since": "2020-01-01T00:00:00Z", "until": "2021-06-01T00:00:00Z"}
    firelane.act(name, "backfill", **years)
    lines = said(firelane, firelane.wait_runs(name, 4))
    assert lines == ["2020-01-01 A", "2020-01-01 B", "2021-01-01 A", "2021-01-01 B"]
    parts.add(name="C")
    assert firelane.act(name, "backfill", **years)["already_run"] == 2
    firelane.act(name, "run")
    today = rfc3339(time.time())[:10]
    assert said(firelane, firelane.wait_runs(name, 7)[4:]) == [f"{today} {letter}" for letter in "ABC"]


def test_a_people_field_gives_a_mail_one_recipient_for_each_person(firelane):
    invoices = Table(firelane, name="text", owners="people")
    mail = {"to": "{{record.owners.email}}", "subject": "{{record.name}}", "text": "Overdue"}
    name = firelane.add([{"email": mail}], invoices.on("created"))
    with Person(firelane) as other:
        invoices.add(name="March", owners=["admin@example.com", other.email])
        [sent] = said(firelane, firelane.wait_runs(name))
    assert sent["to"] == ["admin@example.com", other.email]


def test_skipped_rebuilds_get_one_catch_up_with_the_latest_table_within_the_daily_limit(firelane, sink):
    first, second, target = Table(firelane, a="text"), Table(firelane, a="text"), sink.target(hold=True)
    trigger = {"table": {"tables": [first.name, second.name], "runs_per_day": 2}}
    name = firelane.add([{"http": {"url": target.url, "json": "{{trigger.summary}}"}}], trigger)
    first.rebuild(id="once")
    target.wait()
    first.rebuild(id="once")
    for count, table in enumerate((first, first, second), 1):
        table.rebuild()
        skipped = firelane.wait_runs(name, count)
    target.hold = False

    ran = firelane.wait_runs(name, 2, status="succeeded")
    assert [request.json for request in target.requests] == [
        f"The table {t.name} was rebuilt" for t in (first, second)
    ]
    assert fates(skipped) == [OVERLAP] * 3
    assert all(f"Run {ran[1]['id']} will catch up" in entry["detail"] for entry in skipped)
    second.rebuild()
    assert fates(firelane.wait_runs(name, 6))[-1] == ("skipped", "daily_limit")
    pressed = firelane.wait_run(firelane.act(name, "run")["run_id"])
    assert pressed["status"] == "succeeded"


def test_an_automation_that_rebuilds_its_own_table_stops_after_three_catch_ups(firelane):
    table, token = Table(firelane, a="text"), firelane.add_secret(firelane.token)
    report = {
        "url": f"{firelane.url}/api/v1/tables/{table.name}/rebuilds",
        "headers": {"authorization": f"Bearer {{{{secrets.{token}}}}}"},
        "json": {},
    }
    heard = {"event": f"{table.name}.go", "match": {"run": "{{run.id}}"}, "timeout": "1m"}
    name = firelane.add([{"http": report}, {"wait_for_event": heard}], {"table": {"tables": [table.name]}})
    table.rebuild()
    for count in range(1, 5):
        skipped = firelane.wait_runs(name, count, status="skipped")
        ok(
            firelane.api.post(
                "/events", json={"name": heard["event"], "data": {"run": skipped[-1]["blocked_by"]}}
            )
        )
    firelane.wait_runs(name, 4, status="succeeded")
    assert ["No catch-up is queued" in entry["detail"] for entry in skipped] == [False, False, False, True]
    assert len(firelane.runs(name)) == 8


def test_maintainers_hear_once_of_rebuilds_that_have_failed_for_half_an_hour(firelane):
    failing, mended = Table(firelane, a="text"), Table(firelane, a="text")
    for table in (failing, failing, mended):
        table.rebuild(status="failed", error="The source is away")
    mended.rebuild()
    [(wait,)] = firelane.sql(
        "select tell_at - since from failing_tables join definitions on id = table_id where name in (:a, :b)",
        a=failing.name,
        b=mended.name,
    )
    assert round(wait) == 30 * 60
    firelane.sql("update failing_tables set tell_at = since where tell_at is not null")

    def told():
        inbox = ok(firelane.api.get("/notifications"))["items"]
        return [one for one in inbox if one["kind"] == "table_failing" and failing.name in one["title"]]

    [notice] = eventually(told)
    assert "The source is away" in notice["text"]
    failing.rebuild(status="failed", error="Still away")
    assert firelane.sql("select 1 from failing_tables where tell_at is not null") == []
