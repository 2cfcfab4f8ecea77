"""Mail from a sender's server to a run's steps, through a whole deployment."""

import time
from email.message import EmailMessage
from email.policy import SMTP

import pytest

from tests.api_calls import LOG
from tests.harness import Deployment, Servers, eventually
from tests.harness.client import ok
from tests.harness.mail_senders import letter, publish_key, send_mail, signed
from tests.harness.people import admin_session
from tests.servers import Kafka, Postgres, Redis
from tests.servers.nameserver import Nameserver

UNUSED = {"ingest-webhook": 0, "scheduler": 0, "notifier": 0}
ACME = {"email": {"allow": ["acme.example"]}}


@pytest.fixture(scope="module")
def env(mail_sink):
    with Nameserver() as dns:
        publish_key(dns)
        dns.set("ours.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
        yield {
            "FIRELANE_DNS_SERVER": dns.address,
            "FIRELANE_SMTP_URL": mail_sink.url,
            "FIRELANE_MAIL_FROM": "firelane@ours.example",
        }


@pytest.fixture(scope="module")
def mailed(servers, env, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("firelane"), servers, UNUSED, env) as deployment:
        yield deployment


def send(deployment, name, raw, **options):
    return send_mail(deployment.smtp_port, deployment.automation(name)["email_address"], raw, **options)


def outcomes(deployment, name, count):
    return sorted((run["status"], run["reason"]) for run in deployment.wait_runs(name, count, timeout=60))


def test_text_and_attachments_reach_the_steps_and_can_be_sent_on(mailed, sink, mail_sink):
    fields, upload, data = sink.target(), sink.target(), bytes(range(256)) * 2000
    steps = [
        {"http": {"url": fields.url, "json": "{{email}}"}},
        {"http": {"url": upload.url, "attachment": "{{email.attachments.0}}"}},
        {
            "email": {
                "to": "files@b.example",
                "subject": "Fwd",
                "text": "-",
                "attachments": "{{email.attachments}}",
            }
        },
    ]
    name = mailed.add(steps, ACME)
    address, message = mailed.automation(name)["email_address"], EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = "Åsa <asa@acme.example>", address, "Räkning"
    message.set_content("<p>Att betala: 5 €</p>", subtype="html")
    message.add_attachment(data, "application", "pdf", filename="räkning.pdf")
    assert send(mailed, name, signed(message.as_bytes())) == 250
    assert outcomes(mailed, name, 1) == [("succeeded", None)]
    seen = fields.requests[0].json
    assert [seen[key] for key in ("from", "subject", "text")] == [
        "asa@acme.example",
        "Räkning",
        "Att betala: 5 €",
    ]
    assert upload.requests[0].body == data
    (sent_on,) = mail_sink.wait("files@b.example")[-1].iter_attachments()
    assert (sent_on.get_filename(), sent_on.get_content()) == ("räkning.pdf", data)
    assert address.partition("@")[0] not in mailed.logs() + str(seen)


def test_one_mail_twice_runs_once_and_two_with_one_message_id_run_twice(mailed):
    name = mailed.add(LOG, ACME)
    first, second = (signed(letter(body=body, Message_ID="<1@acme.example>")) for body in ("a\r\n", "b\r\n"))
    assert [send(mailed, name, raw) for raw in (first, first, second, letter())] == [250, 250, 250, 550]
    eventually(lambda: mailed.runs(name, status="refused"))
    assert outcomes(mailed, name, 3) == [("refused", "sender_refused"), *[("succeeded", None)] * 2]
    summary = mailed.automation(name)["refused_senders"]
    assert (summary["minutes"], summary["domains"], summary["latest"][0]["domain"]) == (1, 1, "acme.example")


def test_rotating_voids_the_old_address(mailed):
    name = mailed.add(LOG, ACME)
    old = mailed.automation(name)["email_address"]
    mailed.act(name, "rotate-address")
    assert send(mailed, name, signed(letter())) == 250
    assert send_mail(mailed.smtp_port, old, signed(letter())) == 550


def test_an_automation_that_mails_itself_runs_once(mailed, mail_sink):
    to = f"loop-{time.time_ns()}@b.example"
    name = mailed.add(
        [{"email": {"to": to, "subject": "Again", "text": "-"}}], {"email": {"allow": ["ours.example"]}}
    )
    assert send(mailed, name, letter("ann@ours.example"), sender="ann@ours.example") == 250
    assert send(mailed, name, mail_sink.wait(to)[0].as_bytes(), sender="firelane@ours.example") == 250
    assert outcomes(mailed, name, 2) == [("skipped", "loop_guard"), ("succeeded", None)]


def test_the_organizations_switch_closes_and_reopens_an_open_trigger(mailed):
    name = mailed.add(LOG, {"email": {"allow": ["acme.example"], "per_minute": 1000, "per_day": 1000}})

    def stranger_gets(code, switch):
        ok(admin_session(mailed).api.patch("/settings", json={"open_email_triggers": switch}))
        eventually(lambda: send(mailed, name, letter("eve@evil.example")) == code, timeout=40, interval=0.2)

    stranger_gets(550, switch=True)
    assert mailed.api.post(f"/automations/{name}/open").status_code == 403
    admin_session(mailed).act(name, "open")
    stranger_gets(250, switch=True)
    eventually(lambda: mailed.runs(name, status="succeeded"))
    stranger_gets(550, switch=False)
    stranger_gets(250, switch=True)
    mailed.act(name, "close")
    stranger_gets(550, switch=True)


def test_closing_a_trigger_refuses_the_strangers_mail_that_has_not_started(mailed, sink):
    target, admin = sink.target(hold=True), admin_session(mailed)
    trigger = {"email": {"allow": ["acme.example"], "per_minute": 1000, "per_day": 1000}}
    name = mailed.add([{"http": {"url": target.url}}], trigger, concurrency={"overlap": "queue"})
    ok(admin.api.patch("/settings", json={"open_email_triggers": True}))
    admin.act(name, "open")
    assert send(mailed, name, signed(letter())) == 250
    target.wait()
    eventually(lambda: send(mailed, name, letter("eve@evil.example")) == 250)
    [queued] = eventually(lambda: mailed.runs(name, status="queued"))
    assert send(mailed, name, signed(letter())) == 250
    mailed.act(name, "close")
    eventually(lambda: send(mailed, name, letter("eve@evil.example")) == 550)
    target.hold = False
    assert mailed.wait_run(queued["id"], "refused")["reason"] == "sender_refused"
    mailed.wait_runs(name, 2, status="succeeded")
    assert len(target.requests) == 2


def test_on_kafka_mail_is_accepted_without_postgres_and_redis_and_never_without_kafka(env, tmp_path):
    with (
        Kafka() as kafka,
        Postgres() as postgres,
        Redis() as redis,
        Deployment(tmp_path, Servers(kafka, postgres, redis), UNUSED, env) as deployed,
    ):
        name = deployed.add(LOG, {"email": {"allow": ["acme.example"], "per_minute": 100}})
        address = deployed.automation(name)["email_address"]
        assert send_mail(deployed.smtp_port, address, signed(letter())) == 250
        postgres.stop()
        redis.stop()
        deployed.kill("ingest-email")
        deployed.start("ingest-email")
        assert send_mail(deployed.smtp_port, address, signed(letter())) == 250
        postgres.start()
        redis.start()
        eventually(lambda: deployed.api.get("/runs").is_success)
        assert outcomes(deployed, name, 2) == [("succeeded", None)] * 2
        kafka.kill()
        for to in (address, f"x{address}"):
            assert send_mail(deployed.smtp_port, to, signed(letter())) == 451


def test_kept_mail_is_rehearsed_through_another_allowlist(mailed):
    name = mailed.add(LOG, ACME)
    for sender in ("ann@acme.example", "bo@acme.example"):
        send(mailed, name, signed(letter(sender)))
    mailed.wait_runs(name, 2)
    definition = {"trigger": {"email": {"allow": ["Ann@acme.example"]}}, "steps": LOG}
    done = ok(mailed.api.post(f"/automations/{name}/rehearse", json={"definition": definition}))
    assert (done["fires"], done["skipped"], done["difference"]["fires_lost"]) == (1, {"sender_refused": 1}, 1)
