"""Where alerts go."""

from firelane_contracts.model import Model


class AlertRules(Model):
    email: list[str] = []
    """Addresses that get alert mail in place of each automation's creator."""
