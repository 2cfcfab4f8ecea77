"""Bodies too large for the bus, in a folder or in S3."""

import asyncio
import contextlib
import functools
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from firelane_platform.outage import Unavailable

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

_NAME = re.compile(r"[0-9a-f]{36}")
_PAGE = 500


class BlobMissing(Exception):
    """The store answered, and has no blob of this name."""


class Blobs:
    """Every method raises Unavailable when the store is in trouble, and ValueError for a malformed name."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._folder = _folder_of(url)

    async def put(self, data: bytes, name: str | None = None) -> str:
        """Store `data` durably. Names sort by the time they were made; only a copy brings its own."""
        name = _validate(name) if name else _stamp(time.time()) + secrets.token_hex(10)
        with _outages():
            await self._store.put_async(name, data, use_multipart=False)
            if self._folder:
                # obstore's Python binding renames the file into place and syncs nothing.
                await asyncio.to_thread(sync, self._folder / name, self._folder)
        return name

    async def get(self, name: str) -> bytes:
        """Raises BlobMissing."""
        _validate(name)
        with _outages():
            try:
                return bytes(await (await self._store.get_async(name)).bytes_async())
            except FileNotFoundError:
                # A folder or bucket that has gone is an outage, and must not pass for a lost blob.
                await self.check()
        raise BlobMissing(f"Blob {name} is not in the store at FIRELANE_BLOB_URL")

    async def delete(self, names: Iterable[str]) -> None:
        """A blob that is already gone is no error."""
        valid = [_validate(name) for name in names]
        # In a folder, one missing file would end a bulk delete.
        size = 1 if self._folder else _PAGE
        with _outages():
            for start in range(0, len(valid), size):
                with contextlib.suppress(FileNotFoundError):
                    await self._store.delete_async(valid[start : start + size])

    async def older_than(self, when: float) -> AsyncIterator[list[str]]:
        """Pages of the names made before the Unix time `when`. Files that are not blobs are left out."""
        edge = _stamp(when)
        with _outages():
            async for page in self._store.list_async(chunk_size=_PAGE):
                paths = (entry["path"] for entry in page)
                if names := [path for path in paths if path < edge and _NAME.fullmatch(path)]:
                    yield names

    async def check(self) -> None:
        with _outages():
            store = self._store
            if not self._folder:
                await store.list_with_delimiter_async("check")
            elif not await asyncio.to_thread(os.access, self._folder, os.W_OK | os.X_OK):
                raise Unavailable(f"The blob folder {self._folder} is missing or not writable")

    @functools.cached_property
    def _store(self) -> "LocalStore | S3Store":
        from obstore.store import LocalStore, S3Store

        if not self._folder:
            # By default obstore retries for three minutes, while a sender waits for its answer.
            return S3Store.from_url(
                self._url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=2)}
            )
        new = [folder for folder in (self._folder, *self._folder.parents) if not folder.exists()]
        self._folder.mkdir(parents=True, exist_ok=True)
        sync(*(folder.parent for folder in new))
        return LocalStore(self._folder)


def _folder_of(url: str) -> Path | None:
    if "://" not in url:
        return Path(url).expanduser().absolute()
    parts = urlsplit(url)
    if parts.scheme == "file" and parts.netloc in ("", "localhost") and parts.path:
        return Path(unquote(parts.path))
    if parts.scheme == "s3" and parts.netloc and "@" not in parts.netloc:
        return None
    raise ValueError("FIRELANE_BLOB_URL must be a folder, file:///folder or s3://bucket/prefix")


def _stamp(when: float) -> str:
    return f"{max(0, int(when * 1e6)):016x}"


def _validate(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name[:60]!r} is not the name of a blob")
    return name


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _outages() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(f"The blob store failed: {cause}") from error
