"""Whether a token's path leads anywhere in a record."""

from collections.abc import Sequence

from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.views import OF_A_LIST, OWN
from firelane_contracts.seen import MAX_REACH

_OF_A_PERSON = ("id", "name", "email", *OF_A_LIST)


def table_named(site: Site, name: str | None) -> Table | None:
    """None if the site's project cannot reach it."""
    table = site.find("table", name) if name else None
    stored = site.snapshot.stored.get(("table", name or ""))
    reached = stored is None or site.snapshot.reaches(site.project, stored.project)
    return table if reached and isinstance(table, Table) else None


def fault(site: Site, name: str, path: Sequence[str], in_a_key: bool = False, links: int = 0) -> str | None:
    """What is wrong with `path` below a record of the table `name`."""
    if not path or path[0] in OWN or (links and path[0] in OF_A_LIST):
        return None
    if (table := table_named(site, name)) is None:
        return f"reaches into the table {name!r}, which belongs to a private project" if links else None
    if links > MAX_REACH:
        return f"follows more than {MAX_REACH} links"
    typed, *rest = path[1:] if path[0] == "fields" and len(path) > 1 else path
    if (known := table.named(typed)) is None:
        return f"leads nowhere in {name}: {table.lacks(typed)}"
    field = table.fields[known]
    if in_a_key and not field.history:
        return f"cannot be part of a key, because {known} is kept out of history"
    beyond = rest[1:] if rest and rest[0].isdecimal() else rest
    if field.link:
        return fault(site, field.link, beyond, in_a_key, links + 1)
    if field.kind == "people" and beyond and beyond[0] not in _OF_A_PERSON:
        return f"leads nowhere: a people field has {', '.join(_OF_A_PERSON)}"
    if rest and field.kind not in ("people", "attachment"):
        return f"leads nowhere: {known} is a {field.kind} field"
    return None
