"""Drafting an automation, and repairing one, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.api_calls import MANUAL, fresh
from tests.asking_rig import editing, investigator, says
from tests.browser.test_console import MARKUP, fits_a_phone

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_a_failing_automation_is_investigated_and_repaired(firelane, new_page, model_server, sink, axe):
    broken, working = sink.target(status=404, body=MARKUP.encode()), sink.target(delay=0.3)
    explanation = f"The ledger answers 404 at the old address. {MARKUP}"
    script = model_server.script(editing("automation", broken.url, working.url, explanation=explanation))
    call = {"url": broken.url, "headers": {"X-Key": "literal-key"}, "json": {"order": "{{webhook.order}}"}}
    name = firelane.add([{"id": "ledger", "http": call}, {"log": "Booked"}], description=script.tag)
    firelane.wait_run(firelane.fire(name, {"order": "A-17"}), "failed")
    with investigator(firelane) as person:
        page = new_page(firelane)
        page.context.add_cookies(
            [{"name": "firelane_session", "value": person.session.cookie, "url": firelane.url}]
        )
        page.goto(f"/automations/{name}")
        page.get_by_role("link", name="Investigate").click()
        expect(page.get_by_role("main")).to_contain_text("404")
        assert not script.requests
        page.get_by_role("button", name="Investigate").click()

        expect(page.locator("#answer")).to_contain_text(explanation)
        expect(page.locator("#proposal del")).to_contain_text(broken.url)
        expect(page.locator("#proposal ins")).to_contain_text(working.url)
        expect(page.locator("#proposal")).to_contain_text("no new host")
        axe(page)
        assert fits_a_phone(page) and firelane.automation(name)["version"] == 1

        page.get_by_role("button", name="Apply and test").click()
        expect(page.get_by_role("heading", name="The test run succeeded")).to_be_visible(timeout=15_000)
        axe(page)
        script.replies = (editing("automation", working.url, f"http://localhost:{sink.port}/"),)
        page.goto(f"/automations/{name}/investigate")
        page.get_by_role("button", name="Investigate").click()
        expect(page.locator("#contacts")).to_contain_text("X-Key is sent to localhost")
    assert working.requests[0].json == {"order": "A-17"}
    assert firelane.automation(name)["definition"]["steps"][0]["http"] == call | {"url": working.url}


def test_a_draft_is_reviewed_and_saved_under_a_name_that_is_free(firelane, new_page, model_server, axe):
    name, taken = fresh("revenue"), firelane.add(**MANUAL)
    definition = {
        "trigger": {"schedule": {"cron": "0 9 * * *", "timezone": "Asia/Tokyo"}},
        "steps": [
            {"ai": {"prompt": "Sum up the revenue"}},
            {"email": {"to": ["ann@example.com"], "subject": "Revenue", "text": "{{ai.answer}}"}},
        ],
    }
    script = model_server.script(says("It mails a summary at nine.", name=name, definition=definition))
    page = new_page(firelane, firelane.token, timezone_id="Asia/Tokyo")
    page.goto("/ask")
    page.get_by_label("What should happen").fill(f"Send a revenue summary every morning at 9 {script.tag}")
    page.get_by_role("button", name="Draft it").click()
    expect(page.locator("#answer")).to_contain_text("09:00")
    expect(page.locator("#contacts")).to_contain_text("ann@example.com")
    assert "Asia/Tokyo" in script.requests[0].prompt
    axe(page)
    assert fits_a_phone(page) and firelane.api.get(f"/automations/{name}").status_code == 404

    page.get_by_label("Name", exact=True).fill(taken)
    page.get_by_role("button", name="Save as a draft").click()
    expect(page.locator("#field-name-note")).to_contain_text("taken")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Save as a draft").click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    saved = firelane.automation(name)
    assert (saved["status"], saved["definition"]) == ("draft", definition)
    assert firelane.automation(taken)["definition"] == MANUAL

    script.replies = (says(name=f"{name}-2", definition=definition),)
    page.goto("/ask")
    page.get_by_label("What should happen").fill(script.tag)
    page.get_by_role("button", name="Draft it").click()
    page.get_by_role("button", name="Open in the editor").click()
    page.wait_for_url("**/automations/new")
    expect(page.locator("[name=name]")).to_have_value(f"{name}-2")
