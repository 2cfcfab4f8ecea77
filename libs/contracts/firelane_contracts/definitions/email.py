"""The email trigger."""

from firelane_contracts.model import Model, Texts


class EmailTrigger(Model):
    allow: Texts = []
    """Sender domains and addresses."""
