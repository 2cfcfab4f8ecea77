"""The console's forms that an admin needs only now and then."""

import html
import re

import pytest

from firelane_contracts import topics
from firelane_platform.bus import Message
from tests.api_calls import LOG, fresh, get
from tests.harness import eventually
from tests.harness.people import PASSWORD, Person, admin_session, link_call
from tests.on_call_tools import ended, publish

pytestmark = pytest.mark.parametrize("servers", ["embedded"], indirect=True)


def submit(firelane, path, **fields):
    """Where it leads."""
    answer = admin_session(firelane).pages.post(f"/settings/{path}", data=fields)
    assert answer.status_code == 303, answer.text
    return answer.headers["location"]


def link_from(firelane, path, **fields):
    page = admin_session(firelane).pages.post(f"/settings/{path}", data=fields).text
    return link_call(html.unescape(re.search(r"http://[^\s<\"]+/invitations/[\w-]+", page)[0]))


def test_people_are_invited_again_reset_and_enabled_and_groups_changed(firelane):
    invitation = {"email": f"{fresh()}@example.com", "role": "viewer"}
    links = [link_from(firelane, "people", **invitation) for _ in range(2)]
    assert [firelane.http.get(link).status_code for link in links] == [410, 200]

    ann, group = Person(firelane), fresh("group")
    submit(firelane, f"people/{ann.name}/disable")
    submit(firelane, f"people/{ann.name}/enable")
    reset = link_from(firelane, f"people/{ann.name}/reset")
    assert ann.http.post(reset, json={"password": PASSWORD[::-1]}).status_code == 204

    def members():
        return [
            one["members"] for one in get(firelane, "/groups", limit=1000)["items"] if one["name"] == group
        ]

    submit(firelane, "groups", name=group, members=invitation["email"])
    submit(firelane, f"groups/{group}", members=ann.name)
    assert members() == [[ann.name]]
    submit(firelane, f"groups/{group}/delete")
    assert members() == []


def test_dead_letters_are_settled_and_replays_redeliver_and_stop(deploy):
    site = deploy()
    publish(site, *(Message(topics.FIRES, f"not a fire {number}".encode()) for number in range(2)))

    def letters(status, count):
        def listed():
            items = get(site, "/dead-letters", status=status)["items"]
            return len(items) == count and items

        return eventually(listed)

    # What is redriven is no more readable than before, and so comes back.
    submit(site, f"dead-letters/{letters('open', 2)[0]['id']}/redrive")
    assert letters("redriven", 1) and letters("open", 2)
    submit(site, "dead-letters/all/redrive")
    assert letters("redriven", 3) and letters("open", 2)
    submit(site, "dead-letters/all/discard")
    assert letters("discarded", 2)

    name = site.add(LOG)
    for _ in range(5):
        site.wait_run(site.fire(name), "succeeded")
    replay = {"automation": name, "confirmed": "yes"}
    job = ended(site, submit(site, "replays", mode="redeliver", **replay).rpartition("/")[2])
    assert (job["status"], job["mode"], len(site.runs(name))) == ("done", "redeliver", 5)
    id = submit(site, "replays", mode="rerun", status="succeeded", rate="1", **replay).rpartition("/")[2]
    submit(site, f"replays/{id}/cancel")
    assert ended(site, id)["status"] == "cancelled"


def test_a_backfill_counts_first_and_then_runs_what_it_counted(firelane):
    name, pages = firelane.add(LOG, {"schedule": {"cron": "0 3 1 * *"}}), admin_session(firelane).pages
    path, span = f"/automations/{name}/backfill", {"since": "2024-01-01T00:00", "until": "2024-02-01T03:00"}
    assert path in pages.get(f"/automations/{name}").text and pages.get(path).is_success
    assert "must be in the past" in pages.post(path, data=span | {"since": "2024-03-01T00:00"}).text
    assert "has no slot" in pages.post(path, data=span | {"until": "2024-01-01T01:00"}).text
    assert "2 to run" in pages.post(path, data=span).text and not firelane.runs(name)
    assert pages.post(path, data=span | {"confirmed": "yes"}).status_code == 303
    slots = {run["slot"][:10] for run in firelane.wait_runs(name, 2)}
    assert slots == {"2024-01-01", "2024-02-01"}


def test_an_event_form_says_what_is_wrong_and_who_heard_it(firelane):
    event, pages = {"name": fresh(), "id": "one", "data": '{"n": 1}'}, admin_session(firelane).pages
    for wrong in ({"data": "{n"}, {"name": "two words"}):
        page = pages.post("/events", data=event | wrong)
        assert page.status_code == 422 and re.search(f'name="{next(iter(wrong))}" aria-invalid', page.text)
    page = pages.post("/events", data=event | {"id": "early"}).text
    assert "reaches no automation" in page and f'value="{event["name"]}"' in page
    listeners = [firelane.add(LOG, {"event": {"name": event["name"]}}) for _ in range(2)]
    assert "reaches+2+automations" in pages.post("/events", data=event).headers["set-cookie"]
    assert [firelane.wait_runs(name, 1)[0]["status"] for name in listeners] == ["succeeded"] * 2


def test_pausing_by_tag_names_what_it_left_out(firelane):
    tag, member = fresh("tag"), Person(firelane)
    own, shared = member.add(LOG, tags=[tag]), firelane.add(LOG, tags=[tag])
    told = member.session.pages.post(f"/tags/{tag}/pause").headers["set-cookie"]
    assert "Paused+1+automation" in told and f"Left+out+1.+{shared}" in told
    assert [firelane.automation(name)["status"] for name in (own, shared)] == ["paused", "active"]
