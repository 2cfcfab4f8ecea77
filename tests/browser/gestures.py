"""What a person does on a page."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(scope, name):
    scope.get_by_role("button", name=name).first.click()


def confirm(page, label, about=""):
    """`about` tells the buttons of a list's rows apart."""
    page.get_by_role("button", name=f"{label} {about}".strip(), exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 720})
    return fits


def add_step(page, kind, number):
    if not page.locator(".adding[open]").count():
        page.get_by_text("Add a step", exact=True).click()
    press(page.locator(".adding").last, kind)
    step = page.get_by_role("group", name=f"Step {number}: {kind}")
    expect(step).to_be_visible()
    return step
