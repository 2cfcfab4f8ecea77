"""Tables and their records."""

import time
from typing import IO, Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import FILE, confirm, json_option, limit_option, listing_group, yes_option
from firelane_cli.output import Failure, counted, fields, progress, report, when

_POLL_SECONDS = 0.1
_TABLES: Columns = {
    "NAME": "name",
    "PROJECT": "project",
    "RECORDS": lambda one: f"{one['records']:,}",
    "FIELDS": lambda one: ", ".join(one["fields"]),
}
_HISTORY: Columns = {
    "AT": lambda one: when(one["at"]),
    "WHAT": "kind",
    "BY": "author",
    "CHANGES": lambda one: "; ".join(
        f"{c['field']}: {_text(c['before'], one) or '-'} → {_text(c['after'], one) or '-'}"
        for c in one["changes"]
    ),
}
_REBUILDS: Columns = {
    "ID": "id",
    "AT": lambda one: when(one["at"]),
    "STATUS": "status",
    "BY": "author",
    "ERROR": lambda one: one.get("error"),
}

_table = click.argument("table")
_id = click.argument("id")
_output = click.option("--output", "-o", type=click.File("wb"), default="-", help="Default: stdout.")
_values = click.argument("values", nargs=-1, metavar="FIELD=VALUE...")


@click.command()
@json_option
def list_tables(as_json: bool) -> None:
    """List tables."""
    listing(Client.find().items("tables"), _TABLES, as_json, "No tables. Define one under `tables:`.")


tables = listing_group("tables", "Read and change records, and import and export CSV.", list_tables)


@tables.command()
@_table
@click.option("--filter", "-f", multiple=True, metavar="TEST", help="Such as 'stock<5'. Can be repeated.")
@click.option("--search", metavar="WORDS", help="Only those that hold all these words.")
@click.option("--sort", metavar="FIELD", help="Put - in front for the highest first.")
@limit_option
@json_option
def records(table: str, limit: int, as_json: bool, **query: Any) -> None:
    """List a table's records."""
    items = Client.find().items("tables", table, "records", most=limit, **query)
    rows = [{"ID ": item["id"], **_texts(item)} for item in items]
    listing(
        items if as_json else rows, {name: name for row in rows[:1] for name in row}, as_json, "No records."
    )


@tables.command()
@_table
@_id
@json_option
def show(table: str, id: str, as_json: bool) -> None:
    """Show one record."""
    _show(Client.find().get("tables", table, "records", id), as_json)


@tables.command()
@_table
@_values
@json_option
def add(table: str, values: tuple[str, ...], as_json: bool) -> None:
    """Add a record."""
    _show(Client.find().post("tables", table, "records", body={"fields": _pairs(values)}), as_json)


@tables.command()
@_table
@_id
@_values
@click.option("--increase", multiple=True, metavar="FIELD=AMOUNT", help="Add to a number.")
@click.option("--decrease", multiple=True, metavar="FIELD=AMOUNT", help="Take from a number.")
@click.option("--never-below-zero", is_flag=True, help="Change nothing if one would be negative.")
@json_option
def update(
    table: str, id: str, values: tuple[str, ...], never_below_zero: bool, as_json: bool, **by: Any
) -> None:
    """Change a record. FIELD= empties a field."""
    body = {"fields": _pairs(values), "never_below_zero": never_below_zero}
    amounts = {way: _pairs(pairs) for way, pairs in by.items()}
    _show(Client.find().call("PATCH", "tables", table, "records", id, body=body | amounts), as_json)


@tables.command()
@_table
@_id
@yes_option
@json_option
def delete(table: str, id: str, yes: bool, as_json: bool) -> None:
    """Delete a record, and take it out of every link."""
    confirm(f"Delete {id} from {table} for good?", yes)
    record = Client.find().call("DELETE", "tables", table, "records", id)
    report(record, as_json, f"Deleted {record['name']}.")


@tables.command()
@_table
@_id
@click.option("--off", is_flag=True, help="Unlock it.")
@json_option
def lock(table: str, id: str, off: bool, as_json: bool) -> None:
    """Lock a record against changes, also those of runs."""
    record = Client.find().post("tables", table, "records", id, "unlock" if off else "lock")
    report(record, as_json, f"{record['name']} is {'unlocked' if off else 'locked'}.")


@tables.command()
@_table
@_id
@limit_option
@json_option
def history(table: str, id: str, limit: int, as_json: bool) -> None:
    """Show who changed what in a record."""
    entries = Client.find().items("tables", table, "records", id, "history", most=limit)
    listing(entries, _HISTORY, as_json, "No changes in the last year.")


