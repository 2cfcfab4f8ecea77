"""Sealing everything anew under the present secret key, so that the old ones can be dropped."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.defined import take_turn
from firelane_contracts import jsontext, progress, topics
from firelane_contracts.entries import Endpoint, SecretEntry, key_of
from firelane_contracts.statuses import LIVE
from firelane_platform.bus import Message
from firelane_platform.database.sql import among
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts
from firelane_platform.vault import Vault, WrongKey
from firelane_store import audit, catalog, lifecycle
from firelane_store.outbox import Store
from firelane_store.schema.definitions import automations
from firelane_store.schema.messages import outbox
from firelane_store.schema.organization import secrets
from firelane_store.schema.runs import NOT_SUCCEEDED, runs, steps
from firelane_store.sequence import seq_at

_BATCH = 100
_PUBLISH_SECONDS = 20
_HAS_ENDPOINT = automations.c.endpoint.is_not(None)


class Resealed(TypedDict):
    secrets: int
    endpoints: int
    oauth_tokens: int
    unreadable: list[str]


async def on_request(context: Context, caller: Caller) -> Resealed:
    caller.must_be_admin("reseal the secrets")
    return await reseal(context.parts, context.store, caller.name)


async def reseal(parts: Parts, store: Store, actor: str) -> Resealed:
    """Safe to repeat. What no key opens is left as it is, and named. `store` must be relaying."""
    unreadable: list[str] = []

    async def in_batches(work: Callable[[Connection, Vault, Sequence[Any]], list[str]], keys: Any) -> int:
        found, before = await store.read(lambda connection: connection.scalars(keys).all()), len(unreadable)
        for start in range(0, len(found), _BATCH):
            unreadable.extend(await store.write(work, parts.vault, found[start : start + _BATCH]))
        return len(found) - len(unreadable) + before

    resealed: Resealed = {
        "secrets": await in_batches(_reseal_secrets, select(secrets.c.name)),
        "endpoints": await in_batches(_reseal_endpoints, select(automations.c.id).where(_HAS_ENDPOINT)),
        "oauth_tokens": await _reseal_tokens(parts, unreadable),
        "unreadable": unreadable,
    }
    await in_batches(_reseal_outputs, select(runs.c.seq).where(NOT_SUCCEEDED, runs.c.status.in_(LIVE)))
    await _published(store)
    await store.write(audit.record, actor, time.time(), [audit.Change("reseal", "secret", "*", resealed)])
    return resealed


def sealed_values(connection: Connection) -> list[str]:
    """One for each secret and endpoint, and a minted secret's besides."""
    rows = connection.scalars(select(automations.c.endpoint).where(_HAS_ENDPOINT))
    endpoints = [Endpoint.model_validate_json(row) for row in rows]
    minted = [value for one in endpoints for value in (one.token, one.secret) if value]
    return [*connection.scalars(select(secrets.c.value)), *minted]


def _anew(vault: Vault, sealed: str | None, until: float | None = float("inf")) -> str | None:
    """A value whose time has passed is dropped."""
    return vault.seal(vault.open(sealed)) if sealed and (until or 0) > time.time() else None


def _reseal_secrets(connection: Connection, vault: Vault, names: Sequence[str]) -> list[str]:
    take_turn(connection)
    entries, unreadable = [], []
    for row in connection.execute(select(secrets).where(among(secrets.c.name, names))).all():
        try:
            values = {
                "value": _anew(vault, row.value),
                "old_value": _anew(vault, row.old_value, row.old_value_until),
            }
        except WrongKey:
            unreadable.append(f"the secret {row.name}")
            continue
        connection.execute(update(secrets).where(secrets.c.name == row.name).values(values))
        fields = row._asdict() | values | {"key": key_of("secret", row.name)}
        entries.append(SecretEntry.model_validate(fields, extra="ignore"))
    catalog.publish(connection, entries)
    return unreadable


def _reseal_endpoints(connection: Connection, vault: Vault, ids: Sequence[str]) -> list[str]:
    take_turn(connection)
    changed, unreadable = [], []
    for state in lifecycle.load(connection, among(automations.c.id, ids)):
        if endpoint := state.endpoint:
            try:
                endpoint.token = vault.seal(vault.open(endpoint.token))
                endpoint.secret = _anew(vault, endpoint.secret)
                endpoint.old_secret = _anew(vault, endpoint.old_secret, endpoint.old_secret_until)
                changed.append(state)
            except WrongKey:
                unreadable.append(f"the endpoint of {state.plan.name}")
    lifecycle.save(connection, changed)
    return unreadable


def _reseal_outputs(connection: Connection, vault: Vault, seqs: Sequence[int]) -> list[str]:
    """A live run has yet to read the outputs in which a secret was masked."""
    unreadable = []
    for row in connection.execute(select(steps).where(among(steps.c.run_seq, seqs))).all():
        if b'"sealed":' in row.record and "sealed" in (record := progress.read(row.record)):
            try:
                record["sealed"] = vault.seal(vault.open_once(record["sealed"]))
            except WrongKey:
                unreadable.append("the output of a live run's step")
                continue
            unchanged = (
                (steps.c.run_seq == row.run_seq) & (steps.c.path == row.path) & (steps.c.record == row.record)
            )
            connection.execute(update(steps).where(unchanged).values(record=jsontext.dumps(record)))
    return unreadable


async def _kept_tokens(parts: Parts) -> dict[str, bytes]:
    return {
        record.key: record.value
        async for records in parts.bus.read(topics.MAILBOXES)
        for record in records
        if record.key and record.key.startswith("oauth/")
    }


async def _reseal_tokens(parts: Parts, unreadable: list[str]) -> int:
    """These are on the bus alone, and a provider may have voided every earlier refresh token."""
    count = 0
    for key in await _kept_tokens(parts):
        # The lease of a refresh, so that a newer token is not overwritten with this one.
        async with parts.coordination.lease(key, parts.settings.lease_seconds):
            try:
                kept = json.loads((await _kept_tokens(parts))[key])
                kept["sealed"] = _anew(parts.vault, kept["sealed"])
            except (WrongKey, ValueError, KeyError, TypeError):
                unreadable.append(f"the OAuth tokens at {key}")
                continue
            await parts.bus.publish([Message(topics.MAILBOXES, json.dumps(kept).encode(), key)])
            count += 1
    return count


async def _published(store: Store) -> None:
    """Ingest knows only the topic, so the old key is needed until that has every new entry."""
    deadline = time.time() + _PUBLISH_SECONDS
    owed = select(outbox.c.seq).where(
        outbox.c.topic == topics.DEFINITIONS, outbox.c.seq < seq_at(time.time())
    )
    while await store.read(lambda connection: connection.scalar(owed.limit(1))):
        if time.time() > deadline:
            raise Unavailable(
                "The bus does not have the new entries yet: keep the old key, and reseal again."
            )
        await asyncio.sleep(0.1)
