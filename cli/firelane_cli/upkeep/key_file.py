"""Replacing the key that `up` keeps in its data folder."""

import asyncio

from pydantic import SecretStr

from firelane_api.operations import resealing
from firelane_cli.hosting import configuring, wiring
from firelane_cli.hosting.data_folder import DataFolder, kept_secret
from firelane_cli.output import Failure
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from firelane_store import audit, migrating


def rotate(folder: DataFolder) -> list[str]:
    """Returns what no key opened. Both keys are on disk until the end, so a repeat finishes the work."""
    if configuring.read().secret_key:
        raise Failure("FIRELANE_SECRET_KEY is set, so up uses no key file. See `firelane reseal --help`.")
    if not folder.secret_key.exists():
        raise Failure(f"{folder.path} has no key file. Name the data folder with --data.")
    with folder.locked():
        settings = configuring.for_up(folder, "127.0.0.1", 0)
        if not (settings.database_url or folder.database.exists()):
            raise Failure(f"{folder.path} has no database. Set the variables that up runs with.")
        settings.old_secret_keys = [SecretStr(kept_secret(folder.secret_key)), *settings.old_secret_keys]
        settings.secret_key = SecretStr(kept_secret(folder.next_secret_key))
        try:
            unreadable = asyncio.run(_reseal(settings, folder))
        except Unavailable as outage:
            raise Failure(str(outage), "Run rotate-key again to finish.") from None
        folder.next_secret_key.replace(folder.secret_key)
    return unreadable


async def _reseal(settings: Settings, folder: DataFolder) -> list[str]:
    backends = (
        wiring.deployed(settings, True)
        if settings.database_url
        else wiring.embedded(settings, folder.database)
    )
    assembly = wiring.Assembly(settings, backends)
    assert assembly.store is not None
    await assembly.store.write(migrating.migrate)
    relay = asyncio.create_task(assembly.store.relay())
    try:
        return (await resealing.reseal(assembly.parts, assembly.store, audit.FIRELANE))["unreadable"]
    finally:
        relay.cancel()
        await asyncio.wait([relay])
        await backends.close()
