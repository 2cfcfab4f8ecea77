import asyncio
import base64
import contextlib
import email
import email.policy
import ssl

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult
from hypothesis import example, given
from hypothesis import strategies as st

from firelane_platform.mail import (
    Attachment,
    MailClient,
    MailNotSent,
    MailOutcomeUnknown,
    MailRefused,
    compose,
)
from firelane_platform.outage import Unavailable
from firelane_testing.servers.ports import free_port

FIELDS = {"sender": "me@a.test", "to": ["you@b.test"], "subject": "Hi", "text": "Hello", "message_id": "1@a"}


def mail(**fields):
    return compose(**FIELDS | fields)


def parsed(data):
    return email.message_from_bytes(data, policy=email.policy.default)


class Inbox:
    """A recipient's local part says how the server misbehaves."""

    def __init__(self):
        self.mails, self.logins = [], []

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login, login.password))
        return AuthResult(success=login.password != b"wrong", handled=False)

    async def auth_XOAUTH2(self, server, args):
        self.logins.append(base64.b64decode(args[1]))
        return AuthResult(success=True)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("early"):
            server.transport.close()
        if address[:3].isdigit():
            return f"{address[:3]} No"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope)
        if envelope.rcpt_tos[0].startswith("late"):
            server.transport.close()
        return {"full": "452 Full", "spam": "554 Spam"}.get(envelope.rcpt_tos[0][:4], "250 OK")


@contextlib.asynccontextmanager
async def serve(tls=None, starttls=None):
    inbox = Inbox()
    options = {
        "authenticator": inbox.authenticate,
        "auth_require_tls": bool(starttls),
        "tls_context": starttls,
    }
    async with await asyncio.get_running_loop().create_server(
        lambda: SMTP(inbox, hostname="test", enable_SMTPUTF8=True, **options), "127.0.0.1", ssl=tls
    ) as server:
        inbox.host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        inbox.client = MailClient(f"smtp://{inbox.host}", "me@a.test")
        yield inbox


@pytest.fixture
async def inbox():
    async with serve() as inbox:
        yield inbox


async def test_a_mail_arrives_whole(inbox):
    long_id = f"<{'a' * 120}@b.test>"
    message = mail(
        to=['"Doe, Zoë" <zoë@b.test>', "Al <al@bücher.test>"],
        text="é\n.\nFrom here\x00\ud800",
        html="<b>é</b>",
        message_id=long_id,
        headers=[("Bcc", "hidden@b.test"), ("In-Reply-To", long_id)],
        attachments=[Attachment("ré\r\nsumé.eml", "message/rfc822", b"\x00\xff\n")],
    )
    assert await inbox.client.send(message) == {}
    [envelope] = inbox.mails
    got = parsed(envelope.content)
    assert envelope.rcpt_tos == ["zoë@b.test", "al@xn--bcher-kva.test", "hidden@b.test"]
    assert b"hidden" not in envelope.content
    assert envelope.content.count(long_id.encode()) == 2
    assert got["To"].addresses[0].display_name == "Doe, Zoë"
    assert (got["Auto-Submitted"], got["Date"].datetime.tzname()) == ("auto-generated", "UTC")
    assert got.get_body(["plain"]).get_content().splitlines() == ["é", ".", "From here\ufffd\ufffd"]
    assert got.get_body(["html"]).get_content().strip() == "<b>é</b>"
    [attachment] = got.iter_attachments()
    assert (attachment.get_filename(), attachment.get_content()) == ("ré sumé.eml", b"\x00\xff\n")


@given(st.text(st.characters(exclude_categories=())))
@example("a\r\nBcc: x@b.test")
@example("=?utf-8?q?a=0D=0ABcc:_x@b.test?=")
@example("x" * 2000)
def test_no_text_adds_a_header(text):
    data = mail(subject=text, text=text, attachments=[Attachment(text, text, b"")]).as_bytes()
    assert parsed(data).keys() == mail(attachments=[Attachment("a", "a/b", b"")]).keys()
    assert b"\nBcc" not in data.partition(b"\r\n\r\n")[0]
    assert max(map(len, data.splitlines())) <= 998


