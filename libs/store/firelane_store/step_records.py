"""Reading what runs have recorded of their steps."""

from collections import defaultdict

from sqlalchemy import Connection, false, select

from firelane_platform.database.sql import among
from firelane_store.schema.runs import steps

_TOP_LEVEL = select(steps.c.run_seq, steps.c.path, steps.c.record).where(
    among(steps.c.run_seq, "seqs"), steps.c.nested == false()
)


def top_level(connection: Connection, seqs: list[int]) -> defaultdict[int, dict[str, bytes]]:
    """By run and path. A loop's record says how many items are done, so theirs need not be read."""
    found: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
    if seqs:
        for seq, path, record in connection.execute(_TOP_LEVEL, {"seqs": seqs}):
            found[seq][path] = record
    return found
