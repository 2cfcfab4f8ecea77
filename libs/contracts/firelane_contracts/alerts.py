"""Where alerts go. The inbox always gets them, so it has no rule."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from firelane_contracts.model import Model, Name, listed

Channel = Literal["email", "slack", "webhook"]
ToldKind = Literal[
    "approval_requested",
    "approval_not_carried_out",
    "approval_unanswerable",
    "project_shared",
    "access_granted",
    "table_reshaped",
    "table_failing",
    "record_limit",
    "connection_unauthorized",
    "ai_limit",
]
AlertKind = Literal[
    "run_failed",
    "run_recovered",
    "auto_paused",
    "sender_refused",
    "silence",
    "silence_ended",
    "mailbox_unhealthy",
    "mailbox_recovered",
    "dead_letters",
    "channel_failing",
    ToldKind,
]

RECOVERIES: tuple[AlertKind, ...] = ("run_recovered", "silence_ended", "mailbox_recovered")
FOR_APPROVERS: tuple[AlertKind, ...] = ("approval_requested", "approval_not_carried_out")
"""They reach an approver who cannot read the project, so they hold nothing of it but the question."""
PERSONAL: tuple[AlertKind, ...] = (
    *FOR_APPROVERS,
    "approval_unanswerable",
    "project_shared",
    "access_granted",
)
"""Never posted to the organization's Slack or webhook."""

_ATOM = r"[-\w!#$%&'*+/=?^`{|}~]+"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@[-\w]+(?:\.[-\w]+)*")


def quoted(text: str) -> str:
    """Every line is marked, so that what another system said cannot pass for our own words."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def address(text: str) -> str:
    if len(text) > 254 or not _ADDRESS.fullmatch(text.strip()):
        raise ValueError(f"{text[:60]!r} is not one email address: write each like ops@example.com")
    return text.strip()


def _url(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("the URL must start with https:// or http:// and name a host")
    if "@" in parts.netloc:
        raise ValueError("settings are not secret, so the URL cannot hold a password: check the signature")
    return text.strip()


def _no_value(text: object) -> object:
    # Checked before the name is, whose error would quote the secret.
    if isinstance(text, str) and ("://" in text or text.startswith("whsec_")):
        raise ValueError("give the name of a secret here, and store the value with PUT /secrets/NAME")
    return text


SecretName = Annotated[Name, BeforeValidator(_no_value)]


class SlackRoute(Model):
    secret: SecretName
    """The secret that holds the URL of an incoming webhook."""


class WebhookRoute(Model):
    url: Annotated[str, Field(max_length=2000), AfterValidator(_url)]
    """Where alerts are posted. It is not secret, so it cannot hold a password."""
    secret: SecretName
    """The secret that signs each request as a Standard Webhook."""


class Muted(Model):
    email: list[AlertKind] = []
    slack: list[AlertKind] = []
    webhook: list[AlertKind] = []


class AlertRules(Model):
    # An SMTP server need take no more than 100 recipients.
    email: Annotated[list[Annotated[str, AfterValidator(address)]], BeforeValidator(listed)] = Field(
        [], max_length=100
    )
    """Addresses that get alert mail in place of each automation's creator."""
    slack: SlackRoute | None = None
    """Also posts alerts to a Slack channel."""
    webhook: WebhookRoute | None = None
    """Also posts alerts to a URL, as signed JSON."""
    mute: Muted = Muted()
    """The kinds of alert that are switched off, for each channel."""

    def sends(self, kind: AlertKind, channel: Channel) -> bool:
        # A recovery would use up the one mail of the day, which the next failure needs.
        carried = kind not in RECOVERIES if channel == "email" else getattr(self, channel) is not None
        return carried and kind not in getattr(self.mute, channel)
