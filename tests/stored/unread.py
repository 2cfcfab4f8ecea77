"""What no interface can leave behind on purpose: the records that a crash catches on their way."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from firelane_platform.bus import Message, sqlite_tables
from firelane_platform.vault import Vault
from firelane_store.schema.messages import outbox
from firelane_store.sequence import next_seq

SAMPLES = Path(__file__).parents[2] / "libs/contracts/tests/samples"


@contextmanager
def connected(data):
    with create_engine(f"sqlite:///{data / 'firelane.db'}", poolclass=NullPool).begin() as connection:
        yield connection


def rewind(data, earlier):
    """Put `data` back to `earlier`, leaving unread two fires, an event and an outcome that came since."""
    with connected(earlier) as before, connected(data) as after:

        def since(topic, naming):
            batches = sqlite_tables.batches(after, topic, sqlite_tables.end(before, topic))
            return [
                Message(topic, one.value, one.key)
                for batch in batches
                for one in batch
                if naming in one.value
            ]

        accepted, owed = since("fires", b'"late-hook"')
        late = {"fires": [accepted], "events": since("events", b'"late"'), "runs": since("runs", b'"failed"')}
        sqlite_tables.append(before, late)
        before.execute(
            outbox.insert().values(seq=next_seq(), topic=owed.topic, key=owed.key, value=owed.value)
        )
    shutil.rmtree(data)
    earlier.rename(data)


def mailbox_records(firelane):
    ((id,),) = firelane.sql("SELECT id FROM definitions WHERE name = 'watches'")
    state = json.loads((SAMPLES / "mailbox.state.jsonl").read_text().splitlines()[0]) | {"automation": id}
    sealed = Vault((firelane.data / "secret-key").read_text().strip()).seal("{}")
    tokens = {"type": "oauth.tokens", "version": 1, "sealed": sealed}
    return [
        Message("mailboxes", json.dumps(record).encode(), key)
        for key, record in ((id, state), ("oauth/1", tokens))
    ]
