"""What the forms of the settings have in common."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from firelane_api.callers import Caller
from firelane_api.console.visits import Visit
from firelane_api.context import Context
from firelane_api.errors import Conflict, Unacceptable
from firelane_api.operations import projects
from firelane_api.operations.paging import MOST_ITEMS, Page, Window

T = TypeVar("T")

CORRECTABLE = (Unacceptable, Conflict)
"""Refusals that are shown on the form, with what was typed."""


def listed_in(text: str) -> list[str]:
    """Names as people paste them: on lines, or between commas, semicolons or spaces."""
    return re.findall(r"[^\s,;]+", text)


def whole(text: str) -> int | str | None:
    """What is no number stays text, for the operation to say so."""
    return int(text) if re.fullmatch(r"\s*-?[0-9]{1,18}\s*", text) else text.strip() or None


async def every(
    visit: Visit, listing: Callable[[Context, Caller, Window], Awaitable[Page[T]]]
) -> dict[str, T]:
    """A whole list, by name."""
    found: list[Any] = []
    cursor = None
    while True:
        page = await listing(visit.context, visit.caller, Window(MOST_ITEMS, cursor))
        found += page["items"]
        if (cursor := page["next_cursor"]) is None:
            return {item["name"]: item for item in found}


async def editable_projects(visit: Visit) -> list[str]:
    return [name for name, one in (await every(visit, projects.listed)).items() if one["may_edit"]]
