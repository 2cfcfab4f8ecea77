"""What little can be told from a job's shell command."""

import re
from pathlib import PurePosixPath
from string import Template
from urllib.parse import urlsplit

from firelane_cli.crontabs.reading import Job

_SILENCE = r"(?:\s*(?:[12&]?>>?\s*/dev/null|2>&1))*(?:\s+#.*)?"
_WGET_OUTPUT = r"-q?O\s*(?:-|/dev/null)"
_QUIET = {
    "curl": r"-[sSfL]+|--(?:silent|show-error|fail|location)|-o\s*/dev/null",
    # Without -O, wget saves what it fetched, which may be the point of the job.
    rf"wget(?=.*\s{_WGET_OUTPUT})": rf"-q|--quiet|{_WGET_OUTPUT}",
}
_URL = r"""(?P<url>'[^'%]+'|"[^"%`\\]+"|[^\s'"%&;|<>`\\()-][^\s'"%&;|<>`\\()]*)"""
_FETCHES = [
    re.compile(rf"(?:\S*/)?{program}(?:\s+(?:{flags}))*\s+{_URL}(?:\s+(?:{flags}))*{_SILENCE}")
    for program, flags in _QUIET.items()
]
_SEVERAL = re.compile(r"[\s\[{]")
"""The shell splits a URL at a space, and curl makes a request for each of `[1-3]` or `{a,b}`."""
_WRAPPER = r"(?:\S*/)?(?:flock(?:\s+-\w+)*\s+/\S+(?:\s+-c)?|timeout\s+\d\S*|env(?=\s+[^\s-]))\s+"
_PREAMBLE = re.compile(
    rf"(?:{_WRAPPER}|"
    r"(?:cd|test|\[|\.|source|sleep)\s.*?(?:&&|;|\|\|)\s*|[({]\s*|\w+=(?:'.*?'|\".*?\"|\S*)\s+)*"
)
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|php[\d.]*|perl|ruby|node|nice|nohup|run-one|chronic")
_LONG_SEGMENT = re.compile(r"[^/]{20}")


def fetched_url(job: Job) -> str | None:
    """The URL, if all that the command does is to GET one."""
    match = next(filter(None, (pattern.fullmatch(job.command) for pattern in _FETCHES)), None)
    if match is None or "$$" in match["url"]:
        return None
    written = match["url"]
    try:
        url = written[1:-1] if written[0] == "'" else Template(written.strip('"')).substitute(job.variables)
        return url if urlsplit(url).scheme in ("http", "https") and not _SEVERAL.search(url) else None
    except (KeyError, ValueError):
        return None


def may_hold_a_key(job: Job, url: str) -> bool:
    parts = urlsplit(url)
    from_variable = re.search(r"""[^\s"]\$""", job.command)
    return bool(parts.query or "@" in parts.netloc or _LONG_SEGMENT.search(parts.path) or from_variable)


def program(command: str) -> str:
    """The name of what it starts, and none of its arguments, which may be passwords."""
    words = _PREAMBLE.sub("", command, count=1).split()
    names = [PurePosixPath(word.strip("\"'")).name for word in words[:2]]
    if len(names) == 2 and _INTERPRETER.fullmatch(names[0]) and not words[1].startswith("-"):
        return names[1]
    return names[0] if names else "job"


def avoids_overlap(command: str) -> bool:
    return bool(re.search(r"\bflock\s+(?:-\w*n|--nonblock|--nb)|\brun-one\b", command))
