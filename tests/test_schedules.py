import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.harness import eventually, stays
from tests.harness.client import ok


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def at(seconds_from_now):
    return datetime.fromtimestamp(int(time.time() + seconds_from_now), UTC).isoformat()


@pytest.fixture
def scheduled(firelane):
    """Adds a schedule, which is switched off after the test."""
    names = []

    def add(steps, schedule, **more):
        names.append(firelane.add(steps, {"schedule": schedule}, **more))
        return names[-1]

    yield add
    for name in names:
        firelane.api.post(f"/automations/{name}/deactivate")


def slots(runs):
    return sorted(instant(run["slot"]) for run in runs)


def is_unbroken(runs):
    found = slots(runs)
    return found == [found[0] + number for number in range(len(found))]


def move_cursor_back(firelane, name, seconds):
    """As if no scheduler had run for that long."""
    firelane.sql(
        "UPDATE automations SET next_slot = next_slot - :back, due_at = due_at - :back"
        " WHERE id = (SELECT id FROM definitions WHERE name = :name)",
        back=seconds,
        name=name,
    )


def test_a_slot_runs_with_its_inputs_and_its_time(firelane, scheduled):
    name = scheduled([{"log": "{{inputs.team}} {{schedule.at}}"}], {"every": "1s"}, inputs={"team": "sales"})
    run = firelane.wait_run(firelane.wait_runs(name)[0]["id"], "succeeded")
    assert run["steps"][0]["log"] == [f"sales {run['slot']}"]
    assert (run["trigger"], run["started_by"]) == ("schedule", None)


def test_a_slow_job_leaves_an_entry_for_every_slot_although_a_scheduler_is_killed(firelane, scheduled, sink):
    target = sink.target(delay=2.5)
    name = scheduled([{"http": {"url": target.url}}], {"every": "1s"})
    firelane.wait_runs(name, 4)
    firelane.kill("scheduler", 0)
    killed_at = time.time()
    if firelane.embedded:
        firelane.start()
    eventually(lambda: slots(firelane.runs(name))[-1] > killed_at + 5)
    runs = firelane.runs(name)

    assert is_unbroken(runs)
    skipped = [run for run in runs if run["status"] == "skipped"]
    assert {run["reason"] for run in skipped} == {"overlap"}
    assert {run["blocked_by"] for run in skipped} <= {run["id"] for run in runs if run not in skipped}


def test_after_downtime_slots_in_the_window_run_and_older_ones_are_one_missed_entry(firelane, scheduled):
    name = scheduled([{"log": "ran"}], {"every": "1h", "catch_up": "3h"})
    move_cursor_back(firelane, name, 10 * 3600)
    missed, *late = sorted(firelane.wait_runs(name, 4), key=lambda run: run["slot"])

    assert (missed["status"], missed["reason"], missed["count"]) == ("missed", "catch_up_window", 7)
    assert [run["status"] for run in late] == ["succeeded"] * 3
    assert slots(late) == [instant(missed["slot"]) + hours * 3600 for hours in (7, 8, 9)]

    ok(
        firelane.api.post(
            f"/automations/{name}/backfill", json={"since": missed["slot"], "until": late[-1]["slot"]}
        )
    )
    assert len(set(slots(firelane.wait_runs(name, 10, status="succeeded")))) == 10
    assert len(firelane.runs(name)) == 11


def test_a_late_slot_waits_for_the_run_in_its_way_only_as_long_as_the_window(firelane, scheduled):
    name = scheduled([{"wait": "1h"}], {"every": "1s", "catch_up": "4s"}, activate=False)
    firelane.act(name, "activate")
    move_cursor_back(firelane, name, 3)
    eventually(lambda: any("catch-up window closed" in (run["detail"] or "") for run in firelane.runs(name)))
    assert len(firelane.runs(name, status="waiting")) == 1


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 2 * * *", "2026-03-08", "2026-03-08T07:00:00Z"),
        ("30 1 * * *", "2026-11-01", "2026-11-01T05:30:00Z"),
    ],
)
def test_a_time_that_a_clock_change_skips_or_repeats_fires_once(firelane, scheduled, cron, day, expected):
    name = scheduled(
        [{"log": "{{today}}"}],
        {"cron": cron, "timezone": "America/New_York", "catch_up": "3650d", "overlap": "allow"},
    )
    firelane.sql(
        "UPDATE automations SET next_slot = :slot, due_at = :slot"
        " WHERE id = (SELECT id FROM definitions WHERE name = :name)",
        slot=instant(expected) - 86400 + (1800 if "30 2" in cron else 0),
        name=name,
    )
    eventually(lambda: [run for run in firelane.runs(name) if run["slot"] > f"{day}T23"])
    (run,) = eventually(lambda: [run for run in firelane.runs(name) if run["slot"].startswith(day)])
    assert run["slot"] == expected
    assert firelane.wait_run(run["id"])["steps"][0]["log"] == [day]


