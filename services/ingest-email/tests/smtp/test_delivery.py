import asyncio
import logging
import random
import smtplib
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from email.policy import SMTP

import psutil
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from firelane_contracts.catalog import Catalog
from firelane_ingest_email.service import EmailIngest
from firelane_ingest_email.smtp.data import pieces
from firelane_platform.mail.composing import compose
from firelane_testing.waiting import eventually
from tests.harness.mail_senders import letter, signed


def connect(rig):
    return smtplib.SMTP("127.0.0.1", rig.port, local_hostname="mx.acme.example", timeout=20)


def at_data(rig, to):
    smtp = connect(rig)
    smtp.ehlo()
    smtp.mail("ann@acme.example")
    smtp.rcpt(to)
    assert smtp.docmd("DATA")[0] == 354
    return smtp


def with_file(data):
    message = EmailMessage(SMTP)
    message["From"] = "ann@acme.example"
    message.set_content("See the file")
    message.add_attachment(data, "application", "pdf", filename="räkning.pdf")
    return message.as_bytes()


def outcomes(rig):
    return [(fire.name, fire.refusal and fire.refusal.reason) for fire in rig.fires()]


def test_an_address_takes_any_case_and_a_tag(relayed):
    to = relayed.trigger().upper().replace("@", "+Ünit+7@")
    assert relayed.send(to, letter(), sender="jöran@acme.example") == 250
    assert relayed.email()["tag"] == "Ünit+7"


@pytest.mark.parametrize(
    "to", ["nobody@in.example", "firelane-invoices7@other.example", "firelane-invoices7"]
)
def test_it_is_never_a_relay(relayed, to):
    relayed.trigger()
    with connect(relayed) as smtp:
        smtp.ehlo()
        smtp.mail("ann@acme.example")
        assert (smtp.rcpt(to)[0], smtp.docmd("DATA")[0]) == (550, 503)


def test_a_draft_has_no_address(relayed):
    assert relayed.send(relayed.trigger(entry={"status": "draft"}), letter()) == 550


def test_rotating_voids_the_old_address_even_for_mail_on_its_way(relayed):
    with at_data(relayed, relayed.trigger()) as smtp:
        new = relayed.trigger(local="firelane-new")
        smtp.send(letter() + b".\r\n")
        assert smtp.getreply()[0] == 550
    assert relayed.send(new, letter()) == 250


def test_nobody_is_unknown_before_the_definitions_are_read(start):
    rig = start(following=False)
    assert rig.send(rig.trigger(), letter()) == 451


def test_an_outage_asks_for_a_retry_and_uses_no_quota(relayed):
    to, raw = relayed.trigger(per_minute=1), letter()
    relayed.bus.broken = True
    assert [relayed.send(to, raw), relayed.send(to, letter("eve@evil.example"))] == [451, 451]
    relayed.bus.broken = False
    assert [relayed.send(to, raw), relayed.send(to, letter("eve@evil.example"))] == [250, 550]
    assert outcomes(relayed) == [("invoices", None), ("invoices", "sender_refused")]


def test_a_mail_is_told_by_its_content_and_not_by_its_message_id(relayed):
    to, first = relayed.trigger(), letter(Message_ID="<1@a>")
    for raw in (first, b"Received: by another relay\r\n" + first, letter(body="Bye\r\n", Message_ID="<1@a>")):
        assert relayed.send(to, raw) == 250
    once, again, other = (fire.id for fire in relayed.fires())
    assert once == again != other


def test_refusals_are_folded(relayed):
    to = relayed.trigger()
    assert {relayed.send(to, letter(f"eve@evil{number}.example")) for number in range(10)} == {550}
    assert 1 <= len(relayed.fires()) <= 2  # The minute may turn.


