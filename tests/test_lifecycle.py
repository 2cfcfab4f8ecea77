"""Statuses, tags, and the ways in which senders reach an automation."""

import re

import pytest

from firelane_testing.waiting import eventually
from tests.api_calls import LOG, MANUAL, errors, fresh, get, problem
from tests.harness.client import ok


def answers(firelane, name, status):
    eventually(lambda: firelane.post(name).status_code == status)


def test_senders_are_answered_according_to_the_status(firelane):
    name = firelane.add(LOG, activate=False)
    answers(firelane, name, 404)
    walk = [
        ("activate", "active", 200),
        ("deactivate", "draft", 404),
        ("activate", "active", 200),
        ("cancel", "cancelled", 404),
        ("archive", "archived", 404),
        ("restore", "draft", 404),
    ]
    for action, status, answer in walk:
        assert firelane.act(name, action)["status"] == status
        answers(firelane, name, answer)
    log = get(firelane, "/audit", name=name)["items"][::-1][1:]
    assert [(one["action"], one["detail"]["to"], one["actor"]) for one in log] == [
        (action, status, "admin") for action, status, _ in walk
    ]


@pytest.mark.parametrize("action", ["pause", "resume", "restore"])
def test_an_action_that_does_not_apply_is_a_conflict(firelane, action):
    name = firelane.add(LOG, activate=False)
    assert "draft" in problem(firelane.api.post(f"/automations/{name}/{action}"), 409)["detail"]


def test_a_paused_automation_keeps_deliveries_and_runs_none_on_resume(firelane):
    name = firelane.add(LOG)
    firelane.act(name, "pause")
    run = eventually(
        lambda: (r := firelane.wait_run(firelane.fire(name, {"a": 1})))["reason"] == "paused" and r
    )
    assert firelane.api.get(f"/runs/{run['id']}/payload").json() == {"a": 1}
    firelane.act(name, "resume")
    eventually(lambda: firelane.wait_run(firelane.fire(name))["status"] == "succeeded")
    assert get(firelane, f"/runs/{run['id']}")["status"] == "skipped"


def test_the_trash_is_listed_apart_and_restores_to_paused(firelane):
    name = firelane.add(LOG)
    assert ok(firelane.api.delete(f"/automations/{name}"))["trashed_at"]
    answers(firelane, name, 404)
    assert get(firelane, "/automations", search=name)["items"] == []
    assert len(get(firelane, "/automations", search=name, status="trashed")["items"]) == 1
    restored = firelane.act(name, "restore")
    assert (restored["status"], restored["trashed_at"]) == ("paused", None)


def test_a_tag_pauses_and_resumes_its_automations_alone(firelane):
    tag = fresh()
    tagged = sorted(firelane.add(LOG, tags=[tag, tag]) for _ in range(2))
    draft, other = firelane.add(LOG, tags=[tag], activate=False), firelane.add(LOG)
    assert ok(firelane.api.post(f"/tags/{tag}/pause"))["changed"] == tagged
    assert [one["name"] for one in get(firelane, "/automations", tag=tag, status="paused")["items"]] == tagged
    assert ok(firelane.api.post(f"/tags/{tag}/resume"))["changed"] == tagged
    assert [firelane.automation(name)["status"] for name in (draft, other)] == ["draft", "active"]


def test_lists_filter_and_page_by_name(firelane):
    project = fresh()
    names = [f"{project}-{number}" for number in range(5)]
    daily = {"trigger": {"schedule": {"cron": "0 9 * * *"}}, "steps": LOG}
    firelane.apply({"project": project, "automations": dict.fromkeys(names, MANUAL) | {names[0]: daily}})
    first = get(firelane, "/automations", project=project, limit=3)
    second = get(firelane, "/automations", project=project, limit=2, cursor=first["next_cursor"])
    assert [one["name"] for one in first["items"] + second["items"]] == names
    assert second["next_cursor"] is None
    (found,) = get(firelane, "/automations", search=project.upper(), trigger="schedule")["items"]
    assert "09:00" in found["schedule"] and all(at.endswith("T09:00:00Z") for at in found["next_runs"])
    assert len(found["next_runs"]) == 5 and firelane.act(names[0], "pause")["next_runs"] == []
    assert get(firelane, "/automations", project=project, search="%")["items"] == []


