"""The fixture as users get it, embedded and on servers that are already running."""

import re
import smtplib
from datetime import timedelta
from typing import get_args

import pytest

from firelane_contracts.definitions.webhook import Signature
from firelane_testing.servers.addresses import Servers

HMAC = {"header": "X-Proof", "prefix": "sha512=", "algorithm": "sha512", "encoding": "base64"}
HMAC |= {"signed": "{id}|{body}|{timestamp}", "timestamp_header": "X-Time", "id_header": "X-Id"}
LOG = [{"log": "Hello"}]


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def servers(request):
    if request.param == "kafka":
        kafka, postgres, redis = map(request.getfixturevalue, ("kafka", "postgres", "redis"))
        return Servers(kafka.bootstrap, postgres.url, redis.url)
    return None


@pytest.fixture
def firelane_servers(servers):
    return servers


def telling(what, **more):
    return {"http": {"url": f"https://diary.example.com/{what}", "json": {"now": "{{now}}", **more}}}


@pytest.mark.firelane(now="2031-03-28T22:30Z")
def test_all_that_is_due_happens_in_order_and_senders_keep_up_with_the_clock(firelane):
    diary = firelane.stand_in("https://diary.example.com")
    nightly = {"cron": "30 0 * * *", "timezone": "Europe/Stockholm"}
    answer = {"event": "answered", "timeout": "20h", "on_timeout": "continue"}
    automations = {
        "nightly": {
            "trigger": {"schedule": nightly},
            "steps": [telling("slot", at="{{schedule.at}}", today="{{today}}"), {"emit": {"event": "night"}}],
        },
        "morning": {"trigger": {"event": {"name": "night"}}, "steps": [{"wait": "6h"}, telling("morning")]},
        "patient": {
            "trigger": {"webhook": {}},
            "expect_every": "40h",
            "steps": [{"wait": "12h"}, telling("waited"), {"wait_for_event": answer}, telling("gave-up")],
        },
        "sweep": {
            "trigger": {"schedule": {"at": "2031-03-30T12:00", "table": "parts"}},
            "steps": [telling("part")],
        },
        "by-mail": {
            "trigger": {"email": {"allow": ["example.org"]}},
            "steps": [{"approval": {"approvers": ["Ann@example.com"]}}],
        },
    }
    firelane.apply({"tables": {"parts": {"fields": {"name": "text"}}}, "automations": automations})
    firelane.update_record("parts", firelane.add_record("parts", {"name": "Nut"}), {"name": "Bolt"})
    patient = firelane.webhook("patient")

    firelane.clock.advance("3d")

    assert [(request.path, request.json["now"][5:15]) for request in diary.requests] == [
        ("/slot", "03-28T23:3"),
        ("/morning", "03-29T05:3"),
        ("/waited", "03-29T10:3"),
        ("/slot", "03-29T23:3"),
        ("/morning", "03-30T05:3"),
        ("/gave-up", "03-30T06:3"),
        ("/part", "03-30T12:0"),
        ("/slot", "03-30T22:3"),
        ("/morning", "03-31T04:3"),
        ("/slot", "03-31T22:3"),
    ]
    assert [(one.json["at"], one.json["today"]) for one in diary.requests if one.path == "/slot"] == [
        ("2031-03-28T23:30:00Z", "2031-03-29"),
        ("2031-03-29T23:30:00Z", "2031-03-30"),
        ("2031-03-30T22:30:00Z", "2031-03-31"),
        ("2031-03-31T22:30:00Z", "2031-04-01"),
    ]
    assert [run["status"] for run in firelane.runs()].count("succeeded") == len(firelane.runs()) - 1
    firelane.wait_run(patient, "succeeded", timeout=0)
    (silence,) = firelane.mail_sink.to("admin@example.com")
    assert silence["date"].datetime.isoformat().startswith("2031-03-30T14:3")
    assert "Took over" not in firelane.logs()
    with pytest.raises(ValueError, match="only moves forward"):
        firelane.clock.advance_to(firelane.clock.now - timedelta(hours=1))

    (heard,) = firelane.event("night")
    firelane.wait_run(heard, "waiting")
    asking = firelane.mail("by-mail", "bo@example.org", "Hej då")
    firelane.decide(asking, "approve")
    assert firelane.wait_run(asking, "succeeded")["steps"][0]["output"]["email"] == "ann@example.com"
    assert [record["name"] for record in firelane.records("parts")] == ["Bolt"]
    _every_scheme_is_accepted(firelane)


def _every_scheme_is_accepted(firelane):
    webhooks = {name: {"signature": name, "secret": "shared"} for name in get_args(Signature)}
    webhooks["hmac"]["hmac"] = HMAC
    del webhooks["none"]["secret"], webhooks["github"]["secret"]
    firelane.secret("shared", "whsec_c2hhcmVkIHdpdGggdGhlIHNlbmRlcg==")
    automations = {
        name: {"trigger": {"webhook": webhook}, "steps": LOG} for name, webhook in webhooks.items()
    }
    firelane.apply({"automations": automations})
    # Meta's deliveries are named by their body.
    payloads = [(name, {"text": "{body}", "n": n * (name == "meta")}) for name in webhooks for n in range(2)]
    runs = [firelane.webhook(name, payload) for name, payload in payloads]
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    runs.append(firelane.webhook("twilio", b"To=%2B1555&Body=Hi+there", form))
    assert len(set(runs)) == len(runs)
    for run in runs:
        firelane.wait_run(run, "succeeded")


@pytest.mark.only("embedded", because="the messages are the same")
@pytest.mark.firelane(now="2020-06-01")
def test_a_failure_says_why(firelane, tmp_path):
    def fails(*words):
        return pytest.raises(AssertionError, match="(?s)" + ".*".join(map(re.escape, words)))

    (tmp_path / "bad.yaml").write_text("automations:\n  a:\n    trigger: {manual: {}}\n    stepz: []\n")
    with fails("bad.yaml:4", "steps"):
        firelane.apply(tmp_path / "bad.yaml")
    firelane.secret("hook", "https://diary.example.com/from-a-secret")
    steps = [{"wait": "1h"}, {"http": {"url": "{{secrets.hook}}"}}]
    when = [{"field": "webhook.paid", "equals": True}]
    firelane.apply({"automations": {"call": {"trigger": {"webhook": {}}, "when": when, "steps": steps}}})
    firelane.apply(
        {"automations": {"post": {"trigger": {"email": {"allow": ["example.org"]}}, "steps": LOG}}}
    )

    with pytest.raises(smtplib.SMTPDataError, match="550"):
        firelane.mail("post", "stranger@example.net")
    assert firelane.clock.now.year == 2020
    with fails("Not succeeded", "skipped", "condition", "webhook.paid"):
        firelane.wait_run(firelane.webhook("call", {"paid": False}), "succeeded")
    run = firelane.webhook("call", {"paid": True})
    firelane.clock.settle()
    with fails("is waiting until"):
        firelane.wait_run(run, timeout=0)
    firelane.clock.advance("1h")
    with fails("is failed", "no stand-in for diary.example.com"):
        firelane.wait_run(run, "succeeded")

    diary = firelane.stand_in("diary.example.com", hold=True)
    firelane.webhook("call", {"paid": True})
    with fails("still busy with a step"):
        firelane.clock.advance("2h", timeout=1)
    diary.hold = False
    assert diary.wait()[0].path == "/from-a-secret"

    firelane.act("call", "deactivate")
    with fails("404", "is a draft"):
        firelane.webhook("call")
    with fails("of 9 runs of call", "is a draft"):
        firelane.wait_runs("call", 9, timeout=0)
