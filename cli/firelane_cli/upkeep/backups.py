"""A data folder as one tar.gz file."""

import gzip
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure
from firelane_platform.blobs import sync

_MEMBER = re.compile(r"firelane\.db|secret-key|secret-key-next|admin-token|moved|blobs/[0-9a-f]{36}")


def save(folder: DataFolder, file: Path) -> int:
    """Returns the number of blobs. The file appears whole or not at all."""
    if not folder.database.exists():
        raise Failure(
            f"{folder.path} has no database. Name the folder with --data; for Postgres use pg_dump."
        )
    if file.resolve().is_relative_to(folder.path.resolve()):
        raise Failure(f"Put the backup outside {folder.path}, or it is lost with the folder.")
    if (blobs := os.environ.get("FIRELANE_BLOB_URL")) and Path(blobs).expanduser().absolute() != folder.blobs:
        raise Failure(
            "FIRELANE_BLOB_URL keeps the blobs elsewhere. Copy those yourself, and unset it for this."
        )
    if not file.parent.is_dir():
        raise Failure(f"No backup was written: there is no folder {file.parent}.")
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".firelane-") as scratch:
            snapshot, draft = Path(scratch, "snapshot"), Path(scratch, "draft")
            _snapshot(folder.database, snapshot)
            count = _pack(folder, snapshot, draft)
            sync(draft)
            draft.replace(file)
        sync(file.parent)
    except (OSError, sqlite3.Error) as error:
        raise Failure(f"No backup was written to {file}: {error}") from None
    return count


def restore(file: Path, folder: DataFolder) -> None:
    with folder.locked():
        if any(path.name != "lock" for path in folder.path.iterdir()):
            raise Failure(f"{folder.path} is not empty. Move it away, or choose another with --data.")
        folder.path.chmod(0o700)
        try:
            with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
                unpacked = DataFolder(Path(scratch))
                _unpack(file, unpacked)
                _verify(unpacked.database)
                # The database comes last, so that `up` never finds it without its key.
                for path in sorted(unpacked.path.iterdir(), key=lambda path: path == unpacked.database):
                    path.rename(folder.path / path.name)
            sync(folder.path)
        except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError, sqlite3.Error) as error:
            raise Failure(f"{file} could not be restored: {error}") from None


def _snapshot(database: Path, copy: Path) -> None:
    """In one step, which is one read transaction: writers go on, and none of their work is half in."""
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target, pages=-1)


def _pack(folder: DataFolder, snapshot: Path, draft: Path) -> int:
    draft.touch(mode=0o600)
    count = 0
    with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as archive:
        archive.add(snapshot, folder.database.name)
        # Listed after the snapshot: a blob is stored before anything refers to it.
        for path in (*folder.path.iterdir(), *folder.blobs.glob("*")):
            name = path.relative_to(folder.path).as_posix()
            if path != folder.database and _MEMBER.fullmatch(name):
                with suppress(FileNotFoundError):
                    archive.add(path, name, recursive=False)
                    count += path.parent == folder.blobs
    return count


def _unpack(file: Path, into: DataFolder) -> None:
    """Takes nothing from the archive but known names and their bytes."""
    into.blobs.mkdir()
    with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if not (
                member.isfile() and _MEMBER.fullmatch(member.name) and (source := archive.extractfile(member))
            ):
                raise ValueError(f"it holds {member.name[:80]!r}, which is no part of a Firelane backup")
            path = into.path / member.name
            path.touch(mode=0o600)
            with path.open("wb") as target:
                shutil.copyfileobj(source, target)
            sync(path)
        # gzip compares its checksum only at the end.
        while stream.read(2**20):
            pass
    sync(into.blobs)


def _verify(database: Path) -> None:
    if not database.exists():
        raise ValueError("it holds no database")
    with closing(sqlite3.connect(database)) as connection:
        if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise ValueError("its database is damaged")
