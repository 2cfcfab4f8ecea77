"""The approval step."""

from pydantic import Field, field_validator

from firelane_contracts.alerts import address
from firelane_contracts.model import Model, Text, Texts
from firelane_contracts.quantities import Duration

MAX_APPROVERS = 100
MAX_MESSAGE = 20_000


class Approval(Model):
    approvers: Texts = Field(min_length=1, max_length=MAX_APPROVERS)
    """Email addresses, of which any one decides. A lone token may hold a list of them."""
    message: Text = Field("", max_length=MAX_MESSAGE)
    """The question. It is all that an approver sees who cannot read the project."""
    timeout: Duration = Duration("7d")
    """The run fails when nobody has decided for this long."""

    @field_validator("approvers")
    @classmethod
    def _are_addresses(cls, approvers: list[str]) -> list[str]:
        return [one if "{{" in one else address(one) for one in approvers]