def test_a_pause_leaves_no_back_slots_for_the_resume(firelane, scheduled):
    name = scheduled([{"log": "ran"}], {"every": "1s"})
    firelane.wait_runs(name)
    firelane.act(name, "pause")
    paused_at = time.time()
    stays(lambda: slots(firelane.runs(name))[-1] <= paused_at, 2.2)
    resumed_at = time.time()
    firelane.act(name, "resume")
    eventually(lambda: slots(firelane.runs(name))[-1] > resumed_at)
    assert not [slot for slot in slots(firelane.runs(name)) if paused_at < slot < resumed_at]


def test_an_edited_or_deleted_schedule_leaves_no_ghost(firelane, scheduled):
    edited, deleted = (scheduled([{"log": "ran"}], {"every": "1s"}) for _ in range(2))
    for name in (edited, deleted):
        firelane.wait_runs(name)
    rare = {"trigger": {"schedule": {"cron": "0 0 29 2 *"}}, "steps": [{"log": "ran"}]}
    firelane.apply({"automations": {edited: rare}})
    ok(firelane.api.delete(f"/automations/{deleted}"))
    changed_at = time.time()
    stays(lambda: max(slots(firelane.runs(edited) + firelane.runs(deleted))) <= changed_at, 2.2)


def test_a_start_window_delays_each_slot_by_less_than_the_window(firelane, scheduled):
    name = scheduled([{"log": "ran"}], {"every": "1h", "start_window": "30m", "catch_up": "1d"})
    move_cursor_back(firelane, name, 8 * 3600)
    delays = [instant(run["accepted_at"]) - instant(run["slot"]) for run in firelane.wait_runs(name, 6)]
    assert all(0 <= delay < 1800 for delay in delays)
    assert len(set(delays)) == len(delays)


def test_a_one_shot_fires_once_and_completes(firelane, scheduled):
    name = scheduled([{"log": "ran"}], {"at": at(2)})
    (run,) = firelane.wait_runs(name)
    assert (run["status"], firelane.automation(name)["status"]) == ("succeeded", "completed")


def test_firing_a_one_shot_early_consumes_it_even_in_a_race_with_its_time(firelane):
    when = at(3)
    automation = {"trigger": {"schedule": {"at": when}}, "steps": [{"log": "ran"}]}
    names = [f"once-{uuid.uuid4().hex[:8]}" for _ in range(12)]
    firelane.apply({"automations": dict.fromkeys(names, automation)})

    def press(number):
        time.sleep(max(instant(when) - time.time() + (number - 8) * 0.005, 0))
        return firelane.api.post(f"/automations/{names[number]}/run").status_code

    with ThreadPoolExecutor(len(names)) as pool:
        assert set(pool.map(press, range(len(names)))) <= {200, 202, 409}
    for name in names:
        firelane.wait_runs(name)
        assert firelane.automation(name)["status"] == "completed"
    stays(lambda: all(len(firelane.runs(name)) == 1 for name in names), 0.5)


def test_a_one_shot_whose_time_came_during_a_pause_is_missed(firelane, scheduled):
    when = at(2)
    name = scheduled([{"log": "ran"}], {"at": when})
    firelane.act(name, "pause")
    eventually(lambda: time.time() > instant(when))
    firelane.act(name, "resume")
    (run,) = firelane.wait_runs(name)
    assert (run["status"], run["reason"]) == ("missed", "paused")


def test_ten_failures_in_a_row_pause_a_schedule(firelane, scheduled, sink):
    target = sink.target(status=500)
    name = scheduled([{"http": {"url": target.url}}], {"every": "1h", "catch_up": "1d"})
    move_cursor_back(firelane, name, 9 * 3600)
    firelane.wait_runs(name, 9, status="failed")
    assert firelane.automation(name)["status"] == "active"
    first = min(slots(firelane.runs(name)))
    earlier = datetime.fromtimestamp(first - 3600, UTC).isoformat()
    ok(firelane.api.post(f"/automations/{name}/backfill", json={"since": earlier, "until": earlier}))
    eventually(lambda: firelane.automation(name)["status"] == "auto_paused")


def test_other_triggers_can_pause_too_and_only_failures_in_a_row_count(firelane, sink):
    target = sink.target(script=[500, 200], status=500)
    steps, when = [{"http": {"url": target.url}}], {"field": "webhook.skip", "is_empty": True}
    name = firelane.add(steps, pause_after_failures=2, when=when)

    def status_after(payload=None):
        firelane.wait_run(firelane.fire(name, payload))
        return firelane.automation(name)["status"]

    assert [status_after(), status_after(), status_after(), status_after({"skip": 1})] == ["active"] * 4
    assert status_after() == "auto_paused"
    firelane.act(name, "resume")
    eventually(lambda: firelane.wait_run(firelane.fire(name))["status"] == "failed")
    assert firelane.automation(name)["status"] == "active"


def test_a_new_slot_replaces_no_backfilled_run(firelane, scheduled):
    name = scheduled([{"wait": "600ms"}], {"every": "1s", "overlap": "replace"})
    ok(firelane.api.post(f"/automations/{name}/backfill", json={"since": at(-63), "until": at(-60)}))

    def backfilled():
        return [run["status"] for run in firelane.wait_runs(name) if run["started_by"]]

    eventually(lambda: len(backfilled()) >= 4)
    assert set(backfilled()) == {"succeeded"}
