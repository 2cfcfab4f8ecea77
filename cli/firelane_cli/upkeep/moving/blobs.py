"""Copying the folder's blobs, under the names by which rows and records know them."""

import asyncio
from collections.abc import Callable

from sqlalchemy import Connection, func, select

from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure
from firelane_platform.blobs import BlobMissing, Blobs
from firelane_store.schema.runs import blob_refs

_AT_ONCE = 4
_END_OF_TIME = 2**40


async def refuse_if_elsewhere(source: Connection, folder: DataFolder, target: Blobs) -> None:
    """An `up` that had FIRELANE_BLOB_URL kept none in its folder."""
    await target.check()
    newest = source.scalar(select(func.max(blob_refs.c.name)))
    if newest and not any(folder.blobs.glob("*")):
        try:
            await target.get(newest)
        except BlobMissing:
            raise Failure(
                f"The blobs are neither in {folder.blobs} nor at FIRELANE_BLOB_URL."
                " Set it as it was for up, or copy them there."
            ) from None


async def copy(folder: DataFolder, target: Blobs, show: Callable[[str], None]) -> int:
    """Returns how many there are."""
    source, done = Blobs(str(folder.blobs)), 0

    async def carry(name: str) -> None:
        await target.put(await source.get(name), name)

    if not folder.blobs.exists():
        return 0
    async for names in source.older_than(_END_OF_TIME):
        for first in range(0, len(names), _AT_ONCE):
            done += len(await asyncio.gather(*map(carry, names[first : first + _AT_ONCE])))
            show(f"Copying blobs: {done:,}")
    return done