@tables.command()
@_table
@_id
@click.argument("field")
@click.argument("file", type=FILE)
@json_option
def attach(table: str, id: str, field: str, file: IO[bytes], as_json: bool) -> None:
    """Add a file to an attachment field."""
    api, path = Client.find(), ("tables", table, "records", id, "attachments")
    query = {"field": field, "filename": file.name}
    _show(api.parsed(api.exchange("POST", path, query, file.read(), "application/octet-stream")), as_json)


@tables.command()
@_table
@_id
@click.argument("file_id")
@_output
def download(table: str, id: str, file_id: str, output: IO[bytes]) -> None:
    """Write an attachment. `tables show --json` has its id."""
    output.write(Client.find().exchange("GET", ("tables", table, "records", id, "attachments", file_id)))


@tables.command("import")
@_table
@click.argument("file", type=FILE)
@click.option(
    "--mode",
    type=click.Choice(["append", "update", "replace"]),
    help="append (the default) adds every row; update matches rows by key; replace also deletes the rest.",
)
@click.option(
    "--key", metavar="FIELD", help="What matches a row to a record. Default: an export's id column."
)
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="Settles 1,234.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Settles 01/02/2027.")
@click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
@click.option("--skip-bad-rows", is_flag=True, help="Import the rows that can be read.")
@click.option("--skip-unknown-columns", is_flag=True, help="Leave out columns that are not fields.")
@click.option("--fire-triggers", is_flag=True, help="Let each changed record fire record triggers.")
@click.option("--dry-run", is_flag=True, help="Check the file and write nothing.")
@json_option
def import_csv(table: str, file: IO[bytes], as_json: bool, **options: Any) -> None:
    """Import a CSV file. It is checked in full before any of it is written."""
    api = Client.find()
    with progress("Uploading") as show:
        query = options | {"wait": False}
        job = api.parsed(api.exchange("POST", ("tables", table, "import"), query, file, "text/csv"))
        while job["status"] == "running":
            show(f"{job.get('stage', 'reading').capitalize()}: {job.get('percent', 0)}%")
            time.sleep(_POLL_SECONDS)
            job = api.get("tables", table, "rebuilds", job["id"])
    bad = [f"Line {row['line']}: {row['message']}" for row in job.get("bad_rows", [])]
    if job["status"] == "failed":
        report(job, as_json)
        raise Failure(
            *bad, job["error"], *([f"Written up to line {job['line']:,}."] if job.get("line") else [])
        )
    kinds = ("created", "updated", "unchanged", "deleted", "bad")
    counts = ", ".join(f"{job[kind]:,} {kind.replace('bad', 'skipped')}" for kind in kinds if job[kind])
    opening = "Would import" if options["dry_run"] else "Imported"
    report(
        job,
        as_json,
        *job["notes"],
        *bad,
        f"{opening} {counted(job['rows'], 'row')}: {counts or 'no changes'}.",
    )


@tables.command("export")
@_table
@_output
def export_csv(table: str, output: IO[bytes]) -> None:
    """Write a table as CSV."""
    data = Client.find().exchange("GET", ("tables", table, "export"))
    output.write(data)


@tables.command()
@_table
@click.option("--id", help="Names this rebuild, so that reporting it twice does no harm.")
@click.option("--failed", "error", metavar="CAUSE", help="It failed, for this reason.")
@click.option("--rows", type=click.IntRange(0), help="How many rows it has now.")
@json_option
def rebuilt(table: str, as_json: bool, **body: Any) -> None:
    """Report that an outside tool has rebuilt a table."""
    body["status"] = "finished" if body["error"] is None else "failed"
    rebuild = Client.find().post("tables", table, "rebuilds", body=body)
    report(rebuild, as_json, f"Recorded rebuild {rebuild['id']} of {table} as {rebuild['status']}.")


@tables.command()
@_table
@limit_option
@json_option
def rebuilds(table: str, limit: int, as_json: bool) -> None:
    """List its imports and reported rebuilds, newest first."""
    found = Client.find().items("tables", table, "rebuilds", most=limit)
    listing(found, _REBUILDS, as_json, "No rebuilds.")


def _pairs(pairs: tuple[str, ...]) -> dict[str, str]:
    """Values stay text, which each field reads in its own way."""
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"{wrong[0]!r} must be written FIELD=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


def _show(record: Any, as_json: bool) -> None:
    report(record, as_json, record["id"], *fields(_texts(record), "  "))


def _texts(record: Any) -> dict[str, str]:
    return {name: _text(value, record) for name, value in record["fields"].items()}


def _text(value: Any, within: Any) -> str:
    if isinstance(value, list):
        return ", ".join(
            item["filename"] if isinstance(item, dict) else within["names"][item] for item in value
        )
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
