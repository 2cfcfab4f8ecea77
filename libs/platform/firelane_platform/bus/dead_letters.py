"""How a rejected record is written to the dead-letter topic, and read back."""

import hashlib
import textwrap
import time
from typing import NamedTuple

from firelane_platform.bus import DEAD_LETTERS, Message, Record, Rejected
from firelane_platform.bus.limits import MESSAGE_BYTES, size

_PREFIX = "firelane-dead-"
_CAUSE_CHARACTERS = 300


class DeadLetter(NamedTuple):
    record: Record
    """As its group received it, with the topic, partition, offset and time of its origin."""
    group: str
    foreign: bool
    cause: str
    at: float
    """When it was rejected."""

    @property
    def id(self) -> str:
        """The same however often this group rejects this record."""
        origin = (self.record.topic, self.record.partition, self.record.offset, self.record.at, self.group)
        return hashlib.sha256(repr(origin).encode()).hexdigest()[:16]

    @classmethod
    def read(cls, stored: Record) -> "DeadLetter":
        """Raises ValueError for a record that something else put on the topic."""
        ours = {
            name.removeprefix(_PREFIX): value.decode() for name, value in stored.headers if _is_ours(name)
        }
        headers = tuple(header for header in stored.headers if not _is_ours(header[0]))
        try:
            origin = ours["topic"], int(ours["partition"]), int(ours["offset"]), float(ours["published"])
            record = Record(*origin, stored.key, stored.value, headers)
            return cls(record, ours["group"], ours["foreign"] == "true", ours["cause"], float(ours["at"]))
        except KeyError as absent:
            raise ValueError(f"Not a dead letter: it has no {_PREFIX}{absent.args[0]} header") from None


def _is_ours(header: str) -> bool:
    return header.startswith(_PREFIX)


def shorten(cause: str) -> str:
    """An error's text may quote the whole record."""
    text = cause[: 4 * _CAUSE_CHARACTERS].encode(errors="backslashreplace").decode()
    return textwrap.shorten(text, _CAUSE_CHARACTERS, placeholder=" ...")


def dead_letter(rejected: Rejected, group: str, foreign: bool) -> Message:
    record, cause = rejected
    if size(record) > MESSAGE_BYTES:
        cause = f"Too large to copy, so read it at its origin. {cause}"
        record = record._replace(key=None, value=b"", headers=())
    facts = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "published": record.at,
        "group": group,
        "foreign": "true" if foreign else "false",
        "cause": shorten(cause),
        "at": time.time(),
    }
    ours = ((_PREFIX + name, str(value).encode()) for name, value in facts.items())
    return Message(DEAD_LETTERS, record.value, record.key, (*record.headers, *ours))