def test_a_rotated_secret_is_void_at_once_unless_given_grace(firelane):
    name = firelane.add(LOG)
    first = firelane.webhook_secrets[name]
    second = firelane.webhook_secrets[name] = firelane.act(name, "rotate-secret", grace="1h")[
        "webhook_secret"
    ]
    answers(firelane, name, 200)
    firelane.webhook_secrets[name] = first
    assert firelane.post(name).status_code == 200
    firelane.webhook_secrets[name] = firelane.act(name, "rotate-secret")["webhook_secret"]
    answers(firelane, name, 200)
    for firelane.webhook_secrets[name] in (first, second):
        assert firelane.post(name).status_code == 401
    assert "whsec_" not in firelane.api.get("/audit", params={"name": name}).text


def test_a_url_can_be_switched_off_and_rotated(firelane):
    name = firelane.add(LOG)
    assert firelane.act(name, "webhook/off")["webhook_enabled"] is False
    answers(firelane, name, 404)
    firelane.act(name, "webhook/on")
    answers(firelane, name, 200)
    url = firelane.act(name, "rotate-address")["webhook_url"]
    answers(firelane, name, 404)
    firelane.webhook_urls[name] = url
    answers(firelane, name, 200)
    problem(firelane.api.post(f"/automations/{firelane.add(**MANUAL)}/rotate-address"), 409)


def test_an_email_trigger_needs_an_allowlist_and_no_token_opens_it(firelane):
    name = firelane.add(LOG, {"email": {"per_minute": 1, "per_day": 9}}, activate=False)
    address = firelane.automation(name)["email_address"]
    assert re.fullmatch(r"firelane-[a-z2-7]{24}@triggers\.example\.com", address)
    assert firelane.act(name, "rotate-address")["email_address"] != address
    assert "allowlist" in problem(firelane.api.post(f"/automations/{name}/activate"), 409)["detail"]
    assert "Only a person signed in" in problem(firelane.api.post(f"/automations/{name}/open"), 403)["detail"]


def test_an_open_email_trigger_keeps_its_limits_and_pauses_when_closed(firelane):
    tag = fresh()
    name = firelane.add(LOG, {"email": {"per_minute": 1, "per_day": 9}}, activate=False, tags=[tag])
    id = firelane.automation(name)["id"]
    endpoint = firelane.sql("select endpoint from automations where id = :id", id=id)[0][0]
    opened = endpoint.replace(b'"open":false', b'"open":true')
    firelane.sql("update automations set endpoint = :opened where id = :id", opened=opened, id=id)
    assert firelane.act(name, "activate")["open"]
    unlimited = {"automations": {name: {"trigger": {"email": {"per_minute": 1}}, "steps": LOG}}}
    assert list(errors(firelane, unlimited)) == [f"automations.{name}.trigger.email.per_day"]
    closed = firelane.act(name, "close")
    assert (closed["open"], closed["status"]) == (False, "paused")
    assert [one["name"] for one in ok(firelane.api.post(f"/tags/{tag}/resume"))["refused"]] == [name]


def test_a_mapping_can_be_tried_saved_or_not(firelane):
    items, payload = {"path": "rows", "fields": {"n": "a.b"}}, {"rows": [{"a": {"b": 1}}, {}]}
    name = firelane.add(LOG, {"webhook": {"items": items}})
    expected = {"count": 2, "items": [{"n": 1}, {"n": None}]}
    assert firelane.act(name, "mapping", payload=payload) == expected
    assert ok(firelane.api.post("/mappings/preview", json={"items": items, "payload": payload})) == expected
    assert (
        "rows"
        in problem(firelane.api.post(f"/automations/{name}/mapping", json={"payload": {}}), 422)["detail"]
    )
