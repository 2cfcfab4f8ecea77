"""How far a test's clock is from the real one. It is shared memory, so all processes jump at once."""

import mmap
import time
from pathlib import Path


class Offset:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self._cell = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    @property
    def nanoseconds(self) -> int:
        return self._cell[0]

    def now(self) -> float:
        return (time.time_ns() + self.nanoseconds) / 1e9

    def move_to(self, instant: float) -> None:
        self._cell[0] = round(instant * 1e9) - time.time_ns()
