"""Print templates and the pdf step."""

import io
import uuid

import pypdfium2
import pytest
from PIL import Image

from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person
from tests.table_calls import Sheet, refusal

INVOICE = """<img src="{{record.logo}}"><h1>{{record.number}} for {{record.customer.city}}</h1>
<p data-each="{{record.lines}}">{{item.name}} costs {{item.price}}</p>
<p data-each="{{found.records}}">Also {{item.price}}</p><p data-if="{{record.note}}">Note</p>"""


def fresh():
    return f"print-{uuid.uuid4().hex[:10]}"


def template(firelane, html, **more):
    name = fresh()
    firelane.apply({"templates": {name: {"html": html, **more}}})
    return name


def read(pdf):
    pages = pypdfium2.PdfDocument(pdf)
    return " ".join(" ".join(page.get_textpage().get_text_bounded() for page in pages).split())


def mail(address):
    return {"to": address, "subject": "Invoice", "text": "Attached."}


def on_send(firelane, sheet, steps):
    when = {"all": [{"field": "record.send", "equals": True}]}
    return firelane.add(steps, {"record": {"table": sheet.name, "on": "matches"}}, when=when)


def test_an_invoice_is_printed_saved_and_mailed_once_though_the_mail_is_retried(firelane, mail_sink):
    customers = Sheet(firelane, {"name": "text", "city": "text"})
    lines = Sheet(firelane, {"name": "text", "price": "number"})
    fields = {"number": "text", "note": "text", "send": "boolean", "logo": "attachment", "pdf": "attachment"}
    invoices = Sheet(firelane, fields | {"customer": {"link": customers.name}, "lines": {"link": lines.name}})
    address, name = (
        f"{fresh()}@example.com",
        template(firelane, INVOICE, page={"numbers": True, "size": "A5"}),
    )
    step = {"template": name, "filename": "Счёт {{record.number}}", "save_to": "pdf", "email": mail(address)}
    steps = [{"find_records": {"table": lines.name}}, {"pdf": step, "retry": {"backoff": "1s"}}]
    automation = on_send(firelane, invoices, steps)
    rows = [lines.add(name="<b>Полка</b>", price=120), lines.add(name="{{today}}", price=35)]
    id = invoices.add(number="7/1", customer=[customers.add(name="Eleni", city="Αθήνα")], lines=rows)
    logo = io.BytesIO()
    Image.new("RGB", (9, 9), "red").save(logo, "PNG")
    upload = {"params": {"field": "logo", "filename": "logo.png"}, "content": logo.getvalue()}
    ok(invoices.call("POST", f"/records/{id}/attachments", **upload))

    mail_sink.script.append("451 later")
    ok(invoices.change(id, fields={"send": True}))
    [run] = firelane.wait_runs(automation, status="succeeded")

    [file], [message] = invoices.fields(id)["pdf"], mail_sink.to(address)
    [attached] = message.iter_attachments()
    pdf = invoices.call("GET", f"/records/{id}/attachments/{file['id']}").content
    assert (attached.get_filename(), attached.get_content()) == (file["filename"], pdf)
    assert file["filename"] == "Счёт 7-1.pdf"
    assert read(pdf) == "7/1 for Αθήνα <b>Полка</b> costs 120 {{today}} costs 35 Also 120 Also 35 1 / 1"
    [page] = pypdfium2.PdfDocument(pdf)
    assert round(page.get_width()) == 420
    assert any(isinstance(one, pypdfium2.PdfImage) for one in page.get_objects())
    output = firelane.wait_run(run["id"])["steps"][1]["output"]
    assert (output["pages"], output["size"], output["to"]) == (1, len(pdf), [address])

    short = {"template": template(firelane, "{{found.records.0.name}}"), "email": mail(address)}
    cut = firelane.add([{"find_records": {"table": lines.name, "limit": 1}}, {"pdf": short}])
    assert "would lack 1" in firelane.wait_run(firelane.fire(cut), "failed")["error"]

    # A payload cannot name the file of a record.
    other = firelane.add(
        [{"pdf": {"template": template(firelane, '<img src="{{webhook}}">'), "email": mail(address)}}]
    )
    failed = firelane.wait_run(firelane.fire(other, invoices.fields(id)["logo"][0]), "failed")
    assert "is not an attachment of this run" in failed["error"]


def test_nothing_is_mailed_when_the_file_cannot_be_saved(firelane, mail_sink):
    sheet, address = Sheet(firelane, {"send": "boolean", "pdf": "attachment"}), f"{fresh()}@example.com"
    step = {"template": template(firelane, "a"), "save_to": "pdf", "email": mail(address)}
    automation = on_send(firelane, sheet, [{"pdf": step}])
    ok(sheet.define({"send": "boolean", "pdf": "text"}))
    sheet.add(send=True)
    [run] = firelane.wait_runs(automation, status="failed")
    assert "pdf is a text field" in run["error"]
    assert not mail_sink.to(address)


