"""Bringing a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from firelane_platform.database.sql import lock

FOLDER = Path(__file__).with_name("migrations")


class TooNew(Exception):
    """A later release has migrated this database."""


def _revisions() -> list[str]:
    """Read from the file names, since importing Alembic would add a fifth of a second to every start."""
    return sorted(path.name.split("_")[0] for path in (FOLDER / "versions").glob("[0-9]*.py"))


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def is_migrated(connection: Connection) -> bool:
    """Whether every migration of this release has run. During a rolling upgrade later ones may have too."""
    return (_revision(connection) or "") >= _revisions()[-1]


def is_current(connection: Connection) -> bool:
    """Whether the schema is exactly this release's."""
    return _revision(connection) == _revisions()[-1]


def migrate(connection: Connection) -> None:
    lock(connection, "migrations", ["all"])
    revision = _revision(connection)
    if revision is not None and revision not in _revisions():
        raise TooNew(f"The database is at schema {revision}, which a later release of Firelane wrote.")
    if not is_migrated(connection):
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
        command.upgrade(config, "head")
