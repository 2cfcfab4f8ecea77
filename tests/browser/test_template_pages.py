import uuid

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_a_template_is_previewed_or_says_why_it_cannot_be(page, firelane, axe):
    good, bad = (f"{word}-{uuid.uuid4().hex[:8]}" for word in ("good", "bad"))
    firelane.apply({"templates": {good: {"html": "{{today}}"}, bad: {"html": '<img src="logo.png">'}}})
    page.goto("/templates")
    page.get_by_role("link", name=good).click()
    expect(page.get_by_alt_text("Page 1 of the preview")).to_have_js_property("naturalHeight", 1600)
    axe(page)
    assert page.request.get(f"/templates/{good}/preview.pdf").body().startswith(b"%PDF")
    page.goto(f"/templates/{bad}")
    expect(page.get_by_text("It cannot be printed")).to_contain_text("logo.png")
