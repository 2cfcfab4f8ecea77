import pytest


@pytest.mark.firelane(now="2027-03-01T12:00+01:00")
def test_each_night_is_synced_and_a_forgotten_pause_raises_an_alert(firelane):
    firelane.stand_in("crm.example.com", body={"customers": [{"id": 7}]})
    warehouse = firelane.stand_in("warehouse.example.com")
    firelane.secret("crm-token", "crm-key")
    firelane.apply("nightly-sync.yaml")

    firelane.clock.advance("2d")
    assert [(request.path, request.json) for request in warehouse.requests] == [
        ("/customers/2027-03-02", [{"id": 7}]),
        ("/customers/2027-03-03", [{"id": 7}]),
    ]

    firelane.act("sync-customers", "pause")
    firelane.clock.advance_to("2027-03-04T03:59+01:00")
    assert firelane.alerts() == []
    firelane.clock.advance("2m")
    assert [alert["kind"] for alert in firelane.alerts()] == ["silence"]
    (mail,) = firelane.mail_sink.to("admin@example.com")
    assert "customers-are-fresh has gone silent" in mail["subject"]

    firelane.act("sync-customers", "resume")
    firelane.clock.advance("1d")
    assert [alert["kind"] for alert in firelane.alerts()] == ["silence", "silence_ended"]