def test_a_secret_that_an_answer_echoes_is_not_printed(firelane, mail_sink, sink):
    value, address = uuid.uuid4().hex, f"{fresh()}@example.com"
    headers = {"x-key": f"{{{{secrets.{firelane.add_secret(value)}}}}}"}
    ask = {
        "id": "ask",
        "http": {"url": sink.target(body=value.encode()).url, "headers": headers},
    }
    step = {"template": template(firelane, "{{steps.ask.text}}"), "email": mail(address)}
    firelane.wait_run(firelane.fire(firelane.add([ask, {"pdf": step}])), "succeeded")
    [attached] = mail_sink.to(address)[0].iter_attachments()
    assert read(attached.get_content()) == "[secret]"


@pytest.mark.only(
    "embedded", because="restarting two runners takes seconds, and the checkpoints are the same"
)
def test_a_crash_between_the_save_and_the_mail_doubles_neither(firelane, mail_sink, monkeypatch):
    class Crash(list):
        def pop(self, index):
            firelane.kill("runner")
            return super().pop(index)

    sheet, address = Sheet(firelane, {"send": "boolean", "pdf": "attachment"}), f"{fresh()}@example.com"
    step = {"template": template(firelane, "{{record.id}}"), "save_to": "pdf", "email": mail(address)}
    automation = on_send(firelane, sheet, [{"pdf": step}])
    monkeypatch.setattr(mail_sink, "script", Crash(["451 too late"]))
    id = sheet.add(send=True)
    eventually(lambda: not mail_sink.script)
    firelane.start()
    firelane.wait_runs(automation, status="succeeded")
    [file], [message] = sheet.fields(id)["pdf"], mail_sink.to(address)
    saved = sheet.call("GET", f"/records/{id}/attachments/{file['id']}").content
    assert [one.get_content() for one in message.iter_attachments()] == [saved]


def test_apply_checks_a_template_against_each_automation_that_uses_it(firelane):
    sheet, name = Sheet(firelane, {"send": "boolean", "pdf": "attachment"}), fresh()
    trigger = {"record": {"table": sheet.name, "on": "created"}}

    def refused(html, shared=False, **step):
        steps = {"steps": [{"pdf": {"template": name, "save_to": "pdf", **step}}]}
        file = {"templates": {name: {"html": html}}, "workflows": {name: steps} if shared else {}}
        file["automations"] = {name: {"trigger": trigger, **({"workflow": name} if shared else steps)}}
        return refusal(firelane.api.post("/apply", json=file), 422)

    assert "{{record.totl}} leads nowhere" in refused("{{record.totl}}")
    assert "{{record.totl}} leads nowhere" in refused("{{record.totl}}", shared=True)
    assert "the record trigger brings" in refused("{{webhook.id}}")
    assert "names no earlier step" in refused("{{steps.ask.json}}")
    assert "can only be used inside" in refused("{{item.name}}")
    assert "a secret cannot be printed" in refused("{{secrets.key}}")
    assert "a secret cannot be part" in refused("a", filename="{{secrets.key}}")
    assert "not an attachment field" in refused("a", save_to="send")
    assert "needs save_to, email or both" in refused("a", save_to=None)

    used = template(firelane, "{{record.send}}")
    automation = firelane.add([{"pdf": {"template": used, "save_to": "pdf"}}], trigger)
    changed = firelane.api.post("/apply", json={"templates": {used: {"html": "{{record.totl}}"}}})
    assert f"for the automation {automation!r}" in refusal(changed, 422)


def test_a_preview_shows_the_sample_or_given_values_or_the_tokens(firelane):
    html = '<p data-each="{{webhook.rows}}">{{item.name}}</p>'
    bare, sampled = (
        template(firelane, html),
        template(firelane, html, sample={"webhook": {"rows": [{"name": "a"}]}}),
    )

    def preview(name, **body):
        return firelane.api.post(f"/templates/{name}/preview", json=body)

    assert read(preview(bare).content) == "{{item.name}} {{item.name}}"
    assert read(preview(sampled).content) == "a"
    assert read(preview(sampled, values={"webhook": {"rows": [{"name": "b"}]}}).content) == "b"
    assert "needs a list" in refusal(preview(bare, values={"webhook": {"rows": 1}}), 422)
    assert ok(firelane.api.get(f"/templates/{bare}"))["tokens"] == ["webhook.rows", "webhook.rows.0.name"]
    assert "webhook.rows" in firelane.cli("templates", "show", bare).stdout
    assert bare in [one["name"] for one in ok(firelane.api.get("/templates"))["items"]]


def test_a_template_of_a_private_project_is_not_listed_shown_or_used_by_others(firelane):
    name, stranger = fresh(), Person(firelane)
    firelane.apply({"project": Person(firelane).project, "templates": {name: {"html": "a"}}})
    assert name not in stranger.api.get("/templates").text
    assert stranger.api.post(f"/templates/{name}/preview").status_code == 404
    for path in ("", "/preview.pdf", "/preview.png"):
        assert stranger.session.pages.get(f"/templates/{name}{path}").status_code == 404
    steps = [{"pdf": {"template": name, "email": mail("a@example.com")}}]
    file = {"project": stranger.project, "workflows": {name: {"steps": steps}}}
    assert "does not exist" in refusal(stranger.api.post("/apply", json=file), 422)
