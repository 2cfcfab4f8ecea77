"""A mailbox, and the trigger that follows one of its folders."""

from firelane_contracts.model import Model, Name


class Mailbox(Model):
    host: str

    def secrets(self) -> list[str]:
        """The names of the secrets that it uses."""
        return []


class MailboxTrigger(Model):
    name: Name
    """A mailbox defined under `mailboxes`."""
    folder: str = "INBOX"
