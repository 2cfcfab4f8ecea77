"""A newcomer's first hour, all of it in the browser."""

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import add_step, confirm, follow, press
from tests.harness import eventually
from tests.harness.people import PASSWORD, setup_link

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")

FAILURE = "Automation refund failed"


def begin_automation(page, name, trigger):
    follow(page, "Automations")
    follow(page, "New automation")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("radio", name=trigger).check()


def test_from_first_start_to_a_failure_that_is_rerun_and_approved(deploy, new_page, sink, axe):
    site, target = deploy(env={"FIRELANE_ADMIN_EMAIL": ""}), sink.target(status=400)
    page = new_page(site)
    page.goto(setup_link(site))
    page.get_by_label("Email address").fill("ann@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Repeat it").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/automations")
    axe(page)

    begin_automation(page, "digest", "Schedule")
    page.get_by_role("radio", name="Cron").check()
    press(page, "Weekdays at 9")
    add_step(page, "Log", 1).get_by_label("Message").fill("Good morning")
    press(page, "Save and activate")
    page.wait_for_url("**/automations/digest")
    assert site.automation("digest")["next_runs"]

    begin_automation(page, "refund", "Webhook")
    add_step(page, "HTTP", 1).get_by_label("URL").fill(target.url)
    approval = add_step(page, "Approval", 2)
    approval.get_by_label("Approvers").fill("ann@example.com")
    approval.get_by_label("Message").fill("Refund {{webhook.amount}}?")
    press(page, "Save and activate")
    site.webhook_secrets["refund"] = page.locator("#secret code").inner_text()
    site.webhook_urls["refund"] = site.automation("refund")["webhook_url"]

    failed = site.fire("refund", {"amount": 40})
    eventually(lambda: site.api.get("/notifications").json()["unread"])
    follow(page, "Automations")
    follow(page, "Inbox, 1 unread")
    expect(page.get_by_role("list", name="Notifications")).to_contain_text("400")
    axe(page)
    press(page, f"Open {FAILURE}")
    page.wait_for_url(f"**/runs/{failed}")
    expect(page.get_by_role("link", name="Inbox, 0 unread")).to_be_visible()

    target.status = 200
    follow(page, "Failures")
    axe(page)
    confirm(page, "Rerun", FAILURE)
    page.wait_for_url("**/runs/*")
    rerun = site.wait_run(page.url.rpartition("/")[2], "awaiting_approval")
    assert rerun["rerun_of"] == failed

    follow(page, "Inbox")
    expect(page.get_by_role("region", name="Waiting for your decision")).to_contain_text("Refund 40?")
    follow(page, "Review and decide")
    confirm(page, "Approve")
    expect(page.locator(".heading .badge")).to_have_text("Succeeded", timeout=15_000)
    axe(page)

    follow(page, "Failures")
    press(page, "Acknowledge")
    expect(page.get_by_role("heading", name="Nothing needs attention")).to_be_visible()
    follow(page, "Acknowledged")
    confirm(page, "Abandon", FAILURE)
    follow(page, "Abandoned")
    expect(page.get_by_role("list", name="Failures")).to_contain_text("Abandoned by admin")
