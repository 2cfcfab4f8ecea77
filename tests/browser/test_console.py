"""The console as people use it."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.api_calls import LOG, fresh
from tests.browser.gestures import MARKUP, confirm, fits_a_phone, follow, press
from tests.harness.people import PASSWORD, Person

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_a_failure_is_found_read_and_rerun_while_the_page_keeps_up(firelane, page, sink, axe):
    target = sink.target(status=400, body=MARKUP.encode())
    secret = firelane.add_secret("never-on-a-page")
    call = {"url": target.url, "headers": {"x-key": f"{{{{secrets.{secret}}}}}"}, "json": "{{webhook.note}}"}
    steps = [
        {"id": "each", "for_each": {"items": "{{webhook.lines}}", "steps": [{"log": "Line {{item}}"}]}},
        {"id": "call", "http": call},
    ]
    name = firelane.add(steps, description=MARKUP)
    firelane.wait_run(firelane.fire(name, {"note": MARKUP, "lines": list(range(25))}), "failed")

    page.goto(f"/automations?search={name}")
    expect(page.get_by_role("img", name="1 failed")).to_be_visible()
    axe(page)
    assert fits_a_phone(page)
    page.get_by_role("link", name=re.compile("^Failed")).click()
    expect(page.locator("#step-1")).to_contain_text(f'webhook.note"{MARKUP}"')
    assert "never-on-a-page" not in page.content()
    assert page.locator("main img, main script").count() == 0
    page.locator("#step-0 > details > summary").click()
    page.get_by_role("link", name="Last", exact=True).click()
    expect(page.locator("#step-0")).to_contain_text("Items 21 to 25 of 25")
    page.emulate_media(color_scheme="dark")
    axe(page)
    assert fits_a_phone(page)

    target.status, target.hold = 200, True
    confirm(page, "Rerun")
    expect(page.locator(".heading .badge")).to_have_text("Running", timeout=15_000)
    summary = page.locator("#step-0 > details > summary")
    summary.press("Enter")
    other = page.context.new_page()
    other.goto(f"/automations/{name}")
    run_now = other.get_by_role("button", name="Run now")
    expect(run_now).to_be_disabled()
    run_now.evaluate("button => button.form.submit()")
    expect(other.locator(".notice.info")).to_contain_text(page.url.rpartition("/")[2])
    other.close()
    target.hold = False
    expect(page.locator(".heading .badge")).to_have_text("Succeeded", timeout=15_000)
    expect(summary).to_be_focused()
    expect(page.locator("#step-0 > details")).to_have_attribute("open", "")

    page.get_by_role("link", name=name).click()
    expect(page.locator(".stats")).to_contain_text("50%")
    confirm(page, "Rotate the secret")
    firelane.webhook_secrets[name] = page.locator(".copyable code").inner_text()
    assert firelane.post(name, {"lines": []}).status_code == 200
    page.get_by_role("link", name="Continue to").click()
    assert firelane.webhook_secrets[name] not in page.content()
    axe(page)
    assert fits_a_phone(page)
    page.get_by_text("More", exact=True).click()
    confirm(page, "Delete")
    expect(page.get_by_role("status").first).to_contain_text("is in the trash")
    assert firelane.automation(name)["status"] == "trashed"


def test_an_approver_follows_a_link_through_signing_in_and_decides(firelane, page, new_page, axe):
    approver, workflow = Person(firelane, "viewer"), f"flow-{uuid.uuid4().hex[:8]}"
    approval = {"approvers": [approver.email], "message": "Pay {{inputs.amount}}?"}
    firelane.apply(
        {"workflows": {workflow: {"inputs": {"amount": "number"}, "steps": [{"approval": approval}]}}}
    )
    page.goto(f"/workflows/{workflow}")
    page.get_by_role("button", name="Run now").click()
    page.get_by_label("amount").fill("lots")
    page.keyboard.press("Enter")
    expect(page.get_by_label("amount")).to_have_accessible_description(re.compile("must be of type number"))
    expect(page.get_by_label("amount")).to_have_value("lots")
    page.get_by_label("amount").fill("12.50")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Pay 12.50?")).to_be_visible(timeout=15_000)

    theirs = new_page(firelane)
    theirs.goto(page.url)
    theirs.get_by_label("Email address").fill(approver.email)
    theirs.get_by_label("Password").fill("not the password")
    theirs.keyboard.press("Enter")
    expect(theirs.get_by_role("alert")).to_contain_text("wrong")
    axe(theirs)
    theirs.get_by_label("Password").fill(PASSWORD)
    theirs.keyboard.press("Enter")
    expect(theirs).to_have_url(page.url)
    expect(theirs.get_by_role("button", name="Stop")).to_have_count(0)
    confirm(theirs, "Approve")
    expect(theirs.get_by_text(f"Approved by {approver.email}")).to_be_visible()
    firelane.wait_run(page.url.rpartition("/")[2], "succeeded")
    theirs.get_by_label("Account menu").click()
    theirs.get_by_role("button", name="Sign out").click()
    theirs.wait_for_url("**/sign-in")
    theirs.goto("/runs")
    expect(theirs).to_have_url(re.compile(r"/sign-in\?next=%2Fruns$"))


def test_a_test_is_sent_an_event_raised_and_a_tag_paused(firelane, page, axe):
    tag, event = fresh("tag"), f"{fresh()}&placed"
    hook = firelane.add([{"log": "Hello, {{webhook.name}}"}], tags=[tag])
    listener = firelane.add([{"log": "Order {{event.data.id}}"}], {"event": {"name": event}}, tags=[tag])
    untagged = firelane.add(LOG)

    page.goto(f"/automations/{hook}")
    page.get_by_text("More", exact=True).click()
    follow(page, "Send a test")
    page.get_by_label("Payload").fill("name=Åsa")
    press(page, "Send")
    expect(page.get_by_label("Payload")).to_have_accessible_description(re.compile("JSON"))
    axe(page)
    assert fits_a_phone(page)
    page.get_by_label("Format").select_option("form")
    press(page, "Send")
    expect(page.locator("main > .notice")).to_contain_text(f"Delivered to {hook}.")
    (run,) = firelane.wait_runs(hook, 1)
    assert "Hello, Åsa" in str(firelane.wait_run(run["id"], "succeeded")["steps"])

    page.goto(f"/automations/{listener}")
    follow(page, "Raise this event")
    page.get_by_label("Data").fill('{"id": 7}')
    assert fits_a_phone(page)
    press(page, "Raise the event")
    expect(page.locator("main > .notice")).to_contain_text(f"{event} reaches 1 automation.")
    (run,) = firelane.wait_runs(listener, 1)
    assert "Order 7" in str(firelane.wait_run(run["id"], "succeeded")["steps"])

    page.goto(f"/automations?search={hook}")
    follow(page, tag)
    for button, status in (("Pause", "paused"), ("Resume", "active")):
        confirm(page, f"{button} all")
        expect(page.locator("main > .notice")).to_contain_text(f"{button}d 2 automations")
        found = [firelane.automation(name)["status"] for name in (hook, listener, untagged)]
        assert found == [status, status, "active"]
    assert fits_a_phone(page)
