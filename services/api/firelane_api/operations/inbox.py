"""Each person's own notifications."""

import time
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, func, or_, select, tuple_, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound, unacceptable
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Window
from firelane_contracts.alerts import FOR_APPROVERS, AlertKind
from firelane_contracts.moments import rfc3339
from firelane_store.schema.alerts import notifications
from firelane_store.sequence import next_seq

_MARKED_AT_ONCE = 1000
_COUNTED_FOR_THE_BELL = 100
_UNREAD = notifications.c.read_at.is_(None)


class Told(TypedDict):
    """What a notification and an item of the failure queue both say."""

    id: str
    kind: AlertKind
    at: Time
    automation: str | None
    workflow: str | None
    agent: str | None
    run_id: str | None
    incident: str | None
    title: str
    text: str
    link: str | None


class Notification(Told):
    read: bool
    read_at: Time | None


class Inbox(TypedDict):
    items: list[Notification]
    next_cursor: str | None
    unread: int


class Marked(TypedDict):
    marked: int


class Filters(NamedTuple):
    kind: AlertKind | None = None
    automation: str | None = None
    read: bool | None = None


class _Place(NamedTuple):
    """Where a page ended. It holds although that notification is read or pruned before the next page."""

    read: bool
    at: float
    seq: int

    def __str__(self) -> str:
        return f"{self.read:d}_{self.at!r}_{self.seq}"

    @classmethod
    def parse(cls, cursor: str) -> "_Place":
        try:
            read, at, seq = cursor.split("_")
            return cls(read == "1", float(at), Window(cursor=seq).number())
        except ValueError:
            raise unacceptable("cursor", "this is not a next_cursor of this list") from None


def told(row: Row[*tuple[Any, ...]]) -> Told:
    return {
        "id": str(row.seq),
        "kind": row.kind,
        "at": rfc3339(row.at),
        "automation": row.automation,
        "workflow": row.workflow,
        "agent": row.agent,
        "run_id": row.run_id,
        "incident": row.incident,
        "title": row.title,
        "text": row.text,
        "link": row.link,
    }


def seq_of(id: str, kind: str) -> int:
    if not (id.isdecimal() and len(id) < 20 and int(id) < 2**63):
        raise NotFound(kind, id)
    return int(id)


async def listed(context: Context, caller: Caller, window: Window, filters: Filters) -> Inbox:
    return await context.store.read(_page, caller, window, filters)


async def unread(context: Context, caller: Caller) -> int:
    """For every page of the console, so it stops counting at 100."""
    some = select(notifications.c.seq).where(_own(caller), _UNREAD).limit(_COUNTED_FOR_THE_BELL)
    query = select(func.count()).select_from(some.subquery())
    return await context.store.read(lambda connection: connection.execute(query).scalar_one())


async def mark_read(context: Context, caller: Caller, id: str) -> Notification:
    this = _own(caller), notifications.c.seq == seq_of(id, "notification")
    first_read = func.coalesce(notifications.c.read_at, time.time())
    marking = update(notifications).where(*this).values(read_at=first_read).returning(notifications)
    row = await context.store.write(lambda connection: connection.execute(marking).first())
    if row is None:
        raise NotFound("notification", id)
    return _notification(row, caller)


async def mark_all_read(context: Context, caller: Caller) -> Marked:
    """Those that arrive meanwhile stay unread."""
    some = select(notifications.c.seq).where(_own(caller), _UNREAD, notifications.c.seq < next_seq())
    chosen = notifications.c.seq.in_(some.limit(_MARKED_AT_ONCE).correlate(None))
    marking = update(notifications).where(chosen).values(read_at=time.time())
    total = 0
    while marked := await context.store.write(lambda connection: connection.execute(marking).rowcount):
        total += marked
    return {"marked": total}


def _own(caller: Caller) -> ColumnElement[bool]:
    """What they were told of a project is hidden for as long as they cannot read it."""
    project, asks_them = notifications.c.project, notifications.c.kind.in_(FOR_APPROVERS)
    return (notifications.c.user_id == caller.id) & or_(
        project.is_(None), caller.readable(project), asks_them
    )


def _page(connection: Connection, caller: Caller, window: Window, filters: Filters) -> Inbox:
    at, seq = notifications.c.at, notifications.c.seq
    query = select(notifications).where(_own(caller)).order_by(at.desc(), seq.desc())
    if filters.kind:
        query = query.where(notifications.c.kind == filters.kind)
    if filters.automation:
        query = query.where(
            notifications.c.automation == filters.automation, caller.readable(notifications.c.project)
        )
    after = _Place.parse(window.cursor) if window.cursor else None
    rows: list[Row[*tuple[Any, ...]]] = []
    for read in (False, True):
        if filters.read in (None, read) and not (after and after.read > read):
            part = query.where(~_UNREAD if read else _UNREAD)
            if after and after.read == read:
                part = part.where(tuple_(at, seq) < (after.at, after.seq))
            rows += connection.execute(part.limit(window.limit + 1 - len(rows)))
    page = rows[: window.limit]
    end = _Place(page[-1].read_at is not None, page[-1].at, page[-1].seq) if len(rows) > len(page) else None
    count = connection.execute(select(func.count()).where(_own(caller), _UNREAD)).scalar_one()
    return {
        "items": [_notification(row, caller) for row in page],
        "next_cursor": str(end) if end else None,
        "unread": count,
    }


def _notification(row: Row[*tuple[Any, ...]], caller: Caller) -> Notification:
    one: Notification = {**told(row), "read": row.read_at is not None, "read_at": time_of(row.read_at)}
    if row.project and not caller.may_read(row.project):
        one["automation"] = one["workflow"] = one["agent"] = None
    return one
