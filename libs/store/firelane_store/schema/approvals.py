"""What approval steps have asked, and what was decided. Each row goes when its run does."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Table, Text

from firelane_store.schema.base import metadata, required, seq_key

approvals = Table(
    "approvals",
    metadata,
    seq_key(),
    required("run_seq", BigInteger, ForeignKey("runs.seq", ondelete="CASCADE")),
    # The step's path, which tells the items of a loop apart.
    required("step", Text),
    Column("step_id", Text),
    required("message", Text),
    # Addresses in lower case, each between line breaks.
    required("approvers", Text),
    required("asked_at", Double),
    required("expires_at", Double),
    # It leaves `pending` once. One whose run was cancelled never does.
    required("status", Text),
    Column("decider_id", Text),
    Column("decider_name", Text),
    Column("decider_email", Text),
    Column("decided_at", Double),
    Column("comment", Text),
    Index("approvals_by_step", "run_seq", "step", unique=True),
)

# Has rows only until the answer, so that what waits for somebody is found without a walk over their past.
asked = Table(
    "asked",
    metadata,
    Column("address", Text, primary_key=True),
    Column("approval_seq", BigInteger, ForeignKey("approvals.seq", ondelete="CASCADE"), primary_key=True),
    Index("asked_by_approval", "approval_seq"),
)
