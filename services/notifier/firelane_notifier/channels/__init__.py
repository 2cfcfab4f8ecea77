"""The ways in which an alert leaves Firelane."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from firelane_contracts import jsontext
from firelane_contracts.alerts import Channel
from firelane_notifier.alert import Alert


class Delivery(NamedTuple):
    id: str
    """The same on every attempt."""
    channel: Channel
    attempt: int
    alert: Alert
    addresses: list[str]
    """Where mail goes unless it is routed."""
    remaining: list[str]
    """If some have got this mail, the others."""


Send = Callable[[Delivery], Awaitable[None]]
"""Returns once the alert is delivered. Raises Undelivered."""


class Undelivered(Exception):
    """Says why, and quotes no secret."""

    def __init__(
        self, cause: str, *, lasting: bool = False, wait: float = 0, remaining: Sequence[str] = ()
    ) -> None:
        super().__init__(jsontext.printable(cause, 500))
        self.lasting = lasting
        """Somebody will have to change something before it can work."""
        self.wait = wait
        """Seconds that the receiver asked us to stay away."""
        self.remaining = list(remaining)
        """If some recipients got it, those who did not."""
