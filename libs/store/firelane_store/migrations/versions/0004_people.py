"""People, sessions and what they can reach."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("password_hash", "oidc_identity", "home"):
        op.add_column("users", sa.Column(name, sa.Text()))
    for name in ("joined_at", "disabled_at"):
        op.add_column("users", sa.Column(name, sa.Double()))
    op.add_column(
        "users", sa.Column("may_investigate", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE users SET email = lower(email)")
    op.create_index("users_by_name", "users", ["name"], unique=True)
    op.create_index("users_by_oidc_identity", "users", ["oidc_identity"], unique=True)
    for name in ("last_used_at", "expires_at"):
        op.add_column("api_tokens", sa.Column(name, sa.Double()))
    _create("sessions", ["lookup"], _reference("sessions", "user_id"), _required("expires_at", sa.Double()))
    _create(
        "links",
        ["lookup"],
        _required("purpose", sa.Text()),
        _reference("links", "user_id", nullable=True),
        _required("expires_at", sa.Double()),
    )
    _create("groups", ["name"], _required("created_at", sa.Double()))
    _create("group_members", ["user_id", "group_name"])
    _create("project_people", ["user_id", "project"], _required("maintains", sa.Boolean()))
    _create("project_groups", ["group_name", "project"], _required("maintains", sa.Boolean()))


_TARGETS = {"user_id": "users.id", "group_name": "groups.name", "project": "projects.name"}


def _required(name: str, kind: sa.types.TypeEngine[Any]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _reference(table: str, name: str, *, nullable: bool = False) -> sa.Column[Any]:
    target = sa.ForeignKey(_TARGETS[name], name=op.f(f"{table}_{name}_fk"))
    return sa.Column(name, sa.Text(), target, nullable=nullable)


def _create(table: str, key: list[str], *others: sa.Column[Any]) -> None:
    keys = [_reference(table, name) if name in _TARGETS else _required(name, sa.Text()) for name in key]
    op.create_table(table, *keys, *others, sa.PrimaryKeyConstraint(*key, name=op.f(f"{table}_pk")))
