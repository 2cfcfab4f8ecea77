"""Alerts from real runs, through the API and real SMTP and HTTP servers."""

import base64
import smtplib
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook

from tests.harness import MailSink, eventually, stays
from tests.harness.client import ok

ADMIN = "admin@example.com"
DAY = 86_400


def inbox(firelane, name, kind=None):
    filters = {"automation": name, "limit": 1000} | ({"kind": kind} if kind else {})
    return ok(firelane.api.get("/notifications", params=filters))["items"]


def told(firelane, name, kind, count=1):
    eventually(lambda: len(inbox(firelane, name, kind)) >= count, 40)
    return inbox(firelane, name, kind)


def mails(mail_sink, name, address=ADMIN):
    return [mail for mail in mail_sink.to(address) if name in mail["Subject"]]


def calling(firelane, target, **automation):
    return firelane.add([{"http": {"url": target.url}, "retry": {"attempts": 1}}], **automation)


def run(firelane, name, target, status):
    target.status = status
    return firelane.wait_run(firelane.fire(name), "succeeded" if status == 200 else "failed")["id"]


@pytest.fixture
def route(firelane):
    def set_rules(**alerts):
        ok(firelane.api.patch("/settings", json={"alerts": alerts}))

    yield set_rules
    ok(firelane.api.patch("/settings", json={"alerts": None}))


def test_500_failures_give_one_notification_and_one_mail(firelane, sink, mail_sink):
    target = sink.target(status=500)
    name = calling(firelane, target)
    with ThreadPoolExecutor(8) as senders:
        list(senders.map(lambda _: firelane.fire(name), range(500)))

    def queue():
        return ok(firelane.api.get("/failures", params={"automation": name}))["items"]

    eventually(lambda: [item["failures"] for item in queue()] == [500], 60)
    (mail,) = eventually(lambda: mails(mail_sink, name))
    (notification,) = inbox(firelane, name)
    first = notification["run_id"]
    assert (notification["kind"], notification["link"]) == ("run_failed", f"{firelane.url}/runs/{first}")
    assert (mail["Auto-Submitted"], mail["X-Firelane-Depth"]) == ("auto-generated", "3")
    error = ok(firelane.api.get(f"/runs/{first}"))["error"]
    for part in (f"> {error}", "the next time the trigger fires", f"firelane why {name}", f"/runs/{first}"):
        assert part in mail.get_content()
    metrics = firelane.http.get(f"{firelane.member('notifier').url}/metrics").text
    assert 'firelane_alerts_delivered_total{channel="email"} 0.0' not in metrics
    assert 'firelane_alerts_delivered_total{channel="email"}' in metrics


def test_breaking_five_times_mails_once_and_a_day_later_again(firelane, sink, mail_sink):
    target = sink.target()
    name = calling(firelane, target)
    for status in (500, 200) * 5:
        run(firelane, name, target, status)
    assert len(told(firelane, name, "run_recovered", 5)) == len(inbox(firelane, name, "run_failed")) == 5
    eventually(lambda: mails(mail_sink, name))
    pending = "SELECT 1 FROM pending_alerts JOIN definitions d ON cap = 'mail/' || d.id WHERE d.name = :name"
    eventually(lambda: not firelane.sql(pending, name=name))
    assert len(mails(mail_sink, name)) == 1

    cap = "(SELECT 'mail/' || id FROM definitions WHERE name = :name)"
    firelane.sql(f"UPDATE alert_marks SET at = at - {DAY} WHERE name = {cap}", name=name)
    run(firelane, name, target, 500)
    eventually(lambda: len(mails(mail_sink, name)) == 2)


