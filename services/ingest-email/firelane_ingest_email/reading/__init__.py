"""From a mail's bytes to a fire, for SMTP and for mailboxes alike."""

from firelane_ingest_email.reading.mail import Mail, MailReader
from firelane_ingest_email.reading.parsing import Options

__all__ = ["Mail", "MailReader", "Options"]
