"""Incidents, the inbox and alerts on their way out."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from firelane_store.schema.base import metadata, partial_index, required, seq_key

# A streak of failures, a silence or a mailbox's outage, as far as the notifier has heard of it.
incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, primary_key=True),
    required("kind", Text),
    required("definition_id", Text),
    required("since", Double),
    # The longest streak heard of. Only a longer one is news.
    required("failures", Integer),
    required("announced", Boolean),
    Column("ended_at", Double),
    # The run that ended it.
    Column("ended_by", Text),
    partial_index("incidents_open", "definition_id", where="ended_at IS NULL"),
    partial_index("incidents_ended", "ended_at", where="ended_at IS NOT NULL"),
)


def _alert_columns() -> list[Column[object]]:
    return [
        required("kind", Text),
        required("at", Double),
        Column("automation", Text),
        Column("workflow", Text),
        Column("agent", Text),
        Column("run_id", Text),
        Column("incident", Text),
        required("title", Text),
        required("text", Text),
        Column("link", Text),
    ]


notifications = Table(
    "notifications",
    metadata,
    seq_key(),
    required("user_id", Text),
    *_alert_columns(),
    # What its reader must still be able to read.
    Column("project", Text),
    Column("read_at", Double),
    # An inbox is these two, one after the other. The first alone answers how many are unread.
    partial_index("notifications_unread", "user_id", "at", "seq", "project", "kind", where="read_at IS NULL"),
    partial_index("notifications_read", "user_id", "at", "seq", where="read_at IS NOT NULL"),
)

# One item for each announced incident. People set its status; the incident's end does not.
failure_queue = Table(
    "failure_queue",
    metadata,
    seq_key(),
    Column("definition_id", Text),
    *_alert_columns(),
    required("status", Text),
    Column("handled_by", Text),
    Column("handled_at", Double),
    Index("failure_queue_by_incident", "incident", unique=True),
    Index("failure_queue_by_status", "status", "seq"),
)

# An alert that one channel has yet to deliver.
pending_alerts = Table(
    "pending_alerts",
    metadata,
    seq_key(),
    # Its Message-ID or webhook-id.
    Column("id", Text, nullable=False, unique=True),
    required("channel", Text),
    required("alert", LargeBinary),
    Column("incident", Text),
    # A recovery waits for the row of the alert that it answers.
    Column("follows", Text),
    # The daily cap that this mail counts against, and whether that cap has held it back.
    Column("cap", Text),
    required("held", Boolean),
    # Those still owed a mail that others have got, one to a line.
    Column("remaining", Text),
    # The next attempt or, during one, the end of its lease.
    required("due_at", Double),
    # Rises with each claim, and so fences a notifier whose lease ran out.
    required("attempts", Integer),
    Column("error", Text),
    Index("pending_alerts_due", "channel", "due_at", "seq"),
    partial_index("pending_alerts_by_incident", "incident", where="incident IS NOT NULL"),
)

# Ids of the events and alerts already dealt with, so that a repeat is no news.
alerted = Table(
    "alerted",
    metadata,
    Column("id", Text, primary_key=True),
    required("at", Double),
    Index("alerted_by_time", "at"),
)

# When something last happened: an automation's last mail or fire, the last alert of dead letters.
alert_marks = Table(
    "alert_marks",
    metadata,
    Column("name", Text, primary_key=True),
    required("at", Double),
    # For a mail cap, the pending alert that took it.
    Column("holder", Text),
)
