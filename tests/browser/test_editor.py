"""The editor in a browser."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import add_step, press
from tests.harness.people import PASSWORD, Person

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_a_schedule_is_made_reordered_rehearsed_and_saved_through_a_conflict(new_page, firelane, axe):
    page = new_page(firelane, firelane.token, timezone_id="Europe/Stockholm")
    name = f"digest-{uuid.uuid4().hex[:8]}"
    page.goto("/automations/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("radio", name="Schedule").check()
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Stockholm")
    page.get_by_role("radio", name="Cron").check()
    page.get_by_label("Cron expression").fill("0 25 * * *")
    expect(page.get_by_label("Cron expression")).to_have_attribute("aria-invalid", "true")
    press(page, "Weekdays at 9")
    expect(page.get_by_role("list", name="Next times").get_by_text(", 09:00 CE")).to_have_count(3)

    add_step(page, "Log", 1)
    page.keyboard.type("For {{tod")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    add_step(page, "Wait", 2)
    press(page, "Save and activate")
    how_long = page.get_by_role("textbox", name="How long")
    expect(how_long).to_be_focused()
    expect(how_long).to_have_accessible_description("Fill this in. Goes on after a duration, or at a date.")
    axe(page)
    page.keyboard.type("5m")
    page.get_by_role("button", name="Move step 2 up").press("Enter")
    expect(page.get_by_role("group", name="Step 1: Wait").get_by_label("Move step 1 down")).to_be_focused()

    with page.context.expect_event("request", lambda one: one.url.endswith(f"/{name}/rehearse")) as rehearsal:
        press(page, "Rehearse")
    assert '"wait":"5m"' in rehearsal.value.post_data_json["definition"]
    press(page, "Save and activate")
    page.wait_for_url(f"**/automations/{name}")
    saved = firelane.automation(name)
    assert saved["status"] == "active"
    assert saved["definition"] == {
        "trigger": {"schedule": {"timezone": "Europe/Stockholm", "cron": "0 9 * * 1-5"}},
        "steps": [{"wait": "5m"}, {"log": "For {{today}}"}],
    }
    firelane.act(name, "deactivate")

    page.goto(f"/automations/{name}/edit")
    page.get_by_label("Message").fill("Mine")
    page.once("dialog", lambda warning: warning.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Cancel").click(no_wait_after=True)
    firelane.apply({"automations": {name: saved["definition"] | {"description": "Theirs"}}})
    press(page, "Save")
    conflict = page.get_by_role("region", name="changed this while you were editing")
    expect(conflict).to_contain_text("Theirs")
    expect(page.get_by_label("Message")).to_have_value("Mine")
    press(conflict, "Save with both changes")
    page.wait_for_url(f"**/automations/{name}")
    both = firelane.automation(name)["definition"]
    assert (both["description"], both["steps"][1]) == ("Theirs", {"log": "Mine"})


def test_a_webhook_is_mapped_and_filtered_and_outlives_a_session(new_page, firelane, axe):
    page, member = new_page(firelane), Person(firelane)
    page.context.add_cookies(
        [{"name": "firelane_session", "value": member.session.cookie, "url": firelane.url}]
    )
    name = f"orders-{uuid.uuid4().hex[:8]}"
    page.goto("/automations/new?trigger=webhook")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Run once for each item").check()
    page.get_by_label("Path", exact=True).fill("orders")
    page.get_by_label("Paste a payload").fill('{"status": "paid", "orders": [{"id": 1}, {"id": 2}]}')
    expect(page.locator("#mapped")).to_contain_text("2 items")
    press(page, "Add a condition")
    page.get_by_role("option", name="webhook.status").click()
    page.get_by_label("Comparison").select_option("Is one of")
    page.get_by_placeholder("Values, between commas").fill("paid, settled")
    add_step(page, "Log", 1).get_by_label("Message").fill("Order {{item.id}}")

    press(page, "YAML")
    source = page.get_by_label("The definition in YAML")
    text = source.input_value()
    source.fill(text.replace("log:", "lgo:"))
    expect(page.get_by_role("button", name=f"Line {text.count(chr(10))}")).to_be_visible()
    axe(page)
    source.fill(text.replace("Order", "Got"))
    press(page, "Form")
    expect(page.get_by_label("Message")).to_have_value("Got {{item.id}}")

    page.context.clear_cookies()
    press(page, "Save and activate")
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    assert page.request.post("/api/v1/session", data={"email": member.email, "password": PASSWORD}).ok
    press(page, "Save and activate")
    firelane.webhook_secrets[name] = page.locator("#secret code").inner_text()
    firelane.webhook_urls[name] = firelane.automation(name)["webhook_url"]
    assert firelane.automation(name)["project"] == member.project
    paid = firelane.wait_run(firelane.fire(name, {"status": "paid", "orders": [{"id": 7}]}), "succeeded")
    assert "Got 7" in str(paid["steps"])
    firelane.wait_run(firelane.fire(name, {"status": "open", "orders": [{"id": 8}]}), "skipped")

    page.goto(f"/automations/{name}/edit")
    assert firelane.webhook_secrets[name] not in page.content()
    press(page, "Use the latest delivery")
    expect(page.locator("#mapped")).to_contain_text('"id": 8')
