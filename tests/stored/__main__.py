"""Makes the stored folder of the present schema."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.harness import Deployment
from tests.stored import filling
from tests.stored.notes import SETTINGS


def store(firelane, notes):
    with closing(sqlite3.connect(firelane.data / "firelane.db")) as database:
        (schema,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        folder = Path(__file__).with_name(schema)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(firelane.data, folder / "data", ignore=shutil.ignore_patterns("lock", "firelane.db*"))
        # Most tables and indexes take one page, so small pages make a small file.
        database.execute("PRAGMA page_size = 1024")
        database.execute("VACUUM INTO ?", [str(folder / "data" / "firelane.db")])
    (folder / "notes.json").write_text(json.dumps(notes, indent=1) + "\n")
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Deployment(Path(scratch), env=SETTINGS) as deployment:
        print(store(deployment, filling.fill(deployment)))
