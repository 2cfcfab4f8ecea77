"""Connections whose credential was refused."""

from sqlalchemy import Column, Double, ForeignKey, Table, Text

from firelane_store.schema.base import metadata, required

refused_connections = Table(
    "refused_connections",
    metadata,
    Column("id", Text, ForeignKey("definitions.id"), primary_key=True),
    # Names the version and the secrets that were refused, so that the row is void once either is replaced.
    required("credential", Text),
    required("cause", Text),
    required("at", Double),
)
