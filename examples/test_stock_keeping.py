def test_stock_follows_what_goes_out_and_comes_in_and_is_reordered_once(firelane):
    firelane.apply("stock-keeping.yaml")
    bolt = firelane.add_record("parts", {"name": "Bolt", "stock": 100, "reorder at": 20})

    def stock_after(table, quantity):
        firelane.add_record(table, {"part": bolt, "quantity": quantity})
        firelane.clock.settle()
        return firelane.records("parts")[0]["stock"]

    assert [stock_after("dispatches", quantity) for quantity in (70, 15, 5, 11)] == [30, 15, 10, 10]
    assert [run["status"] for run in firelane.runs("take-from-stock")] == ["succeeded"] * 3 + ["failed"]
    assert stock_after("deliveries", 50) == 60
    assert stock_after("dispatches", 40) == 20
    subjects = [mail["subject"] for mail in firelane.mail_sink.to("purchasing@example.com")]
    assert subjects == ["Bolt is down to 15", "Bolt is down to 20"]
