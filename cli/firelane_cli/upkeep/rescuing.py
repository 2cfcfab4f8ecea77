"""Letting someone back in, for whoever has the database."""

import asyncio
from pathlib import Path

from firelane_api.errors import Refused
from firelane_api.operations.people import links
from firelane_cli import discovery
from firelane_cli.hosting import configuring, wiring
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.output import Failure
from firelane_platform.database import Database
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable


def password_link(data: Path, name: str) -> str:
    settings, folder = configuring.read(), DataFolder(data)
    if not (settings.database_url or folder.database.exists()):
        raise Failure(f"{folder.path} has no database. Give --data, or set FIRELANE_DATABASE_URL.")
    running = (local.url for local in discovery.running() if local.data == str(folder.path))
    given = "public_url" in settings.model_fields_set
    base = settings.public_url if given else next(running, settings.public_url)

    async def issue() -> str:
        database: Database = (
            wiring.postgres(settings) if settings.database_url else SqliteDatabase(folder.database)
        )
        try:
            return await database.write(links.for_operator, base, name)
        finally:
            await database.close()

    try:
        return asyncio.run(issue())
    except (Refused, Unavailable) as error:
        raise Failure(str(error)) from None
