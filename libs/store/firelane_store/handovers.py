"""Runs that wait for another run to end."""

from sqlalchemy import Connection, delete, insert, select, update

from firelane_platform.database.sql import among
from firelane_store import outbox
from firelane_store.schema.ai import handovers
from firelane_store.schema.runs import runs


def tie(connection: Connection, parent: int, child: int) -> None:
    connection.execute(insert(handovers), {"parent_seq": parent, "child_seq": child})


def untie(connection: Connection, ended: list[int], now: float) -> list[int]:
    """Wake the runs that waited for these. Returns the live runs that these were waiting for."""
    done = delete(handovers).where(among(handovers.c.child_seq, ended)).returning(handovers.c.parent_seq)
    if parents := list(connection.scalars(done)):
        wake(connection, parents, now)
    orphans = select(handovers.c.child_seq).where(among(handovers.c.parent_seq, ended))
    return list(connection.scalars(orphans))


def wake(connection: Connection, seqs: list[int], now: float) -> None:
    # The lock waits for a run that is just being parked. One that parks later sees for itself.
    these = among(runs.c.seq, seqs)
    connection.execute(select(runs.c.seq).where(these).order_by(runs.c.seq).with_for_update()).all()
    parked = update(runs).where(these, runs.c.status == "waiting", runs.c.owner.is_(None))
    for queue in set(connection.scalars(parked.values(wake_at=now).returning(runs.c.queue))):
        outbox.due(connection, queue, now)
