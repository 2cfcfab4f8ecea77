"""The folder in which `up` keeps everything."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from filelock import FileLock, Timeout


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.database = self.path / "firelane.db"
        self.blobs = self.path / "blobs"
        self.secret_key = self.path / "secret-key"
        self.admin_token = self.path / "admin-token"
        self.new_webhooks = self.path / "new-webhooks"
        # Exists only during a rotation, or after one that was cut short.
        self.next_secret_key = self.path / "secret-key-next"
        # Left by `firelane move`.
        self.moved = self.path / "moved"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system drops the lock with the process, so a crash leaves none behind."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / "lock").acquire(blocking=False)
        except Timeout:
            raise click.ClickException(
                f"Another firelane up is using {self.path}. Stop it, or choose another folder with --data."
            ) from None
        with lock:
            yield


def kept_secret(path: Path) -> str:
    """The secret in `path`, made on first use."""
    if not path.exists():
        write_private(path, secrets.token_urlsafe(32))
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, even across a power cut, and readable by the owner alone."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
