"""What only a person in a browser does, and the pages that few people see."""

import re

import pytest
from playwright.sync_api import expect

from tests.agent_rig import add_agent, add_table, start
from tests.api_calls import LOG
from tests.browser.gestures import MARKUP, confirm, fits_a_phone, follow
from tests.harness.client import ok
from tests.harness.identity_provider import CLIENT, SECRET, IdentityProvider
from tests.harness.model_server import use
from tests.harness.people import Person, admin_session

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def as_person(new_page, firelane, session):
    page = new_page(firelane)
    page.context.add_cookies([{"name": "firelane_session", "value": session.cookie, "url": firelane.url}])
    return page


def test_a_person_clears_a_secret_and_opens_an_email_trigger(new_page, firelane):
    page, hook = as_person(new_page, firelane, admin_session(firelane)), firelane.add(LOG)
    page.goto(f"/automations/{hook}")
    confirm(page, "Rotate the secret")
    expect(page.get_by_text(re.compile("^whsec_"))).to_be_visible()
    assert fits_a_phone(page)
    follow(page, "Continue")
    confirm(page, "Clear the secret")
    expect(page.get_by_text("No signature checked")).to_be_visible()
    assert firelane.http.post(firelane.webhook_urls[hook], json={}).is_success

    name = firelane.add(LOG, {"email": {"allow": ["example.com"], "per_minute": 5, "per_day": 50}})
    before = ok(firelane.api.get("/settings"))["open_email_triggers"]
    try:
        ok(admin_session(firelane).api.patch("/settings", json={"open_email_triggers": True}))
        page.goto(f"/automations/{name}")
        confirm(page, "Open to any sender")
        expect(page.get_by_role("button", name="Close to the allowlist").first).to_be_visible()
        page.goto(f"/automations?search={name}")
        expect(page.get_by_role("table").get_by_text("Open to any sender")).to_be_visible()
        ok(firelane.api.patch("/settings", json={"open_email_triggers": False}))
        page.reload()
        expect(page.get_by_role("table").get_by_text("Open, organization switch off")).to_be_visible()
        assert fits_a_phone(page)
    finally:
        firelane.act(name, "close")
        ok(admin_session(firelane).api.patch("/settings", json={"open_email_triggers": before}))


def test_an_approver_outside_the_project_decides_and_sees_nothing_else(new_page, firelane):
    owner, approver = Person(firelane), Person(firelane, "viewer")
    name = owner.add([{"approval": {"approvers": [approver.email], "message": f"Pay {MARKUP}?"}}])
    run = owner.wait_run(owner.fire(name), "awaiting_approval")["id"]
    page = as_person(new_page, firelane, approver.session)
    page.goto(f"/runs/{run}")
    expect(page.get_by_text(f"Pay {MARKUP}?")).to_be_visible()
    assert name not in page.content() and fits_a_phone(page)
    confirm(page, "Approve")
    expect(page.get_by_text("You have approved it.")).to_be_visible()
    owner.wait_run(run, "succeeded")


def test_an_agents_turns_and_tool_calls_are_in_the_timeline(page, firelane, model_server):
    table, _ = add_table(firelane, {"name": "text"}, {"name": MARKUP})
    script = model_server.script(use("find_records", table=table), "There is one order.")
    run = firelane.wait_run(start(firelane, add_agent(firelane, script, tables=[table])), "succeeded")
    page.goto(f"/runs/{run['id']}")
    expect(page.get_by_text("There is one order.", exact=True)).to_be_visible()
    page.evaluate("document.querySelectorAll('.timeline details').forEach(one => one.open = true)")
    expect(page.get_by_text(MARKUP).first).to_be_visible()
    assert fits_a_phone(page)


@pytest.mark.parametrize("role", ["viewer", "member", "admin"])
def test_every_link_of_the_navigation_leads_to_a_page(firelane, role):
    session = admin_session(firelane) if role == "admin" else Person(firelane, role).session
    waiting, seen = {"/automations", "/account"}, set()
    while waiting:
        seen.add(path := waiting.pop())
        answer = session.pages.get(path, follow_redirects=True)
        assert answer.status_code == 200, path
        bars = "".join(re.findall(r"<header class=\"top\">.*?</header>|<nav.*?</nav>", answer.text, re.S))
        waiting |= set(re.findall(r'href="(/[^"?]*)"', bars)) - seen
    assert len(seen) > 10


def test_single_sign_on_returns_to_the_page_that_was_asked_for(new_page, deploy):
    with IdentityProvider() as provider:
        env = {
            "ISSUER": provider.url,
            "CLIENT_ID": CLIENT,
            "CLIENT_SECRET": SECRET,
            "JOIN_DOMAINS": "x.example",
        }
        page = new_page(deploy(env={f"FIRELANE_OIDC_{name}": value for name, value in env.items()}))
        provider.visitor = "ann@x.example"
        page.goto("/runs")
        follow(page, "Continue with single sign-on")
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