@pytest.mark.parametrize("limit", ["per_minute", "per_day"])
def test_only_new_accepted_mail_counts_against_a_limit(relayed, limit):
    to, first = relayed.trigger(**{limit: 2}), letter()
    mails = [first, first, letter("eve@evil.example"), letter(), letter(), first]
    assert [relayed.send(to, raw) for raw in mails] == [250, 250, 550, 250, 451, 250]
    refused = relayed.fires()[-1].refusal
    assert (refused.reason, limit in refused.detail) == ("rate_limited", True)


def test_one_recipients_refusal_does_not_bounce_what_another_accepted(relayed):
    to = [relayed.trigger("hr", allow=["other.example"]), relayed.trigger("sales"), relayed.trigger("ops")]
    assert relayed.send([*to, to[1].replace("@", "+again@")], letter()) == 250
    assert outcomes(relayed) == [("sales", None), ("ops", None), ("hr", "sender_refused")]


def test_one_recipients_limit_brings_a_retry_that_repeats_no_run(relayed):
    to, raw = [relayed.trigger("sales"), relayed.trigger("ops", per_minute=1)], letter()
    assert [relayed.send(to[1], letter()), relayed.send(to, raw)] == [250, 451]
    relayed.trigger("ops", per_minute=2)
    assert relayed.send(to, raw) == 250
    runs = {fire.id: fire.name for fire in relayed.fires() if not fire.refusal}
    assert sorted(runs.values()) == ["ops", "ops", "sales"]


def test_private_addresses_reach_neither_the_topic_nor_the_log(relayed, caplog):
    caplog.set_level(logging.DEBUG, "firelane_ingest_email")
    to = relayed.trigger(entry={"order": ("key", "{{email.to.0}} {{email.text}}")})
    other = relayed.trigger("other")
    raw = letter(body=f"To: {to.upper()}", To=f"{to.replace('@', '+eu@')}, bo@acme.example", Cc=other)
    assert [relayed.send(to, raw), relayed.send(to, letter(to))] == [250, 550]
    assert relayed.email(relayed.fires()[0])["to"] == ["***+eu@in.example", "bo@acme.example"]
    assert relayed.records()[0].key.startswith("key:***+eu@in.example To: ***@IN.EXAMPLE")
    assert "firelane-" not in (repr(relayed.records()) + caplog.text).lower()


def ours():
    headers = {"X-Firelane-Depth": "2"}
    mail = compose(
        sender="bot@acme.example",
        to="a@b.example",
        subject="",
        text="",
        message_id=f"{'c' * 32}@x",
        headers=headers,
    )
    return mail.as_bytes()


@pytest.mark.parametrize(
    ("raw", "reason", "depth"),
    [
        (ours(), "loop_guard", 2),
        (letter(X_Firelane_Depth="-" + "9" * 5000), "loop_guard", 99),
        (letter(Content_Type="multipart/report", body=ours().decode()), "loop_guard", None),
        (letter(Auto_Submitted="auto-replied", In_Reply_To=f"<{'c' * 32}@x>"), "loop_guard", None),
        (letter(In_Reply_To=f"<{'c' * 32}@x>", body=ours().decode()), None, None),
        (letter(Auto_Submitted="auto-generated", In_Reply_To=f"<{'c' * 32}@x>"), None, None),
        (letter(Auto_Submitted="auto-replied", In_Reply_To="<theirs@x>"), None, None),
    ],
    ids=["ours", "odd depth", "bounce", "out of office", "a person", "notification", "not to us"],
)
def test_our_own_mail_and_machines_answers_to_it_do_not_run(relayed, raw, reason, depth):
    assert relayed.send(relayed.trigger(), raw) == 250
    (fire,) = relayed.fires()
    assert (fire.refusal and fire.refusal.reason, fire.depth) == (reason, depth)


def test_a_large_signed_mail_arrives_whole(rig):
    data = random.Random(1).randbytes(28 * 2**20)
    raw = signed(with_file(data), canonicalize=(b"relaxed", b"simple"))
    assert rig.send(rig.trigger(), raw) == 250
    email = rig.email()
    assert (email["text"], email["attachments"][0]["filename"]) == ("See the file\n", "räkning.pdf")
    assert rig.files(email) == [data]
    assert rig.fires()[0].blobs == [email["attachments"][0]["blob"]]


