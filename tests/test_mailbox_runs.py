"""From a mail in Dovecot to a run, and from a run to the mailbox's SMTP server."""

import socket

import pytest

from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.egress.dialing import trusting
from firelane_platform.mail import MailRefused, compose, guarded
from tests.harness import eventually
from tests.mailbox_account import Account, Submission
from tests.mailbox_rig import TokenServer, mail
from tests.servers.dovecot import PASSWORD, Dovecot

REPLY = [{"reply": {"text": "Thanks for {{email.subject}}"}, "retry": {"backoff": "10ms"}}]


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
def account(firelane, dovecot, request):
    starttls = getattr(request, "param", True)
    smtp = Submission(dovecot, starttls)
    smtp.controller.start()
    yield (account := Account(firelane, dovecot, smtp, starttls))
    for name in account.watching:
        firelane.act(name, "deactivate")
    smtp.controller.stop()


@pytest.mark.parametrize("account", [True, False], ids=["starttls", "implicit"], indirect=True)
def test_a_reply_joins_the_thread_and_keeps_its_message_id_on_a_retry(firelane, account):
    name = account.watch(REPLY)
    account.smtp.script = ["451 Later"]
    account.deliver(mail("Räkning", Message_ID="<second@example.org>", References="<first@example.org>"))
    assert [run["status"] for run in firelane.wait_runs(name)] == ["succeeded"]
    (_, tried), (to, reply) = account.smtp.received
    assert (to, reply["From"], reply["Subject"]) == (["ann@example.org"], account.username, "Re: Räkning")
    assert reply["In-Reply-To"] == "<second@example.org>"
    assert reply["References"].split() == ["<first@example.org>", "<second@example.org>"]
    assert reply["Auto-Submitted"] == "auto-replied"
    assert reply.get_content().strip() == "Thanks for Räkning"
    assert reply["Message-ID"] == tried["Message-ID"]


def test_reply_to_counts_only_among_the_permitted_recipients(firelane, account):
    name = account.watch(REPLY)
    account.deliver(mail("RE: a", Reply_To="victim@example.net"), mail("b", Reply_To="bo@customers.example"))
    firelane.wait_runs(name, 2)
    sent = {reply["Subject"]: to for to, reply in account.smtp.received}
    assert sent == {"RE: a": ["ann@example.org"], "Re: b": ["bo@customers.example"]}


def test_automatic_and_forged_mail_is_not_answered_and_the_step_says_so(firelane, account):
    name = account.watch(REPLY)
    mails = [
        mail("Away", Auto_Submitted="auto-replied"),
        mail("Bounce", Return_Path="<>"),
        mail("Digest", List_Id="<news.example.org>"),
        mail("Offer", Precedence="Bulk"),
        mail("Forged", Authentication_Results="mx.example.com; spf=fail; dmarc=fail header.from=example.org"),
        mail("Two authors", sender="ann@example.org, victim@example.net"),
        mail("Itself", sender=account.username),
    ]
    account.deliver(*mails)
    runs = firelane.wait_runs(name, len(mails))
    assert account.smtp.received == []
    for run in runs:
        assert "No reply was sent, because" in str(firelane.wait_run(run["id"], "succeeded")["steps"])


def test_one_stranger_gets_a_bounded_number_of_replies(firelane, account):
    name = account.watch(REPLY)
    account.deliver(*(mail(f"Ping {number}") for number in range(101)))
    (failed,) = (run for run in firelane.wait_runs(name, 101, timeout=60) if run["status"] != "succeeded")
    assert "100 replies in a day" in failed["error"]
    assert len(account.smtp.received) == 100


def test_our_own_mail_coming_back_does_not_run(firelane, account):
    name = account.watch(REPLY)
    account.deliver(mail("Hello"))
    firelane.wait_runs(name)
    account.deliver(account.smtp.received[0][1].as_bytes())
    assert {run["reason"] for run in firelane.wait_runs(name, 2)} == {None, "loop_guard"}


