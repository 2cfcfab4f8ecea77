"""Writing a mail, and handing it to an SMTP server."""

import mimetypes
import smtplib
from collections.abc import Mapping
from datetime import datetime
from email.message import EmailMessage
from email.utils import make_msgid


def compose(
    sender: str, to: str, subject: str, text: str, attachments: Mapping[str, bytes], at: datetime
) -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"], mail["Date"] = sender, to, subject, at
    mail["Message-ID"] = make_msgid(domain="sender.test")
    mail.set_content(text)
    for filename, content in attachments.items():
        kind, subtype = (mimetypes.guess_type(filename)[0] or "application/octet-stream").split("/")
        mail.add_attachment(content, kind, subtype, filename=filename)
    return mail


def deliver(port: int, to: str, mail: EmailMessage) -> None:
    """Raises smtplib's errors, which quote the server's refusal."""
    with smtplib.SMTP("127.0.0.1", port, local_hostname="sender.test", timeout=60) as smtp:
        smtp.send_message(mail, to_addrs=[to])
