"""The approval step."""

from firelane_contracts.model import Model, Text, Texts
from firelane_contracts.quantities import Duration


class Approval(Model):
    approvers: Texts
    message: Text = ""
    timeout: Duration = Duration("7d")
