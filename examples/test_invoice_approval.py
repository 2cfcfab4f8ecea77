SUPPLIER = "billing@supplier.example"


def test_only_an_approved_invoice_reaches_accounting(firelane):
    accounting = firelane.stand_in("accounting.example.com")
    firelane.secret("accounting-token", "accounting-key")
    firelane.apply("invoice-approval.yaml")

    approved, rejected, forgotten = (
        firelane.mail("invoice", SUPPLIER, f"Invoice {n}", attachments={f"{n}.pdf": f"%PDF-{n}".encode()})
        for n in (1, 2, 3)
    )
    firelane.decide(approved, "approve")
    firelane.decide(rejected, "reject", comment="We never ordered this")
    firelane.clock.advance("3d")

    firelane.wait_run(approved, "succeeded")
    assert "We never ordered this" in firelane.wait_run(rejected, "failed")["error"]
    firelane.wait_run(forgotten, "failed")
    (filed,) = accounting.requests
    assert (filed.headers["content-type"], filed.body) == ("application/pdf", b"%PDF-1")
    assert [mail["subject"] for mail in firelane.mail_sink.to(SUPPLIER)] == ["Approved: Invoice 1"]
