"""What the console's lists and pages are made of."""

import uuid

from tests.cli_calls import parsed
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person


def test_automations_are_filtered_counted_and_their_changes_told(firelane):
    tag, steps = f"tag-{uuid.uuid4().hex[:8]}", [{"log": "Hello"}]
    triggers = {
        "cadence=daily": {"schedule": {"cron": "0 9 * * 1-5"}},
        "cadence=weekly": {"schedule": {"every": "7d"}},
        "senders=allowlist": {"email": {"allow": ["example.com"]}},
    }
    names = {query: firelane.add(steps, one, False, tags=[tag]) for query, one in triggers.items()}
    loop = [{"for_each": {"items": "{{webhook.lines}}", "steps": steps}}]
    name = names["failing=true"] = firelane.add(loop, tags=[tag])
    for lines in ([1], "no list"):
        firelane.wait_run(firelane.fire(name, {"lines": lines}))
    for query, expected in names.items():
        found = ok(firelane.api.get(f"/automations?tag={tag}&owner=admin&{query}"))["items"]
        assert [one["name"] for one in found] == [expected]
    listed = parsed(firelane.cli("list", "--tag", tag, "--owner", "admin", "--failing", "--json"))
    assert [one["name"] for one in listed] == [name]
    assert firelane.automation(name)["health"]["recent"] == ["succeeded", "failed"]
    outcomes = ok(firelane.api.get(f"/automations/{name}/outcomes?by=hour"))
    assert (len(outcomes["buckets"]), outcomes["runs"], outcomes["success_rate"]) == (48, 2, 0.5)
    firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": loop, "tags": ["other"]}}})
    latest = ok(firelane.api.get(f"/automations/{name}/changes"))["items"][0]
    assert latest["differences"] == [{"path": ["tags", 0], "before": tag, "after": "other"}]

    member = Person(firelane)
    own = member.add(steps)
    mine = [member.wait_run(member.fire(own))["id"] for _ in range(3)]
    firelane.wait_run(firelane.fire(name, {"lines": []}))
    for status in ([], ["succeeded", "failed"]):
        everything = ok(member.api.get("/runs", params={"limit": 4, "status": status}))["items"]
        paged, cursor = [], None
        for _ in everything:
            page = ok(member.api.get("/runs", params={"limit": 1, "status": status, "cursor": cursor}))
            paged, cursor = paged + page["items"], page["next_cursor"]
        assert [run["id"] for run in paged] == [run["id"] for run in everything]
    assert [run["id"] for run in member.runs(own)] == mine
    assert member.automation(name)["webhook_url"] is None


def test_signing_in_never_leads_to_another_site(firelane):
    for target in ("//example.com", "/\\example.com", "/\t/example.com", "https://example.com"):
        page = firelane.http.get(f"{firelane.url}/sign-in", params={"next": target})
        assert 'name="next" value="/"' in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_slot_that_has_passed_is_no_longer_shown_as_the_next_run(firelane):
    name = firelane.add([{"log": "Hello"}], {"schedule": {"every": "1s"}})
    first = firelane.automation(name)["next_runs"][0]
    eventually(lambda: firelane.automation(name)["next_runs"][0] > first, timeout=5)
    firelane.act(name, "pause")
