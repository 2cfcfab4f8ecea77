PAYMENT = {"id": "pi_1", "customer": "cus_7", "amount_received": 4950, "currency": "eur"}
EVENT = {"id": "evt_1", "type": "payment_intent.succeeded", "data": {"object": PAYMENT}}


def test_a_payment_is_booked_once_although_the_ledger_is_down_and_stripe_repeats_it(firelane):
    ledger = firelane.stand_in("ledger.example.com", script=[503, 500])
    firelane.secret("stripe-signing", "whsec_test")
    firelane.secret("ledger-token", "ledger-key")
    firelane.apply("stripe-ledger.yaml")

    run = firelane.webhook("book-payment", EVENT)
    assert firelane.webhook("book-payment", EVENT) == run
    firelane.wait_run(firelane.webhook("book-payment", {"id": "evt_2", "type": "payout.paid"}), "skipped")
    firelane.clock.advance("10m")

    firelane.wait_run(run, "succeeded")
    _, _, booked = ledger.requests
    assert booked.path == "/customers/cus_7/entries"
    assert booked.headers["authorization"] == "Bearer ledger-key"
    assert booked.json == {"reference": "pi_1", "amount": 4950, "currency": "eur"}
    assert len({request.headers["idempotency-key"] for request in ledger.requests}) == 1
