"""Taking a file in, and seeing its import through whether or not the caller stays."""

import asyncio
import contextlib
import logging
import tempfile
import time
from collections.abc import AsyncIterable
from dataclasses import asdict
from typing import IO, cast

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, TooLarge, Unacceptable
from firelane_api.operations.tables import finding
from firelane_api.operations.tables.importing.job import Job
from firelane_api.operations.tables.importing.options import BadFile, ImportOptions
from firelane_api.operations.tables.rebuilds import ShownRebuild
from firelane_contracts import ids
from firelane_contracts.fields.records import Refusal
from firelane_contracts.moments import rfc3339
from firelane_contracts.problems import Problem
from firelane_platform.outage import Unavailable
from firelane_store.records import rebuilding, writing
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.records import rebuilds

log = logging.getLogger(__name__)

MOST_BYTES = 200 * 2**20

# The event loop holds its tasks weakly.
_running: set[asyncio.Task[None]] = set()


async def start(
    context: Context, caller: Caller, name: str, chunks: AsyncIterable[bytes], options: ImportOptions
) -> ShownRebuild:
    table, id = await context.store.read(finding.to_edit, caller, name), ids.fresh()
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        async for chunk in chunks:
            if file.tell() + len(chunk) > MOST_BYTES:
                raise TooLarge(f"A file may have at most {MOST_BYTES >> 20} MB.")
            file.write(chunk)
        if not options.dry_run:
            await context.store.write(_begin, table, id, caller.name)
        stack.pop_all()
    job = Job(context, caller, table, file, options, id)
    task = asyncio.create_task(
        _see_through(context, caller, table, file, job, None if options.dry_run else id)
    )
    _running.add(task)
    task.add_done_callback(_running.discard)
    if options.wait or options.dry_run:
        await asyncio.shield(task)
    status = "failed" if job.tally.error else "finished" if task.done() else "running"
    own = {"id": id, "status": status, "author": caller.name, "at": rfc3339(time.time())}
    return _unless_failed(cast(ShownRebuild, own | asdict(job.tally)))


def _begin(connection: Connection, table: StoredTable, id: str, author: str) -> None:
    writing.take_turn(connection)
    rebuilding.end_abandoned(connection, time.time())
    if other := rebuilding.find(connection, table, rebuilds.c.status == "running"):
        raise Conflict(f"An import by {other.author} into {table.name} is still running.", id=other.id)
    rebuilding.begin(connection, table, id, author)


async def _see_through(
    context: Context, caller: Caller, table: StoredTable, file: IO[bytes], job: Job, id: str | None
) -> None:
    try:
        await job.run()
        job.tally.percent = 100
    except (BadFile, Refusal, Unavailable) as error:
        job.tally.error = str(error) if isinstance(error, BadFile) else f"{error}."
    except Exception:
        log.exception("An import into %s failed", table.name)
        job.tally.error = "Firelane failed. The API's log has the cause."
    finally:
        file.close()
    # If this cannot be written, its silence ends the import.
    with contextlib.suppress(Unavailable):
        if id:
            await context.store.write(rebuilding.end, table, id, caller.name, asdict(job.tally))


def _unless_failed(outcome: ShownRebuild) -> ShownRebuild:
    if not (error := outcome["error"]):
        return outcome
    if outcome["stage"] == "writing":
        raise Conflict(f"{error} The file was written up to line {outcome['line']:,}.", id=outcome["id"])
    rows = [Problem((), f"Line {row['line']}: {row['message']}") for row in outcome["bad_rows"]]
    raise Unacceptable([*rows[:99], Problem((), error)])
