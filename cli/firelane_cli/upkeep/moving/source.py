"""The data folder that is moved: opened for reading alone, and only if all of it can go."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, NullPool, create_engine, select
from sqlalchemy.exc import DBAPIError

from firelane_api.operations.replaying.orders import Order
from firelane_api.operations.resealing import sealed_values
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure
from firelane_cli.upkeep.checks import unopened
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault
from firelane_store import migrating
from firelane_store.schema.replays import replays


@contextmanager
def opened(folder: DataFolder, settings: Settings) -> Iterator[Connection]:
    """Holds the folder's lock, so no `up` runs meanwhile."""
    if not folder.database.exists():
        raise Failure(f"{folder.path} has no database. Name the data folder of up with --data.")
    address = f"{folder.database.as_uri()}?mode=ro"
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool
    )
    try:
        with folder.locked(), engine.connect() as connection:
            if not migrating.is_current(connection):
                raise Failure(
                    f"Another release of Firelane wrote {folder.path}."
                    " Run firelane up on it once, and move it with the same release."
                )
            _refuse_redeliveries(connection)
            _try_keys(connection, folder, settings)
            yield connection
    except DBAPIError as error:
        if isinstance(error.orig, sqlite3.Error):
            raise Failure(f"{folder.database} cannot be read: {error.orig}") from None
        raise


def _refuse_redeliveries(connection: Connection) -> None:
    """Their cursors are offsets in this log, and what they have yet to send stays behind with it."""
    for replay in connection.execute(select(replays).where(replays.c.ended_at.is_(None))):
        if Order.model_validate_json(replay.request).mode == "redeliver":
            raise Failure(
                "A topic is being redelivered. Start up and let that finish,"
                f" or run firelane replays --cancel {replay.id}"
            )


def _try_keys(connection: Connection, folder: DataFolder, settings: Settings) -> None:
    if folder.next_secret_key.exists():
        raise Failure("A rotation of the key was cut short: run firelane rotate-key again first.")
    if settings.secret_key:
        key = settings.secret_key.get_secret_value()
    elif folder.secret_key.exists():
        key = folder.secret_key.read_text().strip()
    else:
        raise Failure(f"Set FIRELANE_SECRET_KEY: the key to the secrets in {folder.path} is not kept there.")
    vault = Vault(key, [old.get_secret_value() for old in settings.old_secret_keys])
    if unopened(vault, sealed_values(connection)):
        former = f"what {folder.secret_key} holds" if folder.secret_key.exists() else "the key that up had"
        raise Failure(
            f"The secret key does not open the stored secrets. Set FIRELANE_SECRET_KEY to {former},"
            " or put that in FIRELANE_OLD_SECRET_KEYS, here and for the services."
        )
