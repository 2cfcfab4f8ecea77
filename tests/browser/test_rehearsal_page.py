import pytest
from playwright.sync_api import expect

from tests.test_rehearsal import age
from tests.trigger_calls import Table

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_the_saved_rule_is_rehearsed_and_then_an_edit_of_it_against_that(page, firelane, axe):
    parts = Table(firelane, name="text", stock="number", owner="text")
    for days in (21, 12, 12, 9, 3):
        age(firelane, parts.add(name="Bolt", stock=1, owner="bo@example.com"), days)
    parts.load("name,stock,owner\n" + "<b>Nut</b>,2,ann@example.com\n" * 12, fire_triggers=True)
    letter = {
        "to": ["{{record.owner}}"],
        "subject": "{{record.name}} is low",
        "text": "{{record.stock}} left",
    }
    name = firelane.add([{"email": letter}], parts.on("created"), activate=False)

    page.goto(f"/automations/{name}/rehearse")
    expect(page.locator("#fires")).to_contain_text("12 fires")
    expect(page.get_by_role("img", name="Fires by day: 17 in all")).to_be_visible()
    expect(page.get_by_role("row", name="ann@example.com")).to_contain_text("More than once")
    expect(page.locator("#samples")).to_contain_text("<b>Nut</b> is low")

    page.goto(f"/automations/{name}/edit")
    page.get_by_label("Subject").fill("Order {{record.name}}")
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Rehearse", exact=True).click()
    report = opened.value
    report.get_by_role("button", name="A year").click()
    expect(report.locator("#fires rect.slot")).to_have_count(366)
    expect(report.locator("#difference")).to_contain_text("Order <b>Nut</b>")
    axe(report)
    report.set_viewport_size({"width": 375, "height": 800})
    assert report.evaluate("document.documentElement.scrollWidth") <= 375
