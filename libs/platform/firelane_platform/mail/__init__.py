"""Outgoing mail."""

from firelane_platform.mail.client import MailClient, MailFailed, MailNotSent, MailOutcomeUnknown, MailRefused
from firelane_platform.mail.composing import Attachment, compose

__all__ = [
    "Attachment",
    "MailClient",
    "MailFailed",
    "MailNotSent",
    "MailOutcomeUnknown",
    "MailRefused",
    "compose",
]
