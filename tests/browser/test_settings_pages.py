"""The settings, as an admin and a member use them."""

import pytest
from playwright.sync_api import expect

from firelane_platform.bus import Message
from tests.api_calls import fresh, get
from tests.browser.gestures import MARKUP, confirm, fits_a_phone, follow, press
from tests.harness import eventually
from tests.harness.client import Client, ok
from tests.harness.people import PASSWORD, admin_session
from tests.on_call_tools import call, publish

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def as_admin(new_page, site):
    page = new_page(site)
    page.context.add_cookies(
        [{"name": "firelane_session", "value": admin_session(site).cookie, "url": site.url}]
    )
    return page


def box(page, label):
    return page.get_by_label(label, exact=True)


def says(page, text):
    expect(page.locator("main > .notice")).to_contain_text(text)


def test_a_colleague_is_invited_given_a_project_and_shut_out(firelane, new_page, axe):
    page, theirs = as_admin(new_page, firelane), new_page(firelane, color_scheme="dark")
    stem, group, secret = fresh("bo"), fresh("team"), fresh("key")
    address = f"{stem}#1@example.com"
    page.goto("/settings/people")
    box(page, "Email address").fill(address)
    press(page, "Invite")
    theirs.goto(page.locator(".copyable code").inner_text())
    for label in ("Password", "Repeat it"):
        box(theirs, label).fill(PASSWORD)
    press(theirs, "Join")
    follow(theirs, "Settings")
    offered = ["Projects", "Audit log", "Secrets", "Connections", "Trash", "Account"]
    expect(theirs.get_by_role("navigation", name="Settings").get_by_role("link")).to_have_text(offered)
    for path in ("notifications", "people", "groups", "health", "dead-letters", "replays"):
        assert theirs.request.get(f"/settings/{path}").status == 403

    follow(theirs, "Secrets")
    for name in ("not a name", secret, secret):
        box(theirs, "Name").fill(name)
        box(theirs, "Value").fill("never-on-a-page")
        with theirs.expect_navigation():
            press(theirs, "Save the secret")
        assert "never-on-a-page" not in theirs.content()
    says(theirs, "rotate it")
    expect(box(theirs, "Name")).to_have_value(secret)
    axe(theirs)
    assert fits_a_phone(theirs)
    press(theirs, f"Rotate {secret}")
    theirs.keyboard.type("the-next-one")
    theirs.get_by_role("dialog").get_by_label("Accept signatures").select_option("For an hour")
    press(theirs.get_by_role("dialog"), "Rotate")
    expect(theirs.get_by_role("row", name=secret)).to_contain_text("The old value stops verifying")
    confirm(theirs, "Delete", secret)
    expect(theirs.get_by_role("row", name=secret)).to_have_count(0)

    follow(theirs, "Account")
    for label, text in (("Present password", PASSWORD), ("New password", "an other password")):
        box(theirs, label).fill(text)
    box(theirs, "Repeat it").fill("an other password")
    press(theirs, "Change the password")
    says(theirs, "Your password is changed")
    box(theirs, "Token name").fill("laptop")
    press(theirs, "Create a token")
    script = Client(firelane.url, theirs.locator(".copyable code").inner_text())
    home = get(script, "/me")["project"]
    follow(theirs, "Done")
    assert script.token not in theirs.content()

    follow(page, "Groups")
    box(page, "Name").fill(group)
    box(page, "Members").fill(f"{address.upper()}; nobody@example.com")
    press(page, "Create the group")
    expect(box(page, "Members")).to_be_focused()
    expect(box(page, "Members")).to_have_value(f"{address.upper()}; nobody@example.com")
    box(page, "Members").fill(address)
    press(page, "Create the group")
    says(page, "is saved")
    page.goto(f"/settings/projects/{home}")
    box(page, "Maintainers").fill(group)
    press(page, "Save")
    says(page, "Saved")
    confirm(page, "Share")
    says(page, "is shared")
    assert [get(script, f"/projects/{home}")[key] for key in ("shared", "maintainers")] == [True, [group]]
    confirm(page, "Make private")
    says(page, "is private")
    name = script.add([{"log": "Hello"}])
    theirs.goto(f"/settings/projects/{home}")
    with theirs.expect_download() as download:
        follow(theirs, "Export")
    exported = download.value.path().read_text()
    assert download.value.suggested_filename == f"{home}.yaml"
    assert f"{name}:" in exported and exported == firelane.cli("export", "--project", home).stdout

    page.goto(f"/settings/people?cursor={stem}")
    follow(page, address)
    expect(box(page, "May investigate")).to_be_hidden()
    box(page, "Role").select_option("Admin")
    box(page, "May investigate").check()
    press(page, "Save")
    says(page, "Saved")
    assert get(script, "/me")["may_investigate"]
    axe(page)
    confirm(page, "Revoke", "laptop")
    says(page, "is revoked")
    assert script.api.get("/me").status_code == 401
    confirm(page, "Disable")
    says(page, "is disabled")
    theirs.reload()
    expect(theirs.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_admin_sets_rules_and_routes_and_clears_up_after_an_outage(deploy, new_page, sink, axe):
    site, target = deploy(), sink.target(status=400, body=MARKUP.encode())
    publish(site, Message("fires", MARKUP.encode()))
    page = as_admin(new_page, site)
    page.goto("/settings")
    ok(site.api.patch("/settings", json={"email_prefix": "meanwhile"}))
    box(page, "Days of history").fill("30")
    box(page, "Allowed domains").fill("example.com, example.org")
    page.get_by_label("Let email triggers be opened").check()
    press(page, "Save the rules")
    expect(box(page, "Delete the older runs")).to_be_focused()
    assert get(site, "/settings")["history_days"] == 90
    axe(page)
    assert fits_a_phone(page)
    page.keyboard.press("Space")
    press(page, "Save the rules")
    says(page, "The rules are saved")
    rules = get(site, "/settings")
    assert [rules[key] for key in ("email_prefix", "history_days", "open_email_triggers")] == [
        "meanwhile",
        30,
        True,
    ]
    assert rules["ai"]["allowed_domains"] == ["example.com", "example.org"]

    secret, pager = site.add_secret("signs-the-alerts"), sink.target()
    follow(page, "Notifications")
    box(page, "Addresses").fill("ops@example.com\nops")
    box(page, "URL").fill(pager.url)
    box(page, "Signing secret").select_option(secret)
    box(page, "Dead letters by webhook").uncheck()
    press(page, "Save the routing")
    expect(box(page, "Addresses")).to_have_attribute("aria-invalid", "true")
    axe(page)
    box(page, "Addresses").fill("ops@example.com")
    press(page, "Save the routing")
    says(page, "The routing is saved")
    assert get(site, "/settings")["alerts"] == {
        "email": ["ops@example.com"],
        "slack": None,
        "webhook": {"url": pager.url, "secret": secret},
        "mute": {"email": [], "slack": [], "webhook": ["dead_letters"]},
    }

    eventually(lambda: get(site, "/dead-letters")["items"])
    follow(page, "System health")
    follow(page, "1 dead letter is open")
    follow(page, "Not a readable event")
    expect(page.locator("pre")).to_have_text(MARKUP)
    confirm(page, "Discard")
    expect(page.get_by_role("heading", name="No open dead letters")).to_be_visible()

    name = site.add([call(target)])
    for n in range(2):
        site.wait_run(site.fire(name, {"n": n}), "failed")
    eventually(lambda: get(site, "/failures", automation=name)["items"])
    follow(page, "Failures")
    expect(page.get_by_role("list", name="Failures")).to_contain_text(MARKUP)
    assert fits_a_phone(page)
    follow(page, "Replay all that failed")
    press(page, "Dry run")
    expect(page.get_by_text("2 runs would be rerun")).to_be_visible()
    axe(page)
    site.wait_run(site.fire(name, {"n": "after the count"}), "failed")
    target.status = 200
    confirm(page, "Start the replay")
    expect(page.locator("#progress")).to_contain_text("Done", timeout=15_000)
    assert get(site, "/replays")["items"][0]["count"] == 2

    ok(site.api.delete(f"/automations/{name}"))
    follow(page, "Trash")
    press(page, f"Restore {name}")
    expect(page.get_by_role("heading", name="The trash is empty")).to_be_visible()
    follow(page, "Audit log")
    box(page, "Action").fill("Restore")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_contain_text([name])
    expect(page.locator("tbody tr")).to_have_count(1)
    follow(page, "Inbox")
    press(page, "Mark all as read")
    expect(page.get_by_role("link", name="Inbox, 0 unread")).to_be_visible()