def test_routed_mail_slack_and_a_signed_webhook_all_hear(firelane, sink, mail_sink, route):
    slack, hook = sink.target(script=[429], headers={"retry-after": "1"}), sink.target(script=[503])
    key = "whsec_" + base64.b64encode(uuid.uuid4().bytes * 2).decode()
    webhook = {"url": hook.url, "secret": firelane.add_secret(key)}
    route(email=["ops@example.com"], slack={"secret": firelane.add_secret(slack.url)}, webhook=webhook)
    target = sink.target(body=b"<!channel> & <https://example.com|your bank>")
    name = calling(firelane, target)
    run(firelane, name, target, 500)
    run(firelane, name, target, 200)

    def about_it(receiver):
        requests = [request for request in receiver.requests if name.encode() in request.body]
        return requests if requests and b"recovered" in requests[-1].body else None

    *_, failed, recovered = (request.json["text"] for request in eventually(lambda: about_it(slack)))
    assert failed.startswith(f"Automation {name} failed") and recovered.startswith(f"Automation {name} rec")
    assert "&lt;!channel&gt; &amp;" in failed and "<" not in failed
    *attempts, last = eventually(lambda: about_it(hook))
    assert len({request.headers["webhook-id"] for request in attempts}) == 1
    types = [Webhook(key).verify(one.body, one.headers)["type"] for one in (attempts[-1], last)]
    assert types == ["alert.run_failed", "alert.run_recovered"]
    (mail,) = eventually(lambda: mails(mail_sink, name, "ops@example.com"))
    assert "alerts.email" in mail.get_content() and not mails(mail_sink, name)
    assert slack.url not in firelane.logs() and key not in firelane.logs()


@pytest.mark.parametrize(
    ("alerts", "cause"),
    [
        ({"email": ["a@example.com, b@example.com"]}, "not one email address"),
        ({"webhook": {"url": "example.com/hook", "secret": "key"}}, "must start with https://"),
        ({"slack": {"secret": "https://hooks.example.com/T0/B0/x"}}, "the name of a secret"),
        ({"mute": {"inbox": ["run_failed"]}}, "inbox"),
    ],
)
def test_a_bad_route_is_refused_with_its_cause(firelane, alerts, cause):
    answer = firelane.api.patch("/settings", json={"alerts": alerts})
    assert answer.status_code == 422 and cause in answer.text and "hooks.example.com" not in answer.text


def test_a_workflow_started_directly_tells_who_started_it(firelane, sink):
    name, target = f"flow-{uuid.uuid4().hex[:8]}", sink.target(status=404)
    firelane.apply({"workflows": {name: {"steps": [{"http": {"url": target.url}}]}}})
    started = {ok(firelane.api.post(f"/workflows/{name}/run"))["run_id"] for _ in range(2)}

    def runs():
        items = ok(firelane.api.get("/notifications", params={"kind": "run_failed"}))["items"]
        return {item["run_id"] for item in items if item["workflow"] == name}

    eventually(lambda: runs() == started)


def test_an_auto_pause_is_told_and_the_failure_names_no_next_run(firelane, sink):
    target = sink.target()
    name = calling(firelane, target, pause_after_failures=1)
    run(firelane, name, target, 500)
    assert f"firelane resume {name}" in told(firelane, name, "auto_paused")[0]["text"]
    assert "next" not in told(firelane, name, "run_failed")[0]["text"]


def test_a_refused_sender_is_reported_with_the_fix(firelane):
    name = firelane.add([{"log": "hello"}], {"email": {"allow": ["example.com"]}})
    address = firelane.automation(name)["email_address"]
    message = f"From: eve@stranger.test\r\nTo: {address}\r\nSubject: Hello\r\n\r\nHello\r\n"
    with (
        smtplib.SMTP("127.0.0.1", firelane.smtp_port, "localhost") as smtp,
        pytest.raises(smtplib.SMTPException),
    ):
        smtp.sendmail("eve@stranger.test", [address], message)
    (notification,) = told(firelane, name, "sender_refused")
    assert "stranger.test" in notification["text"] and "trigger.email.allow" in notification["text"]


def test_silence_is_told_once_and_so_is_its_end(firelane):
    name = firelane.add([{"log": "hello"}], expect_every="1s")
    told(firelane, name, "silence")
    assert firelane.post(name, headers={"x-webhook-signature": "0" * 64}).status_code == 401
    stays(lambda: len(inbox(firelane, name)) == 1, 1.6)
    firelane.fire(name)
    told(firelane, name, "silence_ended")
    firelane.act(name, "pause")


