"""The jobs of a crontab, as Vixie cron and cronie read them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_VARIABLE = re.compile(r"""(?:export\s+)?["']?([A-Za-z_]\w*)["']?\s*=\s*(.*)""")
# cronie keeps a job that starts with a dash out of its log.
_JOB = re.compile(r"-?(@\w+|[\d*~?]\S*(?:\s+[^\s=]+){4})\s+(\S.*)")
_SIXTH_FIELD = re.compile(r"(?:[*?]|[\d*][\d*,/-]*|(?i:mon|tue|wed|thu|fri|sat|sun)(?:[,-]\S+)?)\s")
"""Other schedulers put seconds first, so every field would be taken for its neighbour."""
_LEGEND = re.compile(r"(?i).*\bdom\s+mon\s+dow\b.*|[\W_]*")


class Job(NamedTuple):
    line: int
    timing: str
    command: str
    comment: str | None
    """The one right above it."""
    variables: dict[str, str]
    """Those set above it."""


class Variable(NamedTuple):
    line: int
    name: str


class Unreadable(NamedTuple):
    line: int


def entries(text: str, *, with_user: bool) -> Iterator[Job | Variable | Unreadable]:
    """`with_user` is for /etc/crontab and /etc/cron.d, where a user's name stands before the command."""
    variables: dict[str, str] = {}
    comment = None
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        above, comment = comment, None
        if line.startswith("#"):
            comment = _remark(line.lstrip("#").strip())
        elif setting := _VARIABLE.fullmatch(line):
            variables = variables | {setting[1]: _unquoted(setting[2])}
            yield Variable(number, setting[1])
        elif (job := _JOB.fullmatch(line)) and not _SIXTH_FIELD.match(job[2]):
            first, *rest = job[2].split(maxsplit=1)
            command = rest[0] if rest and (with_user or first == "root") else job[2]
            yield Job(number, " ".join(job[1].split()), command, above, variables)
        elif line:
            yield Unreadable(number)


def _remark(text: str) -> str | None:
    """A job or a variable that is commented out says nothing of the next job, and may hold a password."""
    if _JOB.fullmatch(text) or _VARIABLE.fullmatch(text) or _LEGEND.fullmatch(text):
        return None
    return re.sub(r"^(?:Ansible|Puppet Name|Chef Name):\s*", "", text)


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
