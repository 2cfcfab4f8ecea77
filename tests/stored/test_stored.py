"""This release opens what earlier ones stored."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, select

from firelane_platform.database.postgres import PostgresDatabase
from firelane_store import migrating
from firelane_store.schema import metadata
from firelane_testing.offset import Offset
from tests.harness import Deployment
from tests.stored.notes import SETTINGS, check
from tests.stored.unread import connected

HERE = Path(__file__).parent
each_folder = pytest.mark.parametrize("schema", sorted(path.name for path in HERE.glob("[0-9]*")))


@each_folder
def test_a_stored_folder_is_read_back_and_its_waiting_work_is_finished(schema, sink, tmp_path):
    notes = json.loads((HERE / schema / "notes.json").read_text())
    # Its clock is put back to when the folder was made, so that nothing in it has expired.
    clock = Offset(tmp_path / "clock")
    clock.move_to(notes["made_at"] + 60)
    launcher = [sys.executable, "-m", "firelane_testing.launcher", tmp_path / "clock", sink.target().url]
    firelane = Deployment(tmp_path, env=SETTINGS, command=launcher)
    firelane.env["FIRELANE_ADMIN_TOKEN"] = notes["token"]
    firelane.api.headers["authorization"] = f"Bearer {notes['token']}"
    shutil.copytree(HERE / schema / "data", firelane.data)
    with firelane:
        check(firelane, notes, sink, clock.now)


@each_folder
async def test_the_same_rows_come_through_the_migrations_on_postgres_as_on_sqlite(schema, postgres, tmp_path):
    def as_it_was(target, source):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(migrating.FOLDER))
        command.upgrade(config, schema)
        old = MetaData()
        old.reflect(target)
        for table in old.sorted_tables:
            if table.name != "alembic_version" and (rows := source.execute(select(table)).mappings().all()):
                target.execute(table.insert(), rows)

    def contents(connection):
        return {table.name: set(connection.execute(select(table))) for table in metadata.sorted_tables}

    database = PostgresDatabase(postgres.new_database(), 2, None)
    try:
        with connected(shutil.copytree(HERE / schema / "data", tmp_path / "data")) as source:
            await database.write(as_it_was, source)
            await database.write(migrating.migrate)
            migrating.migrate(source)
            assert (found := await database.read(contents)) == contents(source)
        assert len(found["runs"]) >= 9
    finally:
        await database.close()
