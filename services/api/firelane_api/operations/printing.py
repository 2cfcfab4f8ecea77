"""Print templates, and previews of them. A preview reads no record and no run."""

import asyncio
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import unacceptable
from firelane_api.operations import defined
from firelane_api.operations.paging import Page, Window
from firelane_contracts.definitions.printing import PrintTemplate
from firelane_contracts.model import Model
from firelane_contracts.printing import layouts
from firelane_contracts.printing.filling import Named, filled
from firelane_contracts.templates import RenderError, dotted, spelled
from firelane_contracts.tokens import dig
from firelane_platform.printing.jobs import Job, Printed, PrintFailed
from firelane_platform.printing.press import Press
from firelane_store.schema.definitions import definitions

PICTURES = 5

# Its own, so that previews never hold up a run.
_PRESS = Press(processes=1)
_MOST_KEPT = 4
_kept: dict[tuple[str, int], Printed] = {}


class TemplateView(TypedDict):
    name: str
    project: str
    owner: str
    version: int
    description: str | None
    size: str
    has_sample: bool


class TemplateDetail(TemplateView):
    tokens: list[str]
    """What it reads. A repeated `item` is spelled as the first of its list."""
    definition: dict[str, Any]


class Preview(Model):
    values: dict[str, Any] | None = None
    """By token root, in place of the template's `sample`."""


async def listed(context: Context, caller: Caller, window: Window) -> Page[TemplateView]:
    def read(connection: Connection) -> Page[TemplateView]:
        live = (definitions.c.kind == "template") & definitions.c.trashed_at.is_(None)
        query = defined.WITH_CONTENT.where(live, caller.readable(definitions.c.project))
        rows, cursor = window.by_name(connection, query, definitions.c.name)
        return {"items": [_view(row) for row in rows], "next_cursor": cursor}

    return await context.store.read(read)


async def shown(context: Context, caller: Caller, name: str) -> TemplateDetail:
    row = await context.store.read(defined.find_for, caller, "template", name)
    template = _template(row)
    paths = layouts.paths_read(await asyncio.to_thread(layouts.layout, template))
    return {**_view(row), "tokens": sorted(set(map(dotted, paths))), "definition": template.written()}


async def preview(context: Context, caller: Caller, name: str, wanted: Preview) -> Printed:
    row = await context.store.read(defined.find_for, caller, "template", name)
    template = _template(row)
    return await _printed(template, template.sample if wanted.values is None else wanted.values)


async def pictured(context: Context, caller: Caller, name: str) -> Printed:
    """The sample with pictures of its first pages. It is kept, since a browser asks for each in turn."""
    row = await context.store.read(defined.find_for, caller, "template", name)
    key, template = (row.id, row.version), _template(row)
    if key not in _kept:
        _kept[key] = await _printed(template, template.sample, PICTURES)
    printed = _kept[key]
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return printed


async def _printed(template: PrintTemplate, values: dict[str, Any] | None, pictures: int = 0) -> Printed:
    try:
        roots = Named if values is None else lambda path: dig(values, path)
        page = await asyncio.to_thread(lambda: filled(layouts.layout(template), roots))
        for path in page.files.values():
            raise RenderError(f"A preview reads no attachment: give {spelled(path)} as a data:image/ URL")
        printed = await _PRESS.print(Job(page.html, pictures=pictures))
    except (RenderError, PrintFailed) as error:
        raise unacceptable("template", str(error)) from None
    return replace(printed, notes=page.notes + printed.notes)


def _template(row: Row[*tuple[Any, ...]]) -> PrintTemplate:
    template = defined.model("template", row.content)
    assert isinstance(template, PrintTemplate)
    return template


def _view(row: Row[*tuple[Any, ...]]) -> TemplateView:
    template = _template(row)
    return {
        "name": row.name,
        "project": row.project,
        "owner": row.owner_name,
        "version": row.version,
        "description": template.description,
        "size": template.page.size + " landscape" * template.page.landscape,
        "has_sample": template.sample is not None,
    }
