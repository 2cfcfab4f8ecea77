"""Connections with their state, and apps with their actions."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import defined
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_contracts import apps
from firelane_contracts.definitions import connections as written
from firelane_contracts.definitions.apps import App
from firelane_contracts.model import Kind
from firelane_store import connections, resources
from firelane_store.schema.definitions import definitions

State = Literal["ready", "incomplete", "needs_authorizing"]


class ConnectionView(TypedDict):
    name: str
    app: str
    project: str
    owner: str
    base_url: str | None
    state: State
    """`ready` means that nothing is known against it. The app is asked only when a step runs."""
    cause: str | None
    since: Time | None
    can_authorize: bool
    """Whether the caller can authorize it in a browser."""


class ActionView(TypedDict):
    name: str
    description: str
    arguments: dict[str, Any]
    """A JSON Schema."""
    changes: bool
    at_most_once: bool


class AppView(TypedDict):
    name: str
    description: str
    project: str | None
    """Null for one that comes with Firelane."""
    actions: list[ActionView]


async def listed(context: Context, caller: Caller, window: Window) -> Page[ConnectionView]:
    def read(connection: Connection) -> Page[ConnectionView]:
        rows, cursor = _page(connection, caller, "connection", window)
        return {"items": [_view(context, connection, caller, row) for row in rows], "next_cursor": cursor}

    return await context.store.read(read)


async def listed_apps(context: Context, caller: Caller, window: Window) -> Page[AppView]:
    rows, more = await context.store.read(_page, caller, "app", window)
    own = {row.name: row for row in rows}
    names = sorted(name for name in (*apps.shipped_names(), *own) if name > (window.cursor or ""))
    items = [_app_view(name, own.get(name)) for name in names[: window.limit]]
    return {"items": items, "next_cursor": items[-1]["name"] if more or len(names) > len(items) else None}


def _page(
    connection: Connection, caller: Caller, kind: Kind, window: Window
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
    query = defined.WITH_CONTENT.where(
        definitions.c.kind == kind, definitions.c.trashed_at.is_(None), caller.readable(definitions.c.project)
    )
    return window.by_name(connection, query, definitions.c.name)


def _view(
    context: Context, connection: Connection, caller: Caller, row: Row[*tuple[Any, ...]]
) -> ConnectionView:
    definition, linked = (
        resources.decoded(written.Connection, row.content),
        connections.find(connection, row.name),
    )
    assert isinstance(definition, written.Connection)
    unset = [name for name in definition.secrets() if not context.catalog.secret(name, row.project)]
    gap = f"The secret {unset[0]!r} is not set." if unset else None
    try:
        definition = linked.settled() if linked else definition
    except ValueError as error:
        gap = f"It cannot be used: {error}."
    gap = gap if linked else f"The app {definition.app!r} is out of its project's reach."
    refusal = linked.refusal if linked and not gap else None
    return {
        "name": row.name,
        "app": definition.app,
        "project": row.project,
        "owner": row.owner_name,
        "base_url": definition.base_url,
        "state": "incomplete" if gap else "needs_authorizing" if refusal else "ready",
        "cause": refusal.cause if refusal else gap,
        "since": time_of(refusal.at if refusal else None),
        "can_authorize": bool(definition.oauth and definition.oauth.in_browser)
        and caller.may_edit(row.project),
    }


def _app_view(name: str, row: Row[*tuple[Any, ...]] | None) -> AppView:
    app = resources.decoded(App, row.content) if row else apps.shipped(name)
    assert isinstance(app, App)
    actions: list[ActionView] = [
        {
            "name": key,
            "description": action.description,
            "arguments": action.json_schema(),
            "changes": action.changes,
            "at_most_once": not action.repeatable,
        }
        for key, action in app.actions.items()
    ]
    return {
        "name": name,
        "description": app.description,
        "project": row.project if row else None,
        "actions": actions,
    }
