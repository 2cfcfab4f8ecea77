"""The people behind the addresses that an approval names."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, select

from firelane_contracts import ids, topics
from firelane_contracts.events import Told
from firelane_contracts.moments import rfc3339
from firelane_platform.database.sql import among
from firelane_store import outbox
from firelane_store.schema.approvals import approvals, asked
from firelane_store.schema.definitions import definitions
from firelane_store.schema.organization import users
from firelane_store.schema.runs import runs

_DAY = 86_400
_ACCOUNTS = select(users.c.email, users.c.id, users.c.disabled_at.is_(None)).where(
    among(users.c.email, "addresses")
)
_ASKING = (
    select(
        *approvals.c["approvers", "expires_at"],
        *runs.c["id", "definition_id"],
        *definitions.c["name", "project"],
    )
    .join_from(asked, approvals)
    .join(runs)
    .join(definitions, definitions.c.id == runs.c.definition_id)
    .where(asked.c.address == bindparam("address"), asked.c.approval_seq >= bindparam("first"))
    .where(runs.c.ended_at.is_(None))
    .order_by(asked.c.approval_seq.desc())
)


class Accounts(NamedTuple):
    able: dict[str, str]
    """User ids by address."""
    unknown: list[str]
    """Addresses that are nobody's. A disabled person's is in neither."""


def accounts(connection: Connection, addresses: Collection[str]) -> Accounts:
    """`addresses` are in lower case, as every person's is."""
    rows = connection.execute(_ACCOUNTS, {"addresses": addresses}).all()
    known = {address for address, _, _ in rows}
    able = {address: id for address, id, enabled in rows if enabled}
    return Accounts(able, [address for address in addresses if address not in known])


def report_unanswerable(connection: Connection, address: str, now: float, first: int = 0) -> None:
    """Tell those in charge of the approvals, from the seq `first` on, that ask `address` and nobody able."""
    rows = connection.execute(_ASKING, {"address": address, "first": first})
    oldest = {(row.definition_id, row.approvers): row for row in rows}
    able = accounts(connection, {one for _, named in oldest for one in named.split()}).able
    for row in oldest.values():
        if able.keys().isdisjoint(row.approvers.split()):
            outbox.send(connection, topics.RUNS, _unanswerable(row, now))


def _unanswerable(row: Row[*tuple[Any, ...]], now: float) -> Told:
    named = ", ".join(row.approvers.split())
    return Told(
        # Once a day, however many runs ask the same people.
        id=ids.derived(row.definition_id, "unanswerable", named, now // _DAY),
        kind="approval_unanswerable",
        at=now,
        title=f"Nobody can answer an approval of {row.name}",
        detail=(
            f"It asks {named}, and nobody can sign in with such an address. Invite or enable one of them"
            f" before {rfc3339(row.expires_at)}, or cancel the run and correct `approvers`."
        ),
        path=f"/runs/{row.id}",
        maintainers_of=row.project,
        admins=True,
        definition=row.definition_id,
        run=row.id,
    )


def dismiss(connection: Connection, approval: int) -> None:
    """It waits for none of them any longer."""
    connection.execute(delete(asked).where(asked.c.approval_seq == approval))


def joined(addresses: Collection[str]) -> str:
    """As `approvals.approvers` holds them, so that a search for one cannot match part of another."""
    return "\n".join(("", *addresses, ""))
