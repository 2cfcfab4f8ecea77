"""The people behind the addresses that an approval names."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from firelane_platform.database.sql import among
from firelane_store.schema.approvals import asked
from firelane_store.schema.organization import users

_ACCOUNTS = select(users.c.email, users.c.id, users.c.disabled_at.is_(None)).where(
    among(users.c.email, "addresses")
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


def dismiss(connection: Connection, approval: int) -> None:
    """It waits for none of them any longer."""
    connection.execute(delete(asked).where(asked.c.approval_seq == approval))


def joined(addresses: Collection[str]) -> str:
    """As `approvals.approvers` holds them, so that a search for one cannot match part of another."""
    return "\n".join(("", *addresses, ""))
