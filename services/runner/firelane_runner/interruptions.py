"""The ways in which a walk over a run's steps ends early."""

from firelane_runner.checkpoints import Parking


class Failed(Exception):
    """A step failed for good."""

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class TimedOut(Exception):
    """The workflow's timeout has passed. It has a message if that left a step's outcome unknown."""


class Stopped(Exception):
    """Somebody asked the run to end."""


class Park(Exception):
    def __init__(self, parking: Parking) -> None:
        self.parking = parking
