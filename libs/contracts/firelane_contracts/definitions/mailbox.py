"""A mailbox, and the trigger that follows one of its folders."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from firelane_contracts.definitions.email import Senders, canonical_sender
from firelane_contracts.model import Model, Name, Text, Texts, Use
from firelane_contracts.quantities import Duration, Size, at_most

_DOMAIN = r"[\w-]+(?:\.[\w-]+)*"
_LOCAL = r"[-\w.!#$%&'*+/=?^`{|}~]+"
_STARTTLS_PORTS = (25, 143, 587)


def _shaped(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > 2000 or not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"this must be {what}")
        return text.strip()

    return AfterValidator(check)


Host = Annotated[str, _shaped(rf"{_DOMAIN}\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", "a host name alone")]
Line = Annotated[Text, _shaped(r"[^\x00-\x1f\x7f]+", "one line of text")]
Address = Annotated[str, _shaped(rf"{_LOCAL}@{_DOMAIN}", "an address, such as support@example.com")]


def is_listed(address: str, parties: Sequence[str]) -> bool:
    """Whether `parties` names the address or exactly its domain."""
    try:
        local, _, domain = canonical_sender(address).rpartition("@")
    except ValueError:
        return False
    listed = set(map(canonical_sender, parties))
    # A server may take `ann%elsewhere.org@example.com` as an order to pass the mail on.
    return f"{local}@{domain}" in listed or (
        domain in listed and bool(local) and set(local).isdisjoint("%!@")
    )


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Server(Model):
    host: Host
    port: int | None = Field(None, ge=1, le=65535)
    """Default: 993 for IMAP and 465 for SMTP; with `starttls`, 143 and 587."""
    tls: Literal["implicit", "starttls"] | None = None
    """Default: `starttls` on ports 25, 143 and 587, and `implicit` on the rest. It is always verified."""

    @property
    def starttls(self) -> bool:
        return self.tls == "starttls" if self.tls else self.port in _STARTTLS_PORTS


class Smtp(Server):
    username: Line | None = None
    """Default: the mailbox's."""
    secret: Name | None = None
    """The secret that holds the password. Default: the mailbox's password or OAuth token."""

    @property
    def effective_port(self) -> int:
        return self.port or (587 if self.starttls else 465)


class OAuth(Model):
    token_url: Annotated[str, _shaped(r"(?i)https://[^\s@/]+(?:/\S*)?", "an https:// URL with no user in it")]
    """Where the refresh token is exchanged for access tokens."""
    client_id: Line
    client_secret: Name | None = None
    """The secret that holds it. A public client has none."""
    refresh_token: Name
    """The secret that holds it."""
    scope: Line | None = None
    """The permissions to ask for, with spaces between."""

    def fields(self, secrets: Mapping[str, str]) -> dict[str, str]:
        """What the token URL is sent, given the secrets' values by name."""
        fields = {
            "client_id": self.client_id,
            "client_secret": self.client_secret and secrets[self.client_secret],
            "refresh_token": secrets[self.refresh_token],
            "scope": self.scope,
        }
        return {name: value.strip() for name, value in fields.items() if value is not None}


class Mailbox(Server):
    username: Line
    secret: Name | None = None
    """The secret that holds the password."""
    oauth: OAuth | None = None
    """Sign in with XOAUTH2."""
    ca: Annotated[str, Field(pattern="-----BEGIN CERTIFICATE-----", max_length=65_536)] | None = None
    """PEM certificates to trust for this mailbox's servers, besides the system's."""
    poll: Duration = Duration("1m")
    """How often to look for mail that the server has not announced."""
    timeout: Duration = Duration("30s")
    """How long a server may be silent."""
    max_size: Annotated[Size, at_most("40MB")] = Size("40MB")
    """Larger mail is recorded as refused and is not downloaded."""
    smtp: Smtp | None = None
    """Needed by the `reply` and `compose` steps."""
    address: Address | None = None
    """The sender of replies and composed mail. Default: the username."""
    recipients: Senders = []
    """The domains and addresses that `compose` may write to. Empty means nobody."""

    @property
    def effective_port(self) -> int:
        return self.port or (143 if self.starttls else 993)

    @property
    def sender(self) -> str:
        return self.address or self.username

    def secrets(self) -> list[str]:
        """The names of the secrets that it uses."""
        oauth = (self.oauth.client_secret, self.oauth.refresh_token) if self.oauth else ()
        names = (self.secret, *oauth, self.smtp.secret if self.smtp else None)
        return list(dict.fromkeys(name for name in names if name))

    def uses(self) -> Iterator[Use]:
        return (Use((), "secret", name) for name in self.secrets())

    @field_validator("poll", "timeout")
    @classmethod
    def _suits_imap(cls, length: Duration) -> Duration:
        # RFC 2177 lets a server drop a client that has not renewed IDLE for 30 minutes.
        if not 1 <= length.seconds <= 25 * 60:
            raise ValueError("this must be from 1s to 25m")
        return length

    @model_validator(mode="after")
    def _can_sign_in_and_send(self) -> Self:
        self.only_one_of(("secret", "oauth"), "a mailbox")
        if self.smtp and not re.fullmatch(rf"{_LOCAL}@{_DOMAIN}", self.sender):
            raise ValueError("a mailbox with smtp needs an address, since its username is not one")
        return self


class MailboxTrigger(Model):
    name: Name
    """A mailbox defined under `mailboxes`."""
    folder: Line = "INBOX"
    """A folder or a Gmail label."""
    senders: Senders = []
    """Only mail from these domains and addresses. A filter, not a guard: anyone can write any From."""
    subject_contains: Texts = []
    """Only mail whose subject has one of these, in any letter case."""
    attachments_only: bool = False
    """Only mail that has an attachment."""

    def leaves_out(self, sender: str, subject: str, has_attachments: bool) -> str | None:
        """Why the filters leave this mail out, if they do."""
        if self.senders and not is_listed(sender, self.senders):
            return "its sender is not among `senders`"
        terms = self.subject_contains
        if terms and not any(_folded(term) in _folded(subject) for term in terms):
            return "its subject has none of `subject_contains`"
        if self.attachments_only and not has_attachments:
            return "it has no attachment"
        return None

    def uses(self) -> Iterator[Use]:
        yield Use(("name",), "mailbox", self.name)
