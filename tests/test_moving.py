"""From `firelane up` to Postgres and Kafka."""

import asyncio
import hashlib
import shutil

import pytest

from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.bus.sqlite_tables import batches
from firelane_platform.settings import Settings
from firelane_store.schema import metadata
from tests.harness import Deployment
from tests.harness.client import ok
from tests.harness.forking import Forked
from tests.stored import filling
from tests.stored.notes import SETTINGS, check
from tests.stored.unread import connected

REFUSE_STEPS = "ALTER TABLE steps ADD CONSTRAINT broken CHECK (false)"


def ran(firelane, *arguments, status=0, **env):
    log = firelane.folder / "command.log"
    log.write_text("")
    ended = Forked(list(map(str, arguments)), firelane.env | env, firelane.folder, log).wait(120)
    assert ended == status and "Traceback" not in log.read_text(), log.read_text()
    return log.read_text()


def fingerprint(folder):
    files = [folder / "firelane.db", folder / "secret-key", *(folder / "blobs").iterdir()]
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in files}


def rows(connection):
    alike = (
        table for table in metadata.sorted_tables if table.name not in ("outbox", "audit", "alert_marks")
    )
    return {table.name: set(connection.execute(table.select())) for table in alike}


async def on_kafka(firelane, topic):
    prefix = firelane.env["FIRELANE_KAFKA_PREFIX"]
    bus = KafkaBus(Settings(kafka_bootstrap=firelane.servers.kafka.bootstrap, kafka_prefix=prefix))
    try:
        return [(one.key, one.value) async for batch in bus.read(topic) for one in batch]
    finally:
        await bus.close()


def test_no_table_takes_its_keys_from_a_sequence_which_a_move_would_leave_behind():
    assert not [table.name for table in metadata.sorted_tables if table.autoincrement_column is not None]


@pytest.mark.only("kafka", because="It moves to the servers")
def test_a_move_keeps_everything_and_can_be_cut_short(servers, deploy, sink, tmp_path):
    old = deploy(env=SETTINGS, servers=None)
    new = Deployment(tmp_path, servers, env=SETTINGS | {"FIRELANE_ADMIN_TOKEN": ""})
    new.api.headers["authorization"] = f"Bearer {old.token}"

    def move(status=1, data=old.data, **env):
        return ran(new, "move", "--data", data, status=status, **env)

    assert "has no database" in move(data=tmp_path / "nowhere")
    assert "up is using" in move()
    notes = filling.fill(old)
    old.sql("INSERT INTO alert_marks VALUES (:name, 4e9, NULL)", name="odd\0name")
    twin, before = shutil.copytree(old.data, tmp_path / "twin"), fingerprint(old.data)
    assert "does not open the stored secrets" in move()
    new.env["FIRELANE_SECRET_KEY"] = (old.data / "secret-key").read_text().strip()
    assert not (old.data / "moved").exists()

    # It breaks off among the last of the tables, with the blobs and some topics copied.
    ran(new, "migrate")
    new.sql(REFUSE_STEPS)
    assert "violates check constraint" in move()
    assert not new.sql("SELECT * FROM users")
    assert "fire everything twice" in ran(old, "up", "--data", old.data, status=1)
    new.sql("ALTER TABLE steps DROP CONSTRAINT broken")

    told = move(0)
    assert "2 blobs" in told and "FIRELANE_SECRET_KEY" in told and "FIRELANE_HOOKS_URL" in told
    assert new.env["FIRELANE_SECRET_KEY"] not in told
    assert fingerprint(old.data) == before
    with connected(twin) as source:
        assert new.transact(rows) == rows(source)
        states = [(one.key, one.value) for batch in batches(source, "mailboxes", 0) for one in batch]
    assert len(states) == 2 and dict(asyncio.run(on_kafka(new, "mailboxes"))) == dict(states)
    assert new.sql("SELECT name FROM alert_marks WHERE at = 4e9") == [("odd\ufffdname",)]

    elsewhere = servers.postgres.new_database()
    assert "two copies" in move(FIRELANE_DATABASE_URL=elsewhere)
    assert "already holds other data" in move(data=twin)
    assert "another deployment's records" in move(data=twin, FIRELANE_DATABASE_URL=elsewhere)
    assert not (twin / "moved").exists()

    with new:
        check(new, notes, sink)
        assert len(ok(new.api.get("/dead-letters"))["items"]) == 1
        history = new.runs()
        assert "nothing is copied again" in move(0)
        assert new.runs() == history
