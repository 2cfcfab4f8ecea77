"""The ways in which an alert leaves Firelane."""

from collections.abc import Awaitable, Callable, Sequence

from firelane_notifier.pending import Delivery

Send = Callable[[Delivery], Awaitable[None]]
"""Returns once the alert is delivered. Raises Undelivered."""


class Undelivered(Exception):
    """Says why, and quotes no secret."""

    def __init__(
        self, cause: str, *, lasting: bool = False, wait: float = 0, remaining: Sequence[str] = ()
    ) -> None:
        super().__init__(cause)
        self.lasting = lasting
        """Somebody will have to change something before it can work."""
        self.wait = wait
        """Seconds that the receiver asked us to stay away."""
        self.remaining = list(remaining)
        """If some recipients got it, those who did not."""
