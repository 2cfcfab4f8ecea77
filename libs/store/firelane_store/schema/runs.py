"""Runs, and everything that decides when they may go."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    literal_column,
)

from firelane_store.schema.base import metadata, partial_index, required, seq_key

runs = Table(
    "runs",
    metadata,
    seq_key(),
    Column("id", Text, nullable=False, unique=True),
    required("definition_id", Text),
    required("version", Integer),
    required("trigger", Text),
    Column("started_by", Text),
    Column("slot", Double),
    Column("rerun_of", Text),
    Column("digest", Text),
    # Bytes of payload, by which a runner weighs it.
    required("size", Integer),
    required("status", Text),
    Column("reason", Text),
    Column("detail", Text),
    Column("error", Text),
    Column("blocked_by", Text),
    # A refused sender's domain.
    Column("domain", Text),
    # Slots in a `missed` entry, or items that the run processed.
    Column("count", Integer),
    required("accepted_at", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
    # A run that no runner holds is taken from `queue` once `wake_at` has come.
    Column("queue", Text),
    Column("wake_at", Double),
    # The gate it stands at, and all its gates. `target_id` is set when it has any: see `lanes.lock`.
    Column("gate", Text),
    Column("gates", LargeBinary),
    Column("target_id", Text),
    Column("wait_key", Text),
    Column("owner", Text),
    # Rises whenever the run changes hands, and so fences the checkpoints of an earlier owner.
    Column("epoch", Integer, nullable=False, server_default="0"),
    # Runners that died holding it since its last checkpoint.
    Column("recoveries", Integer, nullable=False, server_default="0"),
    # It is to end as cancelled after its current step; `reason` and `detail` already say why.
    Column("stopping", Boolean, nullable=False, server_default=false()),
    # Seconds counted against the workflow's timeout.
    Column("spent", Double, nullable=False, server_default="0"),
    Index("runs_by_definition", "definition_id", "seq"),
    # Most runs succeed, so leaving those out keeps these two small. Queries add NOT_SUCCEEDED to use them.
    partial_index("runs_by_status", "status", "seq", where="status <> 'succeeded'"),
    partial_index(
        "runs_by_definition_status", "definition_id", "status", "seq", where="status <> 'succeeded'"
    ),
    partial_index("runs_due", "queue", "wake_at", "seq", where="wake_at IS NOT NULL"),
    partial_index("runs_awaiting_event", "wait_key", where="wait_key IS NOT NULL"),
    partial_index("runs_by_original", "rerun_of", where="rerun_of IS NOT NULL"),
)

# A literal, since a planner cannot match a parameter to a partial index.
NOT_SUCCEEDED = runs.c.status != literal_column("'succeeded'")

# Apart from `runs`, so that a payload is written once and never again with each change of status.
fires = Table("fires", metadata, seq_key(), required("record", LargeBinary))

steps = Table(
    "steps",
    metadata,
    Column("run_seq", BigInteger, primary_key=True),
    # Inside a loop. In the key, so that a run is resumed without a walk over all of its items.
    Column("nested", Boolean, primary_key=True),
    Column("path", Text, primary_key=True),
    required("record", LargeBinary),
)

# The ids of runs that left the history while a repeat of their fire could still arrive.
pruned_ids = Table(
    "pruned_ids",
    metadata,
    seq_key(),
    Column("id", Text, nullable=False, unique=True),
    Column("digest", Text),
)

blob_refs = Table(
    "blob_refs",
    metadata,
    Column("run_seq", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Index("blob_refs_by_name", "name"),
)

# A live run's place in a lane: it holds `slot`, or waits for one in the order of `ticket`.
places = Table(
    "places",
    metadata,
    Column("lane", Text, primary_key=True),
    Column("ticket", BigInteger, primary_key=True),
    required("run_seq", BigInteger),
    required("run_id", Text),
    required("capacity", Integer),
    required("replaceable", Boolean),
    Column("slot", Integer),
    # The fence: whatever happens to a lock, two runs cannot hold one slot.
    partial_index("places_slots", "lane", "slot", where="slot IS NOT NULL", unique=True),
    Index("places_by_run", "run_seq"),
    sqlite_with_rowid=False,
)

# What one debounce or throttle key remembers, or where a schedule's `limit` stopped in its table.
paces = Table(
    "paces",
    metadata,
    Column("name", Text, primary_key=True),
    required("state", LargeBinary),
    required("expires_at", Double),
    Index("paces_by_expiry", "expires_at"),
)

# Events that a `wait_for_event` step could match, under each key that one could have.
heard = Table(
    "heard",
    metadata,
    Column("wait_key", Text, primary_key=True),
    Column("event_id", Text, primary_key=True),
    required("at", Double),
    required("project", Text),
    required("shared", Boolean),
    required("body", LargeBinary),
    Column("blob", Text),
    partial_index("heard_by_blob", "blob", where="blob IS NOT NULL"),
    Index("heard_by_key_and_time", "wait_key", "at"),
    Index("heard_by_time", "at"),
)

# Has a row only while a definition's last counted run failed, so that success writes nothing.
failing = Table(
    "failing",
    metadata,
    Column("definition_id", Text, primary_key=True),
    # The first failed run of the streak.
    required("incident", Text),
    required("since", Double),
    required("streak", Integer),
    # Failures since it was last resumed, which is what pauses it.
    required("strikes", Integer),
)

runners = Table(
    "runners",
    metadata,
    Column("id", Text, primary_key=True),
    required("expires_at", Double),
)
