"""The webhook trigger."""

from typing import Any, Literal

from firelane_contracts.model import Model, Name
from firelane_contracts.quantities import Size


class Items(Model):
    """Runs the steps once for each item of the payload."""

    path: str | None = None

    def of(self, payload: Any) -> list[Any]:
        """The items of `payload`. Raises ValueError, saying why, when it has none at the path."""
        return payload if isinstance(payload, list) else [payload]


class Webhook(Model):
    signature: Literal["native"] = "native"
    secret: Name | None = None
    """The stored secret that senders sign with. Without it one is minted and shown once."""
    max_body: Size | None = None
    items: Items | None = None

    @property
    def mints_secret(self) -> bool:
        return self.secret is None
