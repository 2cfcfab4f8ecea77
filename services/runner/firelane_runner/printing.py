"""Gathering what a print template reads of a run.

A step uses the template's present version, so the plan cannot know its tokens, and the fire carries no
fields of linked records for them. Those are read here.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from firelane_contracts import seen
from firelane_contracts.definitions.printing import Pdf, PrintTemplate
from firelane_contracts.definitions.tables import folded
from firelane_contracts.fields.views import View
from firelane_contracts.printing import layouts
from firelane_contracts.printing.filenames import pdf_name
from firelane_contracts.printing.filling import Filled, filled
from firelane_contracts.seen import Seen
from firelane_contracts.templates import Path, spelled
from firelane_contracts.tokens import MISSING, dig
from firelane_platform.blobs import BlobMissing
from firelane_platform.printing.jobs import MOST_BYTES, Job
from firelane_runner import viewing
from firelane_runner.steps import records
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import resources
from firelane_store.records import reading
from firelane_store.sight import Sight

_FOUND = ("found", "records")


@dataclass
class _Values:
    call: Call
    records: dict[str, Seen]
    """By token root."""
    found: list[Seen]
    unlinked: bool = False
    """A record that was linked when the run began can no longer be read through that link."""

    def __call__(self, path: Path) -> Any:
        url = self.call.tools.public_url
        if path[0] in self.records:
            return self.records[path[0]].at(path[1:], url)
        if path[:2] != _FOUND:
            return self.call.scope.find(path)
        one = dig(self.found, path[2:3])
        return one.at(path[3:], url) if isinstance(one, Seen) else one

    def blobs(self) -> set[str]:
        """The files that it may show: a payload could otherwise name any."""
        views = (one.view for one in (*self.records.values(), *self.found))
        held = {one["id"] for view in views for one in _within(view) if "filename" in one}
        return held | set(self.call.run.fire.blobs or ())


async def prepared(call: Call, step: Pdf, seconds: float) -> tuple[Job, str]:
    """The job and the file's name. Raises StepFailed or RenderError."""
    template = await call.tools.store.read(resources.find, PrintTemplate, step.template)
    if template is None or not template.serves(call.run.plan.project):
        raise StepFailed(f"The template {step.template} no longer exists, or is private to another project")
    pieces = await asyncio.to_thread(layouts.layout, template.definition)
    discreet = replace(call, hides_secrets=True, _scope=None)
    with records.refusals():
        values = await call.tools.store.read(_values, discreet, list(layouts.paths_read(pieces)))
    page = await asyncio.to_thread(filled, pieces, values, call.tools.public_url)
    if values.unlinked and page.notes:
        raise StepFailed(f"A linked record was unlinked or deleted after the run began: {page.notes[0]}")
    for note in page.notes:
        call.log(note)
    filename = pdf_name(discreet.scope.text(step.filename) if step.filename else step.template)
    discreet.close()
    return Job(page.html, await _files(call, page, values.blobs()), seconds=seconds), filename


def _values(connection: Connection, call: Call, paths: list[Path]) -> _Values:
    run, sight = call.run, Sight(connection, call.run.plan.project)
    values = _Values(call, {}, [])
    for root, one in (("record", viewing.triggering(run)), ("item", run.items[-1] if run.items else None)):
        if isinstance(one, Seen) and (wants := seen.wanted(root, paths)):
            live = sight.view(one.table, one.id, wants)
            values.unlinked |= bool(_linked(one.view, wants) - _linked(live or {}, wants))
            whole = Seen(one.table, seen.completed(one.view, live)) if live else one
            values.records[root] = whole._replace(strict=not values.unlinked)
    of_found = [("item", *path[3:]) for path in paths if path[:2] == _FOUND]
    if of_found and (found := call.result("found")) is not MISSING:
        if found["left_out"]:
            raise StepFailed(f"The document would lack {found['left_out']} found: raise the search's limit")
        table = sight.table(found["table"])
        there = reading.get_many(connection, table, found["ids"])
        kept = [there[id] for id in found["ids"] if id in there]
        values.found = [
            Seen(table.name, one, strict=True)
            for one in sight.views(table, seen.wanted("item", of_found), kept)
        ]
    return values


def _linked(view: View, wants: seen.Wanted) -> set[str]:
    followed = {name: value for name, value in view.get("fields", {}).items() if wants.get(folded(name))}
    return {one["id"] for one in _within({"fields": followed}) if "url" in one}


def _within(view: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The linked records, people and files in a view, however deep."""
    for value in view.get("fields", {}).values():
        for one in value if isinstance(value, list) else ():
            yield one
            yield from _within(one)


async def _files(call: Call, page: Filled, allowed: set[str]) -> dict[str, bytes]:
    files, size = {}, 0
    for blob, path in page.files.items():
        if blob not in allowed:
            raise StepFailed(f"{spelled(path)} is not an attachment of this run's mail or records")
        try:
            files[blob] = await call.tools.parts.blobs.get(blob)
        except BlobMissing:
            raise StepFailed(f"The file in {spelled(path)} is no longer stored") from None
        if (size := size + len(files[blob])) > MOST_BYTES:
            raise StepFailed(f"The pictures come to more than {MOST_BYTES >> 20} MB")
    return files