def test_middling_mails_at_once_are_not_mixed_up_and_outlive_their_worker(relayed):
    to, files = relayed.trigger(), [bytes([number]) * 400_000 for number in range(6)]
    with ThreadPoolExecutor(6) as senders:
        assert set(senders.map(lambda data: relayed.send(to, with_file(data)), files)) == {250}
    assert sorted(relayed.files(relayed.email(fire))[0] for fire in relayed.fires()) == files
    (worker,) = (child for child in psutil.Process().children() if "reading.worker" in child.cmdline()[-1])
    worker.kill()
    eventually(lambda: not worker.is_running())
    assert relayed.send(to, with_file(files[0])) == 250


@pytest.mark.parametrize("declared", [True, False])
def test_mail_over_40_mb_is_refused_with_an_entry(relayed, declared):
    to, raw = relayed.trigger(), letter(body="x" * 40 * 2**20 + "\r\n")
    if declared:
        assert relayed.send(to, raw) == 552
    else:
        with at_data(relayed, to) as smtp:
            smtp.send(raw + b".\r\n")
            assert smtp.getreply()[0] == 552
            smtp.sendmail("ann@acme.example", to, letter())
    assert outcomes(relayed)[0] == ("invoices", "too_large")


def nested(depth):
    opening = "".join(
        f"--{level}\r\nContent-Type: multipart/mixed; boundary={level + 1}\r\n\r\n" for level in depth
    )
    return letter(Content_Type="multipart/mixed; boundary=0", body=opening)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (nested(range(1000)), "nested more than 30"),
        (letter(Content_Type="multipart/mixed; boundary=b", body="--b\r\n\r\nx\r\n" * 1001), "1000 parts"),
        (letter(Subject="x" * 300_000), "headers are larger"),
    ],
    ids=["depth", "parts", "headers"],
)
def test_a_structure_past_its_limit_is_refused_with_the_cause(relayed, raw, cause):
    assert relayed.send(relayed.trigger(), raw) == 552
    assert cause in relayed.fires()[0].refusal.detail


@given(st.lists(st.text(".a\r", max_size=9), max_size=9), st.integers(1, 9))
async def test_data_is_unstuffed_however_it_is_cut(lines, size):
    mail = "".join(f"{line}\r\n" for line in lines).encode()
    wire = smtplib._quote_periods(mail) + b".\r\nQUIT\r\n"
    reader = asyncio.StreamReader(limit=4)

    async def feed():
        for start in range(0, len(wire), size):
            reader.feed_data(wire[start : start + size])
            await asyncio.sleep(0)

    feeding = asyncio.create_task(feed())
    assert b"".join([piece async for piece in pieces(reader)]) == mail
    await feeding
    assert await reader.read(99) == b"QUIT\r\n"


def test_a_bare_line_feed_cannot_end_a_mail(relayed):
    to = relayed.trigger()
    with at_data(relayed, to) as smtp:
        smtp.send(letter(body=f"one\n.\r\nMAIL FROM:<a@b>\r\n.\n{'x' * 100_000}\r\n.\r\n"))
        assert smtp.getreply()[0] == 250
    assert relayed.email()["text"] == f"one\n.\nMAIL FROM:<a@b>\n.\n{'x' * 100_000}\n"


def test_a_mail_cut_short_is_not_stored(relayed):
    to = relayed.trigger()
    smtp = at_data(relayed, to)
    smtp.send(letter(Subject="half", body="x" * 500_000))
    smtp.close()
    assert relayed.send(to, letter()) == 250
    assert [relayed.email(fire)["subject"] for fire in relayed.fires()] == ["Invoice"]


