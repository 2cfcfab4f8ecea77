"""Where to go on reading a topic."""

from collections.abc import Mapping

END = 2**63 - 1


class Onward(dict[int, range]):
    """For `Bus.read`: each partition from its position on, and those that have none from their start."""

    def __init__(self, positions: Mapping[int, int]) -> None:
        super().__init__({partition: range(offset, END) for partition, offset in positions.items()})

    def __contains__(self, partition: object) -> bool:
        return True

    def __missing__(self, partition: int) -> range:
        return range(END)
