import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from firelane_platform.database.postgres import PostgresDatabase
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_store import migrating
from firelane_store.schema import metadata


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path):
    if request.param == "sqlite":
        opened = SqliteDatabase(tmp_path / "firelane.db")
    else:
        opened = PostgresDatabase(request.getfixturevalue("postgres").new_database(), 2, None)
    yield opened
    await opened.close()


async def test_the_migrations_build_exactly_the_schema_and_can_be_repeated(database):
    assert not await database.read(migrating.is_migrated)
    for _ in range(2):
        await database.write(migrating.migrate)
    assert await database.read(migrating.is_migrated)
    assert (
        await database.read(
            lambda connection: compare_metadata(MigrationContext.configure(connection), metadata)
        )
        == []
    )


async def test_a_database_from_a_later_release_is_left_alone(database):
    await database.write(migrating.migrate)
    await database.write(
        lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'")).close()
    )
    with pytest.raises(migrating.TooNew, match="9999"):
        await database.write(migrating.migrate)