def test_compose_writes_only_to_the_permitted_recipients(account):
    assert account.compose("Bo <bo@Customers.example>")["status"] == "succeeded"
    for to in (["bo@customers.example", "eve@example.net"], '"bo@customers.example" <eve@example.net>'):
        assert "eve@example.net is not among the recipients" in account.compose(to)["error"]
    account.define(recipients=[])
    assert "is not among the recipients" in account.compose("bo@customers.example")["error"]
    assert [to for to, _ in account.smtp.received] == [["bo@customers.example"]]


def test_nothing_is_sent_to_an_untrusted_server(account):
    account.define(ca=None)
    assert "certificate" in account.compose("bo@customers.example")["error"]
    assert account.smtp.received == []


async def test_a_private_smtp_server_is_not_dialled_unless_allowed():
    message = compose(
        sender="a@example.com", to="b@example.com", subject="", text="", message_id="1@example.com"
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        login = guarded.Account(*server.getsockname(), False, trusting(None), "ann", PASSWORD, False)
        with pytest.raises(MailRefused, match="FIRELANE_EGRESS_ALLOW"):
            await guarded.GuardedMailClient(login, "a@example.com", EgressPolicy([]), 1).send(message)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_mail_that_arrives_while_ingest_is_dead_runs_once(firelane, account):
    name = account.watch([{"log": "{{email.subject}}"}])
    account.deliver(mail("one"))
    firelane.wait_runs(name)
    firelane.kill("ingest-email")
    account.deliver(mail("two"), mail("three"))
    firelane.start("ingest-email")
    assert [run["status"] for run in firelane.wait_runs(name, 3, timeout=60)] == ["succeeded"] * 3


def test_watching_and_sending_share_a_refresh_token_that_works_once(firelane, account):
    with TokenServer(account.dovecot) as provider:
        provider.access_tokens = ["revoked-token"]
        refresh = firelane.add_secret(provider.refresh_token)
        account.define(
            secret=None, oauth={"token_url": provider.url, "client_id": "app", "refresh_token": refresh}
        )
        assert account.compose("bo@customers.example")["status"] == "succeeded"
        name = account.watch(REPLY)
        account.deliver(mail("Hello"))
        assert [run["status"] for run in firelane.wait_runs(name)] == ["succeeded"]
    assert provider.granted == 2


def test_a_filtered_mail_is_in_the_history(firelane, account):
    name = account.watch([{"log": "{{email.subject}}"}], subject_contains="invoice")
    account.deliver(mail("Lunch"), mail("Invoice"))
    outcomes = {(run["status"], run["reason"]) for run in firelane.wait_runs(name, 2)}
    assert outcomes == {("skipped", "filtered"), ("succeeded", None)}


def test_an_outage_shows_on_the_automation_and_is_notified(firelane, account):
    def healthy():
        return (firelane.automation(name)["mailbox_health"] or {}).get("healthy")

    def kinds():
        notifications = firelane.api.get("/notifications").json()["items"]
        return sorted(one["kind"] for one in notifications if one["automation"] == name)

    with socket.create_server(("127.0.0.1", 0)) as mute:
        account.define(port=mute.getsockname()[1], timeout="1s", poll="1s")
        name = account.watch(REPLY)
        eventually(lambda: healthy() is False)
        eventually(lambda: kinds() == ["mailbox_unhealthy"])
        account.define()
    eventually(healthy)
    eventually(lambda: kinds() == ["mailbox_recovered", "mailbox_unhealthy"])


def test_a_rehearsal_names_those_who_were_answered_and_answers_nobody(firelane, account):
    name = account.watch(REPLY)
    account.deliver(mail("Hello"), mail("Away", Auto_Submitted="auto-replied"))
    firelane.wait_runs(name, 2)
    done = firelane.api.post(f"/automations/{name}/rehearse").json()
    assert (done["fires"], len(account.smtp.received)) == (2, 1)
    assert done["recipients"] == [{"address": "ann@example.org", "times": 1, "uncertain": 0}]
    assert done["samples"][0]["requests"][0]["target"] == "Re: Hello"
