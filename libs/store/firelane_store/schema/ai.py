"""What models have been asked, and which runs wait for an agent."""

from sqlalchemy import BigInteger, Column, Double, Index, Table, Text

from firelane_store.schema.base import metadata, required

ai_days = Table(
    "ai_days",
    metadata,
    # As 2027-01-31, in UTC.
    Column("day", Text, primary_key=True),
    required("conversations", BigInteger),
    required("calls", BigInteger),
    required("input_tokens", BigInteger),
    required("output_tokens", BigInteger),
    # The most that calls could have cost whose answers never came.
    required("unanswered_tokens", BigInteger),
)

# A call in flight. One that outlives `expires_at` is taken to have cost all that it could.
ai_holds = Table(
    "ai_holds",
    metadata,
    Column("id", Text, primary_key=True),
    required("day", Text),
    required("tokens", BigInteger),
    required("expires_at", Double),
)

# Has a row while the run that was handed the work is live.
handovers = Table(
    "handovers",
    metadata,
    Column("child_seq", BigInteger, primary_key=True, autoincrement=False),
    required("parent_seq", BigInteger),
    Index("handovers_by_parent", "parent_seq"),
)