@pytest.mark.parametrize(
    ("subject", "shown"), [("a\r\nb", "a b"), ("=?utf-8?q?a?=", "=?utf-8?q?a?="), ("é" * 99, "é" * 99)]
)
def test_a_subject_reads_as_typed(subject, shown):
    assert parsed(mail(subject=subject).as_bytes())["Subject"] == shown


def test_a_header_replaces_its_default():
    assert mail(headers={"auto-submitted": "auto-replied"}).get_all("Auto-Submitted") == ["auto-replied"]


@pytest.mark.parametrize(
    "address", ["", "a", "a@", "a@b, c@d", "a@b c@d", "a@b\nBcc: c@d", "a@b <c@d>", "g: a@b;", "\ud800@b"]
)
def test_an_address_must_be_exactly_one(address):
    with pytest.raises(ValueError, match="exactly one"):
        mail(to=[address])


async def test_refused_recipients_are_returned_when_others_are_accepted(inbox):
    refused = await inbox.client.send(mail(), ["550@b.test", "ok@b.test"])
    assert (refused, inbox.mails[0].rcpt_tos) == ({"550@b.test": "550 No"}, ["ok@b.test"])


@pytest.mark.parametrize(
    ("user", "failure"),
    [
        ("550", MailRefused),
        ("spam", MailRefused),
        ("450", MailNotSent),
        ("full", MailNotSent),
        ("early", MailNotSent),
        ("late", MailOutcomeUnknown),
    ],
)
async def test_a_failure_is_named_for_the_reaction(inbox, user, failure):
    with pytest.raises(failure):
        await inbox.client.send(mail(to=f"{user}@b.test"))


async def test_a_missing_server_is_explained():
    with pytest.raises(MailRefused, match="FIRELANE_SMTP_URL"):
        await MailClient(None, "me@a.test").send(mail())
    with pytest.raises(Unavailable, match="Could not reach"):
        await MailClient(f"smtp://127.0.0.1:{free_port()}", "me@a.test").check()


@pytest.mark.parametrize("url", ["host:25", "http://host:25", "smtp://", "smtp://u:1/hunter2@host"])
def test_a_bad_url_names_the_setting(url):
    with pytest.raises(ValueError, match="FIRELANE_SMTP_URL"):
        MailClient(url, "me@a.test")


@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls", "smtp"])
async def test_a_password_goes_only_to_a_verified_server(scheme):
    authority = trustme.CA()
    server, trust = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(trust)
    async with serve(tls=server) if scheme == "smtps" else serve(starttls=server) as inbox:
        url = f"{scheme}://me%40a.test:p%2Fw@{inbox.host}"
        with pytest.raises(MailNotSent, match="certificate"):
            await MailClient(url, "me@a.test").send(mail())
        await MailClient(url, "me@a.test", trust).send(mail())
        assert (inbox.logins, len(inbox.mails)) == ([(b"me@a.test", b"p/w")], 1)
        with pytest.raises(MailRefused, match="535"):
            await MailClient(f"{scheme}://me:wrong@{inbox.host}", "me@a.test", trust).send(mail())


async def test_starttls_is_not_optional(inbox):
    with pytest.raises(MailRefused, match="STARTTLS"):
        await MailClient(f"smtp+starttls://{inbox.host}", "me@a.test").send(mail())


async def test_a_token_signs_in_with_xoauth2(inbox):
    client = MailClient(f"smtp://me@{inbox.host}", "me@a.test", token_provider=lambda: asyncio.sleep(0, "t0"))
    await client.send(mail())
    assert inbox.logins == [b"user=me\x01auth=Bearer t0\x01\x01"]
