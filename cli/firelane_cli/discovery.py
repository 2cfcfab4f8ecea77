"""How a command finds an `up` on this machine.

Each `up` writes a private file and holds a lock on it. The lock dies with the process, so the token of one
that crashed is never sent to whoever listens on its port next.
"""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class Local(NamedTuple):
    url: str
    token: str
    data: str
    started_in: str


def _folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "firelane").expanduser()


@contextmanager
def announced(local: Local) -> Iterator[None]:
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = _folder() / f"up-{secrets.token_hex(8)}.json"
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(local._asdict(), file)
        file.flush()
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def running() -> list[Local]:
    found = []
    for path in _folder().glob("up-*.json"):
        with suppress(OSError, ValueError, TypeError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if os.fstat(file.fileno()).st_uid == os.getuid():
                    found.append(Local(**json.load(file)))
            else:
                path.unlink()
    return sorted(found)


def nearest(locals: list[Local]) -> list[Local]:
    """Those started in the working directory, or else in the closest folder above it, or else all.

    Empty if that folder has the data of a stopped one: what is meant for it must not reach another.
    """
    for folder in (Path.cwd(), *Path.cwd().parents):
        data = folder / ".firelane"
        here = [
            local
            for local in locals
            if Path(local.started_in) == folder or os.path.realpath(local.data) == os.path.realpath(data)
        ]
        if here or data.is_dir():
            return here
    return locals
