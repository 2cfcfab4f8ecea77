"""Each definition has two queues, so that a pause can hold one back without touching a row."""

_UNDER_WAY = "+"


def new_runs(definition: str) -> str:
    """Runs that a trigger caused and that have not started. A pause holds these back."""
    return definition


def under_way(definition: str) -> str:
    """Runs that have started or that a person asked for."""
    return definition + _UNDER_WAY


def definition_of(queue: str) -> str:
    return queue.removesuffix(_UNDER_WAY)
