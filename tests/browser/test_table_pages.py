import uuid

import pytest
from playwright.sync_api import expect

from tests.harness.client import ok

pytestmark = pytest.mark.only("embedded", because="a page cannot tell which bus is behind it")


def test_a_table_is_made_filled_edited_and_reshaped_without_yaml(page, firelane, axe):
    name = f"parts-{uuid.uuid4().hex[:8]}"

    def press(label):
        page.get_by_role("button", name=label, exact=True).last.click()

    def follow(label):
        page.get_by_role("link", name=label, exact=True).click()

    def field(number):
        return page.get_by_role("group", name=f"Field {number}")

    page.goto("/tables")
    follow("New table")
    page.get_by_label("Table name").fill(name)
    for number, label, kind in ((2, "Stock", "number"), (3, "Files", "attachment")):
        field(number).get_by_label("Name").fill(label)
        field(number).get_by_label("Type").select_option(kind)
    press("More fields")
    field(4).get_by_label("Name").fill("Buyer")
    field(4).get_by_label("Type").select_option("people")
    press("Create table")

    follow("Add record")
    page.get_by_label("Name").fill("<b>Bolt</b>")
    page.get_by_label("Stock").fill("many")
    press("Add record")
    expect(page.locator(".error")).to_contain_text("not a number")
    page.get_by_label("Stock").fill("10")
    page.get_by_label("Buyer").fill("Admin")
    press("Add record")

    follow("Import")
    rows = b"name;stock\nNut;2,5\n"
    page.get_by_label("CSV file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": rows})
    press("Import")
    expect(page.get_by_text("The import is finished.")).to_be_visible()
    follow("Show the records")
    follow("Stock")
    expect(page.locator("td.is-number")).to_have_text(["2.5", "10"])
    expect(page.locator("td.is-people")).to_have_text(["\u2013", "admin"])
    axe(page)

    follow("<b>Bolt</b>")
    page.get_by_label("Name").fill("Bolt")
    ok(firelane.api.patch(page.url.removeprefix(firelane.url), json={"decrease": {"Stock": 1}}))
    press("Save")
    expect(page.get_by_label("Stock")).to_have_value("9")
    page.get_by_label("File for Files").set_input_files(
        {"name": "a.txt", "mimeType": "text/plain", "buffer": b"x"}
    )
    press("Attach")
    expect(page.locator(".changes")).to_contain_text("10 → 9")
    press("Remove a.txt")
    press("Remove")
    expect(page.get_by_text("No files.")).to_be_visible()
    press("Lock Bolt")
    expect(page.get_by_role("button", name="Delete Bolt")).to_be_disabled()

    follow(name)
    follow("Fields")
    field(2).get_by_role("textbox", name="Name").fill("Left")
    press("Save")
    expect(page.get_by_role("status").first).to_contain_text("'Stock' is renamed to 'Left'")
    press("Save anyway")
    press("Delete Nut")
    press("Delete")
    expect(page.locator("td.is-number")).to_have_text(["9"])
