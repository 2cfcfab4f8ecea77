"""What is sent to the printing process and what comes back, each as one line of JSON."""

import base64
import json
from dataclasses import dataclass, field
from typing import IO, Any

MOST_SECONDS = 60
MOST_PAGES = 200
MOST_MEMORY = 2**30
MOST_BYTES = 25 * 2**20
"""Of the PDF, and of the files that go into one."""


class PrintFailed(Exception):
    """The same job would fail again."""


@dataclass(frozen=True)
class Job:
    html: str
    files: dict[str, bytes] = field(default_factory=dict)
    """What `attachment:NAME` gives."""
    pictures: int = 0
    """How many of the first pages to draw as PNG too."""
    seconds: float = MOST_SECONDS
    memory: int = MOST_MEMORY


@dataclass(frozen=True)
class Printed:
    pdf: bytes
    pages: int
    notes: list[str]
    """What was ignored, such as a style that is not understood."""
    pictures: list[bytes]


def send(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message, default=lambda data: {"": base64.b64encode(data).decode()}).encode())
    pipe.write(b"\n")
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """None once the other side has gone."""
    line = pipe.readline()
    return json.loads(line, object_hook=_decoded) if line.endswith(b"\n") else None


def _decoded(value: dict[str, Any]) -> Any:
    return base64.b64decode(value[""]) if "" in value else value