def test_starttls_carries_mail_and_survives_a_failed_handshake(start, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "mail.pem")
    rig = start(smtp_cert_file=tmp_path / "mail.pem", smtp_trusted_relays="127.0.0.1", smtp_max_connections=2)
    for _ in range(3):
        with pytest.raises(ssl.SSLCertVerificationError):
            connect(rig).starttls(context=context)
    authority.configure_trust(context)
    with connect(rig) as smtp:
        smtp.starttls(context=context)
        smtp.sendmail("ann@acme.example", rig.trigger(), with_file(bytes(3_000_000)))
        assert not smtp.has_extn("auth")
    assert rig.files(rig.email()) == [bytes(3_000_000)]


def through_proxy(rig, header, to):
    with smtplib.SMTP(local_hostname="mx.acme.example") as smtp:
        smtp.sock = socket.create_connection(("127.0.0.1", rig.port), 20)
        smtp.send(header)
        assert smtp.getreply()[0] == 220
        smtp.ehlo()
        smtp.mail("ann@acme.example")
        smtp.rcpt(to)
        return smtp.data(letter())[0]


PROXY_V2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + bytes([192, 0, 2, 1, 127, 0, 0, 1, 0, 9, 0, 25])


@pytest.mark.parametrize(
    ("header", "code"),
    [
        (b"PROXY TCP4 192.0.2.1 127.0.0.1 9 25\r\n", 250),
        (PROXY_V2, 250),
        (b"PROXY TCP4 192.0.2.2 127.0.0.1 9 25\r\n", 550),
        (b"PROXY UNKNOWN\r\n", 550),
    ],
)
def test_behind_a_proxy_the_client_counts_and_not_the_proxy(start, header, code):
    rig = start(smtp_proxies="127.0.0.1", smtp_trusted_relays="127.0.0.1")
    rig.dns.set("acme.example", "TXT", "v=spf1 ip4:192.0.2.1 -all")
    assert through_proxy(rig, header, rig.trigger()) == code


def test_only_a_configured_proxy_may_name_a_client(start):
    rig = start(smtp_proxies="192.0.2.9", smtp_trusted_relays="192.0.2.1")
    with connect(rig) as smtp:
        assert smtp.docmd("PROXY TCP4 192.0.2.1 127.0.0.1 9 25")[0] == 500
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            smtp.sendmail("ann@acme.example", rig.trigger(), letter())


@pytest.mark.parametrize(("relays", "seats"), [("", 2), ("127.0.0.1", 4)])
def test_connections_are_limited_and_idle_ones_are_closed(start, relays, seats):
    rig = start(smtp_max_connections=4, smtp_idle_seconds=1, smtp_trusted_relays=relays)
    held = [connect(rig) for _ in range(seats)]
    with pytest.raises(smtplib.SMTPConnectError, match="421"):
        connect(rig)
    for smtp in held:
        assert smtp.getreply()[0] == 421
        smtp.close()
    connect(rig).quit()


def test_commands_alone_do_not_keep_a_connection(start):
    smtp = connect(start(smtp_idle_seconds=0.4))
    eventually(lambda: smtp.noop()[0] == 421)
    smtp.close()


def test_guessing_addresses_ends_the_connection(rig):
    with connect(rig) as smtp:
        smtp.ehlo()
        smtp.mail("eve@evil.example")
        assert [smtp.rcpt(f"{number}@in.example")[0] for number in range(21)] == [550] * 20 + [421]


def test_stopping_tells_senders_to_come_back(relayed):
    smtp = at_data(relayed, relayed.trigger())
    relayed.__exit__()
    assert smtp.getreply()[0] == 421
    smtp.close()


def test_a_taken_port_is_a_clear_error(rig):
    second = EmailIngest(rig.parts, Catalog(), "127.0.0.1", rig.port)
    with pytest.raises(
        OSError, match=f"Cannot listen for mail on 127.0.0.1:{rig.port}: Address already in use"
    ):
        rig.call(second.run(asyncio.Event()))