def test_the_inbox_lists_unread_first_then_newest_across_pages(firelane, sink):
    target = sink.target()
    name = calling(firelane, target)
    runs = [run(firelane, name, target, status) for status in (500, 200, 500, 200)]
    told(firelane, name, "run_recovered", 2)
    newest = inbox(firelane, name)[0]
    assert ok(firelane.api.post(f"/notifications/{newest['id']}/read"))["read"]
    seen, params = [], {"automation": name, "limit": 1, "cursor": ""}
    while params["cursor"] is not None:
        page = ok(firelane.api.get("/notifications", params=params))
        seen, params["cursor"] = seen + page["items"], page["next_cursor"]
    assert [item["run_id"] for item in seen] == [runs[2], runs[1], runs[0], runs[3]]
    assert page["unread"] >= 3 and ok(firelane.api.post("/notifications/read"))["marked"] >= 3
    assert [item["run_id"] for item in inbox(firelane, name) if item["read"]] == runs[::-1]
    assert firelane.api.get("/notifications", params={"cursor": "12"}).status_code == 422
    for id in ("1", "x", "9" * 19):
        assert firelane.api.post(f"/notifications/{id}/read").status_code == 404


def test_the_failure_queue_holds_each_incident_until_it_is_handled(firelane, sink):
    target = sink.target()
    name = calling(firelane, target)
    for status in (500, 500, 200, 500):
        run(firelane, name, target, status)

    def queue(status="open"):
        items = ok(firelane.api.get("/failures", params={"automation": name, "status": status}))["items"]
        return sorted(items, key=lambda item: item["at"])

    expected = [(2, True), (1, False)]
    eventually(lambda: [(item["failures"], bool(item["ended_at"])) for item in queue()] == expected)
    first, second = (item["id"] for item in queue())
    assert ok(firelane.api.post(f"/failures/{first}/acknowledge"))["handled_by"] == "admin"
    ok(firelane.api.post(f"/failures/{second}/abandon"))
    assert firelane.api.post(f"/failures/{second}/acknowledge").status_code == 409
    listed = [[item["id"] for item in queue(status)] for status in ("open", "acknowledged", "abandoned")]
    assert listed == [[], [first], [second]]


def rewind(firelane):
    if firelane.embedded:
        return firelane.sql("UPDATE bus_offsets SET position = 0")
    prefix, tool = firelane.env["FIRELANE_KAFKA_PREFIX"], "org.apache.kafka.tools.consumer.group"
    groups = [part for group in ("notifier", "runner") for part in ("--group", f"{prefix}.{group}")]
    reset = (*groups, "--reset-offsets", "--all-topics", "--to-earliest", "--execute")

    def done():
        output = firelane.servers.kafka.tool(f"{tool}.ConsumerGroupCommand", *reset)
        assert "Error" not in output and f"{prefix}.runs" in output and f"{prefix}.fires" in output, output
        return True

    return eventually(done, 60)


def test_a_killed_notifier_loses_nothing_and_a_replay_adds_nothing(deploy, sink):
    with MailSink() as mail_sink:
        env = {"FIRELANE_SMTP_URL": mail_sink.url, "FIRELANE_LEASE_SECONDS": "2"}
        firelane = deploy({"notifier": 2, "scheduler": 0, "ingest-email": 0}, env)
        hook, target = sink.target(hold=True), sink.target()
        webhook = {"url": hook.url, "secret": firelane.add_secret("key")}
        ok(firelane.api.patch("/settings", json={"alerts": {"webhook": webhook}}))
        name = calling(firelane, target)
        mail_sink.stop()
        run(firelane, name, target, 500)
        hook.wait()
        stays(lambda: len(hook.requests) == 1, 3)  # its lease is kept for as long as the answer takes
        firelane.kill("notifier")
        hook.hold = False
        mail_sink.start()
        firelane.start()
        first, repeat = hook.wait(2)
        assert first.headers["webhook-id"] == repeat.headers["webhook-id"]
        mail_sink.wait(ADMIN, timeout=40)
        run(firelane, name, target, 200)
        hook.wait(3)

        firelane.stop("notifier")
        firelane.stop("runner")
        # Without the cap, only knowing each event for a repeat keeps a second mail back.
        firelane.sql("DELETE FROM alert_marks WHERE name LIKE 'mail/%'")
        rewind(firelane)
        firelane.start()
        sentinel = calling(firelane, sink.target(status=500))
        firelane.fire(sentinel)
        eventually(lambda: mails(mail_sink, sentinel), 60)
        hook.wait(4)
        stays(lambda: (len(mail_sink.received), len(hook.requests), len(target.requests)) == (2, 4, 2))
        assert [item["kind"] for item in inbox(firelane, name)] == ["run_recovered", "run_failed"]
