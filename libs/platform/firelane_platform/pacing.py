"""How long a loop rests between two looks for work. No result depends on it, only how soon work is seen."""

speed = 1
"""The pytest plugin raises it before the services are imported, since a test waits through every rest."""


def paced(seconds: float) -> float:
    return seconds / speed
